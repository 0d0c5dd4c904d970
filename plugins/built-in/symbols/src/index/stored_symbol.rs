//! The form in which the index stores a [`Symbol`]. Its offsets are distances from the name, which take one
//! byte where an offset in the file takes three.

use serde::{Deserialize, Serialize};

use crate::symbol::{Symbol, SymbolDetails, SymbolKind};

const IS_DECLARATION: u8 = 1;
const IS_PRIVATE: u8 = 2;

/// The distances wrap around, since a language may put a name outside its definition.
#[derive(Serialize, Deserialize)]
pub struct StoredSymbol {
    name: String,
    kind: SymbolKind,
    parent: Option<u32>,
    owners: Vec<String>,
    flags: u8,
    name_offset: u32,
    whole_before_name: u32,
    whole_after_name: u32,
    signature_before_name: u32,
    signature_after_name: u32,
    details: Option<Box<SymbolDetails>>,
}

impl From<Symbol> for StoredSymbol {
    fn from(symbol: Symbol) -> Self {
        let name_offset = symbol.name_offset;
        let mut flags = 0;
        if symbol.is_declaration {
            flags |= IS_DECLARATION;
        }
        if symbol.is_private {
            flags |= IS_PRIVATE;
        }
        Self {
            name: symbol.name,
            kind: symbol.kind,
            parent: symbol.parent,
            owners: symbol.owners,
            flags,
            name_offset,
            whole_before_name: name_offset.wrapping_sub(symbol.whole.start),
            whole_after_name: symbol.whole.end.wrapping_sub(name_offset),
            signature_before_name: name_offset.wrapping_sub(symbol.signature.start),
            signature_after_name: symbol.signature.end.wrapping_sub(name_offset),
            details: symbol.details,
        }
    }
}

impl From<StoredSymbol> for Symbol {
    fn from(stored: StoredSymbol) -> Self {
        let name_offset = stored.name_offset;
        let around_name =
            |before, after| name_offset.wrapping_sub(before)..name_offset.wrapping_add(after);
        Self {
            name: stored.name,
            kind: stored.kind,
            parent: stored.parent,
            owners: stored.owners,
            is_declaration: stored.flags & IS_DECLARATION != 0,
            is_private: stored.flags & IS_PRIVATE != 0,
            name_offset,
            whole: around_name(stored.whole_before_name, stored.whole_after_name),
            signature: around_name(stored.signature_before_name, stored.signature_after_name),
            details: stored.details,
        }
    }
}
