//! Decides whether one type is a subtype of another, and whether one member overrides another.

use guest::facts::Role;

use super::{Definition, Entity, JAVASCRIPT_FAMILY, NameQuery, Resolver, definitions_in};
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
        subtypes
            .iter()
            .any(|subtype| self.is_subtype(subtype, &base))
    }

    pub fn is_subtype(&mut self, subtype: &Definition, base: &Definition) -> bool {
        if subtype == base {
            return false;
        }
        let has_structural_base =
            base.symbol().kind == SymbolKind::Interface && self.has_structural_interfaces(base);
        // An interface in TypeScript says what it extends, and most differ only in their properties.
        let declares_its_bases = subtype.symbol().kind == SymbolKind::Interface
            && subtype.file.stored.family == JAVASCRIPT_FAMILY;
        if has_structural_base && !declares_its_bases && self.has_all_methods_of(subtype, base) {
            return true;
        }
        let base_entity = Entity::Definition(base.clone());
        self.supertypes_of(subtype).contains(&base_entity)
    }

    pub fn has_structural_interfaces(&mut self, definition: &Definition) -> bool {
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
