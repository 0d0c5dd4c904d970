//! The rules for C#.

use language_kit::{
    Definition, Grammar, Node, RenamedUse, SymbolKind, TreeWalker, VisitedNode, named_children,
};

/// The ending of a class's name that may be left out where the class is used as an attribute.
pub const ATTRIBUTE_SUFFIX: &str = "Attribute";

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_c_sharp::LANGUAGE.into(),
    name_kinds: &["identifier"],
    string_kinds: &[
        "string_content",
        "string_literal_content",
        "raw_string_content",
        "verbatim_string_literal",
        "preproc_arg",
    ],
    decorator_kinds: &["attribute_list"],
    definition_keywords: &[
        ("class", SymbolKind::Class),
        ("interface", SymbolKind::Interface),
        ("struct", SymbolKind::Struct),
        ("enum", SymbolKind::Enum),
    ],
    prepare_text: language_kit::leave_unchanged,
    rules,
};

/// Implements `Grammar::rules`: returns what the node defines. Some arms instead record what they
/// find in `walker`, and return `None`.
fn rules<'tree>(
    walker: &mut TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let node = visited.node;
    match visited.kind {
        "class_declaration" | "record_declaration" => {
            Definition::from_node(SymbolKind::Class, node)
        }
        "struct_declaration" => Definition::from_node(SymbolKind::Struct, node),
        "interface_declaration" => Definition::from_node(SymbolKind::Interface, node),
        "enum_declaration" => Definition::from_node(SymbolKind::Enum, node),
        "enum_member_declaration" => Definition::from_node(SymbolKind::Variant, node),
        "delegate_declaration" => Definition::from_node(SymbolKind::Type, node),
        "constructor_declaration" => Definition::from_node(SymbolKind::Constructor, node),
        "destructor_declaration" => Definition::from_node(SymbolKind::Method, node),
        "local_function_statement" => Definition::from_node(SymbolKind::Function, node),
        "method_declaration" => {
            let mut method = Definition::from_node_with_optional_body(SymbolKind::Method, node)?;
            method.owners = Vec::from_iter(extended_type(walker, visited));
            Some(method)
        }
        "property_declaration" | "event_declaration" => {
            let mut definition = Definition::from_node(SymbolKind::Property, node)?;
            // The signature ends where `body` starts. A property has no `body` field, so its
            // `{ get; set; }` or, without accessors, its value serves as the body.
            definition.body = visited
                .field("accessors")
                .or_else(|| visited.field("value"));
            Some(definition)
        }
        "indexer_declaration" => {
            let name = visited.child_of_kind("this")?;
            Some(Definition::new(SymbolKind::Property, name, node))
        }
        "operator_declaration" | "conversion_operator_declaration" => operator_definition(visited),
        "namespace_declaration" | "file_scoped_namespace_declaration" => {
            namespace_definition(walker, visited)
        }
        "variable_declarator" => field_definition(visited),
        // `record Point(int X)` defines the property `X`.
        "parameter" if is_record_parameter(visited) => {
            Definition::from_node(SymbolKind::Property, node)
        }
        "attribute" => {
            add_long_attribute_name(walker, visited.field("name")?);
            None
        }
        // The grammar sees an `#else` only in a file whose directives do not pair up. It takes all
        // branches after the first as one token, so they are not parsed.
        "preproc_else" => {
            walker
                .facts
                .regions
                .skipped_branches
                .push(node.byte_range());
            None
        }
        _ => None,
    }
}

/// Returns the `List` of an extension method such as `Second<T>(this List<T> list)`.
fn extended_type(walker: &TreeWalker, method: VisitedNode) -> Option<String> {
    let first_parameter = named_children(method.field("parameters")?)
        .into_iter()
        .find(|child| child.kind() == "parameter")?;
    let is_extension = named_children(first_parameter)
        .into_iter()
        .any(|child| walker.node_bytes(child) == b"this");
    if !is_extension {
        return None;
    }
    let mut type_node = first_parameter.child_by_field_name("type")?;
    if type_node.kind() == "nullable_type" {
        type_node = type_node.child_by_field_name("type")?;
    }
    Some(walker.node_as_name(last_identifier(type_node).unwrap_or(type_node)))
}

/// Returns the definition of an operator, with a name such as `operator +` or `operator int`.
fn operator_definition<'tree>(visited: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let keyword = visited.child_of_kind("operator")?;
    let operator_or_type = visited
        .field("operator")
        .or_else(|| visited.field("type"))?;
    Some(Definition {
        name: keyword.start_byte()..operator_or_type.end_byte(),
        ..Definition::new(SymbolKind::Method, keyword, visited.node)
    })
}

/// Returns the definition of a namespace. `namespace A.B.C` defines `C`. Its qualifiers `A` and
/// `B` go into `owners`.
fn namespace_definition<'tree>(
    walker: &TreeWalker,
    visited: VisitedNode<'_, 'tree>,
) -> Option<Definition<'tree>> {
    let full_name = visited.field("name")?;
    let name = full_name.child_by_field_name("name").unwrap_or(full_name);

    let mut definition = Definition::new(SymbolKind::Namespace, name, visited.node);
    if let Some(qualifier) = full_name.child_by_field_name("qualifier") {
        let qualifier_text = walker.node_as_name(qualifier);
        definition.owners = qualifier_text.split('.').map(String::from).collect();
    }
    Some(definition)
}

/// Returns the field that a variable declarator defines, or `None` for a local variable.
fn field_definition<'tree>(declarator: VisitedNode<'_, 'tree>) -> Option<Definition<'tree>> {
    let statement = declarator
        .parent_of_kind(&["variable_declaration"])?
        .parent_of_kind(&["field_declaration", "event_field_declaration"])?;
    let name = declarator.field("name")?;
    Some(Definition::new(SymbolKind::Field, name, statement.node))
}

fn is_record_parameter(parameter: VisitedNode) -> bool {
    parameter
        .parent_of_kind(&["parameter_list"])
        .is_some_and(|list| list.has_parent_of_kind(&["record_declaration"]))
}

/// Records that `[Audited]` uses `AuditedAttribute`.
fn add_long_attribute_name(walker: &mut TreeWalker, attribute_name: Node) {
    let Some(identifier) = last_identifier(attribute_name) else {
        return;
    };
    let name = walker.node_as_name(identifier);
    // `[@Audited]` names only the class `Audited`.
    if name.is_empty() || name.starts_with('@') || name.ends_with(ATTRIBUTE_SUFFIX) {
        return;
    }
    walker.facts.renamed_uses.push(RenamedUse {
        range: identifier.byte_range(),
        name: name + ATTRIBUTE_SUFFIX,
    });
}

/// Returns the `C` of a name such as `global::A.B.C<T>`, or `None` if the node is no name.
pub fn last_identifier(mut name: Node) -> Option<Node> {
    loop {
        name = match name.kind() {
            "identifier" => return Some(name),
            "qualified_name" | "alias_qualified_name" => name.child_by_field_name("name")?,
            "generic_name" => name.named_child(0)?,
            _ => return None,
        };
    }
}
