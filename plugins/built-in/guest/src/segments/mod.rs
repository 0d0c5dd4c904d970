//! Stores an index as immutable segments, and a catalog that lists them.
//!
//! A [`Segment`] is a file that holds some [`Document`]s (indexed files), in order of path, and
//! whatever else the plugin stores about them. Segments never change, so worktrees and clones can
//! share them by hard links.
//!
//! The [`Catalog`] is the file `catalog`: the plugin's format version and each segment's `Summary`,
//! in postcard's encoding, followed by their XXH3-64 checksum. Renaming it into place is the only
//! step that changes the index, so a reader sees the old index or the new one, whole. That step is
//! called *publishing*.

mod document_set;
mod segment;
mod table;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;
use twox_hash::XxHash3_64;

use crate::PluginError;
pub use document_set::{DocumentId, DocumentSet, encode_posting_list};
use segment::Summary;
pub use segment::{Document, FIRST_DOCUMENT_KEY, Segment, SegmentWriter};
pub use table::{Storage, Table};

/// Where the host mounts the plugin's data folder.
const DATA_FOLDER: &str = "/data";

pub struct Catalog {
    folder: PathBuf,
    /// The version of what the plugin keeps in its segments.
    format: u32,
}

impl Catalog {
    pub fn new(folder: &Path, format: u32) -> Self {
        Self {
            folder: folder.into(),
            format,
        }
    }

    pub fn in_data_folder(format: u32) -> Self {
        Self::new(Path::new(DATA_FOLDER), format)
    }

    /// Returns where to write a segment that this catalog is to list.
    pub fn storage(&self) -> Storage<'_> {
        Storage::Folder(&self.folder)
    }

    /// Writes the result of `Segment::encode` to the catalog's folder, without publishing it.
    pub fn store_encoded(&self, bytes: &[u8]) -> Result<Segment, PluginError> {
        Segment::store_encoded(&self.folder, bytes)
    }

    fn path(&self) -> PathBuf {
        self.folder.join("catalog")
    }

    /// Returns whether an index has been published.
    pub fn exists(&self) -> bool {
        self.path().exists()
    }

    /// Opens the published segments. A missing catalog gives `PluginError::Damaged`.
    pub fn open(&self) -> Result<Vec<Segment>, PluginError> {
        loop {
            let bytes = self.read()?;
            let summaries = self.decode(&bytes)?;
            let segments: Result<Vec<Segment>, PluginError> = summaries
                .into_iter()
                .map(|summary| Segment::open(&self.folder, summary))
                .collect();
            // A job may have replaced the catalog, and deleted the old segments, after `bytes` was
            // read. So a failure is retried if the catalog has changed.
            if segments.is_err() && self.read()? != bytes {
                continue;
            }
            return segments;
        }
    }

    /// Like `open`, for a call that may cover several projects. Each document's path gets `folder` in
    /// front, and an error for damage names this catalog's folder, so that the host rebuilds no other index.
    pub fn open_for_folder(&self, folder: &str) -> Result<Vec<Segment>, PluginError> {
        let mut damage_prefix = String::new();
        if self.folder != Path::new(DATA_FOLDER) {
            damage_prefix = format!("{}/: ", self.folder.display());
        }
        let mut segments = self
            .open()
            .map_err(|error| prefix_damage(&damage_prefix, error))?;
        for segment in &mut segments {
            segment.folder = folder.into();
            segment.table.damage_prefix.clone_from(&damage_prefix);
        }
        Ok(segments)
    }

    /// Like `open`, but a missing catalog gives no segments.
    pub fn open_if_exists(&self) -> Result<Vec<Segment>, PluginError> {
        if !self.exists() {
            return Ok(Vec::new());
        }
        self.open()
    }

    fn read(&self) -> Result<Vec<u8>, PluginError> {
        fs::read(self.path())
            .map_err(|error| PluginError::Damaged(format!("cannot read the catalog: {error}")))
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<Summary>, PluginError> {
        let Some(body) = strip_valid_checksum(bytes) else {
            let reason = "the catalog fails its checksum";
            return Err(PluginError::Damaged(reason.into()));
        };
        let (format, encoded_summaries) = postcard::take_from_bytes::<u32>(body)?;
        if format != self.format {
            return Err(PluginError::Damaged(format!(
                "the catalog has format {format}, but this version of the plugin reads format {}",
                self.format
            )));
        }
        Ok(postcard::from_bytes(encoded_summaries)?)
    }

    /// Makes `segments` the index, and deletes every other file in the folder.
    pub fn publish(&self, segments: &[Segment]) -> Result<(), PluginError> {
        let summaries: Vec<&Summary> = segments.iter().map(|segment| &segment.summary).collect();
        let mut bytes = append_encoded(Vec::new(), &(self.format, &summaries));
        let checksum = XxHash3_64::oneshot(&bytes);
        bytes.extend(checksum.to_le_bytes());

        // A folder has only one temporary file, which is always at `temp_path`.
        table::create_temp_file(&self.folder)?.write_all(&bytes)?;
        fs::rename(table::temp_path(&self.folder), self.path())?;
        self.delete_other_files(segments)
    }

    /// Deletes the files that a failed job wrote and did not publish. Errors are ignored, since the
    /// next `publish` deletes those files too.
    pub fn discard_unpublished(&self) {
        if let Ok(segments) = self.open_if_exists() {
            let _ = self.delete_other_files(&segments);
        }
    }

    /// Deletes every file in the folder except the catalog and the files of `segments`.
    fn delete_other_files(&self, segments: &[Segment]) -> Result<(), PluginError> {
        let mut files_in_use = vec![self.path()];
        for segment in segments {
            files_in_use.push(segment.summary.table_id.path_in(&self.folder));
        }
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !files_in_use.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

/// Puts `prefix` before the reason of an error for damage.
fn prefix_damage(prefix: &str, error: PluginError) -> PluginError {
    match error {
        PluginError::Damaged(reason) => PluginError::Damaged(format!("{prefix}{reason}")),
        other => other,
    }
}

/// Returns `bytes` without the checksum at their end, or None if that checksum is missing or wrong.
fn strip_valid_checksum(bytes: &[u8]) -> Option<&[u8]> {
    let (body, checksum) = bytes.split_last_chunk::<8>()?;
    if XxHash3_64::oneshot(body) != u64::from_le_bytes(*checksum) {
        return None;
    }
    Some(body)
}

/// Appends `value` to `bytes` in postcard's encoding.
pub fn append_encoded(bytes: Vec<u8>, value: &impl Serialize) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("encoding into a Vec cannot fail")
}

/// Drops the segments whose documents are all deleted, merges the lightest segments, and rewrites
/// any other segment of which over a third is deleted.
///
/// Sizes are measured by [`Document::weight`], the plugin's estimate of what a document costs to
/// keep and to merge. A segment's *live* weight is that of its documents that are not deleted.
///
/// `merge` must write the given segments to new segments, without their deleted documents. It may
/// be given an empty list.
pub fn compact(
    mut segments: Vec<Segment>,
    max_merged_weight: u32,
    merge: impl Fn(Vec<Segment>) -> Result<Vec<Segment>, PluginError>,
) -> Result<Vec<Segment>, PluginError> {
    segments.retain(|segment| segment.summary.live_weight > 0);
    segments.sort_by_key(|segment| segment.summary.live_weight);
    let weights: Vec<u32> = segments
        .iter()
        .map(|segment| segment.summary.live_weight)
        .collect();
    let heavy_segments = segments.split_off(count_to_merge(&weights, max_merged_weight));
    let light_segments = segments;

    let mut compacted = merge(light_segments)?;
    for segment in heavy_segments {
        // A third of the whole is half of the live remainder.
        let is_over_a_third_deleted =
            segment.summary.deleted_weight > segment.summary.live_weight / 2;
        if is_over_a_third_deleted {
            compacted.extend(merge(vec![segment])?);
        } else {
            compacted.push(segment);
        }
    }
    Ok(compacted)
}

/// Returns how many of the lightest segments to merge, given their ascending `weights`.
///
/// After that merge, each of the other segments either outweighs all the lighter segments together
/// or is too heavy to merge. The number of segments, and the work for each change, is then
/// logarithmic in the size of the index.
fn count_to_merge(weights: &[u32], max_merged_weight: u32) -> usize {
    let mut count = 0;
    let mut weight_of_lighter = 0;
    for (index, &weight) in weights.iter().enumerate() {
        if weight_of_lighter + weight > max_merged_weight {
            break;
        }
        if weight <= weight_of_lighter {
            // Merge this segment and all the lighter segments.
            count = index + 1;
        }
        weight_of_lighter += weight;
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Publishes one segment with these documents, and with a large value under each of the keys 0 to 9.
    fn publish(catalog: &Catalog, paths: &[&str]) {
        let mut writer = SegmentWriter::new(catalog.storage()).unwrap();
        for key in 0..10 {
            writer.put(key, &[key as u8; 5000]).unwrap();
        }
        for &path in paths {
            let document = Document {
                path: path.into(),
                checksum: 0,
                weight: 1,
            };
            writer.put_document(&document).unwrap();
        }
        catalog.publish(&[writer.finish().unwrap()]).unwrap();
    }

    fn read_everything(catalog: &Catalog) -> Result<(), PluginError> {
        for mut segment in catalog.open()? {
            segment
                .table
                .for_each(0..=u32::MAX, |_key, _value| Ok(()))?;
        }
        Ok(())
    }

    #[test]
    fn values_are_found_in_any_order_of_keys() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        publish(&catalog, &["a"]);
        let mut segment = catalog.open().unwrap().remove(0);
        for key in [0, 1, 9, 4, 4, 3] {
            assert_eq!(segment.table.get(key).unwrap(), [key as u8; 5000]);
        }
        assert!(segment.table.get(10).unwrap().is_empty());
    }

    #[test]
    fn a_folder_holds_only_its_own_live_documents() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        publish(&catalog, &["src", "src.rs", "src/a", "src/b", "src0"]);
        let mut segment = catalog.open().unwrap().remove(0);
        segment.delete(&["missing", "src/a"]).unwrap();
        let ids: Vec<DocumentId> = segment.documents_within("src").unwrap().iter().collect();
        assert_eq!(ids, [0, 3]);
    }

    #[test]
    fn the_paths_of_one_project_among_several_start_with_its_folder() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        publish(&catalog, &["a", "src/b", "src/c"]);
        let mut segment = catalog.open_for_folder("libs/shop").unwrap().remove(0);
        segment.delete(&["a", "libs/shop/src/b"]).unwrap();
        assert_eq!(segment.document(0).unwrap().path, "libs/shop/a");
        for (path, expected_count) in [("libs", 2), ("libs/shop/src", 1), ("src", 0), ("lib", 0)] {
            let documents = segment.documents_within(path).unwrap();
            assert_eq!(documents.len(), expected_count, "{path}");
        }
    }

    #[test]
    fn a_changed_byte_in_any_file_and_another_format_are_damage() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        publish(&catalog, &["a"]);
        read_everything(&catalog).unwrap();
        let newer = Catalog::new(folder.path(), 2);
        assert!(matches!(
            read_everything(&newer),
            Err(PluginError::Damaged(_))
        ));

        for entry in fs::read_dir(folder.path()).unwrap() {
            let path = entry.unwrap().path();
            let intact = fs::read(&path).unwrap();
            for position in [0, intact.len() / 2, intact.len() - 1] {
                let mut damaged = intact.clone();
                damaged[position] ^= 1;
                fs::write(&path, damaged).unwrap();
                let result = read_everything(&catalog);
                assert!(
                    matches!(result, Err(PluginError::Damaged(_))),
                    "{path:?} at {position}"
                );
            }
            fs::write(&path, intact).unwrap();
        }
    }

    #[test]
    fn segments_are_merged_until_each_outweighs_the_lighter_ones() {
        assert_eq!(count_to_merge(&[1, 2, 4, 8], 100), 0);
        assert_eq!(count_to_merge(&[1, 1, 4], 100), 2);
        assert_eq!(count_to_merge(&[1, 2, 3, 100], 1000), 3);
        assert_eq!(count_to_merge(&[40, 40, 40], 100), 2);
    }
}
