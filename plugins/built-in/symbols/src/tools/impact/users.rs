//! Finds the code that uses the symbols which a change has added or edited, and what uses that in turn.

use std::rc::Rc;

use guest::PluginError;
use guest::facts::Role;
use guest::page::Hit;
use guest::paths;
use rustc_hash::{FxHashMap, FxHashSet};

use super::changed_hits::Importance;
use super::symbol_changes::{SymbolChange, SymbolChangeKind};
use super::symbol_version::{Edit, SymbolVersion};
use crate::resolve::{Definition, File, Verdict};
use crate::symbol::SymbolKind;
use crate::tools::source::Label;
use crate::tools::uses::{self, FoundUse};
use crate::tools::{CallContext, calls};

/// No further definition is looked up once this many uses have been found.
const MAX_USES: usize = 20_000;

/// A definition whose behaviour the change may have altered.
pub struct Origin {
    pub definition: Definition,
    pub importance: Importance,
    /// Whether code that the change has not touched may now behave differently.
    affects_users: bool,
}

/// One line that uses an origin, or that uses a function which leads to an origin.
pub struct User {
    pub file: Rc<File>,
    pub found: FoundUse,
    /// The function around the line. `None` at the top level of a file.
    pub function: Option<Definition>,
    /// What the line uses.
    pub used: Definition,
    /// A position in the list of origins.
    pub origin: usize,
    /// 1 if `used` is the origin itself.
    pub depth: usize,
}

pub struct Users {
    pub list: Vec<User>,
    /// The names whose uses have been looked up.
    pub names: Vec<String>,
    pub is_cut: bool,
}

pub fn definition_of(context: &mut CallContext, version: SymbolVersion) -> Option<Definition> {
    let file = context.resolver.project.file_at(version.path())?;
    let wanted = version.symbol();
    // The file may have changed again since `version` was read.
    let found = file.symbols().get(version.position)?;
    if found.name != wanted.name {
        return None;
    }
    Some(file.definition(version.position))
}

/// Returns the origins of `changes`, the most important first.
pub fn find_origins(context: &mut CallContext, changes: &[SymbolChange]) -> Vec<Origin> {
    let mut origins = Vec::new();
    for change in changes {
        let importance = Importance::of(change);
        let Some(mut version) = change.new else {
            continue;
        };
        if importance == Importance::Comments {
            continue;
        }
        let affects_users = change.edit >= Edit::Body || change.kind == SymbolChangeKind::Added;
        loop {
            if version.symbol().kind.defines_name()
                && !version.is_block()
                && let Some(definition) = definition_of(context, version)
            {
                origins.push(Origin {
                    definition,
                    importance,
                    affects_users,
                });
            }
            // A function changes with the functions in it, and a constant with the methods in its value.
            match version.parent() {
                Some(parent) if !parent.symbol().kind.is_type_or_module() => version = parent,
                _ => break,
            }
        }
    }

    origins.sort_by_cached_key(|origin| {
        let definition = &origin.definition;
        (
            paths::is_test(definition.file.path_in_project()),
            origin.importance,
            definition.symbol().is_declaration,
        )
    });
    origins
}

/// Finds the users of the origins, level by level, up to `max_depth`.
pub fn find(
    context: &mut CallContext,
    origins: &[Origin],
    max_depth: usize,
) -> Result<Users, PluginError> {
    let mut users = Users {
        list: Vec::new(),
        names: Vec::new(),
        is_cut: false,
    };
    let mut seen = FxHashSet::default();
    let mut level: Vec<(Definition, usize)> = Vec::new();
    for (position, origin) in origins.iter().enumerate() {
        level.push((origin.definition.clone(), position));
    }

    for depth in 1..=max_depth {
        let level_start = users.list.len();
        for (used, origin) in level {
            if seen.contains(&used.key()) {
                continue;
            }
            if users.list.len() >= MAX_USES {
                users.is_cut = true;
                return Ok(users);
            }
            let target = context.resolver.target_for(&used);
            seen.extend(target.definitions().iter().map(Definition::key));
            users.names.push(used.name().into());

            for file_uses in uses::find_uses(context, &target, &|_| true)? {
                let mut found_uses = file_uses.uses;
                found_uses.retain(may_reach_target);
                if found_uses.is_empty() {
                    continue;
                }
                let file = context.resolver.project.file(file_uses.file);
                for found in found_uses {
                    users.list.push(User {
                        function: calls::caller_at(&file, found.offset),
                        file: file.clone(),
                        found,
                        used: used.clone(),
                        origin,
                        depth,
                    });
                }
            }
        }

        level = Vec::new();
        for user in &users.list[level_start..] {
            if let Some(function) = &user.function
                && user.found.verdict != Verdict::ByName
                && function.symbol().kind != SymbolKind::MacroFunction
                && !function.symbol().kind.extends_type()
            {
                level.push((function.clone(), user.origin));
            }
        }
    }
    Ok(users)
}

pub fn may_reach_target(found: &FoundUse) -> bool {
    let is_ruled_out = matches!(
        found.verdict,
        Verdict::Elsewhere | Verdict::ThroughOverride(_)
    );
    !is_ruled_out && found.role != Role::Import
}

/// Returns the users that are worth showing, the most important first. The origins take turns, so that
/// one with many users does not crowd out the others.
pub fn rank<'a>(users: &'a [User], origins: &[Origin]) -> Vec<&'a User> {
    let changed: FxHashSet<_> = origins
        .iter()
        .map(|origin| origin.definition.key())
        .collect();
    let mut ranked = Vec::new();
    let mut shown_functions = FxHashSet::default();
    let mut users: Vec<&User> = users.iter().collect();
    users.sort_by_key(|user| user.found.verdict.rank());
    for user in users {
        let origin = &origins[user.origin];
        let function_key = user.function.as_ref().map(Definition::key);
        let is_changed = function_key.is_some_and(|key| changed.contains(&key));
        // Each call may need mending after a change of signature. Otherwise one line names the function.
        let needs_every_line = origin.importance <= Importance::Signature && user.depth == 1;
        let is_first_in_function =
            shown_functions.insert((user.file.id, function_key, user.used.key()));
        let is_new_code = is_changed && origin.importance == Importance::Added;
        if !origin.affects_users || is_new_code || !(needs_every_line || is_first_in_function) {
            continue;
        }

        let is_doubtful = user.found.verdict == Verdict::ByName;
        let is_test = paths::is_test(user.file.path_in_project());
        let tier = (user.depth, !needs_every_line, is_doubtful, is_test);
        ranked.push((tier, is_changed, user));
    }

    ranked.sort_by_key(|(tier, is_changed, _)| (*tier, *is_changed));
    let mut turns: FxHashMap<_, usize> = FxHashMap::default();
    let mut with_turns = Vec::new();
    for (tier, _, user) in ranked {
        let turn = turns.entry((tier, user.origin)).or_default();
        *turn += 1;
        with_turns.push((tier, *turn, user));
    }
    with_turns.sort_by_key(|(tier, turn, user)| (*tier, *turn, user.origin));
    with_turns.into_iter().map(|(_, _, user)| user).collect()
}

/// Returns `None` if the user's file has changed since it was indexed.
pub fn to_hit(context: &mut CallContext, user: &User, origins: &[Origin]) -> Option<Hit> {
    let used_name = user.used.full_name();
    let mut label = Label::for_verdict(&user.found.verdict, user.found.role);
    let mut remarks = vec![format!("uses {used_name}")];
    let origin_name = origins[user.origin].definition.full_name();
    if user.depth > 1 {
        remarks[0] += &format!(", which leads to {origin_name}");
    }
    remarks.extend(label.text.take());
    label.text = Some(remarks.join("; "));
    label.fields["role"] = "affected".into();
    label.fields["reason"] = "use".into();
    label.fields["symbol"] = origin_name.into();
    label.fields["depth"] = user.depth.into();

    let source = context.read_source(&user.file.indexed)?;
    Some(source.use_hit(
        user.file.symbols(),
        &user.found.name,
        user.found.offset,
        label,
    ))
}
