//! Replaces the code that the grammar cannot parse with spaces, one statement at a time. For example,
//! `EXPORT int open(void) { … }` loses `EXPORT` and what is between its braces.

use std::collections::HashSet;

use super::SimplifiedSource;
use super::bodies::{blank_body, is_braced_initializer, is_function_or_value_head};
use super::cpp_statements::simplify_statement_start;
use super::macro_statements::{blank_macro_statement, blank_macros_in_enum, blank_top_level_call};
use super::macros::{WordRun, blank_surplus_macros};
use super::tokens::{Token, match_brackets};
use super::type_heads::{blank_macros_in_type_head, defined_type_name, find_type_head};
use super::words::{ACCESS_KEYWORDS, TYPE_KEYWORDS, WordRole, looks_like_macro, word_role};

/// A class, struct or union whose closing brace has not been reached.
struct OpenClass<'a> {
    name: &'a Token<'a>,
    closing_brace: usize,
}

/// Blanks the macro statements, the macros in declarations and the bodies in `code`. Also adds a
/// symbol to `source` for each function whose head is a macro call.
pub fn simplify_statements(code: &[&Token], source: &mut SimplifiedSource) {
    let closing_positions = match_brackets(code);
    let type_names = find_type_names(code);

    let mut open_classes: Vec<OpenClass> = Vec::new();
    let mut outermost_closing_parenthesis = 0;
    let mut position = 0;
    let mut statement_start = 0;
    while let Some(&token) = code.get(position) {
        open_classes.pop_if(|class| class.closing_brace <= position);
        let class_name = open_classes.last().map(|class| class.name);

        // The constructor of a class such as `URL` looks just like a macro call, so a statement
        // that starts with a type's name is kept.
        let is_constructor = class_name.is_some_and(|name| name.text == token.text);
        let is_in_class = class_name.is_some();
        if position == statement_start
            && !is_constructor
            && !type_names.contains(token.text)
            && let Some(next_statement) =
                blank_statement(code, &closing_positions, position, is_in_class, source)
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
            // Blank the macros before a keyword that starts a statement, as in
            // `BEGIN_NAMESPACE template <…>`.
            if head.is_empty()
                && let Some(macro_count) = count_macros_before_statement(words)
            {
                source.blank(&words[..macro_count]);
                position += macro_count;
                statement_start = position;
                continue;
            }

            if let Some(type_head) = find_type_head(words, following) {
                blank_macros_in_type_head(type_head, source);
            } else {
                let run = WordRun {
                    head,
                    words,
                    following,
                    is_in_parentheses: position < outermost_closing_parenthesis,
                    class_name,
                };
                blank_surplus_macros(run, source);
            }
            position += word_count;
            continue;
        }

        // Any brace ends a statement here, so `class A {` is a statement of its own.
        let mut ends_statement =
            token.is_any(&[";", "{", "}"]) || ends_access_label(code, position);

        let previous = head.last();
        let closing_position = closing_positions[position];
        if let Some(closing) = closing_position
            && token.is("(")
        {
            if previous.is_some_and(|word| word.is_any(&["decltype", "noexcept"])) {
                // The grammar rejects many of the expressions here, such as those with a comma.
                source.replace_with_zero(&code[position + 1..closing]);
                position = closing;
            } else {
                outermost_closing_parenthesis = outermost_closing_parenthesis.max(closing);
            }
        } else if let Some(closing) = closing_position {
            // Skip the braces of a function, an initializer or an enum. Enter any others, since they
            // hold more declarations.
            if position < outermost_closing_parenthesis && previous.is_some_and(|last| last.is("="))
            {
                // The grammar rejects `{}` as a default argument.
                source.replace_with_zero(&code[position..=closing]);
                position = closing;
                ends_statement = false;
            } else if is_enum_head(head) {
                blank_macros_in_enum(code, &closing_positions, position, closing, source);
                position = closing;
            } else if is_function_or_value_head(head)
                || is_braced_initializer(head, &code[position + 1..closing])
            {
                blank_body(&code[position + 1..closing], source);
                position = closing;
            } else if let Some(name) = defined_type_name(head) {
                open_classes.push(OpenClass {
                    name,
                    closing_brace: closing,
                });
            }
        }

        position += 1;
        if ends_statement {
            statement_start = position;
        }
    }
}

/// Blanks the statement at `start`, or its first part, if that declares nothing. Returns the
/// position where the next statement starts, or `None` if nothing was blanked.
fn blank_statement(
    code: &[&Token],
    closing_positions: &[Option<usize>],
    start: usize,
    is_in_class: bool,
    source: &mut SimplifiedSource,
) -> Option<usize> {
    if let Some(length) = simplify_statement_start(&code[start..], source) {
        return Some(start + length);
    }
    if let Some(next_statement) = blank_macro_statement(code, closing_positions, start, source) {
        return Some(next_statement);
    }
    if is_in_class {
        return None;
    }
    blank_top_level_call(code, closing_positions, start, source)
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

/// Returns whether a `{` after `head`, the start of a statement, opens the members of an enum.
fn is_enum_head(head: &[&Token]) -> bool {
    // In `enum size f() {`, the enum is a function's return type.
    head.iter()
        .rfind(|token| token.is_any(&["enum", ")"]))
        .is_some_and(|token| token.is("enum"))
}

/// Returns how many macros `words` start with, if a keyword after them begins a new statement.
fn count_macros_before_statement(words: &[&Token]) -> Option<usize> {
    let macro_count = words.iter().position(|word| !looks_like_macro(word))?;
    let next = words[macro_count];
    let starts_statement = next.is_any(&["typedef", "extern"])
        || matches!(
            word_role(next),
            WordRole::OtherConstruct | WordRole::TypeKeyword
        );
    if macro_count > 0 && starts_statement {
        Some(macro_count)
    } else {
        None
    }
}
