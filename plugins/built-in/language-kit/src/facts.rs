//! `Facts`: what a language has found in one file. All ranges count bytes in the file's text.

use std::ops::Range;

use tree_sitter::Node;

use crate::{Links, Symbol, text};

#[derive(Default)]
pub struct Facts {
    /// In any order that has a parent before its children.
    pub symbols: Vec<Symbol>,
    /// The range of each name that the code uses. Those that a symbol defines are removed later.
    pub uses: Vec<Range<usize>>,
    pub renamed_uses: Vec<RenamedUse>,
    pub regions: TextRegions,
    pub links: Links,
}

/// A use of a name that the file spells in another way, as `<my-button>` uses `MyButton`.
pub struct RenamedUse {
    pub range: Range<usize>,
    pub name: String,
}

/// The parts of a file that are not plain code.
#[derive(Default)]
pub struct TextRegions {
    pub strings: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    /// Code in another language, such as the HTML of a PHP page.
    pub embedded_code: Vec<Range<usize>>,
    /// The branches of an `#if` that were not parsed.
    pub skipped_branches: Vec<Range<usize>>,
    /// Code that the parser could not make sense of. Each word in it counts as a use.
    pub lost: Vec<Range<usize>>,
    /// Where a syntax error may have misled the parser.
    pub near_errors: Vec<Range<usize>>,
}

impl TextRegions {
    fn lists_mut(&mut self) -> [&mut Vec<Range<usize>>; 6] {
        [
            &mut self.strings,
            &mut self.comments,
            &mut self.embedded_code,
            &mut self.skipped_branches,
            &mut self.lost,
            &mut self.near_errors,
        ]
    }

    /// Records the syntax errors in the tree, if it has any.
    pub(crate) fn add_errors(&mut self, root: Node) {
        if !root.has_error() {
            return;
        }
        // One open quote, bracket or comment can change the meaning of all the text after it,
        // without causing another error.
        self.near_errors
            .push(end_of_error_free_prefix(root)..root.end_byte());

        let mut nodes_with_errors = vec![root];
        while let Some(node) = nodes_with_errors.pop() {
            if node.is_error() {
                self.lost.push(node.byte_range());
            } else {
                nodes_with_errors.extend(node.children(&mut node.walk()).filter(Node::has_error));
            }
        }
    }
}

/// Returns the end of the last top-level definition or statement before the first error, or the
/// start of the tree if there is none.
fn end_of_error_free_prefix(root: Node) -> usize {
    let mut end = root.start_byte();
    if root.is_error() {
        return end;
    }
    for node in root.children(&mut root.walk()) {
        if node.has_error() {
            break;
        }
        // "Extra" nodes, such as comments, are not statements.
        if !node.is_extra() {
            end = node.end_byte();
        }
    }
    end
}

impl Facts {
    /// Returns whether the grammar found syntax errors, so that symbols may be missing.
    pub fn has_errors(&self) -> bool {
        !self.regions.near_errors.is_empty()
    }

    /// Counts each identifier in `text[range]` as a use. This is for code that the grammar is not
    /// shown.
    pub fn add_uses_in(&mut self, text: &[u8], range: Range<usize>) {
        self.uses.extend(text::identifiers(text, range));
    }

    /// Adds the facts of another part of the same file.
    pub fn append(&mut self, mut other: Facts) {
        let earlier_symbol_count = self.symbols.len() as u32;
        for mut symbol in other.symbols {
            if let Some(parent) = &mut symbol.parent {
                *parent += earlier_symbol_count;
            }
            self.symbols.push(symbol);
        }
        self.uses.append(&mut other.uses);
        self.renamed_uses.append(&mut other.renamed_uses);
        self.links.append(other.links);

        let own_lists = self.regions.lists_mut();
        for (own_list, other_list) in own_lists.into_iter().zip(other.regions.lists_mut()) {
            own_list.append(other_list);
        }
    }

    /// Replaces every range. This turns the facts of a text that was taken out of a file, such as a
    /// notebook's cell, into facts of that file.
    pub fn map_ranges(&mut self, map: impl Fn(Range<usize>) -> Range<usize>) {
        let update = |range: &mut Range<usize>| *range = map(range.clone());
        for symbol in &mut self.symbols {
            update(&mut symbol.name_range);
            update(&mut symbol.whole);
            update(&mut symbol.signature);
            if let Some(doc) = &mut symbol.doc {
                update(doc);
            }
        }
        for name in &mut self.uses {
            update(name);
        }
        for renamed in &mut self.renamed_uses {
            update(&mut renamed.range);
        }
        for range in self.regions.lists_mut().into_iter().flatten() {
            update(range);
        }
        self.links.map_ranges(&map);
    }

    /// Removes the uses that are the name in a definition. `impl Cart` is a symbol that defines no
    /// name, so its `Cart` stays a use.
    pub(crate) fn remove_uses_at_definitions(&mut self) {
        let mut definition_offsets = Vec::new();
        for symbol in &self.symbols {
            if symbol.kind.defines_name() && !symbol.name_range.is_empty() {
                definition_offsets.push(symbol.name_range.start);
            }
        }
        definition_offsets.sort_unstable();
        self.uses
            .retain(|name| definition_offsets.binary_search(&name.start).is_err());
    }

    /// Gives each symbol that has no doc comment the comments that stand directly above it. Also
    /// takes any comments off the end of its signature.
    pub fn attach_doc_comments(&mut self, text: &[u8]) {
        self.regions.comments.sort_by_key(|comment| comment.start);
        let blocks = comment_blocks(text, &self.regions.comments);

        for position in 0..self.symbols.len() {
            trim_signature(&mut self.symbols[position], text, &self.regions.comments);
            let symbol = &self.symbols[position];
            let start = symbol.whole.start;
            // In `typedef struct point {…} point_t`, the comment is about the outer symbol.
            let starts_with_parent = symbol
                .parent
                .is_some_and(|parent| self.symbols[parent as usize].whole.start == start);
            if symbol.doc.is_some() || starts_with_parent {
                continue;
            }
            let earlier_count = blocks.partition_point(|block| block.end <= start);
            if let Some(block) = blocks[..earlier_count].last()
                && is_adjacent(text, block.end..start)
            {
                self.symbols[position].doc = Some(block.clone());
            }
        }
    }
}

/// Ends a signature before the comments that stand between it and the body.
fn trim_signature(symbol: &mut Symbol, text: &[u8], sorted_comments: &[Range<usize>]) {
    let end = symbol.signature.end;
    let earlier_count = sorted_comments.partition_point(|comment| comment.start < end);
    for comment in sorted_comments[..earlier_count].iter().rev() {
        let after_comment = text
            .get(comment.end..symbol.signature.end)
            .unwrap_or_default();
        if comment.start < symbol.name_range.end
            || !after_comment.iter().all(u8::is_ascii_whitespace)
        {
            return;
        }
        symbol.signature.end = comment.start.max(symbol.signature.start);
    }
}

/// Joins the comments on consecutive lines into blocks. Leaves out a comment that follows code on
/// its line, since it is about that code, and a script's `#!` line.
fn comment_blocks(text: &[u8], sorted_comments: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for comment in sorted_comments {
        let Some(comment_text) = text.get(comment.clone()) else {
            continue;
        };
        if comment_text.starts_with(b"#!") || !text::starts_line(text, comment.start) {
            continue;
        }
        // Some grammars count the line break as part of a comment.
        let end = comment.start + comment_text.trim_ascii_end().len();
        match blocks.last_mut() {
            Some(block) if is_adjacent(text, block.end..comment.start) => block.end = end,
            _ => blocks.push(comment.start..end),
        }
    }
    blocks
}

/// Returns whether `text[between]` is only whitespace, without an empty line.
fn is_adjacent(text: &[u8], between: Range<usize>) -> bool {
    let Some(between) = text.get(between) else {
        return false;
    };
    between.iter().all(u8::is_ascii_whitespace) && memchr::memchr_iter(b'\n', between).count() <= 1
}
