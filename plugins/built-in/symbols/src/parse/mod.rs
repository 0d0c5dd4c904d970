//! Finds the definitions in a file's text, and the names that its code uses.

mod c_text;
mod c_tokens;
mod languages;
mod mentions;
mod salvage;
mod walk;

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use tree_sitter::{ParseOptions, Parser, Point, Tree};

use crate::mention::Mention;
use crate::symbol::Symbol;
pub use c_tokens::words;
use languages::Grammar;
pub use languages::Language;
use mentions::Parts;
use walk::{Pending, Walk};

/// The parser reports after each hundred steps. Real code takes under one report for 20 bytes, while
/// noise can take so many that one file would cost minutes. Steps are counted, and not seconds, so that
/// every machine builds the same index.
const BYTES_PER_REPORT: usize = 4;
const FREE_REPORTS: usize = 2000;
/// The text is handed over in pieces, to notice a scanner that reads the same lines again and again.
const PIECE_BYTES: usize = 1024;
const READS_PER_PIECE: usize = 200;

pub struct Parsed {
    /// In order of their start, outer ones first.
    pub symbols: Vec<Symbol>,
    /// Where the code uses a name.
    pub uses: Vec<Range<usize>>,
    /// The words that may be a use or a definition, though `uses` and `symbols` do not say so.
    pub mentions: Vec<(Range<usize>, Mention)>,
    /// The grammar did not understand all of the text, so symbols and uses may be missing.
    pub has_errors: bool,
}

/// None if the text is too unlike its language to be parsed in a reasonable time.
pub fn parse(parser: &mut Parser, language: Language, text: &[u8]) -> Option<Parsed> {
    let mut parsed = match language {
        Language::Plain(grammar) => parse_plain(parser, grammar, text)?,
        Language::C | Language::Cpp | Language::Header => parse_c(parser, language, text)?,
    };
    let own_names = parsed
        .symbols
        .iter()
        .filter(|symbol| !symbol.kind.borrows_its_name());
    let defined_at: HashSet<_> = own_names
        .map(|symbol| symbol.name_offset as usize)
        .collect();
    parsed.uses.retain(|name| !defined_at.contains(&name.start));
    Some(Parsed {
        symbols: in_order(parsed.symbols),
        ..parsed
    })
}

fn parse_plain(parser: &mut Parser, grammar: &'static Grammar, text: &[u8]) -> Option<Parsed> {
    let (mut parsed, mut parts, tree) = with_grammar(parser, grammar, text)?;
    if parsed.has_errors {
        parts
            .near_errors
            .push(mentions::from_first_error(tree.root_node(), text.len()));
    }
    parsed.uses.sort_by_key(|name| name.start);
    parsed.mentions = mentions::in_tree(text, &parts, &parsed.uses, &parsed.symbols);
    Some(parsed)
}

fn parse_c(parser: &mut Parser, language: Language, text: &[u8]) -> Option<Parsed> {
    let simplified = c_text::simplify(text);
    let is_cpp = match language {
        Language::Header => simplified.looks_like_cpp,
        _ => matches!(language, Language::Cpp),
    };
    let grammar = if is_cpp {
        &languages::CPP
    } else {
        &languages::C
    };
    let (mut parsed, mut parts, tree) = with_grammar(parser, grammar, &simplified.text)?;
    parsed.symbols.extend(simplified.symbols);
    parsed.uses = simplified.words;
    parts.strings = simplified.strings;
    parts.skipped_branches = simplified.skipped_lines;
    if parsed.has_errors {
        parts.near_errors = mentions::declarations_with_errors(tree.root_node());
    }
    parsed.mentions = mentions::in_c(text, &simplified.text, &parts, &parsed.symbols);
    Some(parsed)
}

fn with_grammar(
    parser: &mut Parser,
    grammar: &'static Grammar,
    text: &[u8],
) -> Option<(Parsed, Parts, Tree)> {
    let (language, text) = ((grammar.language)(), &*(grammar.prepare)(text)?);
    parser.set_language(&language).ok()?;
    let mut walk = Walk::new(grammar, &language, text);
    let whole = Pending::whole(text);
    let tree = tree_of(parser, text, &whole.range)?;
    walk.run(&tree, &whole);
    while let Some(part) = walk.pending.pop() {
        walk.run(&tree_of(parser, text, &part.range)?, &part);
    }
    let has_errors = tree.root_node().has_error();
    if has_errors {
        salvage::add_missing(text, grammar.keywords, &mut walk.symbols);
    }
    let parsed = Parsed {
        symbols: walk.symbols,
        uses: walk.uses,
        mentions: Vec::new(),
        has_errors,
    };
    Some((parsed, walk.parts, tree))
}

fn tree_of(parser: &mut Parser, text: &[u8], range: &Range<usize>) -> Option<Tree> {
    // Lines are counted from offsets, so the tree's own rows do not matter.
    let (start_point, end_point) = (Point::new(0, 0), Point::new(u32::MAX as usize, 0));
    let included = tree_sitter::Range {
        start_byte: range.start,
        end_byte: range.end,
        start_point,
        end_point,
    };
    parser.reset();
    parser.set_included_ranges(&[included]).ok()?;
    let mut reports = 0..FREE_REPORTS + range.len() / BYTES_PER_REPORT;
    let mut on_report = |_: &_| {
        reports
            .next()
            .map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()))
    };
    let options = ParseOptions::new().progress_callback(&mut on_report);
    let mut reads = 0..(1 + range.len() / PIECE_BYTES) * READS_PER_PIECE + FREE_REPORTS;
    let mut read = |offset: usize, _| {
        reads
            .next()
            .and(text.get(offset..text.len().min(offset + PIECE_BYTES)))
            .unwrap_or_default()
    };
    let tree = parser.parse_with_options(&mut read, None, Some(options));
    tree.filter(|_| !reads.is_empty())
}

/// Sorts symbols that were found in several passes, and keeps their links to their parents.
fn in_order(symbols: Vec<Symbol>) -> Vec<Symbol> {
    let mut numbered = Vec::from_iter(symbols.into_iter().enumerate());
    numbered.sort_by_key(|(_, symbol)| symbol.whole.start);
    let mut new_positions = vec![0; numbered.len()];
    (0..)
        .zip(&numbered)
        .for_each(|(new, (old, _))| new_positions[*old] = new);
    let relink = |symbol: Symbol| Symbol {
        parent: symbol.parent.map(|old| new_positions[old as usize]),
        ..symbol
    };
    numbered
        .into_iter()
        .map(|(_, symbol)| relink(symbol))
        .collect()
}
