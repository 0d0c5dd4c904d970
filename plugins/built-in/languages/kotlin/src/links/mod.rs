//! Records the facts by which names are resolved. This is a walk of its own, since the meaning of a
//! name depends on a `Context` that the lambdas and classes around it hand down.

mod context;
mod declarations;
mod paths;
mod smart_casts;
mod uses;
mod values;
mod variables;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use language_kit::{
    Links, NameRules, Node, Role, Source, Tree, Value, first_child, last_child, named_children,
};

use self::context::Context;
use self::variables::Variable;

struct Linker<'a> {
    text: &'a [u8],
    links: Links,
    /// The local variables of each name, in the order of their declarations.
    variables: HashMap<&'a [u8], Vec<Variable>>,
    /// The offsets of the variables that are declared to hold a function.
    function_variables: HashSet<usize>,
    /// The parameters of primary constructors that are no properties, by the start of their class.
    constructor_parameters: HashMap<(usize, &'a [u8]), Variable>,
    /// Where a check may last have narrowed the type of a property, by the property's name.
    narrowed_properties: HashMap<&'a [u8], Range<usize>>,
}

pub fn collect(tree: &Tree, source: &Source) -> Links {
    let mut linker = Linker {
        text: source.text,
        links: Links::default(),
        variables: HashMap::new(),
        function_variables: HashSet::new(),
        constructor_parameters: HashMap::new(),
        narrowed_properties: HashMap::new(),
    };
    linker.links.rules = Some(NameRules {
        family: "jvm".into(),
        sees_package: true,
        has_implicit_this: true,
        separates_fields_and_methods: true,
        has_structural_interfaces: false,
        has_generic_results: true,
    });

    let root = tree.root_node();
    let mut pending = vec![(root, root, Context::for_file(source.text))];
    while let Some((node, parent, mut context)) = pending.pop() {
        linker.enter(node, parent, &mut context);
        linker.link_declaration(node, parent, &context);
        linker.link_variables(node, parent, &context);
        linker.link_uses(node, &context);
        // An index needs only the package, the imports and the private top-level symbols.
        if source.wants_links || matches!(node.kind(), "source_file" | "import_list") {
            for child in named_children(node).into_iter().rev() {
                pending.push((child, node, context.clone()));
            }
        }
    }
    linker.links
}

impl<'a> Linker<'a> {
    /// Returns the range of a name without its backticks.
    fn name_range(&self, name: Node) -> Range<usize> {
        match &self.text[name.byte_range()] {
            [b'`', .., b'`'] => name.start_byte() + 1..name.end_byte() - 1,
            _ => name.byte_range(),
        }
    }

    fn name_text(&self, name: Node) -> &'a [u8] {
        &self.text[self.name_range(name)]
    }

    fn is_capitalized(&self, name: Node) -> bool {
        let first_byte = self.name_text(name).first();
        first_byte.is_some_and(u8::is_ascii_uppercase)
    }

    fn value_of_name(&self, name: Node) -> Value {
        Value::Of(self.name_range(name).start)
    }

    fn set_role(&mut self, name: Node, role: Role) {
        self.links.roles.push((self.name_range(name).start, role));
    }

    fn set_receiver(&mut self, name: Node, receiver: Value) {
        let offset = self.name_range(name).start;
        self.links.receivers.push((offset, receiver));
    }
}

fn children_of_kind<'tree>(node: Node<'tree>, kind: &str) -> Vec<Node<'tree>> {
    let mut children = named_children(node);
    children.retain(|child| child.kind() == kind);
    children
}

/// Returns the first named child after a token, such as the type after a `:`.
fn child_after<'tree>(node: Node<'tree>, token: &str) -> Option<Node<'tree>> {
    node.children(&mut node.walk())
        .skip_while(|child| child.kind() != token)
        .find(|child| child.is_named() && !child.is_extra() && child.kind() != "type_modifiers")
}
