//! Parses the statements that consist only of types: aliases, interfaces and Flow's `declare`.

use language_kit::SymbolKind;

use super::type_parser::TypeParser;
use crate::script::Dialect;
use crate::tokens::TokenKind;

/// The words that such a statement can begin with.
pub const FIRST_WORDS: &str = "declare export interface opaque type";

impl TypeParser<'_> {
    pub fn declaration(&mut self, dialect: Dialect) -> Option<()> {
        let start = self.token.start;
        self.accept("export");
        // TypeScript's `declare` has the syntax of ordinary code, which the grammar knows.
        let is_flow_declare = self.accept("declare") && dialect == Dialect::JavaScript;
        self.accept("export");
        let is_default = self.accept("default");
        self.accept("opaque");
        self.accept("async");

        let kind = match self.token.text {
            b"type" => Some(SymbolKind::Type),
            b"interface" => Some(SymbolKind::Interface),
            _ if !is_flow_declare => return None,
            b"class" => Some(SymbolKind::Class),
            b"function" | b"component" | b"hook" => Some(SymbolKind::Function),
            b"const" => Some(SymbolKind::Constant),
            b"let" | b"var" => Some(SymbolKind::Variable),
            _ => None,
        };
        if let Some(kind) = kind {
            self.advance();
            self.named_declaration(start, kind, is_flow_declare)?;
        } else if is_default {
            self.any_type()?;
        } else {
            for text in ["module", ".", "exports", ":"] {
                self.expect(text)?;
            }
            self.any_type()?;
        }

        let has_braces = matches!(kind, Some(SymbolKind::Class | SymbolKind::Interface));
        let is_last = self.token.is("}") || self.token.kind == TokenKind::Boundary;
        let has_semicolon = self.text_since(start).ends_with(b";") || self.accept(";");
        if has_braces || has_semicolon || is_last || self.is_at_line_start() {
            return Some(());
        }
        None
    }

    /// Consumes what follows the keyword, and defines the symbol, which begins at `start`.
    fn named_declaration(
        &mut self,
        start: usize,
        kind: SymbolKind,
        is_flow_declare: bool,
    ) -> Option<()> {
        if self.is_at_line_start() {
            return None;
        }
        let name = self.name()?;
        // A parent must come before its members, so the symbol is added before its end is known.
        let position = self.facts.symbols.len();
        self.facts
            .symbols
            .push(self.symbol_since(start, kind, name));
        if self.token.is("<") {
            self.list("<", ">")?;
        }

        let mut body_start = None;
        match kind {
            SymbolKind::Class | SymbolKind::Interface => {
                self.member_parent = Some(position as u32);
                while self.accept("extends implements mixins ,") {
                    self.operand()?;
                }
                body_start = Some(self.token.start);
                self.object()?;
            }
            SymbolKind::Function => self.function_signature()?,
            _ => {
                if self.accept(":") {
                    self.any_type()?;
                }
                if self.accept("=") {
                    self.member_parent = Some(position as u32);
                    self.any_type()?;
                } else if !is_flow_declare {
                    return None;
                }
            }
        }

        if body_start.is_none() {
            self.accept(";");
        }
        let mut symbol = self.symbol_since(start, kind, name);
        if let Some(body_start) = body_start {
            symbol.signature.end = body_start;
        }
        self.facts.symbols[position] = symbol;
        Some(())
    }

    fn function_signature(&mut self) -> Option<()> {
        self.parameters()?;
        if self.token.is("renders") {
            return self.renders_clause();
        }
        if self.accept(":") {
            self.any_type()?;
        }
        Some(())
    }
}
