//! Finds a file's facts with a tree-sitter query. The query names what it matches with these
//! captures:
//!
//! | Capture | Is |
//! |---|---|
//! | `@definition.KIND` | A whole definition, of a kind such as `function` |
//! | `@name` | The name in that definition |
//! | `@body` | Its body, before which the signature ends. The default is the field `body` |
//! | `@owner` | A type that it belongs to without being written in it |
//! | `@local` | A block whose variables are not symbols, as those of a function are not |
//! | `@use` | A name in code. The default is each node whose kind has the word `identifier` |
//! | `@string` | A string. The default is each node whose kind has the word `string` |
//! | `@comment` | A comment. The default is each node whose kind has the word `comment` |
//!
//! If several patterns define the same name node, the first in the query wins. A capture that starts
//! with `_` is only for the query's own predicates.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter::{Node, Query, QueryCursor, QueryMatch, StreamingIterator};

use crate::{Facts, ParseError, Symbol, SymbolKind, parser};

const DEFINITION_PREFIX: &str = "definition.";
const OTHER_CAPTURES: [&str; 7] = ["name", "body", "owner", "local", "use", "string", "comment"];

const KINDS: [(&str, SymbolKind); 22] = [
    ("class", SymbolKind::Class),
    ("component", SymbolKind::Component),
    ("constant", SymbolKind::Constant),
    ("constructor", SymbolKind::Constructor),
    ("enum", SymbolKind::Enum),
    ("extension", SymbolKind::Extension),
    ("field", SymbolKind::Field),
    ("function", SymbolKind::Function),
    ("impl", SymbolKind::Impl),
    ("interface", SymbolKind::Interface),
    ("macro", SymbolKind::Macro),
    ("method", SymbolKind::Method),
    ("module", SymbolKind::Module),
    ("namespace", SymbolKind::Namespace),
    ("object", SymbolKind::Object),
    ("property", SymbolKind::Property),
    ("struct", SymbolKind::Struct),
    ("trait", SymbolKind::Trait),
    ("type", SymbolKind::Type),
    ("union", SymbolKind::Union),
    ("variable", SymbolKind::Variable),
    ("variant", SymbolKind::Variant),
];

/// A tree-sitter grammar, with a query that finds its definitions.
pub struct QueryGrammar {
    language: fn() -> tree_sitter::Language,
    query_text: &'static str,
    /// Compiling a query can take longer than parsing a file, so it is done once.
    query: OnceLock<Result<Query, String>>,
}

/// What a query has matched, before the definitions are nested.
#[derive(Default)]
struct Matches {
    /// Each definition, with the position in the query of the pattern that found it.
    definitions: Vec<(usize, Symbol)>,
    local_blocks: Vec<Range<usize>>,
}

impl QueryGrammar {
    pub const fn new(language: fn() -> tree_sitter::Language, query_text: &'static str) -> Self {
        Self {
            language,
            query_text,
            query: OnceLock::new(),
        }
    }

    pub fn parse(&self, text: &[u8]) -> Result<Facts, ParseError> {
        let query = match self.query.get_or_init(|| self.compile_query()) {
            Ok(query) => query,
            Err(reason) => {
                let reason = format!(
                    "not parsed, since the plugin's query (its .scm file) is wrong: {reason}"
                );
                return Err(ParseError::Failed(reason));
            }
        };
        let tree = parser::build_tree(&(self.language)(), text, &(0..text.len()))?;

        let mut facts = Facts::default();
        let mut matches = Matches::default();
        let mut cursor = QueryCursor::new();
        let mut query_matches = cursor.matches(query, tree.root_node(), text);
        while let Some(query_match) = query_matches.next() {
            record_match(query, query_match, text, &mut matches, &mut facts);
        }

        facts.symbols = nest_definitions(matches);
        add_default_captures(query, tree.root_node(), &mut facts);
        facts.regions.add_errors(tree.root_node());
        Ok(facts)
    }

    fn compile_query(&self) -> Result<Query, String> {
        let query = Query::new(&(self.language)(), self.query_text);
        let query = query.map_err(|error| error.to_string())?;
        for capture in query.capture_names() {
            let is_known = capture.starts_with('_')
                || OTHER_CAPTURES.contains(capture)
                || definition_kind(capture).is_some();
            if !is_known {
                return Err(format!(
                    "@{capture} is no known capture or kind; start your own with _"
                ));
            }
        }
        Ok(query)
    }
}

/// Returns the syntax tree of `text` with one node to a line, as a query would name them. Each node has
/// its line number and, if it has no children, its text.
pub fn describe_tree(language: &tree_sitter::Language, text: &[u8]) -> Result<String, ParseError> {
    let tree = parser::build_tree(language, text, &(0..text.len()))?;
    let mut lines = Vec::new();
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let indentation = "  ".repeat(cursor.depth() as usize);
        let mut line = format!("{:>4} {indentation}", node.start_position().row + 1);
        if let Some(field) = cursor.field_name() {
            line += &format!("{field}: ");
        }
        if node.is_named() {
            line += &format!("({}) ", node.kind());
        }
        if node.is_missing() {
            line += "MISSING ";
        }
        if node.child_count() == 0 {
            line += &format!("{:?}", String::from_utf8_lossy(&text[node.byte_range()]));
        }
        lines.push(line.trim_end().to_owned());

        if cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return Ok(lines.join("\n"));
            }
        }
    }
}

/// Returns the kind that a capture such as `definition.class` stands for.
fn definition_kind(capture: &str) -> Option<SymbolKind> {
    let wanted = capture.strip_prefix(DEFINITION_PREFIX)?;
    let (_, kind) = KINDS.iter().find(|(name, _)| *name == wanted)?;
    Some(*kind)
}

fn record_match(
    query: &Query,
    query_match: &QueryMatch,
    text: &[u8],
    matches: &mut Matches,
    facts: &mut Facts,
) {
    let mut definition = None;
    let mut names = Vec::new();
    let mut body = None;
    let mut owners = Vec::new();
    for capture in query_match.captures() {
        let node = capture.node;
        match query.capture_names()[capture.index as usize] {
            "name" => names.push(node),
            "body" => body = Some(node),
            "owner" => owners.push(String::from_utf8_lossy(&text[node.byte_range()]).into()),
            "local" => matches.local_blocks.push(node.byte_range()),
            "use" => facts.uses.push(node.byte_range()),
            "string" => facts.regions.strings.push(node.byte_range()),
            "comment" => facts.regions.comments.push(node.byte_range()),
            other => {
                if let Some(kind) = definition_kind(other) {
                    definition = Some((kind, node));
                }
            }
        }
    }

    let Some((kind, whole)) = definition else {
        return;
    };
    let body = body.or_else(|| whole.child_by_field_name("body"));
    for name in names {
        // The parser invents an empty name to get past a syntax error.
        if !name.byte_range().is_empty() {
            let mut symbol = new_symbol(kind, name, whole, body, text);
            symbol.owners.clone_from(&owners);
            matches
                .definitions
                .push((query_match.pattern_index, symbol));
        }
    }
}

/// Creates a symbol whose signature ends where `body` starts or, without a body, with the name's
/// line.
fn new_symbol(
    kind: SymbolKind,
    name: Node,
    whole: Node,
    body: Option<Node>,
    text: &[u8],
) -> Symbol {
    let start = whole.start_byte().min(name.start_byte());
    let trimmed_length = text[whole.byte_range()].trim_ascii_end().len();
    let end = name.end_byte().max(whole.start_byte() + trimmed_length);

    let signature_end = match body {
        Some(body) => body.start_byte().max(name.end_byte()),
        None => match memchr::memchr(b'\n', &text[name.end_byte()..end]) {
            Some(newline) => name.end_byte() + newline,
            None => end,
        },
    };
    let name_text = &text[name.byte_range()];
    Symbol::new(
        kind,
        name_text,
        name.start_byte(),
        start..end,
        signature_end,
    )
}

/// Gives each definition the innermost definition around it as its parent. Turns a function in a
/// type into a method, and leaves out local variables.
fn nest_definitions(mut matches: Matches) -> Vec<Symbol> {
    let definitions = &mut matches.definitions;
    definitions.sort_by_key(|(pattern, symbol)| (symbol.name_range.start, *pattern));
    definitions.dedup_by_key(|(_, symbol)| symbol.name_range.start);
    definitions.sort_by_key(|(_, symbol)| (symbol.whole.start, Reverse(symbol.whole.end)));
    matches.local_blocks.sort_by_key(|block| block.start);

    let mut symbols: Vec<Symbol> = Vec::new();
    // The positions in `symbols` of the definitions around the current one, outermost first.
    let mut open_symbols: Vec<usize> = Vec::new();
    let mut open_blocks: Vec<Range<usize>> = Vec::new();
    let mut later_blocks = matches.local_blocks.into_iter().peekable();
    for (_, mut symbol) in matches.definitions {
        let start = symbol.whole.start;
        // The `a` and `b` of `var a, b` have the same range, and neither contains the other.
        while let Some(&position) = open_symbols.last()
            && (symbols[position].whole.end <= start || symbols[position].whole == symbol.whole)
        {
            open_symbols.pop();
        }
        while let Some(block) = later_blocks.next_if(|block| block.start <= start) {
            open_blocks.push(block);
        }
        while open_blocks.last().is_some_and(|block| block.end <= start) {
            open_blocks.pop();
        }

        let parent = open_symbols.last().map(|&position| &symbols[position]);
        let is_local = is_local(parent, open_blocks.last());
        if is_local && symbol.kind.is_data() {
            continue;
        }
        let is_in_type = parent.is_some_and(|parent| parent.kind.has_methods());
        if symbol.kind == SymbolKind::Function && is_in_type && !is_local {
            symbol.kind = SymbolKind::Method;
        }
        symbol.parent = open_symbols.last().map(|&position| position as u32);
        open_symbols.push(symbols.len());
        symbols.push(symbol);
    }
    symbols
}

/// Returns whether a definition is local, given the innermost definition and the innermost `@local`
/// block around it. The members of a type are not local, even if the type is.
fn is_local(parent: Option<&Symbol>, block: Option<&Range<usize>>) -> bool {
    let Some(parent) = parent else {
        return block.is_some();
    };
    parent.kind.is_callable() || block.is_some_and(|block| block.start > parent.whole.start)
}

/// Finds the uses, strings and comments by the kinds of their nodes, unless the query has a capture
/// for them.
fn add_default_captures(query: &Query, root: Node, facts: &mut Facts) {
    let finds_uses = query.capture_index_for_name("use").is_none();
    let finds_strings = query.capture_index_for_name("string").is_none();
    let finds_comments = query.capture_index_for_name("comment").is_none();

    let mut cursor = root.walk();
    let mut nodes = vec![root];
    while let Some(node) = nodes.pop() {
        let kind = node.kind();
        // A node such as `scoped_identifier` holds several names, which are visited in turn.
        if finds_uses && kind.contains("identifier") && node.named_child_count() == 0 {
            facts.uses.push(node.byte_range());
        } else if finds_strings && kind.contains("string") {
            facts.regions.strings.push(node.byte_range());
        } else if finds_comments && kind.contains("comment") {
            facts.regions.comments.push(node.byte_range());
            continue;
        }
        nodes.extend(node.named_children(&mut cursor));
    }
}
