//! What a search is to do. `search`, `rg` and the served tool each build one `SearchSpec`.

mod file_rules;
mod format;
mod input;
mod pattern;

use std::num::NonZeroUsize;

pub use file_rules::{FileRules, Globs, Order, SortKey};
pub use format::{Format, Layout};
pub use input::{Binary, Conversion, Decoding, Input, LineEnd};
pub use pattern::{Boundary, Case, Pattern};

/// More threads than this mostly wait for the kernel.
const MOST_THREADS_BY_DEFAULT: usize = 12;
/// Ripgrep's walker hangs or panics if it cannot have all the threads that it is told to use.
const MOST_THREADS: usize = 256;

/// The defaults are those of `search`.
#[derive(Default)]
pub struct SearchSpec {
    pub pattern: Pattern,
    pub files: FileRules,
    pub input: Input,
    pub format: Format,
    /// None for one on each core.
    pub threads: Option<NonZeroUsize>,
}

impl SearchSpec {
    /// Whether a file that the index rules out adds nothing to the output. That leaves aside the files
    /// that `Input::conversion` applies to.
    pub fn allows_pruning(&self) -> bool {
        let Self {
            pattern,
            input,
            format,
            ..
        } = self;
        // An index knows single lines of text files, decoded as by default.
        let is_about_indexed_text = !pattern.spans_lines
            && input.binary == Binary::Skipped
            && input.line_end != LineEnd::Nul
            && input.max_bytes.is_none()
            && matches!(input.decoding, Decoding::ByByteOrderMark);
        is_about_indexed_text && !pattern.is_inverted && format.shows_only_matching_files()
    }

    /// False if there is no pattern, or if no match may be shown.
    pub fn can_match(&self) -> bool {
        let has_pattern = !self.pattern.alternatives.is_empty() || self.pattern.is_inverted;
        let is_limited_to_nothing =
            self.format.max_count == Some(0) || self.input.max_bytes == Some(0);
        self.format.layout == Layout::Files || (has_pattern && !is_limited_to_nothing)
    }

    pub fn threads(&self) -> usize {
        let cores = || {
            std::thread::available_parallelism()
                .map_or(1, usize::from)
                .min(MOST_THREADS_BY_DEFAULT)
        };
        self.threads
            .map_or_else(cores, usize::from)
            .min(MOST_THREADS)
    }
}
