//! Keeps an index up to date, for any plugin that implements [`Indexer`]. The index consists of
//! *segments*: immutable files that each hold some *documents*, one for each indexed file.
//!
//! A job marks the old versions of the changed files as deleted, and writes the new versions to new
//! [`Segment`]s. As soon as a segment is full, the job *publishes* it (lists it in the [`Catalog`])
//! and *acknowledges* its files (tells the host that they are indexed). So a job that is killed
//! loses only the segments that are being built.
//!
//! In a large job, other instances build segments side by side. Each such segment is called a *part*.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use crate::facts::{self, Detail, SourceFile};
use crate::gap::{self, GapKind};
use crate::host::files::{Change, ChangeKind, FinishedPart, Part};
use crate::host::progress;
use crate::segments::{self, Catalog, Segment, Storage};
use crate::{
    Checkout, Content, Level, Manifest, Outcome, PluginError, Request, ToolAnswer, files, log,
    paths,
};

/// The most text that `open_fresh_index` indexes in memory. This takes a few seconds, well within a
/// call's deadline.
const MAX_IN_MEMORY_TEXT_BYTES: usize = 24 << 20;
/// With fewer files, merging the small parts would take as long as indexing them side by side saves.
const MIN_FILES_FOR_PARTS: usize = 2000;
/// With more files, the job's own lists of paths take the memory that a second instance would need.
const MAX_FILES_FOR_PARTS: usize = 250_000;
/// The size of the test write in `explain_io_error`.
const TEST_WRITE_BYTES: usize = 64 << 10;

/// Turns files into segments.
pub trait Indexer: Sized {
    /// The version number of the segments' format. Changing it makes every index be rebuilt.
    const FORMAT: u32;
    /// The largest total weight of the documents in one merge, which holds both its input and its
    /// output in memory. A document's weight is its cost, in a unit that the plugin chooses.
    const MAX_MERGED_WEIGHT: u32;
    /// The memory that building one segment takes, if the plugin exports `parts` through [`index_part`].
    const PART_MEMORY_BYTES: Option<u64> = None;

    fn new(request: &Request) -> Result<Self, PluginError>;

    /// Returns the size above which a file arrives as `Content::TooLarge`.
    fn max_read_bytes(&self) -> u64;

    /// Returns the size above which a file is not parsed, or None if the indexer needs no facts.
    fn max_parsed_bytes(&self) -> Option<u64> {
        None
    }

    /// Adds one file to the next segment. Files arrive in order of path.
    fn add(&mut self, file: SourceFile);

    /// Returns whether the next segment should be written now.
    fn is_full(&self) -> bool;

    /// Writes the files that were added since the last call. Returns None if there are none.
    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError>;

    /// Writes the documents of `segments` to new segments, leaving out the deleted documents.
    fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError>;

    /// Returns the one-line summary of a job for which the host set `Request::start_over`. All the
    /// project's files are then among the `changes`.
    fn summarize_new_index(changes: &[Change]) -> String {
        summarize_changes(changes)
    }
}

type SourceFiles<'a> = Box<dyn Iterator<Item = SourceFile> + 'a>;
type FinishedParts = Box<dyn Iterator<Item = FinishedPart>>;

/// What a job needs from the host. It is a trait so that tests can run a job without a host.
trait JobHost {
    fn changes(&self) -> Vec<Change>;
    fn starts_over(&self) -> bool;
    fn all_paths(&self) -> Vec<String>;
    fn read<'a>(&'a self, paths: &'a [String], indexer: &impl Indexer) -> SourceFiles<'a>;
    fn index_parts(&self, paths: &[String], instance_bytes: u64) -> FinishedParts;
    fn acknowledge(&self, paths: &[String]) -> Result<(), PluginError>;
    fn report_progress(&self, done: usize, total: usize, path: &str);
    fn warn(&self, text: &str);
}

struct RealHost<'a> {
    request: &'a Request,
    checkout: Checkout,
}

impl JobHost for RealHost<'_> {
    fn changes(&self) -> Vec<Change> {
        self.checkout.changes()
    }

    fn starts_over(&self) -> bool {
        self.request.start_over()
    }

    fn all_paths(&self) -> Vec<String> {
        self.checkout.paths()
    }

    fn read<'a>(&'a self, paths: &'a [String], indexer: &impl Indexer) -> SourceFiles<'a> {
        read_for_indexer(&self.checkout, paths, indexer)
    }

    fn index_parts(&self, paths: &[String], instance_bytes: u64) -> FinishedParts {
        let reader = self.checkout.index_parts(paths, instance_bytes);
        Box::new(std::iter::from_fn(move || reader.next()))
    }

    fn acknowledge(&self, paths: &[String]) -> Result<(), PluginError> {
        self.request.acknowledge(paths).map_err(PluginError::Io)
    }

    fn report_progress(&self, done: usize, total: usize, path: &str) {
        progress::report(done as u64, Some(total as u64), path);
    }

    fn warn(&self, text: &str) {
        log(Level::Warn, text);
    }
}

/// Reads the files within the indexer's limits, with their facts if it needs them.
fn read_for_indexer<'a>(
    checkout: &'a Checkout,
    paths: &'a [String],
    indexer: &impl Indexer,
) -> SourceFiles<'a> {
    let max_bytes = indexer.max_read_bytes();
    match indexer.max_parsed_bytes() {
        Some(max_parsed_bytes) => Box::new(facts::read_all(
            checkout,
            paths,
            max_bytes,
            max_parsed_bytes,
            Detail::NamesOnly,
        )),
        None => Box::new(files::read_all(checkout, paths, max_bytes).map(SourceFile::from)),
    }
}

/// Declares the index version and the grants that `run` needs.
pub fn declare<I: Indexer>(manifest: &Manifest) {
    manifest.set_index_version(I::FORMAT);
    manifest.need_checkout();
    manifest.need_data();
    // Segments never change, so a new worktree or clone may start from hard links to them.
    manifest.share_data();
}

/// Implements the `index` export. After an I/O error or damage, it also deletes the files that the
/// job wrote and did not publish.
pub fn run<I: Indexer>(request: &Request) -> Outcome {
    let catalog = Catalog::in_data_folder(I::FORMAT);
    let mut result = run_with_host::<I>(request, &catalog);
    if let Err(PluginError::Io(reason)) = &mut result {
        explain_io_error(request, reason);
    }
    if let Err(PluginError::Io(_) | PluginError::Damaged(_)) = &result {
        catalog.discard_unpublished();
    }
    Outcome::from(result)
}

/// Implements the `index-part` export: builds one segment, and returns it encoded.
pub fn index_part<I: Indexer>(request: &Request, part: &Part) -> Result<Vec<u8>, PluginError> {
    let mut indexer = I::new(request)?;
    while !indexer.is_full()
        && let Some(file) = part.next_file(indexer.max_read_bytes())
    {
        if let Content::Unreadable(reason) = &file.content {
            log(Level::Warn, reason);
        }
        indexer.add(file.into());
    }
    let segment = indexer.write(Storage::Memory)?;
    // `encode` copies the segment, and can reuse the indexer's memory for that.
    drop(indexer);
    match segment {
        Some(segment) => Ok(segment.encode()?),
        None => Ok(Vec::new()),
    }
}

fn run_with_host<I: Indexer>(request: &Request, catalog: &Catalog) -> Result<String, PluginError> {
    let host = RealHost {
        request,
        checkout: files::checkout(request)?,
    };
    update_or_rebuild(&host, catalog, || I::new(request))
}

/// WASI reports any failed write as "I/O error". A write through the host gives the cause, such as
/// a full disk, so this makes a test write through the host, and adds any error to `reason`. The
/// test file is left for `Catalog::discard_unpublished` to delete.
fn explain_io_error(request: &Request, reason: &mut String) {
    let test_file_name = "probe";
    if let Err(cause) = request.store(test_file_name, &vec![1; TEST_WRITE_BYTES]) {
        *reason = format!("{reason}; {cause}");
    }
}

/// Applies the changes to the index, or indexes every file again if the index is damaged.
fn update_or_rebuild<I: Indexer>(
    host: &impl JobHost,
    catalog: &Catalog,
    new_indexer: impl Fn() -> Result<I, PluginError>,
) -> Result<String, PluginError> {
    let result = update(host, catalog, new_indexer()?);
    let Err(PluginError::Damaged(reason)) = result else {
        return result;
    };
    host.warn(&format!("the index is damaged ({reason}); rebuilding it"));
    rebuild(host, catalog, new_indexer()?)
}

/// Replaces the index with a new index of every file. Returns the job's one-line summary.
fn rebuild(
    host: &impl JobHost,
    catalog: &Catalog,
    indexer: impl Indexer,
) -> Result<String, PluginError> {
    // Publish nothing until the new index has every file. If a job were killed after publishing a
    // part, the next job would get only the changed files, and the rest would stay missing.
    let paths = host.all_paths();
    let mut segments = Vec::new();
    add_segments(
        host,
        catalog,
        indexer,
        &paths,
        &mut segments,
        Publish::Never,
    )?;
    catalog.publish(&segments)?;
    Ok(format!("{} files", paths.len()))
}

/// Applies the host's list of changes to the index, compacts the segments, and publishes them.
/// Returns the job's one-line summary.
fn update<I: Indexer>(
    host: &impl JobHost,
    catalog: &Catalog,
    indexer: I,
) -> Result<String, PluginError> {
    let mut changes = host.changes();
    let mut segments = Vec::new();
    if !host.starts_over() {
        segments = catalog.open()?;
        delete_changed(&mut segments, &changes)?;
    }

    let summary = if host.starts_over() {
        I::summarize_new_index(&changes)
    } else {
        summarize_changes(&changes)
    };
    // The paths are moved, since a copy of them would be much of a huge job's memory.
    changes.retain(|change| change.kind != ChangeKind::Deleted);
    let paths: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    add_segments(
        host,
        catalog,
        indexer,
        &paths,
        &mut segments,
        Publish::EachFullSegment,
    )?;
    let segments = segments::compact(segments, I::MAX_MERGED_WEIGHT, |to_merge| {
        I::merge(to_merge, catalog.storage())
    })?;
    catalog.publish(&segments)?;
    Ok(summary)
}

fn delete_changed(segments: &mut [Segment], changes: &[Change]) -> Result<(), PluginError> {
    let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    for segment in segments {
        segment.delete(&paths)?;
    }
    Ok(())
}

/// When `add_segments` publishes its segments and acknowledges their files.
#[derive(Clone, Copy, PartialEq)]
enum Publish {
    EachFullSegment,
    Never,
}

/// Indexes the files at `paths`, and appends their segments to `segments`. The last, partly filled
/// segment is never published here, so the caller must publish `segments` afterwards.
fn add_segments<I: Indexer>(
    host: &impl JobHost,
    catalog: &Catalog,
    mut indexer: I,
    all_paths: &[String],
    segments: &mut Vec<Segment>,
    publish: Publish,
) -> Result<(), PluginError> {
    let mut paths = Cow::Borrowed(all_paths);
    if let Some(instance_bytes) = I::PART_MEMORY_BYTES
        && (MIN_FILES_FOR_PARTS..=MAX_FILES_FOR_PARTS).contains(&all_paths.len())
    {
        paths = add_parts(host, catalog, all_paths, instance_bytes, segments, publish)?.into();
    }

    let count_in_parts = all_paths.len() - paths.len();
    let mut reader = host.read(&paths, &indexer);
    let mut first_unacknowledged = 0;
    for (position, path) in paths.iter().enumerate() {
        host.report_progress(count_in_parts + position, all_paths.len(), path);
        let Some(file) = reader.next() else {
            return Err(PluginError::Io(format!("cannot read {path}")));
        };
        if let Content::Unreadable(reason) = &file.content {
            host.warn(reason);
        }
        indexer.add(file);
        if !indexer.is_full() {
            continue;
        }

        write_segment(&mut indexer, catalog.storage(), segments)?;
        if publish == Publish::EachFullSegment {
            catalog.publish(segments)?;
            host.acknowledge(&paths[first_unacknowledged..=position])?;
            first_unacknowledged = position + 1;
        }
    }
    write_segment(&mut indexer, catalog.storage(), segments)
}

/// Has other instances index the sorted `paths`, and appends their segments to `segments`. Returns the paths
/// that they have not indexed.
fn add_parts(
    host: &impl JobHost,
    catalog: &Catalog,
    paths: &[String],
    instance_bytes: u64,
    segments: &mut Vec<Segment>,
    publish: Publish,
) -> Result<Vec<String>, PluginError> {
    let mut remaining_paths: BTreeSet<&String> = paths.iter().collect();
    host.report_progress(0, paths.len(), "");
    for part in host.index_parts(paths, instance_bytes) {
        segments.push(catalog.store_encoded(&part.output)?);
        if publish == Publish::EachFullSegment {
            catalog.publish(segments)?;
            host.acknowledge(&part.paths)?;
        }
        for path in &part.paths {
            remaining_paths.remove(path);
        }
        host.report_progress(paths.len() - remaining_paths.len(), paths.len(), "");
    }
    Ok(remaining_paths.into_iter().cloned().collect())
}

/// Appends a segment to `segments`, unless `indexer` holds no files to write.
fn write_segment(
    indexer: &mut impl Indexer,
    storage: Storage,
    segments: &mut Vec<Segment>,
) -> Result<(), PluginError> {
    if let Some(segment) = indexer.write(storage)? {
        segments.push(segment);
    }
    Ok(())
}

fn summarize_changes(changes: &[Change]) -> String {
    let mut added = 0;
    let mut modified = 0;
    let mut deleted = 0;
    for change in changes {
        match change.kind {
            ChangeKind::Added => added += 1,
            ChangeKind::Modified => modified += 1,
            ChangeKind::Deleted => deleted += 1,
        }
    }
    format!("{added} added, {modified} modified, {deleted} deleted")
}

/// Opens the index for a tool's call, including changes that no job has indexed yet. The files that
/// differ from the stored index are indexed in memory, so the answer is fresh even where no job
/// could run. The plugin must declare `read_changes_in_tools`. If it also declares `combine_projects`,
/// the result may have the segments of several projects, whose paths all start from one folder.
///
/// Only the changed files in `folders` are read, up to `MAX_IN_MEMORY_TEXT_BYTES` in total. Any
/// other changed file is missing from the result. The files that the limit left out are reported in
/// `answer` as a [`gap`], a part of the project that the answer does not cover.
pub fn open_fresh_index<I: Indexer>(
    request: &Request,
    folders: &[String],
    answer: &ToolAnswer,
) -> Result<Vec<Segment>, PluginError> {
    let checkout = files::checkout(request)?;
    let mut segments = Vec::new();
    for index in request.indexes() {
        // If a project has no index, each of its files is a change.
        if let Some(data_path) = &index.data_path {
            let catalog = Catalog::new(Path::new(data_path), I::FORMAT);
            segments.extend(catalog.open_for_folder(&index.folder)?);
        }
    }
    let changes = checkout.changes();
    if changes.is_empty() {
        return Ok(segments);
    }
    delete_changed(&mut segments, &changes)?;

    let mut to_read = files::existing_paths(&changes);
    to_read.retain(|path| paths::is_within_any(path, folders));
    add_in_memory::<I>(request, &checkout, &to_read, &mut segments, answer)?;
    Ok(segments)
}

/// Turns the segments that `open_fresh_index` has returned into an index of `base`, which is the
/// project before the change that a tool is asked about.
pub fn revert_to_base<I: Indexer>(
    request: &Request,
    base: &Checkout,
    segments: &mut Vec<Segment>,
    answer: &ToolAnswer,
) -> Result<(), PluginError> {
    let mut changes = base.changes();
    delete_changed(segments, &changes)?;
    changes.retain(|change| change.kind != ChangeKind::Added);
    let to_read: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    add_in_memory::<I>(request, base, &to_read, segments, answer)
}

/// Appends segments for the files `to_read`, and reports those that do not fit as a gap.
fn add_in_memory<I: Indexer>(
    request: &Request,
    checkout: &Checkout,
    to_read: &[String],
    segments: &mut Vec<Segment>,
    answer: &ToolAnswer,
) -> Result<(), PluginError> {
    let mut indexer = I::new(request)?;
    let mut text_bytes = 0;
    let changed_files = read_for_indexer(checkout, to_read, &indexer);
    for (position, file) in changed_files.enumerate() {
        if text_bytes > MAX_IN_MEMORY_TEXT_BYTES {
            let reason = "too much to read without an index";
            gap::add(answer, GapKind::Behind, reason, &to_read[position..], None);
            break;
        }
        if let Content::Text(bytes) = &file.content {
            text_bytes += bytes.len();
        }
        indexer.add(file);
        if indexer.is_full() {
            write_segment(&mut indexer, Storage::Memory, segments)?;
        }
    }
    write_segment(&mut indexer, Storage::Memory, segments)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::host::files::File;
    use crate::segments::{Document, SegmentWriter};

    /// Stores nothing but paths, two to a segment.
    #[derive(Default)]
    struct PathIndexer {
        paths: Vec<String>,
    }

    impl Indexer for PathIndexer {
        const FORMAT: u32 = 1;
        const MAX_MERGED_WEIGHT: u32 = 0;
        const PART_MEMORY_BYTES: Option<u64> = Some(0);

        fn new(_request: &Request) -> Result<Self, PluginError> {
            Ok(Self::default())
        }

        fn max_read_bytes(&self) -> u64 {
            0
        }

        fn add(&mut self, file: SourceFile) {
            self.paths.push(file.path);
        }

        fn is_full(&self) -> bool {
            self.paths.len() == 2
        }

        fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
            if self.paths.is_empty() {
                return Ok(None);
            }
            let mut writer = SegmentWriter::new(storage)?;
            for path in self.paths.drain(..) {
                let document = Document {
                    path,
                    checksum: 0,
                    weight: 1,
                };
                writer.put_document(&document)?;
            }
            Ok(Some(writer.finish()?))
        }

        fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError> {
            let mut indexer = Self {
                paths: live_paths(segments),
            };
            Ok(indexer.write(storage)?.into_iter().collect())
        }
    }

    /// A project with the files `a` to `e`, of which one may be impossible to read.
    #[derive(Default)]
    struct FakeHost {
        changes: Vec<Change>,
        starts_over: bool,
        fails_at: &'static str,
        acknowledged: RefCell<Vec<String>>,
    }

    impl JobHost for FakeHost {
        fn changes(&self) -> Vec<Change> {
            self.changes.clone()
        }

        fn starts_over(&self) -> bool {
            self.starts_over
        }

        fn all_paths(&self) -> Vec<String> {
            ["a", "b", "c", "d", "e"].map(String::from).into()
        }

        fn read<'a>(&'a self, paths: &'a [String], _indexer: &impl Indexer) -> SourceFiles<'a> {
            let readable = paths.iter().take_while(|path| *path != self.fails_at);
            Box::new(readable.map(|path| {
                SourceFile::from(File {
                    path: path.clone(),
                    content: Content::Binary,
                })
            }))
        }

        /// Gives one part, with the files `b` and `d`.
        fn index_parts(&self, _paths: &[String], _instance_bytes: u64) -> FinishedParts {
            let paths = vec!["b".to_owned(), "d".to_owned()];
            let mut indexer = PathIndexer {
                paths: paths.clone(),
            };
            let segment = indexer.write(Storage::Memory).unwrap().unwrap();
            let output = segment.encode().unwrap();
            Box::new([FinishedPart { paths, output }].into_iter())
        }

        fn acknowledge(&self, paths: &[String]) -> Result<(), PluginError> {
            self.acknowledged.borrow_mut().extend_from_slice(paths);
            Ok(())
        }

        fn report_progress(&self, _done: usize, _total: usize, _path: &str) {}

        fn warn(&self, _text: &str) {}
    }

    fn changes(kind: ChangeKind, paths: &[&str]) -> Vec<Change> {
        paths
            .iter()
            .map(|&path| Change {
                path: path.into(),
                kind,
            })
            .collect()
    }

    fn live_paths(segments: Vec<Segment>) -> Vec<String> {
        let mut paths = Vec::new();
        for mut segment in segments {
            for id in segment.live().clone().iter() {
                paths.push(segment.document(id).unwrap().path);
            }
        }
        paths.sort();
        paths
    }

    fn run_job(host: &FakeHost, catalog: &Catalog) -> Result<String, PluginError> {
        update_or_rebuild(host, catalog, || Ok(PathIndexer::default()))
    }

    #[test]
    fn an_interrupted_job_keeps_exactly_what_it_has_acknowledged() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        let interrupted = FakeHost {
            changes: changes(ChangeKind::Added, &["a", "b", "c", "d", "e"]),
            starts_over: true,
            fails_at: "d",
            ..FakeHost::default()
        };
        run_job(&interrupted, &catalog).unwrap_err();
        assert_eq!(*interrupted.acknowledged.borrow(), ["a", "b"]);
        assert_eq!(live_paths(catalog.open().unwrap()), ["a", "b"]);

        let resumed = FakeHost {
            changes: changes(ChangeKind::Added, &["c", "d", "e"]),
            ..FakeHost::default()
        };
        assert_eq!(
            run_job(&resumed, &catalog).unwrap(),
            "3 added, 0 modified, 0 deleted"
        );
        assert_eq!(live_paths(catalog.open().unwrap()), resumed.all_paths());

        let deleting = FakeHost {
            changes: changes(ChangeKind::Deleted, &["a", "e"]),
            ..FakeHost::default()
        };
        run_job(&deleting, &catalog).unwrap();
        assert_eq!(live_paths(catalog.open().unwrap()), ["b", "c", "d"]);
    }

    #[test]
    fn a_large_job_keeps_each_finished_part_and_indexes_the_other_files_itself() {
        let numbered: Vec<String> = (0..MIN_FILES_FOR_PARTS)
            .map(|n| format!("e{n:04}"))
            .collect();
        let mut paths = vec!["a", "b", "c", "d"];
        paths.extend(numbered.iter().map(String::as_str));
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        let interrupted = FakeHost {
            changes: changes(ChangeKind::Added, &paths),
            starts_over: true,
            fails_at: "e0001",
            ..FakeHost::default()
        };
        run_job(&interrupted, &catalog).unwrap_err();
        assert_eq!(*interrupted.acknowledged.borrow(), ["b", "d", "a", "c"]);
        assert_eq!(live_paths(catalog.open().unwrap()), ["a", "b", "c", "d"]);
    }

    #[test]
    fn a_damaged_index_is_published_only_once_it_is_whole_again() {
        let folder = tempfile::tempdir().unwrap();
        let catalog = Catalog::new(folder.path(), 1);
        std::fs::write(folder.path().join("catalog"), "damaged").unwrap();
        let mut host = FakeHost {
            changes: changes(ChangeKind::Modified, &["a"]),
            fails_at: "d",
            ..FakeHost::default()
        };
        run_job(&host, &catalog).unwrap_err();
        assert!(catalog.open().is_err());

        host.fails_at = "";
        assert_eq!(run_job(&host, &catalog).unwrap(), "5 files");
        assert_eq!(live_paths(catalog.open().unwrap()), host.all_paths());
        assert!(host.acknowledged.borrow().is_empty());
    }
}
