//! Decides whether one type is a subtype of another, and whether one member overrides another.

use guest::facts::Role;

use super::{
    Definition, Entity, GO_FAMILY, Item, JAVASCRIPT_FAMILY, NameQuery, PYTHON_FAMILY, RUST_FAMILY,
    Resolver, definitions_in,
};
use crate::symbol::SymbolKind;

impl Resolver {
    /// Returns whether `member` overrides or implements `base_member`.
    pub fn overrides(&mut self, member: &Definition, base_member: &Definition) -> bool {
        let are_comparable = member != base_member
            && member.name() == base_member.name()
            && member.owner_name().is_some()
            && member.file.stored.family == base_member.file.stored.family;
        if !are_comparable {
            return false;
        }
        let Some(base) = base_member
            .parent()
            .filter(|parent| parent.symbol().kind.can_be_extended())
        else {
            return false;
        };

        // `impl Shape for Circle` names the trait itself.
        let mut subtypes = self.owners_of(member);
        if let Some(parent) = member.parent()
            && parent.symbol().kind.extends_type()
        {
            subtypes.push(parent);
        }
        if subtypes
            .iter()
            .any(|subtype| self.is_subtype(subtype, &base))
        {
            return true;
        }
        self.overrides_in_common_subtype(member, &base)
    }

    /// Returns whether some type has both `base` and the type of `method` as bases, and gets `method`. In
    /// `class Kid extends Parent implements Shape`, `Parent.draw` implements `Shape.draw`.
    fn overrides_in_common_subtype(&mut self, method: &Definition, base: &Definition) -> bool {
        let Some(owner) = method.parent() else {
            return false;
        };
        let has_inheritance = !matches!(owner.file.stored.family.as_str(), GO_FAMILY | RUST_FAMILY);
        let can_be_inherited = matches!(
            owner.symbol().kind,
            SymbolKind::Class | SymbolKind::Trait | SymbolKind::Module
        );
        if method.symbol().kind != SymbolKind::Method
            || !has_inheritance
            || !can_be_inherited
            || owner == *base
            || self.is_subtype(base, &owner)
        {
            return false;
        }

        let subtypes = self.common_subtypes(&owner, base);
        subtypes
            .iter()
            .any(|subtype| self.inherits(subtype, method))
    }

    /// Returns whether the name of `method` means that very method in `subtype`.
    pub fn inherits(&mut self, subtype: &Definition, method: &Definition) -> bool {
        let query = NameQuery {
            name: method.name(),
            role: Role::Call,
            separates_fields_and_methods: false,
        };
        let members = self.member_of_definition(subtype, &query);
        members.contains(&Entity::Definition(method.clone()))
    }

    /// Finds only those in a file that names both types.
    fn common_subtypes(&mut self, first: &Definition, second: &Definition) -> Vec<Definition> {
        let key = (Item::for_symbol(first), Item::for_symbol(second));
        if let Some(subtypes) = self.common_subtypes.get(&key) {
            return subtypes.clone();
        }
        let mut subtypes = Vec::new();
        for file in self
            .project
            .files_with_both_names(first.name(), second.name())
        {
            let Some(source) = self.project.source(&file) else {
                continue;
            };
            for declared in &source.facts.bases {
                if let Some(subtype) = source.symbol_for(declared.definition)
                    && !subtypes.contains(&subtype)
                    && self.is_subtype(&subtype, first)
                    && self.is_subtype(&subtype, second)
                {
                    subtypes.push(subtype);
                }
            }
        }
        self.common_subtypes.insert(key, subtypes.clone());
        subtypes
    }

    pub fn is_subtype(&mut self, subtype: &Definition, base: &Definition) -> bool {
        if subtype == base {
            return false;
        }
        let has_structural_base = self.is_structural(base);
        // An interface in TypeScript says what it extends, and most differ only in their properties.
        let declares_its_bases = matches!(
            subtype.symbol().kind,
            SymbolKind::Interface | SymbolKind::Type
        ) && subtype.file.stored.family == JAVASCRIPT_FAMILY;
        if has_structural_base && !declares_its_bases && self.has_all_methods_of(subtype, base) {
            return true;
        }
        let base_entity = Entity::Definition(base.clone());
        self.supertypes_of(subtype).contains(&base_entity)
    }

    /// Returns whether a type is implemented just by having its methods: an interface in Go or TypeScript, or a
    /// protocol in Python.
    pub fn is_structural(&mut self, definition: &Definition) -> bool {
        if definition.file.stored.family == PYTHON_FAMILY {
            return self
                .bases_of(definition)
                .contains(&Entity::External("Protocol".into()));
        }
        let is_object_type = definition.symbol().kind == SymbolKind::Type
            && definition.file.stored.family == JAVASCRIPT_FAMILY;
        if definition.symbol().kind != SymbolKind::Interface && !is_object_type {
            return false;
        }
        let source = self.project.source(&definition.file);
        source.is_some_and(|source| {
            source
                .facts
                .rules
                .as_ref()
                .is_some_and(|rules| rules.has_structural_interfaces)
        })
    }

    /// Compares only names, and not signatures.
    fn has_all_methods_of(&mut self, subtype: &Definition, interface: &Definition) -> bool {
        let mut interfaces = definitions_in(&self.supertypes_of(interface));
        interfaces.push(interface.clone());
        let mut method_count = 0;
        for interface in interfaces {
            for method in interface.file.symbols() {
                if method.parent != Some(interface.position) || !method.kind.is_callable() {
                    continue;
                }
                let query = NameQuery {
                    name: &method.name,
                    role: Role::Call,
                    separates_fields_and_methods: true,
                };
                if self.member_of_definition(subtype, &query).is_empty() {
                    return false;
                }
                method_count += 1;
            }
        }
        method_count > 0
    }
}
