//! Finds the uses that refer to a definition only by a convention of a language or of a common library. A
//! test's parameter `cart` refers to the pytest fixture `cart`, for example, though by scope it is just a
//! local variable. `refs` lists such a use, and marks it `by name`.

use std::ops::Range;

use guest::facts::Role;
use memchr::memmem;

use super::{
    Definition, Entity, JAVASCRIPT_FAMILY, JVM_FAMILY, PHP_FAMILY, PYTHON_FAMILY, ParsedSource,
    Resolver,
};
use crate::symbol::SymbolKind;

impl Resolver {
    /// Returns whether the use at `position` may refer to `wanted`, though it has resolved to `entities`.
    pub(super) fn may_mean_by_convention(
        &mut self,
        source: &ParsedSource,
        position: u32,
        entities: &[Entity],
        wanted: &Definition,
    ) -> bool {
        let name_use = source.facts.uses[position as usize];
        let symbol = wanted.symbol();
        let is_local = entities
            .iter()
            .any(|entity| matches!(entity, Entity::Local(..)));
        let is_unresolved = !is_local
            && entities
                .iter()
                .all(|entity| entity.as_definition().is_none());
        let after_name = source.text[name_use.name.span.end as usize..].trim_ascii_start();

        match source.family() {
            // In `const { login } = useAuth(); login()`, the variable may hold any function named `login`.
            JAVASCRIPT_FAMILY => {
                let is_shadowed = wanted.file == source.file && symbol.parent.is_none();
                let is_called_variable =
                    name_use.role == Role::Call && entities.iter().any(is_variable);
                is_called_variable && symbol.kind.is_callable() && !is_shadowed
            }
            // pytest passes a fixture to each parameter of its name.
            PYTHON_FAMILY if is_local => {
                self.has_text_in(wanted, symbol.whole.start..symbol.name_offset, "fixture")
            }
            // A keyword argument may name a field, as `title` does in Django's `Post.objects.create(title="")`.
            PYTHON_FAMILY => {
                let is_keyword = name_use.role == Role::Write
                    && is_argument_start(source, name_use.name.span.start);
                is_unresolved && is_keyword && self.is_declared_in_class_body(wanted)
            }
            // The argument's name in `new Cart(total: 1)` may be a property that the constructor declares.
            PHP_FAMILY => {
                let is_named_argument =
                    name_use.role == Role::Unknown && after_name.starts_with(b":");
                is_named_argument && symbol.kind.is_member() && symbol.kind.is_data()
            }
            JVM_FAMILY => {
                is_unresolved
                    && (self.may_be_lombok_call(name_use.role, wanted)
                        || self.may_be_kotlin_facade(source, entities, wanted))
            }
            _ => false,
        }
    }

    /// Returns whether a call may be of a method that the Java library Lombok generates for the field `wanted`,
    /// as `email` is in `User.builder().email(…)`.
    fn may_be_lombok_call(&mut self, role: Role, wanted: &Definition) -> bool {
        role == Role::Call
            && wanted.symbol().kind == SymbolKind::Field
            && self.has_text_in(wanted, 0..wanted.symbol().name_offset, "import lombok.")
    }

    /// Returns whether a use in Java may be of a top-level definition in Kotlin. Java writes `UtilKt.slug()` for
    /// the function `slug` in `Util.kt`, unless `@file:JvmName` gives that class another name.
    fn may_be_kotlin_facade(
        &mut self,
        source: &ParsedSource,
        entities: &[Entity],
        wanted: &Definition,
    ) -> bool {
        if source.language != "java"
            || !wanted.file.path().ends_with(".kt")
            || wanted.symbol().parent.is_some()
        {
            return false;
        }
        let names_facade = entities.iter().any(|entity| match entity {
            Entity::External(name) | Entity::Package(name) => {
                name.split('.').any(|part| part.ends_with("Kt"))
            }
            _ => false,
        });
        names_facade || self.has_text_in(wanted, 0..wanted.symbol().name_offset, "@file:JvmName")
    }

    /// Returns whether a field is written in its class's body, as those of a model or a dataclass are, and not
    /// as `self.size`.
    fn is_declared_in_class_body(&mut self, field: &Definition) -> bool {
        let symbol = field.symbol();
        let just_before = symbol.name_offset.saturating_sub(1)..symbol.name_offset;
        symbol.kind == SymbolKind::Field && !self.has_text_in(field, just_before, ".")
    }

    /// Returns whether this range of the definition's file has `text`.
    fn has_text_in(&mut self, definition: &Definition, range: Range<u32>, text: &str) -> bool {
        let Some(source) = self.project.source(&definition.file) else {
            return false;
        };
        let bytes = source.text.get(range.start as usize..range.end as usize);
        memmem::find(bytes.unwrap_or_default(), text.as_bytes()).is_some()
    }
}

fn is_variable(entity: &Entity) -> bool {
    match entity {
        Entity::Local(..) => true,
        Entity::Definition(definition) => matches!(
            definition.symbol().kind,
            SymbolKind::Constant | SymbolKind::Variable
        ),
        _ => false,
    }
}

fn is_argument_start(source: &ParsedSource, offset: u32) -> bool {
    source.is_preceded_by(offset, "(") || source.is_preceded_by(offset, ",")
}
