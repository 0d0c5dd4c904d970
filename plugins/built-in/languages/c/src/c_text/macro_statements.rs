//! Blanks (overwrites with spaces) the macro calls that stand for whole statements, or for members
//! of an enum.

use language_kit::SymbolKind;

use super::SimplifiedSource;
use super::bodies::blank_body;
use super::tokens::{MAX_SEARCHED_TOKENS, Token};
use super::words::{is_all_caps, is_name, looks_like_macro};

/// The keywords that are a type together with their arguments.
const TYPE_OPERATORS: [&str; 5] = ["decltype", "typeof", "__typeof", "__typeof__", "_Atomic"];
/// How many tokens after the head of a K&R function are searched for its first parameter.
const MAX_PARAMETER_DECLARATION_TOKENS: usize = 6;

/// Returns whether the tokens from `position` on start like `NAME(`.
fn is_macro_call(code: &[&Token], position: usize) -> bool {
    match code.get(position..) {
        Some([name, next, ..]) => is_all_caps(name) && next.is("("),
        _ => false,
    }
}

/// Blanks the statement at `start` if it is only a macro, and returns the position of the next
/// statement. For a macro call with a body, such as `TEST(a, b) { … }`, also adds a symbol. Returns
/// `None`, and changes nothing, for any other statement.
pub fn blank_macro_statement(
    code: &[&Token],
    closing_positions: &[Option<usize>],
    start: usize,
    source: &mut SimplifiedSource,
) -> Option<usize> {
    let name = code[start];
    if !is_macro_call(code, start) {
        // A macro without arguments, such as Qt's `Q_OBJECT` on the line before a `Q_PROPERTY(…)`.
        let has_call_on_next_line = is_macro_call(code, start + 1) && code[start + 1].starts_line;
        if is_all_caps(name) && has_call_on_next_line {
            source.blank(&[name]);
            return Some(start + 1);
        }
        return None;
    }

    let closing_parenthesis = closing_positions[start + 1]?;
    let after_call = closing_parenthesis + 1;
    let statement_end = match code.get(after_call) {
        // A function whose head is the macro call, such as `TEST(a, b) { … }`.
        Some(next) if next.is("{") => {
            let closing_brace = closing_positions[after_call]?;
            let byte_range = name.start..code[closing_brace].end();
            let signature_end = next.start;
            source.add_symbol(SymbolKind::MacroFunction, name, byte_range, signature_end);
            source.blank(&code[start..after_call]);
            blank_body(&code[after_call + 1..closing_brace], source);
            return Some(closing_brace + 1);
        }
        // A table of X-macros may have a `,` after each call.
        Some(next) if next.is_any(&[";", ","]) => after_call + 1,
        // In `API(int) f();` the macro is the return type. The grammars can parse that, so keep it.
        Some(next) if !next.starts_line => return None,
        // The same, with `f(` on the next line.
        Some(_) if starts_with_function_name(&code[after_call..]) => return None,
        // A macro call without a semicolon.
        _ => after_call,
    };
    source.blank(&code[start..statement_end]);
    Some(statement_end)
}

/// Returns whether the tokens start like `name(`, with a name that is not in capitals.
fn starts_with_function_name(tokens: &[&Token]) -> bool {
    match tokens {
        [name, next, ..] => name.is_word() && !is_all_caps(name) && next.is("("),
        _ => false,
    }
}

/// Blanks a call such as `define_list(cart)` at `start`, and returns the position of the next
/// statement. Outside classes and functions, only a macro can be called, however it is spelt.
pub fn blank_top_level_call(
    code: &[&Token],
    closing_positions: &[Option<usize>],
    start: usize,
    source: &mut SimplifiedSource,
) -> Option<usize> {
    let name = code[start];
    let is_call = code.get(start + 1)?.is("(") && is_name(name) && !name.is_any(&TYPE_OPERATORS);
    if !is_call || !name.starts_line {
        return None;
    }

    let after_call = closing_positions[start + 1]? + 1;
    let following = &code[after_call..];
    let has_several_arguments = code[start..after_call]
        .iter()
        .take(MAX_SEARCHED_TOKENS)
        .any(|token| token.is(","));
    let statement_end = match following.first() {
        None => after_call,
        Some(next) if next.is_any(&[";", ","]) => after_call + 1,
        Some(next) if !next.starts_line || !(next.is_word() || next.is("}")) => return None,
        Some(next) if next.text == name.text => after_call,
        // The call is the return type of a function.
        Some(_) if !has_several_arguments && starts_with_function_name(following) => return None,
        Some(_) if declares_parameter(following, code[start + 2]) => return None,
        Some(_) => after_call,
    };
    source.blank(&code[start..statement_end]);
    Some(statement_end)
}

/// Returns whether `code` starts like the `int count;` after the K&R head `main(count)`.
fn declares_parameter(code: &[&Token], parameter: &Token) -> bool {
    code.windows(2)
        .take(MAX_PARAMETER_DECLARATION_TOKENS)
        .any(|pair| pair[0].text == parameter.text && pair[1].is_any(&[";", ",", "["]))
}

/// Blanks the macros between an enum's braces at `opening` and `closing`: a call in place of
/// members, such as `ERRORS(X)`, and an attribute after a member's name.
pub fn blank_macros_in_enum(
    code: &[&Token],
    closing_positions: &[Option<usize>],
    opening: usize,
    closing: usize,
    source: &mut SimplifiedSource,
) {
    let mut member_start = opening + 1;
    let mut position = member_start;
    while position < closing {
        let token = code[position];
        let mut end = position + 1;
        if token.is_word() && code[end].is("(") {
            match closing_positions[end] {
                Some(parenthesis) if parenthesis < closing => end = parenthesis + 1,
                _ => return,
            }
        }

        let is_call = end > position + 1;
        if position == member_start && is_call && !code[end].is("=") {
            if code[end].is(",") {
                end += 1;
            }
            source.blank(&code[position..end]);
            member_start = end;
        } else if position == member_start + 1 && !token.starts_line && looks_like_macro(token) {
            source.blank(&code[position..end]);
        } else if token.is(",") {
            member_start = end;
        }
        position = end;
    }
}
