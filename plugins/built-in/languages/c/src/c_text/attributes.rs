//! Blanks (overwrites with spaces) what can be told without knowing the statement around it: the
//! attributes, CUDA's extensions, and some C++ that the grammar lacks.

use super::SimplifiedSource;
use super::tokens::{MAX_SEARCHED_TOKENS, Token, TokenKind, match_brackets, starts_with_any};
use super::words::{
    ACCESS_KEYWORDS, WordRole, is_all_caps, is_non_macro_name, looks_like_macro, word_role,
};

/// The words that are an attribute wherever arguments follow them.
const ATTRIBUTE_WORDS: [&str; 12] = [
    "__attribute__",
    "__attribute",
    "__declspec",
    "__aligned",
    "__section",
    "__printf",
    "__scanf",
    "__alloc_size",
    "__align__",
    "__cluster_dims__",
    "__launch_bounds__",
    "__maxnreg__",
];

/// CUDA's keywords that qualify a function or a variable.
const CUDA_QUALIFIERS: [&str; 10] = [
    "__constant__",
    "__device__",
    "__forceinline__",
    "__global__",
    "__grid_constant__",
    "__host__",
    "__managed__",
    "__noinline__",
    "__restrict__",
    "__shared__",
];

/// Blanks the attributes that have arguments, such as `__aligned(8)`, which the grammar would take
/// for functions, and whatever `unsupported_length` finds. Returns the other tokens.
pub fn blank_attributes<'a>(
    code: &[&'a Token<'a>],
    source: &mut SimplifiedSource,
) -> Vec<&'a Token<'a>> {
    let closing_positions = match_brackets(code);
    let mut kept = Vec::with_capacity(code.len());
    let mut position = 0;
    while let Some(&token) = code.get(position) {
        let opening = position + 1;
        let has_arguments = code.get(opening).is_some_and(|next| next.is("("));
        if has_arguments
            && let Some(closing) = closing_positions[opening]
            && is_attribute(
                &kept,
                token,
                code[opening + 1],
                code.get(closing + 1).copied(),
            )
        {
            source.blank(&code[position..=closing]);
            // Any other macro may be a call, as in `if (a) CHECK(b);`.
            let precedes_word = code.get(closing + 1).is_some_and(|next| next.is_word());
            if precedes_word || token.is_any(&ATTRIBUTE_WORDS) {
                source.attributes.push(token.start..code[closing].end());
            }
            position = closing + 1;
        } else if let Some(length) = unsupported_length(&kept, &code[position..]) {
            source.blank(&code[position..position + length]);
            if !ends_with_string(&kept) {
                let last = code[position + length - 1];
                source.attributes.push(token.start..last.end());
            }
            position += length;
        } else {
            kept.push(token);
            position += 1;
        }
    }
    kept
}

/// Returns how many tokens at the start of `code` the grammars cannot parse, and can do without.
fn unsupported_length(before: &[&Token], code: &[&Token]) -> Option<usize> {
    match code[0].text {
        [b'_', b'_', .., b'_'] if code[0].is_any(&CUDA_QUALIFIERS) => Some(1),
        // After a struct's `}`, this would be taken for a variable.
        b"__packed" => Some(1),
        b"inline" if starts_with_any(&code[1..], &["friend"]) => Some(1),
        b"<" => launch_configuration_length(code),
        // The `slots` of Qt's `public slots:`.
        b"slots" | b"Q_SLOTS" if starts_with_any(&code[1..], &[":"]) => {
            let is_label = before.last()?.is_any(&ACCESS_KEYWORDS);
            if is_label { Some(1) } else { None }
        }
        // As in `"version " VERSION`.
        _ if ends_with_string(before) && is_all_caps(code[0]) => Some(1),
        // The `Cart::` of a pointer to a member, `int Cart::*member`.
        _ => match code {
            [class, colons, star, ..] if colons.is("::") && star.is("*") && class.is_word() => {
                let is_qualified = before.last()?.is("::");
                if is_qualified { None } else { Some(2) }
            }
            _ => None,
        },
    }
}

/// Returns whether the tokens end with a string that a macro may continue, unlike `extern "C"`.
fn ends_with_string(tokens: &[&Token]) -> bool {
    matches!(tokens, [.., previous, last] if last.is_string() && !previous.is("extern"))
}

/// Returns the length of the `<<<blocks, threads>>>` that `code` starts with, if it does.
fn launch_configuration_length(code: &[&Token]) -> Option<usize> {
    if !code.get(..3)?.iter().all(|token| token.is("<")) {
        return None;
    }
    let closing_start = code
        .windows(4)
        .take(MAX_SEARCHED_TOKENS)
        .position(|window| window[3].is("(") && window[..3].iter().all(|token| token.is(">")))?;
    Some(closing_start + ">>>".len())
}

/// Returns whether `word(…)` is an attribute, given the tokens `before` it and the `next` token
/// after its arguments.
fn is_attribute(
    before: &[&Token],
    word: &Token,
    first_argument: &Token,
    next: Option<&Token>,
) -> bool {
    if !looks_like_macro(word) {
        return matches!(word.text, b"alignas" | b"_Alignas");
    }
    if word.is_any(&ATTRIBUTE_WORDS) {
        return true;
    }
    let Some(next) = next else {
        // The code ends here, but an attribute is always followed by more of its declaration.
        return false;
    };

    // As in `void f() LOCKS(mutex);`.
    let ends_signature = follows_parameters(before, word)
        && (next.is_any(&["{", ";", "="]) || looks_like_macro(next));
    // As in `int size GUARDED_BY(lock);`.
    let follows_variable =
        is_all_caps(word) && next.is_any(&[";", "="]) && ends_with_type_and_name(before);
    // As in `struct ALIGNED(8) point`.
    let follows_type_keyword = before
        .last()
        .is_some_and(|last| word_role(last) == WordRole::TypeKeyword);
    let precedes_type_name = follows_type_keyword && next.is_word();
    // As in `PRINTF(1, 2) void log(…)`. A macro call that ends its line may be a statement of its
    // own, which the `statements` module decides.
    let precedes_keyword = !next.starts_line
        && (word_role(next) == WordRole::CompletesType || next.is_any(&["static", "extern"]));

    // As in `DEPRECATED("…") Cart();` and `using Cart DEPRECATED("…") =`.
    // A macro that stands for a type has no literal as its first argument.
    let is_in_alias = next.is("=") && matches!(before, [.., keyword, _] if keyword.is("using"));
    let has_literal_argument =
        first_argument.kind == TokenKind::Literal && (next.is_word() || is_in_alias);

    // As in `void *ALLOCATES(size) allocate(…)`.
    let precedes_function_name = ends_with_type(before)
        && is_all_caps(word)
        && is_non_macro_name(next)
        && !next.is_any(&["noexcept", "override", "final", "throw"]);

    precedes_function_name
        || has_literal_argument
        || ends_with_string(before)
        || ends_signature
        || follows_variable
        || precedes_type_name
        || precedes_keyword
}

/// Returns whether `word` follows a function's parameters, so that `before` ends with `)`,
/// `) const` or `) MACRO`.
fn follows_parameters(before: &[&Token], word: &Token) -> bool {
    match before {
        [.., second_last, last] if last.is("const") => second_last.is(")"),
        [.., second_last, last] if second_last.is(")") && is_all_caps(last) => !word.starts_line,
        [.., last] => {
            // A macro call in the first column starts a new statement. The `)` before it ends a
            // statement that has no semicolon, such as another macro call.
            let is_new_statement = word.is_in_first_column && is_all_caps(word);
            last.is(")") && !is_new_statement
        }
        [] => false,
    }
}

/// Returns whether the tokens end like `int` or `Cart *`, with at most one macro after that.
fn ends_with_type(tokens: &[&Token]) -> bool {
    let last = match tokens {
        [.., type_end, last] if is_all_caps(last) => type_end,
        [.., last] => last,
        [] => return false,
    };
    last.is("*") || word_role(last) == WordRole::CompletesType
}

/// Returns whether the tokens end like `int size` or `Cart *cart`.
fn ends_with_type_and_name(tokens: &[&Token]) -> bool {
    let [.., type_end, name] = tokens else {
        return false;
    };
    let is_type = is_non_macro_name(type_end)
        || word_role(type_end) == WordRole::CompletesType
        || type_end.is_any(&["*", "&", ">"]);
    is_type && is_non_macro_name(name)
}
