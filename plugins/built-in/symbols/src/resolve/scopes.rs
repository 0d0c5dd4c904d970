//! Looks up a name that has no receiver: in the scopes around it, in its file, and in its package.

use std::rc::Rc;

use guest::facts::{ImportClause, NameRules, Role, Span, Value};
use guest::paths;

use super::file::{join_names, namespace_name};
use super::{
    C_FAMILY, Definition, Entity, File, JVM_FAMILY, NameQuery, PYTHON_FAMILY, ParsedSource,
    RUST_FAMILY, Resolver, to_entities,
};
use crate::parsed_file;
use crate::symbol::SymbolKind;

/// A shorter name that nothing defines is taken for a type parameter, and not for a library's type.
const MIN_EXTERNAL_NAME_LENGTH: usize = 3;

/// The bindings and imports of a name that share the innermost scope around a use.
#[derive(Default)]
struct LocalNames {
    scope: Option<Span>,
    bindings: Vec<u32>,
    imports: Vec<ImportClause>,
}

impl LocalNames {
    /// Returns whether a name with this scope belongs to the innermost names so far. Forgets those of
    /// any scope around it.
    fn enter(&mut self, scope: Span) -> bool {
        let length = |span: Span| span.end - span.start;
        match self.scope {
            Some(innermost) if length(innermost) < length(scope) => return false,
            Some(innermost) if length(innermost) == length(scope) => return true,
            _ => {}
        }
        *self = Self::default();
        self.scope = Some(scope);
        true
    }

    /// Returns whether these are the names of a block or a lambda, which need not be in any definition.
    fn hides_top_level(&self) -> bool {
        self.scope.is_some_and(|scope| scope.start > 0)
            && (!self.bindings.is_empty() || self.has_definition())
    }

    fn has_definition(&self) -> bool {
        self.imports
            .iter()
            .any(|import| matches!(import.target, Value::OfDefinition(_)))
    }

    fn is_inside(&self, definition: &Definition) -> bool {
        let whole = &definition.symbol().whole;
        // An import's scope is the whole file, which a file's only definition may fill too.
        self.scope.is_some_and(|scope| {
            scope.start >= whole.start && (scope.start > 0 || self.imports.is_empty())
        })
    }
}

impl Resolver {
    pub(super) fn look_up_bare_name(
        &mut self,
        source: &ParsedSource,
        query: &NameQuery,
        offset: u32,
    ) -> Vec<Entity> {
        let Some(rules) = &source.facts.rules else {
            return vec![Entity::Unknown];
        };
        let local_names = find_local_names(source, rules, query, offset);
        let around = source.file.definitions_around(offset);
        let mut in_anonymous_classes = Vec::new();
        let mut is_in_doubt = false;
        let mut is_in_function = false;
        for container in &around {
            if local_names.is_inside(container) {
                return self.meaning_of_local_names(source, &local_names);
            }
            let symbol = container.symbol();
            // A decorator, a base class or a parameter's type is looked up outside the definition.
            if offset < symbol.signature.end && !container.has_owner_in_name() {
                continue;
            }
            let found = self.look_up_in_container(source, rules, container, query);
            // The members of an anonymous class are children of the method around it, though the rest of that
            // method cannot see them.
            let is_in_anonymous_class = rules.has_implicit_this
                && (symbol.kind.is_callable() || symbol.kind.is_data())
                && !container.has_owner_in_name()
                && super::definitions_in(&found)
                    .iter()
                    .all(|member| member.symbol().kind.is_member());
            if is_in_anonymous_class {
                in_anonymous_classes.extend(found);
            } else if !found.is_empty() {
                let mut found = [in_anonymous_classes, found].concat();
                if may_mean_outer_member(&around, container, &found, query) {
                    found.push(Entity::Unknown);
                }
                return found;
            }
            // In Python, the body of a class sees the class's members, though its methods do not.
            let may_be_member = !is_in_function && !rules.sees_package && query.role != Role::Type;
            is_in_doubt |= may_be_member
                && symbol.kind == SymbolKind::Class
                && !container.children_named(query.name).is_empty();
            is_in_function |= symbol.kind.is_callable();
        }

        let mut found = self.meaning_of_local_names(source, &local_names);
        if local_names.hides_top_level() {
            return found;
        }
        found.extend(self.look_up_in_file(source, rules, query, &around));
        if found.is_empty() {
            found = self.look_up_in_other_files(source, rules, query, offset, &around);
        } else if rules.family == PYTHON_FAMILY
            || (rules.family == JVM_FAMILY && query.role == Role::Call)
        {
            // Python's `from settings import *` may replace the name, and a wildcard on the JVM may add overloads.
            let imported = self.look_up_in_glob_imports(source, rules, query, offset);
            is_in_doubt |= super::definitions_in(&imported)
                .into_iter()
                .any(|other| !found.contains(&Entity::Definition(other)));
        } else if rules.family == C_FAMILY {
            is_in_doubt |= super::definitions_in(&found)
                .iter()
                .any(|own| is_conditional_fallback(source, own));
        }
        found.append(&mut in_anonymous_classes);
        if is_in_doubt {
            found.push(Entity::Unknown);
        }
        found
    }

    fn meaning_of_local_names(&mut self, source: &ParsedSource, names: &LocalNames) -> Vec<Entity> {
        let mut entities = Vec::new();
        for &position in &names.bindings {
            // A function in a block is a symbol, and also a binding that gives it its scope.
            let offset = source.facts.bindings[position as usize].name.span.start;
            match source.symbol_at(offset) {
                Some(definition) => entities.push(Entity::Definition(definition)),
                None => entities.push(Entity::Local(source.file.clone(), position)),
            }
        }
        // `require` gives a name both a module and its default export, which most modules lack.
        let mut imported = Vec::new();
        for import in &names.imports {
            imported.extend(self.meaning_of_value(source, import.target));
        }
        if imported.is_empty() && !names.imports.is_empty() {
            imported.push(Entity::Unknown);
        }
        entities.append(&mut imported);
        entities
    }

    /// Returns the definitions of the name that code inside `container` sees there.
    fn look_up_in_container(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        container: &Definition,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let kind = container.symbol().kind;
        let mut found = Vec::new();
        let is_package = kind == SymbolKind::Namespace && rules.sees_package;
        if !kind.has_members() && !is_package {
            let mut children = container.children_named(query.name);
            // The methods of an object literal are its members, and no variables. Those of an anonymous
            // class are in scope where `this` is implicit.
            children.retain(|child| rules.has_implicit_this || !child.symbol().kind.is_member());
            children.retain(|child| source.block_of(child.symbol()).is_none());
            found = query.keep_fitting(children);
        }

        let has_this =
            kind.has_members() || kind == SymbolKind::Module || container.has_owner_in_name();
        if found.is_empty() && rules.has_implicit_this && has_this {
            for own_type in super::definitions_in(&self.type_of_this_in(source, container)) {
                found.extend(super::definitions_in(
                    &self.member_of_definition(&own_type, query),
                ));
            }
        }
        to_entities(found)
    }

    /// Returns the file's own top-level definitions of the name. If they only declare it, or are parts of a
    /// class that other files may add to, returns those of the whole package.
    fn look_up_in_file(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        query: &NameQuery,
        around: &[Definition],
    ) -> Vec<Entity> {
        let current = current_namespace(source, around);
        let mut own = source.file.definitions_of(query.name);
        own.retain(|definition| {
            !needs_qualifier(definition, rules)
                && source.block_of(definition.symbol()).is_none()
                && definition
                    .namespace()
                    .is_some_and(|namespace| encloses(&namespace, &current))
        });
        let mut own = query.keep_fitting(own);
        keep_innermost_namespace(&mut own);

        let is_incomplete = |definition: &Definition| {
            let symbol = definition.symbol();
            let may_have_other_parts = rules.has_implicit_this && symbol.kind.is_type_or_module();
            !symbol.is_private && (symbol.is_declaration || may_have_other_parts)
        };
        if rules.sees_package
            && own.iter().all(is_incomplete)
            && let Some(namespace) = own.first().and_then(Definition::namespace)
        {
            let in_package = self.member_of_package(source, &namespace, query);
            own.extend(super::definitions_in(&in_package));
        }
        to_entities(own)
    }

    fn look_up_in_other_files(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        query: &NameQuery,
        offset: u32,
        around: &[Definition],
    ) -> Vec<Entity> {
        let Some(all_definitions) = self.project.definitions(query.name) else {
            return vec![Entity::Unknown];
        };
        let current = current_namespace(source, around);
        let mut visible = Vec::new();
        if rules.sees_package {
            for definition in all_definitions.iter() {
                let is_in_reach = definition
                    .namespace()
                    .is_some_and(|namespace| encloses(&namespace, &current));
                if is_in_reach
                    && !needs_qualifier(definition, rules)
                    && is_visible_from(definition, source)
                {
                    visible.push(definition.clone());
                }
            }
            visible = query.keep_fitting(visible);
            keep_innermost_namespace(&mut visible);
            prefer_own_project(&mut visible, &source.file);
        }

        // The file's own package comes before what it imports, and that before the packages around it.
        let is_in_own_package =
            visible.first().and_then(Definition::namespace).as_ref() == Some(&current);
        if !is_in_own_package {
            let imported = self.look_up_in_glob_imports(source, rules, query, offset);
            if !imported.is_empty() {
                return imported;
            }
        }
        if !visible.is_empty() {
            return self.choose_among_headers(source, rules, visible);
        }

        // In Rust, the name of a crate needs no import. Where a variable may hold a module, it does.
        if !rules.sees_package && rules.separates_fields_and_methods && query.role != Role::Call {
            let module = self.project.find_module(source, query.name);
            if module != Entity::Unknown {
                return vec![module];
            }
        }
        // Nor can a type of another module be named without an import. A file with no imports at all may
        // be part of another, by `include!`.
        let needs_import = rules.family == RUST_FAMILY
            && query.role == Role::Type
            && !source.facts.imports.is_empty();
        if needs_import
            && looks_like_external_type(query)
            && self.knows_all_glob_imports(source)
            && !is_in_macro(around)
        {
            return vec![Entity::External(query.name.into())];
        }
        let is_defined = all_definitions.iter().any(|definition| {
            let symbol = definition.symbol();
            if matches!(query.role, Role::Type | Role::Construct) {
                let is_private_value = symbol.is_private && !symbol.kind.is_type_or_module();
                return !symbol.kind.is_member() && !is_private_value;
            }
            // A member may be inherited from a base that the rules have not found.
            rules.has_implicit_this || !symbol.kind.is_member()
        });
        if !is_defined && looks_like_external_type(query) {
            let mut entities = vec![Entity::External(query.name.into())];
            if rules.sees_package && rules.has_implicit_this {
                entities.extend(possible_namespaces(&current, query.name));
            }
            return entities;
        }
        vec![Entity::Unknown]
    }

    /// Looks in what the file imports everything from.
    fn look_up_in_glob_imports(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        query: &NameQuery,
        offset: u32,
    ) -> Vec<Entity> {
        let mut found = Vec::new();
        for import in &source.facts.imports {
            // All that an `#include` declares is in the package anyway.
            let is_include = rules.family == C_FAMILY && matches!(import.target, Value::Module(_));
            if import.local.is_none() && import.scope.contains(offset) && !is_include {
                found.extend(self.member_of_glob_import(source, import, query));
            }
        }
        if found.is_empty() && rules.sees_package {
            found = self.look_up_in_global_imports(source, query);
        }
        found
    }

    /// Looks in what the nearest files import for their whole assembly.
    fn look_up_in_global_imports(
        &mut self,
        source: &ParsedSource,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let mut files = self.project.files_with_global_imports();
        let nearness = |file: &File| paths::shared_folder_count(file.path(), source.file.path());
        let nearest = files.iter().map(|file| nearness(file)).max();
        files.retain(|file| Some(nearness(file)) == nearest);

        let mut found = Vec::new();
        for file in &files {
            let Some(importer) = self.project.source(file) else {
                continue;
            };
            for import in &importer.facts.imports {
                if importer.language == source.language
                    && parsed_file::is_global_import(&importer.facts, import)
                {
                    found.extend(self.member_of_glob_import(&importer, import, query));
                }
            }
        }

        // A file in another folder may belong to another assembly.
        let is_above = |file: &Rc<File>| {
            let folder = file
                .path()
                .rsplit_once('/')
                .map_or("", |(folder, _name)| folder);
            paths::is_within(source.file.path(), folder)
        };
        if !found.is_empty() && !files.iter().all(is_above) {
            found.push(Entity::Unknown);
        }
        found
    }

    /// Returns whether each module that the file imports everything from is known.
    fn knows_all_glob_imports(&mut self, source: &ParsedSource) -> bool {
        for import in &source.facts.imports {
            if import.local.is_none() {
                let imported = super::or_unknown(self.meaning_of_value(source, import.target));
                if imported.contains(&Entity::Unknown) {
                    return false;
                }
            }
        }
        true
    }

    /// Chooses among types of one name in several files, as C's headers have them for each platform or
    /// driver: those that the file includes, or else those in the nearest folder.
    fn choose_among_headers(
        &mut self,
        source: &ParsedSource,
        rules: &NameRules,
        mut definitions: Vec<Definition>,
    ) -> Vec<Entity> {
        let is_rival = |definition: &Definition| {
            definition.symbol().kind.is_type_or_module() && definition.file != definitions[0].file
        };
        // Where `this` is implicit, these are the parts of one class.
        if rules.has_implicit_this || !definitions.iter().any(is_rival) {
            return to_entities(definitions);
        }

        let mut included = Vec::new();
        for import in &source.facts.imports {
            for entity in self.meaning_of_value(source, import.target) {
                if let Entity::Module(paths) = entity {
                    included.extend_from_slice(&paths);
                }
            }
        }
        let closeness = |definition: &Definition| {
            let path = definition.file.path();
            let is_included = included.iter().any(|included| included == path);
            (
                is_included,
                paths::shared_folder_count(path, source.file.path()),
            )
        };
        let best = definitions.iter().map(closeness).max().unwrap_or_default();
        let rival_count = definitions.len();
        definitions.retain(|definition| closeness(definition) == best);

        let (is_included, _) = best;
        let is_guess = !is_included && definitions.len() < rival_count;
        let mut entities = to_entities(definitions);
        if is_guess {
            entities.push(Entity::Unknown);
        }
        entities
    }
}

fn find_local_names(
    source: &ParsedSource,
    rules: &NameRules,
    query: &NameQuery,
    offset: u32,
) -> LocalNames {
    // `struct inode` is not hidden by a variable `inode`, nor Java's `size()` by a variable `size`. A
    // binding that is a type is a type parameter, and has a capital.
    let is_no_variable = match query.role {
        Role::Type => query.name.starts_with(char::is_lowercase),
        Role::Call => rules.separates_fields_and_methods && rules.has_implicit_this,
        _ => false,
    };

    let mut names = LocalNames::default();
    for (binding, position) in source.facts.bindings.iter().zip(0..) {
        if binding.name.span.start == offset {
            return LocalNames {
                scope: Some(binding.name.span),
                bindings: vec![position],
                imports: Vec::new(),
            };
        }
        let applies = !is_no_variable
            && binding.scope.contains(offset)
            && source.is_named(binding.name, query.name);
        if applies && names.enter(binding.scope) {
            names.bindings.push(position);
        }
    }
    for import in &source.facts.imports {
        let Some(local) = import.local else {
            continue;
        };
        let is_own_name = local.span.start == offset && !import.scope.range().is_empty();
        let is_in_scope = is_own_name || import.scope.contains(offset);
        if is_in_scope && source.is_named(local, query.name) && names.enter(import.scope) {
            names.imports.push(*import);
        }
    }
    names
}

/// Returns whether `container` only inherits the name, while a type around it has the name too. The
/// inherited member may be private, and so not be the one that is meant.
fn may_mean_outer_member(
    around: &[Definition],
    container: &Definition,
    inherited: &[Entity],
    query: &NameQuery,
) -> bool {
    if !container.symbol().kind.has_members() || !container.children_named(query.name).is_empty() {
        return false;
    }
    for outer in around.iter().skip_while(|other| *other != container) {
        let members = to_entities(outer.children_named(query.name));
        if members.iter().any(|member| !inherited.contains(member)) {
            return true;
        }
    }
    false
}

/// Returns whether a C file defines a function or macro for itself inside an `#if`. Otherwise, the
/// file's calls may mean another file's function.
fn is_conditional_fallback(source: &ParsedSource, definition: &Definition) -> bool {
    let symbol = definition.symbol();
    if !symbol.is_private || !matches!(symbol.kind, SymbolKind::Function | SymbolKind::Macro) {
        return false;
    }
    let before = &source.text[..symbol.name_offset as usize];
    let mut depth = 0;
    for hash in memchr::memchr_iter(b'#', before) {
        let directive = before[hash + 1..].trim_ascii_start();
        if directive.starts_with(b"if") {
            depth += 1;
        } else if directive.starts_with(b"endif") {
            depth -= 1;
        }
    }
    depth > 0
}

/// Returns whether the code inside the definitions `around` is a macro's body. Its names are looked up
/// where the macro is called.
pub(super) fn is_in_macro(around: &[Definition]) -> bool {
    around
        .iter()
        .any(|definition| definition.symbol().kind == SymbolKind::Macro)
}

/// Returns whether a bare name cannot mean this definition, though it has no function or class around it.
fn needs_qualifier(definition: &Definition, rules: &NameRules) -> bool {
    match definition.symbol().kind {
        SymbolKind::Variant => rules.family != C_FAMILY,
        SymbolKind::Method => !rules.has_implicit_this,
        _ => false,
    }
}

/// Returns the package or namespace of the code inside the definitions `around`.
fn current_namespace(source: &ParsedSource, around: &[Definition]) -> String {
    let mut namespaces = around.to_vec();
    namespaces.retain(|definition| definition.symbol().kind == SymbolKind::Namespace);
    namespace_name(&source.file, &namespaces)
}

/// Returns the namespaces that `name` may be when it is written in the namespace `current`. No symbol defines
/// the `Shop` of `namespace Shop.Orders`.
fn possible_namespaces(current: &str, name: &str) -> Vec<Entity> {
    let mut outer = current;
    let mut namespaces = vec![Entity::Package(join_names(outer, name))];
    while !outer.is_empty() {
        outer = outer.rsplit_once('.').map_or("", |(rest, _last)| rest);
        namespaces.push(Entity::Package(join_names(outer, name)));
    }
    namespaces
}

/// Returns whether `outer` is the namespace `inner`, or one around it.
fn encloses(outer: &str, inner: &str) -> bool {
    match inner.strip_prefix(outer) {
        Some(rest) => outer.is_empty() || rest.is_empty() || rest.starts_with('.'),
        None => false,
    }
}

/// Of definitions in namespaces that enclose each other, keeps those in the innermost.
fn keep_innermost_namespace(definitions: &mut Vec<Definition>) {
    let depth = |definition: &Definition| definition.namespace().map(|namespace| namespace.len());
    let innermost = definitions.iter().map(depth).max().flatten();
    definitions.retain(|definition| depth(definition) == innermost);
}

/// Drops the definitions in other repositories, unless that of `file` has only declarations, or nothing.
pub(super) fn prefer_own_project(definitions: &mut Vec<Definition>, file: &File) {
    let is_own = |definition: &Definition| definition.file.project_folder == file.project_folder;
    let has_own_body = definitions
        .iter()
        .any(|definition| is_own(definition) && !definition.symbol().is_declaration);
    if has_own_body {
        definitions.retain(is_own);
    }
}

pub(super) fn is_visible_from(definition: &Definition, source: &ParsedSource) -> bool {
    let Some(rules) = &source.facts.rules else {
        return false;
    };
    let is_in_reach = !definition.symbol().is_private || definition.file == source.file;
    is_in_reach && definition.file.stored.family == rules.family
}

/// Returns whether a name that the project does not define is a library's type, such as `String`.
fn looks_like_external_type(query: &NameQuery) -> bool {
    let name = query.name;
    let is_capitalized = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let is_type = matches!(query.role, Role::Type | Role::Construct) || is_capitalized;
    let may_be_type_parameter =
        name.len() < MIN_EXTERNAL_NAME_LENGTH && name.starts_with(char::is_uppercase);
    is_type && !may_be_type_parameter
}
