//! Parses one type of Flow or TypeScript by recursive descent, and collects its facts.
//!
//! Each method that returns `Option<()>` consumes one construct, or returns `None` if the text is
//! something else. After that, the facts are of no use.

use language_kit::Facts;

use crate::tokens::{self, Token, TokenKind};

/// Deeper types are left to the grammar, so that the stack cannot overflow.
const MAX_DEPTH: usize = 100;
const TYPE_OPERATORS: &str =
    "abstract asserts implies infer keyof new readonly renders typeof unique";
const BUILT_IN_TYPES: &str =
    "any boolean false never null number object string symbol this true undefined unknown void";
/// A type that runs into one of these has been left unfinished.
const STATEMENT_KEYWORDS: &str = "class const enum export for function if let return var while";

pub struct TypeParser<'a> {
    text: &'a [u8],
    /// The token to consume next.
    pub token: Token<'a>,
    /// The end of the last consumed token.
    pub end: usize,
    pub facts: Facts,
    /// The position in `facts.symbols` of the parent for an object type's members. Without one,
    /// the members are no symbols.
    pub member_parent: Option<u32>,
    depth: usize,
}

impl<'a> TypeParser<'a> {
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        let token = tokens::code_token_at(text, offset);
        Self {
            text,
            token,
            end: token.start,
            facts: Facts::default(),
            member_parent: None,
            depth: 0,
        }
    }

    /// Consumes a token, and records the comments before it.
    pub fn advance(&mut self) -> Token<'a> {
        let mut skipped = tokens::token_at(self.text, self.end);
        while skipped.kind == TokenKind::Comment {
            self.facts.regions.comments.push(skipped.range());
            skipped = tokens::token_at(self.text, skipped.end);
        }
        let consumed = self.token;
        self.end = consumed.end;
        self.token = self.peek();
        consumed
    }

    /// Returns the token after `self.token`.
    pub fn peek(&self) -> Token<'a> {
        tokens::code_token_at(self.text, self.token.end)
    }

    /// Consumes the token if it is in the list, which is separated by spaces.
    pub fn accept(&mut self, list: &str) -> bool {
        let is_match = self.token.is_one_of(list);
        if is_match {
            self.advance();
        }
        is_match
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        if self.accept(text) { Some(()) } else { None }
    }

    pub fn is_at_line_start(&self) -> bool {
        self.text[self.end..self.token.start].contains(&b'\n')
    }

    pub fn text_since(&self, start: usize) -> &'a [u8] {
        &self.text[start..self.end]
    }

    /// Consumes a word, and records it as a use.
    pub fn name(&mut self) -> Option<Token<'a>> {
        if self.token.kind != TokenKind::Word {
            return None;
        }
        self.facts.uses.push(self.token.range());
        Some(self.advance())
    }

    pub fn string(&mut self) -> Token<'a> {
        let content = self.token.range_without_quotes();
        self.facts.regions.strings.push(content);
        self.advance()
    }

    pub fn any_type(&mut self) -> Option<()> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        self.union()?;
        // The parameters of a function type have been consumed as if they were a type. That also
        // covers Flow's `string => void`.
        if self.accept("=>") {
            self.any_type()?;
        } else if !self.is_at_line_start() && self.accept("extends") {
            self.any_type()?;
            if self.accept("?") {
                self.any_type()?;
                self.expect(":")?;
                self.any_type()?;
            }
        }
        self.depth -= 1;
        Some(())
    }

    /// Consumes a type up to any `=>` or `extends`. The `is` of a type guard counts as an operator.
    pub fn union(&mut self) -> Option<()> {
        self.accept("| &");
        loop {
            self.operand()?;
            // `|}` closes an exact object type of Flow.
            let is_operator = self.token.is_one_of("| &") && !self.peek().is("}");
            let is_guard = self.token.is("is") && !self.is_at_line_start();
            if !is_operator && !is_guard {
                return Some(());
            }
            self.advance();
            if is_guard {
                self.accept("|");
            }
        }
    }

    /// Consumes a type without binary operators, such as `?keyof A.B<C>[]`.
    pub fn operand(&mut self) -> Option<()> {
        while self.token.is_one_of("? ?? -") || self.is_at_type_operator() {
            self.advance();
        }
        self.primary()?;
        loop {
            if self.accept(".") {
                self.accept("#");
                // The digits after the point of a number are a token of their own.
                if self.name().is_none() {
                    self.number()?;
                }
            } else if self.is_at_line_start() {
                return Some(());
            } else if self.token.is("<") {
                self.list("<", ">")?;
            } else if self.accept("?.") || self.token.is("[") {
                self.list("[", "]")?;
            } else {
                return Some(());
            }
        }
    }

    /// Returns whether the token is a word such as `keyof`, and not a name with that spelling.
    fn is_at_type_operator(&self) -> bool {
        if !self.token.is_one_of(TYPE_OPERATORS) {
            return false;
        }
        let next = self.peek();
        next.kind == TokenKind::Word || next.is_one_of("( [ { <")
    }

    pub fn number(&mut self) -> Option<()> {
        if self.token.kind != TokenKind::Number {
            return None;
        }
        self.advance();
        Some(())
    }

    fn primary(&mut self) -> Option<()> {
        match self.token.text {
            b"{" => self.object(),
            b"[" => self.list("[", "]"),
            b"(" | b"<" => self.parameters(),
            b"`" => self.template(),
            b"*" => self.expect("*"),
            b"import" | b"component" | b"hook" if self.peek().is("(") => {
                self.advance();
                self.parameters()?;
                if self.token.is("renders") {
                    self.renders_clause()?;
                }
                Some(())
            }
            b"interface" if self.peek().is("{") => {
                self.advance();
                self.object()
            }
            _ if self.token.kind == TokenKind::String => {
                self.string();
                Some(())
            }
            _ if self.token.kind == TokenKind::Number => self.number(),
            _ if self.token.is_one_of(STATEMENT_KEYWORDS) => None,
            _ => {
                if !self.accept(BUILT_IN_TYPES) {
                    self.name()?;
                }
                Some(())
            }
        }
    }

    /// Consumes what a component of Flow has in place of a return type.
    pub fn renders_clause(&mut self) -> Option<()> {
        self.expect("renders")?;
        self.accept("? *");
        self.any_type()
    }

    /// Returns whether the token begins parameters that cannot be a type in parentheses.
    pub fn is_at_named_parameters(&self) -> bool {
        let first = self.peek();
        let second = tokens::code_token_at(self.text, first.end);
        let has_label = first.kind == TokenKind::Word && second.is_one_of(": ? ,");
        self.token.is("<") || (self.token.is("(") && (has_label || first.is_one_of(") ...")))
    }

    /// Consumes `<T>(a: T)`, with or without the type parameters.
    pub fn parameters(&mut self) -> Option<()> {
        if self.token.is("<") {
            self.list("<", ">")?;
        }
        self.list("(", ")")
    }

    /// Consumes parameters, type parameters, type arguments, a tuple or an index.
    pub fn list(&mut self, opening: &str, closing: &str) -> Option<()> {
        self.expect(opening)?;
        while !self.accept(closing) {
            self.list_element()?;
            if !self.token.is(closing) {
                self.expect(",")?;
            }
        }
        Some(())
    }

    /// Consumes an element such as `A`, `...rest?: A`, `out T extends A = B` or `K in A as B`.
    fn list_element(&mut self) -> Option<()> {
        if self.accept("...") && self.token.is("]") {
            return Some(());
        }
        while self.token.is_one_of("+ - const in out") && self.peek().kind == TokenKind::Word {
            self.advance();
        }

        let symbol_count = self.facts.symbols.len();
        // A label is a name even if it is spelled like a built-in type.
        let is_label = self.token.kind == TokenKind::Word && self.peek().is_one_of(": ?");
        if is_label {
            self.name()?;
        } else {
            self.any_type()?;
        }
        self.accept("?");
        if self.token.is(":") {
            // What looked like an object type was the pattern of a parameter.
            self.facts.symbols.truncate(symbol_count);
        }
        while self.accept(": = in as extends") {
            self.any_type()?;
        }
        Some(())
    }

    fn template(&mut self) -> Option<()> {
        loop {
            // The token is the opening backtick, or the `}` of a substitution.
            let part = tokens::template_text_at(self.text, self.token.end);
            self.facts.regions.strings.push(part.range);
            self.token.end = part.next_offset;
            self.advance();
            if !part.opens_substitution {
                return if self.end < self.text.len() {
                    Some(())
                } else {
                    None
                };
            }
            self.any_type()?;
            if !self.token.is("}") {
                return None;
            }
        }
    }
}
