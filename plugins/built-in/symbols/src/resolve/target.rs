//! Decides whether a use means the *target*: the one thing that a question asks about.

use guest::facts::{Role, Value};

use super::{
    C_FAMILY, C_SHARP_FAMILY, Definition, Entity, NameQuery, ParsedSource, Resolver, definitions_in,
};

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
    /// The use could not be resolved, and may mean the target.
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
            let may_be_overload = rules.has_implicit_this && !symbol.kind.is_data();
            let is_one_thing =
                may_be_overload || symbol.is_declaration || other.symbol().is_declaration;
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
                if wanted.is_named_after_its_class() && self.owners_of(wanted).contains(&found) {
                    if matches!(name_use.role, Role::Call | Role::Construct) {
                        return Verdict::Resolved;
                    }
                    // C++'s `Cart cart(1)` and C#'s `Cart cart = new(1)` name only the type.
                    let may_construct = matches!(source.family(), C_FAMILY | C_SHARP_FAMILY);
                    if may_construct || source.is_base_at(name_use.name.span.start) {
                        return Verdict::ByName;
                    }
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
        // The target is a name that the project does not define.
        if target.entities.is_empty() {
            return Verdict::ByName;
        }
        // The target is a local variable, which only a name with no known receiver may mean.
        if targets.is_empty() && matches!(name_use.receiver, Value::Unknown) {
            return Verdict::ByName;
        }
        Verdict::Elsewhere
    }
}
