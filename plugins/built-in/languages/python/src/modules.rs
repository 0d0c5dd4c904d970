//! Finds the files that a module's name means. A *root* is a folder that holds top-level modules and
//! packages, as each folder in `sys.path` does.

use std::collections::HashSet;
use std::sync::OnceLock;

use language_kit::{
    ModuleFiles, ModuleQuery, folder_of, is_within, join_path, prefer_own_repository,
};

/// What may follow a module's path. A package wins over a file, and a stub goes with either.
const MODULE_ENDINGS: [&str; 4] = ["/__init__.py", "/__init__.pyi", ".py", ".pyi"];

const BUILD_FILES: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];
const SOURCE_FOLDERS: [&str; 3] = ["src", "lib", "python"];

/// The standard modules whose names projects often give to modules of their own.
const COMMON_STANDARD_MODULES: &str = "abc array ast asyncio base64 calendar code codecs \
    collections copy csv dataclasses datetime decimal email enum functools glob gzip html http \
    inspect io itertools json locale logging math numbers operator os pathlib pickle platform \
    queue random re resource secrets select signal site socket ssl statistics string struct \
    subprocess sys tempfile threading time token traceback types typing unittest uuid warnings xml";

pub fn find_module(query: &ModuleQuery) -> ModuleFiles {
    let name = query.name();
    let without_dots = name.trim_start_matches('.');
    let path = without_dots.replace('.', "/");
    let dot_count = name.len() - without_dots.len();
    if dot_count == 0 {
        return find_absolute(query, &path);
    }

    let relative = "../".repeat(dot_count - 1) + &path;
    let files = files_of_module(query, folder_of(&query.importer()), &relative);
    if files.is_empty() {
        return ModuleFiles::Unknown;
    }
    ModuleFiles::Files(files)
}

fn find_absolute(query: &ModuleQuery, path: &str) -> ModuleFiles {
    let importer = query.importer();
    let top_name = path.split('/').next().unwrap_or(path);
    let is_standard = COMMON_STANDARD_MODULES
        .split(' ')
        .any(|standard| standard == top_name);

    let own_folder = query.own_folder();
    let source_folder = join_path(&own_folder, "src").unwrap_or_default();
    for root in [package_root(query, &importer), &own_folder, &source_folder] {
        let files = files_of_module(query, root, path);
        let is_hidden = is_standard && is_in_package(query, root);
        if !files.is_empty() && !is_hidden {
            return ModuleFiles::Files(files);
        }
    }
    if is_standard {
        return ModuleFiles::External;
    }

    let folders = folders_with_module(query, path);
    let mut roots = folders.clone();
    roots.retain(|folder| !is_in_package(query, folder));
    roots.retain(|folder| is_within(folder, &own_folder) || is_installable(query, folder));
    prefer_own_repository(query, &mut roots);
    if let [root] = &roots[..] {
        return ModuleFiles::Files(files_of_module(query, root, path));
    }
    // A program can add any folder to `sys.path`, and a build can generate a package's modules.
    if !folders.is_empty() || may_be_in_project(query, &importer, top_name) {
        return ModuleFiles::Unknown;
    }
    ModuleFiles::External
}

/// Returns the source and the stub of the module at `path` in `folder`, where they exist.
fn files_of_module(query: &ModuleQuery, folder: &str, path: &str) -> Vec<String> {
    let mut files = Vec::new();
    let Some(module) = join_path(folder, path) else {
        return files;
    };
    for endings in MODULE_ENDINGS.chunks(2) {
        for ending in endings {
            let file = format!("{module}{ending}");
            // A package at the project's top has an empty path.
            let file = file.trim_start_matches('/');
            if query.exists(file) {
                files.push(file.to_owned());
            }
        }
        if !files.is_empty() {
            break;
        }
    }
    files
}

/// Returns each folder of the project that has a module at `path`.
fn folders_with_module(query: &ModuleQuery, path: &str) -> Vec<String> {
    let mut folders = Vec::new();
    for ending in MODULE_ENDINGS {
        let suffix = format!("{path}{ending}");
        for file in query.files_named(&suffix) {
            if let Some(folder) = file.strip_suffix(&suffix) {
                folders.push(folder.trim_end_matches('/').to_owned());
            }
        }
    }
    folders.sort();
    folders.dedup();
    folders
}

/// Returns whether another repository can import the modules in `root`, since a build file is in that
/// folder or, as for `src`, beside it.
fn is_installable(query: &ModuleQuery, root: &str) -> bool {
    let mut folders = vec![root];
    if SOURCE_FOLDERS.contains(&root.rsplit('/').next().unwrap_or(root)) {
        folders.push(folder_of(root));
    }
    for folder in folders {
        for name in BUILD_FILES {
            if join_path(folder, name).is_some_and(|file| query.exists(&file)) {
                return true;
            }
        }
    }
    false
}

fn is_package(query: &ModuleQuery, folder: &str) -> bool {
    join_path(folder, "__init__.py").is_some_and(|file| query.exists(&file))
}

/// Returns whether the folder, or a folder around it, is a package.
fn is_in_package(query: &ModuleQuery, mut folder: &str) -> bool {
    while !is_package(query, folder) {
        if folder.is_empty() {
            return false;
        }
        folder = folder_of(folder);
    }
    true
}

/// Returns the innermost folder around a file that is no package.
fn package_root<'a>(query: &ModuleQuery, file: &'a str) -> &'a str {
    let mut folder = folder_of(file);
    while !folder.is_empty() && is_package(query, folder) {
        folder = folder_of(folder);
    }
    folder
}

/// Returns whether a top-level name may mean a folder of the project, which need not have an
/// `__init__.py`.
fn may_be_in_project(query: &ModuleQuery, importer: &str, top_name: &str) -> bool {
    // If the project's top is itself a package, no path shows that package's name.
    if is_package(query, &query.own_folder()) || names_in_package_paths(query).contains(top_name) {
        return true;
    }
    let mut folder = importer;
    while !folder.is_empty() {
        if folder.rsplit('/').next() == Some(top_name) {
            return true;
        }
        folder = folder_of(folder);
        for root in [".", "lib", "src"] {
            let path = join_path(folder, &format!("{root}/{top_name}")).unwrap_or_default();
            let files = query.files_in(&path);
            if files.iter().any(|file| file.ends_with(".py")) {
                return true;
            }
        }
    }
    false
}

/// Returns the name of each package, and of each folder around one.
fn names_in_package_paths(query: &ModuleQuery) -> &'static HashSet<String> {
    static NAMES: OnceLock<HashSet<String>> = OnceLock::new();
    NAMES.get_or_init(|| {
        let mut names = HashSet::new();
        for file in query.files_named("__init__.py") {
            names.extend(folder_of(&file).split('/').map(str::to_owned));
        }
        names
    })
}
