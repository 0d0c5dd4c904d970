//! `Symbol`, the stored form of a definition, and how a file's symbols nest.

use std::ops::Range;

use guest::facts::DefinitionKind;
use serde::{Deserialize, Serialize};

use crate::index::StoredSymbol;

/// The most symbols that `ancestors` returns. The outer ones are left out, so that deep nesting
/// cannot make the size of an answer quadratic.
pub const MAX_ANCESTORS: usize = 32;

/// What a symbol defines. The index stores a variant by its position, so a new variant goes last.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum SymbolKind {
    Class,
    Struct,
    Union,
    Enum,
    Interface,
    Trait,
    Type,
    Function,
    Method,
    Constructor,
    Macro,
    Module,
    Namespace,
    Constant,
    Variable,
    Field,
    Property,
    Variant,
    /// A Rust `impl` block. It holds methods, and defines no name.
    Impl,
    /// A C function whose head is a call of a macro, such as `TEST(a, b) { … }`. It has the macro's
    /// name.
    MacroFunction,
    Object,
    Component,
    /// Like `Impl`, in Swift and other languages.
    Extension,
    /// A new name that an import or export gives to something. It is not in the file's outline.
    Alias,
}

impl From<DefinitionKind> for SymbolKind {
    fn from(kind: DefinitionKind) -> Self {
        match kind {
            DefinitionKind::Class => Self::Class,
            DefinitionKind::Struct => Self::Struct,
            DefinitionKind::Union => Self::Union,
            DefinitionKind::Enum => Self::Enum,
            DefinitionKind::Interface => Self::Interface,
            DefinitionKind::Trait => Self::Trait,
            DefinitionKind::Type => Self::Type,
            DefinitionKind::Function => Self::Function,
            DefinitionKind::Method => Self::Method,
            DefinitionKind::Constructor => Self::Constructor,
            DefinitionKind::Macro => Self::Macro,
            DefinitionKind::Module => Self::Module,
            DefinitionKind::Namespace => Self::Namespace,
            DefinitionKind::Constant => Self::Constant,
            DefinitionKind::Variable => Self::Variable,
            DefinitionKind::Field => Self::Field,
            DefinitionKind::Property => Self::Property,
            DefinitionKind::Variant => Self::Variant,
            DefinitionKind::Object => Self::Object,
            DefinitionKind::Component => Self::Component,
            DefinitionKind::Impl => Self::Impl,
            DefinitionKind::Extension => Self::Extension,
            DefinitionKind::MacroFunction => Self::MacroFunction,
        }
    }
}

impl SymbolKind {
    /// Returns the word that answers show for this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::Class => "class",
            Self::Struct => "struct",
            Self::Union => "union",
            Self::Enum => "enum",
            Self::Interface => "interface",
            Self::Trait => "trait",
            Self::Type => "type",
            Self::Function | Self::MacroFunction => "function",
            Self::Method => "method",
            Self::Constructor => "constructor",
            Self::Macro => "macro",
            Self::Module => "module",
            Self::Namespace => "namespace",
            Self::Constant => "constant",
            Self::Variable => "variable",
            Self::Field => "field",
            Self::Property => "property",
            Self::Variant => "variant",
            Self::Impl => "impl",
            Self::Object => "object",
            Self::Component => "component",
            Self::Extension => "extension",
            Self::Alias => "alias",
        }
    }

    pub fn is_callable(self) -> bool {
        matches!(
            self,
            Self::Function | Self::Method | Self::Constructor | Self::MacroFunction
        )
    }

    /// Returns whether a symbol of this kind is a type, or a block that adds members to one.
    pub fn has_members(self) -> bool {
        use SymbolKind::*;
        matches!(
            self,
            Class | Struct | Union | Enum | Interface | Trait | Type | Object
        ) || self.extends_type()
    }

    pub fn extends_type(self) -> bool {
        matches!(self, Self::Impl | Self::Extension)
    }

    /// Returns whether another type can have a symbol of this kind as its base. A Ruby module can be one.
    pub fn can_be_extended(self) -> bool {
        use SymbolKind::*;
        matches!(self, Class | Struct | Interface | Trait | Type | Module)
    }

    pub fn is_type_or_module(self) -> bool {
        let is_module = matches!(self, Self::Module | Self::Namespace | Self::Component);
        is_module || (self.has_members() && !self.extends_type())
    }

    pub fn is_member(self) -> bool {
        matches!(self, Self::Method | Self::Field | Self::Property)
    }

    /// Returns whether a symbol of this kind is a value, rather than a function, a type or a
    /// module.
    pub fn is_data(self) -> bool {
        matches!(
            self,
            Self::Constant | Self::Variable | Self::Field | Self::Property | Self::Variant
        )
    }

    /// Returns whether a symbol of this kind defines its name. If not, the name is defined
    /// elsewhere, and counts as a use here.
    pub fn defines_name(self) -> bool {
        !matches!(self, Self::Impl | Self::Extension | Self::MacroFunction)
    }
}

/// The symbols of one file, and what decides which other files see them.
#[derive(Default, Serialize, Deserialize)]
pub struct FileSymbols {
    /// The languages of one family can use each other's names. Empty if the language does not say.
    pub family: String,
    pub package: String,
    /// Sorted by their start, except that the aliases come last.
    pub symbols: Vec<Symbol>,
}

/// One definition or declaration in a file. Offsets and ranges count bytes in the file's text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "StoredSymbol", into = "StoredSymbol")]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// The symbol that this symbol is written in, as a position in the file's list of symbols.
    pub parent: Option<u32>,
    /// The qualifiers that the definition itself spells out, outermost first: the `A` of
    /// `void A::b()`, or the receiver of a Go method.
    pub owners: Vec<String>,
    /// Whether the symbol's body is elsewhere.
    pub is_declaration: bool,
    /// Whether no other file can use the symbol.
    pub is_private: bool,
    pub name_offset: u32,
    /// The range of the whole definition, with its decorators.
    pub whole: Range<u32>,
    pub signature: Range<u32>,
    /// `None` for most symbols, which then take little room.
    pub details: Option<Box<SymbolDetails>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SymbolDetails {
    /// The doc comment, which lies before `Symbol::whole` or inside it.
    pub doc: Option<Range<u32>>,
    /// The signature to show, if the language has supplied one.
    pub signature_text: Option<String>,
}

impl Symbol {
    /// Returns about how much memory the symbol takes, with its strings.
    pub fn memory_bytes(&self) -> usize {
        let mut bytes = size_of::<Self>() + self.name.len();
        for owner in &self.owners {
            bytes += size_of::<String>() + owner.len();
        }
        bytes + self.signature_text().map_or(0, str::len)
    }

    pub fn doc(&self) -> Option<Range<u32>> {
        self.details.as_ref()?.doc.clone()
    }

    pub fn signature_text(&self) -> Option<&str> {
        self.details.as_ref()?.signature_text.as_deref()
    }
}

/// Returns the symbols that a file's outline has: all but the aliases, which come last.
pub fn without_aliases(file_symbols: &[Symbol]) -> &[Symbol] {
    let count = file_symbols.partition_point(|symbol| symbol.kind != SymbolKind::Alias);
    &file_symbols[..count]
}

fn parent_of<'a>(file_symbols: &'a [Symbol], symbol: &Symbol) -> Option<&'a Symbol> {
    let position = symbol.parent?;
    file_symbols.get(position as usize)
}

/// Returns the symbols that `symbol` is written in, innermost first.
pub fn ancestors<'a>(
    file_symbols: &'a [Symbol],
    symbol: &Symbol,
) -> impl Iterator<Item = &'a Symbol> {
    let parent = parent_of(file_symbols, symbol);
    std::iter::successors(parent, move |ancestor| parent_of(file_symbols, ancestor))
        .take(MAX_ANCESTORS)
}

/// Returns the names that qualify `symbol`, outermost first: each ancestor's `owners` and name, and
/// then `symbol.owners`.
pub fn container_names<'a>(file_symbols: &'a [Symbol], symbol: &'a Symbol) -> Vec<&'a str> {
    // The names are collected innermost first, and then reversed.
    let mut names: Vec<&str> = symbol.owners.iter().rev().map(String::as_str).collect();
    for ancestor in ancestors(file_symbols, symbol) {
        names.push(&ancestor.name);
        names.extend(ancestor.owners.iter().rev().map(String::as_str));
    }

    // `typedef struct point {…} point` is two symbols with the same name, one inside the other.
    // Keep the name once, so that a field is `point.x` and not `point.point.x`.
    names.dedup();
    names.reverse();
    names
}

/// Returns the symbol's name after its `container_names`, joined by dots, such as `Cart.total`.
pub fn full_name(file_symbols: &[Symbol], symbol: &Symbol) -> String {
    let mut names = container_names(file_symbols, symbol);
    names.push(&symbol.name);
    names.join(".")
}

/// Returns the innermost symbol that covers `offset`, except that a function is preferred to a
/// variable inside that function: for `fn f() { const A: u8 = g(); }`, the call of `g` is in `f`.
pub fn enclosing_symbol(file_symbols: &[Symbol], offset: u32) -> Option<&Symbol> {
    let file_symbols = without_aliases(file_symbols);
    // The symbols are sorted by their start, so the last one that covers `offset` is innermost.
    let started_count = file_symbols.partition_point(|symbol| symbol.whole.start <= offset);
    let started = &file_symbols[..started_count];

    let innermost_non_data = started
        .iter()
        .rfind(|symbol| symbol.whole.contains(&offset) && !symbol.kind.is_data());
    if let Some(symbol) = innermost_non_data
        && symbol.kind.is_callable()
    {
        return Some(symbol);
    }
    started
        .iter()
        .rfind(|symbol| symbol.whole.contains(&offset))
}
