//! Splits a script into tokens, and records its uses, strings and comments. `words` reads what is
//! inside a word.
//!
//! A function that returns `Option` returns `None` if a quote, a bracket or a here-document is not
//! closed, or is nested too deeply.

use std::ops::Range;

use language_kit::Facts;
use language_kit::text::BYTE_ORDER_MARK;

use crate::redirections::Heredoc;
use crate::words::ends_word;

/// The keywords that a command follows.
const OPENING_KEYWORDS: [&str; 11] = [
    "!", "always", "do", "elif", "else", "if", "then", "time", "until", "while", "{",
];
/// The keywords that end a compound command.
pub const CLOSING_KEYWORDS: [&str; 4] = ["done", "esac", "fi", "}"];
/// The keywords that names or other words follow. The grammar has rules for `local` and its like.
const KEYWORDS_WITH_ARGUMENTS: [&str; 10] = [
    "@test", "case", "declare", "export", "for", "function", "local", "readonly", "select",
    "typeset",
];
/// How many unclosed words are skipped, before all the rest of the file is.
const MAX_RESTARTS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum TokenKind {
    /// A line break, or one byte of an operator such as `&&` or `(`.
    Operator,
    Keyword,
    Word,
    /// A word such as `name=value`, with the offset of its `=`.
    Assignment(usize),
    /// All of a `[[ … ]]` or `(( … ))`.
    Condition,
    /// An operator such as `2>` with its target. `starts_command` tells that no word is before it.
    Redirection {
        starts_command: bool,
    },
}

pub struct Token {
    pub kind: TokenKind,
    pub range: Range<usize>,
}

pub struct Script {
    /// A command substitution is part of a word, and has no tokens here.
    pub tokens: Vec<Token>,
    pub facts: Facts,
}

pub struct Lexer<'a> {
    /// The file, up to the end of the part that is being read.
    pub text: &'a [u8],
    pub offset: usize,
    /// How many quotes and brackets are open.
    pub depth: usize,
    pub facts: Facts,
    pub pending_heredocs: Vec<Heredoc>,
}

pub fn read_script(text: &[u8]) -> Script {
    let has_mark = text.starts_with(BYTE_ORDER_MARK);
    let mut offset = if has_mark { BYTE_ORDER_MARK.len() } else { 0 };
    let mut tokens = Vec::new();
    let mut facts = Facts::default();
    for _ in 0..MAX_RESTARTS {
        let mut lexer = Lexer {
            text,
            offset,
            depth: 0,
            facts: Facts::default(),
            pending_heredocs: Vec::new(),
        };
        if lexer.read_commands(&mut tokens, None).is_some() {
            facts.append(lexer.facts);
            return Script { tokens, facts };
        }

        // Go on after the line with the unclosed word, so that later functions are still found.
        let start = tokens.last().map_or(0, |token| token.range.end).max(offset);
        lexer.facts.uses.retain(|name| name.end <= start);
        lexer
            .facts
            .regions
            .strings
            .retain(|string| string.end <= start);
        lexer
            .facts
            .regions
            .comments
            .retain(|comment| comment.end <= start);
        facts.append(lexer.facts);
        offset = line_end(text, text.len().min(start + 1));
        facts.regions.lost.push(start..offset);
        // The missing quote may be anywhere, since each later quote is then read the wrong way.
        facts.regions.near_errors.clear();
        facts.regions.near_errors.push(0..text.len());
    }
    facts.regions.lost.push(offset..text.len());
    Script { tokens, facts }
}

pub fn is_one_of(words: &[&str], word: &[u8]) -> bool {
    words.iter().any(|known| known.as_bytes() == word)
}

pub fn ends_command_list(word: &[u8]) -> bool {
    matches!(word, b"do" | b"elif" | b"else" | b"then") || is_one_of(&CLOSING_KEYWORDS, word)
}

pub fn line_end(text: &[u8], start: usize) -> usize {
    start
        + text[start..]
            .iter()
            .take_while(|byte| **byte != b'\n')
            .count()
}

impl<'a> Lexer<'a> {
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.offset..]
    }

    /// Reads commands up to and including `closing_byte`, or else to the end of the text.
    pub fn read_commands(
        &mut self,
        tokens: &mut Vec<Token>,
        closing_byte: Option<u8>,
    ) -> Option<()> {
        let mut open_parentheses: usize = 0;
        // The `)` after a pattern of a `case` closes nothing.
        let mut open_cases: usize = 0;
        loop {
            self.skip_blanks_and_comment();
            let start = self.offset;
            let Some(&byte) = self.rest().first() else {
                return match closing_byte {
                    Some(_) => None,
                    None => Some(()),
                };
            };
            if Some(byte) == closing_byte && open_parentheses == 0 && open_cases == 0 {
                self.offset += 1;
                return Some(());
            }

            let kind = self.read_token(tokens)?;
            match (kind, &self.text[start..self.offset]) {
                (TokenKind::Operator, b"(") => open_parentheses += 1,
                (TokenKind::Operator, b")") => {
                    open_parentheses = open_parentheses.saturating_sub(1)
                }
                (TokenKind::Keyword, b"case") => open_cases += 1,
                (TokenKind::Keyword, b"esac") => open_cases = open_cases.saturating_sub(1),
                _ => {}
            }
            tokens.push(Token {
                kind,
                range: start..self.offset,
            });
            if byte == b'\n' {
                self.read_heredocs()?;
            }
        }
    }

    pub fn skip_blanks_and_comment(&mut self) {
        loop {
            match self.rest() {
                [b' ' | b'\t' | b'\r' | b'\x0c', ..] => self.offset += 1,
                [b'\\', b'\n', ..] => self.offset += 2,
                [b'\\', b'\r', b'\n', ..] => self.offset += 3,
                [b'#', ..] => {
                    let end = line_end(self.text, self.offset);
                    self.facts.regions.comments.push(self.offset..end);
                    self.offset = end;
                }
                _ => return,
            }
        }
    }

    fn read_token(&mut self, earlier: &[Token]) -> Option<TokenKind> {
        let starts_command = self.is_at_command_start(earlier);
        let rest = self.rest();
        let digit_count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match rest[digit_count..] {
            [b'<' | b'>', b'(', ..] => return self.read_word(),
            [b'<' | b'>', ..] | [b'&', b'>', ..] => {
                self.offset += digit_count;
                self.read_redirection()?;
                return Some(TokenKind::Redirection { starts_command });
            }
            _ => {}
        }
        match rest {
            [b'(', b'(', ..] => {
                self.offset += 1;
                self.read_arithmetic(b'(', b')')?;
                return Some(TokenKind::Condition);
            }
            [b'[', b'[', next, ..]
                if starts_command && (next.is_ascii_whitespace() || *next == b'\\') =>
            {
                self.read_test()?;
                return Some(TokenKind::Condition);
            }
            [b'\n' | b';' | b'&' | b'|' | b'(' | b')', ..] => {
                self.offset += 1;
                return Some(TokenKind::Operator);
            }
            _ => {}
        }

        let word = self.next_bare_word();
        if self.is_keyword(word, earlier) {
            self.offset += word.len();
            return Some(TokenKind::Keyword);
        }
        self.read_word()
    }

    /// Returns the text up to the next blank or operator.
    fn next_bare_word(&self) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|byte| !ends_word(**byte)).count();
        &rest[..length]
    }

    fn is_at_command_start(&self, earlier: &[Token]) -> bool {
        let Some(previous) = earlier.last() else {
            return true;
        };
        let text = &self.text[previous.range.clone()];
        match previous.kind {
            TokenKind::Operator | TokenKind::Condition => true,
            TokenKind::Keyword => {
                is_one_of(&OPENING_KEYWORDS, text) || is_one_of(&CLOSING_KEYWORDS, text)
            }
            _ => false,
        }
    }

    /// Returns whether the word, which comes next, is a keyword in this place.
    fn is_keyword(&self, word: &[u8], earlier: &[Token]) -> bool {
        // These follow a keyword and one word, as in `for name do` and `function name {`.
        if let [.., keyword, name] = earlier
            && keyword.kind == TokenKind::Keyword
            && name.kind == TokenKind::Word
            && let (b"case" | b"for" | b"select", b"in")
            | (b"for" | b"select", b"do")
            | (b"function" | b"@test", b"{") = (&self.text[keyword.range.clone()], word)
        {
            return true;
        }
        if !self.is_at_command_start(earlier) {
            return false;
        }
        if word == b"always" {
            return earlier
                .last()
                .is_some_and(|previous| &self.text[previous.range.clone()] == b"}");
        }
        if is_one_of(&CLOSING_KEYWORDS, word) || word == b"in" {
            return true;
        }
        if !is_one_of(&OPENING_KEYWORDS, word) && !is_one_of(&KEYWORDS_WITH_ARGUMENTS, word) {
            return false;
        }
        // Any word can be a pattern of a `case`, as in `time | export)`, or a function's name.
        let after_word = self.rest()[word.len()..].trim_ascii_start();
        !matches!(after_word, [b'|' | b')', ..] | [b'(', b')', ..])
    }

    /// Reads `[[ … ]]`, in which operators have no effect on the commands around it.
    fn read_test(&mut self) -> Option<()> {
        self.offset += "[[".len();
        loop {
            self.skip_blanks_and_comment();
            if ends_word(*self.rest().first()?) {
                self.offset += 1;
                // A `#` directly after an operator is part of a pattern, as in `(a|#b)`.
                if self.rest().starts_with(b"#") && self.text[self.offset - 1] != b'\n' {
                    self.read_word()?;
                }
            } else if self.next_bare_word() == b"]]" {
                self.offset += "]]".len();
                return Some(());
            } else {
                self.read_word()?;
            }
        }
    }
}
