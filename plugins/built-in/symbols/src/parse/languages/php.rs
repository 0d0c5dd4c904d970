//! PHP. A property's name is indexed without its `$`, since that is how `->` spells it.

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk, named_children};
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_php::LANGUAGE_PHP.into(),
    names: &["name"],
    strings: &["string_content", "nowdoc_string"],
    decorators: &["attribute_list"],
    keywords: &[
        ("function", Kind::Function),
        ("class", Kind::Class),
        ("interface", Kind::Interface),
        ("trait", Kind::Trait),
    ],
    prepare: super::as_it_is,
    rules,
};

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match place.kind {
        "class_declaration" => Kind::Class,
        "interface_declaration" => Kind::Interface,
        "trait_declaration" => Kind::Trait,
        "enum_declaration" => Kind::Enum,
        "enum_case" => Kind::Variant,
        "function_definition" => Kind::Function,
        "method_declaration" => {
            return Definition::named(Kind::Method, place.node).map(Definition::needing_body);
        }
        // The page around the PHP code may have scripts and event handlers.
        "text" => {
            walk.parts.embedded_code.push(place.node.byte_range());
            return None;
        }
        "namespace_definition" => {
            walk.namespace.clear();
            let mut parts = named_children(place.field("name")?);
            let names = Vec::from_iter(parts.iter().map(|part| walk.string(*part)));
            let (last, owners) = (parts.pop()?, names[..parts.len()].into());
            walk.define(Definition {
                owners,
                ..Definition::new(Kind::Namespace, last, place.node)
            });
            if place.field("body").is_none() {
                walk.namespace = names;
            }
            return None;
        }
        "property_element" => {
            let name = place.field("name")?.named_child(0)?;
            return Some(Definition::new(
                Kind::Property,
                name,
                place.widened(&["property_declaration"]).node,
            ));
        }
        "property_promotion_parameter" => {
            walk.define_member(Definition::new(
                Kind::Property,
                place.field("name")?.named_child(0)?,
                place.node,
            ));
            return None;
        }
        "const_element" => {
            let statement = place.widened(&["const_declaration"]);
            return Some(Definition::new(
                Kind::Constant,
                place.node.named_child(0)?,
                statement.node,
            ));
        }
        "function_call_expression" if walk.bytes(place.field("function")?) == b"define" => {
            let text = place.field("arguments")?.named_child(0)?.named_child(0)?;
            let name = text
                .named_child(0)
                .filter(|name| name.kind() == "string_content" && text.child_count() == 3)?;
            return Some(Definition::new(Kind::Constant, name, place.node));
        }
        _ => return None,
    };
    Definition::named(kind, place.node)
}
