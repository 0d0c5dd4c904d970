//! Decides whether a use means the *target*: the one thing that a question asks about.
//!
//! A weak rule may only add noise. A use is ruled out only if the rules lead to something else, or if its
//! syntax cannot mean the target.

use guest::facts::{NameRules, RegionKind, Role, Value};

use super::{C_FAMILY, Definition, Entity, NameQuery, ParsedSource, Resolver, definitions_in};
use crate::symbol::SymbolKind;

/// In Swift, an extension can make a library's type conform to a protocol of the project.
const SWIFT_FAMILY: &str = "swift";

/// A definition with its declarations and overloads, or a local variable.
pub struct Target {
    pub name: String,
    pub entities: Vec<Entity>,
}

impl Target {
    pub fn definitions(&self) -> Vec<Definition> {
        definitions_in(&self.entities)
    }
}

#[derive(Clone, PartialEq)]
pub enum Verdict {
    Resolved,
    /// The use means this member of a base type, which the target overrides. So it may reach the target.
    ThroughBase(Definition),
    /// The use means this override of the target.
    ThroughOverride(Definition),
    /// The rules lead nowhere.
    ByName,
    Elsewhere,
}

impl Verdict {
    /// Lower is better. Of several uses on a line, the best one counts.
    pub fn rank(&self) -> u8 {
        match self {
            Verdict::Resolved => 0,
            Verdict::ThroughBase(_) => 1,
            Verdict::ThroughOverride(_) => 2,
            Verdict::ByName => 3,
            Verdict::Elsewhere => 4,
        }
    }
}

impl Resolver {
    /// Returns the target that `definition` is a part of.
    pub fn target_for(&mut self, definition: &Definition) -> Target {
        let mut parts = vec![definition.clone()];
        for other in self.other_parts_of(definition) {
            if !parts.contains(&other) {
                parts.push(other);
            }
        }
        Target {
            name: definition.name().into(),
            entities: super::to_entities(parts),
        }
    }

    /// Returns the overloads, declarations and other bodies that make one thing with `definition`.
    fn other_parts_of(&mut self, definition: &Definition) -> Vec<Definition> {
        let symbol = definition.symbol();
        let is_same_sort = |other: &Definition| {
            let kind = other.symbol().kind;
            kind.is_callable() == symbol.kind.is_callable()
                && kind.is_data() == symbol.kind.is_data()
        };
        let source = self.project.source(&definition.file);
        let rules = source
            .as_ref()
            .and_then(|source| source.facts.rules.as_ref());
        // In TypeScript, a constant and a type of one name are imported as one.
        let has_one_namespace =
            rules.is_some_and(|rules| !rules.sees_package && !rules.separates_fields_and_methods);

        let mut parts = definition.file.definitions_of(definition.name());
        parts.retain(|other| {
            let is_sibling =
                other.symbol().parent == symbol.parent && other.symbol().owners == symbol.owners;
            is_sibling && (has_one_namespace || is_same_sort(other))
        });
        let (Some(source), Some(rules)) = (&source, rules) else {
            return parts;
        };
        let block = source.block_of(symbol);
        parts.retain(|other| source.block_of(other.symbol()) == block);
        if !rules.sees_package || symbol.is_private {
            return parts;
        }

        let mut elsewhere = Vec::new();
        if let Some(namespace) = definition.namespace() {
            let query = NameQuery {
                name: definition.name(),
                role: Role::Unknown,
                separates_fields_and_methods: false,
            };
            elsewhere = definitions_in(&self.member_of_package(source, &namespace, &query));
        } else if symbol.kind.is_callable() {
            let all_definitions = self
                .project
                .definitions(definition.name())
                .unwrap_or_default();
            let owners = self.owners_of(definition);
            for other in all_definitions.iter() {
                let has_same_owner_name = other.owner_name() == definition.owner_name();
                if has_same_owner_name
                    && self
                        .owners_of(other)
                        .iter()
                        .any(|owner| owners.contains(owner))
                {
                    elsewhere.push(other.clone());
                }
            }
        }
        // In C, two bodies of one name belong to different programs. Elsewhere they are overloads.
        elsewhere.retain(|other| {
            let is_one_thing =
                rules.has_implicit_this || symbol.is_declaration || other.symbol().is_declaration;
            is_one_thing && is_same_sort(other)
        });
        parts.extend(elsewhere);
        parts
    }

    /// Sorts the use at this position in `source`.
    pub fn classify(&mut self, source: &ParsedSource, position: u32, target: &Target) -> Verdict {
        let name_use = source.facts.uses[position as usize];
        let entities = self.meaning(source, position);
        if entities
            .iter()
            .any(|entity| target.entities.contains(entity))
        {
            return Verdict::Resolved;
        }

        let targets = target.definitions();
        for found in definitions_in(&entities) {
            for wanted in &targets {
                let constructs_class = matches!(name_use.role, Role::Call | Role::Construct)
                    && wanted.is_named_after_its_class()
                    && self.owners_of(wanted).contains(&found);
                if constructs_class {
                    return Verdict::Resolved;
                }
                if self.overrides(wanted, &found) {
                    return Verdict::ThroughBase(found);
                }
                if self.overrides(&found, wanted) {
                    return Verdict::ThroughOverride(found);
                }
            }
        }

        if targets
            .iter()
            .any(|wanted| self.may_mean(source, position, &entities, wanted))
        {
            return Verdict::ByName;
        }
        // The target is a local variable, which only a name with no known receiver may mean.
        if targets.is_empty() && matches!(name_use.receiver, Value::Unknown) {
            return Verdict::ByName;
        }
        Verdict::Elsewhere
    }

    /// Returns whether a use that the rules lead to `entities` may still mean `wanted`.
    pub fn may_mean(
        &mut self,
        source: &ParsedSource,
        position: u32,
        entities: &[Entity],
        wanted: &Definition,
    ) -> bool {
        let offset = source.facts.uses[position as usize].name.span.start;
        let wanted_family = &wanted.file.stored.family;
        let Some(rules) = &source.facts.rules else {
            return true;
        };
        // Without rules for both files, or near a syntax error, the links cannot be trusted.
        if wanted_family.is_empty() || is_near_error(source, offset) {
            return true;
        }
        if *wanted_family != rules.family {
            // Other languages call C's functions by their plain names.
            let is_c_function =
                wanted_family == C_FAMILY && wanted.symbol().kind == SymbolKind::Function;
            return is_c_function
                && entities
                    .iter()
                    .all(|entity| entity.as_definition().is_none());
        }

        // In Go, the key in `Names{KindA: 1}` is a constant if `Names` is a map.
        let may_be_map_key = rules.has_structural_interfaces
            && source.facts.uses[position as usize].role == Role::Write
            && matches!(
                wanted.symbol().kind,
                SymbolKind::Constant | SymbolKind::Variable
            )
            && !matches!(
                source.facts.uses[position as usize].receiver,
                Value::Nothing
            );
        if may_be_map_key && definitions_in(entities).is_empty() {
            return true;
        }

        for entity in entities {
            let is_possible = match entity {
                Entity::Unknown => self.syntax_allows(source, rules, position, wanted),
                Entity::External(name) | Entity::Package(name) => {
                    self.may_extend_external(rules, wanted, name)
                        && self.syntax_allows(source, rules, position, wanted)
                }
                _ => false,
            };
            if is_possible {
                return true;
            }
        }
        false
    }

    /// Returns whether `wanted` may be reached through something outside the project that has this name.
    fn may_extend_external(
        &mut self,
        rules: &NameRules,
        wanted: &Definition,
        external_name: &str,
    ) -> bool {
        let kind = wanted.symbol().kind;
        if kind == SymbolKind::Namespace {
            return true;
        }
        let parent_kind = wanted.parent().map(|parent| parent.symbol().kind);
        let owners = self.owners_of(wanted);
        // An extension, or a trait that is implemented for a library's type.
        let is_alias = |owner: &Definition| owner.symbol().kind == SymbolKind::Type;
        let is_in_impl = parent_kind.is_some_and(SymbolKind::extends_type);
        let is_extension = wanted.owner_name().is_some()
            && (owners.is_empty() || is_in_impl && owners.iter().all(is_alias));
        // A trait of PHP, which has packages, is only ever mixed into a class.
        let is_in_trait = parent_kind == Some(SymbolKind::Trait) && !rules.sees_package;
        let is_in_protocol = rules.family == SWIFT_FAMILY
            && owners
                .iter()
                .any(|owner| owner.symbol().kind == SymbolKind::Interface);
        if is_extension || is_in_trait || is_in_protocol {
            return true;
        }
        // Only its package tells an import of a Kotlin extension from that of any other function.
        if wanted.has_owner_in_name()
            && wanted.namespace().is_none()
            && external_name.ends_with(wanted.name())
        {
            return true;
        }

        // A check such as `instanceof` may have narrowed the library's type to one of ours.
        let short_name = |name: &str| name.rsplit('.').next().map(str::to_owned);
        let type_name = external_name
            .strip_suffix(wanted.name())
            .unwrap_or(external_name)
            .trim_end_matches('.');
        for owner in owners {
            for supertype in self.supertypes_of(&owner) {
                if let Entity::External(name) | Entity::Package(name) = supertype
                    && short_name(&name) == short_name(type_name)
                {
                    return true;
                }
            }
        }
        false
    }

    /// Returns whether the way in which a use is written fits `wanted`.
    fn syntax_allows(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        position: u32,
        wanted: &Definition,
    ) -> bool {
        let name_use = source.facts.uses[position as usize];
        let kind = wanted.symbol().kind;
        let role = name_use.role;
        if role == Role::Type && (kind.is_callable() || kind == SymbolKind::Field) {
            return false;
        }
        if role == Role::Call && rules.separates_fields_and_methods && wanted.is_plain_field() {
            return false;
        }

        // Where `this` must be written, no import brings in a member.
        if role == Role::Import
            && kind.is_member()
            && rules.separates_fields_and_methods
            && !rules.has_implicit_this
        {
            return false;
        }
        if self.is_member_of_other_struct(source, rules, position, wanted) {
            return false;
        }

        let is_member = kind.is_member() || wanted.owner_name().is_some();
        match name_use.receiver {
            Value::Unknown => true,
            // This is a label, or the name of an argument.
            Value::External if role == Role::Unknown => false,
            // This is a key in an object literal, or a field of a value that is no module.
            Value::Expression if role == Role::Write && !is_member && !kind.is_data() => false,
            Value::Nothing => {
                let offset = name_use.name.span.start;
                let is_in_own_type = wanted.file == source.file
                    && wanted
                        .parent()
                        .is_some_and(|parent| parent.symbol().whole.contains(&offset));
                let needs_receiver =
                    kind.is_member() && !rules.has_implicit_this && !is_in_own_type;
                !(needs_receiver && role == Role::Call)
            }
            receiver if self.is_value(source, receiver) => {
                let is_method_not_called =
                    kind == SymbolKind::Method && matches!(role, Role::Read | Role::Write);
                if is_method_not_called && rules.separates_fields_and_methods {
                    return false;
                }
                // In Python and JavaScript, a variable may hold a module.
                is_member || !(rules.sees_package || rules.separates_fields_and_methods)
            }
            _ => true,
        }
    }

    /// Returns whether the use is a field of a C struct other than `wanted`'s. A macro may have added that field,
    /// but no struct inherits from another.
    fn is_member_of_other_struct(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        position: u32,
        wanted: &Definition,
    ) -> bool {
        let name_use = source.facts.uses[position as usize];
        let is_field = wanted.symbol().kind == SymbolKind::Field;
        if rules.family != C_FAMILY
            || rules.has_implicit_this
            || !is_field
            || !matches!(name_use.receiver, Value::OfUse(_))
        {
            return false;
        }
        let Some(owner_name) = wanted.owner_name() else {
            return false;
        };
        let types = self.type_of_value(source, name_use.receiver, name_use.name.span.start);
        types.iter().all(|entity| {
            entity.as_definition().is_some_and(|found| {
                let is_struct =
                    matches!(found.symbol().kind, SymbolKind::Struct | SymbolKind::Union);
                // `wanted` may be in an unnamed union of the struct.
                is_struct && found.name() != owner_name && !wanted.ancestors().contains(found)
            })
        })
    }

    /// Returns whether a receiver is certainly a value, and no package, module or type.
    pub(super) fn is_value(&mut self, source: &ParsedSource, receiver: Value) -> bool {
        let Value::OfUse(position) = receiver else {
            return matches!(receiver, Value::Expression | Value::ElementOfUse(_));
        };
        let receiver_use = source.facts.uses[position as usize];
        match receiver_use.role {
            Role::Call | Role::Construct => return true,
            Role::Type | Role::Import | Role::Unknown => return false,
            Role::Read | Role::Write => {}
        }
        let entities = self.meaning(source, position);
        let is_variable = |entity: &Entity| match entity {
            Entity::Local(..) => true,
            Entity::Definition(definition) => definition.symbol().kind.is_data(),
            _ => false,
        };
        if entities.iter().all(is_variable) {
            return true;
        }
        // A member of a value is a value too.
        let has_earlier_receiver = matches!(receiver_use.receiver, Value::OfUse(earlier) if source.facts.uses[earlier as usize].name.span.start < receiver_use.name.span.start);
        has_earlier_receiver
            && self.project.spend(1)
            && self.is_value_at_depth(source, receiver_use.receiver)
    }

    /// Like `is_value`, but follows a chain of receivers only so far.
    fn is_value_at_depth(&mut self, source: &ParsedSource, receiver: Value) -> bool {
        let Value::OfUse(position) = receiver else {
            return false;
        };
        let lookup = super::Lookup::Member(source.file.id, Some(position), ".".into());
        let mut is_value = false;
        self.guarded(lookup, |resolver| {
            is_value = resolver.is_value(source, receiver);
            Vec::new()
        });
        is_value
    }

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
        if has_structural_base && self.has_all_methods_of(subtype, base) {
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

fn is_near_error(source: &ParsedSource, offset: u32) -> bool {
    source.facts.regions.iter().any(|region| {
        matches!(region.kind, RegionKind::Lost | RegionKind::NearError)
            && region.span.contains(offset)
    })
}
