//! Finds the code that imports something which has changed, though no symbol's change shows it.

use guest::PluginError;
use guest::facts::Role;
use guest::page::Hit;
use memchr::memmem;
use rustc_hash::FxHashSet;

use super::broken_uses::{self, GoneDefinition, MAX_USES};
use super::changed_files::{ChangedFile, FileVersion};
use crate::index;
use crate::resolve::Verdict;
use crate::tools::source::Label;
use crate::tools::{CallContext, other_names};

/// A name that a file no longer exports, and the lines on which that name now means nothing.
pub struct LostExport {
    name: String,
    path: String,
    unresolved_uses: Vec<Hit>,
}

/// Returns the lost exports, other than those of definitions that are `gone`. Also returns whether the
/// lists were cut.
pub fn find_lost(
    context: &mut CallContext,
    files: &[ChangedFile],
    gone: &[GoneDefinition],
) -> Result<(Vec<LostExport>, bool), PluginError> {
    let mut examined_names: FxHashSet<&str> = gone.iter().map(GoneDefinition::name).collect();
    let mut lost = Vec::new();
    let mut use_count = 0;
    for file in files {
        let (Some(old), Some(new)) = (&file.old, &file.new) else {
            continue;
        };
        for name in old.exported_names.difference(&new.exported_names) {
            if use_count >= MAX_USES {
                return Ok((lost, true));
            }
            if !examined_names.insert(name) {
                continue;
            }
            let mut unresolved_uses = Vec::new();
            for remaining in broken_uses::uses_of_name(context, name)? {
                use_count += 1;
                if remaining.has_meaning == Some(false) {
                    unresolved_uses.push(remaining.hit);
                }
            }
            if !unresolved_uses.is_empty() {
                lost.push(LostExport {
                    name: name.clone(),
                    path: file.path.clone(),
                    unresolved_uses,
                });
            }
        }
    }
    Ok((lost, false))
}

/// Returns the uses that had a meaning in `old_context`, the project before the change.
pub fn confirm_lost(
    old_context: &mut CallContext,
    lost: Vec<LostExport>,
) -> Result<Vec<Hit>, PluginError> {
    let mut hits = Vec::new();
    for export in lost {
        let mut resolved_lines = FxHashSet::default();
        for old in broken_uses::uses_of_name(old_context, &export.name)? {
            if old.has_meaning == Some(true) {
                resolved_lines.insert(path_and_code(&old.hit));
            }
        }
        for mut hit in export.unresolved_uses {
            if !resolved_lines.contains(&path_and_code(&hit)) {
                continue;
            }
            let mut remark = format!(
                "uses {}, which {} no longer exports",
                export.name, export.path
            );
            if hit.path == export.path {
                remark = format!("uses {}, which is no longer imported", export.name);
            }
            broken_uses::add_remark(&mut hit, &remark);
            hit.fields["reason"] = "removed".into();
            hit.fields["symbol"] = export.name.as_str().into();
            hits.push(hit);
        }
    }
    Ok(hits)
}

fn path_and_code(hit: &Hit) -> (String, String) {
    (hit.path.clone(), hit.fields["code"].to_string())
}

/// Returns the uses of each default export that has changed and is no symbol, as in
/// `export default function () {}`.
pub fn find_uses_of_defaults(
    context: &mut CallContext,
    files: &[ChangedFile],
) -> Result<Vec<Hit>, PluginError> {
    let mut hits = Vec::new();
    for file in files {
        let (Some(old), Some(new)) = (&file.old, &file.new) else {
            continue;
        };
        if !has_changed_default(old, new) && !has_changed_default(new, old) {
            continue;
        }
        let Some(module) = context.resolver.project.file_at(&file.path) else {
            continue;
        };
        for search in other_names::importers_names(context, &module)? {
            let name_hash = index::name_hash(search.name.as_bytes());
            for (importer, offsets) in context.index().uses(name_hash)? {
                if search
                    .only_in
                    .as_ref()
                    .is_some_and(|path| *path != importer.document.path)
                {
                    continue;
                }
                let Some(source) = context.read_source(&importer) else {
                    continue;
                };
                let importer = context.resolver.project.file(importer);
                for offset in offsets {
                    let label = label_for_default(&file.path, search.only_in.is_some());
                    hits.push(source.use_hit(importer.symbols(), &search.name, offset, label));
                }
            }
        }
    }
    Ok(hits)
}

/// Returns whether `version` has a line that `other` lacks, in no symbol and after `export default`.
fn has_changed_default(version: &FileVersion, other: &FileVersion) -> bool {
    let Some(offset) = memmem::find(version.text(), b"export default") else {
        return false;
    };
    let changed_lines = version.changed_lines_outside_symbols(other);
    changed_lines.iter().any(|line| line.end as usize > offset)
}

/// A name that is exported again can be anywhere, so its uses match only by name.
fn label_for_default(module_path: &str, is_in_importer: bool) -> Label {
    let verdict = if is_in_importer {
        Verdict::Resolved
    } else {
        Verdict::ByName
    };
    let mut label = Label::for_verdict(&verdict, Role::Unknown);
    let mut remarks = vec![format!("uses the default export of {module_path}")];
    remarks.extend(label.text.take());
    label.text = Some(remarks.join("; "));
    label.fields["role"] = "affected".into();
    label.fields["reason"] = "use".into();
    label.fields["symbol"] = "default".into();
    label.fields["depth"] = 1.into();
    label
}
