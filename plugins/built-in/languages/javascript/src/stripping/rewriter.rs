//! Overwrites what the grammar cannot parse, and keeps its facts.
//!
//! Each `strip_…` method returns the end of what it has parsed. It returns `None`, and changes
//! nothing, if the text at the offset is something else.

use language_kit::{Facts, text};

use super::Stripped;
use super::type_parser::TypeParser;
use crate::script::Dialect;
use crate::tokens::{self, Token, TokenKind};

/// Stands in for a type. A number is a valid type, and is not a use.
const PLACEHOLDER_TYPE: u8 = b'0';
/// Keeps apart the statements around a declaration. A lone `;` would join the earlier statement.
const PLACEHOLDER_STATEMENT: &[u8] = b"0;";
/// Replaces the `hook useName` of Flow, whose keyword alone is too short to be overwritten.
const HOOK_REPLACEMENT: &[u8] = b"function _";

#[derive(Clone, Copy)]
pub enum TypeEnd {
    Anywhere,
    /// The type is the return type of an arrow function, whose `=>` is not part of it.
    BeforeArrow,
}

pub struct Rewriter<'a> {
    text: &'a [u8],
    pub stripped: Stripped,
    /// Where the last failed parse stopped. No parse starts before it, so the time stays linear.
    failure_offset: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text,
            stripped: Stripped {
                text: text.to_vec(),
                facts: Facts::default(),
                hook_names: Vec::new(),
            },
            failure_offset: 0,
        }
    }

    pub fn strip_type(&mut self, offset: usize, type_end: TypeEnd) -> Option<usize> {
        let first = tokens::code_token_at(self.text, offset);
        let parser = self.parse(offset, |parser| match type_end {
            TypeEnd::Anywhere => parser.any_type(),
            TypeEnd::BeforeArrow => arrow_return_type(parser),
        })?;
        // The grammar knows any type of one token, and the `b` of `import {a as b}` must stay.
        if parser.end == first.end {
            return Some(first.end);
        }
        let end = self.blank(first.start, parser);
        // At the end, the placeholder keeps the extent of a symbol that ends with the type.
        self.stripped.text[end - 1] = PLACEHOLDER_TYPE;
        Some(end)
    }

    /// Strips a type together with the colon before it.
    pub fn strip_annotation(&mut self, colon_start: usize) -> Option<usize> {
        let parser = self.parse(colon_start, |parser| {
            parser.expect(":")?;
            parser.any_type()
        })?;
        Some(self.blank(colon_start, parser))
    }

    /// Strips `<…>` if `fits_before` accepts the token after it.
    pub fn strip_type_list(
        &mut self,
        start: usize,
        fits_before: impl Fn(Token) -> bool,
    ) -> Option<usize> {
        let parser = self.parse(start, |parser| parser.list("<", ">"))?;
        if !fits_before(parser.token) {
            self.failure_offset = parser.end;
            return None;
        }
        Some(self.blank(start, parser))
    }

    pub fn strip_declaration(&mut self, start: usize, dialect: Dialect) -> Option<usize> {
        let parser = self.parse(start, |parser| parser.declaration(dialect))?;
        let end = self.blank(start, parser);
        self.stripped.text[start..][..PLACEHOLDER_STATEMENT.len()]
            .copy_from_slice(PLACEHOLDER_STATEMENT);
        Some(end)
    }

    pub fn strip_renders_clause(&mut self, start: usize) -> Option<usize> {
        let parser = self.parse(start, TypeParser::renders_clause)?;
        Some(self.blank(start, parser))
    }

    /// Runs `rule` at `offset`, and returns the parser if it has succeeded.
    fn parse(
        &mut self,
        offset: usize,
        rule: impl FnOnce(&mut TypeParser<'a>) -> Option<()>,
    ) -> Option<TypeParser<'a>> {
        if offset < self.failure_offset {
            return None;
        }
        let mut parser = TypeParser::new(self.text, offset);
        if rule(&mut parser).is_none() {
            self.failure_offset = parser.token.start;
            return None;
        }
        Some(parser)
    }

    /// Blanks what the parser has consumed, and returns the end of that.
    fn blank(&mut self, start: usize, parser: TypeParser) -> usize {
        // Line breaks go too, or the grammar would end a statement at one of them.
        self.stripped.text[start..parser.end].fill(b' ');
        self.stripped.facts.append(parser.facts);
        parser.end
    }

    /// Replaces a token with a text that is no longer than it.
    pub fn overwrite(&mut self, token: Token, replacement: &str) {
        let bytes = &mut self.stripped.text[token.range()];
        text::blank(bytes);
        bytes[..replacement.len()].copy_from_slice(replacement.as_bytes());
    }

    /// Replaces a word that the grammar does not know in this place.
    pub fn replace_unknown_word(&mut self, previous: Token, word: Token, next: Token) {
        let is_before_name = next.kind == TokenKind::Word;
        match word.text {
            b"type" if previous.is("export") && next.is("*") => self.overwrite(word, ""),
            b"declare" if next.is("export") => self.overwrite(word, ""),
            // The grammar takes these for keywords wherever a keyword could stand.
            b"abstract" | b"accessor" | b"using" if next.is_one_of(": ? , ) . = ; (") => {
                self.stripped.text[word.start] = b'_';
            }
            b"component" if is_before_name && self.is_followed_by(next, "( <") => {
                self.overwrite(word, "function");
            }
            b"hook" if next.text.starts_with(b"use") && self.is_followed_by(next, "( <") => {
                self.replace_hook(word, next);
            }
            // Flow's `function isText(a): boolean %checks {`.
            b"checks" if previous.is("%") && next.is_one_of("{ =>") => {
                self.overwrite(previous, "");
                self.overwrite(word, "");
            }
            // Flow's `enum Size of string {`.
            b"of" if is_before_name && self.is_followed_by(next, "{") => {
                self.overwrite(word, "");
                self.overwrite(next, "");
            }
            _ => {}
        }
    }

    fn replace_hook(&mut self, keyword: Token, name: Token) {
        let head = &mut self.stripped.text[keyword.start..name.end];
        if head.len() >= HOOK_REPLACEMENT.len() {
            head.fill(b'_');
            head[..HOOK_REPLACEMENT.len()].copy_from_slice(HOOK_REPLACEMENT);
            self.stripped.hook_names.push(name.range());
        }
    }

    fn is_followed_by(&self, token: Token, list: &str) -> bool {
        tokens::code_token_at(self.text, token.end).is_one_of(list)
    }
}

/// Consumes the `B` in `(a): B => b`, and the `(c: C) => D` in `(a): (c: C) => D => b`.
fn arrow_return_type(parser: &mut TypeParser) -> Option<()> {
    loop {
        let is_function_type = parser.is_at_named_parameters();
        parser.union()?;
        if !is_function_type || !parser.accept("=>") {
            return Some(());
        }
    }
}
