//! Applies a change list. Each full segment is published and acknowledged at once, so a job that is
//! killed loses the work on one segment at most.

use segments::{Catalog, Fault, Segment, Storage};

use crate::bindings::codeindex::sync::files::{ChangeKind, File};
use crate::bindings::codeindex::sync::progress;
use crate::indexer::Failure;
use crate::{Checkout, Content, Outcome, Request, warn};

const PATHS_PER_READER: usize = 4096;

/// How one plugin turns files into segments.
pub trait Indexer: Sized {
    const CATALOG: Catalog;
    /// A merge holds its input as well as its output, and someone may be waiting for it.
    const MAX_MERGED_WEIGHT: u32;

    fn new(request: &Request) -> Result<Self, Fault>;

    fn max_read_bytes(&self) -> u64;

    /// Files come in order of path.
    fn add(&mut self, path: String, content: Content);

    fn is_full(&self) -> bool;

    /// Writes what has been added since the last call. None if that is nothing.
    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, Fault>;

    /// Writes the live documents of these segments anew.
    fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault>;
}

pub fn run<I: Indexer>(request: &Request) -> Outcome {
    match update_or_rebuild::<I>(request) {
        Ok(summary) => Outcome::Done(summary),
        Err(Fault::Refused(reason)) => Outcome::Failed(Failure {
            reason,
            retry: false,
        }),
        Err(Fault::Damaged(reason) | Fault::Io(reason)) => {
            I::CATALOG.discard_unpublished();
            Outcome::Failed(Failure {
                reason,
                retry: true,
            })
        }
    }
}

fn update_or_rebuild<I: Indexer>(request: &Request) -> Result<String, Fault> {
    let checkout = request.checkout().map_err(Fault::Refused)?;
    match update::<I>(request, &checkout) {
        Err(Fault::Damaged(reason)) => {
            warn(&format!("the index is damaged ({reason}); rebuilding it"))
        }
        result => return result,
    }
    // The host takes unchanged files for indexed, so nothing may be published until all of them are.
    let (paths, mut segments) = (checkout.paths(), Vec::new());
    build(
        I::new(request)?,
        &checkout,
        &paths,
        &mut segments,
        |_, _| Ok(()),
    )?;
    I::CATALOG
        .publish(&segments)
        .map(|()| format!("{} files", paths.len()))
}

fn update<I: Indexer>(request: &Request, checkout: &Checkout) -> Result<String, Fault> {
    let changes = checkout.changes();
    let mut segments = if request.start_over() {
        Vec::new()
    } else {
        I::CATALOG.open()?
    };
    let changed = Vec::from_iter(changes.iter().map(|change| change.path.as_str()));
    segments
        .iter_mut()
        .try_for_each(|segment| segment.delete(&changed))?;
    let present = changes
        .iter()
        .filter(|change| change.kind != ChangeKind::Deleted);
    let present = Vec::from_iter(present.map(|change| change.path.clone()));
    build(
        I::new(request)?,
        checkout,
        &present,
        &mut segments,
        |segments, paths| {
            I::CATALOG.publish(segments)?;
            request.acknowledge(paths).map_err(Fault::Io)
        },
    )?;
    I::CATALOG.publish(&segments::compact(
        segments,
        I::MAX_MERGED_WEIGHT,
        I::merge,
    )?)?;
    let count = |kind| changes.iter().filter(|change| change.kind == kind).count();
    let [added, modified, deleted] =
        [ChangeKind::Added, ChangeKind::Modified, ChangeKind::Deleted].map(count);
    Ok(format!(
        "{added} added, {modified} modified, {deleted} deleted"
    ))
}

/// Adds segments for the `paths`. After each full one, `on_full` gets all the segments and that one's paths.
fn build<I: Indexer>(
    mut indexer: I,
    checkout: &Checkout,
    paths: &[String],
    segments: &mut Vec<Segment>,
    on_full: impl Fn(&[Segment], &[String]) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let mut files = read_files(checkout, paths, indexer.max_read_bytes());
    let mut written = 0;
    for (position, path) in paths.iter().enumerate() {
        progress::report(position as u64, Some(paths.len() as u64), path);
        let file = files
            .next()
            .ok_or_else(|| Fault::Io(format!("cannot read {path}")))?;
        if let Content::Unreadable(reason) = &file.content {
            warn(reason);
        }
        indexer.add(file.path, file.content);
        if indexer.is_full() {
            segments.extend(indexer.write(Storage::DataFolder)?);
            on_full(segments, &paths[written..=position])?;
            written = position + 1;
        }
    }
    segments.extend(indexer.write(Storage::DataFolder)?);
    Ok(())
}

/// Gives a `File` for each of the `paths`, in their order.
pub(crate) fn read_files(
    checkout: &Checkout,
    paths: &[String],
    max_bytes: u64,
) -> impl Iterator<Item = File> {
    paths.chunks(PATHS_PER_READER).flat_map(move |chunk| {
        let reader = checkout.read_text(chunk, max_bytes);
        std::iter::repeat_with(move || reader.next())
            .take_while(|batch| !batch.is_empty())
            .flatten()
    })
}
