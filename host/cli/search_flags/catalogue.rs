//! Every flag of `search` and `rg`, with its help and its effect.

#![allow(
    clippy::unit_arg,
    reason = "`Ok(field = value?)` keeps each effect on one line"
)]

use anyhow::{Result, bail};
use grep_printer::HyperlinkFormat;

use super::choices::{Choices, Context, Engine, Errand, PatternSource, TypeChange};
use super::flag::{Flag, Value, flag};
use crate::search::spec::{Binary, Boundary, Case, Decoding, Layout, LineEnd, Order, SortKey};

/// Each group of flags, with its heading in the help.
pub static SHARED: [(&str, &[Flag]); 8] = [
    ("Patterns", PATTERNS),
    ("Which files", FILES),
    ("Ignore files", IGNORE_FILES),
    ("Reading", READING),
    ("What to print", RESULTS),
    ("How to print it", APPEARANCE),
    ("Running", RUNNING),
    ("Handed to a real ripgrep", LACKING),
];

#[rustfmt::skip]
pub static SEARCH_ONLY: (&str, &[Flag]) = ("Projects", &[
    flag("all", "Search every indexed project").everyday()
        .switch(|it| it.is_for_all_projects = true),
    flag("cached", "Take the index as it is, without looking for files that changed since").everyday()
        .switch(|it| it.is_cached = true),
    flag("provider", "The provider to ask [default: local]").everyday()
        .value("NAME", |it, value| Ok(it.provider = Some(value.text()?))),
    flag("verbose", "")
        .switch(|it| it.is_verbose = true),
]);

#[rustfmt::skip]
const PATTERNS: &[Flag] = &[
    flag("regexp", "A pattern, which may start with a dash; repeat it for several").short('e').everyday()
        .value("PATTERN", |it, value| Ok(it.patterns.push(PatternSource::Given(value.text()?)))),
    flag("file", "Take a pattern from each line of this file, or of stdin for -").short('f')
        .value("FILE", |it, value| Ok(it.patterns.push(PatternSource::File(value.0.into())))),
    flag("ignore-case", "Ignore case").short('i').everyday()
        .switch(|it| it.spec.pattern.case = Case::Ignored),
    flag("smart-case", "Ignore case unless the pattern has a capital").short('S').everyday()
        .switch(|it| it.spec.pattern.case = Case::Smart),
    flag("case-sensitive", "Heed case, as by default").short('s').everyday()
        .switch(|it| it.spec.pattern.case = Case::Heeded),
    flag("fixed-strings", "Take the pattern as plain text").short('F').everyday()
        .toggle("no-fixed-strings", |it, on| it.spec.pattern.is_fixed = on),
    flag("word-regexp", "Match whole words only").short('w').everyday()
        .switch(|it| it.spec.pattern.boundary = Some(Boundary::Word)),
    flag("line-regexp", "Match whole lines only").short('x')
        .switch(|it| it.spec.pattern.boundary = Some(Boundary::Line)),
    flag("invert-match", "Find the lines that do not match").short('v').everyday()
        .toggle("no-invert-match", |it, on| it.spec.pattern.is_inverted = on),
    flag("multiline", "Let a match span lines").short('U').everyday()
        .toggle("no-multiline", |it, on| {
            it.spec.pattern.spans_lines = on;
            it.spec.format.stops_at_non_match &= !on;
        }),
    flag("multiline-dotall", "With -U, let a dot match a line break")
        .toggle("no-multiline-dotall", |it, on| it.spec.pattern.dot_matches_line_end = on),
    flag("no-unicode", "Match bytes, with ASCII classes and case")
        .toggle("unicode", |it, on| it.spec.pattern.is_about_bytes = on),
    flag("no-pcre2-unicode", "")
        .toggle("pcre2-unicode", |it, on| it.spec.pattern.is_about_bytes = on),
    flag("engine", "default; pcre2, which is -P; or auto, which is -P for a pattern that needs it")
        .value("NAME", |it, value| {
            let engines = [("default", Engine::Rust), ("pcre2", Engine::Pcre2), ("auto", Engine::Auto)];
            Ok(it.engine = value.one_of(&engines)?)
        }),
    flag("auto-hybrid-regex", "")
        .toggle("no-auto-hybrid-regex", |it, on| it.engine = if on { Engine::Auto } else { Engine::Rust }),
    flag("regex-size-limit", "Let the compiled pattern grow this large, such as 50M")
        .value("SIZE", |it, value| Ok(it.spec.pattern.max_regex_bytes = Some(value.size()?))),
    flag("dfa-size-limit", "Let the pattern's cache grow this large")
        .value("SIZE", |it, value| Ok(it.spec.pattern.max_cache_bytes = Some(value.size()?))),
];

#[rustfmt::skip]
const FILES: &[Flag] = &[
    flag("in", "Search the path on each line of this file, or of stdin for -")
        .value("FILE", |it, value| Ok(it.add_path_list(value.0.into(), b'\n'))),
    flag("in0", "Like --in, with a NUL after each path")
        .value("FILE", |it, value| Ok(it.add_path_list(value.0.into(), b'\0'))),
    flag("glob", "Search only paths that match, or with a leading ! only those that do not").short('g').everyday()
        .value("GLOB", |it, value| Ok(it.spec.files.globs.plain.push(value.text()?))),
    flag("glob-not", "Leave out paths that match").short('G')
        .value("GLOB", |it, value| Ok(it.spec.files.globs.plain.push(format!("!{}", value.text()?)))),
    flag("iglob", "Like -g, ignoring case")
        .value("GLOB", |it, value| Ok(it.spec.files.globs.folded.push(value.text()?))),
    flag("glob-case-insensitive", "Make every -g ignore case")
        .toggle("no-glob-case-insensitive", |it, on| it.spec.files.globs.all_fold_case = on),
    flag("type", "Search only files of this type, such as py").short('t').everyday()
        .value("TYPE", |it, value| Ok(it.type_changes.push(TypeChange::Select(value.text()?)))),
    flag("type-not", "Leave out files of this type").short('T')
        .value("TYPE", |it, value| Ok(it.type_changes.push(TypeChange::Exclude(value.text()?)))),
    flag("type-add", "Add to a type, as in web:*.html or web:include:js,css")
        .value("RULE", |it, value| Ok(it.type_changes.push(TypeChange::Add(value.text()?)))),
    flag("type-clear", "Drop the globs of a type")
        .value("TYPE", |it, value| Ok(it.type_changes.push(TypeChange::Clear(value.text()?)))),
    flag("hidden", "Search names that start with a dot too").short('.')
        .toggle("no-hidden", |it, on| it.spec.files.includes_hidden = on),
    flag("unrestricted", "Search ignored files too. -uu adds --hidden, and -uuu --binary").short('u').everyday()
        .switch(Choices::unrestrict),
    flag("follow", "Follow symlinks").short('L')
        .toggle("no-follow", |it, on| it.spec.files.follows_links = on),
    flag("max-depth", "Go at most this many levels below each path").short('d').alias("maxdepth")
        .value("N", |it, value| Ok(it.spec.files.max_depth = Some(value.number()?))),
    flag("max-filesize", "Leave out files that are larger, such as 2M")
        .value("SIZE", |it, value| Ok(it.spec.files.max_bytes = Some(value.size()?))),
    flag("one-file-system", "Stay on the file system of each path")
        .toggle("no-one-file-system", |it, on| it.spec.files.stays_on_file_system = on),
];

#[rustfmt::skip]
const IGNORE_FILES: &[Flag] = &[
    flag("no-ignore", "Heed no ignore file but those of --ignore-file")
        .toggle("ignore", |it, on| it.heed_ignore_files(!on)),
    flag("no-ignore-dot", "Skip .ignore and .rgignore")
        .toggle("ignore-dot", |it, on| it.spec.files.heeds_dot_ignore = !on),
    flag("no-ignore-vcs", "Skip all of git's ignore files")
        .toggle("ignore-vcs", |it, on| it.spec.files.heeds_gitignore = !on),
    flag("no-ignore-exclude", "Skip .git/info/exclude")
        .toggle("ignore-exclude", |it, on| it.spec.files.heeds_info_exclude = !on),
    flag("no-ignore-global", "Skip your own ignore file for git")
        .toggle("ignore-global", |it, on| it.spec.files.heeds_global_ignore = !on),
    flag("no-ignore-parent", "Skip the ignore files above each path")
        .toggle("ignore-parent", |it, on| it.spec.files.heeds_parents = !on),
    flag("no-require-git", "Heed git's ignore files outside a repository too")
        .toggle("require-git", |it, on| it.spec.files.requires_git = !on),
    flag("ignore-file", "Heed this ignore file too, as if it were in the current folder")
        .value("FILE", |it, value| Ok(it.spec.files.extra_ignore_files.push(value.0.into()))),
    flag("no-ignore-files", "Skip every --ignore-file")
        .toggle("ignore-files", |it, on| it.skips_extra_ignore_files = on),
    flag("ignore-file-case-insensitive", "Make ignore rules ignore case")
        .toggle("no-ignore-file-case-insensitive", |it, on| it.spec.files.ignore_files_fold_case = on),
];

#[rustfmt::skip]
const READING: &[Flag] = &[
    flag("text", "Search and print binary files like text").short('a')
        .toggle("no-text", |it, on| it.spec.input.binary = if on { Binary::AsText } else { Binary::Skipped }),
    flag("binary", "Search binary files, and say only whether they match")
        .toggle("no-binary", |it, on| it.spec.input.binary = if on { Binary::Reported } else { Binary::Skipped }),
    flag("encoding", "Decode files from this encoding; auto goes by a byte-order mark, and none by nothing").short('E')
        .value("NAME", |it, value| {
            Ok(it.spec.input.decoding = match value.text()?.as_str() {
                "auto" => Decoding::ByByteOrderMark,
                "none" => Decoding::None,
                label => Decoding::From(grep_searcher::Encoding::new(label)?),
            })
        }),
    flag("no-encoding", "")
        .switch(|it| it.spec.input.decoding = Decoding::ByByteOrderMark),
    flag("crlf", "Let $ match before a carriage return that ends a line")
        .toggle("no-crlf", |it, on| match (on, it.spec.input.line_end) {
            (true, _) => it.spec.input.line_end = LineEnd::CrLf,
            (false, LineEnd::CrLf) => it.spec.input.line_end = LineEnd::Lf,
            (false, _) => {}
        }),
    flag("null-data", "Take NUL as the end of a line")
        .switch(|it| it.spec.input.line_end = LineEnd::Nul),
    flag("search-zip", "Search inside compressed files, with gzip and the like from PATH").short('z')
        .toggle("no-search-zip", |it, on| {
            it.decompresses = on;
            it.preprocessor.take_if(|_| on);
        }),
    flag("pre", "Search what this program prints for each file [undo: --no-pre]")
        .value("PROGRAM", |it, value| {
            it.preprocessor = value.path();
            Ok(it.decompresses &= it.preprocessor.is_none())
        }),
    flag("no-pre", "")
        .switch(|it| it.preprocessor = None),
    flag("pre-glob", "Use --pre only for paths that match")
        .value("GLOB", |it, value| Ok(it.preprocessor_globs.plain.push(value.text()?))),
    flag("max-bytes", "Read only this many bytes of each file")
        .value("N", |it, value| Ok(it.spec.input.max_bytes = Some(value.number()?))),
    flag("mmap", "Map files into memory to read them")
        .toggle("no-mmap", |it, on| it.maps_memory = Some(on)),
];

#[rustfmt::skip]
const RESULTS: &[Flag] = &[
    flag("files-with-matches", "Print only the paths that match").short('l').everyday()
        .switch(|it| lay_out(it, Layout::Paths)),
    flag("files-without-match", "Print only the paths that do not match")
        .switch(|it| lay_out(it, Layout::PathsWithoutMatch)),
    flag("count", "Print only how many lines match in each file").short('c').everyday()
        .switch(|it| lay_out(it, Layout::Counts)),
    flag("count-matches", "Print only how many matches each file has")
        .switch(|it| lay_out(it, Layout::MatchCounts)),
    flag("include-zero", "Print counts of 0 too")
        .toggle("no-include-zero", |it, on| it.spec.format.shows_zero_counts = on),
    flag("json", "Print JSON lines, in ripgrep's format").everyday()
        .toggle("no-json", |it, on| match on {
            true => lay_out(it, Layout::Json),
            false if it.spec.format.layout == Layout::Json => it.spec.format.layout = Layout::Lines,
            false => {}
        }),
    flag("files", "Print the paths that would be searched; takes no pattern").everyday()
        .switch(|it| lay_out(it, Layout::Files)),
    flag("type-list", "Print the file types and their globs")
        .switch(|it| it.lists_types = true),
    flag("quiet", "Print nothing, and stop at the first match").short('q')
        .switch(|it| it.spec.format.is_quiet = true),
    flag("stats", "End with counts and times")
        .toggle("no-stats", |it, on| it.spec.format.has_stats = on),
    flag("after-context", "Show this many lines after each match").short('A').everyday()
        .value("N", |it, value| Ok(it.limited_context().after = Some(value.number()?))),
    flag("before-context", "Show this many lines before each match").short('B').everyday()
        .value("N", |it, value| Ok(it.limited_context().before = Some(value.number()?))),
    flag("context", "Show this many lines around each match").short('C').everyday()
        .value("N", |it, value| Ok(it.limited_context().around = value.number()?)),
    flag("passthru", "Show every line").alias("passthrough")
        .switch(|it| it.context = Context { is_every_line: true, ..Context::default() }),
    flag("max-count", "Stop after this many matching lines in a file, or this many ranked hits").short('m').everyday()
        .value("N", |it, value| Ok(it.spec.format.max_count = Some(value.number()?))),
    flag("stop-on-nonmatch", "Stop after a file's first run of matching lines")
        .switch(|it| (it.spec.format.stops_at_non_match, it.spec.pattern.spans_lines) = (true, false)),
    flag("only-matching", "Print each match without the rest of its line").short('o').everyday()
        .switch(|it| it.spec.format.shows_only_match = true),
    flag("replace", "Print this in place of each match, with $1 for a group; no file is changed").short('r')
        .value("TEXT", |it, value| Ok(it.spec.format.replacement = Some(value.text()?.into()))),
    flag("sort", "Order files by path, modified, accessed, created or none")
        .value("KEY", |it, value| Ok(it.spec.files.order = sort_key(value)?.map(|key| Order { key, is_reversed: false }))),
    flag("sortr", "Like --sort, in reverse")
        .value("KEY", |it, value| Ok(it.spec.files.order = sort_key(value)?.map(|key| Order { key, is_reversed: true }))),
    flag("sort-files", "")
        .toggle("no-sort-files", |it, on| it.spec.files.order = on.then_some(Order::BY_PATH)),
];

#[rustfmt::skip]
const APPEARANCE: &[Flag] = &[
    flag("no-heading", "Print the path on each line, on a terminal too").everyday()
        .toggle("heading", |it, on| it.has_headings = Some(!on)),
    flag("with-filename", "Print the path even for a single file").short('H')
        .switch(|it| it.has_path = Some(true)),
    flag("no-filename", "Print no path before a line").short('I')
        .switch(|it| it.has_path = Some(false)),
    flag("line-number", "Print line numbers, as on a terminal").short('n')
        .switch(|it| it.has_line_number = Some(true)),
    flag("no-line-number", "Print no line numbers").short('N')
        .switch(|it| it.has_line_number = Some(false)),
    flag("column", "Print the column of a line's first match")
        .toggle("no-column", |it, on| it.has_column = Some(on)),
    flag("byte-offset", "Print how far into the file each line starts").short('b')
        .toggle("no-byte-offset", |it, on| it.spec.format.has_byte_offset = on),
    flag("vimgrep", "Print path:line:column:text for each match").everyday()
        .switch(|it| it.spec.format.repeats_line_per_match = true),
    flag("pretty", "Print as on a terminal, even into a pipe").short('p')
        .switch(|it| (it.has_colour, it.has_headings, it.has_line_number) = (Some(true), Some(true), Some(true))),
    flag("color", "When to use colour: auto, always, ansi or never").everyday()
        .value("WHEN", |it, value| {
            let whens = [("auto", None), ("always", Some(true)), ("ansi", Some(true)), ("never", Some(false))];
            Ok(it.has_colour = value.one_of(&whens)?)
        }),
    flag("colors", "Change a colour, as in match:fg:blue, line:style:bold or path:none")
        .value("RULE", |it, value| Ok(it.colours.push(value.text()?.parse()?))),
    flag("hyperlink-format", "With colour, make paths links: default, an editor such as vscode, or a template")
        .value("FORMAT", |it, value| Ok(it.hyperlinks = hyperlink_format(value)?)),
    flag("hostname-bin", "The program that prints the host name for links")
        .value("PROGRAM", |it, value| Ok(it.hostname_program = value.path())),
    flag("max-columns", "Leave out lines of more bytes than this").short('M')
        .value("N", |it, value| Ok(it.spec.format.max_columns = Some(value.number()?).filter(|bytes| *bytes > 0))),
    flag("max-columns-preview", "Show the start of a line that -M leaves out")
        .toggle("no-max-columns-preview", |it, on| it.spec.format.previews_long_lines = on),
    flag("trim", "Drop each line's indent")
        .toggle("no-trim", |it, on| it.spec.format.trims_indent = on),
    flag("null", "End each path with NUL").short('0')
        .switch(|it| it.spec.format.path_terminator = Some(0)),
    flag("path-separator", "Print this byte for each slash in a path")
        .value("BYTE", |it, value| match value.bytes()?[..] {
            [_, _, ..] => bail!("the separator must be a single byte"),
            ref at_most_one => Ok(it.spec.format.path_separator = at_most_one.first().copied()),
        }),
    flag("context-separator", "Print this line between groups of context [undo: --no-context-separator]")
        .value("TEXT", |it, value| Ok(it.spec.format.group_separator = Some(value.bytes()?))),
    flag("no-context-separator", "")
        .switch(|it| it.spec.format.group_separator = None),
    flag("field-match-separator", "Print this between the fields of a matching line")
        .value("TEXT", |it, value| Ok(it.spec.format.match_field_separator = value.bytes()?)),
    flag("field-context-separator", "Print this between the fields of a line of context")
        .value("TEXT", |it, value| Ok(it.spec.format.context_field_separator = value.bytes()?)),
];

#[rustfmt::skip]
const RUNNING: &[Flag] = &[
    flag("threads", "Use this many threads, or for 0 one on each core").short('j')
        .value("N", |it, value| Ok(it.threads = Some(value.number()?))),
    flag("line-buffered", "Write each line at once, as on a terminal")
        .toggle("no-line-buffered", |it, on| it.is_line_buffered = on.then_some(true)),
    flag("block-buffered", "Write in blocks, even on a terminal")
        .toggle("no-block-buffered", |it, on| it.is_line_buffered = on.then_some(false)),
    flag("no-messages", "Say nothing of files that cannot be read")
        .toggle("messages", |it, on| it.hides_file_errors = on),
    flag("no-ignore-messages", "Say nothing of faulty ignore files")
        .toggle("ignore-messages", |it, on| it.hides_ignore_errors = on),
    flag("no-config", "Do not read the file that RIPGREP_CONFIG_PATH names")
        .switch(|it| it.skips_config = true),
    flag("help", "").short('h')
        .switch(|it| it.errand = Errand::Help),
    flag("version", "Print the version of ripgrep that this matches, and our own").short('V')
        .switch(|it| it.errand = Errand::Version),
];

#[rustfmt::skip]
const LACKING: &[Flag] = &[
    flag("pcre2", "Use PCRE2, which has look-around and back-references").short('P')
        .toggle("no-pcre2", |it, on| it.engine = if on { Engine::Pcre2 } else { Engine::Rust }),
    flag("pcre2-version", "Print the version of PCRE2")
        .switch(|it| it.lacking = Some("--pcre2-version")),
    flag("debug", "Say why files are skipped")
        .switch(|it| it.lacking = Some("--debug")),
    flag("trace", "Say more than --debug")
        .switch(|it| it.lacking = Some("--trace")),
    flag("generate", "Print ripgrep's manual page or completions")
        .value("KIND", |it, _| Ok(it.lacking = Some("--generate"))),
];

/// Of the flags that choose what is printed, the last one wins.
fn lay_out(choices: &mut Choices, layout: Layout) {
    (choices.spec.format.layout, choices.lists_types) = (layout, false);
}

fn hyperlink_format(value: Value) -> Result<HyperlinkFormat> {
    let text = value.text()?;
    // Our release of `grep-printer` lacks this alias.
    let format = if text == "zed" {
        "zed://file{path}:{line}:{column}"
    } else {
        &text
    };
    Ok(format.parse()?)
}

fn sort_key(value: Value) -> Result<Option<SortKey>> {
    value.one_of(&[
        ("path", Some(SortKey::Path)),
        ("modified", Some(SortKey::Modified)),
        ("accessed", Some(SortKey::Accessed)),
        ("created", Some(SortKey::Created)),
        ("none", None),
    ])
}
