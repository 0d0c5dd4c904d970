//! `Code`: a list of tokens with its brackets matched, for looking ahead and behind.

use crate::c_text::tokens::{MAX_SEARCHED_TOKENS, Token};
use crate::c_text::{is_keyword, words};

/// How many tokens the arguments of a template may have.
const MAX_TEMPLATE_TOKENS: usize = 100;

/// A position outside the list is allowed, and has an empty text.
pub struct Code<'a> {
    pub tokens: &'a [&'a Token<'a>],
    pub is_cpp: bool,
    /// For each opening bracket, the position of the one that closes it.
    closings: Vec<Option<usize>>,
    /// Whether each token is a word that is no keyword.
    are_names: Vec<bool>,
}

impl<'a> Code<'a> {
    pub fn new(tokens: &'a [&'a Token<'a>], is_cpp: bool) -> Self {
        let mut closings = vec![None; tokens.len()];
        let mut are_names = vec![false; tokens.len()];
        let mut openings: Vec<usize> = Vec::new();
        for (position, token) in tokens.iter().enumerate() {
            match token.text {
                b"(" | b"[" | b"{" => openings.push(position),
                b")" | b"]" => {
                    // Only a `}` closes a `{`, so that a stray bracket ends no block.
                    if let Some(opening) = openings.pop_if(|opening| !tokens[*opening].is("{")) {
                        closings[opening] = Some(position);
                    }
                }
                b"}" => {
                    while let Some(opening) = openings.pop() {
                        if tokens[opening].is("{") {
                            closings[opening] = Some(position);
                            break;
                        }
                    }
                }
                _ if token.is_word() => {
                    let is_reserved = is_keyword(token) || (is_cpp && is_cpp_keyword(token));
                    are_names[position] = !is_reserved;
                }
                _ => {}
            }
        }
        Self {
            tokens,
            is_cpp,
            closings,
            are_names,
        }
    }

    pub fn text(&self, position: usize) -> &'a [u8] {
        match self.tokens.get(position) {
            Some(token) => token.text,
            None => b"",
        }
    }

    pub fn text_before(&self, position: usize) -> &'a [u8] {
        self.text(position.wrapping_sub(1))
    }

    pub fn is(&self, position: usize, text: &str) -> bool {
        self.text(position) == text.as_bytes()
    }

    pub fn is_word(&self, position: usize) -> bool {
        position < self.tokens.len() && self.tokens[position].is_word()
    }

    pub fn is_name(&self, position: usize) -> bool {
        position < self.tokens.len() && self.are_names[position]
    }

    pub fn follows_name(&self, position: usize) -> bool {
        self.is_name(position.wrapping_sub(1))
    }

    pub fn looks_like_macro(&self, position: usize) -> bool {
        self.is_name(position) && words::looks_like_macro(self.tokens[position])
    }

    /// Returns whether the token is a `=` that does not start a `==`.
    pub fn is_assignment(&self, position: usize) -> bool {
        self.is(position, "=") && !self.is(position + 1, "=")
    }

    /// Returns the offset after a token, or after the last token if there is no such token.
    pub fn end_offset(&self, position: usize) -> usize {
        let token = self.tokens.get(position).or(self.tokens.last());
        token.map_or(0, |token| token.end())
    }

    pub fn closing(&self, opening: usize) -> Option<usize> {
        *self.closings.get(opening)?
    }

    /// Returns the position after a token or, if it opens a bracket, after the closing bracket.
    pub fn after(&self, position: usize) -> usize {
        self.closing(position).unwrap_or(position) + 1
    }

    /// Returns the position of the `>`, if a `<` at `opening` starts the arguments of a template.
    pub fn template_end(&self, opening: usize) -> Option<usize> {
        if !self.is_cpp || !self.is(opening, "<") {
            return None;
        }
        let mut depth = 0;
        let mut position = opening;
        for _ in 0..MAX_TEMPLATE_TOKENS {
            match (self.text(position), self.text(position + 1)) {
                (b"" | b";" | b"{" | b"}" | b")" | b"]" | b"?", _) => return None,
                (b"<", b"<" | b"=") | (b"|", b"|") => return None,
                // `T&&` ends an argument, while `a && b` joins two comparisons.
                (b"&", b"&") if !matches!(self.text(position + 2), b">" | b"," | b".") => {
                    return None;
                }
                (b"<", _) => depth += 1,
                (b">", _) if depth == 1 => return Some(position),
                (b">", _) => depth -= 1,
                _ => {}
            }
            position = self.after(position);
        }
        None
    }

    /// Returns the position after a name and its template arguments.
    pub fn after_name(&self, name: usize) -> usize {
        self.template_end(name + 1).unwrap_or(name) + 1
    }

    /// Returns the position of the `c` of an `a::b<T>::c` that begins at `start`.
    pub fn last_name(&self, start: usize) -> Option<usize> {
        let mut name = start + usize::from(self.is(start, "::"));
        if !self.is_name(name) {
            return None;
        }
        for _ in 0..MAX_TEMPLATE_TOKENS {
            let separator = self.after_name(name);
            let next = separator + 1 + usize::from(self.is(separator + 1, "template"));
            if !self.is(separator, "::") || !self.is_name(next) {
                break;
            }
            name = next;
        }
        Some(name)
    }

    /// Returns the position of the last token of the statement at `start`, with any `else`.
    pub fn statement_end(&self, start: usize) -> usize {
        let mut position = start;
        for _ in 0..MAX_SEARCHED_TOKENS {
            let next = self.after(position);
            match self.text(position) {
                b"" | b"}" => break,
                b";" | b"{" if !self.is(next, "else") => return next - 1,
                _ => position = next,
            }
        }
        position
    }
}

/// Returns whether the word is reserved in C++, though C may use it as a name.
fn is_cpp_keyword(word: &Token) -> bool {
    matches!(
        word.text,
        b"and"
            | b"auto"
            | b"catch"
            | b"class"
            | b"co_await"
            | b"co_return"
            | b"co_yield"
            | b"consteval"
            | b"constexpr"
            | b"delete"
            | b"explicit"
            | b"friend"
            | b"mutable"
            | b"namespace"
            | b"new"
            | b"noexcept"
            | b"not"
            | b"operator"
            | b"or"
            | b"private"
            | b"protected"
            | b"public"
            | b"template"
            | b"this"
            | b"throw"
            | b"try"
            | b"typename"
            | b"using"
            | b"virtual"
    )
}
