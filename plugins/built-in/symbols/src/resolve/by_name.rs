//! Decides whether a use that the rules do not lead to a definition may still mean it, and so matches it
//! *by name*.
//!
//! A weak rule may only add noise. A use is ruled out only if the rules lead to something else, or if its
//! syntax cannot mean the definition.

use guest::facts::{NameRules, NameUse, RegionKind, Role, Value};

use super::scopes::is_in_macro;
use super::{
    C_FAMILY, Definition, Entity, GO_FAMILY, Item, Lookup, ParsedSource, RUST_FAMILY, Resolver,
    SWIFT_FAMILY, definitions_in,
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

        if may_be_outer_overload(source, position, entities, wanted) {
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
        if is_setter(wanted.name()) && !matches!(role, Role::Write | Role::Unknown) {
            return false;
        }
        if kind == SymbolKind::Method && is_key_of_data(source, name_use, wanted) {
            return false;
        }
        let is_macro_call = rules.family == RUST_FAMILY && is_followed_by_bang(source, name_use);
        let is_default_import = role == Role::Import && wanted.name() == "default";
        if kind.is_member() && (is_macro_call || is_default_import) {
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
        let lookup = Lookup::IsValue(Item::for_use(source, position));
        let mut is_value = false;
        self.guarded(lookup, |resolver| {
            is_value = resolver.is_value(source, receiver);
            Vec::new()
        });
        is_value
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

/// Returns whether a name is that of a setter in Ruby, such as `size=`, and no operator.
pub fn is_setter(name: &str) -> bool {
    name.strip_suffix('=')
        .is_some_and(|rest| rest.ends_with(|last: char| last.is_alphanumeric() || last == '_'))
}

/// Returns whether a use is a key of an object literal that cannot stand for `method`. A key implements no
/// method of a class, and one with a literal as its value implements none at all.
fn is_key_of_data(source: &ParsedSource, name_use: NameUse, method: &Definition) -> bool {
    let name = name_use.name.span.range();
    let follows_dot = source.text[..name.start].trim_ascii_end().ends_with(b".");
    if name_use.role != Role::Write
        || !matches!(name_use.receiver, Value::Expression)
        || follows_dot
    {
        return false;
    }
    if method
        .parent()
        .is_some_and(|parent| parent.symbol().kind == SymbolKind::Class)
    {
        return true;
    }
    let Some(value) = source.text[name.end..].strip_prefix(b":") else {
        return false;
    };
    let value = value.trim_ascii_start();
    let first_word = value
        .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .next();
    matches!(
        value.first(),
        Some(b'"' | b'\'' | b'`' | b'{' | b'[' | b'0'..=b'9')
    ) || matches!(first_word, Some(b"true" | b"false" | b"null"))
}

fn is_followed_by_bang(source: &ParsedSource, name_use: NameUse) -> bool {
    let after = &source.text[name_use.name.span.end as usize..];
    after.starts_with(b"!") && !after.starts_with(b"!=")
}

fn is_near_error(source: &ParsedSource, offset: u32) -> bool {
    source.facts.regions.iter().any(|region| {
        matches!(region.kind, RegionKind::Lost | RegionKind::NearError)
            && region.span.contains(offset)
    })
}
