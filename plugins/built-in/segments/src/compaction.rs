//! Which segments are merged after an update.

use crate::{Fault, Segment};

/// Leaves each segment heavier than all the lighter ones together, or too heavy to merge. Their
/// number, and the work for each change, is then logarithmic in the size of the index. `merge` writes
/// the live documents of some segments anew.
pub fn compact(
    mut segments: Vec<Segment>,
    max_merged_weight: u32,
    merge: impl Fn(Vec<Segment>) -> Result<Vec<Segment>, Fault>,
) -> Result<Vec<Segment>, Fault> {
    segments.retain(|segment| segment.summary.live_weight > 0);
    segments.sort_by_key(|segment| segment.summary.live_weight);
    let (mut lighter, mut merged) = (0, 0);
    for (at, weight) in segments
        .iter()
        .map(|segment| segment.summary.live_weight)
        .enumerate()
    {
        if lighter + weight > max_merged_weight {
            break;
        }
        if weight <= lighter {
            merged = at + 1;
        }
        lighter += weight;
    }
    let mut compacted = merge(segments.drain(..merged).collect())?;
    for segment in segments {
        let is_hollow = segment.summary.deleted_weight > segment.summary.live_weight / 2;
        compacted.extend(if is_hollow {
            merge(vec![segment])?
        } else {
            vec![segment]
        });
    }
    Ok(compacted)
}
