//! Opens the index for a tool's call. Files that differ from the stored index are indexed in memory, so
//! the answer is fresh even where no job could run.

use segments::{Fault, Segment, Storage};

use crate::bindings::codeindex::sync::files::ChangeKind;
use crate::gap::{self, GapKind};
use crate::job::{Indexer, read_files};
use crate::{Content, Request, ToolAnswer, paths};

/// How much text one call indexes in memory. This takes a few seconds, well within a call's deadline.
const MAX_TEXT_BYTES: usize = 24 << 20;

/// The segments of the project as it is now. Changed files outside the `wanted` paths are left out.
pub fn open_index<I: Indexer>(
    request: &Request,
    wanted: &[String],
    answer: &ToolAnswer,
) -> Result<Vec<Segment>, Fault> {
    let checkout = request.checkout().map_err(Fault::Refused)?;
    let mut segments = if request.start_over() {
        Vec::new()
    } else {
        I::CATALOG.open()?
    };
    let changes = checkout.changes();
    if changes.is_empty() {
        return Ok(segments);
    }

    let changed: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    for segment in &mut segments {
        segment.delete(&changed)?;
    }

    let mut to_read = Vec::new();
    for change in changes {
        let is_wanted = wanted
            .iter()
            .any(|folder| paths::is_within(&change.path, folder));
        if is_wanted && change.kind != ChangeKind::Deleted {
            to_read.push(change.path);
        }
    }

    let mut indexer = I::new(request)?;
    let mut text_bytes = 0;
    for (position, file) in read_files(&checkout, &to_read, indexer.max_read_bytes()).enumerate() {
        if text_bytes > MAX_TEXT_BYTES {
            gap::add(
                answer,
                GapKind::Behind,
                "too much to read without an index",
                &to_read[position..],
                None,
            );
            break;
        }
        if let Content::Text(bytes) = &file.content {
            text_bytes += bytes.len();
        }
        indexer.add(file.path, file.content);
        if indexer.is_full() {
            segments.extend(indexer.write(Storage::Memory)?);
        }
    }
    segments.extend(indexer.write(Storage::Memory)?);
    Ok(segments)
}
