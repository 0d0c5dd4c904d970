//! C#.

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk};
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_c_sharp::LANGUAGE.into(),
    names: &["identifier"],
    strings: &[
        "string_content",
        "string_literal_content",
        "raw_string_content",
        "verbatim_string_literal",
        "preproc_arg",
    ],
    decorators: &["attribute_list"],
    keywords: &[
        ("class", Kind::Class),
        ("interface", Kind::Interface),
        ("struct", Kind::Struct),
        ("enum", Kind::Enum),
    ],
    prepare: super::as_it_is,
    rules,
};

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let keyword = |word| {
        place
            .node
            .children(&mut place.node.walk())
            .find(|child| child.kind() == word)
    };
    let kind = match place.kind {
        "class_declaration" | "record_declaration" => Kind::Class,
        "struct_declaration" => Kind::Struct,
        "interface_declaration" => Kind::Interface,
        "enum_declaration" => Kind::Enum,
        "enum_member_declaration" => Kind::Variant,
        "delegate_declaration" => Kind::Type,
        "constructor_declaration" => Kind::Constructor,
        "destructor_declaration" => Kind::Method,
        "local_function_statement" => Kind::Function,
        "method_declaration" => {
            return Definition::named(Kind::Method, place.node).map(Definition::needing_body);
        }
        "property_declaration" | "event_declaration" => {
            let body = place.field("accessors").or(place.field("value"));
            return Some(Definition {
                body,
                ..Definition::named(Kind::Property, place.node)?
            });
        }
        "indexer_declaration" => {
            return Some(Definition::new(
                Kind::Property,
                keyword("this")?,
                place.node,
            ));
        }
        "operator_declaration" | "conversion_operator_declaration" => {
            let (first, last) = (
                keyword("operator")?,
                place.field("operator").or(place.field("type"))?,
            );
            let name = first.start_byte()..last.end_byte();
            return Some(Definition {
                name,
                ..Definition::new(Kind::Method, first, place.node)
            });
        }
        "namespace_declaration" | "file_scoped_namespace_declaration" => {
            let name = place.field("name")?;
            let outer = name
                .child_by_field_name("qualifier")
                .map(|outer| walk.string(outer));
            let owners = outer
                .iter()
                .flat_map(|outer| outer.split('.'))
                .map(String::from)
                .collect();
            let last = name.child_by_field_name("name").unwrap_or(name);
            return Some(Definition {
                owners,
                ..Definition::new(Kind::Namespace, last, place.node)
            });
        }
        "variable_declarator" => {
            let statement = place
                .inside(&["variable_declaration"])?
                .inside(&["field_declaration", "event_field_declaration"])?;
            return Some(Definition::new(
                Kind::Field,
                place.field("name")?,
                statement.node,
            ));
        }
        // The grammar takes every branch after the first as one token.
        "preproc_else" => {
            walk.parts.skipped_branches.push(place.node.byte_range());
            return None;
        }
        "parameter" => place
            .inside(&["parameter_list"])?
            .inside(&["record_declaration"])
            .map(|_| Kind::Property)?,
        _ => return None,
    };
    Definition::named(kind, place.node)
}
