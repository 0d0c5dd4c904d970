//! The options that decide what a search prints, and how.

use grep_printer::{ColorSpecs, HyperlinkConfig};

/// The kind of result that a search prints.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputMode {
    /// The matching lines, which is the default.
    Lines,
    /// Like `Lines`, but a long line is cut to the part around the match. No flag selects this
    /// mode: the `search` tool of `serve` uses it.
    Brief,
    /// `--files-with-matches`: the paths of the files that match.
    FilesWithMatches,
    /// `--files-without-match`: the paths of the files that do not match.
    FilesWithoutMatch,
    /// `--count`: the number of matching lines in each file.
    Count,
    /// `--count-matches`: the number of matches in each file.
    CountMatches,
    /// `--json`: ripgrep's JSON lines.
    Json,
    /// `--files`: the paths of the files that would be searched. No file is read.
    Files,
}

/// The options for printing the results.
pub struct OutputFormat {
    pub mode: OutputMode,
    /// `--quiet`: print nothing but the statistics. Without statistics, the search stops at the
    /// first match.
    pub quiet: bool,
    /// `--stats`: end the output with statistics.
    pub stats: bool,

    /// `--before-context`: the number of lines to print before each match.
    pub before_context: usize,
    /// `--after-context`: the number of lines to print after each match.
    pub after_context: usize,
    /// `--passthru`: print every line, whether it matches or not.
    pub passthru: bool,
    /// `--max-count`: the most matching lines to print for each file.
    pub max_count: Option<u64>,
    /// `--stop-on-nonmatch`: stop reading a file after its first run of matching lines.
    pub stop_on_nonmatch: bool,
    /// `--include-zero`: print a count even for a file without a match.
    pub include_zero: bool,
    /// Whether the search goes on counting matches once the output takes no more text. The `search`
    /// tool of `serve` sets this, so that a truncated answer can give the totals.
    pub counts_unprinted_matches: bool,
    /// Whether paths with unusual characters are quoted as git quotes them. Ripgrep prints their
    /// raw bytes.
    pub quotes_paths: bool,

    /// `--heading`: print the path once above a file's lines, rather than on each line.
    pub heading: bool,
    /// `--with-filename`: print the path of the file that a line or a count belongs to.
    pub with_filename: bool,
    /// `--line-number`.
    pub line_number: bool,
    /// `--column`: print the column of a line's first match.
    pub column: bool,
    /// `--byte-offset`: print each line's offset in its file.
    pub byte_offset: bool,

    /// `--vimgrep`: print a line once for each match in the line.
    pub vimgrep: bool,
    /// `--only-matching`: print each match without the rest of its line.
    pub only_matching: bool,
    /// `--replace`: the text to print in place of each match.
    pub replacement: Option<Vec<u8>>,
    /// `--trim`: remove each line's leading whitespace.
    pub trim: bool,
    /// `--max-columns`: omit lines that have more bytes than this.
    pub max_columns: Option<u64>,
    /// `--max-columns-preview`: print the start of a line that `max_columns` would omit.
    pub max_columns_preview: bool,

    /// `--context-separator`: the line between two groups of matches with context. `None` means no
    /// such line.
    pub context_separator: Option<Vec<u8>>,
    /// `--field-match-separator`: the text between the path, numbers and text of a matching line.
    pub field_match_separator: Vec<u8>,
    /// `--field-context-separator`: like `field_match_separator`, for a line of context.
    pub field_context_separator: Vec<u8>,
    /// `--path-separator`: the byte to print for each slash in a path.
    pub path_separator: Option<u8>,
    /// The byte to print after each path, which `--null` sets to NUL.
    pub path_terminator: Option<u8>,

    /// The result of `--color` and `--colors`. `None` means plain text.
    pub colors: Option<ColorSpecs>,
    /// `--hyperlink-format`.
    pub hyperlinks: HyperlinkConfig,
}

impl Default for OutputFormat {
    fn default() -> Self {
        Self {
            mode: OutputMode::Lines,
            quiet: false,
            stats: false,
            before_context: 0,
            after_context: 0,
            passthru: false,
            max_count: None,
            stop_on_nonmatch: false,
            include_zero: false,
            counts_unprinted_matches: false,
            quotes_paths: false,
            heading: false,
            with_filename: true,
            line_number: true,
            column: false,
            byte_offset: false,
            vimgrep: false,
            only_matching: false,
            replacement: None,
            trim: false,
            max_columns: None,
            max_columns_preview: false,
            context_separator: Some("--".into()),
            field_match_separator: ":".into(),
            field_context_separator: "-".into(),
            path_separator: None,
            path_terminator: None,
            colors: None,
            hyperlinks: HyperlinkConfig::default(),
        }
    }
}

impl OutputFormat {
    /// Returns whether only the files that match appear in the output. This has nothing to do with
    /// `only_matching`.
    pub fn shows_only_matching_files(&self) -> bool {
        match self.mode {
            OutputMode::Lines | OutputMode::Brief | OutputMode::Json => !self.passthru,
            OutputMode::Count | OutputMode::CountMatches => !self.include_zero,
            OutputMode::FilesWithMatches => true,
            OutputMode::FilesWithoutMatch | OutputMode::Files => false,
        }
    }

    /// Returns the line to print between the results of two files, without its line terminator.
    /// `None` means no such line.
    pub fn file_separator(&self) -> Option<&[u8]> {
        let has_context = self.before_context > 0 || self.after_context > 0;
        let blank_line: &[u8] = b"";
        match self.mode {
            OutputMode::Lines if self.heading => Some(blank_line),
            OutputMode::Lines | OutputMode::Brief if has_context => {
                self.context_separator.as_deref()
            }
            _ => None,
        }
    }

    /// Returns whether the output ends with statistics.
    pub fn ends_with_stats(&self) -> bool {
        match self.mode {
            OutputMode::Json => true,
            OutputMode::Files => false,
            _ => self.stats,
        }
    }

    /// Returns whether the whole search can stop as soon as one file matches.
    pub fn stops_at_first_match(&self) -> bool {
        self.quiet && !self.ends_with_stats()
    }
}
