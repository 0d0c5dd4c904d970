//! Tells the macros in a declaration, such as the `EXPORT` of `EXPORT int f();`, from its type and its name.

use super::{Simplified, closers};
use crate::parse::c_tokens::{Class, Token};

/// What a word does in a declaration.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It changes nothing about which word is the type, as `static` does not.
    Qualifier,
    BuiltInType,
    /// The next word is the name of a type.
    Tag,
    /// It begins something else, such as a template. Only a macro can stand just before it.
    Opener,
    Name,
}

fn role(word: &Token) -> Role {
    match word.text {
        b"const" | b"constexpr" | b"consteval" | b"extern" | b"friend" | b"inline" | b"mutable"
        | b"register" | b"restrict" | b"static" | b"thread_local" | b"typedef" | b"typename"
        | b"virtual" | b"volatile" => Role::Qualifier,
        b"auto" | b"bool" | b"char" | b"double" | b"float" | b"int" | b"long" | b"short"
        | b"signed" | b"unsigned" | b"void" | b"explicit" => Role::BuiltInType,
        b"class" | b"enum" | b"struct" | b"union" => Role::Tag,
        b"namespace" | b"template" | b"using" | b"public" | b"protected" | b"private"
        | b"static_assert" => Role::Opener,
        _ => Role::Name,
    }
}

/// Whether the word is reserved in both languages, and so is never a name.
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

pub fn is_in_capitals(word: &Token) -> bool {
    word.class == Class::Word
        && word.text.len() > 2
        && !word.text.iter().any(u8::is_ascii_lowercase)
}

/// Such as `EXPORT` or `__init`, but not the type `__u32`.
pub fn looks_like_macro(word: &Token) -> bool {
    let is_integer_type =
        word.text.len() <= "__int128".len() && word.text.last().is_some_and(u8::is_ascii_digit);
    let is_reserved = word.text.starts_with(b"__") && !is_integer_type;
    is_in_capitals(word)
        || is_reserved
        || word.is_any(&["asmlinkage", "noinline", "notrace", "noinstr"])
}

/// Takes out the annotations that have arguments, which would pass for functions. Returns the other tokens.
pub fn remove_attributes<'a>(
    code: &[&'a Token<'a>],
    simplified: &mut Simplified,
) -> Vec<&'a Token<'a>> {
    let (closers, mut kept, mut at) = (closers(code), Vec::with_capacity(code.len()), 0);
    while let Some(&token) = code.get(at) {
        let end = code
            .get(at + 1)
            .filter(|next| next.is("("))
            .and_then(|_| closers[at + 1]);
        match end.filter(|&end| is_attribute(&kept, token, code.get(end + 1).copied())) {
            Some(end) => {
                simplified.blank(&code[at..=end]);
                at = end;
            }
            None => kept.push(token),
        }
        at += 1;
    }
    kept
}

/// Whether `word(…)` is an annotation, when it stands between these tokens.
fn is_attribute(before: &[&Token], word: &Token, after: Option<&Token>) -> bool {
    const KNOWN: [&str; 9] = [
        "__attribute__",
        "__attribute",
        "__declspec",
        "alignas",
        "__aligned",
        "__section",
        "__printf",
        "__scanf",
        "__alloc_size",
    ];
    let follows_head = match before {
        [.., closer, last] if last.is("const") => closer.is(")"),
        // A call that starts a line at the margin is a statement, after one that lacks its semicolon.
        [.., last] => last.is(")") && !(word.is_at_margin && is_in_capitals(word)),
        [] => false,
    };
    // Such as `int size GUARDED_BY(lock);`.
    let follows_variable = is_in_capitals(word)
        && after.is_some_and(|after| after.is_any(&[";", "="]))
        && matches!(before, [.., kind, name] if is_plain_name(name) && ends_type(kind));
    let precedes_tag_name = before.last().is_some_and(|last| role(last) == Role::Tag)
        && after.is_some_and(|after| after.class == Class::Word);
    let ends_head =
        after.is_some_and(|after| after.is_any(&["{", ";", "="]) || looks_like_macro(after));
    let precedes_type =
        after.is_some_and(|after| role(after) == Role::BuiltInType && !after.starts_line);
    word.is_any(&KNOWN)
        || (looks_like_macro(word)
            && ((follows_head && ends_head)
                || follows_variable
                || precedes_tag_name
                || precedes_type))
}

fn is_plain_name(token: &Token) -> bool {
    token.class == Class::Word && role(token) == Role::Name && !looks_like_macro(token)
}

fn ends_type(token: &Token) -> bool {
    is_plain_name(token) || role(token) == Role::BuiltInType || token.is_any(&["*", "&"])
}

/// Takes the macros out of `run`: some words in a row, with any `*` and `&` among them. `before` is the
/// statement's token before it, and `after` is all the code after it.
pub fn remove_surplus(
    before: Option<&Token>,
    run: &[&Token],
    after: &[&Token],
    simplified: &mut Simplified,
) {
    if let Some(opener) = run.iter().position(|word| role(word) == Role::Opener) {
        if run[..opener].iter().all(|word| is_in_capitals(word)) {
            simplified.blank(&run[..opener]);
        }
        return;
    }
    let mut names = Vec::from_iter(
        run.iter()
            .filter(|word| word.class == Class::Word && role(word) == Role::Name),
    );
    let needed = needed_names(before, run, after);
    let surplus = names.len().saturating_sub(needed);
    // The word before a bracket is needed, however it looks.
    if needed > 0
        && after
            .first()
            .is_some_and(|next| next.is_any(&["(", "[", "{", "<", "::", ")"]))
    {
        names.pop();
        // The signature starts at the first word that is left, so that one stays if it can.
        names.reverse();
    }
    names
        .into_iter()
        .filter(|name| looks_like_macro(name))
        .take(surplus)
        .for_each(|name| simplified.blank(&[name]));
}

/// How many words of the run, apart from keywords, a declaration without macros would have.
fn needed_names(before: Option<&Token>, run: &[&Token], after: &[&Token]) -> usize {
    let has = |wanted| run.iter().any(|word| role(word) == wanted);
    let follows = |mark| before.is_some_and(|before| before.is(mark));
    let precedes = |marks: &[&str]| after.first().is_some_and(|next| next.is_any(marks));
    if after.is_empty() || precedes(&["}", "~"]) {
        0
    } else if follows(")") && precedes(&["{", ";", "=", "->", ":"]) {
        // Only qualifiers come after a function's parameters, but a name may come after `API(int)`.
        usize::from(
            !run.iter()
                .all(|word| looks_like_macro(word) || is_trailing_qualifier(word)),
        )
    } else if has(Role::Tag) && precedes(&["{", ":", "<"]) {
        1 + usize::from(run.iter().any(|word| word.is("final")))
    } else if has(Role::BuiltInType) || precedes(&["<"]) {
        1
    } else if follows("(")
        && matches!(after, [closer, opener, ..] if closer.is(")") && opener.is("("))
    {
        // The name of a pointer to a function.
        1
    } else {
        2
    }
}

fn is_trailing_qualifier(word: &Token) -> bool {
    word.is_any(&["const", "final", "noexcept", "override"])
}
