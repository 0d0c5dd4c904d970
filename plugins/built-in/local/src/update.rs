//! Applies a change list: old versions are marked deleted, and new ones go into new segments. Small
//! segments are merged, and those with many deleted documents are rewritten.

use segments::{Fault, Segment};
use twox_hash::XxHash3_64;

use crate::bindings::codeindex::sync::files::{ChangeKind, Checkout, Content, File};
use crate::bindings::codeindex::sync::progress;
use crate::builder::{Builder, MAX_WEIGHT};
use crate::postings::{self, HAS_JOINTS, Skip};
use crate::trigram::Extractor;
use crate::{CATALOG, Level, Request, log};

/// A merge holds its input as well as its output, so it takes on less than a build.
const MAX_MERGED_WEIGHT: u32 = MAX_WEIGHT / 2;
const PATHS_PER_READER: usize = 16_384;

pub fn run(request: &Request) -> Result<String, Fault> {
    let source = Source::of(request)?;
    if !request.start_over() {
        match apply_changes(&source) {
            Err(Fault::Damaged(reason)) => log(
                Level::Warn,
                &format!("the index is damaged ({reason}); rebuilding it"),
            ),
            result => return result,
        }
    }
    let paths = source.checkout.paths();
    CATALOG.publish(&build(&source, &paths)?)?;
    Ok(format!("{} files", paths.len()))
}

fn apply_changes(source: &Source) -> Result<String, Fault> {
    let changes = source.checkout.changes();
    let mut segments = CATALOG.open()?;
    let changed = Vec::from_iter(changes.iter().map(|change| change.path.as_str()));
    segments
        .iter_mut()
        .try_for_each(|segment| segment.delete(&changed))?;
    let present = changes
        .iter()
        .filter(|change| change.kind != ChangeKind::Deleted);
    segments.extend(build(
        source,
        &present
            .map(|change| change.path.clone())
            .collect::<Vec<_>>(),
    )?);
    CATALOG.publish(&segments::compact(segments, MAX_MERGED_WEIGHT, merge)?)?;
    let count = |kind| changes.iter().filter(|change| change.kind == kind).count();
    let [added, modified, deleted] =
        [ChangeKind::Added, ChangeKind::Modified, ChangeKind::Deleted].map(count);
    Ok(format!(
        "{added} added, {modified} modified, {deleted} deleted"
    ))
}

pub struct Source {
    pub checkout: Checkout,
    max_file_bytes: u64,
}

impl Source {
    pub fn of(request: &Request) -> Result<Self, Fault> {
        Ok(Self {
            checkout: request.checkout().map_err(Fault::Refused)?,
            max_file_bytes: crate::max_file_bytes(request)?,
        })
    }

    pub fn read(&self, paths: &[String]) -> impl Iterator<Item = File> {
        // The host keeps a copy of the paths that it is given, so it gets some at a time.
        let mut readers = paths
            .chunks(PATHS_PER_READER)
            .map(|paths| self.checkout.read_text(paths, self.max_file_bytes));
        let mut reader = readers.next();
        let mut done = 0;
        let batches = std::iter::from_fn(move || {
            let mut batch = reader.as_ref()?.next();
            if batch.is_empty() {
                reader = readers.next();
                batch = reader.as_ref()?.next();
            }
            progress::report(done, Some(paths.len() as u64), &batch.first()?.path);
            done += batch.len() as u64;
            Some(batch)
        });
        batches.flatten()
    }
}

pub fn checksum(content: &Content) -> u64 {
    match content {
        Content::Text(bytes) => XxHash3_64::oneshot(bytes),
        Content::Binary | Content::TooLarge | Content::Unreadable(_) => 0,
    }
}

fn build(source: &Source, paths: &[String]) -> Result<Vec<Segment>, Fault> {
    let mut builder = Builder::default();
    let mut extractor = Extractor::new();
    for File { path, content } in source.read(paths) {
        let checksum = checksum(&content);
        let skip = match content {
            Content::Text(bytes) => {
                builder.add(
                    path,
                    checksum,
                    extractor
                        .distinct(&segments::without_utf16(bytes))
                        .chain([HAS_JOINTS]),
                )?;
                continue;
            }
            Content::Binary => Skip::Binary,
            Content::TooLarge => {
                let beyond_limit = source.checkout.read_range(&path, source.max_file_bytes, 1);
                let (skip, why) = match beyond_limit.is_ok_and(|bytes| bytes.is_empty()) {
                    true => (Skip::TooLargeForMemory, crate::OVER_MEMORY.into()),
                    false => (
                        Skip::TooLarge,
                        format!("over {} bytes", source.max_file_bytes),
                    ),
                };
                log(
                    Level::Info,
                    &format!("skipped {path}: it is {why}, so every search reads it"),
                );
                skip
            }
            Content::Unreadable(reason) => {
                log(Level::Warn, &reason);
                Skip::Unreadable
            }
        };
        builder.add(path, checksum, [skip.term(), HAS_JOINTS].into_iter())?;
    }
    builder.finish()
}

fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault> {
    let mut contents = Vec::new();
    for segment in segments {
        contents.extend(postings::contents(segment)?);
    }
    contents.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
    let mut builder = Builder::default();
    for (document, terms) in contents {
        builder.add(document.path, document.checksum, terms.into_iter())?;
    }
    builder.finish()
}
