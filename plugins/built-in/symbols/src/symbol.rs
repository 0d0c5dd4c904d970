//! What the index knows of a definition. Positions are byte offsets in the file's text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The index stores a kind by its position here, so a new one goes last.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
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
    /// A C function whose head is a call of a macro, such as `TEST(a, b) { … }`. It has the macro's name.
    MacroFunction,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Class => "class",
            Kind::Struct => "struct",
            Kind::Union => "union",
            Kind::Enum => "enum",
            Kind::Interface => "interface",
            Kind::Trait => "trait",
            Kind::Type => "type",
            Kind::Function | Kind::MacroFunction => "function",
            Kind::Method => "method",
            Kind::Constructor => "constructor",
            Kind::Macro => "macro",
            Kind::Module => "module",
            Kind::Namespace => "namespace",
            Kind::Constant => "constant",
            Kind::Variable => "variable",
            Kind::Field => "field",
            Kind::Property => "property",
            Kind::Variant => "variant",
            Kind::Impl => "impl",
        }
    }

    pub fn is_callable(self) -> bool {
        matches!(
            self,
            Kind::Function | Kind::Method | Kind::Constructor | Kind::MacroFunction
        )
    }

    /// Whether a function directly inside it is a method.
    pub fn has_methods(self) -> bool {
        use Kind::*;
        matches!(
            self,
            Class | Struct | Union | Enum | Interface | Trait | Impl
        )
    }

    pub fn is_data(self) -> bool {
        matches!(
            self,
            Kind::Constant | Kind::Variable | Kind::Field | Kind::Property | Kind::Variant
        )
    }

    /// Whether the symbol's name is defined elsewhere, so that it counts as a use here.
    pub fn borrows_its_name(self) -> bool {
        matches!(self, Kind::Impl | Kind::MacroFunction)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: Kind,
    /// The symbol that it is written in, by its position in the file's list. That always comes before it.
    pub parent: Option<u32>,
    /// What the definition itself says that it belongs to: the `A` of `void A::b()`, or a Go receiver.
    pub owners: Vec<String>,
    /// Its body is elsewhere.
    pub is_declaration: bool,
    pub name_offset: u32,
    /// All of it, with its decorators.
    pub whole: Range<u32>,
    pub signature: Range<u32>,
}

impl Symbol {
    /// A symbol that was found without a syntax tree, and so is in no other.
    pub fn alone(
        kind: Kind,
        name: &[u8],
        name_offset: u32,
        whole: Range<u32>,
        signature_end: u32,
    ) -> Self {
        let (name, signature) = (
            String::from_utf8_lossy(name).into(),
            whole.start..signature_end,
        );
        Self {
            name,
            kind,
            parent: None,
            owners: Vec::new(),
            is_declaration: false,
            name_offset,
            whole,
            signature,
        }
    }
}

/// A deeper symbol is given its innermost containers only, so that nesting cannot make answers quadratic.
const MAX_DEPTH: usize = 32;

/// The symbols that `symbol` is written in, innermost first. `all` are those of its file.
pub fn ancestors<'a>(all: &'a [Symbol], symbol: &Symbol) -> impl Iterator<Item = &'a Symbol> {
    let parent = |symbol: &Symbol| all.get(symbol.parent? as usize);
    std::iter::successors(parent(symbol), move |symbol| parent(symbol)).take(MAX_DEPTH)
}

/// The names that qualify `symbol`, outermost first.
pub fn containers<'a>(all: &'a [Symbol], symbol: &'a Symbol) -> Vec<&'a str> {
    let above = ancestors(all, symbol)
        .flat_map(|outer| [&outer.name].into_iter().chain(outer.owners.iter().rev()));
    let mut names = Vec::from_iter(symbol.owners.iter().rev().chain(above).map(String::as_str));
    // `typedef struct point {…} point` is two symbols, one inside the other.
    names.dedup();
    names.reverse();
    names
}

/// The innermost of a file's symbols that covers this offset. A function goes before a variable of its own.
pub fn enclosing(all: &[Symbol], offset: u32) -> Option<&Symbol> {
    let begun = &all[..all.partition_point(|symbol| symbol.whole.start <= offset)];
    let around = || {
        begun
            .iter()
            .rev()
            .filter(|symbol| symbol.whole.contains(&offset))
    };
    around()
        .find(|symbol| !symbol.kind.is_data())
        .filter(|symbol| symbol.kind.is_callable())
        .or_else(|| around().next())
}
