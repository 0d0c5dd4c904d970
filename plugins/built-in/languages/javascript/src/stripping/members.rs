//! Parses the members of an object type, an interface or a declared class.

use language_kit::{Symbol, SymbolKind};

use super::type_parser::TypeParser;
use crate::tokens::{self, Token, TokenKind};

const MEMBER_MODIFIERS: &str = "+ - abstract get proto readonly set static";

impl<'a> TypeParser<'a> {
    /// Consumes `{…}`, or Flow's `{|…|}`.
    pub fn object(&mut self) -> Option<()> {
        self.expect("{")?;
        if self.accept("|") {
            self.members()?;
            self.expect("|")?;
        } else {
            self.members()?;
        }
        self.expect("}")
    }

    fn members(&mut self) -> Option<()> {
        // The members of a member's own type are no symbols.
        let parent = self.member_parent.take();
        while !self.token.is_one_of("} |") {
            self.member(parent)?;
            let is_ended = self.accept(", ;") || self.is_at_line_start();
            if !is_ended && !self.token.is_one_of("} |") {
                return None;
            }
        }
        self.member_parent = parent;
        Some(())
    }

    fn member(&mut self, parent: Option<u32>) -> Option<()> {
        if self.accept("...") {
            if self.token.is_one_of("} | , ;") {
                return Some(());
            }
            return self.any_type();
        }

        let start = self.token.start;
        while self.token.is_one_of(MEMBER_MODIFIERS) && !self.peek().is_one_of(": ? ( < , ; }") {
            self.advance();
        }
        let mut name = None;
        if self.token.is("[") {
            let mut key = self.token;
            self.list("[", "]")?;
            // `[Symbol.iterator]()` is a method, but the index in `[string]: T` names nothing.
            if self.token.is_one_of("( <") {
                key.end = self.end;
                name = Some(key);
            }
        } else if self.token.is_one_of("new static") && self.peek().is_one_of("( <") {
            self.advance();
        } else if !self.token.is_one_of("( <") {
            name = Some(self.member_name()?);
        }
        self.accept("+ -");
        self.accept("?");

        let is_method = self.token.is_one_of("( <");
        if is_method {
            self.parameters()?;
        }
        if self.accept(":") {
            self.any_type()?;
        }
        if let Some(name) = name
            && let Some(parent) = parent
        {
            self.define_member(parent, name, start, is_method);
        }
        Some(())
    }

    fn member_name(&mut self) -> Option<Token<'a>> {
        // Flow writes `@@iterator` for `[Symbol.iterator]`.
        while self.accept("@ #") {}
        match self.token.kind {
            TokenKind::String => Some(self.string()),
            TokenKind::Number => Some(self.advance()),
            _ => self.name(),
        }
    }

    fn define_member(&mut self, parent: u32, name: Token, start: usize, is_method: bool) {
        let is_in_class = self.facts.symbols[parent as usize].kind == SymbolKind::Class;
        let kind = if is_method && is_in_class && name.is("constructor") {
            SymbolKind::Constructor
        } else if is_method {
            SymbolKind::Method
        } else if is_in_class {
            SymbolKind::Field
        } else {
            SymbolKind::Property
        };
        if name.range_without_quotes().is_empty() {
            return;
        }
        let mut symbol = self.symbol_since(start, kind, name);
        symbol.parent = Some(parent);
        self.facts.symbols.push(symbol);
    }

    /// Returns a symbol that spans from `start` to the last consumed token.
    pub fn symbol_since(&self, start: usize, kind: SymbolKind, name: Token) -> Symbol {
        let name_range = name.range_without_quotes();
        let since_name = self.text_since(name_range.start);
        let signature_end = if kind.is_callable() {
            self.end
        } else {
            name_range.start + tokens::line_length(since_name)
        };
        let name_text = &since_name[..name_range.len()];
        let whole = start..self.end;
        let mut symbol = Symbol::new(kind, name_text, name_range.start, whole, signature_end);
        symbol.is_declaration = kind.is_callable();
        symbol
    }
}
