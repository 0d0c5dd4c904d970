//! Simplifies the code statement by statement. Blanks (overwrites with spaces) the macro calls that
//! stand for whole statements, and the bodies of functions, so that a parse error cannot spread
//! from a body.

use std::collections::HashSet;

use super::SimplifiedSource;
use super::macros::{blank_surplus_macros, is_all_caps};
use super::tokens::{Token, match_brackets};
use language_kit::SymbolKind;

const TYPE_KEYWORDS: [&str; 4] = ["class", "enum", "struct", "union"];
const ACCESS_KEYWORDS: [&str; 3] = ["public", "protected", "private"];
/// How many tokens before a `{` are searched for `enum`, as in `enum class Size : unsigned int {`.
const MAX_ENUM_HEAD_TOKENS: usize = 6;

/// Blanks the macro statements, the macros in declarations and the bodies in `code`. Also adds a
/// symbol to `source` for each function whose head is a macro call.
pub fn simplify_statements(code: &[&Token], source: &mut SimplifiedSource) {
    let closing_positions = match_brackets(code);
    let type_names = find_type_names(code);

    let mut position = 0;
    let mut statement_start = 0;
    while let Some(&token) = code.get(position) {
        // The constructor of a class such as `URL` looks just like a macro call, so a statement
        // that starts with a type's name is kept.
        if position == statement_start
            && !type_names.contains(token.text)
            && let Some(next_statement) =
                blank_macro_statement(code, &closing_positions, position, source)
        {
            position = next_statement;
            statement_start = next_statement;
            continue;
        }

        // The tokens of the current statement so far.
        let head = &code[statement_start..position];

        // A run of words may have macros among its names, as `EXPORT int *open` has.
        let word_count = count_leading_words_and_pointers(&code[position..]);
        if word_count > 0 {
            let (words, following) = code[position..].split_at(word_count);
            blank_surplus_macros(head.last().copied(), words, following, source);
            position += word_count;
            continue;
        }

        // Any brace ends a statement here, so `class A {` is a statement of its own.
        let ends_statement = token.is_any(&[";", "{", "}"]) || ends_access_label(code, position);

        // Skip an enum's members, and blank a function's body or a value. The loop goes on into any
        // other braces, such as a class's, since they hold more declarations.
        if token.is("{")
            && let Some(closing_brace) = closing_positions[position]
        {
            if is_enum_head(head) {
                position = closing_brace;
            } else if is_function_or_value_head(head) {
                blank_body(&code[position + 1..closing_brace], source);
                position = closing_brace;
            }
        }

        position += 1;
        if ends_statement {
            statement_start = position;
        }
    }
}

/// Returns the text of each token that follows one of the `TYPE_KEYWORDS`.
fn find_type_names<'a>(code: &[&Token<'a>]) -> HashSet<&'a [u8]> {
    code.windows(2)
        .filter(|pair| pair[0].is_any(&TYPE_KEYWORDS))
        .map(|pair| pair[1].text)
        .collect()
}

/// Returns whether the token at `position` is the colon of a label such as `public:`.
fn ends_access_label(code: &[&Token], position: usize) -> bool {
    code[position].is(":") && position > 0 && code[position - 1].is_any(&ACCESS_KEYWORDS)
}

/// Returns how many tokens at the start are words, `*` or `&`.
fn count_leading_words_and_pointers(tokens: &[&Token]) -> usize {
    tokens
        .iter()
        .take_while(|token| token.is_word() || token.is_any(&["*", "&"]))
        .count()
}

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
fn blank_macro_statement(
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
        Some(next) if next.is(";") => after_call + 1,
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

/// Returns whether a `{` after `head`, the start of a statement, opens the members of an enum.
fn is_enum_head(head: &[&Token]) -> bool {
    let has_enum_keyword = head
        .iter()
        .rev()
        .take(MAX_ENUM_HEAD_TOKENS)
        .any(|token| token.is("enum"));
    // In `enum size f() {`, the enum is a function's return type.
    let ends_with_parameters = head.last().is_some_and(|last| last.is(")"));
    has_enum_keyword && !ends_with_parameters
}

/// Returns whether a `{` after `head`, the start of a statement, opens a function's body or a
/// value.
fn is_function_or_value_head(head: &[&Token]) -> bool {
    if head.last().is_some_and(|last| last.is("=")) {
        return true;
    }
    let Some(last_parenthesis) = head.iter().rposition(|token| token.is(")")) else {
        return false;
    };
    let after_parenthesis = &head[last_parenthesis + 1..];
    // As in `int f() {`.
    if after_parenthesis.is_empty() {
        return true;
    }

    // A head such as `int f() const {` is a function's too, with two exceptions. The first is as in
    // `MACRO(a) struct point {`.
    let starts_other_block = after_parenthesis
        .iter()
        .any(|token| token.is_any(&TYPE_KEYWORDS) || token.is_any(&["namespace", "extern"]));
    // The second is as in `class Handler : Base<void(int)> {`, where `window[1]` is the name.
    let is_class_head = head
        .windows(3)
        .any(|window| window[0].is_any(&TYPE_KEYWORDS) && window[2].is_any(&[":", "<", "final"]));
    !starts_other_block && !is_class_head
}

/// Blanks the tokens between a body's braces, except for the statements that define a type, since
/// a local type is a symbol too.
fn blank_body(body: &[&Token], source: &mut SimplifiedSource) {
    let mut remaining = body;
    while let Some(start) = remaining.windows(3).position(starts_type_definition) {
        let Some(length) = statement_length(&remaining[start..]) else {
            break;
        };
        source.blank(&remaining[..start]);
        remaining = &remaining[start + length..];
    }
    source.blank(remaining);
}

/// Returns whether three tokens start like `typedef …`, `using Name =` or `struct Name {`.
fn starts_type_definition(window: &[&Token]) -> bool {
    match window[0].text {
        b"typedef" => true,
        b"using" => window[2].is("="),
        _ => {
            window[0].is_any(&TYPE_KEYWORDS) && window[1].is_word() && window[2].is_any(&["{", ":"])
        }
    }
}

/// Returns how many tokens the first statement has, with its `;`. Returns `None` if the tokens, or
/// the block around the statement, end before that `;`.
fn statement_length(tokens: &[&Token]) -> Option<usize> {
    let mut brace_depth = 0;
    for (position, token) in tokens.iter().enumerate() {
        match token.text {
            b"{" => brace_depth += 1,
            b"}" if brace_depth == 0 => return None,
            b"}" => brace_depth -= 1,
            b";" if brace_depth == 0 => return Some(position + 1),
            _ => {}
        }
    }
    None
}
