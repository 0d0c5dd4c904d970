//! Decides whether a variable or a field may get a value of another type than its first, as it can in a
//! language without static types.

use guest::facts::{Role, Value};

use super::{
    Definition, Entity, JAVASCRIPT_FAMILY, PHP_FAMILY, PYTHON_FAMILY, ParsedSource, RUBY_FAMILY,
    Resolver,
};
use crate::index;

const DYNAMIC_FAMILIES: [&str; 4] = [JAVASCRIPT_FAMILY, PHP_FAMILY, PYTHON_FAMILY, RUBY_FAMILY];
/// If more files use a field's name, only the field's own file and the one at hand are searched.
const MAX_SEARCHED_FILES: usize = 12;

impl Resolver {
    /// `entity` is what `name` means at some place in `source`.
    pub(super) fn may_change_type(
        &mut self,
        source: &ParsedSource,
        name: &str,
        entity: &Entity,
    ) -> bool {
        if !DYNAMIC_FAMILIES.contains(&source.family()) {
            return false;
        }
        match entity {
            Entity::Definition(definition) if definition.symbol().kind.is_data() => {
                self.may_definition_change_type(source, definition)
            }
            Entity::Local(file, binding) if *file == source.file => {
                let value = source.facts.bindings[*binding as usize].value;
                // Python code often gives an annotated parameter a converted value.
                let is_fixed = source.family() == JAVASCRIPT_FAMILY && is_annotation(source, value);
                !is_fixed && self.is_assigned_in(source, name, entity)
            }
            Entity::Module(_) => self.is_assigned_in(source, name, entity),
            _ => false,
        }
    }

    fn may_definition_change_type(&mut self, user: &ParsedSource, definition: &Definition) -> bool {
        let Some(home) = self.project.source(&definition.file) else {
            return true;
        };
        if is_annotation(&home, home.declared_type(definition.symbol())) {
            return false;
        }

        let name = definition.name();
        let entity = Entity::Definition(definition.clone());
        if self.is_assigned_in(user, name, &entity) || self.is_assigned_in(&home, name, &entity) {
            return true;
        }
        if !definition.symbol().kind.is_member() {
            return false;
        }
        for file in self
            .project
            .few_files_with_use(index::name_hash(name.as_bytes()), MAX_SEARCHED_FILES)
        {
            if let Some(source) = self.project.source(&file)
                && self.is_assigned_in(&source, name, &entity)
            {
                return true;
            }
        }
        // A subclass may give the field another value.
        match self.project.few_members(name, MAX_SEARCHED_FILES) {
            Some(members) => members
                .iter()
                .any(|member| self.overrides(member, definition)),
            None => true,
        }
    }

    fn is_assigned_in(&mut self, source: &ParsedSource, name: &str, entity: &Entity) -> bool {
        for &position in source.assignments_to(name) {
            if self.try_meaning(source, position).contains(entity) {
                return true;
            }
        }
        false
    }
}

/// Returns whether a declared value is a type that is written out, and no initializer.
fn is_annotation(source: &ParsedSource, value: Value) -> bool {
    match value {
        Value::OfUse(position) | Value::CollectionOfUse(position) => {
            source.facts.uses[position as usize].role == Role::Type
        }
        Value::External | Value::OwnType => true,
        _ => false,
    }
}
