//! The rules for Rust: which nodes define a symbol, and which *uses* (places where code refers to a
//! name) the tree walker would miss by itself.

use language_kit::text::leading_identifier;
use language_kit::{
    Alias, Definition, Grammar, Language, Node, Plugin, SymbolKind, TreeWalker, VisitedNode,
    named_children,
};

pub static PLUGIN: Plugin = Plugin {
    name: "rust",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Rust",
    languages: &[Language {
        extensions: &["rs"],
        ..Language::new("rust", |source| GRAMMAR.parse(source.text))
    }],
};
language_kit::export!(PLUGIN);

static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_rust::LANGUAGE.into(),
    name_kinds: &[
        "identifier",
        "field_identifier",
        "shorthand_field_identifier",
        "type_identifier",
    ],
    string_kinds: &["string_content"],
    decorator_kinds: &["attribute_item"],
    definition_keywords: &[
        ("fn", SymbolKind::Function),
        ("struct", SymbolKind::Struct),
        ("enum", SymbolKind::Enum),
        ("trait", SymbolKind::Trait),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// The keywords that show that a macro call holds items.
const ITEM_KEYWORDS: [&str; 9] = [
    "fn", "struct", "enum", "trait", "impl", "type", "const", "static", "mod",
];
/// How many levels of braces in a macro call are searched for items. `cfg_if!` puts them one level
/// down.
const MAX_WRAPPING_BRACES: u8 = 2;
/// How many nodes above an `a as b` are searched for its `use`. Each `path::{…}` takes two.
const MAX_USE_DEPTH: usize = 32;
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

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let node = visited.node;
    match visited.kind {
        "struct_item" => item_definition(visited, SymbolKind::Struct),
        "union_item" => item_definition(visited, SymbolKind::Union),
        "enum_item" => item_definition(visited, SymbolKind::Enum),
        "enum_variant" => item_definition(visited, SymbolKind::Variant),
        "field_declaration" => item_definition(visited, SymbolKind::Field),
        "trait_item" => item_definition(visited, SymbolKind::Trait),
        "type_item" => item_definition(visited, SymbolKind::Type),
        "const_item" => {
            let name = visited.field("name")?;
            // `const _` has no name that code could use.
            if walker.node_bytes(name) == b"_" {
                return None;
            }
            item_definition(visited, SymbolKind::Constant)
        }
        "static_item" => item_definition(visited, SymbolKind::Variable),
        "macro_definition" => item_definition(visited, SymbolKind::Macro),
        "function_item" => item_definition(visited, SymbolKind::Function),
        "function_signature_item" => {
            Definition::from_node_with_optional_body(SymbolKind::Function, node)
        }
        "associated_type" => Definition::from_node_with_optional_body(SymbolKind::Type, node),
        "mod_item" => Definition::from_node_with_optional_body(SymbolKind::Module, node),
        "impl_item" => {
            let name = type_name(visited.field("type")?);
            Some(Definition::new(SymbolKind::Impl, name, node))
        }
        "use_as_clause" => {
            let alias = alias(walker, visited)?;
            walker.facts.aliases.push(alias);
            None
        }
        "token_tree" => {
            handle_token_tree(walker, visited);
            None
        }
        _ => None,
    }
}

/// Returns the definition of an item, unless its name is a macro's parameter such as `$name`.
fn item_definition<'tree>(
    visited: VisitedNode<'_, 'tree>,
    kind: SymbolKind,
) -> Option<Definition<'tree>> {
    let name = visited.field("name")?;
    if name.kind() == "metavariable" {
        return None;
    }
    Some(Definition::new(kind, name, visited.node))
}

/// Returns the alias that `path::original as name` makes in a `use`.
fn alias(walker: &TreeWalker, clause: VisitedNode) -> Option<Alias> {
    let name = clause.field("alias")?;
    let path = clause.field("path")?;
    let original = path.child_by_field_name("name").unwrap_or(path);
    let name_text = walker.node_bytes(name);
    // Any other kind is `self`, `super` or `crate`, which stand for whole modules.
    let is_named_item = original.kind() == "identifier";
    if !is_named_item || name_text == b"_" || name_text == walker.node_bytes(original) {
        return None;
    }

    let mut module = path.child_by_field_name("path");
    let mut ancestor = clause;
    for _ in 0..MAX_USE_DEPTH {
        ancestor = ancestor.parent_of_kind(&["use_list", "scoped_use_list", "use_declaration"])?;
        if ancestor.kind == "use_declaration" {
            return Some(Alias {
                name: name.byte_range(),
                original: original.byte_range(),
                module: module.map(|module| module.byte_range()),
                is_exported: ancestor.node.child(0)?.kind() == "visibility_modifier",
            });
        }
        // A path in several pieces, as in `a::{b::{c as d}}`, is given by its last piece.
        if module.is_none() && ancestor.kind == "scoped_use_list" {
            module = ancestor.field("path");
        }
    }
    None
}

/// Finds the items and uses in a token tree: a macro's arguments, or a bracketed group within them.
fn handle_token_tree(walker: &mut TreeWalker, visited: VisitedNode) {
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
    // A `!` shows a nested macro call, which may hold items in turn.
    let has_items = tokens
        .iter()
        .any(|token| ITEM_KEYWORDS.contains(&token.kind()) || token.kind() == "!");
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
fn all_children(node: Node) -> Vec<Node> {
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

/// Returns the `Name` in `&'a path::Name<T>` and in `dyn Name`.
fn type_name(type_node: Node) -> Node {
    let mut node = type_node;
    while let Some(inner) = inner_type(node) {
        node = inner;
    }
    node
}

/// Returns the `T` in `&T` and `T<U>` (the field `type`), in `path::T` (the field `name`), or in
/// `dyn T` (the field `trait`).
fn inner_type(type_node: Node) -> Option<Node> {
    ["type", "name", "trait"]
        .into_iter()
        .find_map(|field| type_node.child_by_field_name(field))
}
