//! Finds a module by the project's `package.json` files.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use language_kit::{ModuleFiles, ModuleQuery, folder_of, join_path, prefer_own_repository};

use super::json::Json;
use super::{enclosing_folders, files_at, mapped_paths, read_json};

/// The modules of Node.js that can be named without `node:`.
const NODE_MODULES: &str = "assert async_hooks buffer child_process cluster console crypto dgram \
    dns events fs http http2 https module net os path perf_hooks process querystring readline \
    stream string_decoder timers tls tty url util v8 vm worker_threads zlib";
const EXTERNAL_PREFIXES: [&str; 5] = ["node:", "bun:", "npm:", "jsr:", "https:"];
const DEPENDENCY_TABLES: [&str; 4] = [
    "dependencies",
    "devDependencies",
    "peerDependencies",
    "optionalDependencies",
];
/// How the version of a dependency starts if its code is in the project.
const LOCAL_VERSION_PREFIXES: [&str; 4] = ["workspace:", "file:", "link:", "portal:"];
const ENTRY_FIELDS: [&str; 5] = ["source", "module", "main", "types", "svelte"];
/// The folders that sources in `src` are usually compiled to.
const OUTPUT_FOLDERS: [&str; 4] = ["dist/", "build/", "lib/", "out/"];

thread_local! {
    static FOLDERS_BY_PACKAGE: OnceCell<BTreeMap<String, Vec<String>>> = const { OnceCell::new() };
}

/// Finds the files of a module whose name is not a relative path, such as `@shop/cart/totals`.
pub fn find(query: &ModuleQuery, importer_folder: &str, name: &str) -> ModuleFiles {
    if EXTERNAL_PREFIXES
        .iter()
        .any(|start| name.starts_with(start))
    {
        return ModuleFiles::External;
    }
    let (package, subpath) = split_name(name);
    let folders = workspace_folders(query, importer_folder, package);
    let files = match folders.as_slice() {
        _ if name.starts_with('#') => find_own_import(query, importer_folder, name),
        [] if is_external(query, importer_folder, package) => return ModuleFiles::External,
        [folder] => find_in_package(query, folder, subpath),
        _ => None,
    };
    files.map_or(ModuleFiles::Unknown, ModuleFiles::Files)
}

/// Returns the path that a name such as `@shop/config/base.json` has in the project.
pub fn path_in_workspace(query: &ModuleQuery, importer_folder: &str, name: &str) -> Option<String> {
    let (package, subpath) = split_name(name);
    match workspace_folders(query, importer_folder, package).as_slice() {
        [folder] => join_path(folder, subpath),
        _ => None,
    }
}

/// Splits `@shop/cart/totals` into `@shop/cart` and `/totals`.
fn split_name(name: &str) -> (&str, &str) {
    let slashes_in_package = usize::from(name.starts_with('@'));
    match name.match_indices('/').nth(slashes_in_package) {
        Some((offset, _)) => name.split_at(offset),
        None => (name, ""),
    }
}

/// Returns the folders of the project's packages with this name. If the importer is inside one of
/// them, returns only that folder.
fn workspace_folders(query: &ModuleQuery, importer_folder: &str, package: &str) -> Vec<String> {
    let mut folders = FOLDERS_BY_PACKAGE.with(|cell| {
        let packages = cell.get_or_init(|| read_workspace(query));
        packages.get(package).cloned().unwrap_or_default()
    });
    for enclosing in enclosing_folders(importer_folder) {
        if folders.iter().any(|folder| folder == enclosing) {
            return vec![enclosing.into()];
        }
    }
    prefer_own_repository(query, &mut folders);
    folders
}

fn read_workspace(query: &ModuleQuery) -> BTreeMap<String, Vec<String>> {
    let mut packages: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for path in query.files_named("package.json") {
        if let Some(manifest) = read_json(query, &path)
            && let Some(name) = manifest.get("name").as_text()
        {
            let folders = packages.entry(name.into()).or_default();
            folders.push(folder_of(&path).into());
        }
    }
    packages
}

fn read_manifest(query: &ModuleQuery, folder: &str) -> Option<Rc<Json>> {
    read_json(query, &join_path(folder, "package.json")?)
}

fn is_external(query: &ModuleQuery, importer_folder: &str, package: &str) -> bool {
    for folder in enclosing_folders(importer_folder) {
        let Some(manifest) = read_manifest(query, folder) else {
            continue;
        };
        for table in DEPENDENCY_TABLES {
            if let Some(version) = manifest.get(table).get(package).as_text() {
                let mut prefixes = LOCAL_VERSION_PREFIXES.iter();
                return !prefixes.any(|prefix| version.starts_with(prefix));
            }
        }
    }
    NODE_MODULES.split(' ').any(|module| module == package)
}

/// Finds a name such as `#totals` in the `imports` of the importer's package.
fn find_own_import(query: &ModuleQuery, importer_folder: &str, name: &str) -> Option<Vec<String>> {
    for folder in enclosing_folders(importer_folder) {
        if let Some(manifest) = read_manifest(query, folder) {
            return first_source(query, folder, &mapped_paths(manifest.get("imports"), name));
        }
    }
    None
}

/// Finds `subpath`, such as `/totals` or the empty string, in the package at `folder`. Tries the manifest's
/// `exports`, then its entry fields such as `main`, and then the subpath itself, also under `src`.
fn find_in_package(query: &ModuleQuery, folder: &str, subpath: &str) -> Option<Vec<String>> {
    let manifest = read_manifest(query, folder)?;
    let exports = manifest.get("exports");
    let mut paths = mapped_paths(exports, &format!(".{subpath}"));
    if subpath.is_empty() {
        // `exports` maps either subpaths, as in `{".": "a.js"}`, or conditions, as in `{"import": "a.js"}`.
        // In the second form, every string in it is an entry point.
        let lists_subpaths = exports
            .entries()
            .iter()
            .any(|(key, _)| key.starts_with('.'));
        if !lists_subpaths {
            paths.extend(exports.texts().into_iter().map(String::from));
        }
        for field in ENTRY_FIELDS {
            paths.extend(manifest.get(field).as_text().map(String::from));
        }
    }
    paths.push(format!(".{subpath}"));
    paths.push(format!("src{subpath}"));
    first_source(query, folder, &paths)
}

/// Returns the files for the best of `paths` that exists. Best is the source of a compiled path, as
/// `src/a.ts` is for `dist/a.js`. Then come the paths themselves, with `.d.ts` files last.
fn first_source(query: &ModuleQuery, folder: &str, paths: &[String]) -> Option<Vec<String>> {
    for path in paths {
        let path = path.strip_prefix("./").unwrap_or(path);
        for output in OUTPUT_FOLDERS {
            if let Some(compiled) = path.strip_prefix(output)
                && let Some(files) = files_at(query, folder, &format!("src/{}", stem(compiled)))
            {
                return Some(files);
            }
        }
    }
    let mut by_preference: Vec<&String> = paths.iter().collect();
    by_preference.sort_by_key(|path| path.contains(".d."));
    by_preference
        .into_iter()
        .find_map(|path| files_at(query, folder, path))
}

/// Takes an extension such as `.js` or `.d.ts` off a path.
fn stem(path: &str) -> &str {
    match path.rsplit_once('.') {
        Some((stem, _extension)) => stem.strip_suffix(".d").unwrap_or(stem),
        None => path,
    }
}
