//! Java.

use super::Grammar;
use crate::parse::walk::{Definition, Place, Walk};
use crate::symbol::Kind;

pub static GRAMMAR: Grammar = Grammar {
    language: || tree_sitter_java::LANGUAGE.into(),
    names: &["identifier", "type_identifier"],
    strings: &["string_fragment", "multiline_string_fragment"],
    decorators: &["annotation", "marker_annotation"],
    keywords: &[
        ("class", Kind::Class),
        ("interface", Kind::Interface),
        ("enum", Kind::Enum),
    ],
    prepare: super::as_it_is,
    rules,
};

fn rules<'tree>(walk: &mut Walk, place: Place<'_, 'tree>) -> Option<Definition<'tree>> {
    let kind = match place.kind {
        "class_declaration" | "record_declaration" => Kind::Class,
        "interface_declaration" | "annotation_type_declaration" => Kind::Interface,
        "enum_declaration" => Kind::Enum,
        "enum_constant" => Kind::Variant,
        "constructor_declaration" | "compact_constructor_declaration" => Kind::Constructor,
        "method_declaration" | "annotation_type_element_declaration" => {
            return Definition::named(Kind::Method, place.node).map(Definition::needing_body);
        }
        "formal_parameter" => place
            .inside(&["formal_parameters"])?
            .inside(&["record_declaration"])
            .map(|_| Kind::Field)?,
        "variable_declarator" => {
            let statement = place.inside(&["field_declaration", "constant_declaration"])?;
            return Some(Definition::new(
                Kind::Field,
                place.field("name")?,
                statement.node,
            ));
        }
        "lambda_expression" | "static_initializer" => {
            walk.enter_code();
            return None;
        }
        _ => return None,
    };
    Definition::named(kind, place.node)
}
