//! Compares two texts by their lines: to find a definition in an older text, and to show its change.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, InternedInput};

use super::versions::{Definition, DefinitionVersion, FileVersion};

/// How many unchanged lines a patch shows around a change.
const CONTEXT_LINES: usize = 3;

/// Lines of an old text, and the lines that have replaced them. Either range may be empty.
pub struct Hunk {
    old: Range<usize>,
    new: Range<usize>,
}

pub fn hunks(old_text: &[u8], new_text: &[u8]) -> Vec<Hunk> {
    let input = InternedInput::new(old_text, new_text);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    let to_usize = |range: Range<u32>| range.start as usize..range.end as usize;
    diff.hunks()
        .map(|hunk| Hunk {
            old: to_usize(hunk.before),
            new: to_usize(hunk.after),
        })
        .collect()
}

/// Returns the nearest lines above and below the definition that are not blank.
fn neighbour_lines(version: &DefinitionVersion) -> (Option<usize>, Option<usize>) {
    let file = &version.file;
    let lines = version.lines();
    let is_code = |line: &usize| !file.line(*line).trim_ascii().is_empty();
    let previous_line = (0..lines.start).rfind(is_code);
    let next_line = (lines.end..file.line_count()).find(is_code);
    (previous_line, next_line)
}

/// Returns where the definition stands in `old_file`, if that has it just once, unchanged and between the
/// same neighbours. Most commits to a file are like that, and this takes no diff.
pub fn unchanged_definition(new: &DefinitionVersion, old_file: &FileVersion) -> Option<Definition> {
    let (Some(previous_line), Some(next_line)) = neighbour_lines(new) else {
        return None;
    };
    let start = new.file.line_start(previous_line);
    let with_neighbours = &new.file.text[start..new.file.line_start(next_line + 1)];
    let mut old_starts = memchr::memmem::find_iter(&old_file.text, with_neighbours);
    let (Some(old_start), None) = (old_starts.next(), old_starts.next()) else {
        return None;
    };

    let to_old_offset = |offset: usize| old_start + (offset - start);
    let mut old = new.definition.clone();
    old.extent = to_old_offset(old.extent.start)..to_old_offset(old.extent.end);
    old.name_offset = to_old_offset(old.name_offset);
    Some(old)
}

/// Returns where the definition stands in `old_file`, if the `hunks` leave no doubt of that: they must
/// not touch its name, its first or last line, or the lines next to those.
/// That spares parsing most versions.
pub fn old_definition(
    new: &DefinitionVersion,
    old_file: &FileVersion,
    hunks: &[Hunk],
) -> Option<Definition> {
    let file = &new.file;
    let lines = new.lines();
    let (previous_line, next_line) = neighbour_lines(new);
    let name_line = file.line_at(new.definition.name_offset);
    let own_indentation = indentation(file.line(name_line));

    for hunk in hunks {
        let is_before = previous_line.is_some_and(|line| hunk.new.end <= line);
        let is_after = next_line.is_some_and(|line| hunk.new.start > line);
        if is_before || is_after {
            continue;
        }
        let is_inside = hunk.new.start > lines.start
            && hunk.new.end < lines.end
            && !hunk.new.contains(&name_line);
        // An old line that is not indented further may be the end or the head of a definition.
        let has_outer_line = hunk
            .old
            .clone()
            .map(|line| old_file.line(line))
            .any(|line| !line.trim_ascii().is_empty() && indentation(line) <= own_indentation);
        if !is_inside || has_outer_line {
            return None;
        }
    }

    let to_old_offset = |offset: usize, line: usize| {
        let column = offset - file.line_start(line);
        old_file.line_start(old_lines(line, hunks).start) + column
    };
    let extent = &new.definition.extent;
    let mut old = new.definition.clone();
    old.extent = to_old_offset(extent.start, lines.start)..to_old_offset(extent.end, lines.end - 1);
    old.name_offset = to_old_offset(old.name_offset, name_line);
    Some(old)
}

/// Returns the part of `old_file` that has become the definition's lines. It may include more.
pub fn rough_old_extent(
    new: &DefinitionVersion,
    old_file: &FileVersion,
    hunks: &[Hunk],
) -> Range<usize> {
    let lines = new.lines();
    let start = old_file.line_start(old_lines(lines.start, hunks).start);
    let end = old_file.line_start(old_lines(lines.end - 1, hunks).end);
    start..end
}

/// Returns the old line that a new line is or, if it has changed, all the old lines of its hunk.
fn old_lines(new_line: usize, hunks: &[Hunk]) -> Range<usize> {
    let mut old_line = new_line;
    for hunk in hunks {
        if hunk.new.contains(&new_line) {
            return hunk.old.clone();
        }
        if hunk.new.end <= new_line {
            old_line = hunk.old.end + (new_line - hunk.new.end);
        }
    }
    old_line..old_line + 1
}

fn indentation(line: &[u8]) -> usize {
    line.len() - line.trim_ascii_start().len()
}

/// Returns the hunks of a unified diff between two versions of a definition, with the line numbers of
/// their files. Without an `old` version, every line is added.
pub fn patch(old: Option<&DefinitionVersion>, new: &DefinitionVersion) -> String {
    let new_text = [new.text(), b"\n"].concat();
    let old_text = old.map_or(Vec::new(), |old| [old.text(), b"\n"].concat());
    let old_lines: Vec<&[u8]> = old_text.lines().collect();
    let new_lines: Vec<&[u8]> = new_text.lines().collect();
    let old_first_number = old.map_or(0, |old| old.lines().start + 1);
    let new_first_number = new.lines().start + 1;

    let mut patch = String::new();
    let hunks = hunks(&old_text, &new_text);
    for group in hunks.chunk_by(|a, b| b.new.start - a.new.end <= 2 * CONTEXT_LINES) {
        let first = &group[0];
        let last = &group[group.len() - 1];
        let before = first.new.start.min(CONTEXT_LINES);
        let after = (new_lines.len() - last.new.end).min(CONTEXT_LINES);
        // Writing to a `String` cannot fail.
        let _ = writeln!(
            patch,
            "@@ -{},{} +{},{} @@",
            old_first_number + first.old.start - before,
            before + (last.old.end - first.old.start) + after,
            new_first_number + first.new.start - before,
            before + (last.new.end - first.new.start) + after,
        );

        let mut next_line = first.new.start - before;
        for hunk in group {
            push_lines(&mut patch, ' ', &new_lines[next_line..hunk.new.start]);
            push_lines(&mut patch, '-', &old_lines[hunk.old.clone()]);
            push_lines(&mut patch, '+', &new_lines[hunk.new.clone()]);
            next_line = hunk.new.end;
        }
        push_lines(&mut patch, ' ', &new_lines[next_line..next_line + after]);
    }
    patch
}

fn push_lines(patch: &mut String, marker: char, lines: &[&[u8]]) {
    for line in lines {
        patch.push(marker);
        patch.push_str(&line.to_str_lossy());
        patch.push('\n');
    }
}
