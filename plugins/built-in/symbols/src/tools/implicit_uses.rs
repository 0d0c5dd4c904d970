//! Finds the uses of a target that do not spell its name: calls of a constructor's class, and PHP's names
//! in another case.

use std::rc::Rc;

use guest::PluginError;
use guest::facts::Role;

use super::uses::{self, FileUses, FoundUse};
use super::{CallContext, implementations};
use crate::mention::Mention;
use crate::resolve::{Definition, Target, Verdict};
use crate::spellings;

pub fn find(
    context: &mut CallContext,
    target: &Target,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<FileUses>, PluginError> {
    let Some(definition) = target.definitions().into_iter().next() else {
        return Ok(Vec::new());
    };
    let mut found = uses_in_another_case(context, &definition)?;
    // A constructor with its class's name has its uses under that name.
    if definition.is_constructor() && !definition.is_named_after_its_class() {
        for class in classes_constructed_by(context, &definition)? {
            found.extend(constructions_of(context, &class, is_wanted)?);
        }
    }
    Ok(found)
}

/// Tells the user that some calls are not listed, if code can call the target without writing its name. For
/// example, `a + b` calls `__add__`, and `super(…)` calls a constructor.
pub fn note_calls_without_name(context: &mut CallContext, target: &Target) {
    for definition in target.definitions() {
        if definition.is_constructor() {
            context.answer.add_note("calls that do not name the class, such as this(…), super(…) and new self, are not listed; look in the class and its subclasses");
            return;
        }
        let name = definition.name();
        let is_special = name.starts_with("__") && definition.owner_name().is_some();
        let has_no_letters = !name.contains(char::is_alphanumeric);
        let is_operator = has_no_letters || has_operator_keyword(context, &definition);
        if definition.symbol().kind.is_callable() && (is_special || is_operator) {
            context.answer.add_note(&format!("an operator or a statement may call {name} without naming it, and such calls are not listed"));
            return;
        }
    }
}

fn has_operator_keyword(context: &mut CallContext, definition: &Definition) -> bool {
    let Some(source) = context.resolver.project.source(&definition.file) else {
        return false;
    };
    let symbol = definition.symbol();
    let start = symbol.signature.start.min(symbol.name_offset) as usize;
    let head = String::from_utf8_lossy(&source.text[start..symbol.name_offset as usize])
        + definition.name();
    head.split(|character: char| !character.is_alphanumeric() && character != '_')
        .any(|word| word == "operator")
}

/// Returns the constructor's class, and the subclasses that have no constructor of their own.
fn classes_constructed_by(
    context: &mut CallContext,
    constructor: &Definition,
) -> Result<Vec<Definition>, PluginError> {
    let mut classes = context.resolver.owners_of(constructor);
    for owner in classes.clone() {
        let owner_target = context.resolver.target_for(&owner);
        for subclass in implementations::find(context, &owner_target)? {
            if subclass.symbol().kind.defines_name()
                && context.resolver.inherits(&subclass, constructor)
            {
                classes.push(subclass);
            }
        }
    }
    Ok(classes)
}

fn constructions_of(
    context: &mut CallContext,
    class: &Definition,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<FileUses>, PluginError> {
    let class_target = context.resolver.target_for(class);
    let mut found = uses::find_uses(context, &class_target, is_wanted)?;
    for file_uses in &mut found {
        let file = context.resolver.project.file(file_uses.file.clone());
        let source = context.resolver.project.source(&file);
        for name_use in &mut file_uses.uses {
            // Ruby writes `Cart.new`.
            let name_end = name_use.offset as usize + name_use.name.len();
            let rest = source
                .as_ref()
                .and_then(|source| source.text.get(name_end..));
            if rest.is_some_and(|rest| rest.starts_with(b".new")) {
                name_use.role = Role::Construct;
            }
            // A subclass's constructor may call this one.
            let is_base = source
                .as_ref()
                .is_some_and(|source| source.is_base_at(name_use.offset));
            if is_base && name_use.verdict == Verdict::Resolved {
                name_use.verdict = Verdict::ByName;
                name_use.role = Role::Unknown;
            }
        }
        file_uses.uses.retain(|name_use| {
            name_use.verdict != Verdict::Elsewhere
                && matches!(name_use.role, Role::Call | Role::Construct | Role::Unknown)
        });
    }
    Ok(found)
}

/// PHP ignores the case of a function's or a type's name.
fn uses_in_another_case(
    context: &mut CallContext,
    definition: &Definition,
) -> Result<Vec<FileUses>, PluginError> {
    let mut found = Vec::new();
    let kind = definition.symbol().kind;
    if !spellings::ignores_case(&definition.file.stored.family) || kind.is_data() {
        return Ok(found);
    }
    let name = definition.name();
    let lower_case = name.to_ascii_lowercase();
    let mentions = context
        .index()
        .mentions(&lower_case, |mention| mention == Mention::UseInAnyCase)?;
    for (indexed, _) in mentions {
        let file = context.resolver.project.file(indexed.clone());
        let Some(source) = context.resolver.project.source(&file) else {
            continue;
        };
        let mut uses = Vec::new();
        for name_use in &source.facts.uses {
            let spelling = source.text_of(name_use.name);
            let fits_kind = match name_use.role {
                Role::Call => kind.is_callable(),
                Role::Type | Role::Construct => kind.is_type_or_module(),
                _ => false,
            };
            if fits_kind && spelling != name && spelling.eq_ignore_ascii_case(name) {
                uses.push(FoundUse {
                    name: Rc::from(spelling),
                    offset: name_use.name.span.start,
                    role: name_use.role,
                    verdict: Verdict::ByName,
                });
            }
        }
        found.push(FileUses {
            file: indexed,
            uses,
        });
    }
    Ok(found)
}
