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
    /// Whether the name stands for something that is made of the target, as `memo(Card)` is. No use of it is
    /// resolved, and none is ruled out.
    pub is_of_wrapper: bool,
}

impl Search {
    pub fn everywhere(name: &str) -> Self {
        Self {
            name: name.into(),
            only_in: None,
            is_of_wrapper: false,
        }
    }

    pub fn for_import(importer: &ParsedSource, local: Snippet, is_exported: bool) -> Self {
        let mut search = Self::everywhere(&importer.text_of(local));
        if !is_exported {
            search.only_in = Some(importer.file.path().into());
        }
        search
    }
}

pub fn add_search(searches: &mut Vec<Search>, target: &Target, search: Search) {
    let is_own_name = *search.name == target.name && !search.is_of_wrapper;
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
        let is_of_wrapper = is_wrapped_in_default_export(&source, &definition);
        if !is_of_wrapper && !has_default_export(&source) {
            continue;
        }
        for mut search in importers_names(context, &definition.file)? {
            search.is_of_wrapper = is_of_wrapper;
            add_search(&mut searches, target, search);
        }
    }
    Ok(searches)
}

/// Returns the name in each import of the file's default export, also through `export { default } from`.
fn importers_names(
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
    source
        .uses_of(definition.name())
        .into_iter()
        .any(|position| {
            let offset = source.facts.uses[position as usize].name.span.start as usize;
            statement.contains(&offset) && source.text[..offset].trim_ascii_end().ends_with(b"(")
        })
}
