//! Reads the JSON of build files, which may have comments and trailing commas.

use crate::tokens::{self, Token, TokenKind};

const MAX_DEPTH: usize = 32;

pub enum Json {
    Text(String),
    List(Vec<Json>),
    /// The entries, in the order of the file.
    Object(Vec<(String, Json)>),
    Other,
}

impl Json {
    /// Returns as much as can be read of a text that is not well formed.
    pub fn parse(text: &[u8]) -> Json {
        let mut reader = Reader { text, offset: 0 };
        let first = reader.next_token();
        reader.value(first, 0)
    }

    /// Returns `Other` if there is no such key.
    pub fn get(&self, key: &str) -> &Json {
        match self.entries().iter().find(|(name, _)| name == key) {
            Some((_, value)) => value,
            None => &Json::Other,
        }
    }

    pub fn entries(&self) -> &[(String, Json)] {
        match self {
            Json::Object(entries) => entries,
            _ => &[],
        }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Json::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns every string in the value, at any depth, without the keys.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Json::Text(text) => vec![text],
            Json::List(items) => items.iter().flat_map(Json::texts).collect(),
            Json::Object(entries) => entries.iter().flat_map(|entry| entry.1.texts()).collect(),
            Json::Other => Vec::new(),
        }
    }
}

struct Reader<'a> {
    text: &'a [u8],
    offset: usize,
}

impl<'a> Reader<'a> {
    fn next_token(&mut self) -> Token<'a> {
        let token = tokens::code_token_at(self.text, self.offset);
        self.offset = token.end;
        token
    }

    fn string(&self, token: Token) -> String {
        String::from_utf8_lossy(&self.text[token.range_without_quotes()]).into()
    }

    fn value(&mut self, first: Token, depth: usize) -> Json {
        if first.kind == TokenKind::String {
            return Json::Text(self.string(first));
        }
        if depth == MAX_DEPTH || !first.is_one_of("{ [") {
            return Json::Other;
        }

        let mut items = Vec::new();
        let mut entries = Vec::new();
        loop {
            let token = self.next_token();
            if token.kind == TokenKind::Boundary || token.is_one_of("} ]") {
                break;
            }
            if first.is("[") && !token.is(",") {
                items.push(self.value(token, depth + 1));
            } else if token.kind == TokenKind::String && self.next_token().is(":") {
                let start = self.next_token();
                entries.push((self.string(token), self.value(start, depth + 1)));
            }
        }
        if first.is("[") {
            Json::List(items)
        } else {
            Json::Object(entries)
        }
    }
}
