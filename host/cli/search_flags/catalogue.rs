//! The table of all flags of `search` and `rg`, with their help texts and their effects.
//!
//! An entry gives a flag's names, then its help, and then one of three kinds of effect:
//!
//! - `.switch(|flags| ...)` for a flag without a value.
//! - `.toggle("no-x", |flags, on| ...)` for a flag that `--no-x` undoes. `on` is true for the flag
//!   itself, and false for `--no-x`. If the flag itself is negative, as `--no-ignore` is, then `on`
//!   is true for `--no-ignore` and false for `--ignore`.
//! - `.value("NAME", |flags, value| ...)` for a flag with a value, which the help calls `NAME`.
//!
//! `flags.spec` holds the settings that the search uses as they are. Most other fields of `flags`
//! are interpreted later, together with the other flags, the paths or the terminal.
//!
//! `rg --help` lists the flags that have a `.help(...)`, in the order of this file. `search --help`
//! lists only the flags that are marked `.common()`.

use anyhow::{Result, bail};
use grep_printer::HyperlinkFormat;

use super::flag::{Flag, FlagValue};
use super::parsed_flags::{
    Action, ContextLines, ParsedFlags, PatternSource, RegexEngine, TypeChange,
};
use crate::search::spec::{
    BinaryMode, Boundary, CaseMode, EncodingMode, LineEnd, OutputMode, SortKey, SortOrder,
};

/// The flags that `rg --help` lists under one heading.
pub struct FlagGroup {
    pub heading: &'static str,
    pub flags: &'static [Flag],
}

/// The flags that both `search` and `rg` accept.
#[rustfmt::skip]
pub static SHARED_GROUPS: &[FlagGroup] = &[
    FlagGroup { heading: "Patterns", flags: PATTERN_FLAGS },
    FlagGroup { heading: "Which files", flags: FILE_FLAGS },
    FlagGroup { heading: "Ignore files", flags: IGNORE_FILE_FLAGS },
    FlagGroup { heading: "Reading", flags: INPUT_FLAGS },
    FlagGroup { heading: "What to print", flags: RESULT_FLAGS },
    FlagGroup { heading: "How to print it", flags: APPEARANCE_FLAGS },
    FlagGroup { heading: "Running", flags: RUNTIME_FLAGS },
    FlagGroup { heading: "Handed to a real ripgrep", flags: REAL_RIPGREP_FLAGS },
];

/// The flags that only `search` accepts.
#[rustfmt::skip]
pub static SEARCH_ONLY_FLAGS: &[Flag] = &[
    Flag::new("all").common()
        .help("Search every indexed project")
        .switch(|flags| flags.all_projects = true),
    Flag::new("cached").common()
        .help("Take the index as it is, without looking for files that changed since")
        .switch(|flags| flags.cached = true),
    Flag::new("rev").common()
        .help("Search as if this commit, branch or tag were checked out")
        .value("REV", |flags, value| {
            flags.revision = Some(value.text()?);
            Ok(())
        }),
    Flag::new("provider").common()
        .help("The provider to ask [default: local]")
        .value("NAME", |flags, value| {
            flags.provider = Some(value.text()?);
            Ok(())
        }),
    Flag::new("verbose")
        .switch(|flags| flags.verbose = true),
];

#[rustfmt::skip]
const PATTERN_FLAGS: &[Flag] = &[
    Flag::new("regexp").short('e').common()
        .help("A pattern, which may start with a dash; repeat it for several")
        .value("PATTERN", |flags, value| {
            flags.pattern_sources.push(PatternSource::Regexp(value.text()?));
            Ok(())
        }),
    Flag::new("file").short('f')
        .help("Take a pattern from each line of this file, or of stdin for -")
        .value("FILE", |flags, value| {
            flags.pattern_sources.push(PatternSource::File(value.path()));
            Ok(())
        }),
    Flag::new("ignore-case").short('i').common()
        .help("Ignore case")
        .switch(|flags| flags.spec.pattern.case = CaseMode::Insensitive),
    Flag::new("smart-case").short('S').common()
        .help("Ignore case unless the pattern has a capital")
        .switch(|flags| flags.spec.pattern.case = CaseMode::Smart),
    Flag::new("case-sensitive").short('s').common()
        .help("Heed case, as by default")
        .switch(|flags| flags.spec.pattern.case = CaseMode::Sensitive),
    Flag::new("fixed-strings").short('F').common()
        .help("Take the pattern as plain text")
        .toggle("no-fixed-strings", |flags, on| flags.spec.pattern.fixed_strings = on),
    Flag::new("word-regexp").short('w').common()
        .help("Match whole words only")
        .switch(|flags| flags.spec.pattern.boundary = Some(Boundary::Word)),
    Flag::new("line-regexp").short('x')
        .help("Match whole lines only")
        .switch(|flags| flags.spec.pattern.boundary = Some(Boundary::Line)),
    Flag::new("invert-match").short('v').common()
        .help("Find the lines that do not match")
        .toggle("no-invert-match", |flags, on| flags.spec.pattern.invert_match = on),
    Flag::new("multiline").short('U').common()
        .help("Let a match span lines")
        .toggle("no-multiline", |flags, on| {
            flags.spec.pattern.multiline = on;
            // `--multiline` and `--stop-on-nonmatch` exclude each other, and the later flag wins.
            if on {
                flags.spec.format.stop_on_nonmatch = false;
            }
        }),
    Flag::new("multiline-dotall")
        .help("With -U, let a dot match a line break")
        .toggle("no-multiline-dotall", |flags, on| flags.spec.pattern.multiline_dotall = on),
    Flag::new("no-unicode")
        .help("Match bytes, with ASCII classes and case")
        .toggle("unicode", |flags, on| flags.spec.pattern.no_unicode = on),
    // ripgrep's deprecated name for `--no-unicode`.
    Flag::new("no-pcre2-unicode")
        .toggle("pcre2-unicode", |flags, on| flags.spec.pattern.no_unicode = on),
    Flag::new("engine")
        .help("default; pcre2, which is -P; or auto, which is -P for a pattern that needs it")
        .value("NAME", |flags, value| {
            flags.engine = value.one_of(&[
                ("default", RegexEngine::Rust),
                ("pcre2", RegexEngine::Pcre2),
                ("auto", RegexEngine::Auto),
            ])?;
            Ok(())
        }),
    // ripgrep's deprecated name for `--engine auto`.
    Flag::new("auto-hybrid-regex")
        .toggle("no-auto-hybrid-regex", |flags, on| {
            flags.engine = if on { RegexEngine::Auto } else { RegexEngine::Rust };
        }),
    Flag::new("regex-size-limit")
        .help("Let the compiled pattern grow this large, such as 50M")
        .value("SIZE", |flags, value| {
            flags.spec.pattern.regex_size_limit = Some(value.size()?);
            Ok(())
        }),
    Flag::new("dfa-size-limit")
        .help("Let the pattern's cache grow this large")
        .value("SIZE", |flags, value| {
            flags.spec.pattern.dfa_size_limit = Some(value.size()?);
            Ok(())
        }),
];

#[rustfmt::skip]
const FILE_FLAGS: &[Flag] = &[
    Flag::new("in")
        .help("Search the path on each line of this file, or of stdin for -")
        .value("FILE", |flags, value| {
            flags.add_path_list(value.path(), b'\n');
            Ok(())
        }),
    Flag::new("in0")
        .help("Like --in, with a NUL after each path")
        .value("FILE", |flags, value| {
            flags.add_path_list(value.path(), b'\0');
            Ok(())
        }),
    Flag::new("glob").short('g').common()
        .help("Search only paths that match, or with a leading ! only those that do not")
        .value("GLOB", |flags, value| {
            flags.spec.files.globs.case_sensitive.push(value.text()?);
            Ok(())
        }),
    Flag::new("glob-not").short('G')
        .help("Leave out paths that match")
        .value("GLOB", |flags, value| {
            let negated_glob = format!("!{}", value.text()?);
            flags.spec.files.globs.case_sensitive.push(negated_glob);
            Ok(())
        }),
    Flag::new("iglob")
        .help("Like -g, ignoring case")
        .value("GLOB", |flags, value| {
            flags.spec.files.globs.case_insensitive.push(value.text()?);
            Ok(())
        }),
    Flag::new("glob-case-insensitive")
        .help("Make every -g ignore case")
        .toggle("no-glob-case-insensitive", |flags, on| {
            flags.spec.files.globs.force_case_insensitive = on;
        }),
    Flag::new("type").short('t').common()
        .help("Search only files of this type, such as py")
        .value("TYPE", |flags, value| {
            flags.type_changes.push(TypeChange::Select(value.text()?));
            Ok(())
        }),
    Flag::new("type-not").short('T')
        .help("Leave out files of this type")
        .value("TYPE", |flags, value| {
            flags.type_changes.push(TypeChange::Exclude(value.text()?));
            Ok(())
        }),
    Flag::new("type-add")
        .help("Add to a type, as in web:*.html or web:include:js,css")
        .value("RULE", |flags, value| {
            flags.type_changes.push(TypeChange::Add(value.text()?));
            Ok(())
        }),
    Flag::new("type-clear")
        .help("Drop the globs of a type")
        .value("TYPE", |flags, value| {
            flags.type_changes.push(TypeChange::Clear(value.text()?));
            Ok(())
        }),
    Flag::new("hidden").short('.')
        .help("Search names that start with a dot too")
        .toggle("no-hidden", |flags, on| flags.spec.files.includes_hidden = on),
    Flag::new("unrestricted").short('u').common()
        .help("Search ignored files too. -uu adds --hidden, and -uuu --binary")
        .switch(ParsedFlags::add_unrestricted),
    Flag::new("follow").short('L')
        .help("Follow symlinks")
        .toggle("no-follow", |flags, on| flags.spec.files.follows_symlinks = on),
    Flag::new("max-depth").short('d').alias("maxdepth")
        .help("Go at most this many levels below each path")
        .value("N", |flags, value| {
            flags.spec.files.max_depth = Some(value.number()?);
            Ok(())
        }),
    Flag::new("max-filesize")
        .help("Leave out files that are larger, such as 2M")
        .value("SIZE", |flags, value| {
            flags.spec.files.max_filesize = Some(value.size()?);
            Ok(())
        }),
    Flag::new("one-file-system")
        .help("Stay on the file system of each path")
        .toggle("no-one-file-system", |flags, on| flags.spec.files.one_file_system = on),
];

#[rustfmt::skip]
const IGNORE_FILE_FLAGS: &[Flag] = &[
    Flag::new("no-ignore")
        .help("Heed no ignore file but those of --ignore-file")
        .toggle("ignore", |flags, on| flags.set_respects_ignore_files(!on)),
    Flag::new("no-ignore-dot")
        .help("Skip .ignore and .rgignore")
        .toggle("ignore-dot", |flags, on| flags.spec.files.respects_dot_ignore = !on),
    Flag::new("no-ignore-vcs")
        .help("Skip all of git's ignore files")
        .toggle("ignore-vcs", |flags, on| flags.spec.files.respects_gitignore = !on),
    Flag::new("no-ignore-exclude")
        .help("Skip .git/info/exclude")
        .toggle("ignore-exclude", |flags, on| flags.spec.files.respects_git_exclude = !on),
    Flag::new("no-ignore-global")
        .help("Skip your own ignore file for git")
        .toggle("ignore-global", |flags, on| flags.spec.files.respects_global_gitignore = !on),
    Flag::new("no-ignore-parent")
        .help("Skip the ignore files above each path")
        .toggle("ignore-parent", |flags, on| flags.spec.files.respects_parent_ignore_files = !on),
    Flag::new("no-require-git")
        .help("Heed git's ignore files outside a repository too")
        .toggle("require-git", |flags, on| flags.spec.files.requires_git = !on),
    Flag::new("ignore-file")
        .help("Heed this ignore file too, as if it were in the current folder")
        .value("FILE", |flags, value| {
            flags.spec.files.extra_ignore_files.push(value.path());
            Ok(())
        }),
    Flag::new("no-ignore-files")
        .help("Skip every --ignore-file")
        .toggle("ignore-files", |flags, on| flags.no_ignore_files = on),
    Flag::new("ignore-file-case-insensitive")
        .help("Make ignore rules ignore case")
        .toggle("no-ignore-file-case-insensitive", |flags, on| {
            flags.spec.files.ignore_file_case_insensitive = on;
        }),
];

#[rustfmt::skip]
const INPUT_FLAGS: &[Flag] = &[
    Flag::new("text").short('a')
        .help("Search and print binary files like text")
        .toggle("no-text", |flags, on| {
            flags.spec.input.binary = if on { BinaryMode::AsText } else { BinaryMode::Skip };
        }),
    Flag::new("binary")
        .help("Search binary files, and say only whether they match")
        .toggle("no-binary", |flags, on| {
            flags.spec.input.binary = if on { BinaryMode::ReportMatch } else { BinaryMode::Skip };
        }),
    Flag::new("encoding").short('E')
        .help("Decode files from this encoding; auto looks for a byte-order mark, \
               and none never decodes")
        .value("NAME", |flags, value| {
            flags.spec.input.encoding = match value.text()?.as_str() {
                "auto" => EncodingMode::Auto,
                "none" => EncodingMode::Disabled,
                label => EncodingMode::Explicit(grep_searcher::Encoding::new(label)?),
            };
            Ok(())
        }),
    Flag::new("no-encoding")
        .switch(|flags| flags.spec.input.encoding = EncodingMode::Auto),
    Flag::new("crlf")
        .help("Let $ match before a carriage return that ends a line")
        .toggle("no-crlf", |flags, on| {
            if on {
                flags.spec.input.line_end = LineEnd::CrLf;
            } else if flags.spec.input.line_end == LineEnd::CrLf {
                // `--no-crlf` undoes only `--crlf`, and not `--null-data`.
                flags.spec.input.line_end = LineEnd::Lf;
            }
        }),
    Flag::new("null-data")
        .help("Take NUL as the end of a line")
        .switch(|flags| flags.spec.input.line_end = LineEnd::Nul),
    Flag::new("search-zip").short('z')
        .help("Search inside compressed files, with gzip and the like from PATH")
        .toggle("no-search-zip", |flags, on| {
            flags.search_zip = on;
            // `--search-zip` and `--pre` exclude each other, and the later flag wins.
            if on {
                flags.preprocessor = None;
            }
        }),
    Flag::new("pre")
        .help("Search what this program prints for each file [undo: --no-pre]")
        .value("PROGRAM", |flags, value| {
            // An empty value acts like `--no-pre`. Any other value cancels `--search-zip`.
            flags.preprocessor = value.non_empty_path();
            if flags.preprocessor.is_some() {
                flags.search_zip = false;
            }
            Ok(())
        }),
    Flag::new("no-pre")
        .switch(|flags| flags.preprocessor = None),
    Flag::new("pre-glob")
        .help("Use --pre only for paths that match")
        .value("GLOB", |flags, value| {
            flags.preprocessor_globs.case_sensitive.push(value.text()?);
            Ok(())
        }),
    Flag::new("max-bytes")
        .help("Read only this many bytes of each file")
        .value("N", |flags, value| {
            flags.spec.input.max_bytes = Some(value.number()?);
            Ok(())
        }),
    Flag::new("mmap")
        .help("Map files into memory to read them")
        .toggle("no-mmap", |flags, on| flags.mmap = Some(on)),
];

#[rustfmt::skip]
const RESULT_FLAGS: &[Flag] = &[
    Flag::new("files-with-matches").short('l').common()
        .help("Print only the paths that match")
        .switch(|flags| flags.set_output_mode(OutputMode::FilesWithMatches)),
    Flag::new("files-without-match")
        .help("Print only the paths that do not match")
        .switch(|flags| flags.set_output_mode(OutputMode::FilesWithoutMatch)),
    Flag::new("count").short('c').common()
        .help("Print only how many lines match in each file")
        .switch(|flags| flags.set_output_mode(OutputMode::Count)),
    Flag::new("count-matches")
        .help("Print only how many matches each file has")
        .switch(|flags| flags.set_output_mode(OutputMode::CountMatches)),
    Flag::new("include-zero")
        .help("Print counts of 0 too")
        .toggle("no-include-zero", |flags, on| flags.spec.format.include_zero = on),
    Flag::new("json").common()
        .help("Print JSON lines, in ripgrep's format")
        .toggle("no-json", |flags, on| {
            if on {
                flags.set_output_mode(OutputMode::Json);
            } else if flags.spec.format.mode == OutputMode::Json {
                // `--no-json` undoes only `--json`, and not another mode such as `--count`.
                flags.spec.format.mode = OutputMode::Lines;
            }
        }),
    Flag::new("files").common()
        .help("Print the paths that would be searched; takes no pattern")
        .switch(|flags| flags.set_output_mode(OutputMode::Files)),
    Flag::new("type-list")
        .help("Print the file types and their globs")
        .switch(|flags| flags.type_list = true),
    Flag::new("quiet").short('q')
        .help("Print nothing, and stop at the first match")
        .switch(|flags| flags.spec.format.quiet = true),
    Flag::new("stats")
        .help("End with counts and times")
        .toggle("no-stats", |flags, on| flags.spec.format.stats = on),
    // `-A`, `-B` and `-C` cancel an earlier `--passthru`, and `--passthru` cancels them.
    Flag::new("after-context").short('A').common()
        .help("Show this many lines after each match")
        .value("N", |flags, value| {
            flags.context.after = Some(value.number()?);
            flags.context.passthru = false;
            Ok(())
        }),
    Flag::new("before-context").short('B').common()
        .help("Show this many lines before each match")
        .value("N", |flags, value| {
            flags.context.before = Some(value.number()?);
            flags.context.passthru = false;
            Ok(())
        }),
    Flag::new("context").short('C').common()
        .help("Show this many lines around each match")
        .value("N", |flags, value| {
            flags.context.around = value.number()?;
            flags.context.passthru = false;
            Ok(())
        }),
    Flag::new("passthru").alias("passthrough")
        .help("Show every line")
        .switch(|flags| flags.context = ContextLines { passthru: true, ..ContextLines::default() }),
    Flag::new("max-count").short('m').common()
        .help("Stop after this many matching lines in a file, or this many ranked hits")
        .value("N", |flags, value| {
            flags.spec.format.max_count = Some(value.number()?);
            Ok(())
        }),
    Flag::new("stop-on-nonmatch")
        .help("Stop after a file's first run of matching lines")
        .switch(|flags| {
            flags.spec.format.stop_on_nonmatch = true;
            // `--stop-on-nonmatch` and `--multiline` exclude each other, and the later flag wins.
            flags.spec.pattern.multiline = false;
        }),
    Flag::new("only-matching").short('o').common()
        .help("Print each match without the rest of its line")
        .switch(|flags| flags.spec.format.only_matching = true),
    Flag::new("replace").short('r')
        .help("Print this in place of each match, with $1 for a group; no file is changed")
        .value("TEXT", |flags, value| {
            flags.spec.format.replacement = Some(value.text()?.into_bytes());
            Ok(())
        }),
    Flag::new("sort")
        .help("Order files by path, modified, accessed, created or none")
        .value("KEY", |flags, value| {
            let key = parse_sort_key(value)?;
            flags.spec.files.sort_order = key.map(|key| SortOrder { key, is_reversed: false });
            Ok(())
        }),
    Flag::new("sortr")
        .help("Like --sort, in reverse")
        .value("KEY", |flags, value| {
            let key = parse_sort_key(value)?;
            flags.spec.files.sort_order = key.map(|key| SortOrder { key, is_reversed: true });
            Ok(())
        }),
    // ripgrep's deprecated name for `--sort path`.
    Flag::new("sort-files")
        .toggle("no-sort-files", |flags, on| {
            flags.spec.files.sort_order = if on { Some(SortOrder::BY_PATH) } else { None };
        }),
];

#[rustfmt::skip]
const APPEARANCE_FLAGS: &[Flag] = &[
    Flag::new("no-heading").common()
        .help("Print the path on each line, on a terminal too")
        .toggle("heading", |flags, on| flags.heading = Some(!on)),
    Flag::new("with-filename").short('H')
        .help("Print the path even for a single file")
        .switch(|flags| flags.with_filename = Some(true)),
    Flag::new("no-filename").short('I')
        .help("Print no path before a line")
        .switch(|flags| flags.with_filename = Some(false)),
    Flag::new("line-number").short('n')
        .help("Print line numbers, as on a terminal")
        .switch(|flags| flags.line_number = Some(true)),
    Flag::new("no-line-number").short('N')
        .help("Print no line numbers")
        .switch(|flags| flags.line_number = Some(false)),
    Flag::new("column")
        .help("Print the column of a line's first match")
        .toggle("no-column", |flags, on| flags.column = Some(on)),
    Flag::new("byte-offset").short('b')
        .help("Print how far into the file each line starts")
        .toggle("no-byte-offset", |flags, on| flags.spec.format.byte_offset = on),
    Flag::new("vimgrep").common()
        .help("Print path:line:column:text for each match")
        .switch(|flags| flags.spec.format.vimgrep = true),
    Flag::new("pretty").short('p')
        .help("Print as on a terminal, even into a pipe")
        .switch(|flags| {
            flags.color = Some(true);
            flags.heading = Some(true);
            flags.line_number = Some(true);
        }),
    Flag::new("color").common()
        .help("When to use colour: auto, always, ansi or never")
        .value("WHEN", |flags, value| {
            flags.color = value.one_of(&[
                ("auto", None),
                ("always", Some(true)),
                ("ansi", Some(true)),
                ("never", Some(false)),
            ])?;
            Ok(())
        }),
    Flag::new("colors")
        .help("Change a colour, as in match:fg:blue, line:style:bold or path:none")
        .value("RULE", |flags, value| {
            flags.color_specs.push(value.text()?.parse()?);
            Ok(())
        }),
    Flag::new("hyperlink-format")
        .help("With colour, make paths links: default, an editor such as vscode, or a template")
        .value("FORMAT", |flags, value| {
            flags.hyperlink_format = parse_hyperlink_format(value)?;
            Ok(())
        }),
    Flag::new("hostname-bin")
        .help("The program that prints the host name for links")
        .value("PROGRAM", |flags, value| {
            flags.hostname_bin = value.non_empty_path();
            Ok(())
        }),
    Flag::new("max-columns").short('M')
        .help("Leave out lines of more bytes than this")
        .value("N", |flags, value| {
            let limit: u64 = value.number()?;
            let is_unlimited = limit == 0;
            flags.spec.format.max_columns = if is_unlimited { None } else { Some(limit) };
            Ok(())
        }),
    Flag::new("max-columns-preview")
        .help("Show the start of a line that -M leaves out")
        .toggle("no-max-columns-preview", |flags, on| flags.spec.format.max_columns_preview = on),
    Flag::new("trim")
        .help("Drop each line's indent")
        .toggle("no-trim", |flags, on| flags.spec.format.trim = on),
    Flag::new("null").short('0')
        .help("End each path with NUL")
        .switch(|flags| flags.spec.format.path_terminator = Some(b'\0')),
    Flag::new("path-separator")
        .help("Print this byte for each slash in a path")
        .value("BYTE", |flags, value| {
            flags.spec.format.path_separator = parse_path_separator(value)?;
            Ok(())
        }),
    Flag::new("context-separator")
        .help("Print this line between groups of context [undo: --no-context-separator]")
        .value("TEXT", |flags, value| {
            flags.spec.format.context_separator = Some(value.unescaped_bytes()?);
            Ok(())
        }),
    Flag::new("no-context-separator")
        .switch(|flags| flags.spec.format.context_separator = None),
    Flag::new("field-match-separator")
        .help("Print this between the fields of a matching line")
        .value("TEXT", |flags, value| {
            flags.spec.format.field_match_separator = value.unescaped_bytes()?;
            Ok(())
        }),
    Flag::new("field-context-separator")
        .help("Print this between the fields of a line of context")
        .value("TEXT", |flags, value| {
            flags.spec.format.field_context_separator = value.unescaped_bytes()?;
            Ok(())
        }),
];

#[rustfmt::skip]
const RUNTIME_FLAGS: &[Flag] = &[
    Flag::new("threads").short('j')
        .help("Use this many threads, or for 0 one on each core")
        .value("N", |flags, value| {
            flags.threads = Some(value.number()?);
            Ok(())
        }),
    // The `--no-` form of either flag restores the default, which is `None`.
    Flag::new("line-buffered")
        .help("Write each line at once, as on a terminal")
        .toggle("no-line-buffered", |flags, on| {
            flags.line_buffered = if on { Some(true) } else { None };
        }),
    Flag::new("block-buffered")
        .help("Write in blocks, even on a terminal")
        .toggle("no-block-buffered", |flags, on| {
            flags.line_buffered = if on { Some(false) } else { None };
        }),
    Flag::new("no-messages")
        .help("Say nothing of files that cannot be read")
        .toggle("messages", |flags, on| flags.no_messages = on),
    Flag::new("no-ignore-messages")
        .help("Say nothing of faulty ignore files")
        .toggle("ignore-messages", |flags, on| flags.no_ignore_messages = on),
    Flag::new("no-config")
        .help("Do not read the file that RIPGREP_CONFIG_PATH names")
        .switch(|flags| flags.no_config = true),
    Flag::new("help").short('h')
        .switch(|flags| flags.action = Action::PrintHelp),
    Flag::new("version").short('V')
        .help("Print the version of ripgrep that this matches, and our own")
        .switch(|flags| flags.action = Action::PrintVersion),
];

/// The flags that we do not implement. `rg` runs a real ripgrep for them, and `search` fails.
#[rustfmt::skip]
const REAL_RIPGREP_FLAGS: &[Flag] = &[
    // A later flag can undo `-P`, so `ParsedFlags::unsupported_feature` checks the final `engine`.
    Flag::new("pcre2").short('P')
        .help("Use PCRE2, which has look-around and back-references")
        .toggle("no-pcre2", |flags, on| {
            flags.engine = if on { RegexEngine::Pcre2 } else { RegexEngine::Rust };
        }),
    Flag::new("pcre2-version")
        .help("Print the version of PCRE2")
        .switch(|flags| flags.unsupported_flag = Some("--pcre2-version")),
    Flag::new("debug")
        .help("Say why files are skipped")
        .switch(|flags| flags.unsupported_flag = Some("--debug")),
    Flag::new("trace")
        .help("Say more than --debug")
        .switch(|flags| flags.unsupported_flag = Some("--trace")),
    Flag::new("generate")
        .help("Print ripgrep's manual page or completions")
        .value("KIND", |flags, _| {
            flags.unsupported_flag = Some("--generate");
            Ok(())
        }),
];

/// Parses the value of `--hyperlink-format`, which is a template or an alias such as `vscode`.
fn parse_hyperlink_format(value: FlagValue) -> Result<HyperlinkFormat> {
    let text = value.text()?;
    let format = match text.as_str() {
        // The release of `grep-printer` that we use lacks this alias.
        "zed" => "zed://file{path}:{line}:{column}",
        other => other,
    };
    Ok(format.parse()?)
}

/// Parses the value of `--path-separator`. An empty value gives `None`, which is the default.
fn parse_path_separator(value: FlagValue) -> Result<Option<u8>> {
    let bytes = value.unescaped_bytes()?;
    match bytes.as_slice() {
        [] => Ok(None),
        [byte] => Ok(Some(*byte)),
        _ => bail!("the separator must be a single byte"),
    }
}

/// Parses the value of `--sort` or `--sortr`. `None` means that the files are not sorted.
fn parse_sort_key(value: FlagValue) -> Result<Option<SortKey>> {
    value.one_of(&[
        ("path", Some(SortKey::Path)),
        ("modified", Some(SortKey::Modified)),
        ("accessed", Some(SortKey::Accessed)),
        ("created", Some(SortKey::Created)),
        ("none", None),
    ])
}
