//! Blanks (overwrites with spaces) the macros in declarations, such as the `EXPORT` of
//! `EXPORT int f();`. A macro is told from a type or a name by its spelling and by the tokens
//! around it.

use super::SimplifiedSource;
use super::tokens::{Token, closing_angle_bracket, starts_with_any};
use super::words::{WordRole, has_role, is_all_caps, is_name, looks_like_macro, word_role};

/// How many parts of a name such as `a::b::c` are read to find its end.
const MAX_QUALIFIERS: usize = 8;

/// Consecutive words, with any `*` and `&` among them, and their surroundings.
#[derive(Clone, Copy)]
pub struct WordRun<'a> {
    /// The tokens before the words in the same statement.
    pub head: &'a [&'a Token<'a>],
    pub words: &'a [&'a Token<'a>],
    /// All the code after the words.
    pub following: &'a [&'a Token<'a>],
    /// Whether the words are in parentheses, as a parameter is.
    pub is_in_parentheses: bool,
    /// The name of the class that the words are directly in.
    pub class_name: Option<&'a Token<'a>>,
}

/// Blanks the names that look like macros, but leaves as many names as a declaration needs:
/// `EXPORT HANDLE open();` needs a type and a name, so only one of its macros is blanked.
pub fn blank_surplus_macros(run: WordRun, source: &mut SimplifiedSource) {
    let words = run.words;
    if has_role(words, WordRole::OtherConstruct) {
        return;
    }

    // The names that may be blanked, in the order in which they are tried. The words after
    // `operator` are part of its name.
    let mut candidates: Vec<&Token> = Vec::new();
    let mut is_operator = false;
    for word in words {
        if !is_operator && is_name(word) {
            candidates.push(word);
            is_operator = word.is("operator");
        }
    }
    if candidates.len() <= 1 && !candidates.iter().any(|name| looks_like_macro(name)) {
        return;
    }
    let needed_count = needed_name_count(run);
    let mut surplus_count = candidates.len().saturating_sub(needed_count);
    if surplus_count == 0 {
        return;
    }

    // Words that need no name declare nothing, like the `NOEXCEPT` of `void f() NOEXCEPT {`.
    let declares_name = needed_count > 0;
    let has_bracket = starts_with_any(run.following, &["(", "[", "{", "<", "::"])
        || is_function_pointer_name(run);
    if declares_name && (has_bracket || is_operator) && !starts_name_in_parentheses(run.following) {
        // The last name is the one that the bracket or `::` belongs to, such as a function's name.
        // Never blank it, even if it looks like a macro.
        candidates.pop();
        // Blank from right to left: `HANDLE` before `EXPORT` in `EXPORT HANDLE open();`. An answer
        // quotes the original text from the first word that is not blanked, and so shows both.
        candidates.reverse();
    } else if run.is_in_parentheses {
        // As in `HANDLE file UNUSED`. A parameter's attribute seldom comes first.
        candidates.reverse();
    }

    let mut kept: Vec<&Token> = Vec::new();
    for name in candidates {
        if surplus_count > 0 && looks_like_macro(name) {
            source.blank(&[name]);
            surplus_count -= 1;
        } else {
            kept.push(name);
        }
    }

    // More surplus names are likelier two declarations without a `;` between them.
    if surplus_count == 1
        && declares_name
        && let Some(name) = kept
            .into_iter()
            .find(|name| is_in_macro_position(run, name))
    {
        source.blank(&[name]);
    }
}

/// Returns whether a surplus name stands where a macro would, however it is spelt: before the type,
/// as in `local int size;`, or between a function's type and name, as in `int dllexport open();`.
fn is_in_macro_position(run: WordRun, name: &Token) -> bool {
    if run.is_in_parentheses {
        return false;
    }
    if let [.., second_last, last] = run.words
        && second_last.start == name.start
        && run.words.len() + run.head.len() > 2
        && starts_with_any(run.following, &["("])
    {
        // In `int size asm("label")`, the last word is an attribute.
        return is_name(last) && !last.starts_line && !last.is("asm") && !looks_like_macro(last);
    }
    let first_word = run
        .words
        .iter()
        .find(|word| word_role(word) != WordRole::Qualifier && !is_all_caps(word));
    let is_after_type = run
        .head
        .last()
        .is_some_and(|last| last.is_any(&["::", ">", ")", "="]));
    !is_after_type && first_word.is_some_and(|first| first.start == name.start)
}

/// Returns how many names, apart from keywords, the words would have in a declaration without
/// macros.
fn needed_name_count(run: WordRun) -> usize {
    let words = run.words;
    let following = run.following;
    let previous = run.head.last();

    // Words at the end of a file or a block declare nothing, as with a closing `END_NAMESPACE`.
    // Words before a `~` need no name either, since a destructor has no return type.
    let is_operator = words.iter().any(|word| word.is("operator"));
    let ends_block = run.head.is_empty() && starts_with_any(following, &["}"]);
    let precedes_destructor = !is_operator && starts_with_any(following, &["~"]);
    if following.is_empty() || ends_block || precedes_destructor {
        return 0;
    }

    let is_after_parentheses = previous.is_some_and(|token| token.is(")"));
    if is_after_parentheses && starts_with_any(following, &["{", ";", "=", "->", ":"]) {
        // The `)` may end a function's parameters, as in `void f() const NOEXCEPT;`, and then no
        // name is needed. Or it may end a macro that stands for a type, as in `API(int) size;`, and
        // then one name is.
        let has_only_qualifiers = words
            .iter()
            .all(|word| looks_like_macro(word) || is_trailing_qualifier(word));
        return if has_only_qualifiers { 0 } else { 1 };
    }

    if is_function_pointer_name(run) {
        return 1;
    }

    // In `vector<int> sizes`, the type has ended before the words.
    let is_after_type = previous.is_some_and(|token| token.is(">")) && !run.is_in_parentheses;
    let needs_type_name = !is_after_type && !has_role(words, WordRole::CompletesType);
    // The parameter `char FAR *` has no name.
    let is_unnamed = run.is_in_parentheses && words.last().is_some_and(|last| last.is("*"));
    let has_declared_name = !is_unnamed && !starts_name_in_parentheses(following);
    if !needs_type_name {
        return usize::from(has_declared_name);
    }
    if !has_declared_name || has_no_return_type(run) {
        return 1;
    }

    // In `vector<int> sizes` and `std::string name`, the words end within the type.
    let has_pointer = words.iter().any(|word| !word.is_word());
    if !has_pointer && !is_operator && continues_type(following) {
        return 1;
    }

    // A type and a name, as in `Cart cart`.
    2
}

/// Returns whether the words are in the first parentheses of `(*callback)(…)`.
fn is_function_pointer_name(run: WordRun) -> bool {
    run.head.last().is_some_and(|previous| previous.is("("))
        && matches!(run.following, [first, second, ..] if first.is(")") && second.is("("))
}

/// Returns whether the tokens start like `(*callback)(` or `(open)(`.
fn starts_name_in_parentheses(tokens: &[&Token]) -> bool {
    let after_name = match tokens {
        [opening, star, _name, rest @ ..] if opening.is("(") && star.is("*") => rest,
        [opening, name, rest @ ..] if opening.is("(") && name.is_word() => rest,
        _ => return false,
    };
    matches!(after_name, [closing, next, ..] if closing.is(")") && next.is("("))
}

/// Returns whether the words end with the name of a constructor or of a conversion operator.
fn has_no_return_type(run: WordRun) -> bool {
    if let Some(position) = run.words.iter().position(|word| word.is("operator")) {
        let next = run.words.get(position + 1);
        return next.is_some_and(|next| next.is_word() && !next.is_any(&["new", "delete"]));
    }
    let Some(last) = run.words.last() else {
        return false;
    };
    match run.following {
        [next, ..] if next.is("(") => run.class_name.is_some_and(|class| class.text == last.text),
        [next, member, ..] if next.is("::") => member.text == last.text || member.is("~"),
        _ => false,
    }
}

/// Returns whether the tokens after a name show it to be the start of a type, as `<int> sizes` and
/// `::string name` do, but `::open()` does not.
fn continues_type(following: &[&Token]) -> bool {
    let mut remaining = following;
    for _ in 0..MAX_QUALIFIERS {
        match remaining {
            [colons, name, rest @ ..] if colons.is("::") && !name.is("operator") => {
                remaining = rest
            }
            [opening, ..] if opening.is("<") => match closing_angle_bracket(remaining) {
                Some(closing) => remaining = &remaining[closing + 1..],
                None => return false,
            },
            _ => break,
        }
    }
    let has_more_parts = remaining.len() < following.len();
    has_more_parts
        && remaining
            .first()
            .is_some_and(|next| next.is_word() || next.is_any(&["*", "&"]))
}

fn is_trailing_qualifier(word: &Token) -> bool {
    word.is_any(&["const", "final", "noexcept", "override"])
}
