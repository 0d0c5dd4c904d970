//! `Links`: the facts by which a provider works out what each used name means.
//!
//! A use or a symbol is named here by the offset at which its name starts, so rules can record links in
//! any order. Say only what is certain: what is left unsaid makes a use match by name, while a wrong link
//! can rule out a true use. `provider.wit` describes each kind of fact.

use std::ops::Range;

use crate::{NameRules, Role};

/// What an expression or a type stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// Nothing is known. A use has this receiver unless the rules set another.
    #[default]
    Unknown,
    /// As a receiver: there is none, so the name is looked up in the scopes around it.
    Nothing,
    /// A value of an unknown type, which is no module.
    Expression,
    /// A literal, or a type that is built into the language.
    External,
    /// `self`, `this` or `Self`.
    OwnType,
    /// `super`.
    BaseType,
    /// The use or symbol whose name starts at this offset. For `a.b()`, that is `b`.
    Of(usize),
    /// What comes out of that use by indexing, iterating, awaiting or unwrapping it.
    ElementOf(usize),
    /// A list, option or promise of that use.
    CollectionOf(usize),
    /// The module that `Language::find_module` finds for this name.
    Module(String),
    /// That module's export named `default`.
    DefaultOf(String),
    /// A package or namespace, with dots between its parts.
    Package(String),
}

impl Value {
    /// Returns what comes out of this value by indexing, iterating, awaiting or unwrapping it.
    pub fn element(self) -> Value {
        match self {
            Value::Of(offset) => Value::ElementOf(offset),
            Value::CollectionOf(offset) => Value::Of(offset),
            _ => Value::Expression,
        }
    }

    /// Returns a list, option or promise of this value.
    pub fn collection(self) -> Value {
        match self {
            Value::Of(offset) => Value::CollectionOf(offset),
            Value::ElementOf(offset) => Value::Of(offset),
            _ => Value::Expression,
        }
    }

    fn offset_mut(&mut self) -> Option<&mut usize> {
        match self {
            Value::Of(offset) | Value::ElementOf(offset) | Value::CollectionOf(offset) => {
                Some(offset)
            }
            _ => None,
        }
    }
}

/// A parameter, a local variable or a type parameter.
pub struct Binding {
    pub name: Range<usize>,
    /// Of several bindings of a name, the one with the smallest scope counts. If they have the same
    /// scope, the name may have any of their values.
    pub scope: Range<usize>,
    /// Its declared type or, without one, its initializer.
    pub value: Value,
}

/// A name that an import or export gives to something.
pub struct Import {
    /// The new name, and its place. `None` imports every name that `target` has.
    pub local: Option<(Range<usize>, String)>,
    /// For `from a import b`, this is the use of `b`, whose receiver is the module `a`.
    pub target: Value,
    /// Where the name can be used. It is empty for an export that the file itself cannot use.
    pub scope: Range<usize>,
    /// Whether other files can import the name from this one.
    pub is_exported: bool,
}

/// A second meaning of a name that is a use already, as the key in JavaScript's `{ total }` is.
pub struct ExtraUse {
    pub name: Range<usize>,
    pub role: Role,
    pub receiver: Value,
}

/// In the lists of pairs, the first entry for an offset wins. A parent node is visited before its
/// children, so the rule for a plain name can set the defaults.
#[derive(Default)]
pub struct Links {
    /// `None` makes every use match by name.
    pub rules: Option<NameRules>,
    /// The package that the whole file is in, with dots between its parts.
    pub package: Option<String>,
    pub roles: Vec<(usize, Role)>,
    pub receivers: Vec<(usize, Value)>,
    pub extra_uses: Vec<ExtraUse>,
    /// For a symbol: its declared type, its initializer, its return type, or the type that it renames.
    pub types: Vec<(usize, Value)>,
    /// For a symbol: each type that it extends, implements or embeds. Every entry counts.
    pub bases: Vec<(usize, Value)>,
    /// The symbols that no other file can use, such as C's `static` functions.
    pub private_symbols: Vec<usize>,
    pub bindings: Vec<Binding>,
    pub imports: Vec<Import>,
}

impl Links {
    /// Adds the links of another part of the same file.
    pub fn append(&mut self, mut other: Links) {
        self.rules = self.rules.take().or(other.rules);
        self.package = self.package.take().or(other.package);
        self.roles.append(&mut other.roles);
        self.receivers.append(&mut other.receivers);
        self.extra_uses.append(&mut other.extra_uses);
        self.types.append(&mut other.types);
        self.bases.append(&mut other.bases);
        self.private_symbols.append(&mut other.private_symbols);
        self.bindings.append(&mut other.bindings);
        self.imports.append(&mut other.imports);
    }

    /// Replaces every range and offset, as `Facts::map_ranges` does.
    pub(crate) fn map_ranges(&mut self, map: &impl Fn(Range<usize>) -> Range<usize>) {
        let update_range = |range: &mut Range<usize>| *range = map(range.clone());
        let update_offset = |offset: &mut usize| *offset = map(*offset..*offset).start;
        let update_value = |value: &mut Value| {
            if let Some(offset) = value.offset_mut() {
                update_offset(offset);
            }
        };

        for (offset, _role) in &mut self.roles {
            update_offset(offset);
        }
        for list in [&mut self.receivers, &mut self.types, &mut self.bases] {
            for (offset, value) in list {
                update_offset(offset);
                update_value(value);
            }
        }
        for extra in &mut self.extra_uses {
            update_range(&mut extra.name);
            update_value(&mut extra.receiver);
        }
        for offset in &mut self.private_symbols {
            update_offset(offset);
        }
        for binding in &mut self.bindings {
            update_range(&mut binding.name);
            update_range(&mut binding.scope);
            update_value(&mut binding.value);
        }
        for import in &mut self.imports {
            if let Some((range, _name)) = &mut import.local {
                update_range(range);
            }
            update_range(&mut import.scope);
            update_value(&mut import.target);
        }
    }
}
