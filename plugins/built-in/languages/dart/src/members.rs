//! Defines functions and variables, both in a type and outside any.

use language_kit::{Definition, Node, SymbolKind, TreeWalker, named_children};

/// In a list such as `int a, b`, this many names get the whole statement as their extent. Later
/// names get only their own part, since all the signatures together would be of quadratic size.
const MAX_NAMES_SHARING_EXTENT: usize = 100;

pub fn child_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .find(|child| child.kind() == kind)
}

/// Defines the function, accessor, operator or constructor that spans `whole`, if `header` has a
/// signature among its children.
pub fn define_function(walker: &mut TreeWalker, header: Node, whole: Node) {
    let Some((kind, signature)) = find_signature(header) else {
        return;
    };
    let Some(name) = name_in_signature(signature) else {
        return;
    };

    let body = child_of_kind(whole, "function_body");
    let mut definition = Definition::new(kind, name, whole);
    definition.body = child_of_kind(header, "initializers")
        .or_else(|| child_of_kind(header, "redirection"))
        .or(body)
        .or_else(|| child_of_kind(whole, ";"));
    definition.is_declaration = if kind == SymbolKind::Constructor {
        // `Point(this.x);` is complete without a body.
        child_of_kind(header, "external").is_some()
    } else {
        body.is_none()
    };

    let position = walker.facts.symbols.len();
    walker.define(definition);

    // `new()` and `factory()` are short for a constructor that has its class's name.
    if matches!(name.kind(), "new" | "factory")
        && let Some(class_name) = walker.container().map(|class| class.name.clone())
        && let Some(constructor) = walker.facts.symbols.get_mut(position)
    {
        constructor.name = class_name;
    }
}

/// Returns the child that is a signature, and the kind of symbol that it defines.
fn find_signature(header: Node) -> Option<(SymbolKind, Node)> {
    for child in named_children(header) {
        let kind = match child.kind() {
            "function_signature" | "operator_signature" => SymbolKind::Function,
            "getter_signature" | "setter_signature" => SymbolKind::Property,
            "constructor_signature"
            | "constant_constructor_signature"
            | "factory_constructor_signature"
            | "redirecting_factory_constructor_signature" => SymbolKind::Constructor,
            _ => continue,
        };
        return Some((kind, child));
    }
    None
}

/// Returns the operator or the last name, such as the `origin` of `Point.origin()`. For a
/// constructor without any name, returns its keyword.
pub fn name_in_signature(signature: Node) -> Option<Node> {
    let last_name = signature
        .children_by_field_name("name", &mut signature.walk())
        .filter(Node::is_named)
        .last();
    last_name
        .or_else(|| signature.child_by_field_name("operator"))
        .or_else(|| child_of_kind(signature, "new"))
        .or_else(|| child_of_kind(signature, "factory"))
}

/// Defines the fields or global variables that span `whole`, if `declaration` has a list of them
/// among its children.
pub fn define_variables(walker: &mut TreeWalker, declaration: Node, whole: Node) {
    let list = named_children(declaration).into_iter().find(|child| {
        matches!(
            child.kind(),
            "identifier_list" | "initialized_identifier_list" | "static_final_declaration_list"
        )
    });
    let Some(list) = list else {
        return;
    };

    let kind = if child_of_kind(declaration, "const").is_some() {
        SymbolKind::Constant
    } else if walker.container().is_some() {
        SymbolKind::Field
    } else {
        SymbolKind::Variable
    };
    let is_declaration = child_of_kind(declaration, "external").is_some()
        || child_of_kind(declaration, "abstract").is_some();

    for (index, variable) in named_children(list).into_iter().enumerate() {
        let name = variable.child_by_field_name("name").unwrap_or(variable);
        // The list may also hold comments.
        if name.kind() != "identifier" {
            continue;
        }
        let extent = if index < MAX_NAMES_SHARING_EXTENT {
            whole
        } else {
            variable
        };
        walker.define(Definition {
            is_declaration,
            ..Definition::new(kind, name, extent)
        });
    }
}
