//! Finds where to start reading: the README, the files that a package is entered by, and `main` functions.

use std::cmp::Reverse;

use guest::PluginError;
use guest::file_kind::FileKind;
use guest::page::Hit;
use serde_json::json;

use super::{MapFile, path_below};
use crate::index::Fields;
use crate::tools::CallContext;
use crate::tools::source::HitStyle;

const MAX_MAIN_FUNCTIONS: usize = 4;
const MAX_SIZE_RATIO: u32 = 10;
const MAX_ENTRY_FILES: usize = 3;
const ENTRY_FILE_NAMES: [&str; 10] = [
    "__init__.py",
    "__main__.py",
    "doc.go",
    "index.js",
    "index.ts",
    "index.tsx",
    "lib.rs",
    "main.js",
    "main.ts",
    "main.py",
];
/// Programs in these folders serve the project's own developers.
const TOOL_FOLDERS: [&str; 5] = ["contrib", "script", "scripts", "tools", "utils"];

pub fn find(
    context: &mut CallContext,
    root: &str,
    files: &[MapFile],
) -> Result<Vec<Hit>, PluginError> {
    let mut hits = Vec::new();
    let is_readme = |file: &&MapFile| {
        let path = path_below(file.path(), root);
        !path.contains('/') && path.to_lowercase().starts_with("readme")
    };
    if let Some(readme) = files
        .iter()
        .filter(is_readme)
        .min_by_key(|file| file.path().len())
    {
        hits.push(file_hit(readme, "introduction"));
    }
    hits.extend(main_functions(context, root, files)?);

    let mut entry_files = Vec::new();
    for file in files {
        let name = file.path().rsplit('/').next().unwrap_or_default();
        if file.kind == FileKind::Source && ENTRY_FILE_NAMES.contains(&name) && !is_tool(file, root)
        {
            entry_files.push(file);
        }
    }
    // Those further in belong to parts of a package.
    let least_depth = entry_files.iter().map(|file| depth(file)).min();
    entry_files.retain(|file| Some(depth(file)) == least_depth);
    entry_files.sort_by_key(|file| Reverse(file.indexed.document.weight));
    for file in entry_files.into_iter().take(MAX_ENTRY_FILES) {
        hits.push(file_hit(file, "entry point"));
    }
    Ok(hits)
}

/// Returns the `main` functions in the outermost and largest files.
fn main_functions(
    context: &mut CallContext,
    root: &str,
    files: &[MapFile],
) -> Result<Vec<Hit>, PluginError> {
    let mut candidates = Vec::new();
    for name in ["main", "Main"] {
        for (indexed, positions) in context.index().definitions(name, Fields::Excluded)? {
            // `files` is in order of path.
            if let Ok(found) =
                files.binary_search_by(|file| file.path().cmp(&indexed.document.path))
                && files[found].is_parsed_source()
                && !is_tool(&files[found], root)
            {
                candidates.push((&files[found], positions));
            }
        }
    }
    candidates.sort_by_key(|(file, _)| (depth(file), Reverse(file.indexed.document.weight)));

    // In C, a small file beside the programs often has a `main` that only tests that file.
    if let Some((first, _)) = candidates.first() {
        let min_weight = first.indexed.document.weight / MAX_SIZE_RATIO;
        candidates.retain(|(file, _)| file.indexed.document.weight >= min_weight);
    }

    let mut hits = Vec::new();
    for (file, positions) in candidates {
        let symbols = context.index().symbols(file.indexed)?.symbols;
        let mut named = positions
            .iter()
            .map(|position| &symbols[*position as usize]);
        if let Some(symbol) =
            named.rfind(|symbol| symbol.kind.is_callable() && !symbol.is_declaration)
            && let Some(source) = context.read_source(file.indexed)
        {
            let mut hit = source.symbol_hit(&symbols, symbol, HitStyle::WithContainer);
            hit.text = format!("{}  [entry point]", source.signature(symbol));
            hit.fields["role"] = "entry".into();
            hits.push(hit);
        }
        if hits.len() == MAX_MAIN_FUNCTIONS {
            break;
        }
    }
    Ok(hits)
}

fn is_tool(file: &MapFile, root: &str) -> bool {
    let path = path_below(file.path(), root);
    path == "build.rs"
        || path
            .split('/')
            .any(|folder| TOOL_FOLDERS.contains(&folder) || folder.starts_with('.'))
}

fn depth(file: &MapFile) -> usize {
    file.path().matches('/').count()
}

fn file_hit(file: &MapFile, label: &str) -> Hit {
    Hit {
        path: file.path().into(),
        first_line: 1,
        last_line: 1,
        text: format!("[{label}]"),
        fields: json!({"role": "entry", "kind": "file"}),
    }
}
