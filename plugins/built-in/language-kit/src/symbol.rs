//! `Symbol`: one definition in a file.

use std::ops::Range;

use crate::SymbolKind;

/// One definition or declaration. Ranges count bytes in the file's text.
pub struct Symbol {
    /// Usually the text at `name_range`, but a language may supply another.
    pub name: String,
    pub name_range: Range<usize>,
    pub kind: SymbolKind,
    /// The symbol that this symbol is written in, as a position in the file's list of symbols. A
    /// parent always comes before its children.
    pub parent: Option<u32>,
    /// The qualifiers that the definition itself spells out, outermost first: the `A` of
    /// `void A::b()`, or the receiver of a Go method.
    pub owners: Vec<String>,
    /// Whether the symbol's body is elsewhere.
    pub is_declaration: bool,
    /// The range of the whole definition, with its decorators.
    pub whole: Range<usize>,
    pub signature: Range<usize>,
    /// The signature to show, if the text at `signature` will not do.
    pub signature_text: Option<String>,
    /// The doc comment. If this is `None`, any comments directly above `whole` become it.
    pub doc: Option<Range<usize>>,
}

impl Symbol {
    /// Creates a symbol without a parent. Its signature is the part of `whole` before
    /// `signature_end`.
    pub fn new(
        kind: SymbolKind,
        name: &[u8],
        name_offset: usize,
        whole: Range<usize>,
        signature_end: usize,
    ) -> Self {
        Self {
            name: String::from_utf8_lossy(name).into(),
            name_range: name_offset..name_offset + name.len(),
            kind,
            parent: None,
            owners: Vec::new(),
            is_declaration: false,
            signature: whole.start..signature_end,
            signature_text: None,
            whole,
            doc: None,
        }
    }
}

impl SymbolKind {
    pub fn is_callable(self) -> bool {
        matches!(
            self,
            Self::Function | Self::Method | Self::Constructor | Self::MacroFunction
        )
    }

    /// Returns whether a function directly inside a symbol of this kind is a method.
    pub fn has_methods(self) -> bool {
        matches!(
            self,
            Self::Class
                | Self::Struct
                | Self::Union
                | Self::Enum
                | Self::Interface
                | Self::Trait
                | Self::Object
                | Self::Impl
                | Self::Extension
        )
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
