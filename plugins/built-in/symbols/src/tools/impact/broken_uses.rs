//! Finds the uses that a change has left behind when it removed, renamed or moved a definition.
//!
//! A definition that is gone cannot be resolved to. So each use of its old name is first looked at in
//! the new code, and then the same line is resolved in the project before the change.

use guest::PluginError;
use guest::facts::Role;
use guest::page::Hit;
use rustc_hash::FxHashMap;

use super::symbol_changes::{SymbolChange, SymbolChangeKind};
use super::symbol_version::SymbolVersion;
use super::users;
use crate::index::{self, Fields};
use crate::resolve::{Entity, ParsedSource, Verdict};
use crate::tools::source::{Label, SourceFile};
use crate::tools::{CallContext, uses};

/// No further use is examined once this many have been found.
pub const MAX_USES: usize = 5_000;

/// A definition that is no longer where its users found it, and the lines that still have its name.
pub struct GoneDefinition<'a> {
    change: &'a SymbolChange<'a>,
    old: SymbolVersion<'a>,
    /// Whether anything in the new code has the old name.
    pub is_still_defined: bool,
    remaining_uses: Vec<RemainingUse>,
}

pub struct RemainingUse {
    /// The text has no remark on the change yet.
    pub hit: Hit,
    /// Whether the use leads to a definition in the new code. `None` if its file was not parsed.
    pub has_meaning: Option<bool>,
}

impl GoneDefinition<'_> {
    pub fn name(&self) -> &str {
        self.old.name()
    }

    pub fn has_remaining_uses(&self) -> bool {
        !self.remaining_uses.is_empty()
    }

    /// Returns words that complete "which was …".
    pub fn fate(&self) -> String {
        match (self.change.kind, self.change.new) {
            (SymbolChangeKind::Renamed, Some(new)) => format!("renamed to {}", new.name()),
            (_, Some(new)) if new.path() != self.old.path() => format!("moved to {}", new.path()),
            (_, Some(new)) => format!("moved to {}", new.full_name()),
            (_, None) => "removed".into(),
        }
    }
}

/// The hits of `confirm`.
#[derive(Default)]
pub struct BrokenUses {
    /// These meant the definition, and now mean nothing.
    pub certain: Vec<Hit>,
    /// These may have meant it, or now mean something else.
    pub doubtful: Vec<Hit>,
}

/// Returns the definitions that are gone, with the uses of their names in the new code. Also returns
/// whether the lists were cut.
pub fn find_remaining<'a>(
    context: &mut CallContext,
    changes: &'a [SymbolChange<'a>],
) -> Result<(Vec<GoneDefinition<'a>>, bool), PluginError> {
    use SymbolChangeKind::{Moved, Removed, Renamed};
    let mut gone = Vec::new();
    let mut use_count = 0;
    for change in changes {
        let (Some(old), Removed | Renamed | Moved) = (change.old, change.kind) else {
            continue;
        };
        if !old.symbol().kind.defines_name() {
            continue;
        }
        if use_count >= MAX_USES {
            return Ok((gone, true));
        }

        let definitions = context.index().definitions(old.name(), Fields::Included)?;
        let is_still_defined = !definitions.is_empty();
        let mut remaining_uses = uses_of_name(context, old.name())?;
        if change.kind == Moved || old.symbol().is_declaration {
            remaining_uses.retain(|remaining| remaining.has_meaning == Some(false));
        }
        use_count += remaining_uses.len();
        gone.push(GoneDefinition {
            change,
            old,
            is_still_defined,
            remaining_uses,
        });
    }
    Ok((gone, false))
}

pub fn uses_of_name(
    context: &mut CallContext,
    name: &str,
) -> Result<Vec<RemainingUse>, PluginError> {
    let mut remaining_uses = Vec::new();
    for (indexed, offsets) in context.index().uses(index::name_hash(name.as_bytes()))? {
        let Some(lines) = context.read_source(&indexed) else {
            continue;
        };
        let file = context.resolver.project.file(indexed);
        let source = context.resolver.project.source(&file);
        for offset in offsets {
            let mut has_meaning = None;
            if let Some(source) = &source {
                has_meaning = Some(all_have_meaning(context, source, &lines, name, offset));
            }
            let mut label = Label::for_verdict(&Verdict::Resolved, Role::Unknown);
            label.fields["role"] = "affected".into();
            let hit = lines.use_hit(file.symbols(), name, offset, label);
            remaining_uses.push(RemainingUse { hit, has_meaning });
        }
        if remaining_uses.len() >= MAX_USES {
            break;
        }
    }
    Ok(remaining_uses)
}

/// Returns whether every use of `name` on the line at `offset` leads to something in the project.
fn all_have_meaning(
    context: &mut CallContext,
    source: &ParsedSource,
    lines: &SourceFile,
    name: &str,
    offset: u32,
) -> bool {
    let line = lines.line_number(offset);
    let mut positions = source.uses_of(name);
    positions.retain(|&position| {
        lines.line_number(source.facts.uses[position as usize].name.span.start) == line
    });
    !positions.is_empty()
        && positions.into_iter().all(|position| {
            let entities = context.resolver.meaning(source, position);
            entities
                .iter()
                .any(|entity| matches!(entity, Entity::Definition(_) | Entity::Local(..)))
        })
}

/// Resolves the remaining uses in `old_context`, the project before the change, and returns those that
/// meant a definition that is gone.
pub fn confirm(
    old_context: &mut CallContext,
    gone: Vec<GoneDefinition>,
) -> Result<BrokenUses, PluginError> {
    let mut broken = BrokenUses::default();
    for definition in gone {
        if !definition.has_remaining_uses() {
            continue;
        }
        let old_verdicts = verdicts_by_line(old_context, definition.old)?;
        let remark = format!(
            "uses {}, which was {}",
            definition.old.full_name(),
            definition.fate()
        );
        let reason = match definition.change.kind {
            SymbolChangeKind::Renamed => "renamed",
            SymbolChangeKind::Moved => "moved",
            _ => "removed",
        };

        for RemainingUse {
            mut hit,
            has_meaning,
        } in definition.remaining_uses
        {
            let code = hit.fields["code"].as_str().unwrap_or_default().to_owned();
            hit.fields["reason"] = reason.into();
            hit.fields["symbol"] = definition.old.full_name().into();
            let has_meaning = has_meaning == Some(true);
            match old_verdicts.get(&(hit.path.clone(), code)) {
                Some(Verdict::Resolved) if !has_meaning => {
                    add_remark(&mut hit, &remark);
                    broken.certain.push(hit);
                }
                Some(Verdict::Resolved | Verdict::ThroughBase(_)) => {
                    add_remark(&mut hit, &format!("{remark}; another of that name remains"));
                    broken.doubtful.push(hit);
                }
                // `None` is a line that the change has added or edited.
                Some(Verdict::ByName) | None if !has_meaning && !definition.is_still_defined => {
                    add_remark(&mut hit, &format!("{remark}; by name"));
                    hit.fields["match"] = "name".into();
                    broken.doubtful.push(hit);
                }
                _ => {}
            }
        }
    }
    Ok(broken)
}

/// Returns how each line with the definition's name related to it, by the line's path and code.
fn verdicts_by_line(
    old_context: &mut CallContext,
    old: SymbolVersion,
) -> Result<FxHashMap<(String, String), Verdict>, PluginError> {
    let mut verdicts = FxHashMap::default();
    let Some(definition) = users::definition_of(old_context, old) else {
        return Ok(verdicts);
    };
    let target = old_context.resolver.target_for(&definition);
    for file_uses in uses::find_uses(old_context, &target, &|_| true)? {
        let Some(source) = old_context.read_source(&file_uses.file) else {
            continue;
        };
        for found in file_uses.uses {
            let key = (source.path.clone(), source.excerpt(found.offset));
            // Of two lines with the same code, the one that is surer to mean the definition counts.
            let verdict = verdicts.entry(key).or_insert(Verdict::Elsewhere);
            if found.verdict.rank() < verdict.rank() {
                *verdict = found.verdict;
            }
        }
    }
    Ok(verdicts)
}

/// Rewrites the brackets at the end of a use's text, with `remark` last in them.
pub fn add_remark(hit: &mut Hit, remark: &str) {
    let code = hit.fields["code"].as_str().unwrap_or_default();
    hit.text = match hit.fields["container"].as_str() {
        Some(container) => format!("{code}  [in {container}; {remark}]"),
        None => format!("{code}  [{remark}]"),
    };
}
