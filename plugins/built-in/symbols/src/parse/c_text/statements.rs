//! Goes through the declarations. It empties the bodies of functions, where no mistake can then spread
//! from, and takes out the macros that stand for whole statements.

use std::collections::HashSet;

use super::macro_words::{is_in_capitals, remove_surplus};
use super::{Simplified, closers};
use crate::parse::c_tokens::{Class, Token};
use crate::symbol::Kind;

const TAGS: [&str; 4] = ["class", "enum", "struct", "union"];

pub fn simplify(code: &[&Token], simplified: &mut Simplified) {
    let closers = closers(code);
    let (mut at, mut statement) = (0, 0);
    // The constructor of a class such as `URL` looks just like a macro.
    let types: HashSet<_> = code
        .windows(2)
        .filter(|pair| pair[0].is_any(&TAGS))
        .map(|pair| pair[1].text)
        .collect();
    while let Some(&token) = code.get(at) {
        if at == statement
            && !types.contains(token.text)
            && let Some(end) = macro_statement(code, &closers, at, simplified)
        {
            (at, statement) = (end, end);
            continue;
        }
        let run = code[at..]
            .iter()
            .take_while(|token| token.class == Class::Word || token.is_any(&["*", "&"]))
            .count();
        if run > 0 {
            let before = code[statement..at].last().copied();
            remove_surplus(before, &code[at..at + run], &code[at + run..], simplified);
            at += run;
            continue;
        }
        if let Some(end) = closers[at].filter(|_| token.is("{")) {
            let head = &code[statement..at];
            if head.iter().rev().take(6).any(|word| word.is("enum"))
                && !head[head.len() - 1].is(")")
            {
                at = end;
            } else if opens_code(head) {
                empty_body(&code[at + 1..end], simplified);
                at = end;
            }
        }
        at += 1;
        let is_label =
            token.is(":") && at >= 2 && code[at - 2].is_any(&["public", "protected", "private"]);
        if token.is_any(&[";", "{", "}"]) || is_label {
            statement = at;
        }
    }
}

/// Takes out a statement at `at` that is a call of a macro, and returns where the next one starts.
fn macro_statement(
    code: &[&Token],
    closers: &[Option<usize>],
    at: usize,
    simplified: &mut Simplified,
) -> Option<usize> {
    let is_call = |at: usize| {
        code.get(at..at + 2)
            .is_some_and(|pair| is_in_capitals(pair[0]) && pair[1].is("("))
    };
    let name = code[at];
    if !is_call(at) {
        // Such as Qt's `Q_OBJECT`, on the line before a `Q_PROPERTY(…)`.
        let is_alone = is_in_capitals(name) && is_call(at + 1) && code[at + 1].starts_line;
        return is_alone.then(|| simplified.blank(&[name])).map(|()| at + 1);
    }
    let end = closers[at + 1]? + 1;
    let (call, next) = (&code[at..end], code.get(end));
    match next {
        Some(next) if next.is("{") => {
            let body_end = closers[end]?;
            simplified.define(
                Kind::MacroFunction,
                name,
                name.start..code[body_end].range().end,
                next.start,
            );
            simplified.blank(call);
            empty_body(&code[end + 1..body_end], simplified);
            Some(body_end + 1)
        }
        // In `API(int) f();` the macro is the type, and the grammars can take that.
        Some(next) if !next.starts_line && !next.is(";") => None,
        Some(next)
            if next.class == Class::Word
                && !is_in_capitals(next)
                && code.get(end + 1).is_some_and(|then| then.is("(")) =>
        {
            None
        }
        _ => {
            let end = end + usize::from(next.is_some_and(|next| next.is(";")));
            simplified.blank(&code[at..end]);
            Some(end)
        }
    }
}

/// Whether a brace after this start of a statement opens a function's body or a value.
fn opens_code(head: &[&Token]) -> bool {
    let names_type =
        |words: &[&Token]| words[0].is_any(&TAGS) && words[2].is_any(&[":", "<", "final"]);
    match head.iter().rposition(|token| token.is(")")) {
        _ if head.last().is_some_and(|last| last.is("=")) => true,
        Some(closer) => {
            !head[closer..]
                .iter()
                .any(|token| token.is_any(&TAGS) || token.is_any(&["namespace", "extern"]))
                && (closer == head.len() - 1 || !head.windows(3).any(names_type))
        }
        None => false,
    }
}

/// Leaves only the types that the body defines.
fn empty_body(mut body: &[&Token], simplified: &mut Simplified) {
    let defines_type = |words: &[&Token]| match words[0].text {
        b"typedef" => true,
        b"using" => words[2].is("="),
        _ => {
            words[0].is_any(&TAGS) && words[1].class == Class::Word && words[2].is_any(&["{", ":"])
        }
    };
    while let Some(start) = body.windows(3).position(defines_type) {
        let mut depth = 0;
        let is_last = |token: &&Token| {
            depth += i32::from(token.is("{")) - i32::from(token.is("}"));
            depth < 0 || (depth == 0 && token.is(";"))
        };
        let Some(length) = body[start..]
            .iter()
            .position(is_last)
            .filter(|at| body[start + at].is(";"))
        else {
            break;
        };
        simplified.blank(&body[..start]);
        body = &body[start + length + 1..];
    }
    simplified.blank(body);
}
