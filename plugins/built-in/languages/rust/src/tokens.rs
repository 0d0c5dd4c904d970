//! Links the names in macros and attributes, as far as the tokens next to them show their meaning.

use language_kit::{Node, Role, TreeWalker, Value, VisitedNode};

use crate::links::link_name;
use crate::macros::{all_children, has_items};
use crate::values::{enclosing_module, is_capitalized, is_one_of, last_name, last_name_text};

/// The standard macros whose arguments are plain expressions.
const EXPRESSION_MACROS: [&str; 21] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "dbg",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "eprint",
    "eprintln",
    "format",
    "format_args",
    "panic",
    "print",
    "println",
    "ready",
    "todo",
    "unimplemented",
    "unreachable",
    "vec",
    "write",
    "writeln",
];
/// The macros whose arguments are code for some other place, or mere text.
const QUOTING_MACROS: [&str; 5] = [
    "parse_quote",
    "parse_quote_spanned",
    "quote",
    "quote_spanned",
    "stringify",
];
/// The attributes that neither are nor hold a name from the project.
const BUILT_IN_ATTRIBUTES: [&str; 14] = [
    "allow",
    "cfg",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "feature",
    "forbid",
    "inline",
    "must_use",
    "path",
    "repr",
    "test",
    "warn",
];
/// The tokens that show that variables are bound, which the tokens alone do not identify.
const BINDING_TOKENS: [&str; 5] = ["|", "=>", "let", "for", "fn"];
/// The keywords after which a name is defined, and not used.
const DEFINING_KEYWORDS: [&str; 8] = [
    "const", "enum", "let", "mod", "static", "struct", "trait", "type",
];

/// What can be assumed about the names in a group of tokens.
#[derive(Clone, Copy)]
struct Context {
    /// Whether the tokens are plain expressions, and not in a macro's own syntax.
    is_expression: bool,
    /// Whether a lowercase name may be a variable that the tokens themselves bind.
    may_bind: bool,
    /// Whether the tokens are a macro's body, whose `self` belongs to the place of the call.
    is_macro_body: bool,
}

pub fn link_macro_call(walker: &mut TreeWalker, call: VisitedNode) -> Option<()> {
    let path = call.field("macro")?;
    let name = last_name_text(walker, path);
    let offset = last_name(path)?.start_byte();
    walker.facts.links.roles.push((offset, Role::Call));
    // A standard macro needs no import, so a lookup would find only a function of its name.
    let is_expression = is_one_of(name, &EXPRESSION_MACROS);
    if path.kind() == "identifier" && !is_expression && !is_pattern_macro(name) {
        walker.facts.links.receivers.push((offset, Value::Nothing));
    }

    let arguments = call.child_of_kind("token_tree")?;
    // The tree of the second parse gives better links for items.
    let is_parsed_again = !walker.is_in_local_scope() && wraps_items(walker, arguments);
    if is_parsed_again {
        return None;
    }
    if is_one_of(name, &QUOTING_MACROS) {
        link_interpolated_variables(walker, arguments);
        return None;
    }
    let context = Context {
        is_expression,
        may_bind: is_pattern_macro(name),
        is_macro_body: false,
    };
    link_token_tree(walker, arguments, context);
    Some(())
}

/// Links the `name` of each `#name` in quoted code.
fn link_interpolated_variables(walker: &mut TreeWalker, token_tree: Node) {
    let mut pending = vec![token_tree];
    while let Some(token) = pending.pop() {
        if is_name(token) && walker.text_before(token).ends_with(b"#") {
            link_name(walker, token.start_byte(), Role::Read, Value::Nothing);
        }
        pending.extend(all_children(token));
    }
}

fn is_pattern_macro(name: &[u8]) -> bool {
    name.ends_with(b"matches")
}

fn wraps_items(walker: &TreeWalker, arguments: Node) -> bool {
    let tokens = all_children(arguments);
    has_items(&tokens)
        || tokens.iter().any(|token| {
            token.kind() == "token_tree" && walker.node_bytes(*token).starts_with(b"{")
        })
}

pub fn link_macro_body(walker: &mut TreeWalker, body: Node) {
    let context = Context {
        is_expression: false,
        may_bind: true,
        is_macro_body: true,
    };
    link_token_tree(walker, body, context);
}

/// Rules out the names in an attribute such as `#[cfg(test)]`.
pub fn link_attribute(walker: &mut TreeWalker, attribute: VisitedNode) -> Option<()> {
    let name = attribute.node.named_child(0)?;
    if !is_one_of(walker.node_bytes(name), &BUILT_IN_ATTRIBUTES) {
        return None;
    }
    let mut pending = vec![name];
    pending.extend(attribute.field("arguments"));
    while let Some(token) = pending.pop() {
        if token.kind() == "identifier" {
            link_name(walker, token.start_byte(), Role::Unknown, Value::External);
        }
        pending.extend(all_children(token));
    }
    Some(())
}

fn link_token_tree(walker: &mut TreeWalker, token_tree: Node, context: Context) {
    let mut pending = vec![(token_tree, context)];
    while let Some((group, mut context)) = pending.pop() {
        let mut tokens = all_children(group);
        tokens.retain(|token| !token.is_extra());
        context.may_bind |= tokens
            .iter()
            .any(|token| BINDING_TOKENS.contains(&token.kind()));

        for (position, &token) in tokens.iter().enumerate() {
            let before = &tokens[..position];
            if is_name(token) {
                link_token(walker, before, &tokens[position..], context);
            } else if matches!(token.kind(), "token_tree" | "token_repetition")
                && let Some(inner_context) = context_of_group(walker, before, token, context)
            {
                link_struct_keys(walker, before, token);
                pending.push((token, inner_context));
            }
        }
    }
}

/// Returns the context for a `group` that follows the tokens `before`, or `None` if its names
/// are to be left alone.
fn context_of_group(
    walker: &TreeWalker,
    before: &[Node],
    group: Node,
    mut context: Context,
) -> Option<Context> {
    // In `Cart { size }`, a bare name is a field too.
    context.is_expression &= !walker.node_bytes(group).starts_with(b"{");
    match before {
        [.., name, mark] if mark.kind() == "!" && is_name(*name) => {
            let name = walker.node_bytes(*name);
            if is_one_of(name, &QUOTING_MACROS) {
                return None;
            }
            context.is_expression &= is_one_of(name, &EXPRESSION_MACROS);
            context.may_bind |= is_pattern_macro(name);
        }
        [.., mark] if mark.kind() == "#" => return None,
        _ => {}
    }
    Some(context)
}

/// Links the `size` of `Cart { size: 1 }`, where `group` follows the tokens `before`.
fn link_struct_keys(walker: &mut TreeWalker, before: &[Node], group: Node) {
    let Some((&owner, earlier)) = before.split_last() else {
        return;
    };
    let is_defined_here = earlier
        .last()
        .is_some_and(|token| is_one_of(walker.node_bytes(*token), &DEFINING_KEYWORDS));
    let is_type_name = is_name(owner) && is_capitalized(walker.node_bytes(owner));
    if !is_type_name || is_defined_here || !walker.node_bytes(group).starts_with(b"{") {
        return;
    }
    for window in all_children(group).windows(3) {
        if let &[separator, key, colon] = window
            && matches!(separator.kind(), "{" | ",")
            && is_name(key)
            && colon.kind() == ":"
        {
            link_name(
                walker,
                key.start_byte(),
                Role::Write,
                Value::Of(owner.start_byte()),
            );
        }
    }
}

/// The grammar takes some plain names for keywords.
fn is_name(token: Node) -> bool {
    matches!(token.kind(), "identifier" | "default" | "union" | "gen")
}

/// Links the first token of `rest`, which is a name.
fn link_token(walker: &mut TreeWalker, before: &[Node], rest: &[Node], context: Context) {
    let name = rest[0];
    let text_of = |token: Option<&Node>| token.map_or(&b""[..], |token| walker.node_bytes(*token));
    let previous = text_of(before.last());
    let next = text_of(rest.get(1));
    let has_turbofish = next == b"::" && text_of(rest.get(2)).starts_with(b"<");
    let is_lowercase = !is_capitalized(walker.node_bytes(name));

    let role = if next.starts_with(b"(") || next == b"!" || (has_turbofish && is_lowercase) {
        Role::Call
    } else if next == b"::" {
        Role::Type
    } else if previous == b"." {
        Role::Read
    } else {
        Role::Unknown
    };

    let operand = &before[..before.len().saturating_sub(1)];
    let receiver = match previous {
        b"." => value_before_dot(walker, operand, context),
        b"::" => value_before_colons(walker, operand, context),
        b"'" => Value::External,
        b"fn" => Value::External,
        b"let" if is_lowercase && next == b"=" => Value::External,
        b"#" | b"$" => Value::Unknown,
        _ if is_one_of(previous, &DEFINING_KEYWORDS) => Value::Unknown,
        _ if is_in_scope(next, is_lowercase, context) => Value::Nothing,
        _ => Value::Unknown,
    };
    link_name(walker, name.start_byte(), role, receiver);
}

/// Returns whether a bare name before the token `next` is one from the scopes around the macro.
fn is_in_scope(next: &[u8], is_lowercase: bool, context: Context) -> bool {
    match next {
        b"::" => true,
        // A key, a named argument or a macro.
        b":" | b"=" | b"!" => false,
        _ if !is_lowercase => context.is_expression || context.is_macro_body,
        _ if context.may_bind => false,
        b"." => true,
        _ => context.is_expression,
    }
}

/// Returns the value of the expression that `tokens` end with.
fn value_before_dot(walker: &TreeWalker, tokens: &[Node], context: Context) -> Value {
    match tokens {
        [operand @ .., mark] if mark.kind() == "?" => {
            value_of_operand(walker, operand, context).element()
        }
        [operand @ .., _dot, keyword] if keyword.kind() == "await" => {
            value_of_operand(walker, operand, context).element()
        }
        _ => value_of_operand(walker, tokens, context),
    }
}

/// Returns the value of the name, call or indexing that `tokens` end with.
fn value_of_operand(walker: &TreeWalker, tokens: &[Node], context: Context) -> Value {
    match tokens {
        [.., last] if last.kind() == "self" && !context.is_macro_body => Value::OwnType,
        [.., last] if is_name(*last) => Value::Of(last.start_byte()),
        [.., name, group] if is_name(*name) && walker.node_bytes(*group).starts_with(b"(") => {
            Value::Of(name.start_byte())
        }
        [.., name, group] if is_name(*name) && walker.node_bytes(*group).starts_with(b"[") => {
            let is_slice = memchr::memmem::find(walker.node_bytes(*group), b"..").is_some();
            if is_slice {
                Value::Expression
            } else {
                Value::ElementOf(name.start_byte())
            }
        }
        _ => Value::Expression,
    }
}

/// Returns the value of the path that `tokens` end with.
fn value_before_colons(walker: &TreeWalker, tokens: &[Node], context: Context) -> Value {
    let Some((&last, earlier)) = without_turbofish(tokens).split_last() else {
        return Value::Unknown;
    };
    let is_first_segment = earlier.last().is_none_or(|token| token.kind() != "::");
    match walker.node_bytes(last) {
        b"crate" | b"$crate" => Value::Module("crate".into()),
        b"Self" | b"self" | b"super" if context.is_macro_body => Value::Unknown,
        b"Self" => Value::OwnType,
        b"self" => enclosing_module(walker, 0),
        b"super" if is_first_segment => enclosing_module(walker, 1),
        _ if is_name(last) => Value::Of(last.start_byte()),
        _ => Value::Unknown,
    }
}

/// Takes a plain `::<T>` off the end of `tokens`.
fn without_turbofish<'a, 'tree>(tokens: &'a [Node<'tree>]) -> &'a [Node<'tree>] {
    if let [path @ .., colons, open, _argument, close] = tokens
        && [colons.kind(), open.kind(), close.kind()] == ["::", "<", ">"]
    {
        return path;
    }
    tokens
}
