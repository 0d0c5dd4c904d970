//! Finds the other names that imports give to a target.

use std::rc::Rc;

use guest::PluginError;
use guest::facts::Snippet;
use memchr::memmem;

use super::CallContext;
use crate::index;
use crate::resolve::{Definition, File, ParsedSource, Target};
use crate::symbol::SymbolKind;

/// How much of an `export default` statement is searched for a name.
const MAX_EXPORT_BYTES: usize = 300;

/// A name to search for.
#[derive(PartialEq)]
pub struct Search {
    pub name: Rc<str>,
    /// The one file that can use the name, if it is not exported.
    pub only_in: Option<String>,
    pub kind: SearchKind,
}

/// How a name relates to the target.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchKind {
    /// The target's own name, as code spells it.
    OwnName,
    /// A name that an import gives to the target, as `sum` is in `import { total as sum }`.
    Import,
    /// A name that an import gives to a wrapper around the target, such as `memo(Card)`.
    Wrapper,
}

impl Search {
    pub fn for_own_name(name: &str) -> Self {
        Self {
            name: name.into(),
            only_in: None,
            kind: SearchKind::OwnName,
        }
    }

    pub fn for_import(importer: &ParsedSource, local: Snippet, is_exported: bool) -> Self {
        let mut only_in = None;
        if !is_exported {
            only_in = Some(importer.file.path().into());
        }
        Self {
            name: importer.text_of(local).into(),
            only_in,
            kind: SearchKind::Import,
        }
    }
}

pub fn add_search(searches: &mut Vec<Search>, target: &Target, search: Search) {
    let is_own_name = *search.name == target.name && search.kind != SearchKind::Wrapper;
    if !is_own_name && !searches.contains(&search) {
        searches.push(search);
    }
}

/// Returns the names under which other files may import the target as their module's default export.
pub fn default_import_names(
    context: &mut CallContext,
    target: &Target,
) -> Result<Vec<Search>, PluginError> {
    let mut searches = Vec::new();
    for definition in target.definitions() {
        let Some(source) = context.resolver.project.source(&definition.file) else {
            continue;
        };
        if definition.symbol().parent.is_some() {
            continue;
        }
        let kind = if is_wrapped_in_default_export(&source, &definition) {
            SearchKind::Wrapper
        } else if has_default_export(&source) {
            SearchKind::Import
        } else {
            continue;
        };
        for mut search in importers_names(context, &definition.file)? {
            search.kind = kind;
            add_search(&mut searches, target, search);
        }
    }
    Ok(searches)
}

/// Returns the name in each import of the file's default export, also through `export { default } from`.
pub fn importers_names(
    context: &mut CallContext,
    module: &Rc<File>,
) -> Result<Vec<Search>, PluginError> {
    let mut searches = Vec::new();
    let mut modules = vec![module.clone()];
    let mut next = 0;
    while next < modules.len() {
        let module_path = modules[next].path().to_owned();
        for (indexed, offsets) in context
            .index()
            .uses(index::default_import_hash(&module_path))?
        {
            let file = context.resolver.project.file(indexed);
            let Some(importer) = context.resolver.project.source(&file) else {
                continue;
            };
            for import in &importer.facts.imports {
                let Some(local) = import.local else {
                    continue;
                };
                if !offsets.contains(&local.span.start)
                    || !context
                        .resolver
                        .may_import_from(&importer, import, &module_path)
                {
                    continue;
                }
                if !importer.is_named(local, "default") {
                    searches.push(Search::for_import(&importer, local, import.is_exported));
                } else if !modules.contains(&file) {
                    modules.push(file.clone());
                }
            }
        }
        next += 1;
    }
    Ok(searches)
}

fn has_default_export(source: &ParsedSource) -> bool {
    source.facts.imports.iter().any(|import| {
        import.is_exported
            && import
                .local
                .is_some_and(|local| source.is_named(local, "default"))
    })
}

/// Returns whether the file exports something like `memo(Card)`, or is itself the component `definition`.
fn is_wrapped_in_default_export(source: &ParsedSource, definition: &Definition) -> bool {
    if definition.symbol().kind == SymbolKind::Component {
        return true;
    }
    let Some(start) = memmem::find(&source.text, b"export default ") else {
        return false;
    };
    let rest = &source.text[start..source.text.len().min(start + MAX_EXPORT_BYTES)];
    let statement_length = memchr::memchr(b';', rest).unwrap_or(rest.len());
    let statement = start..start + statement_length;
    for position in source.uses_of(definition.name()) {
        let offset = source.facts.uses[position as usize].name.span.start;
        if statement.contains(&(offset as usize)) && source.is_preceded_by(offset, "(") {
            return true;
        }
    }
    false
}
