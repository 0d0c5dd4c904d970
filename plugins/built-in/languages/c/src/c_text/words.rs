//! Tells what a word is by its spelling: a keyword, a likely macro or another name.

use super::tokens::Token;

pub const TYPE_KEYWORDS: [&str; 4] = ["class", "enum", "struct", "union"];
pub const ACCESS_KEYWORDS: [&str; 3] = ["public", "protected", "private"];

/// The Linux kernel's macros that are spelt like ordinary names.
const LOWER_CASE_MACROS: [&str; 4] = ["asmlinkage", "noinline", "notrace", "noinstr"];

/// The length of the longest name that `looks_like_macro` takes for an integer type.
const MAX_INTEGER_TYPE_NAME_LENGTH: usize = "__int128".len();

/// The endings of the macros that export a name from a library, as in `Foundation_API`.
const EXPORT_SUFFIXES: [&str; 4] = ["_API", "_EXPORT", "_EXPORTS", "_IMPORT"];

/// What a word does in a declaration.
#[derive(Clone, Copy, PartialEq)]
pub enum WordRole {
    /// A keyword such as `static`, which has no effect on which word is the type.
    Qualifier,
    /// A keyword such as `int`, after which a declaration needs no name of a type.
    CompletesType,
    /// A keyword such as `struct`, which the name of a type follows.
    TypeKeyword,
    /// A keyword such as `template`, which begins something other than a plain declaration. Only a
    /// macro can stand directly before it.
    OtherConstruct,
    /// Anything else: the name of a type, a variable, a function or a macro.
    Name,
}

pub fn word_role(word: &Token) -> WordRole {
    match word.text {
        b"const" | b"constexpr" | b"consteval" | b"extern" | b"friend" | b"inline" | b"mutable"
        | b"register" | b"restrict" | b"static" | b"thread_local" | b"typedef" | b"typename"
        | b"virtual" | b"volatile" => WordRole::Qualifier,
        b"auto" | b"bool" | b"char" | b"double" | b"float" | b"int" | b"long" | b"short"
        | b"signed" | b"unsigned" | b"void" => WordRole::CompletesType,
        // `explicit` is no type, but it begins a constructor, which needs none.
        b"explicit" => WordRole::CompletesType,
        b"class" | b"enum" | b"struct" | b"union" => WordRole::TypeKeyword,
        b"namespace" | b"template" | b"using" | b"public" | b"protected" | b"private"
        | b"static_assert" => WordRole::OtherConstruct,
        _ => WordRole::Name,
    }
}

/// Returns whether the token is a word of three or more bytes without a lower-case letter, such as
/// `API`. Shorter words, such as the type parameter `T`, do not count.
pub fn is_all_caps(token: &Token) -> bool {
    token.is_word() && token.text.len() > 2 && !token.text.iter().any(u8::is_ascii_lowercase)
}

/// Returns true for words such as `EXPORT`, `Net_API` and `__init`, but not for a type such as
/// `__u32`.
pub fn looks_like_macro(word: &Token) -> bool {
    // An integer type such as `__u32` or `__int128` is short, and ends with its number of bits.
    let is_short = word.text.len() <= MAX_INTEGER_TYPE_NAME_LENGTH;
    let is_integer_type = is_short && word.text.last().is_some_and(u8::is_ascii_digit);
    let is_reserved_name = word.text.starts_with(b"__") && !is_integer_type;
    is_all_caps(word)
        || is_reserved_name
        || word.is_any(&LOWER_CASE_MACROS)
        || is_export_macro(word)
}

pub fn is_export_macro(word: &Token) -> bool {
    word.text.last().is_some_and(u8::is_ascii_uppercase)
        && EXPORT_SUFFIXES
            .iter()
            .any(|suffix| word.text.ends_with(suffix.as_bytes()))
}

pub fn is_name(token: &Token) -> bool {
    token.is_word() && word_role(token) == WordRole::Name
}

pub fn is_non_macro_name(token: &Token) -> bool {
    is_name(token) && !looks_like_macro(token)
}

pub fn has_role(words: &[&Token], role: WordRole) -> bool {
    words.iter().any(|word| word_role(word) == role)
}
