//! Finds the files that an import's module name means.

mod json;
mod packages;
mod tsconfig;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use language_kit::{ModuleFiles, ModuleQuery, folder_of, join_path};

use json::Json;

/// In the order in which they are tried.
const CODE_EXTENSIONS: [&str; 10] = [
    ".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".vue", ".svelte",
];
/// The files that hold the types of a JavaScript file beside them.
const DECLARATION_EXTENSIONS: [&str; 4] = [".d.ts", ".d.mts", ".d.cts", ".js.flow"];
/// React Native loads `button.ios.js` in place of `button.js`.
const PLATFORMS: [&str; 4] = ["android", "ios", "native", "web"];
/// For an extension in an import, those of the sources that are compiled to it.
const SOURCE_EXTENSIONS: [(&str, &[&str]); 4] = [
    (".js", &[".ts", ".tsx", ".js", ".jsx"]),
    (".jsx", &[".tsx", ".jsx"]),
    (".mjs", &[".mts", ".mjs"]),
    (".cjs", &[".cts", ".cjs"]),
];

thread_local! {
    static JSON_FILES: RefCell<BTreeMap<String, Option<Rc<Json>>>> = RefCell::default();
}

pub fn find_module(query: &ModuleQuery) -> ModuleFiles {
    let importer = query.importer();
    let folder = folder_of(&importer);
    let full_name = query.name();
    // Bundlers take options after a question mark.
    let name = full_name.split('?').next().unwrap_or_default();

    let files = if name == "." || name == ".." || name.starts_with("./") || name.starts_with("../")
    {
        files_at(query, folder, name)
    } else if name.starts_with('.') {
        // This asks for a submodule, and JavaScript has none.
        None
    } else if let Some(files) = tsconfig::find(query, folder, name) {
        Some(files)
    } else {
        return packages::find(query, folder, name);
    };
    files.map_or(ModuleFiles::Unknown, ModuleFiles::Files)
}

fn read_json(query: &ModuleQuery, path: &str) -> Option<Rc<Json>> {
    JSON_FILES.with_borrow_mut(|files| {
        let file = files.entry(path.into()).or_insert_with(|| {
            let text = query.read(path)?;
            Some(Rc::new(Json::parse(&text)))
        });
        file.clone()
    })
}

/// Returns `folder` and the folders around it, innermost first.
fn enclosing_folders(mut folder: &str) -> Vec<&str> {
    let mut folders = vec![folder];
    while !folder.is_empty() {
        folder = folder_of(folder);
        folders.push(folder);
    }
    folders
}

/// Returns the files of the module at a path, which may lack its extension or name a folder.
fn files_at(query: &ModuleQuery, folder: &str, relative: &str) -> Option<Vec<String>> {
    let path = join_path(folder, relative)?;
    for (compiled, sources) in SOURCE_EXTENSIONS {
        if let Some(stem) = path.strip_suffix(compiled)
            && let Some(files) = files_with_stem(query, stem, sources)
        {
            return Some(files);
        }
    }
    if query.exists(&path) {
        return Some(vec![path]);
    }
    let names_folder = relative.ends_with(['/', '.']);
    if !names_folder && let Some(files) = files_with_stem(query, &path, &CODE_EXTENSIONS) {
        return Some(files);
    }
    files_with_stem(query, &join_path(&path, "index")?, &CODE_EXTENSIONS)
}

/// Returns the first file that has one of the extensions, with its declaration files and its
/// versions for other platforms.
fn files_with_stem(query: &ModuleQuery, stem: &str, extensions: &[&str]) -> Option<Vec<String>> {
    let mut files = Vec::new();
    for extensions in [extensions, &DECLARATION_EXTENSIONS] {
        let mut paths = extensions.iter().map(|ending| format!("{stem}{ending}"));
        files.extend(paths.find(|path| query.exists(path)));
    }
    for platform in PLATFORMS {
        let mut paths = extensions
            .iter()
            .map(|ending| format!("{stem}.{platform}{ending}"));
        files.extend(paths.find(|path| query.exists(path)));
    }
    if files.is_empty() { None } else { Some(files) }
}

/// Looks `name` up in a table such as `paths` or `exports`, whose keys may have a `*`. Returns the
/// paths of the most specific key, with each `*` replaced.
fn mapped_paths(table: &Json, name: &str) -> Vec<String> {
    let mut best_paths = Vec::new();
    let mut best_length = None;
    for (key, value) in table.entries() {
        if key == name {
            return value.texts().into_iter().map(String::from).collect();
        }
        if let Some((prefix, suffix)) = key.split_once('*')
            && let Some(rest) = name.strip_prefix(prefix)
            && let Some(matched) = rest.strip_suffix(suffix)
            && Some(prefix.len()) > best_length
        {
            best_length = Some(prefix.len());
            let paths = value.texts().into_iter();
            best_paths = paths.map(|path| path.replace('*', matched)).collect();
        }
    }
    best_paths
}
