//! Records imports, and finds the files of the packages that they name.

use std::cmp::Reverse;
use std::sync::OnceLock;

use language_kit::{
    Import, ModuleFiles, ModuleQuery, Role, TreeWalker, Value, VisitedNode, folder_of, is_within,
    join_path,
};

use crate::links::link_use;

const QUOTES: [char; 2] = ['"', '`'];

/// What a `go.mod` declares.
struct Module {
    path: String,
    folder: String,
}

pub fn record_import(walker: &mut TreeWalker, import: VisitedNode) {
    let Some(path_node) = import.field("path") else {
        return;
    };
    // The quotes stay, so that `find_module` can tell an import's path from a name in the code.
    let quoted_path = walker.node_as_name(path_node);
    let local = match import.field("name") {
        Some(name) if name.kind() == "blank_identifier" => return,
        Some(name) if name.kind() == "dot" => None,
        Some(name) => {
            link_use(walker, name, Role::Import, Value::External);
            Some((name.byte_range(), walker.node_as_name(name)))
        }
        None => {
            let name = usual_package_name(quoted_path.trim_matches(QUOTES));
            if name.is_empty() {
                return;
            }
            Some((path_node.byte_range(), name.to_string()))
        }
    };
    let Some(file) = import.ancestor_of_kind(&["source_file"]) else {
        return;
    };
    walker.facts.links.imports.push(Import {
        local,
        target: Value::Module(quoted_path),
        scope: file.byte_range(),
        is_exported: false,
    });
}

/// Returns the name that a package has by convention: `yaml` for `a/go-yaml/v2` and `a/yaml.v3`.
fn usual_package_name(path: &str) -> &str {
    let mut parts = path.rsplit('/');
    let mut name = parts.next().unwrap_or_default();
    if is_major_version(name) {
        name = parts.next().unwrap_or(name);
    }
    name = name.strip_prefix("go-").unwrap_or(name);
    name = name.strip_suffix("-go").unwrap_or(name);
    name.split('.').next().unwrap_or(name)
}

/// A module's path shows its version only from `v2` on, so `v1` is an ordinary package.
fn is_major_version(part: &str) -> bool {
    match part.strip_prefix('v') {
        Some(number) => number.parse::<u32>().is_ok_and(|version| version >= 2),
        None => false,
    }
}

/// Implements `Language::find_module`.
pub fn find_module(query: &ModuleQuery) -> ModuleFiles {
    static MODULES: OnceLock<Vec<Module>> = OnceLock::new();

    let name = query.name();
    let modules = MODULES.get_or_init(|| read_modules(query));
    if !name.starts_with(QUOTES) || modules.is_empty() {
        return ModuleFiles::Unknown;
    }
    let path = name.trim_matches(QUOTES);
    let importer = query.importer();

    // Two clones of a repository declare the same module path, so the module nearest to the importer wins.
    let own_folder = query.own_folder();
    let mut candidates: Vec<&Module> = modules.iter().collect();
    candidates.sort_by_key(|module| {
        let contains_importer = is_within(&importer, &module.folder);
        let is_in_same_repository = is_within(&module.folder, &own_folder);
        Reverse((contains_importer, is_in_same_repository))
    });
    for module in candidates {
        let relative = match path.strip_prefix(&module.path) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => rest.to_string(),
            _ if is_within(&importer, &module.folder) => format!("vendor/{path}"),
            _ => continue,
        };
        if let Some(folder) = join_path(&module.folder, &relative) {
            let files = package_files(query, &folder, &importer);
            if !files.is_empty() {
                return ModuleFiles::Files(files);
            }
        }
    }
    ModuleFiles::External
}

/// Returns the project's modules, with an inner one before the one around it.
fn read_modules(query: &ModuleQuery) -> Vec<Module> {
    let mut modules = Vec::new();
    for file in query.files_named("go.mod") {
        if let Some(path) = word_after_keyword(query, &file, "module") {
            let folder = folder_of(&file).to_string();
            modules.push(Module { path, folder });
        }
        modules.extend(read_replacements(query, &file));
    }
    modules.sort_by(|left, right| right.folder.cmp(&left.folder));
    modules
}

/// Returns a module for each line such as `replace example.com/shop => ../shop`.
fn read_replacements(query: &ModuleQuery, file: &str) -> Vec<Module> {
    let bytes = query.read(file).unwrap_or_default();
    let mut modules = Vec::new();
    for line in String::from_utf8_lossy(&bytes).lines() {
        let code = line.split("//").next().unwrap_or_default();
        if let Some((old, new)) = code.split_once("=>")
            && let Some(path) = old.split_whitespace().find(|word| *word != "replace")
            && new.trim().starts_with('.')
            && let Some(folder) = join_path(folder_of(file), new.trim())
        {
            let path = path.trim_matches(QUOTES).to_string();
            modules.push(Module { path, folder });
        }
    }
    modules
}

/// Returns the files that an importer sees. The tests in a folder also see the names that the
/// package's own test files add to it.
fn package_files(query: &ModuleQuery, folder: &str, importer: &str) -> Vec<String> {
    let mut files = query.files_in(folder);
    files.retain(|file| {
        if !file.ends_with("_test.go") {
            return file.ends_with(".go");
        }
        folder_of(importer) == folder
            && word_after_keyword(query, file, "package")
                .is_some_and(|package| !package.ends_with("_test"))
    });
    files
}

/// Returns the word after `keyword` in the first line of a file that starts with `keyword`.
fn word_after_keyword(query: &ModuleQuery, file: &str, keyword: &str) -> Option<String> {
    let bytes = query.read(file)?;
    let text = String::from_utf8_lossy(&bytes);
    let mut has_seen_keyword = false;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let code = line.split("//").next().unwrap_or_default();
        let mut words = code.split_whitespace();
        if !has_seen_keyword {
            has_seen_keyword = words.next() == Some(keyword);
        }
        // In `module (`, the word is on a later line.
        if has_seen_keyword && let Some(word) = words.find(|word| *word != "(") {
            return Some(word.trim_matches(QUOTES).to_string());
        }
    }
    None
}
