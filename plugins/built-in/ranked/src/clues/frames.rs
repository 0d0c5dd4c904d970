//! Finds the project's own frames in a report's stack traces.
//!
//! A trace may be from another version of the project, so a frame's function counts before its line.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use guest::PluginError;

use super::{Clue, ClueSearch, FileId, PathMatch, extension};
use crate::outlines::Symbol;
use crate::report::frames::Frame;
use crate::report::{self, Report};
use crate::{definitions, passages};
use guest::file_kind::FileKind;

/// The strength of the innermost frame that is the project's.
const FRAME_STRENGTH: f32 = 0.6;
const FRAME_STRENGTH_IN_BARE_TRACE: f32 = 3.0;
/// How much each of the project's frames counts against the one that it called.
const OUTER_FRAME_FACTOR: f32 = 0.6;
/// Frames further out than this many of the project's own count for too little to look up.
const MAX_OWN_FRAMES: usize = 8;
/// A recursion or a dump of all threads may have thousands.
const MAX_EXAMINED_FRAMES: usize = 150;
/// A frame that fits more files says too little about any of them.
const MAX_FILES_FOR_FRAME: usize = 4;
/// How many files are parsed to find one frame.
const MAX_CANDIDATE_FILES: usize = 16;
/// The factor for a frame that only reports the failure, as one in a signal handler does.
const HANDLER_FACTOR: f32 = 0.1;
/// The factor for a frame whose file is the project's, but lacks its function.
const FUNCTION_MISSING_FACTOR: f32 = 0.4;
/// A path with one of these is that of an installed library, which may or may not be this project.
const LIBRARY_MARKERS: [&str; 11] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "/node_modules/",
    "node:",
    "/gems/",
    "/vendor/",
    "/pkg/mod/",
    "/go/src/",
    "/rustc/",
    "/.cargo/",
];
const JAVASCRIPT_EXTENSIONS: [&str; 8] = ["cjs", "cts", "js", "jsx", "mjs", "mts", "ts", "tsx"];

/// A place in the project that a frame may stand for.
struct FramePlace {
    file: FileId,
    passage: usize,
    line: u32,
    /// From 0 to 1.
    certainty: f32,
}

impl ClueSearch<'_> {
    pub(super) fn find_frames(&mut self, report: &Report) -> Result<Vec<Clue>, PluginError> {
        // The words of a bare trace are those of all its frames, and must not outweigh their order.
        let mut first_strength = FRAME_STRENGTH;
        if report.is_bare_trace() {
            first_strength = FRAME_STRENGTH_IN_BARE_TRACE;
        }
        let mut clues = Vec::new();
        let mut seen = BTreeSet::new();
        for trace in &report.traces {
            let mut strength = first_strength * trace.weight;
            let mut own_count = 0;
            for frame in &trace.frames {
                if own_count == MAX_OWN_FRAMES || seen.len() == MAX_EXAMINED_FRAMES {
                    break;
                }
                if !seen.insert((&frame.path, &frame.names)) {
                    continue;
                }
                let places = self.places_of(frame)?;
                let factor = if report::is_handler(frame) {
                    HANDLER_FACTOR
                } else {
                    1.0
                };
                for place in &places {
                    clues.push(Clue {
                        file: place.file,
                        passage: Some(place.passage),
                        line: Some(place.line),
                        strength: strength * factor * place.certainty / places.len() as f32,
                    });
                }

                let is_own = |place: &FramePlace| self.kind_of(place.file) == FileKind::Source;
                if factor == 1.0 && places.iter().any(is_own) {
                    own_count += 1;
                    strength *= OUTER_FRAME_FACTOR;
                }
            }
        }
        Ok(clues)
    }

    fn places_of(&mut self, frame: &Frame) -> Result<Vec<FramePlace>, PluginError> {
        let mut candidates = match &frame.path {
            Some(path) => self.files_for_path(path)?,
            None => self.files_for_function(frame)?,
        };
        candidates.truncate(MAX_CANDIDATE_FILES);
        self.outlines.load(
            candidates
                .iter()
                .map(|found| found.document.path.clone())
                .collect(),
        );

        let mut places = Vec::new();
        for candidate in candidates {
            places.extend(self.place_in(frame, &candidate));
        }
        let best_certainty = places
            .iter()
            .map(|place| place.certainty)
            .fold(0.0, f32::max);
        places.retain(|place| place.certainty == best_certainty);
        if places.len() > MAX_FILES_FOR_FRAME {
            places.clear();
        }
        Ok(places)
    }

    fn files_for_path(&mut self, path: &str) -> Result<Vec<PathMatch>, PluginError> {
        let is_javascript = |path| JAVASCRIPT_EXTENSIONS.contains(&extension(path));
        let mut matches = self.files_like(path)?;
        matches.retain(|found| {
            let own_path = found.document.path.as_str();
            extension(own_path) == extension(path)
                || (is_javascript(path) && JAVASCRIPT_EXTENSIONS.contains(&extension(own_path)))
        });
        // Many libraries have a `utils.py` or a `lib/index.js`. One is this project only if more of its
        // path fits, or if the project's name is in the path.
        if LIBRARY_MARKERS.iter().any(|marker| path.contains(marker))
            && !path.contains(&format!("/{}", self.project_name))
        {
            let is_common_folder =
                ["lib", "src", "dist"].contains(&path.rsplit('/').nth(1).unwrap_or_default());
            let min_shared_parts = if is_common_folder { 3 } else { 2 };
            for found in &mut matches {
                found.is_whole &= found.shared_parts >= min_shared_parts;
                found.is_doubtful = found.shared_parts < min_shared_parts;
            }
        }
        Ok(matches)
    }

    /// Returns the files that seem to define the function of a frame that has no path.
    fn files_for_function(&mut self, frame: &Frame) -> Result<Vec<PathMatch>, PluginError> {
        let Some(function) = frame.function() else {
            return Ok(Vec::new());
        };
        let mut files: BTreeSet<FileId> = self
            .passages_defining(function)?
            .into_iter()
            .map(|(file, _)| file)
            .collect();
        if let [.., owner, _] = &frame.names[..]
            && owner.starts_with(|first: char| first.is_ascii_uppercase())
        {
            // The guess from single lines misses many methods, but finds their types.
            let with_owner = self
                .passages_defining(owner)?
                .into_iter()
                .map(|(file, _)| file);
            files = with_owner.collect();
        }

        if files.len() > MAX_CANDIDATE_FILES {
            return Ok(Vec::new());
        }
        let mut matches = Vec::new();
        for file in files {
            matches.push(PathMatch {
                file,
                document: self.document(file)?,
                shared_parts: 0,
                is_whole: false,
                is_doubtful: false,
            });
        }
        matches.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        Ok(matches)
    }

    /// Returns where a file has the frame, or `None` if too little fits.
    fn place_in(&mut self, frame: &Frame, candidate: &PathMatch) -> Option<FramePlace> {
        let bytes = self.quoted_files.read(&candidate.document)?;
        let text = passages::strip_byte_order_mark(&bytes);
        let lines: Vec<&[u8]> = passages::line_ranges(text)
            .map(|range| &text[range])
            .collect();
        let symbols = self.outlines.symbols(&candidate.document.path);
        let function_lines = find_function(frame, symbols, &lines);

        let has_sure_path =
            candidate.is_whole || (candidate.shared_parts >= 2 && !candidate.is_doubtful);
        let mut certainty = match (&function_lines, frame.function()) {
            (Some(_), _) if candidate.is_doubtful => HANDLER_FACTOR,
            (Some(_), _) => 1.0,
            (None, None) if has_sure_path => 1.0,
            (None, Some(_)) if has_sure_path => FUNCTION_MISSING_FACTOR,
            (None, _) => return None,
        };
        let whole_file = 1..=lines.len() as u32;
        let searched_lines = function_lines.clone().unwrap_or(whole_file);
        let line = match best_line(frame, &searched_lines, &lines) {
            Some(line) => line,
            None if function_lines.is_some() => *searched_lines.start(),
            None => {
                certainty *= FUNCTION_MISSING_FACTOR;
                1
            }
        };
        Some(FramePlace {
            file: candidate.file,
            passage: passages::index_of_line(text, line),
            line,
            certainty,
        })
    }
}

/// Returns the lines of the frame's function, from the line of its name. Without `symbols`, that one
/// line is guessed, and the function is taken to go on to the next definition.
fn find_function(
    frame: &Frame,
    symbols: Option<&[Symbol]>,
    lines: &[&[u8]],
) -> Option<RangeInclusive<u32>> {
    let function = frame.function()?;
    let Some(symbols) = symbols else {
        let start = lines
            .iter()
            .position(|line| definitions::defined_name(line) == Some(function.as_bytes()))?;
        let length = lines[start + 1..]
            .iter()
            .take_while(|line| definitions::defined_name(line).is_none())
            .count();
        return Some(start as u32 + 1..=(start + 1 + length) as u32);
    };

    let with_owner = frame.names[frame.names.len().saturating_sub(2)..].join(".");
    let named = symbols
        .iter()
        .filter(|symbol| symbol.name == function && !symbol.is_declaration);
    let best = named.min_by_key(|symbol| {
        let has_code =
            frame.code.is_some() && line_with_code(frame, &symbol.lines, lines).is_some();
        let line = frame.line.unwrap_or(0);
        let distance = line.abs_diff(line.clamp(*symbol.lines.start(), *symbol.lines.end()));
        // `false` sorts first.
        (
            !symbol.full_name.ends_with(&with_owner),
            !has_code,
            distance,
        )
    })?;
    Some(best.name_line..=*best.lines.end())
}

/// Returns the line among `range` that has the frame's code or, failing that, its number.
fn best_line(frame: &Frame, range: &RangeInclusive<u32>, lines: &[&[u8]]) -> Option<u32> {
    line_with_code(frame, range, lines).or(frame.line.filter(|line| range.contains(line)))
}

fn line_with_code(frame: &Frame, range: &RangeInclusive<u32>, lines: &[&[u8]]) -> Option<u32> {
    let code = frame.code.as_ref()?.as_bytes();
    let with_code = range.clone().filter(|&number| {
        lines
            .get(number as usize - 1)
            .is_some_and(|line| line.trim_ascii() == code)
    });
    with_code.min_by_key(|number| number.abs_diff(frame.line.unwrap_or(0)))
}
