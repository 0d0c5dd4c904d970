//! The description of a search: what to look for, in which files, and how to print the results.
//!
//! The `search` and `rg` commands and the `search` tool of `serve` each build a `SearchSpec`. Most
//! fields mirror a ripgrep flag, which the field's comment names.

mod file_rules;
mod format;
mod input;
mod matcher;
mod pattern;

use std::num::NonZeroUsize;

pub use file_rules::{FileRules, Globs, SortKey, SortOrder};
pub use format::{OutputFormat, OutputMode};
pub use input::{BinaryMode, Conversion, EncodingMode, InputOptions, LineEnd};
pub use matcher::PatternMatcher;
pub use pattern::{Boundary, CaseMode, PatternOptions};

/// The most threads to use without `--threads`. Further threads mostly wait for the kernel.
const MAX_DEFAULT_THREADS: usize = 12;

/// The most threads to use even with `--threads`. Ripgrep's walker hangs or panics if it cannot
/// start all the threads that it is told to use.
const MAX_THREADS: usize = 256;

/// All the options of one search. The defaults are those of the `search` command.
#[derive(Default)]
pub struct SearchSpec {
    pub pattern: PatternOptions,
    pub files: FileRules,
    pub input: InputOptions,
    pub format: OutputFormat,
    /// `--threads`. `None` means one thread for each core, up to `MAX_DEFAULT_THREADS`.
    pub threads: Option<NonZeroUsize>,
}

impl SearchSpec {
    /// Returns whether the search may *prune*: skip the files in which an index finds no match. The
    /// caller must also check `InputOptions::conversion`, since no index holds the output of a
    /// preprocessor or a decompressor.
    pub fn allows_pruning(&self) -> bool {
        // An index holds single lines of text files, decoded in the default way.
        let searches_indexed_text = !self.pattern.multiline
            && self.input.binary == BinaryMode::Skip
            && self.input.line_end != LineEnd::Nul
            && self.input.max_bytes.is_none()
            && matches!(self.input.encoding, EncodingMode::Auto);

        // Flags such as `--invert-match` and `--passthru` print files that lack the pattern.
        let prints_only_files_with_pattern =
            !self.pattern.invert_match && self.format.shows_only_matching_files();

        searches_indexed_text && prints_only_files_with_pattern
    }

    /// Returns false if the search cannot have a result, because it has no pattern or a limit of 0.
    pub fn can_match(&self) -> bool {
        // `--files` needs no pattern, and reads no file.
        if self.format.mode == OutputMode::Files {
            return true;
        }
        if self.format.max_count == Some(0) || self.input.max_bytes == Some(0) {
            return false;
        }
        // An inverted search needs no pattern: `-v -f /dev/null` finds every line.
        let has_pattern = !self.pattern.alternatives.is_empty();
        has_pattern || self.pattern.invert_match
    }

    /// Returns the number of threads to search with.
    pub fn thread_count(&self) -> usize {
        if let Some(threads) = self.threads {
            return threads.get().min(MAX_THREADS);
        }
        match std::thread::available_parallelism() {
            Ok(cores) => cores.get().min(MAX_DEFAULT_THREADS),
            Err(_) => 1,
        }
    }
}
