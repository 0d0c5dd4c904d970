//! The languages, and the rules that say which of a grammar's nodes define something.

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

use super::walk::{Definition, Place, Walk};
use crate::symbol::Kind;
pub use c::{C, CPP};

pub struct Grammar {
    pub language: fn() -> tree_sitter::Language,
    /// The kinds of node that are a name in code.
    pub names: &'static [&'static str],
    /// The kinds of node that hold the text of a string, or other text in which a program may look up a name.
    pub strings: &'static [&'static str],
    /// The kinds of node that annotate a definition, and are no part of its signature.
    pub decorators: &'static [&'static str],
    /// The words that begin a definition, for a file with syntax errors.
    pub keywords: &'static [(&'static str, Kind)],
    /// Gives the text to parse, with the same offsets. None if it would crash the grammar's scanner.
    pub prepare: fn(&[u8]) -> Option<Cow<'_, [u8]>>,
    /// Gives what a node defines. If that is several things, the rule defines them itself.
    pub rules: for<'tree> fn(&mut Walk, Place<'_, 'tree>) -> Option<Definition<'tree>>,
}

fn as_it_is(text: &[u8]) -> Option<Cow<'_, [u8]>> {
    Some(text.into())
}

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cpp,
    /// C or C++, by what is in it.
    Header,
    /// One whose uses come from its syntax tree.
    Plain(&'static Grammar),
}

impl Language {
    pub fn of_path(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        let extension = match name {
            "Gemfile" | "Rakefile" => "rb",
            _ => name.rsplit_once('.')?.1,
        };
        Some(Language::Plain(
            match extension.to_ascii_lowercase().as_str() {
                "c" if extension == "c" => return Some(Language::C),
                "c" | "h" | "inl" => return Some(Language::Header),
                "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "h++" | "ipp" | "tpp"
                | "cppm" | "ixx" => {
                    return Some(Language::Cpp);
                }
                "cs" | "csx" => &c_sharp::GRAMMAR,
                "go" => &go::GRAMMAR,
                "java" => &java::GRAMMAR,
                "js" | "jsx" | "mjs" | "cjs" => &javascript::JAVASCRIPT,
                "ts" | "mts" | "cts" => &javascript::TYPESCRIPT,
                "tsx" => &javascript::TSX,
                "php" | "phtml" => &php::GRAMMAR,
                "py" | "pyi" | "pyw" => &python::GRAMMAR,
                "rb" | "rake" | "gemspec" | "ru" => &ruby::GRAMMAR,
                "rs" => &rust::GRAMMAR,
                _ => return None,
            },
        ))
    }
}
