//! The bindings and helpers for writing a codeindex-sync language from a tree-sitter grammar.
//!
//! A language plugin is a [`Plugin`] that is named in [`export!`]. Each of its [`Language`]s has a
//! function that turns one file into [`Facts`]: its *symbols* (the names that it defines), its
//! *uses* (the names that it refers to), and the regions that are not plain code.
//!
//! There are two ways to get the facts from a grammar:
//!
//! - [`QueryGrammar`] takes a tree-sitter query, which is the least work to write.
//! - [`Grammar`] takes rules in Rust, which can do more, and start sooner.

mod bindings;
mod convert;
mod facts;
mod grammar;
mod links;
mod modules;
mod parser;
mod plugin;
mod query;
mod recovery;
mod symbol;
pub mod text;
mod walk;

#[doc(hidden)]
pub use bindings::generated;
pub use bindings::{ModuleFiles, ModuleQuery, NameRules, ParseError, Role, SymbolKind};
pub use facts::{Facts, RenamedUse, TextRegions};
pub use grammar::{Grammar, leave_unchanged};
pub use links::{Binding, ExtraUse, Import, Links, Value};
pub use modules::{folder_of, is_within, join_path, prefer_own_repository};
pub use parser::beyond_limits;
pub use plugin::{Language, Plugin, Source};
pub use query::{QueryGrammar, describe_tree};
pub use symbol::Symbol;
pub use tree_sitter::{self, Node, Tree};
pub use walk::{Definition, TreeWalker, VisitedNode, first_child, last_child, named_children};
