//! Decides whether the way in which a use is written fits a definition. In Java, for example, the call
//! `cart.size()` cannot refer to a field `size`.

use guest::facts::{NameRules, NameUse, Role, Value};

use super::{C_FAMILY, Definition, Entity, Item, Lookup, ParsedSource, RUST_FAMILY, Resolver};
use crate::symbol::SymbolKind;

impl Resolver {
    /// Returns whether the way in which a use is written fits `wanted`.
    pub(super) fn syntax_allows(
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

        // A language such as Rust or Go cannot import a field or a method.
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
        // JavaScript's `import { default as a }` names a module's export, and no method called `default`.
        let is_default_import = role == Role::Import && wanted.name() == "default";
        if kind.is_member() && (is_macro_call || is_default_import) {
            return false;
        }
        if self.is_member_of_other_struct(source, rules, name_use, wanted) {
            return false;
        }

        let belongs_to_type = kind.is_member() || wanted.owner_name().is_some();
        match name_use.receiver {
            // The language does not say whether the use has a receiver.
            Value::Unknown => true,
            // A language gives this receiver and role to a label, or to the name of an argument.
            Value::External if role == Role::Unknown => false,
            // This is a key in an object literal, or a field of a value that is no module.
            Value::Expression if role == Role::Write && !belongs_to_type && !kind.is_data() => {
                false
            }
            // The use has no receiver, as in `size()`.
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
                // In Python and JavaScript, which have neither of these rules, a variable may hold a module.
                // `value.name` may then be a top-level definition.
                let may_hold_module = !rules.sees_package && !rules.separates_fields_and_methods;
                belongs_to_type || may_hold_module
            }
            _ => true,
        }
    }

    /// Returns whether the use is a field of a C struct other than `wanted`'s. C has no inheritance, so the
    /// receiver's type decides, even if the field was not found in it because a macro declares it.
    fn is_member_of_other_struct(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        name_use: NameUse,
        wanted: &Definition,
    ) -> bool {
        let is_field = wanted.symbol().kind == SymbolKind::Field;
        // C++ is in the same family, and has an implicit `this`.
        let is_c = rules.family == C_FAMILY && !rules.has_implicit_this;
        if !is_c || !is_field || !matches!(name_use.receiver, Value::OfUse(_)) {
            return false;
        }
        let Some(owner_name) = wanted.owner_name() else {
            return false;
        };
        let types = self.type_of_value(source, name_use.receiver, name_use.name.span.start);
        // `types` is never empty: an unknown type is `Entity::Unknown`, which fails this test.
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
        // `entities` is never empty, so an unresolved name does not pass.
        if entities.iter().all(is_variable) {
            return true;
        }

        // A member of a value is a value too: `a.b` is one if `a` is.
        let Value::OfUse(outer_position) = receiver_use.receiver else {
            return false;
        };
        let outer_use = source.facts.uses[outer_position as usize];
        let comes_earlier = outer_use.name.span.start < receiver_use.name.span.start;
        if !comes_earlier || !self.project.spend(1) {
            return false;
        }
        // `guarded` limits how long a chain of receivers is followed. It returns only entities, so the
        // answer comes back in a variable.
        let lookup = Lookup::IsValue(Item::for_use(source, outer_position));
        let mut is_value = false;
        self.guarded(lookup, |resolver| {
            is_value = resolver.is_value(source, receiver_use.receiver);
            Vec::new()
        });
        is_value
    }
}

/// Returns whether a name is that of a setter in Ruby, such as `size=`, and no operator.
pub fn is_setter(name: &str) -> bool {
    name.strip_suffix('=')
        .is_some_and(|rest| rest.ends_with(|last: char| last.is_alphanumeric() || last == '_'))
}

/// Returns whether a use is a key of an object literal that cannot implement `method`. That is so if `method`
/// belongs to a class and not to an interface, or if the key's value is no function, as in `{ size: 1 }`.
fn is_key_of_data(source: &ParsedSource, name_use: NameUse, method: &Definition) -> bool {
    let name = name_use.name.span;
    let follows_dot = source.is_preceded_by(name.start, ".");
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
    let Some(value) = source.text[name.end as usize..].strip_prefix(b":") else {
        return false;
    };
    let value = value.trim_ascii_start();
    if matches!(
        value.first(),
        Some(b'"' | b'\'' | b'`' | b'{' | b'[' | b'0'..=b'9')
    ) {
        return true;
    }
    let first_word = value
        .split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_')
        .next();
    matches!(first_word, Some(b"true" | b"false" | b"null"))
}

fn is_followed_by_bang(source: &ParsedSource, name_use: NameUse) -> bool {
    let after = &source.text[name_use.name.span.end as usize..];
    after.starts_with(b"!") && !after.starts_with(b"!=")
}
