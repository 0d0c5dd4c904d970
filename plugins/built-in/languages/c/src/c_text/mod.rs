//! Simplifies C and C++ for their grammars, which know nothing of macros.
//!
//! Directives, macros in declarations and the bodies of functions are *blanked*: overwritten with
//! spaces, so that every offset stays the same. A macro then cannot derail the grammar for the rest
//! of the file, and parsing is quicker. The grammar never sees the blanked code, so this module
//! also collects the *uses*: the places where a name occurs.

mod attributes;
mod bodies;
mod cpp_statements;
mod directives;
mod macro_statements;
mod macros;
mod statements;
pub mod tokens;
mod type_heads;
pub mod words;

use std::ops::Range;

use language_kit::{Symbol, SymbolKind};
use tokens::{Token, TokenKind};

/// What a file's name says about its language.
#[derive(Clone, Copy)]
pub enum Dialect {
    C,
    Cpp,
    /// C++ if the code has anything that only C++ has.
    Unknown,
}

/// The text to parse, and what was found in the original text while it was simplified. The ranges
/// are byte offsets.
#[derive(Default)]
pub struct SimplifiedSource {
    pub text: Vec<u8>,
    /// The definitions that were blanked, such as each `#define`.
    pub symbols: Vec<Symbol>,
    /// Every name in the code, in directives too.
    pub uses: Vec<Range<usize>>,
    /// The string literals, and the text of each `#pragma`.
    pub strings: Vec<Range<usize>>,
    /// The lines of the `#if` branches that were blanked.
    pub skipped_lines: Vec<Range<usize>>,
    /// The attributes and extensions that were blanked, and are certainly no expressions.
    pub attributes: Vec<Range<usize>>,
    /// Whether the code is to be parsed as C++.
    pub is_cpp: bool,
    /// How many function bodies are around the code that is being simplified.
    body_depth: usize,
}

impl SimplifiedSource {
    /// Overwrites the text from the first of these tokens to the last with spaces.
    fn blank(&mut self, tokens: &[&Token]) {
        if let Some(first) = tokens.first()
            && let Some(last) = tokens.last()
        {
            self.text[first.start..last.end()].fill(b' ');
        }
    }

    /// Puts the simplest expression in the place of these tokens.
    fn replace_with_zero(&mut self, tokens: &[&Token]) {
        self.blank(tokens);
        if let Some(first) = tokens.first() {
            self.text[first.start] = b'0';
        }
    }

    fn record_uses_and_strings(&mut self, tokens: &[&Token]) {
        for token in tokens {
            match token.kind {
                TokenKind::Word if !is_keyword(token) => self.uses.push(token.range()),
                TokenKind::Literal if token.is_string() => self.strings.push(token.range()),
                _ => {}
            }
        }
    }

    /// Records a definition that spans the bytes `whole`. Its signature is the part of `whole`
    /// before the offset `signature_end`.
    fn add_symbol(
        &mut self,
        kind: SymbolKind,
        name: &Token,
        whole: Range<usize>,
        signature_end: usize,
    ) {
        self.symbols.push(Symbol::new(
            kind,
            name.text,
            name.start,
            whole,
            signature_end,
        ));
    }
}

/// Returns a copy of `text` that the grammar can parse, with the uses, strings and macros that were
/// found in `text`. Also returns the tokens outside directives and skipped branches.
pub fn simplify<'a>(
    text: &[u8],
    all_tokens: &'a [Token<'a>],
    dialect: Dialect,
) -> (SimplifiedSource, Vec<&'a Token<'a>>) {
    let mut source = SimplifiedSource {
        text: text.into(),
        ..SimplifiedSource::default()
    };

    // Each `blank_` function returns the tokens that it has not blanked.
    let code = directives::blank_directives(all_tokens, &mut source);
    source.is_cpp = match dialect {
        Dialect::C => false,
        Dialect::Cpp => true,
        Dialect::Unknown => code
            .windows(3)
            .any(|window| is_cpp_only(window[0], window[1], window[2])),
    };

    let code_without_attributes = attributes::blank_attributes(&code, &mut source);
    statements::simplify_statements(&code_without_attributes, &mut source);
    (source, code)
}

/// Returns whether three tokens in a row can only be C++. C may use `class`, `template` and the
/// other keywords as names, but never before these tokens.
fn is_cpp_only(first: &Token, second: &Token, third: &Token) -> bool {
    match first.text {
        // `class A {`, `class A :`, `class EXPORT A` or `class A;`
        b"class" => {
            let is_forward_declaration = first.starts_line && third.is(";");
            second.is_word()
                && (third.is_any(&["{", ":"]) || third.is_word() || is_forward_declaration)
        }
        // `namespace {`, `namespace a {`, `namespace a::` or `namespace a =`
        b"namespace" => {
            let is_anonymous = first.starts_line && second.is("{");
            let is_named = second.is_word() && third.is_any(&["{", "::", "="]);
            is_anonymous || is_named
        }
        b"template" => second.is("<") && third.is_any(&["class", "typename", ">", "int", "bool"]),
        b"using" => second.is_word(),
        // `public: int` or `virtual void f`
        b"public" | b"protected" | b"virtual" => {
            first.starts_line && (second.is(":") || second.is_word()) && third.is_word()
        }
        _ => first.is_word() && second.is("::") && third.is_word(),
    }
}

/// Returns whether the word is reserved in both C and C++, or is the preprocessor's `defined`, and
/// so is never a name.
pub fn is_keyword(word: &Token) -> bool {
    matches!(
        word.text,
        b"break"
            | b"case"
            | b"char"
            | b"const"
            | b"continue"
            | b"default"
            | b"defined"
            | b"do"
            | b"double"
            | b"else"
            | b"enum"
            | b"extern"
            | b"float"
            | b"for"
            | b"goto"
            | b"if"
            | b"inline"
            | b"int"
            | b"long"
            | b"return"
            | b"short"
            | b"signed"
            | b"sizeof"
            | b"static"
            | b"struct"
            | b"switch"
            | b"typedef"
            | b"union"
            | b"unsigned"
            | b"void"
            | b"volatile"
            | b"while"
    )
}
