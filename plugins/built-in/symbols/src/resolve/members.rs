//! Looks up a name in a type, a module or a package.
//!
//! A function here returns an empty list if the name is not there.

use std::rc::Rc;

use guest::facts::{ImportClause, Role, Value};

use super::file::join_names;
use super::scopes::is_visible_from;
use super::{
    C_FAMILY, Definition, Entity, File, GO_FAMILY, Item, Lookup, NameQuery, ParsedSource,
    RUST_FAMILY, Resolver, SWIFT_FAMILY, definitions_in, to_entities,
};
use crate::symbol::SymbolKind;

/// Kotlin's name for the object that holds a class's static members.
const COMPANION: &str = "Companion";

impl Resolver {
    /// Returns what the name means in a value that may have any of these types. `source` has the use.
    pub(super) fn member_of_any(
        &mut self,
        source: &ParsedSource,
        types: &[Entity],
        query: &NameQuery,
    ) -> Vec<Entity> {
        let mut found = Vec::new();
        let mut names_with_member = Vec::new();
        let mut names_without_member = Vec::new();
        for receiver in types {
            let members = self.member_of(source, receiver, query);
            let name = receiver.as_definition().map(Definition::name);
            // A module that has put a value in `module.exports` has no members beside that value's.
            if members.is_empty() && matches!(receiver, Entity::Module(_)) {
                continue;
            }
            if members.is_empty() {
                names_without_member.push(name);
            } else {
                names_with_member.push(name);
            }
            found.extend(members);
        }
        // Types of one name are the parts of one class, so it is enough if one of them has the member.
        let has_doubt = names_without_member
            .iter()
            .any(|name| name.is_none() || !names_with_member.contains(name));
        if has_doubt && !found.is_empty() {
            found.push(Entity::Unknown);
        }
        found
    }

    /// Returns what `size` means in Rust's `Shape::Square { size }`. The type of that value is the enum.
    pub(super) fn fields_of_variant(
        &mut self,
        source: &ParsedSource,
        receiver: Value,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let Value::OfUse(position) = receiver else {
            return Vec::new();
        };
        let mut fields = Vec::new();
        for variant in definitions_in(&self.try_meaning(source, position)) {
            if variant.symbol().kind == SymbolKind::Variant {
                fields.extend(query.keep_fitting(variant.children_named(query.name)));
            }
        }
        fields.retain(|field| field.symbol().kind == SymbolKind::Field);
        to_entities(fields)
    }

    /// Returns the methods that Ruby's `cart.size = 1` may call, which are named `size=`.
    pub(super) fn setters_of(
        &mut self,
        source: &ParsedSource,
        types: &[Entity],
        query: &NameQuery,
    ) -> Vec<Entity> {
        let setter_query = NameQuery {
            name: &format!("{}=", query.name),
            role: Role::Call,
            separates_fields_and_methods: false,
        };
        self.member_of_any(source, types, &setter_query)
    }

    /// `types` are the results of a function's overloads. Drops each that lacks the member while a subtype
    /// among them has it, since the call would not compile with that overload.
    pub(super) fn drop_results_without_member(
        &mut self,
        source: &ParsedSource,
        types: &mut Vec<Entity>,
        query: &NameQuery,
    ) {
        if types.len() < 2 {
            return;
        }
        let mut supertypes = Vec::new();
        for result in definitions_in(types) {
            if !self.member_of_definition(&result, query).is_empty() {
                supertypes.extend(self.supertypes_of(&result));
            }
        }
        types.retain(|result| {
            !supertypes.contains(result) || !self.member_of(source, result, query).is_empty()
        });
    }

    pub(super) fn member_of(
        &mut self,
        source: &ParsedSource,
        receiver: &Entity,
        query: &NameQuery,
    ) -> Vec<Entity> {
        match receiver {
            Entity::Definition(definition) => {
                let sees_package = source
                    .facts
                    .rules
                    .as_ref()
                    .is_some_and(|rules| rules.sees_package);
                if definition.symbol().kind == SymbolKind::Namespace && sees_package {
                    let outer = definition.namespace().unwrap_or_default();
                    let mut members = self.member_of_package(
                        source,
                        &join_names(&outer, definition.name()),
                        query,
                    );
                    // C++ also finds a name through `inline namespace`, `using` and macros that open a namespace.
                    if source.family() == C_FAMILY && definitions_in(&members).is_empty() {
                        members.push(Entity::Unknown);
                    }
                    return members;
                }
                let mut members = self.member_of_definition(definition, query);
                // `pointer->reset()` means a member of what a smart pointer points to.
                if source.family() == C_FAMILY
                    && !definition.children_named("operator->").is_empty()
                {
                    members.push(Entity::Unknown);
                }
                members
            }
            Entity::Module(paths) => self.member_of_module(paths, query),
            Entity::Package(name) => self.member_of_package(source, name, query),
            Entity::External(name) => self.member_of_external(source, name, query),
            Entity::Collection(_) => vec![Entity::External(String::new())],
            Entity::Wrapped(types) => {
                let mut members = Vec::new();
                for wrapped in types {
                    members.extend(definitions_in(&self.member_of_definition(wrapped, query)));
                }
                vec![Entity::Wrapped(members)]
            }
            Entity::Local(..) | Entity::Unknown => vec![Entity::Unknown],
        }
    }

    /// Returns the project's extensions of a library's type, beside that type's own member.
    fn member_of_external(
        &mut self,
        source: &ParsedSource,
        type_name: &str,
        query: &NameQuery,
    ) -> Vec<Entity> {
        // The name stays that of the type, which a class of the project may extend.
        let mut found = vec![Entity::External(type_name.into())];
        for candidate in self
            .project
            .definitions(query.name)
            .unwrap_or_default()
            .iter()
        {
            let is_extension =
                candidate.owner_name() == Some(type_name) && is_visible_from(candidate, source);
            if is_extension && self.owners_of(candidate).is_empty() {
                found.push(Entity::Definition(candidate.clone()));
            }
        }
        found
    }

    /// Looks in a type and then in its bases, or in a module that a symbol defines.
    pub(super) fn member_of_definition(
        &mut self,
        container: &Definition,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let lookup = Lookup::MemberOfSymbol(Item::for_symbol(container), query.name.into());
        self.guarded(lookup, |resolver| {
            let own_members = resolver.own_members(container, query);
            if !own_members.is_empty() {
                // PHP's `$this->size()` is an inherited method, even if the class has a property `size`.
                if query.cannot_be_field() && !has_callable(&own_members) {
                    let inherited = resolver.inherited_members(container, query);
                    if has_callable(&inherited) {
                        return inherited;
                    }
                }
                return own_members;
            }
            for companion in container.children_named(COMPANION) {
                let members = query.keep_fitting(companion.children_named(query.name));
                if !members.is_empty() {
                    return to_entities(members);
                }
            }
            let in_module = resolver.member_of_module_symbol(container, query);
            if !in_module.is_empty() {
                return in_module;
            }
            resolver.inherited_members(container, query)
        })
    }

    /// Returns the members that a type defines itself: in its body, or elsewhere, as in an `impl` block.
    pub(super) fn own_members(&mut self, owner: &Definition, query: &NameQuery) -> Vec<Entity> {
        let children = query.keep_fitting(owner.children_named(query.name));
        let has_body = children.iter().any(|child| !child.symbol().is_declaration);
        let is_called_field =
            query.role == Role::Call && children.iter().all(|child| child.symbol().kind.is_data());
        if has_body && !is_called_field {
            return to_entities(children);
        }

        let mut members = children;
        let Some(candidates) = self.project.definitions(query.name) else {
            return [to_entities(members), vec![Entity::Unknown]].concat();
        };
        let may_have_other_parts = self.may_have_other_parts(owner);
        for candidate in candidates.iter() {
            if may_have_other_parts && is_in_other_part(candidate, owner) {
                members.push(candidate.clone());
                continue;
            }
            let is_outside = candidate.has_owner_in_name()
                || candidate
                    .parent()
                    .is_some_and(|parent| parent.symbol().kind.extends_type());
            let has_same_owner_name = candidate.owner_name() == Some(owner.name());
            let has_same_family = candidate.file.stored.family == owner.file.stored.family;
            if is_outside
                && has_same_owner_name
                && has_same_family
                && self.owners_of(candidate).contains(owner)
            {
                members.push(candidate.clone());
            }
        }
        to_entities(query.keep_fitting(members))
    }

    /// Returns whether other files may add to a type, as they may to a partial class or to a module in Ruby.
    fn may_have_other_parts(&mut self, owner: &Definition) -> bool {
        let Some(source) = self.project.source(&owner.file) else {
            return false;
        };
        let rules = source.facts.rules.as_ref();
        !owner.symbol().is_private
            && rules.is_some_and(|rules| rules.sees_package && rules.has_implicit_this)
    }

    /// Returns the members of the first base that has any. A base that is not in the project may have the
    /// name too, but then a definition in a later base usually implements it.
    fn inherited_members(&mut self, container: &Definition, query: &NameQuery) -> Vec<Entity> {
        let mut members = Vec::new();
        for base in definitions_in(&self.bases_of(container)) {
            // Go chooses among embedded types by depth, and PHP among traits by `insteadof`.
            let is_in_order =
                base.file.stored.family != GO_FAMILY && base.symbol().kind != SymbolKind::Trait;
            if !members.is_empty() && is_in_order {
                return members;
            }
            members.extend(self.member_of_definition(&base, query));
        }
        if members.is_empty() {
            return self.members_through_extensions(container, query);
        }
        members
    }

    /// Returns the members that a type gets from the traits of its `impl` blocks, or from the protocols of
    /// its extensions.
    fn members_through_extensions(
        &mut self,
        container: &Definition,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let family = container.file.stored.family.as_str();
        if family != RUST_FAMILY && family != SWIFT_FAMILY {
            return Vec::new();
        }
        // Finding the blocks loads every file that names the type, so first see if it can be worth that.
        let candidates = self.project.definitions(query.name).unwrap_or_default();
        let may_be_in_trait = candidates
            .iter()
            .filter_map(Definition::parent)
            .any(|parent| {
                matches!(
                    parent.symbol().kind,
                    SymbolKind::Trait | SymbolKind::Interface | SymbolKind::Extension
                )
            });
        if !may_be_in_trait {
            return Vec::new();
        }

        let mut members = Vec::new();
        let own_type = Entity::Definition(container.clone());
        for block in self.project.extensions(container.name()).iter() {
            let Some(source) = self.project.source(&block.file) else {
                continue;
            };
            if !self.type_of_this_in(&source, block).contains(&own_type) {
                continue;
            }
            for base in definitions_in(&self.bases_of(block)) {
                members.extend(self.member_of_definition(&base, query));
            }
        }
        members
    }

    /// Looks among the imports of a module that is written inside a file, or in the file of a module that is
    /// only declared, as by Rust's `mod cart;`.
    fn member_of_module_symbol(&mut self, module: &Definition, query: &NameQuery) -> Vec<Entity> {
        let symbol = module.symbol();
        if !matches!(symbol.kind, SymbolKind::Module | SymbolKind::Namespace) {
            return Vec::new();
        }
        let Some(source) = self.project.source(&module.file) else {
            return vec![Entity::Unknown];
        };
        if symbol.is_declaration {
            let files = self
                .project
                .find_module(&source, &format!(".{}", symbol.name));
            return self.member_of(&source, &files, query);
        }
        let imports = exported_imports(&source, Some(module));
        let named = self.look_up_in_named_imports(&source, &imports, query);
        if !named.is_empty() {
            return named;
        }
        self.look_up_in_exported_globs(&source, &imports, query)
    }

    /// Returns whether `import` is like `import Card from './Card'`, and its module may be the file at `path`.
    /// A module that cannot be found may be any file.
    pub fn may_import_from(
        &mut self,
        importer: &ParsedSource,
        import: &ImportClause,
        path: &str,
    ) -> bool {
        let Value::DefaultOfModule(name) = import.target else {
            return false;
        };
        match self
            .project
            .find_module(importer, &importer.facts.texts[name as usize])
        {
            Entity::Module(paths) => paths.iter().any(|module_path| module_path == path),
            module => module == Entity::Unknown,
        }
    }

    fn member_of_module(&mut self, paths: &[String], query: &NameQuery) -> Vec<Entity> {
        // The index answers for a package of many files, with no need to load each.
        if paths.len() > 1
            && let Some(all_definitions) = self.project.definitions(query.name)
        {
            let mut definitions = all_definitions.to_vec();
            definitions.retain(|definition| {
                is_importable(definition) && paths.iter().any(|path| path == definition.file.path())
            });
            if !definitions.is_empty() {
                return to_entities(query.keep_fitting(definitions));
            }
        }

        let mut found = Vec::new();
        for path in paths {
            let Some(file) = self.project.file_at(path) else {
                continue;
            };
            let lookup = Lookup::MemberOfFile {
                file_id: file.id,
                name: query.name.into(),
            };
            found.extend(self.guarded(lookup, |resolver| resolver.member_of_file(&file, query)));
        }
        found
    }

    fn member_of_file(&mut self, file: &Rc<File>, query: &NameQuery) -> Vec<Entity> {
        let Some(source) = self.project.source(file) else {
            return vec![Entity::Unknown];
        };
        let imports = exported_imports(&source, None);
        let mut found = self.look_up_in_named_imports(&source, &imports, query);

        // After `export { a as b }`, the file's own `b` is not what other files get.
        let is_renamed = !found.is_empty()
            && imports.iter().any(|import| {
                import.scope.range().is_empty()
                    && import
                        .local
                        .is_some_and(|local| source.is_named(local, query.name))
            });
        if !is_renamed {
            let mut definitions = file.definitions_of(query.name);
            definitions.retain(is_importable);
            found.extend(to_entities(definitions));
        }
        found = query.keep_fitting_entities(found);
        if found.is_empty() {
            found = self.look_up_in_exported_globs(&source, &imports, query);
        }
        if found.is_empty()
            && let submodule @ Entity::Module(_) = self
                .project
                .find_module(&source, &format!(".{}", query.name))
        {
            found.push(submodule);
        }
        found
    }

    fn look_up_in_named_imports(
        &mut self,
        source: &ParsedSource,
        imports: &[ImportClause],
        query: &NameQuery,
    ) -> Vec<Entity> {
        let mut found = Vec::new();
        for import in imports {
            if import
                .local
                .is_some_and(|local| source.is_named(local, query.name))
            {
                found.extend(self.meaning_of_value(source, import.target));
            }
        }
        found
    }

    fn look_up_in_exported_globs(
        &mut self,
        source: &ParsedSource,
        imports: &[ImportClause],
        query: &NameQuery,
    ) -> Vec<Entity> {
        let mut found = Vec::new();
        for import in imports {
            if import.local.is_none() {
                found.extend(self.member_of_glob_import(source, import, query));
            }
        }
        found
    }

    /// Returns what an import of everything brings in under the name. What lies outside the project may
    /// have any name, and so gives nothing.
    pub(super) fn member_of_glob_import(
        &mut self,
        source: &ParsedSource,
        import: &ImportClause,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let mut found = Vec::new();
        for imported in self.meaning_of_value(source, import.target) {
            if !matches!(imported, Entity::External(_) | Entity::Unknown) {
                found.extend(self.member_of(source, &imported, query));
            }
        }
        found.retain(|entity| !matches!(entity, Entity::Package(_)));
        found
    }

    /// Returns the package's definitions of the name. Any other name is taken for a package inside it.
    pub(super) fn member_of_package(
        &mut self,
        source: &ParsedSource,
        package: &str,
        query: &NameQuery,
    ) -> Vec<Entity> {
        let Some(all_definitions) = self.project.definitions(query.name) else {
            return vec![Entity::Unknown];
        };
        let mut definitions = all_definitions.to_vec();
        definitions.retain(|definition| {
            // Kotlin imports an extension from the package of its file.
            let is_imported_extension = query.role == Role::Import
                && definition.symbol().parent.is_none()
                && definition.file.stored.package == package;
            let is_in_package =
                is_imported_extension || definition.namespace().as_deref() == Some(package);
            is_in_package && is_visible_from(definition, source)
        });
        if definitions.is_empty() {
            return vec![Entity::Package(join_names(package, query.name))];
        }
        let mut definitions = query.keep_fitting(definitions);
        super::scopes::prefer_own_project(&mut definitions, &source.file);
        to_entities(definitions)
    }
}

/// Returns whether `member` is written in another type that has the full name of `owner`.
fn is_in_other_part(member: &Definition, owner: &Definition) -> bool {
    let Some(parent) = member.parent() else {
        return false;
    };
    parent.name() == owner.name()
        && parent != *owner
        && parent.file.project_folder == owner.file.project_folder
        && parent.symbol().kind == owner.symbol().kind
        && !parent.symbol().is_private
        && parent.file.stored.family == owner.file.stored.family
        && parent.file.stored.package == owner.file.stored.package
        && parent.full_name() == owner.full_name()
}

fn has_callable(entities: &[Entity]) -> bool {
    definitions_in(entities)
        .iter()
        .any(|definition| definition.symbol().kind.is_callable())
}

/// Returns whether other files can import a definition from its file.
fn is_importable(definition: &Definition) -> bool {
    let symbol = definition.symbol();
    // The method of an object literal that is an argument has no parent.
    symbol.parent.is_none()
        && !symbol.is_private
        && symbol.kind != SymbolKind::Method
        && !definition.has_owner_in_name()
}

/// Returns the imports that other files can reach through `module`, or through the file itself.
fn exported_imports(source: &ParsedSource, module: Option<&Definition>) -> Vec<ImportClause> {
    let mut imports = Vec::new();
    for import in &source.facts.imports {
        if !import.is_exported {
            continue;
        }
        let mut innermost_module = None;
        if !import.scope.range().is_empty() && import.scope.start > 0 {
            let around = source.file.definitions_around(import.scope.start);
            innermost_module = around
                .into_iter()
                .find(|definition| definition.symbol().kind.is_type_or_module());
        }
        if innermost_module.as_ref() == module {
            imports.push(*import);
        }
    }
    imports
}
