//! Finds the type of a value, from what is declared or constructed. Nothing is inferred.

use guest::facts::{Role, Value};

use super::context_managers::is_bound_by_as;
use super::{
    Definition, Entity, GO_FAMILY, Item, JVM_FAMILY, Lookup, NameQuery, PHP_FAMILY, ParsedSource,
    Resolver, definitions_in, or_unknown,
};
use crate::symbol::SymbolKind;

/// The methods of the standard lists, maps and options that give one of their elements.
const ELEMENT_METHODS: [&str; 20] = [
    "at",
    "back",
    "expect",
    "first",
    "front",
    "get",
    "getFirst",
    "getLast",
    "getOrThrow",
    "get_mut",
    "last",
    "next",
    "orElseThrow",
    "peek",
    "poll",
    "pop",
    "single",
    "unwrap",
    "unwrap_or_default",
    "unwrap_or_else",
];
/// Their methods that give another collection of the same elements.
const COLLECTION_METHODS: [&str; 20] = [
    "as_deref",
    "as_mut",
    "as_ref",
    "clone",
    "cloned",
    "copy",
    "filter",
    "into_iter",
    "iter",
    "iter_mut",
    "iterator",
    "map_err",
    "ok",
    "ok_or",
    "ok_or_else",
    "rev",
    "slice",
    "stream",
    "take",
    "values",
];
/// The most definitions of one name whose types are looked at. Each may cost a parse.
const MAX_TYPED_DEFINITIONS: usize = 8;
/// The most types that count as the bases of one type, directly or not.
const MAX_SUPERTYPES: usize = 64;
const MAX_TYPE_ARGUMENT_BYTES: usize = 300;

impl Resolver {
    /// Returns what the target of an import is, as opposed to its type.
    pub(super) fn meaning_of_value(&mut self, source: &ParsedSource, value: Value) -> Vec<Entity> {
        let text = |position: u32| source.facts.texts[position as usize].as_str();
        match value {
            Value::OfUse(position) => self.try_meaning(source, position),
            Value::OfDefinition(position) => {
                super::to_entities(Vec::from_iter(source.symbol_for(position)))
            }
            Value::Module(name) => vec![self.project.find_module(source, text(name))],
            Value::DefaultOfModule(name) => {
                let module = self.project.find_module(source, text(name));
                let query = NameQuery {
                    name: "default",
                    role: Role::Import,
                    separates_fields_and_methods: false,
                };
                self.member_of(source, &module, &query)
            }
            Value::Package(name) => vec![Entity::Package(text(name).into())],
            Value::External => vec![Entity::External(String::new())],
            _ => vec![Entity::Unknown],
        }
    }

    /// Returns the types that a value at `offset` may have. The list is never empty.
    pub(super) fn type_of_value(
        &mut self,
        source: &ParsedSource,
        value: Value,
        offset: u32,
    ) -> Vec<Entity> {
        let types = match value {
            Value::OfUse(position) => self.type_of_use(source, position),
            Value::ElementOfUse(position) => self.element_of_use(source, position),
            Value::CollectionOfUse(position) => {
                vec![Entity::Collection(self.type_of_use(source, position))]
            }
            Value::OwnType => self.type_of_this_at(source, offset),
            Value::BaseType => {
                let mut bases = Vec::new();
                for own_type in definitions_in(&self.type_of_this_at(source, offset)) {
                    bases.extend(self.bases_of(&own_type));
                }
                bases
            }
            // This is a type's own name, as in `typedef struct point {…} point_t`.
            Value::OfDefinition(_) => {
                let mut entities = self.meaning_of_value(source, value);
                entities.retain(|entity| {
                    entity
                        .as_definition()
                        .is_some_and(|found| found.symbol().kind.is_type_or_module())
                });
                entities
            }
            _ => self.meaning_of_value(source, value),
        };
        or_unknown(types)
    }

    fn element_of_use(&mut self, source: &ParsedSource, position: u32) -> Vec<Entity> {
        // Rust's pattern `Shape::Square(size)` unwraps the value that the variant holds.
        if source.facts.uses[position as usize].role == Role::Read
            && let [Entity::Definition(variant)] = &self.try_meaning(source, position)[..]
            && variant.symbol().kind == SymbolKind::Variant
        {
            let lookup = Lookup::PayloadOfVariant(Item::for_symbol(variant));
            return self.guarded(lookup, |resolver| resolver.declared_type_of(variant));
        }

        let mut elements = Vec::new();
        for collection in self.type_of_use(source, position) {
            match collection {
                Entity::Collection(types) => elements.extend(types),
                // Go's `type Orders []Order` is a type of its own, and a list too.
                Entity::Definition(definition) if definition.symbol().kind == SymbolKind::Type => {
                    match &self.declared_type_of(&definition)[..] {
                        [Entity::Collection(types)] => elements.extend_from_slice(types),
                        _ => elements.push(Entity::Unknown),
                    }
                }
                _ => elements.push(Entity::Unknown),
            }
        }
        elements
    }

    fn declared_type_of(&mut self, definition: &Definition) -> Vec<Entity> {
        let Some(source) = self.project.source(&definition.file) else {
            return vec![Entity::Unknown];
        };
        let symbol = definition.symbol();
        self.type_of_value(&source, source.declared_type(symbol), symbol.name_offset)
    }

    fn type_of_use(&mut self, source: &ParsedSource, position: u32) -> Vec<Entity> {
        let lookup = Lookup::TypeOfUse(Item::for_use(source, position));
        let types = self.guarded(lookup, |resolver| {
            let name_use = source.facts.uses[position as usize];
            let mut receiver_types = Vec::new();
            if !matches!(name_use.receiver, Value::Unknown | Value::Nothing) {
                receiver_types =
                    resolver.type_of_value(source, name_use.receiver, name_use.name.span.start);
            }
            let name = source.text_of(name_use.name);
            if let [Entity::Collection(elements)] = &receiver_types[..] {
                return type_of_collection_method(&name, elements);
            }
            // Rust derives `clone`, so no symbol defines it.
            if name == "clone"
                && name_use.role == Role::Call
                && !definitions_in(&receiver_types).is_empty()
            {
                return receiver_types;
            }

            let mut entities = resolver.meaning(source, position);
            drop_bodies_of_overloads(&mut entities);
            // Of the two things that `require` may give, only the default export can be called.
            if matches!(name_use.role, Role::Call | Role::Construct) {
                entities.retain(|entity| !matches!(entity, Entity::Module(_)));
            }
            let needs_parsing = definitions_in(&entities)
                .iter()
                .any(|found| !found.symbol().kind.is_type_or_module());
            if needs_parsing && entities.len() > MAX_TYPED_DEFINITIONS {
                entities.truncate(MAX_TYPED_DEFINITIONS);
                entities.push(Entity::Unknown);
            }
            let mut types = Vec::new();
            for entity in entities {
                if resolver.may_change_type(source, &name, &entity) {
                    types.push(Entity::Unknown);
                }
                types.extend(resolver.type_of_entity(source, position, entity, &receiver_types));
            }
            types
        });
        or_unknown(types)
    }

    /// Returns the type of the use at `position`, given that it means `entity`.
    fn type_of_entity(
        &mut self,
        source: &ParsedSource,
        position: u32,
        entity: Entity,
        receiver_types: &[Entity],
    ) -> Vec<Entity> {
        let name_use = source.facts.uses[position as usize];
        let is_called = matches!(name_use.role, Role::Call | Role::Construct);
        let Some(rules) = &source.facts.rules else {
            return vec![Entity::Unknown];
        };
        match entity {
            Entity::Definition(definition) => {
                let kind = definition.symbol().kind;
                // In Python, a method that is read and not called is a property.
                let may_be_property =
                    kind == SymbolKind::Method && !rules.separates_fields_and_methods;
                let is_value_or_result = if kind.is_callable()
                    || kind == SymbolKind::Macro && is_called
                {
                    is_called || may_be_property
                } else {
                    !is_called || !definition.is_plain_field() && rules.separates_fields_and_methods
                };
                if kind.is_type_or_module() || kind == SymbolKind::Variant || is_value_or_result {
                    return self.type_of_definition(&definition, receiver_types);
                }
                // A function as a value stands for its result, so that `const make = makeCart; make()` is a cart.
                forget_external(self.type_of_definition(&definition, receiver_types))
            }
            Entity::Local(file, binding) if file == source.file => {
                let binding = source.facts.bindings[binding as usize];
                let offset = binding.name.span.start;
                let mut types = self.type_of_value(source, binding.value, offset);
                if is_bound_by_as(source, offset) {
                    types = self.enter_context_managers(types);
                }
                if is_called {
                    return forget_external(types);
                }
                types
            }
            Entity::External(_) | Entity::Package(_) => {
                let name = source.text_of(name_use.name).into_owned();
                let is_type = matches!(name_use.role, Role::Type | Role::Construct | Role::Import);
                let is_qualifier = name_use.role != Role::Call
                    && matches!(name_use.receiver, Value::Nothing | Value::Package(_));
                // PHP takes `cart` for the class `Cart`.
                let may_be_in_other_case =
                    rules.family == PHP_FAMILY && is_type && name.starts_with(char::is_lowercase);
                match entity {
                    _ if may_be_in_other_case => vec![Entity::Unknown],
                    Entity::Package(_)
                        if !is_called && !self.is_value(source, name_use.receiver) =>
                    {
                        vec![entity]
                    }
                    // A function of a module such as `github.com/samber/lo` may return what it is given.
                    Entity::External(module)
                        if name_use.role == Role::Call && module.contains('.') =>
                    {
                        vec![Entity::Unknown]
                    }
                    // Without its name, the type is not taken for a possible interface.
                    _ if rules.family == GO_FAMILY
                        && !is_qualifier
                        && !may_name_go_interface(source, position) =>
                    {
                        vec![Entity::External(String::new())]
                    }
                    _ if is_type || is_qualifier || !rules.has_generic_results => {
                        let mut types = vec![Entity::External(name)];
                        types.extend(self.wrapped_types(source, position));
                        types
                    }
                    _ => vec![Entity::Unknown],
                }
            }
            Entity::Module(_) if !is_called => vec![entity],
            _ => vec![Entity::Unknown],
        }
    }

    /// Returns the project's types among the arguments of a library's type, as in `Data<App>` or `Mapped[User]`.
    fn wrapped_types(&mut self, source: &ParsedSource, position: u32) -> Option<Entity> {
        // In Java, Kotlin and Go, a generic type cannot forward to the members of its argument.
        if matches!(source.family(), JVM_FAMILY | GO_FAMILY) {
            return None;
        }
        let start = source.facts.uses[position as usize].name.span.end;
        let end = start + end_of_type_arguments(&source.text[start as usize..])? as u32;
        let mut types = Vec::new();
        for (argument, argument_position) in source.facts.uses.iter().zip(0..) {
            if (start..end).contains(&argument.name.span.start) {
                types.extend(definitions_in(&self.type_of_use(source, argument_position)));
            }
        }
        if types.is_empty() {
            return None;
        }
        Some(Entity::Wrapped(types))
    }

    /// Returns the type that a definition is, has or returns. `receiver_types` are those of the use's receiver.
    pub(super) fn type_of_definition(
        &mut self,
        definition: &Definition,
        receiver_types: &[Entity],
    ) -> Vec<Entity> {
        let symbol = definition.symbol();
        match symbol.kind {
            SymbolKind::Variant | SymbolKind::Constructor => {
                return super::to_entities(self.owners_of(definition));
            }
            // A type that renames another has that type's members, and perhaps some of its own.
            SymbolKind::Type => {}
            kind if kind.is_type_or_module() => {
                return vec![Entity::Definition(definition.clone())];
            }
            _ => {}
        }

        let Some(source) = self.project.source(&definition.file) else {
            return vec![Entity::Unknown];
        };
        let declared = source.declared_type(symbol);
        if symbol.kind == SymbolKind::Type {
            let is_undeclared = matches!(declared, Value::Unknown | Value::Expression);
            if is_undeclared || self.has_methods_elsewhere(&source) {
                return vec![Entity::Definition(definition.clone())];
            }
        }
        // An object literal is its own type.
        if symbol.kind.is_data() && matches!(declared, Value::Unknown) && definition.has_children()
        {
            return vec![Entity::Definition(definition.clone())];
        }
        // A method that returns `Self` returns the type that it was called on, which may be a subtype.
        if matches!(declared, Value::OwnType) && !receiver_types.is_empty() {
            return receiver_types.to_vec();
        }
        self.type_of_value(&source, declared, symbol.name_offset)
    }

    /// Returns whether a type that renames another is a type of its own, as Go's `type Stack []int` is.
    fn has_methods_elsewhere(&self, source: &ParsedSource) -> bool {
        source
            .facts
            .rules
            .as_ref()
            .is_some_and(|rules| rules.has_structural_interfaces && rules.sees_package)
    }

    fn type_of_this_at(&mut self, source: &ParsedSource, offset: u32) -> Vec<Entity> {
        let has_implicit_this = source
            .facts
            .rules
            .as_ref()
            .is_some_and(|rules| rules.has_implicit_this);
        for container in source.file.definitions_around(offset) {
            let kind = container.symbol().kind;
            // A module in Ruby has methods too.
            if kind.has_members()
                || container.has_owner_in_name()
                || (has_implicit_this && kind == SymbolKind::Module)
            {
                return self.type_of_this_in(source, &container);
            }
        }
        Vec::new()
    }

    /// Returns the type of `this` in a type, in a block that extends a type, or in a function that spells out
    /// its type.
    pub(super) fn type_of_this_in(
        &mut self,
        source: &ParsedSource,
        container: &Definition,
    ) -> Vec<Entity> {
        let symbol = container.symbol();
        if container.has_owner_in_name() {
            let query = NameQuery::for_type(container.owner_name().unwrap_or_default());
            // The lookup starts outside the function, which would otherwise ask for its own type again.
            let before = symbol.whole.start.saturating_sub(1);
            let lookup = Lookup::TypeOfThis(Item::for_symbol(container));
            return self.guarded(lookup, |resolver| {
                resolver.look_up_bare_name(source, &query, before)
            });
        }
        if symbol.kind.extends_type() {
            let uses = &source.facts.uses;
            return match uses
                .iter()
                .position(|name_use| name_use.name.span.start == symbol.name_offset)
            {
                Some(position) => self.type_of_use(source, position as u32),
                None => vec![Entity::Unknown],
            };
        }

        let mut parts = vec![Entity::Definition(container.clone())];
        let may_have_other_parts = source
            .facts
            .rules
            .as_ref()
            .is_some_and(|rules| rules.sees_package && rules.has_implicit_this);
        if may_have_other_parts && let Some(namespace) = container.namespace() {
            let query = NameQuery::for_type(container.name());
            for part in definitions_in(&self.member_of_package(source, &namespace, &query)) {
                if part != *container {
                    parts.push(Entity::Definition(part));
                }
            }
        }
        parts
    }

    /// Returns the types that a definition is a member of.
    pub fn owners_of(&mut self, member: &Definition) -> Vec<Definition> {
        let container = match member.parent() {
            _ if member.has_owner_in_name() => member.clone(),
            Some(parent) if parent.symbol().kind.extends_type() => parent,
            Some(parent) if parent.symbol().kind.has_members() => return vec![parent],
            _ => return Vec::new(),
        };

        // If the project has only one type of the name, the file need not be parsed.
        let name = member.owner_name().unwrap_or_default();
        let mut types = self.project.definitions(name).unwrap_or_default().to_vec();
        types.retain(|found| {
            found.symbol().kind.is_type_or_module()
                && found.file.stored.family == member.file.stored.family
        });
        if types.len() <= 1 {
            return types;
        }
        match self.project.source(&member.file) {
            Some(source) => definitions_in(&self.type_of_this_in(&source, &container)),
            None => Vec::new(),
        }
    }

    /// Returns what a type extends, implements or embeds, or what an `impl` block implements.
    pub fn bases_of(&mut self, definition: &Definition) -> Vec<Entity> {
        let Some(source) = self.project.source(&definition.file) else {
            return vec![Entity::Unknown];
        };
        let symbol = definition.symbol();
        let mut bases = Vec::new();
        for base in source.declared_bases(symbol) {
            bases.extend(self.type_of_value(&source, base, symbol.name_offset));
        }
        bases
    }

    /// Returns the bases of a type, and their bases in turn.
    pub fn supertypes_of(&mut self, definition: &Definition) -> Vec<Entity> {
        let mut supertypes = self.bases_of(definition);
        let mut next = 0;
        while next < supertypes.len().min(MAX_SUPERTYPES) {
            if let Entity::Definition(base) = supertypes[next].clone() {
                for further_base in self.bases_of(&base) {
                    if !supertypes.contains(&further_base) {
                        supertypes.push(further_base);
                    }
                }
            }
            next += 1;
        }
        supertypes
    }
}

/// Keeps the declarations of a function that has several in its own file. In TypeScript these are its
/// overloads, and the signature of its body cannot be called.
fn drop_bodies_of_overloads(entities: &mut Vec<Entity>) {
    let mut declarations = definitions_in(entities);
    declarations.retain(|definition| {
        definition.symbol().is_declaration && definition.symbol().kind == SymbolKind::Function
    });
    entities.retain(|entity| {
        let Some(body) = entity.as_definition() else {
            return true;
        };
        body.symbol().is_declaration
            || !declarations
                .iter()
                .any(|declaration| declaration.file == body.file)
    });
}

/// Returns whether a use is a type that is written as `io.Closer`, and so may be an interface. A pointer such
/// as `*http.Request` never is one.
fn may_name_go_interface(source: &ParsedSource, position: u32) -> bool {
    let name_use = source.facts.uses[position as usize];
    let mut start = name_use.name.span.start;
    if let Value::OfUse(package) = name_use.receiver {
        start = source.facts.uses[package as usize].name.span.start;
    }
    name_use.role == Role::Type && !source.text[..start as usize].ends_with(b"*")
}

/// `text` is what follows a type's name. If it starts with type arguments, as `<App>` or `[User]`, this
/// returns the offset of their closing bracket.
fn end_of_type_arguments(text: &[u8]) -> Option<usize> {
    let mut depth = 0;
    for (offset, byte) in text.iter().take(MAX_TYPE_ARGUMENT_BYTES).enumerate() {
        match byte {
            b'<' | b'[' => depth += 1,
            b'>' | b']' if depth == 1 => return Some(offset),
            b'>' | b']' => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return None;
        }
    }
    None
}

/// A variable whose type is a library's, such as `Callable`, may return anything when it is called.
fn forget_external(mut types: Vec<Entity>) -> Vec<Entity> {
    for entity in &mut types {
        if matches!(entity, Entity::External(_) | Entity::Package(_)) {
            *entity = Entity::Unknown;
        }
    }
    types
}

fn type_of_collection_method(name: &str, elements: &[Entity]) -> Vec<Entity> {
    if ELEMENT_METHODS.contains(&name) {
        return elements.to_vec();
    }
    if COLLECTION_METHODS.contains(&name) {
        return vec![Entity::Collection(elements.to_vec())];
    }
    vec![Entity::Unknown]
}
