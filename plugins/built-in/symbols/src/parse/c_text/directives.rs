//! Takes out the preprocessor's lines, and those branches of an `#if` that cannot stand beside the first.

use super::Simplified;
use crate::parse::c_tokens::{Class, Token};
use crate::symbol::Kind;

/// An `#if` that is not yet closed.
struct Conditional {
    /// How many tokens of code came before it.
    first_token: usize,
    /// How many brackets were open at its start.
    brackets: isize,
    /// The current branch is left out.
    is_skipping: bool,
    /// A branch has opened or closed a bracket, or has ended in the middle of a statement. Another
    /// branch would do that a second time.
    is_settled: bool,
    /// The whole of it lies in a branch that is left out.
    is_in_skipped: bool,
}

/// Returns the tokens that are left.
pub fn remove<'a>(all: &'a [Token<'a>], simplified: &mut Simplified) -> Vec<&'a Token<'a>> {
    let all = Vec::from_iter(all);
    let (mut code, mut open, mut brackets) = (Vec::<&Token>::new(), Vec::<Conditional>::new(), 0);
    for line in all.chunk_by(|_, next| !next.starts_line) {
        let is_skipping = open
            .last()
            .is_some_and(|conditional| conditional.is_skipping);
        if !line[0].is("#") {
            simplified.add_words(line);
            if is_skipping {
                simplified
                    .skipped_lines
                    .push(line[0].start..line[line.len() - 1].range().end);
                simplified.blank(line);
            } else {
                brackets += line
                    .iter()
                    .map(|token| bracket_change(token))
                    .sum::<isize>();
                code.extend(line);
            }
            continue;
        }
        simplified.blank(line);
        let [_, directive, rest @ ..] = line else {
            continue;
        };
        match directive.text {
            b"if" | b"ifdef" | b"ifndef" => {
                let is_never = directive.is("if") && matches!(rest, [only] if only.is("0"));
                let is_in_skipped = is_skipping;
                open.push(Conditional {
                    first_token: code.len(),
                    brackets,
                    is_skipping: is_skipping || is_never,
                    is_settled: false,
                    is_in_skipped,
                });
            }
            b"else" | b"elif" | b"elifdef" | b"elifndef" => {
                if let Some(conditional) = open.last_mut() {
                    let is_in_statement = code[conditional.first_token..]
                        .last()
                        .is_some_and(|last| !last.is_any(&[";", "{", "}", ","]));
                    conditional.is_settled |= brackets != conditional.brackets || is_in_statement;
                    conditional.is_skipping = conditional.is_settled || conditional.is_in_skipped;
                }
            }
            b"endif" => drop(open.pop()),
            b"define" => define_macro(line, simplified),
            b"undef" => {}
            // Such as `#pragma weak name`.
            b"pragma" => {
                simplified
                    .strings
                    .push(directive.range().end..line[line.len() - 1].range().end);
                continue;
            }
            // The rest of the line is a path, a message or the like.
            _ => continue,
        }
        simplified.add_words(rest);
    }
    code
}

fn bracket_change(token: &Token) -> isize {
    match token.text {
        b"{" | b"(" => 1,
        b"}" | b")" => -1,
        _ => 0,
    }
}

fn define_macro(line: &[&Token], simplified: &mut Simplified) {
    let [hash, _, name, ..] = line else { return };
    let end = line[line.len() - 1].range().end;
    if name.class == Class::Word {
        let parameters = line[3..]
            .first()
            .filter(|next| next.is("(") && next.start == name.range().end);
        let closer = parameters.and_then(|_| line.iter().find(|token| token.is(")")));
        simplified.define(
            Kind::Macro,
            name,
            hash.start..end,
            closer.map_or(end, |closer| closer.range().end),
        );
    }
}
