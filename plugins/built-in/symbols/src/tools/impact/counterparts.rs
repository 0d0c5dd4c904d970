//! Finds a function's *counterparts*, which must have its signature: its overrides, its declarations
//! and, for a declaration, its definition.

use guest::PluginError;
use guest::page::Hit;
use rustc_hash::FxHashSet;

use super::symbol_changes::SymbolChange;
use super::symbol_version::Edit;
use super::users;
use crate::resolve::Definition;
use crate::tools::source::HitStyle;
use crate::tools::{CallContext, implementations};

/// Returns a hit for each counterpart that has kept its signature, though the function has a new one.
pub fn find_unchanged(
    context: &mut CallContext,
    changes: &[SymbolChange],
) -> Result<Vec<Hit>, PluginError> {
    let mut functions = Vec::new();
    // The definitions that need no hit, or have one already.
    let mut settled = FxHashSet::default();
    for change in changes {
        let has_new_signature = change.edit == Edit::Signature;
        if let Some(new) = change.new
            && new.symbol().kind.is_callable()
            && (has_new_signature || change.old.is_none())
            && let Some(definition) = users::definition_of(context, new)
        {
            settled.insert(definition.key());
            if has_new_signature {
                functions.push(definition);
            }
        }
    }

    let mut hits = Vec::new();
    for function in functions {
        let target = context.resolver.target_for(&function);
        let mut counterparts = Vec::new();
        for overriding in implementations::find(context, &target)? {
            counterparts.push((overriding, "overrides"));
        }
        for part in target.definitions() {
            match (
                function.symbol().is_declaration,
                part.symbol().is_declaration,
            ) {
                (true, false) => counterparts.push((part, "defines")),
                (false, true) => counterparts.push((part, "declares")),
                _ => {}
            }
        }
        for (counterpart, verb) in counterparts {
            if settled.insert(counterpart.key()) {
                hits.extend(to_hit(context, &counterpart, verb, &function));
            }
        }
    }
    Ok(hits)
}

/// Returns `None` if the counterpart's file has changed since it was indexed.
fn to_hit(
    context: &mut CallContext,
    counterpart: &Definition,
    verb: &str,
    function: &Definition,
) -> Option<Hit> {
    let source = context.read_source(&counterpart.file.indexed)?;
    let symbol = counterpart.symbol();
    let mut hit = source.symbol_hit(counterpart.file.symbols(), symbol, HitStyle::WithContainer);
    let signature = source.signature(symbol);
    let name = function.full_name();
    hit.text = format!("{signature}  [{verb} {name}, whose signature has changed]");
    hit.fields["role"] = "affected".into();
    hit.fields["reason"] = "signature".into();
    hit.fields["symbol"] = name.into();
    hit.fields["match"] = "resolved".into();
    Some(hit)
}
