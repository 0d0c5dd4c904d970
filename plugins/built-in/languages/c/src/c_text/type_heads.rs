//! Blanks (overwrites with spaces) the macros in the head of a class, struct, union or enum. Such a
//! head has only one name, so any other word is a macro, however it is spelt.

use super::SimplifiedSource;
use super::tokens::{MAX_SEARCHED_TOKENS, Token};
use super::words::{WordRole, is_export_macro, is_name, looks_like_macro, word_role};

/// The words of a head such as `static class Kitchen_API Oven final`.
pub struct TypeHead<'a> {
    before_keyword: &'a [&'a Token<'a>],
    after_keyword: &'a [&'a Token<'a>],
}

/// Returns the `words` as a type's head, if they are one. `following` is all the code after them.
pub fn find_type_head<'a>(
    words: &'a [&'a Token<'a>],
    following: &[&Token],
) -> Option<TypeHead<'a>> {
    let keyword_position = words
        .iter()
        .position(|word| word_role(word) == WordRole::TypeKeyword)?;
    let keyword = words[keyword_position];
    let mut names = &words[keyword_position + 1..];
    // As in `enum class`.
    if keyword.is("enum") && word_role(names.first()?) == WordRole::TypeKeyword {
        names = &names[1..];
    }
    if !names.iter().all(|word| is_name(word)) || !is_head(keyword, names, following) {
        return None;
    }
    Some(TypeHead {
        before_keyword: &words[..keyword_position],
        after_keyword: names,
    })
}

pub fn blank_macros_in_type_head(head: TypeHead, source: &mut SimplifiedSource) {
    // As in `static UNUSED struct point {`.
    for word in head.before_keyword {
        if looks_like_macro(word) {
            source.blank(&[word]);
        }
    }

    let mut names = head.after_keyword;
    while let [earlier @ .., last] = names
        && is_specifier_after_name(earlier, last)
    {
        source.blank(&[last]);
        names = earlier;
    }
    if let [macros @ .., _name] = names {
        source.blank(macros);
    }
}

/// Returns the `Impl` of a `head` such as `class Oven<T>::Impl final : Base`, or the keyword if the
/// type has no name. Returns `None` for the head of anything but a type.
pub fn defined_type_name<'a>(head: &[&'a Token<'a>]) -> Option<&'a Token<'a>> {
    let keyword_position = head
        .iter()
        .position(|token| word_role(token) == WordRole::TypeKeyword)?;
    let mut name = head[keyword_position];
    let mut angle_depth = 0;
    for &token in &head[keyword_position + 1..] {
        match token.text {
            b":" => break,
            b"<" => angle_depth += 1,
            b">" => angle_depth -= 1,
            _ if angle_depth == 0 && token.is_word() && !is_final(token) => name = token,
            _ => {}
        }
    }
    Some(name)
}

/// Returns whether the `names` after `keyword` begin a type's definition or forward declaration,
/// rather than a variable of that type.
fn is_head(keyword: &Token, names: &[&Token], following: &[&Token]) -> bool {
    let [next, second, rest @ ..] = following else {
        return false;
    };
    match next.text {
        b"{" => !is_initialized_variable(keyword, names, &following[1..]),
        // `enum size width : 3;` and `enum size width : BITS;` are bit fields.
        b":" => {
            let is_one_word = rest.first().is_some_and(|third| third.is_any(&[";", ","]));
            let is_width = keyword.is("enum") && is_one_word && looks_like_macro(second);
            second.is("::") || (second.is_word() && !is_width)
        }
        b"<" => names.last().is_some_and(|last| !last.is("operator")),
        // `class API Oven;` is spelt like the variable `struct POINT origin;`.
        b";" | b"::" => names.first().is_some_and(|first| {
            is_export_macro(first) || (keyword.is("class") && looks_like_macro(first))
        }),
        _ => false,
    }
}

/// Returns whether the code is like `struct stat status{}`, given the tokens `after_brace`.
fn is_initialized_variable(keyword: &Token, names: &[&Token], after_brace: &[&Token]) -> bool {
    let [first, second] = names else {
        return false;
    };
    if !keyword.is_any(&["struct", "union"])
        || looks_like_macro(first)
        || is_specifier_after_name(&[first], second)
    {
        return false;
    }
    // A member ends with `;`, or has a body after its parameters.
    after_brace
        .iter()
        .take(MAX_SEARCHED_TOKENS)
        .find(|token| token.is_any(&[";", "(", "}"]))
        .is_some_and(|token| token.is("}"))
}

/// Returns whether the `last` word of a head is not the name, but a word such as `final`,
/// `MOZ_FINAL` or `__packed`.
fn is_specifier_after_name(earlier: &[&Token], last: &Token) -> bool {
    let Some(previous) = earlier.last() else {
        return false;
    };
    let is_attribute = last.text.starts_with(b"__") && !looks_like_macro(previous);
    is_attribute || is_final(last)
}

fn is_final(word: &Token) -> bool {
    word.is_any(&["final", "sealed"]) || word.text.ends_with(b"FINAL")
}
