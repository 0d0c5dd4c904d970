//! Reads and parses both versions of each file that a change touches.

use std::collections::BTreeSet;
use std::ops::Range;

use guest::facts::{self, Detail, ParseStatus, RegionKind};
use guest::gap::{self, GapKind};
use guest::host::files::{Change, ChangeKind};
use guest::{Checkout, Content, ToolAnswer};
use rustc_hash::FxHashMap;

use crate::parsed_file::ParsedFile;
use crate::symbol::{self, Symbol};
use crate::tools::source::SourceFile;

/// How much text of each side is compared, so that the call ends well within its deadline.
const MAX_BYTES_PER_SIDE: usize = 8 << 20;

pub struct ChangedFile {
    pub path: String,
    pub kind: ChangeKind,
    /// `None` if that side lacks the file, or if the file has no text there that could be read.
    pub old: Option<FileVersion>,
    pub new: Option<FileVersion>,
}

/// One side of a changed file. Without a language, it has only its text.
pub struct FileVersion {
    pub source: SourceFile,
    pub is_parsed: bool,
    /// False if the change has added or deleted the file.
    pub has_other_side: bool,
    /// The names that other files can import from this one.
    pub exported_names: BTreeSet<String>,
    /// In the order in which they start in the file.
    pub symbols: Vec<Symbol>,
    /// For each symbol, the positions of the symbols directly in it.
    pub children: Vec<Vec<usize>>,
    /// The comments and docstrings, sorted by their start.
    pub comments: Vec<Range<u32>>,
    /// The string literals, except for docstrings and the names of imported modules.
    pub strings: Vec<Range<u32>>,
    /// The code that the parser could not make sense of, or has skipped.
    lost: Vec<Range<u32>>,
}

impl FileVersion {
    fn new(path: &str, text: Vec<u8>, facts: &facts::Facts, status: &ParseStatus) -> Self {
        let mut symbols = Vec::new();
        let mut is_parsed = false;
        if let ParseStatus::Parsed(_) = status
            && let Some(parsed) = ParsedFile::new(facts, &text)
        {
            symbols = symbol::without_aliases(&parsed.symbols.symbols).to_vec();
            is_parsed = true;
        }
        let mut children = vec![Vec::new(); symbols.len()];
        for (position, symbol) in symbols.iter().enumerate() {
            if let Some(parent) = symbol.parent {
                children[parent as usize].push(position);
            }
        }

        let mut docs: Vec<Range<u32>> = symbols.iter().filter_map(Symbol::doc).collect();
        docs.sort_by_key(|doc| doc.start);
        let mut comments = docs.clone();
        let mut strings = Vec::new();
        let mut lost = Vec::new();
        for region in &facts.regions {
            let range = region.span.start..region.span.end;
            match region.kind {
                RegionKind::Comment => comments.push(range),
                RegionKind::String if !is_covered(&docs, range.start) => strings.push(range),
                RegionKind::Lost | RegionKind::SkippedBranch => lost.push(range),
                _ => {}
            }
        }
        comments.sort_by_key(|comment| comment.start);
        strings.retain(|range| {
            let literal = without_quotes(&text[range.start as usize..range.end as usize]);
            !facts.texts.iter().any(|name| name.as_bytes() == literal)
        });

        let exported_names = exported_names(&symbols, facts, &text);
        Self {
            source: SourceFile::new(path, text),
            is_parsed,
            has_other_side: false,
            exported_names,
            symbols,
            children,
            comments,
            strings,
            lost,
        }
    }

    pub fn text(&self) -> &[u8] {
        self.source.text()
    }

    pub fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.text()[range.start as usize..range.end as usize]
    }

    /// Returns the text in `range` without the `holes`, which are sorted by their start. Blank lines,
    /// whitespace at the ends of lines and the indentation of the first line are left out too, since
    /// none of those changes what code does.
    pub fn text_without(&self, range: &Range<u32>, holes: &[Range<u32>]) -> Vec<u8> {
        let mut text = Vec::new();
        let mut offset = range.start;
        for hole in holes {
            if hole.start >= range.end {
                break;
            }
            if hole.start > offset {
                text.extend_from_slice(self.slice(&(offset..hole.start)));
            }
            offset = offset.max(hole.end);
        }
        if offset < range.end {
            text.extend_from_slice(self.slice(&(offset..range.end)));
        }

        let indentation = self.source.column(range.start) - 1;
        let mut result = Vec::new();
        for line in text.split(|&byte| byte == b'\n') {
            let line = line.trim_ascii_end();
            let own_indentation = line.len() - line.trim_ascii_start().len();
            if !line.is_empty() {
                result.extend_from_slice(&line[own_indentation.min(indentation)..]);
                result.push(b'\n');
            }
        }
        result
    }

    /// Returns the comments that start in `range`.
    pub fn comments_in(&self, range: &Range<u32>) -> &[Range<u32>] {
        let first = self
            .comments
            .partition_point(|comment| comment.start < range.start);
        let end = self
            .comments
            .partition_point(|comment| comment.start < range.end);
        &self.comments[first..end.max(first)]
    }

    /// Returns the range of each line that `other` has less often, or not at all, whatever its indentation.
    pub fn lines_missing_from(&self, other: Option<&Self>) -> Vec<Range<u32>> {
        let mut counts_in_other: FxHashMap<&[u8], usize> = FxHashMap::default();
        if let Some(other) = other {
            for line in other.text().split(|&byte| byte == b'\n') {
                *counts_in_other.entry(line.trim_ascii()).or_default() += 1;
            }
        }

        let mut missing = Vec::new();
        let mut start = 0;
        for line in self.text().split_inclusive(|&byte| byte == b'\n') {
            let end = start + line.len() as u32;
            match counts_in_other.get_mut(line.trim_ascii()) {
                Some(count) if *count > 0 => *count -= 1,
                _ if line.trim_ascii().is_empty() => {}
                _ => missing.push(start..end),
            }
            start = end;
        }
        missing
    }

    /// Returns the lines of code that `other` lacks and that are in no symbol, such as imports.
    pub fn changed_lines_outside_symbols(&self, other: &Self) -> Vec<Range<u32>> {
        let mut top_level = Vec::new();
        for symbol in &self.symbols {
            if symbol.parent.is_none() {
                top_level.push(symbol.whole.clone());
            }
        }
        let mut lines = self.lines_missing_from(Some(other));
        lines.retain(|line| {
            let text = self.slice(line);
            let start = line.end - text.trim_ascii_start().len() as u32;
            let last = line.start + text.trim_ascii_end().len() as u32 - 1;
            // A symbol's range may lack a keyword before it, or a semicolon after it.
            let is_in_symbol = top_level
                .iter()
                .any(|range| range.start <= last && range.end > start);
            !is_in_symbol && !is_covered(&self.comments, start)
        });
        lines
    }
}

fn exported_names(symbols: &[Symbol], facts: &facts::Facts, text: &[u8]) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for symbol in symbols {
        if symbol.parent.is_none() && !symbol.is_private && symbol.kind.defines_name() {
            names.insert(symbol.name.clone());
        }
    }
    for import in &facts.imports {
        if import.is_exported
            && let Some(local) = import.local
        {
            names.insert(String::from_utf8_lossy(facts.text_of(local, text)).into());
        }
    }
    names
}

/// Returns whether one of the sorted ranges, which must not overlap, contains `offset`.
pub fn is_covered(sorted_ranges: &[Range<u32>], offset: u32) -> bool {
    let started_count = sorted_ranges.partition_point(|range| range.start <= offset);
    let last_started = sorted_ranges[..started_count].last();
    last_started.is_some_and(|range| range.contains(&offset))
}

pub fn without_quotes(mut literal: &[u8]) -> &[u8] {
    while let [b'"' | b'\'' | b'`', inner @ .., b'"' | b'\'' | b'`'] = literal {
        literal = inner;
    }
    literal
}

/// Returns the files that differ between `base` and `checkout`, in order of path. Those whose symbols
/// are unknown on either side are reported in `answer`.
pub fn read(
    base: &Checkout,
    checkout: &Checkout,
    max_parsed_bytes: u64,
    answer: &ToolAnswer,
) -> Vec<ChangedFile> {
    let changes = base.changes();
    let mut reader = SideReader {
        changes: &changes,
        max_parsed_bytes,
        failed_paths: BTreeSet::new(),
    };
    let mut old_versions = reader.read(base, ChangeKind::Added);
    let mut new_versions = reader.read(checkout, ChangeKind::Deleted);

    let mut files = Vec::new();
    for change in &changes {
        let mut file = ChangedFile {
            path: change.path.clone(),
            kind: change.kind,
            old: old_versions.remove(&change.path),
            new: new_versions.remove(&change.path),
        };
        // With only one side's symbols, they would all seem to be added or removed.
        if reader.failed_paths.contains(&file.path) {
            file.old = None;
            file.new = None;
        }
        if let (Some(old), Some(new)) = (&mut file.old, &mut file.new) {
            old.has_other_side = true;
            new.has_other_side = true;
        }
        files.push(file);
    }

    let reason = "changed, but not compared: unreadable, not fetched by a partial clone, too large, or past the first 8 MiB";
    let failed_paths = Vec::from_iter(reader.failed_paths);
    gap::add(answer, GapKind::NotRead, reason, &failed_paths, None);
    let reason = "changed where the parser met syntax errors or macros";
    let mut paths = Vec::new();
    for file in &files {
        if has_changed_lost_code(&file.old, &file.new)
            || has_changed_lost_code(&file.new, &file.old)
        {
            paths.push(file.path.clone());
        }
    }
    gap::add(answer, GapKind::PartlyParsed, reason, &paths, None);
    files
}

/// Returns whether a line that only `version` has lies in code that its parser has lost.
fn has_changed_lost_code(version: &Option<FileVersion>, other: &Option<FileVersion>) -> bool {
    let Some(version) = version else {
        return false;
    };
    if version.lost.is_empty() {
        return false;
    }
    let changed_lines = version.lines_missing_from(other.as_ref());
    version.lost.iter().any(|lost| {
        let first_not_before = changed_lines.partition_point(|line| line.end <= lost.start);
        let line = changed_lines.get(first_not_before);
        line.is_some_and(|line| line.start < lost.end)
    })
}

struct SideReader<'a> {
    changes: &'a [Change],
    max_parsed_bytes: u64,
    /// The files that may have symbols, but were not parsed.
    failed_paths: BTreeSet<String>,
}

impl SideReader<'_> {
    /// Reads one side's version of each changed file. That side lacks the files with the kind `absent`.
    fn read(&mut self, side: &Checkout, absent: ChangeKind) -> FxHashMap<String, FileVersion> {
        let mut paths = Vec::new();
        for change in self.changes {
            if change.kind != absent && !self.failed_paths.contains(&change.path) {
                paths.push(change.path.clone());
            }
        }

        let mut versions = FxHashMap::default();
        let mut bytes_left = MAX_BYTES_PER_SIDE;
        let max_bytes = MAX_BYTES_PER_SIDE as u64;
        // C gives its comments only along with the links.
        let files = facts::read_all(
            side,
            &paths,
            max_bytes,
            self.max_parsed_bytes,
            Detail::WithLinks,
        );
        for (position, file) in files.enumerate() {
            if bytes_left == 0 {
                self.failed_paths.extend(paths[position..].iter().cloned());
                break;
            }
            if matches!(file.status, ParseStatus::Skipped | ParseStatus::Failed(_)) {
                self.failed_paths.insert(file.path);
                continue;
            }
            let Content::Text(bytes) = file.content else {
                continue;
            };
            bytes_left = bytes_left.saturating_sub(bytes.len());
            let text = guest::files::decode_if_utf16(bytes);
            let version = FileVersion::new(&file.path, text, &file.facts, &file.status);
            versions.insert(file.path, version);
        }
        versions
    }
}
