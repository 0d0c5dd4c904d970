//! Finds what extends or implements a type, and what overrides a member.

use guest::PluginError;
use guest::facts::Value;

use super::CallContext;
use super::uses;
use crate::index::Fields;
use crate::resolve::{Definition, Target, Verdict};
use crate::symbol::SymbolKind;

/// Returns the subtypes or overrides of the target, direct or not.
pub fn find(context: &mut CallContext, target: &Target) -> Result<Vec<Definition>, PluginError> {
    let definitions = target.definitions();
    let mut found = Vec::new();
    if definitions
        .iter()
        .any(|definition| definition.symbol().kind.is_type_or_module())
    {
        add_declared_subtypes(context, target, &mut found)?;
    }
    for definition in &definitions {
        add_structural_subtypes(context, definition, &mut found);
    }

    for member in members_named(context, &target.name)? {
        if definitions
            .iter()
            .any(|base| context.resolver.overrides(&member, base))
        {
            found.push(member);
        }
    }
    context.resolver.project.check()?;
    Ok(found)
}

/// Returns what may extend or override the target, since the rules do not tell what one of its bases is.
pub fn find_possible(
    context: &mut CallContext,
    target: &Target,
) -> Result<Vec<Definition>, PluginError> {
    let definitions = target.definitions();
    if definitions
        .iter()
        .any(|definition| definition.symbol().kind.is_type_or_module())
    {
        return types_with_base_by_name(context, target);
    }

    let mut possible = Vec::new();
    for base in definitions.iter().filter_map(Definition::parent) {
        if !base.symbol().kind.can_be_extended() {
            continue;
        }
        let base_target = context.resolver.target_for(&base);
        for subtype in types_with_base_by_name(context, &base_target)? {
            possible.extend(subtype.children_named(&target.name));
        }
        possible.extend(methods_of_unnamed_types(context, &base, &target.name));
    }
    possible.sort_by(|a, b| (a.file.path(), a.position).cmp(&(b.file.path(), b.position)));
    possible.dedup();
    Ok(possible)
}

/// Returns the methods with this name in anonymous classes, enum constants and object literals. Their bases are
/// not known, and need not be named in their file.
fn methods_of_unnamed_types(
    context: &mut CallContext,
    base: &Definition,
    name: &str,
) -> Vec<Definition> {
    let mut methods = context
        .resolver
        .project
        .definitions(name)
        .unwrap_or_default()
        .to_vec();
    methods.retain(|method| {
        let is_in_named_type = method
            .parent()
            .is_some_and(|parent| parent.symbol().kind.is_type_or_module());
        let is_unnamed = method.symbol().kind == SymbolKind::Method
            && method.owner_name().is_none()
            && !is_in_named_type;
        is_unnamed && method.file.stored.family == base.file.stored.family
    });
    methods
}

/// Returns the types with a base that matches `base` only by name.
fn types_with_base_by_name(
    context: &mut CallContext,
    base: &Target,
) -> Result<Vec<Definition>, PluginError> {
    let any_file = &|_: &str| true;
    let mut types = Vec::new();
    for file_uses in uses::find_uses(context, base, any_file)? {
        if file_uses
            .uses
            .iter()
            .all(|found| found.verdict != Verdict::ByName)
        {
            continue;
        }
        let file = context.resolver.project.file(file_uses.file);
        let Some(source) = context.resolver.project.source(&file) else {
            continue;
        };
        for declared in &source.facts.bases {
            if let Value::OfUse(position) = declared.type_
                && source.is_named(source.facts.uses[position as usize].name, &base.name)
                && context.resolver.classify(&source, position, base) == Verdict::ByName
            {
                types.extend(source.symbol_for(declared.definition));
            }
        }
    }
    Ok(types)
}

/// Returns the target's definitions, and each member that overrides them or that they override. These must
/// all be renamed together.
pub fn with_related_members(
    context: &mut CallContext,
    target: &Target,
) -> Result<Vec<Definition>, PluginError> {
    let mut related = target.definitions();
    let mut others = members_named(context, &target.name)?;
    others.retain(|member| !related.contains(member));
    let mut next = 0;
    while next < related.len() {
        let known = related[next].clone();
        let resolver = &mut context.resolver;
        related.extend(others.extract_if(.., |member| {
            let is_constructor =
                member.is_named_after_its_class() && resolver.owners_of(member).contains(&known);
            is_constructor
                || resolver.overrides(member, &known)
                || resolver.overrides(&known, member)
        }));
        next += 1;
    }
    related.sort_by(|a, b| (a.file.path(), a.position).cmp(&(b.file.path(), b.position)));
    related.dedup();
    Ok(related)
}

fn members_named(context: &mut CallContext, name: &str) -> Result<Vec<Definition>, PluginError> {
    let mut members = Vec::new();
    for (indexed, positions) in context.index().definitions(name, Fields::Included)? {
        let file = context.resolver.project.file(indexed);
        context.resolver.project.check()?;
        for position in positions {
            let definition = file.definition(position as usize);
            if definition.owner_name().is_some() {
                members.push(definition);
            }
        }
    }
    Ok(members)
}

/// Adds the types and `impl` blocks that name the target as a base, and those that name them in turn.
fn add_declared_subtypes(
    context: &mut CallContext,
    target: &Target,
    found: &mut Vec<Definition>,
) -> Result<(), PluginError> {
    let mut next = found.len();
    add_direct_subtypes(context, target, found)?;
    while next < found.len() && !context.resolver.project.has_run_out() {
        if found[next].symbol().kind.defines_name() {
            let subtype = context.resolver.target_for(&found[next]);
            add_direct_subtypes(context, &subtype, found)?;
        }
        next += 1;
    }
    Ok(())
}

fn add_direct_subtypes(
    context: &mut CallContext,
    base: &Target,
    found: &mut Vec<Definition>,
) -> Result<(), PluginError> {
    let any_file = &|_: &str| true;
    for file_uses in uses::find_uses(context, base, any_file)? {
        if file_uses
            .uses
            .iter()
            .all(|found| found.verdict == Verdict::Elsewhere)
        {
            continue;
        }
        let file = context.resolver.project.file(file_uses.file);
        let Some(source) = context.resolver.project.source(&file) else {
            continue;
        };
        for declared in &source.facts.bases {
            let Some(subtype) = source.symbol_for(declared.definition) else {
                continue;
            };
            let bases = context.resolver.bases_of(&subtype);
            if !found.contains(&subtype)
                && bases.iter().any(|entity| base.entities.contains(entity))
            {
                found.push(subtype);
            }
        }
    }
    Ok(())
}

/// Adds the types that have all the methods of an interface, in a language where that is enough.
fn add_structural_subtypes(
    context: &mut CallContext,
    interface: &Definition,
    found: &mut Vec<Definition>,
) {
    let resolver = &mut context.resolver;
    if !resolver.is_structural(interface) {
        return;
    }
    // Each such type has every method, so the types with any one of them are all the candidates.
    let mut interfaces = vec![interface.clone()];
    interfaces.extend(
        resolver
            .supertypes_of(interface)
            .iter()
            .filter_map(|entity| entity.as_definition().cloned()),
    );
    let first_method = interfaces.iter().find_map(|interface| {
        let is_method = |symbol: &&crate::symbol::Symbol| {
            symbol.parent == Some(interface.position) && symbol.kind.is_callable()
        };
        interface.file.symbols().iter().find(is_method)
    });
    let Some(first_method) = first_method else {
        return;
    };
    for method in resolver
        .project
        .definitions(&first_method.name)
        .unwrap_or_default()
        .iter()
    {
        for owner in resolver.owners_of(method) {
            if !found.contains(&owner) && resolver.is_subtype(&owner, interface) {
                found.push(owner);
            }
        }
    }
}
