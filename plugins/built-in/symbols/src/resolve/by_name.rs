//! Decides whether a use that the rules do not lead to a definition may still mean it, and so matches it
//! *by name*.
//!
//! A weak rule may only add noise. A use is ruled out only if the rules lead to something else, or if its
//! syntax cannot mean the definition.

use guest::facts::{NameRules, RegionKind, Role, Value};

use super::scopes::is_in_macro;
use super::{
    C_FAMILY, Definition, Entity, GO_FAMILY, ParsedSource, Resolver, SWIFT_FAMILY, definitions_in,
};
use crate::symbol::SymbolKind;

impl Resolver {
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

        // One file of C can include another, and a macro's body is read where the macro is called.
        let is_out_of_reach =
            wanted.symbol().is_private && wanted.file != source.file && rules.family != C_FAMILY;
        if is_out_of_reach && !is_in_macro(&source.file.definitions_around(offset)) {
            return false;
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

        if may_be_outer_overload(source, position, entities, wanted)
            || self.may_mean_by_convention(source, position, entities, wanted)
        {
            return true;
        }

        for entity in entities {
            let is_possible = match entity {
                // A library's type in Go may be an interface, which any type with its methods implements.
                Entity::External(name)
                    if rules.family == GO_FAMILY && may_be_go_interface(name) =>
                {
                    wanted.symbol().kind == SymbolKind::Method
                        && self.syntax_allows(source, rules, position, wanted)
                }
                Entity::Wrapped(members) => members
                    .iter()
                    .any(|member| member == wanted || self.overrides(wanted, member)),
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
        // In Swift, an extension can make a library's type conform to a protocol of the project.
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
}

/// Returns whether a call with no receiver may mean the function `wanted`, though a nearer definition has
/// its name. Kotlin skips a nearer one whose parameters do not fit, and C++ also searches the namespaces of
/// the arguments.
fn may_be_outer_overload(
    source: &ParsedSource,
    position: u32,
    entities: &[Entity],
    wanted: &Definition,
) -> bool {
    let name_use = source.facts.uses[position as usize];
    let nearer = definitions_in(entities);
    let is_bare_call = name_use.role == Role::Call && matches!(name_use.receiver, Value::Nothing);
    if !is_bare_call || nearer.is_empty() || wanted.symbol().kind != SymbolKind::Function {
        return false;
    }
    let Some(namespace) = wanted.namespace() else {
        return false;
    };
    if source.family() == C_FAMILY {
        return !namespace.is_empty() && nearer.iter().all(|other| other.owner_name().is_none());
    }
    source.language == "kotlin" && nearer.iter().all(|other| other.owner_name().is_some())
}

/// The facts do not say what a library's type is. Only the type `error`, and an exported one, can be an
/// interface, and an empty name is that of a literal or a built-in type.
fn may_be_go_interface(name: &str) -> bool {
    name == "error" || name.starts_with(char::is_uppercase)
}

fn is_near_error(source: &ParsedSource, offset: u32) -> bool {
    source.facts.regions.iter().any(|region| {
        matches!(region.kind, RegionKind::Lost | RegionKind::NearError)
            && region.span.contains(offset)
    })
}
