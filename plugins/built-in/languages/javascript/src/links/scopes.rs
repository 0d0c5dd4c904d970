//! Makes the names that declarations and patterns introduce visible in their scopes.

use std::ops::Range;

use language_kit::{
    Binding, ExtraUse, Node, Role, TreeWalker, Value, VisitedNode, first_child, named_children,
};

use super::imports::add_import;

pub const FUNCTION_KINDS: [&str; 6] = [
    "arrow_function",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
];
const BLOCK_KINDS: [&str; 4] = ["statement_block", "for_statement", "switch_body", "program"];
const NAMESPACE_KINDS: [&str; 3] = ["internal_module", "module", "ambient_declaration"];
/// How many of the latest bindings `visible_binding` searches.
const MAX_SEARCHED_BINDINGS: usize = 200;

/// Where a declared name can be used.
pub struct Scope {
    pub range: Range<usize>,
    /// False for a file or a namespace, whose symbols a provider finds by itself.
    pub is_local: bool,
}

impl Scope {
    pub fn local(range: Range<usize>) -> Self {
        Self {
            range,
            is_local: true,
        }
    }

    /// Returns the scope of a `let`, `const`, function or type that is declared at `visited`.
    pub fn of_block(visited: VisitedNode) -> Self {
        let statement = visited
            .widen_to_parent(&["lexical_declaration", "variable_declaration"])
            .widen_to_parent(&["ambient_declaration"])
            .widen_to_parent(&["export_statement"]);
        let is_in_namespace = statement
            .parent_of_kind(&["statement_block"])
            .is_some_and(|block| block.has_parent_of_kind(&NAMESPACE_KINDS));
        match visited.ancestor_of_kind(&BLOCK_KINDS) {
            Some(block) if block.kind() == "program" => Self {
                range: 0..block.end_byte(),
                is_local: false,
            },
            Some(block) => Self {
                range: block.byte_range(),
                is_local: !is_in_namespace,
            },
            None => Self::local(visited.node.byte_range()),
        }
    }

    /// Returns the scope of a `var` that is declared at `visited`.
    pub fn of_var(visited: VisitedNode) -> Self {
        let block = Self::of_block(visited);
        if !block.is_local {
            return block;
        }
        let function = visited.ancestor_of_kind(&FUNCTION_KINDS);
        match function.and_then(|function| function.child_by_field_name("body")) {
            Some(body) => Self::local(body.byte_range()),
            None => match visited.ancestor_of_kind(&["program"]) {
                Some(program) => Self::local(0..program.end_byte()),
                None => block,
            },
        }
    }

    pub fn of_declarator(declarator: VisitedNode) -> Self {
        if declarator.has_parent_of_kind(&["variable_declaration"]) {
            return Self::of_var(declarator);
        }
        Self::of_block(declarator)
    }
}

/// Returns whether one of the latest symbols has this name node.
pub fn is_symbol(walker: &TreeWalker, name: Node) -> bool {
    // The symbols of one pattern are in the order of the text, and after all earlier ones.
    let symbols = &walker.facts.symbols;
    let offset = name.start_byte();
    let position = symbols.partition_point(|symbol| symbol.name_range.start < offset);
    let mut candidates = symbols.get(position).into_iter().chain(symbols.last());
    candidates.any(|symbol| symbol.name_range.start == offset)
}

/// Returns the scope of the variable or parameter that a name means, if it was declared lately.
pub fn visible_binding(walker: &TreeWalker, name: Node) -> Option<Range<usize>> {
    let earlier_text = walker.text_before(name);
    let latest = walker.facts.links.bindings.iter().rev();
    let binding = latest.take(MAX_SEARCHED_BINDINGS).find(|binding| {
        binding.scope.contains(&name.start_byte())
            && earlier_text.get(binding.name.clone()) == Some(walker.node_bytes(name))
    })?;
    Some(binding.scope.clone())
}

/// Declares a name, which may be a symbol's. A binding would hide a symbol, so a local symbol gets
/// its scope from an import of itself.
pub fn declare(walker: &mut TreeWalker, name: Node, scope: &Scope, value: Value) {
    if !is_symbol(walker, name) {
        walker.facts.links.bindings.push(Binding {
            name: name.byte_range(),
            scope: scope.range.clone(),
            value,
        });
        return;
    }
    walker.facts.links.types.push((name.start_byte(), value));
    if scope.is_local {
        let target = Value::Of(name.start_byte());
        add_import(walker, name, target, scope.range.clone());
    }
}

/// Declares the names in a pattern that takes `value` apart, and links its keys. Without a scope,
/// the pattern is the left side of an assignment, and declares nothing.
pub fn record_pattern(walker: &mut TreeWalker, pattern: Node, scope: Option<&Scope>, value: Value) {
    let mut pending = vec![(pattern, value)];
    while let Some((node, value)) = pending.pop() {
        match node.kind() {
            "identifier" => {
                if let Some(scope) = scope {
                    declare(walker, node, scope, value);
                }
            }
            "shorthand_property_identifier_pattern" => record_shorthand(walker, node, scope, value),
            "object_pattern" => {
                for child in named_children(node) {
                    pending.push((child, value.clone()));
                }
            }
            "array_pattern" => {
                for child in named_children(node) {
                    pending.push((child, Value::Expression));
                }
            }
            "pair_pattern" => {
                let is_from_module = matches!(value, Value::Module(_));
                let mut member = Value::Expression;
                if let Some(key) = node.child_by_field_name("key")
                    && key.kind() == "property_identifier"
                {
                    walker.facts.links.receivers.push((key.start_byte(), value));
                    member = Value::Of(key.start_byte());
                }
                if let Some(target) = node.child_by_field_name("value")
                    // `imports` has recorded a name that renames a module's member.
                    && !(is_from_module && target.kind() == "identifier")
                {
                    pending.push((target, member));
                }
            }
            "assignment_pattern" | "object_assignment_pattern" => {
                if let Some(target) = node.child_by_field_name("left") {
                    pending.push((target, value));
                }
            }
            "rest_pattern" => {
                if let Some(target) = first_child(node) {
                    pending.push((target, value));
                }
            }
            _ => {}
        }
    }
}

/// Records the `a` of `{a} = value`, which is both a key and a variable.
fn record_shorthand(walker: &mut TreeWalker, name: Node, scope: Option<&Scope>, value: Value) {
    let offset = name.start_byte();
    if let Some(scope) = scope
        && matches!(value, Value::Module(_))
        && !is_symbol(walker, name)
    {
        walker.facts.links.roles.push((offset, Role::Import));
        walker.facts.links.receivers.push((offset, value));
        add_import(walker, name, Value::Of(offset), scope.range.clone());
        return;
    }

    walker.facts.links.receivers.push((offset, Value::Nothing));
    walker.facts.links.extra_uses.push(ExtraUse {
        name: name.byte_range(),
        role: Role::Read,
        receiver: value,
    });
    if let Some(scope) = scope {
        declare(walker, name, scope, Value::Expression);
    }
}
