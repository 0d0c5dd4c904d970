//! What is printed of the matches.

use grep_printer::{ColorSpecs, HyperlinkConfig};

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    Lines,
    /// Like `Lines`, with long lines cut to the part around the match.
    Brief,
    Paths,
    PathsWithoutMatch,
    /// How many lines match in each file.
    Counts,
    MatchCounts,
    Json,
    /// The paths of the files that would be searched. None is read.
    Files,
}

pub struct Format {
    pub layout: Layout,
    /// Nothing is printed but the statistics, and without those the first match ends the search.
    pub is_quiet: bool,
    pub has_stats: bool,

    pub before: usize,
    pub after: usize,
    pub shows_every_line: bool,
    /// The most matching lines to report for each file.
    pub max_count: Option<u64>,
    /// A file's results end with its first run of matching lines.
    pub stops_at_non_match: bool,
    pub shows_zero_counts: bool,
    /// When the output takes no more, go on to count the remaining matches.
    pub counts_everything: bool,
    /// Odd file names are quoted as git quotes them, where ripgrep prints their bytes.
    pub quotes_paths: bool,

    /// The path stands once, above a file's lines.
    pub has_headings: bool,
    pub has_path: bool,
    pub has_line_number: bool,
    pub has_column: bool,
    pub has_byte_offset: bool,

    /// A line is printed once for each match in it.
    pub repeats_line_per_match: bool,
    pub shows_only_match: bool,
    pub replacement: Option<Vec<u8>>,
    pub trims_indent: bool,
    /// Longer lines are left out, or cut if `previews_long_lines`.
    pub max_columns: Option<u64>,
    pub previews_long_lines: bool,

    /// The line between two groups of lines with context.
    pub group_separator: Option<Vec<u8>>,
    pub match_field_separator: Vec<u8>,
    pub context_field_separator: Vec<u8>,
    pub path_separator: Option<u8>,
    pub path_terminator: Option<u8>,

    /// None for plain text.
    pub colours: Option<ColorSpecs>,
    pub hyperlinks: HyperlinkConfig,
}

impl Default for Format {
    fn default() -> Self {
        Self {
            layout: Layout::Lines,
            is_quiet: false,
            has_stats: false,
            before: 0,
            after: 0,
            shows_every_line: false,
            max_count: None,
            stops_at_non_match: false,
            shows_zero_counts: false,
            counts_everything: false,
            quotes_paths: false,
            has_headings: false,
            has_path: true,
            has_line_number: true,
            has_column: false,
            has_byte_offset: false,
            repeats_line_per_match: false,
            shows_only_match: false,
            replacement: None,
            trims_indent: false,
            max_columns: None,
            previews_long_lines: false,
            group_separator: Some("--".into()),
            match_field_separator: ":".into(),
            context_field_separator: "-".into(),
            path_separator: None,
            path_terminator: None,
            colours: None,
            hyperlinks: HyperlinkConfig::default(),
        }
    }
}

impl Format {
    /// Whether a file without a match prints nothing.
    pub fn shows_only_matching_files(&self) -> bool {
        match self.layout {
            Layout::Lines | Layout::Brief | Layout::Json => !self.shows_every_line,
            Layout::Counts | Layout::MatchCounts => !self.shows_zero_counts,
            Layout::Paths => true,
            Layout::PathsWithoutMatch | Layout::Files => false,
        }
    }

    /// The line that stands between two files' results, without its end.
    pub fn file_separator(&self) -> Option<&[u8]> {
        match self.layout {
            Layout::Lines if self.has_headings => Some(b""),
            Layout::Lines | Layout::Brief if self.before > 0 || self.after > 0 => {
                self.group_separator.as_deref()
            }
            _ => None,
        }
    }

    /// Whether the output ends with statistics.
    pub fn ends_with_stats(&self) -> bool {
        self.layout == Layout::Json || (self.has_stats && self.layout != Layout::Files)
    }

    pub fn ends_at_first_match(&self) -> bool {
        self.is_quiet && !self.ends_with_stats()
    }
}
