//! Blanks (overwrites with spaces) the macros in declarations, such as the `EXPORT` of
//! `EXPORT int f();`. A macro is told from a type or a name by its spelling and by the tokens
//! around it.

use super::SimplifiedSource;
use super::tokens::{Token, match_brackets};

/// The words that are an attribute wherever arguments follow them.
const ATTRIBUTE_WORDS: [&str; 9] = [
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

/// The Linux kernel's macros that are spelt like ordinary names.
const LOWER_CASE_MACROS: [&str; 4] = ["asmlinkage", "noinline", "notrace", "noinstr"];

/// The length of the longest name that `looks_like_macro` takes for an integer type.
const MAX_INTEGER_TYPE_NAME_LENGTH: usize = "__int128".len();

/// What a word does in a declaration.
#[derive(Clone, Copy, PartialEq)]
enum WordRole {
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

fn word_role(word: &Token) -> WordRole {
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

/// Returns true for words such as `EXPORT` and `__init`, but not for a type such as `__u32`.
fn looks_like_macro(word: &Token) -> bool {
    // An integer type such as `__u32` or `__int128` is short, and ends with its number of bits.
    let is_short = word.text.len() <= MAX_INTEGER_TYPE_NAME_LENGTH;
    let is_integer_type = is_short && word.text.last().is_some_and(u8::is_ascii_digit);
    let is_reserved_name = word.text.starts_with(b"__") && !is_integer_type;
    is_all_caps(word) || is_reserved_name || word.is_any(&LOWER_CASE_MACROS)
}

fn is_name(token: &Token) -> bool {
    token.is_word() && word_role(token) == WordRole::Name
}

fn is_non_macro_name(token: &Token) -> bool {
    is_name(token) && !looks_like_macro(token)
}

/// Blanks the attributes that have arguments, such as `__aligned(8)`, which the grammar would take
/// for functions. Returns the other tokens.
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
            && is_attribute(&kept, token, code.get(closing + 1).copied())
        {
            source.blank(&code[position..=closing]);
            position = closing + 1;
        } else {
            kept.push(token);
            position += 1;
        }
    }
    kept
}

/// Returns whether `word(…)` is an attribute, given the tokens `before` it and the `next` token
/// after its arguments.
fn is_attribute(before: &[&Token], word: &Token, next: Option<&Token>) -> bool {
    if word.is_any(&ATTRIBUTE_WORDS) {
        return true;
    }
    if !looks_like_macro(word) {
        return false;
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
    let precedes_built_in_type = word_role(next) == WordRole::CompletesType && !next.starts_line;

    ends_signature || follows_variable || precedes_type_name || precedes_built_in_type
}

/// Returns whether `word` follows a function's parameters, so that `before` ends with `)` or
/// `) const`.
fn follows_parameters(before: &[&Token], word: &Token) -> bool {
    match before {
        [.., second_last, last] if last.is("const") => second_last.is(")"),
        [.., last] => {
            // A macro call in the first column starts a new statement. The `)` before it ends a
            // statement that has no semicolon, such as another macro call.
            let is_new_statement = word.is_in_first_column && is_all_caps(word);
            last.is(")") && !is_new_statement
        }
        [] => false,
    }
}

/// Returns whether the tokens end like `int size` or `Cart *cart`.
fn ends_with_type_and_name(tokens: &[&Token]) -> bool {
    let [.., type_end, name] = tokens else {
        return false;
    };
    let is_type = is_non_macro_name(type_end)
        || word_role(type_end) == WordRole::CompletesType
        || type_end.is_any(&["*", "&"]);
    is_type && is_non_macro_name(name)
}

/// Blanks the names in `words` that look like macros, but leaves as many names as a declaration
/// needs: `EXPORT HANDLE open();` needs a type and a name, so only one of its macros is blanked.
///
/// `words` are consecutive words, with any `*` and `&` among them. `previous` is the token before
/// them in the same statement, and `following` is all the code after them.
pub fn blank_surplus_macros(
    previous: Option<&Token>,
    words: &[&Token],
    following: &[&Token],
    source: &mut SimplifiedSource,
) {
    // As in `BEGIN_NAMESPACE namespace shop {`, where the words before the keyword are all macros.
    let construct_start = words
        .iter()
        .position(|word| word_role(word) == WordRole::OtherConstruct);
    if let Some(construct_start) = construct_start {
        let before_construct = &words[..construct_start];
        if before_construct.iter().all(|word| is_all_caps(word)) {
            source.blank(before_construct);
        }
        return;
    }

    // The names that may be blanked, in the order in which they are tried.
    let mut candidates: Vec<&Token> = words.iter().copied().filter(|word| is_name(word)).collect();
    let needed_count = needed_name_count(previous, words, following);
    let mut surplus_count = candidates.len().saturating_sub(needed_count);
    // Words that need no name declare nothing, like the `NOEXCEPT` of `void f() NOEXCEPT {`.
    let declares_name = needed_count > 0;
    if declares_name && starts_with_any(following, &["(", "[", "{", "<", "::", ")"]) {
        // The last name is the one that the bracket or `::` belongs to, such as a function's name.
        // Never blank it, even if it looks like a macro.
        candidates.pop();
        // Blank from right to left: `HANDLE` before `EXPORT` in `EXPORT HANDLE open();`. An answer
        // quotes the original text from the first word that is not blanked, and so shows both.
        candidates.reverse();
    }

    for name in candidates {
        if surplus_count > 0 && looks_like_macro(name) {
            source.blank(&[name]);
            surplus_count -= 1;
        }
    }
}

/// Returns how many names, apart from keywords, `words` would have in a declaration without macros.
/// The arguments are those of `blank_surplus_macros`.
fn needed_name_count(previous: Option<&Token>, words: &[&Token], following: &[&Token]) -> usize {
    // Words at the end of a file or a block declare nothing, as with a closing `END_NAMESPACE`.
    // Words before a `~` need no name either, since a destructor has no return type.
    if following.is_empty() || starts_with_any(following, &["}", "~"]) {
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

    if has_role(words, WordRole::TypeKeyword) && starts_with_any(following, &["{", ":", "<"]) {
        // A type's definition needs one name, as in `class Cart {`. `word_role` takes `final` for a
        // name, so `class Cart final {` needs two.
        let is_final = words.iter().any(|word| word.is("final"));
        return if is_final { 2 } else { 1 };
    }

    // `int size` has one name. So has `vector<int> sizes`, since `words` ends at the `<`.
    if has_role(words, WordRole::CompletesType) || starts_with_any(following, &["<"]) {
        return 1;
    }

    // As in `(*callback)(…)`.
    let is_function_pointer = previous.is_some_and(|token| token.is("("))
        && matches!(following, [first, second, ..] if first.is(")") && second.is("("));
    if is_function_pointer {
        return 1;
    }

    // A type and a name, as in `Cart cart`.
    2
}

fn has_role(words: &[&Token], role: WordRole) -> bool {
    words.iter().any(|word| word_role(word) == role)
}

fn starts_with_any(tokens: &[&Token], texts: &[&str]) -> bool {
    tokens.first().is_some_and(|first| first.is_any(texts))
}

fn is_trailing_qualifier(word: &Token) -> bool {
    word.is_any(&["const", "final", "noexcept", "override"])
}
