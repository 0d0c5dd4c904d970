//! Makes C and C++ fit for their grammars, which know nothing of macros. Whatever would mislead them is
//! overwritten with spaces, so that every offset stays the same.

mod directives;
mod macro_words;
mod statements;

use std::ops::Range;

use super::c_tokens::{self, Class, Token};
use crate::symbol::{Kind, Symbol};

#[derive(Default)]
pub struct Simplified {
    pub text: Vec<u8>,
    /// The definitions that are no longer in `text`.
    pub symbols: Vec<Symbol>,
    /// Every name in the code, in directives too.
    pub words: Vec<Range<usize>>,
    /// The string literals, and the text of each `#pragma`.
    pub strings: Vec<Range<usize>>,
    /// The lines of the `#if` branches that are no longer in `text`.
    pub skipped_lines: Vec<Range<usize>>,
    pub looks_like_cpp: bool,
}

pub fn simplify(text: &[u8]) -> Simplified {
    let mut simplified = Simplified {
        text: text.into(),
        ..Simplified::default()
    };
    let all = c_tokens::tokens(text);
    let code = directives::remove(&all, &mut simplified);
    simplified.looks_like_cpp = code
        .windows(3)
        .any(|window| is_cpp_only([window[0], window[1], window[2]]));
    statements::simplify(
        &macro_words::remove_attributes(&code, &mut simplified),
        &mut simplified,
    );
    simplified
}

/// C may use `class`, `template` and the rest as names, but never before these tokens.
fn is_cpp_only([first, second, third]: [&Token; 3]) -> bool {
    let is_word = |token: &Token| token.class == Class::Word;
    match first.text {
        b"class" => {
            is_word(second)
                && (third.is_any(&["{", ":"])
                    || is_word(third)
                    || (first.starts_line && third.is(";")))
        }
        b"namespace" => {
            second.is("{") && first.starts_line
                || is_word(second) && third.is_any(&["{", "::", "="])
        }
        b"template" => second.is("<") && third.is_any(&["class", "typename", ">", "int", "bool"]),
        b"using" => is_word(second),
        b"public" | b"protected" | b"virtual" => {
            first.starts_line && (second.is(":") || is_word(second)) && is_word(third)
        }
        _ => is_word(first) && second.is("::") && is_word(third),
    }
}

impl Simplified {
    /// Overwrites these neighbouring tokens, and whatever lies between them.
    fn blank(&mut self, tokens: &[&Token]) {
        if let (Some(first), Some(last)) = (tokens.first(), tokens.last()) {
            self.text[first.start..last.range().end].fill(b' ');
        }
    }

    fn add_words(&mut self, tokens: &[&Token]) {
        for token in tokens {
            match token.class {
                Class::Word if !macro_words::is_keyword(token) => self.words.push(token.range()),
                Class::Literal if token.text.ends_with(b"\"") => self.strings.push(token.range()),
                _ => {}
            }
        }
    }

    fn define(&mut self, kind: Kind, name: &Token, whole: Range<usize>, signature_end: usize) {
        let whole = whole.start as u32..whole.end as u32;
        self.symbols.push(Symbol::alone(
            kind,
            name.text,
            name.start as u32,
            whole,
            signature_end as u32,
        ));
    }
}

/// For each opening bracket, the position of the one that closes it.
fn closers(tokens: &[&Token]) -> Vec<Option<usize>> {
    let (mut closers, mut parentheses, mut braces) =
        (vec![None; tokens.len()], Vec::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.text {
            b"(" => parentheses.push(at),
            b"{" => braces.push(at),
            b")" => parentheses
                .pop()
                .into_iter()
                .for_each(|opener| closers[opener] = Some(at)),
            b"}" => braces
                .pop()
                .into_iter()
                .for_each(|opener| closers[opener] = Some(at)),
            _ => {}
        }
    }
    closers
}
