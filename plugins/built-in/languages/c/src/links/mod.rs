//! Finds a file's links: the role and the receiver of each use, the local variables, and the types
//! of the symbols.
//!
//! The grammar sees no bodies of functions or macros, so a `Walker` reads the tokens from left to
//! right. It looks ahead only a bounded distance. A *position* is a token's place in its list.

mod brackets;
mod code;
mod cpp_declarations;
mod declarations;
mod expressions;
mod functions;
mod member_macros;
mod named_types;
mod types;
mod walker;

use std::collections::BTreeSet;
use std::ops::Range;

use language_kit::{Binding, Import, Links, Role, Symbol, SymbolKind, Value};

use crate::c_text::tokens::Token;
use walker::Walker;

pub struct FileTokens<'a> {
    pub all: &'a [Token<'a>],
    /// The tokens outside directives and skipped branches.
    pub code: &'a [&'a Token<'a>],
    pub attributes: &'a [Range<usize>],
    pub skipped_lines: &'a [Range<usize>],
    pub is_cpp: bool,
}

/// What the grammar has found out about a file.
struct FileContext {
    is_cpp: bool,
    /// The sorted offsets at which the names of symbols start.
    symbol_starts: Vec<usize>,
    /// The sorted offsets at which the names of functions end.
    function_name_ends: Vec<usize>,
}

impl FileContext {
    fn new(symbols: &[Symbol], is_cpp: bool) -> Self {
        let mut symbol_starts = Vec::new();
        let mut function_name_ends = Vec::new();
        for symbol in symbols {
            if symbol.kind.defines_name() {
                symbol_starts.push(symbol.name_range.start);
            }
            if let SymbolKind::Function | SymbolKind::Method | SymbolKind::Constructor = symbol.kind
            {
                function_name_ends.push(symbol.name_range.end);
            }
        }
        symbol_starts.sort_unstable();
        function_name_ends.sort_unstable();
        Self {
            is_cpp,
            symbol_starts,
            function_name_ends,
        }
    }

    fn is_symbol(&self, name: &Token) -> bool {
        self.symbol_starts.binary_search(&name.start).is_ok()
    }

    fn ends_function_name(&self, token: &Token) -> bool {
        self.function_name_ends.binary_search(&token.end()).is_ok()
    }
}

pub fn find_links(file: &FileTokens, symbols: &[Symbol]) -> Links {
    let context = FileContext::new(symbols, file.is_cpp);
    let mut links = Links::default();
    let code = code_without_attributes(file);
    Walker::new(&code, &context, None, &mut links).walk();

    let file_end = file.all.last().map_or(0, Token::end);
    let mut skipped_lines = file.skipped_lines.iter().peekable();
    let mut skipped_code = Vec::new();
    for line in file.all.chunk_by(|_previous, token| !token.starts_line) {
        if line[0].is("#") {
            // Each skipped branch is read by itself, since its brackets may be unbalanced.
            Walker::new(&skipped_code, &context, None, &mut links).walk();
            skipped_code.clear();
            link_directive(line, file_end, &context, &mut links);
        } else if skipped_lines
            .next_if(|skipped| skipped.start == line[0].start)
            .is_some()
        {
            skipped_code.extend(line);
        }
    }
    links
}

fn code_without_attributes<'a>(file: &FileTokens<'a>) -> Vec<&'a Token<'a>> {
    let mut kept = Vec::with_capacity(file.code.len());
    let mut attributes = file.attributes;
    for &token in file.code {
        while let [first, later @ ..] = attributes
            && first.end <= token.start
        {
            attributes = later;
        }
        if attributes
            .first()
            .is_none_or(|next| token.start < next.start)
        {
            kept.push(token);
        }
    }
    kept
}

fn link_directive(line: &[Token], file_end: usize, context: &FileContext, links: &mut Links) {
    let [_hash, directive, arguments @ ..] = line else {
        return;
    };
    match directive.text {
        b"include" | b"include_next" | b"import" => {
            if let Some(header) = header_name(arguments) {
                links.imports.push(Import {
                    local: None,
                    target: Value::Module(header),
                    scope: 0..file_end,
                    is_exported: true,
                });
            }
        }
        b"define" => link_macro(arguments, context, links),
        b"if" | b"ifdef" | b"ifndef" | b"elif" | b"elifdef" | b"elifndef" | b"undef" => {
            for name in arguments.iter().filter(|token| token.is_word()) {
                links.roles.push((name.start, Role::Read));
                links.receivers.push((name.start, Value::Nothing));
            }
        }
        _ => {}
    }
}

/// Returns the text between the quotes or the angle brackets of an `#include`.
fn header_name(arguments: &[Token]) -> Option<String> {
    let mut name = Vec::new();
    match arguments {
        [path] => name.extend(path.text.strip_prefix(b"\"")?.strip_suffix(b"\"")?),
        [opening, parts @ .., _closing] if opening.is("<") => {
            for part in parts {
                name.extend(part.text);
            }
        }
        _ => return None,
    }
    Some(String::from_utf8_lossy(&name).into())
}

/// Links the tokens after a `#define`.
fn link_macro(definition: &[Token], context: &FileContext, links: &mut Links) {
    let [name, after_name @ ..] = definition else {
        return;
    };
    let [first, ..] = after_name else {
        return;
    };
    let macro_end = after_name[after_name.len() - 1].end();

    let mut body = after_name;
    let mut parameters = BTreeSet::new();
    if first.is("(")
        && first.start == name.end()
        && let Some(closing) = after_name.iter().position(|token| token.is(")"))
    {
        for parameter in after_name[..closing].iter().filter(|token| token.is_word()) {
            parameters.insert(parameter.text);
            links.receivers.push((parameter.start, Value::Nothing));
            links.bindings.push(Binding {
                name: parameter.range(),
                scope: first.start..macro_end,
                value: Value::Expression,
            });
        }
        body = &after_name[closing + 1..];
    }
    // Most macros of a large header are plain numbers.
    if body.iter().any(Token::is_word) {
        let body: Vec<&Token> = body.iter().collect();
        let mut walker = Walker::new(&body, context, Some(parameters), links);
        walker.walk();
        let value = walker.value_between(0, body.len());
        links.types.push((name.start, value));
    }
}
