//! Finds the items and uses in a macro's arguments, which the grammar leaves as plain tokens.

use language_kit::text::leading_identifier;
use language_kit::{
    Definition, Node, Role, SymbolKind, TreeWalker, Value, VisitedNode, named_children,
};

use crate::links::link_name;

/// The keywords that show that a macro call holds items.
const ITEM_KEYWORDS: [&str; 9] = [
    "fn", "struct", "enum", "trait", "impl", "type", "const", "static", "mod",
];
/// How many levels of braces in a macro call are searched for items. `cfg_if!` puts them one level
/// down.
const MAX_WRAPPING_BRACES: u8 = 2;
/// The macros whose strings capture variables, as in `println!("{total}")`. They are matched as
/// suffixes, so `println!` also covers `eprintln!`.
const FORMATTING_MACROS: [&str; 17] = [
    "anyhow!",
    "assert!",
    "bail!",
    "debug!",
    "ensure!",
    "error!",
    "format!",
    "format_args!",
    "info!",
    "panic!",
    "print!",
    "println!",
    "trace!",
    "unreachable!",
    "warn!",
    "write!",
    "writeln!",
];

/// Finds the items and uses in a token tree: a macro's arguments, or a bracketed group within them.
pub fn handle_token_tree(walker: &mut TreeWalker, visited: VisitedNode) {
    let token_tree = visited.node;
    // A macro that is called outside any function, such as `thread_local!`, often wraps plain
    // items.
    if !walker.is_in_local_scope() && visited.has_parent_of_kind(&["macro_invocation"]) {
        find_items_in_macro(walker, token_tree, MAX_WRAPPING_BRACES);
    }

    add_uses_of_keyword_names(walker, token_tree);

    if ends_with_formatting_macro(walker.text_before(token_tree)) {
        for argument in named_children(token_tree) {
            if argument.kind().ends_with("string_literal") {
                add_captured_variables(walker, argument);
            }
        }
    }
}

/// Adds a use for each name in a token tree that the grammar takes for a keyword, as it does with
/// the `default` of `Config::default()`. The walker skips keywords, so it would miss these uses.
fn add_uses_of_keyword_names(walker: &mut TreeWalker, token_tree: Node) {
    for token in token_tree.children(&mut token_tree.walk()) {
        if matches!(token.kind(), "default" | "union" | "gen") {
            walker.add_use(token.byte_range());
        }
    }
}

/// Finds the items in a macro's arguments, which the grammar leaves as plain tokens. Tokens that
/// hold items are queued to be parsed as Rust code. Otherwise each `{…}` group among them is
/// searched, up to `levels_left` levels deep.
fn find_items_in_macro(walker: &mut TreeWalker, token_tree: Node, levels_left: u8) {
    let tokens = all_children(token_tree);
    let has_items = has_items(&tokens);
    let has_text_inside = token_tree.byte_range().len() > "{}".len();
    if has_items && has_text_inside {
        let inside_brackets = token_tree.start_byte() + 1..token_tree.end_byte() - 1;
        walker.parse_later(inside_brackets);
    }

    for token in tokens {
        let is_brace_group =
            token.kind() == "token_tree" && walker.node_bytes(token).starts_with(b"{");
        if !is_brace_group {
            continue;
        }
        define_untyped_constants(walker, token);
        if !has_items && levels_left > 0 {
            find_items_in_macro(walker, token, levels_left - 1);
        }
    }
}

/// Returns whether a macro's arguments seem to be items.
pub fn has_items(tokens: &[Node]) -> bool {
    // A `!` shows a nested macro call, which may hold items in turn.
    tokens
        .iter()
        .any(|token| ITEM_KEYWORDS.contains(&token.kind()) || token.kind() == "!")
}

/// Defines each `const NAME = …` in a token tree. `bitflags!` has such constants, and the grammar
/// cannot parse a constant without a type.
fn define_untyped_constants(walker: &mut TreeWalker, token_tree: Node) {
    for window in all_children(token_tree).windows(3) {
        if let &[keyword, name, after_name] = window
            && keyword.kind() == "const"
            && after_name.kind() == "="
        {
            // The tokens are a flat list, so no node spans the whole constant.
            let whole = name;
            walker.define(Definition {
                // As a container, the constant would become the parent of the other symbols in the
                // macro's arguments.
                is_container: false,
                ..Definition::new(SymbolKind::Constant, name, whole)
            });
        }
    }
}

/// Returns a node's children, including keywords and punctuation.
pub fn all_children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

fn ends_with_formatting_macro(text: &[u8]) -> bool {
    // Most token trees do not follow a `!`, so the first test saves the search of the list.
    text.ends_with(b"!")
        && FORMATTING_MACROS
            .iter()
            .any(|name| text.ends_with(name.as_bytes()))
}

/// Adds a use for the `name` of each `{name}` and `{name:…}` in a format string.
fn add_captured_variables(walker: &mut TreeWalker, string: Node) {
    let text = walker.node_bytes(string);
    let mut offset = 0;
    while let Some(brace) = memchr::memchr(b'{', &text[offset..]) {
        offset += brace + 1;
        let after_brace = &text[offset..];
        if after_brace.starts_with(b"{") {
            // `{{` is a literal brace.
            offset += 1;
            continue;
        }

        let is_unicode_escape = text[..offset].ends_with(b"\\u{");
        if !is_unicode_escape && let Some(name) = captured_name(after_brace) {
            let start = string.start_byte() + offset;
            walker.add_use(start..start + name.len());
            link_name(walker, start, Role::Read, Value::Nothing);
        }
    }
}

/// Returns the `name` at the start of `name}` or `name:`.
fn captured_name(after_brace: &[u8]) -> Option<&[u8]> {
    let name = leading_identifier(after_brace)?;
    let is_whole_argument = matches!(after_brace.get(name.len()), Some(b'}' | b':'));
    // `leading_identifier` accepts a `$`, which no Rust variable starts with.
    if name.starts_with(b"$") || !is_whole_argument {
        return None;
    }
    Some(name)
}
