//! Finds a file's facts with rules in Rust.
//!
//! tree-sitter parses the text, and `walk` goes through the tree once with the rules. After a syntax
//! error, `recovery` looks for the definitions that the grammar missed. The strings that rules match
//! on are the node kinds and field names of tree-sitter's grammars.

use std::borrow::Cow;

use tree_sitter::Tree;

use crate::walk::{Definition, PendingText, TreeWalker, VisitedNode};
use crate::{Facts, ParseError, SymbolKind, parser, recovery};

/// A tree-sitter grammar, with all that is needed to find the symbols that a file defines, and the
/// *uses*: the places where its code refers to a name.
pub struct Grammar {
    pub language: fn() -> tree_sitter::Language,
    /// The kinds of node that are a name in code.
    pub name_kinds: &'static [&'static str],
    /// The kinds of node that hold the text of a string or the like. A program may look up a name
    /// by such text, as in `getattr(x, "name")`.
    pub string_kinds: &'static [&'static str],
    /// The kinds of node that annotate a definition, and are not part of its signature.
    pub decorator_kinds: &'static [&'static str],
    /// The keywords that begin a definition. After a syntax error, they serve to find the
    /// definitions that the grammar missed.
    pub definition_keywords: &'static [(&'static str, SymbolKind)],
    /// Returns the text to parse, with the same offsets as the file's text. Returns `None` if the
    /// text would crash the grammar's scanner, which is its tokenizer.
    pub prepare_text: fn(&[u8]) -> Option<Cow<'_, [u8]>>,
    /// Is called for each named node, and returns what the node defines. For a node that defines
    /// several symbols, the function calls `TreeWalker::define` itself and returns `None`. It may
    /// also record uses, text regions and local scopes in the walker.
    pub rules: for<'tree> fn(&mut TreeWalker, VisitedNode<'_, 'tree>) -> Option<Definition<'tree>>,
}

/// The `prepare_text` of a grammar that can parse any text as it is.
pub fn leave_unchanged(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    Some(Cow::Borrowed(text))
}

impl Grammar {
    /// Returns the facts of `text`, with its syntax errors among the regions.
    pub fn parse(&'static self, text: &[u8]) -> Result<Facts, ParseError> {
        let prepared_text = (self.prepare_text)(text).ok_or_else(parser::beyond_limits)?;
        let tree = self.build_tree(&prepared_text)?;
        self.facts(&tree, &prepared_text)
    }

    /// Runs only the parser, on a text that needs no `prepare_text`.
    pub fn build_tree(&self, text: &[u8]) -> Result<Tree, ParseError> {
        parser::build_tree(&(self.language)(), text, &(0..text.len()))
    }

    /// Like `build_tree`, but quicker for a text of which much has been overwritten with spaces. Indentation
    /// and blank lines must mean nothing in the language.
    pub fn build_tree_skipping_blanks(&self, text: &[u8]) -> Result<Tree, ParseError> {
        parser::build_tree_skipping_blanks(&(self.language)(), text)
    }

    /// Walks the tree of `text`, and then that of each part that needs a parse of its own, such as
    /// the body of a Rust macro call. After a syntax error, also adds the symbols that `recovery`
    /// finds.
    pub fn facts(&'static self, tree: &Tree, text: &[u8]) -> Result<Facts, ParseError> {
        let language = (self.language)();
        let mut walker = TreeWalker::new(self, &language, text);
        walker.walk_tree(tree, &PendingText::for_whole_file(text));
        while let Some(part) = walker.pending.pop() {
            let part_tree = parser::build_tree(&language, text, &part.range)?;
            walker.walk_tree(&part_tree, &part);
        }

        let mut facts = walker.facts;
        // Errors in the parts do not count, since the body of a macro call need not be valid code.
        facts.regions.add_errors(tree.root_node());
        if facts.has_errors() {
            recovery::add_missing_symbols(text, self.definition_keywords, &mut facts.symbols);
        }
        Ok(facts)
    }
}
