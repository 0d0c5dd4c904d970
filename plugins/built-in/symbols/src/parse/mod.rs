//! Finds the definitions in a file's text, and the names that its code uses.
//!
//! tree-sitter parses the text, and `walk` goes through the tree once with the rules in
//! `languages`. C and C++ are first simplified by `c_text`, and their uses come from the tokens.
//! After a syntax error, `recovery` looks for the definitions that the grammar missed. Last,
//! `mentions` collects the *mentions*: words that may or may not be uses or definitions, such as a
//! name in a string or near a syntax error.

mod c_text;
mod languages;
mod mentions;
mod recovery;
mod walk;

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use tree_sitter::{ParseOptions, ParseState, Parser, Point, Tree};

use crate::mention::Mention;
use crate::symbol::Symbol;
use languages::Grammar;
pub use languages::Language;
use mentions::TextRegions;
use walk::{PendingText, TreeWalker};

/// The parser reports progress after each hundred steps. It is allowed one report for this many
/// bytes of text, and is then stopped. Real code needs under one for every 20 bytes, but noise
/// could cost minutes. Counting steps, and not seconds, gives every machine the same index.
const BYTES_PER_PROGRESS_REPORT: usize = 4;
/// The parser gets the text in chunks, so that a scanner (a grammar's tokenizer) that reads the
/// same lines again and again can be noticed and stopped.
const CHUNK_BYTES: usize = 1024;
/// How often the parser may read each chunk, on average, before it is stopped.
const READS_PER_CHUNK: usize = 200;
/// How many progress reports, and how many reads, a text is allowed on top of the share for its
/// size.
const BASE_ALLOWANCE: usize = 2000;

/// What was found in one file. Ranges count bytes in the file's text.
pub struct ParsedFile {
    /// Sorted by their start, with a parent before its children.
    pub symbols: Vec<Symbol>,
    /// The range of each name that the code uses.
    pub uses: Vec<Range<usize>>,
    /// The words that may be a use or a definition, though `uses` and `symbols` do not say so.
    pub mentions: Vec<(Range<usize>, Mention)>,
    /// Whether the grammar found syntax errors, so that symbols and uses may be missing.
    pub has_errors: bool,
}

impl ParsedFile {
    pub fn has_mention(&self, kind: Mention) -> bool {
        self.mentions.iter().any(|(_, mention)| *mention == kind)
    }
}

/// A file's syntax tree, and what was found by walking it.
struct WalkedFile {
    tree: Tree,
    symbols: Vec<Symbol>,
    uses: Vec<Range<usize>>,
    regions: TextRegions,
    has_errors: bool,
}

/// Parses a file. Returns `None` if the parser reached a limit, or if the text would crash the
/// grammar's scanner.
pub fn parse(parser: &mut Parser, language: Language, text: &[u8]) -> Option<ParsedFile> {
    let mut parsed = match language {
        Language::Other(grammar) => parse_with_grammar(parser, grammar, text)?,
        Language::C | Language::Cpp | Language::COrCpp => parse_c(parser, language, text)?,
    };

    // The name in a definition is not a use. But `impl Cart` is a symbol that defines no name, so
    // its `Cart` stays a use.
    let definition_offsets: HashSet<usize> = parsed
        .symbols
        .iter()
        .filter(|symbol| symbol.kind.defines_name())
        .map(|symbol| symbol.name_offset as usize)
        .collect();
    parsed
        .uses
        .retain(|name| !definition_offsets.contains(&name.start));

    parsed.symbols = sort_symbols(parsed.symbols);
    Some(parsed)
}

/// Parses a language whose uses come from its syntax tree, which is every language but C and C++.
fn parse_with_grammar(
    parser: &mut Parser,
    grammar: &'static Grammar,
    text: &[u8],
) -> Option<ParsedFile> {
    let mut walked = parse_and_walk(parser, grammar, text)?;
    if walked.has_errors {
        // An error, such as an open quote, can change how all the text after it is parsed.
        let start = mentions::end_of_error_free_prefix(walked.tree.root_node());
        walked.regions.near_errors.push(start..text.len());
    }

    // `find_mentions` searches the uses by bisection.
    walked.uses.sort_by_key(|name| name.start);
    let mentions = mentions::find_mentions(text, &walked.regions, &walked.uses, &walked.symbols);
    Some(ParsedFile {
        symbols: walked.symbols,
        uses: walked.uses,
        mentions,
        has_errors: walked.has_errors,
    })
}

/// Parses C or C++, after simplifying the text. The uses, the strings and the symbols of macros are
/// found while simplifying, and the other symbols come from the syntax tree.
fn parse_c(parser: &mut Parser, language: Language, text: &[u8]) -> Option<ParsedFile> {
    let simplified = c_text::simplify(text);
    let grammar = match language {
        Language::Cpp => &languages::CPP,
        Language::COrCpp if simplified.looks_like_cpp => &languages::CPP,
        _ => &languages::C,
    };

    let mut walked = parse_and_walk(parser, grammar, &simplified.text)?;
    walked.symbols.extend(simplified.symbols);
    walked.regions.strings = simplified.strings;
    // The lines of the `#if` branches that `simplify` blanked.
    walked.regions.skipped_branches = simplified.skipped_lines;
    if walked.has_errors {
        walked.regions.near_errors = mentions::c_declarations_with_errors(walked.tree.root_node());
    }

    let mentions =
        mentions::find_c_mentions(text, &simplified.text, &walked.regions, &walked.symbols);
    Some(ParsedFile {
        symbols: walked.symbols,
        uses: simplified.uses,
        mentions,
        has_errors: walked.has_errors,
    })
}

/// Builds and walks the tree of the whole text, and then of each part that needs a parse of its
/// own, such as the body of a Rust macro call. After a syntax error, also adds the symbols that
/// `recovery` finds. Returns `None` in the same cases as `parse`.
fn parse_and_walk(
    parser: &mut Parser,
    grammar: &'static Grammar,
    text: &[u8],
) -> Option<WalkedFile> {
    let tree_sitter_language = (grammar.language)();
    // This returns `None` if the text would crash the grammar's scanner.
    let prepared_text = (grammar.prepare_text)(text)?;
    let text: &[u8] = &prepared_text;
    // This fails only for a grammar that was generated for an incompatible tree-sitter.
    parser.set_language(&tree_sitter_language).ok()?;

    let mut walker = TreeWalker::new(grammar, &tree_sitter_language, text);
    let whole_file = PendingText::for_whole_file(text);
    let tree = build_tree(parser, text, &whole_file.range)?;
    walker.walk_tree(&tree, &whole_file);
    while let Some(part) = walker.pending.pop() {
        let part_tree = build_tree(parser, text, &part.range)?;
        walker.walk_tree(&part_tree, &part);
    }

    // Errors in the parts do not count, since the body of a macro call need not be valid code.
    let has_errors = tree.root_node().has_error();
    if has_errors {
        recovery::add_missing_symbols(text, grammar.definition_keywords, &mut walker.symbols);
    }
    Some(WalkedFile {
        tree,
        symbols: walker.symbols,
        uses: walker.uses,
        regions: walker.regions,
        has_errors,
    })
}

/// Runs the parser on `text[range]`. Returns `None` if it takes too many steps or too many reads.
fn build_tree(parser: &mut Parser, text: &[u8], range: &Range<usize>) -> Option<Tree> {
    // Line numbers are computed from offsets, so the tree's own rows do not matter.
    let included_range = tree_sitter::Range {
        start_byte: range.start,
        end_byte: range.end,
        start_point: Point::new(0, 0),
        end_point: Point::new(u32::MAX as usize, 0),
    };
    // If the parser was stopped in an earlier text, it would otherwise resume that parse.
    parser.reset();
    // This fails only for ranges that are out of order.
    parser.set_included_ranges(&[included_range]).ok()?;

    let mut reports_left = BASE_ALLOWANCE + range.len() / BYTES_PER_PROGRESS_REPORT;
    let mut on_progress = |_: &ParseState| {
        if reports_left == 0 {
            return ControlFlow::Break(());
        }
        reports_left -= 1;
        ControlFlow::Continue(())
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);

    let chunk_count = 1 + range.len() / CHUNK_BYTES;
    let mut reads_left = BASE_ALLOWANCE + chunk_count * READS_PER_CHUNK;
    let mut read_chunk = |offset: usize, _: Point| {
        if reads_left == 0 {
            // An empty chunk tells the parser that the text has ended.
            return &text[..0];
        }
        reads_left -= 1;
        let end = text.len().min(offset + CHUNK_BYTES);
        text.get(offset..end).unwrap_or_default()
    };

    let old_tree = None;
    let tree = parser.parse_with_options(&mut read_chunk, old_tree, Some(options));
    // `read_chunk` may have ended the text early, so the tree cannot be trusted.
    if reads_left == 0 {
        return None;
    }
    tree
}

/// Sorts the symbols by their start, and updates each `parent` to the parent's new position. The
/// sort is stable, so a parent stays before a child with the same start.
fn sort_symbols(symbols: Vec<Symbol>) -> Vec<Symbol> {
    let mut with_old_positions: Vec<(usize, Symbol)> = symbols.into_iter().enumerate().collect();
    with_old_positions.sort_by_key(|(_, symbol)| symbol.whole.start);

    let mut new_positions = vec![0_u32; with_old_positions.len()];
    for (new_position, (old_position, _)) in with_old_positions.iter().enumerate() {
        new_positions[*old_position] = new_position as u32;
    }

    let mut sorted: Vec<Symbol> = with_old_positions
        .into_iter()
        .map(|(_, symbol)| symbol)
        .collect();
    for symbol in &mut sorted {
        if let Some(old_position) = symbol.parent {
            symbol.parent = Some(new_positions[old_position as usize]);
        }
    }
    sorted
}
