//! Works out what a used name means, from the facts of the files involved. The rules are the same for
//! every language, and nothing that relates two files is stored.
//!
//! The index says which files define and use a name. Only those files are parsed again, for their
//! *links*: receivers, types, bases, bindings and imports.
//!
//! - `project` loads files, within a budget of work.
//! - `scopes` looks up a name that has no receiver, and `members` one that has.
//! - `types` finds the type of a receiver, and `assignments` says whether that type may change.
//!   `context_managers` finds the type of a variable in Python's `with`.
//! - `inheritance` relates types, and their members.
//! - `target` finds the uses that certainly mean a definition, and `by_name` those that might.
//!   `syntax` has the checks that exclude such a use, and `conventions` those that include one.
//!
//! A *position* here is an index into one of a file's lists, such as its uses. An *offset* counts bytes.

mod assignments;
mod by_name;
mod context_managers;
mod conventions;
mod file;
mod inheritance;
mod members;
mod project;
mod scopes;
mod syntax;
mod target;
mod types;

use std::rc::Rc;

use guest::facts::{Role, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::symbol::SymbolKind;

pub use file::{Definition, File, ParsedSource};
pub use project::Project;
pub use syntax::is_setter;
pub use target::{Target, Verdict};

/// The maximum depth of nested lookups, which a long chain of calls can reach.
const MAX_DEPTH: usize = 100;
/// The most entities that a name may stand for. Any more count as unknown.
const MAX_ENTITIES: usize = 256;

// A rule that `NameRules` cannot express checks the language's family instead.
/// The family of C and C++.
const C_FAMILY: &str = "c";
const C_SHARP_FAMILY: &str = "c-sharp";
const GO_FAMILY: &str = "go";
const JAVASCRIPT_FAMILY: &str = "js";
const JVM_FAMILY: &str = "jvm";
const PHP_FAMILY: &str = "php";
const PYTHON_FAMILY: &str = "python";
const RUBY_FAMILY: &str = "ruby";
const RUST_FAMILY: &str = "rust";
const SWIFT_FAMILY: &str = "swift";

/// Something that a name can stand for, or that a value can have as its type.
#[derive(Clone, PartialEq)]
pub enum Entity {
    Definition(Definition),
    /// A local variable, as a position in the file's bindings.
    Local(Rc<File>, u32),
    /// The paths of the module's files.
    Module(Rc<[String]>),
    /// A package or namespace, which may or may not be in the project.
    Package(String),
    /// A list, option or promise of these types.
    Collection(Vec<Entity>),
    /// Something outside the project, with its name if that is known.
    External(String),
    /// The project's types among a library type's arguments, as `App` is in `Data<App>`, or members of those.
    /// The library's type may forward calls to them, as Rust's `Deref` does.
    Wrapped(Vec<Definition>),
    /// Could not be resolved. Beside other entities, this means that the list may be incomplete.
    Unknown,
}

impl Entity {
    pub fn as_definition(&self) -> Option<&Definition> {
        match self {
            Entity::Definition(definition) => Some(definition),
            _ => None,
        }
    }
}

pub struct Resolver {
    pub project: Project,
    /// What each use means.
    meanings: FxHashMap<Item, Vec<Entity>>,
    /// By an owner and another type, the types that have both as bases.
    common_subtypes: FxHashMap<(Item, Item), Vec<Definition>>,
    /// The lookups that are under way. One that comes up again is part of a cycle.
    pending: FxHashSet<Lookup>,
}

/// A step that may lead back to itself.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Lookup {
    Meaning(Item),
    TypeOfUse(Item),
    IsValue(Item),
    TypeOfThis(Item),
    PayloadOfVariant(Item),
    MemberOfSymbol(Item, String),
    MemberOfFile { file_id: usize, name: String },
}

/// A use or a symbol in some file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Item {
    file_id: usize,
    position: u32,
}

impl Item {
    fn for_use(source: &ParsedSource, position: u32) -> Self {
        Self {
            file_id: source.file.id,
            position,
        }
    }

    fn for_symbol(definition: &Definition) -> Self {
        Self {
            file_id: definition.file.id,
            position: definition.position,
        }
    }
}

impl Resolver {
    pub fn new(project: Project) -> Self {
        Self {
            project,
            meanings: FxHashMap::default(),
            common_subtypes: FxHashMap::default(),
            pending: FxHashSet::default(),
        }
    }

    /// Returns all that the use at this position in `source` may mean. The list is never empty.
    pub fn meaning(&mut self, source: &ParsedSource, position: u32) -> Vec<Entity> {
        or_unknown(self.try_meaning(source, position))
    }

    /// Like `meaning`, but the list is empty if the use only leads back to itself.
    fn try_meaning(&mut self, source: &ParsedSource, position: u32) -> Vec<Entity> {
        let key = Item::for_use(source, position);
        if let Some(entities) = self.meanings.get(&key) {
            return entities.clone();
        }
        let lookup = Lookup::Meaning(key);
        let entities = self.guarded(lookup, |resolver| resolver.look_up_use(source, position));
        if !entities.is_empty() {
            self.meanings.insert(key, entities.clone());
        }
        entities
    }

    fn look_up_use(&mut self, source: &ParsedSource, position: u32) -> Vec<Entity> {
        let name_use = source.facts.uses[position as usize];
        let Some(rules) = &source.facts.rules else {
            return vec![Entity::Unknown];
        };
        let query = NameQuery {
            name: &source.text_of(name_use.name),
            role: name_use.role,
            separates_fields_and_methods: rules.separates_fields_and_methods,
        };
        let offset = name_use.name.span.start;
        match name_use.receiver {
            Value::Unknown => vec![Entity::Unknown],
            // There is no receiver: `total()`, and not `cart.total()`.
            Value::Nothing => {
                let entities = self.look_up_bare_name(source, &query, offset);
                if entities.len() == 1 {
                    return entities;
                }
                // In TypeScript, one name may stand for both a type and a constant.
                query.keep_fitting_entities(entities)
            }
            receiver => self.look_up_member(source, receiver, &query, offset),
        }
    }

    fn look_up_member(
        &mut self,
        source: &ParsedSource,
        receiver: Value,
        query: &NameQuery,
        offset: u32,
    ) -> Vec<Entity> {
        // Rust's `Shape::Square { size }`.
        let fields = self.fields_of_variant(source, receiver, query);
        if !fields.is_empty() {
            return fields;
        }

        let mut types = self.type_of_value(source, receiver, offset);
        // Ruby's `cart.size = 1`.
        if source.family() == RUBY_FAMILY && query.role == Role::Write {
            let setters = self.setters_of(source, &types, query);
            if !definitions_in(&setters).is_empty() {
                return setters;
            }
        }
        // In `make().total()`, `make` may have overloads with different results.
        if is_result_of_call(source, receiver) {
            self.drop_results_without_member(source, &mut types, query);
        }
        self.member_of_any(source, &types, query)
    }

    /// Runs `step`, unless it is under way already: the result is then empty. Past the limits on depth
    /// and work, the result is unknown.
    fn guarded(
        &mut self,
        lookup: Lookup,
        step: impl FnOnce(&mut Self) -> Vec<Entity>,
    ) -> Vec<Entity> {
        if self.pending.len() >= MAX_DEPTH || !self.project.spend(1) {
            return vec![Entity::Unknown];
        }
        if !self.pending.insert(lookup.clone()) {
            return Vec::new();
        }
        let entities = step(self);
        self.pending.remove(&lookup);

        let mut distinct = Vec::new();
        for entity in entities {
            if distinct.len() == MAX_ENTITIES {
                distinct.push(Entity::Unknown);
                break;
            }
            if !distinct.contains(&entity) {
                distinct.push(entity);
            }
        }
        distinct
    }
}

/// A name to look up, and what its use says about the definitions that can fit.
struct NameQuery<'a> {
    name: &'a str,
    role: Role,
    separates_fields_and_methods: bool,
}

impl<'a> NameQuery<'a> {
    fn for_type(name: &'a str) -> Self {
        Self {
            name,
            role: Role::Type,
            separates_fields_and_methods: false,
        }
    }

    fn cannot_be_field(&self) -> bool {
        self.role == Role::Call && self.separates_fields_and_methods
    }

    /// Keeps those definitions of the name that fit the role. C's `struct stat` and `stat()` have one
    /// name, as do a field and a method in Java.
    fn keep_fitting(&self, mut definitions: Vec<Definition>) -> Vec<Definition> {
        // Drop what the role makes impossible.
        definitions.retain(|definition| {
            let kind = definition.symbol().kind;
            let is_called_field = self.cannot_be_field() && definition.is_plain_field();
            let is_value_as_type =
                self.role == Role::Type && (kind.is_callable() || kind.is_member());
            let is_called_module = self.cannot_be_field() && kind == SymbolKind::Module;
            !is_called_field
                && !is_called_module
                && !is_value_as_type
                && !definition.is_named_after_its_class()
        });

        // Prefer the kind that the role suggests.
        let is_preferred = |definition: &Definition| {
            let kind = definition.symbol().kind;
            match self.role {
                Role::Type => kind.is_type_or_module(),
                Role::Read | Role::Write if self.separates_fields_and_methods => kind.is_data(),
                Role::Call if self.separates_fields_and_methods => kind.is_callable(),
                Role::Call | Role::Read | Role::Write => !kind.is_type_or_module(),
                Role::Construct | Role::Import | Role::Unknown => true,
            }
        };
        if definitions.iter().any(is_preferred) {
            definitions.retain(is_preferred);
        }

        // Swift can call a field and read a method, so one is dropped only if the type has both.
        let (likely_kind, unlikely_kind) = match self.role {
            Role::Call => (SymbolKind::Method, SymbolKind::Field),
            Role::Read | Role::Write => (SymbolKind::Field, SymbolKind::Method),
            _ => return definitions,
        };
        if definitions
            .iter()
            .any(|definition| definition.symbol().kind == likely_kind)
        {
            definitions.retain(|definition| definition.symbol().kind != unlikely_kind);
        }
        definitions
    }

    /// Like `keep_fitting`, but also keeps the entities that are no definitions.
    fn keep_fitting_entities(&self, mut entities: Vec<Entity>) -> Vec<Entity> {
        let definitions = self.keep_fitting(definitions_in(&entities));
        entities.retain(|entity| {
            entity
                .as_definition()
                .is_none_or(|definition| definitions.contains(definition))
        });
        entities
    }
}

fn is_result_of_call(source: &ParsedSource, value: Value) -> bool {
    let Value::OfUse(position) = value else {
        return false;
    };
    source.facts.uses[position as usize].role == Role::Call
}

fn or_unknown(entities: Vec<Entity>) -> Vec<Entity> {
    if entities.is_empty() {
        return vec![Entity::Unknown];
    }
    entities
}

fn to_entities(definitions: Vec<Definition>) -> Vec<Entity> {
    definitions.into_iter().map(Entity::Definition).collect()
}

pub fn definitions_in(entities: &[Entity]) -> Vec<Definition> {
    entities
        .iter()
        .filter_map(Entity::as_definition)
        .cloned()
        .collect()
}
