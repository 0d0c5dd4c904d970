//! Applies a change list. Each full segment is published and acknowledged at once, so a job that is
//! killed loses half a minute of work at most.

use std::collections::HashSet;

use segments::{Fault, Segment};
use tree_sitter::Parser;
use twox_hash::XxHash3_64;

use crate::bindings::codeindex::sync::files::{ChangeKind, Checkout, Content, File};
use crate::bindings::codeindex::sync::progress;
use crate::index::{self, ANY_ACCENTED_NAME, ANY_NAME, Builder, CATALOG, Contents, MAX_WEIGHT, Reading};
use crate::parse::{self, Language};
use crate::{Level, Request, log};

/// A merge holds its input as well as its output, and someone may be waiting for it.
const MAX_MERGED_WEIGHT: u32 = MAX_WEIGHT / 2;
const PATHS_PER_READER: usize = 4096;
/// The words of a file that is too large to parse are noted, so that answers can name it. One beyond
/// this size is not read at all, and every answer names it.
const MAX_SCANNED_BYTES: u64 = 32 << 20;

pub fn run(request: &Request) -> Result<String, Fault> {
    let checkout = request.checkout().map_err(Fault::Refused)?;
    let mut job = Job { checkout: &checkout, max_file_bytes: crate::max_file_bytes(request)?, parser: Parser::new() };
    match job.apply_changes(request) {
        Err(Fault::Damaged(reason)) => log(Level::Warn, &format!("the index is damaged ({reason}); rebuilding it")),
        result => return result,
    }
    // The host takes unchanged files for indexed, so nothing may be published until all of them are.
    let (paths, mut segments) = (checkout.paths(), Vec::new());
    job.build(&paths, &mut segments, |_, _| Ok(()))?;
    CATALOG.publish(&segments).map(|()| format!("{} files", paths.len()))
}

struct Job<'a> {
    checkout: &'a Checkout,
    max_file_bytes: u64,
    parser: Parser,
}

impl Job<'_> {
    fn apply_changes(&mut self, request: &Request) -> Result<String, Fault> {
        let changes = self.checkout.changes();
        let mut segments = if request.start_over() { Vec::new() } else { CATALOG.open()? };
        let changed = Vec::from_iter(changes.iter().map(|change| change.path.as_str()));
        segments.iter_mut().try_for_each(|segment| segment.delete(&changed))?;
        let present = changes.iter().filter(|change| change.kind != ChangeKind::Deleted);
        let present = Vec::from_iter(present.map(|change| change.path.clone()));
        self.build(&present, &mut segments, |segments, paths| {
            CATALOG.publish(segments)?;
            request.acknowledge(paths).map_err(Fault::Io)
        })?;
        CATALOG.publish(&segments::compact(segments, MAX_MERGED_WEIGHT, index::merge)?)?;
        let count = |kind| changes.iter().filter(|change| change.kind == kind).count();
        let [added, modified, deleted] = [ChangeKind::Added, ChangeKind::Modified, ChangeKind::Deleted].map(count);
        Ok(format!("{added} added, {modified} modified, {deleted} deleted"))
    }

    /// Adds segments for the `paths`. After each full one, `on_full` gets all the segments and that one's paths.
    fn build(
        &mut self,
        paths: &[String],
        segments: &mut Vec<Segment>,
        on_full: impl Fn(&[Segment], &[String]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (mut builder, mut done, mut written) = (Builder::default(), 0, 0);
        for some in paths.chunks(PATHS_PER_READER) {
            let sources = Vec::from_iter(some.iter().filter(|path| Language::of_path(path).is_some()).cloned());
            let reader = self.checkout.read_text(&sources, MAX_SCANNED_BYTES.max(self.max_file_bytes));
            let mut files = std::iter::repeat_with(|| reader.next()).take_while(|batch| !batch.is_empty()).flatten();
            for path in some {
                builder.add(match Language::of_path(path) {
                    Some(language) => {
                        progress::report(done as u64, Some(paths.len() as u64), path);
                        self.contents(language, files.next().ok_or(Fault::Io(format!("cannot read {path}")))?)
                    }
                    None => unparsed(path.clone(), Reading::OtherLanguage, []),
                });
                done += 1;
                if builder.is_full() {
                    segments.extend(builder.write()?);
                    on_full(segments, &paths[std::mem::replace(&mut written, done)..done])?;
                }
            }
        }
        segments.extend(builder.write()?);
        Ok(())
    }

    fn contents(&mut self, language: Language, File { path, content }: File) -> Contents {
        let bytes = match content {
            Content::Text(bytes) => bytes,
            Content::Binary => return unparsed(path, Reading::Binary, [ANY_NAME]),
            Content::TooLarge => return unparsed(path, Reading::TooLarge, [ANY_NAME]),
            Content::Unreadable(reason) => {
                log(Level::Warn, &reason);
                return unparsed(path, Reading::Unreadable, [ANY_NAME]);
            }
        };
        let (checksum, is_too_large) = (XxHash3_64::oneshot(&bytes), bytes.len() as u64 > self.max_file_bytes);
        let text = segments::without_utf16(bytes);
        let Some(parsed) = (!is_too_large).then(|| parse::parse(&mut self.parser, language, &text)).flatten() else {
            return unparsed(path, if is_too_large { Reading::TooLarge } else { Reading::TooHard }, word_hashes(&text));
        };
        let located = parsed.uses.into_iter().map(|name| (index::name_hash(&text[name.clone()]), name.start as u32));
        let mut uses = Vec::from_iter(located);
        uses.sort_unstable();
        // Only a name's first use on a line is kept, since an answer shows whole lines.
        let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', &text));
        let line = |offset: u32| line_ends.partition_point(|end| *end < offset as usize);
        uses.dedup_by(|later, first| later.0 == first.0 && line(later.1) == line(first.1));
        if parsed.has_errors {
            uses.extend(word_hashes(&text).into_iter().map(|hash| (hash, 0)));
        }
        uses.extend(str::from_utf8(&text).is_err().then_some((ANY_ACCENTED_NAME, 0)));
        let reading = if parsed.has_errors { Reading::ParsedInPart } else { Reading::Parsed };
        Contents { path, checksum, reading, symbols: parsed.symbols, uses }
    }
}

/// Lets an answer name the file if it has the name that was asked for, and may be hiding it.
fn word_hashes(text: &[u8]) -> HashSet<u64> {
    parse::words(text).map(index::name_hash).map(index::unparsed_hash).collect()
}

fn unparsed(path: String, reading: Reading, hashes: impl IntoIterator<Item = u64>) -> Contents {
    Contents {
        path,
        checksum: 0,
        reading,
        symbols: Vec::new(),
        uses: hashes.into_iter().map(|hash| (hash, 0)).collect(),
    }
}
