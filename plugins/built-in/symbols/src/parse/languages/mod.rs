//! Maps a file's name to its language. Each submodule has a language's `Grammar`, with the rules
//! that say which nodes define a symbol.
//!
//! The strings that the rules match on are the node kinds and field names of tree-sitter's
//! grammars.

mod c;
mod c_sharp;
mod go;
mod java;
mod javascript;
mod php;
mod python;
mod ruby;
mod rust;

use std::borrow::Cow;

use super::walk::{Definition, TreeWalker, VisitedNode};
use crate::symbol::SymbolKind;
pub use c::{C, CPP};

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
fn leave_unchanged(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    Some(Cow::Borrowed(text))
}

/// The language of a file that can be parsed.
#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cpp,
    /// A file such as a `.h` header, whose content decides whether it is C or C++.
    COrCpp,
    /// Any other language. Unlike C and C++, it is parsed without a pass through `c_text`.
    Other(&'static Grammar),
}

impl Language {
    /// Returns the language that a file's name stands for, or `None` if there is no grammar for it.
    pub fn for_path(path: &str) -> Option<Self> {
        let file_name = match path.rsplit_once('/') {
            Some((_folder, file_name)) => file_name,
            None => path,
        };
        if matches!(file_name, "Gemfile" | "Rakefile") {
            return Some(Self::Other(&ruby::GRAMMAR));
        }

        let (_stem, extension) = file_name.rsplit_once('.')?;
        // Only a lower-case `.c` is certainly C. A `.C` file may be C++, and matches "c" below.
        if extension == "c" {
            return Some(Self::C);
        }
        let language = match extension.to_ascii_lowercase().as_str() {
            "c" | "h" | "inl" => Self::COrCpp,
            "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "ipp" | "tpp"
            | "cppm" | "ixx" => Self::Cpp,
            "cs" | "csx" => Self::Other(&c_sharp::GRAMMAR),
            "go" => Self::Other(&go::GRAMMAR),
            "java" => Self::Other(&java::GRAMMAR),
            "js" | "jsx" | "mjs" | "cjs" => Self::Other(&javascript::JAVASCRIPT),
            "ts" | "mts" | "cts" => Self::Other(&javascript::TYPESCRIPT),
            "tsx" => Self::Other(&javascript::TSX),
            "php" | "phtml" => Self::Other(&php::GRAMMAR),
            "py" | "pyi" | "pyw" => Self::Other(&python::GRAMMAR),
            "rb" | "rake" | "gemspec" | "ru" => Self::Other(&ruby::GRAMMAR),
            "rs" => Self::Other(&rust::GRAMMAR),
            _ => return None,
        };
        Some(language)
    }
}
