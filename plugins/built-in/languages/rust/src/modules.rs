//! Finds the file of a module or a crate.

use std::cell::RefCell;
use std::collections::HashMap;

use language_kit::{ModuleFiles, ModuleQuery, folder_of, join_path, prefer_own_repository};

use crate::manifest::{Manifest, first_string};

const STANDARD_CRATES: [&str; 4] = ["std", "core", "alloc", "proc_macro"];
const ROOT_FILE_NAMES: [&str; 3] = ["lib.rs", "main.rs", "build.rs"];
/// The folders in which each file is a crate's root.
const ROOT_FOLDER_NAMES: [&str; 4] = ["tests", "examples", "benches", "bin"];
/// How many modules above a file are searched for its crate's root.
const MAX_MODULE_DEPTH: usize = 32;

/// What has been read of the project.
#[derive(Default)]
struct Project {
    /// `None` until the first query.
    manifests: Option<Vec<Manifest>>,
    /// For each file, its `mod NAME;` declarations.
    declarations: HashMap<String, Vec<ModuleDeclaration>>,
}

struct ModuleDeclaration {
    name: String,
    /// The text of its `#[path = "…"]`.
    path: Option<String>,
}

thread_local! {
    static PROJECT: RefCell<Project> = RefCell::default();
}

/// Implements `Language::find_module`.
pub fn find_module(query: &ModuleQuery) -> ModuleFiles {
    let importer = query.importer();
    let name = query.name();
    PROJECT.with_borrow_mut(|project| {
        let file = if let Some(child) = name.strip_prefix('.') {
            project.child_module(query, &importer, child)
        } else if name == "self" {
            Some(importer)
        } else if name == "crate" {
            project.crate_root(query, importer)
        } else if name == "super" || name.starts_with("super::") {
            project.ancestor_module(query, importer, name.split("::").count())
        } else {
            return find_crate(query, project.manifests(query), &importer, &name);
        };
        match file {
            Some(file) => ModuleFiles::Files(vec![file]),
            None => ModuleFiles::Unknown,
        }
    })
}

impl Project {
    fn manifests(&mut self, query: &ModuleQuery) -> &[Manifest] {
        self.manifests.get_or_insert_with(|| {
            let mut manifests = Vec::new();
            for path in query.files_named("Cargo.toml") {
                manifests.push(Manifest::parse(folder_of(&path), &read_text(query, &path)));
            }
            manifests
        })
    }

    fn declaration(
        &mut self,
        query: &ModuleQuery,
        file: &str,
        name: &str,
    ) -> Option<&ModuleDeclaration> {
        let entry = self.declarations.entry(file.into());
        let declarations = entry.or_insert_with(|| module_declarations(&read_text(query, file)));
        declarations
            .iter()
            .find(|declaration| declaration.name == name)
    }

    /// Returns whether Cargo starts a crate at this file.
    fn is_root(&mut self, query: &ModuleQuery, file: &str) -> bool {
        let folder = folder_of(file);
        if self.parent_module(query, file).is_some() {
            return false;
        }
        if ROOT_FILE_NAMES.contains(&last_part(file))
            || ROOT_FOLDER_NAMES.contains(&last_part(folder))
        {
            return true;
        }
        self.manifests(query).iter().any(|manifest| {
            let mut paths = manifest.target_paths.iter();
            paths.any(|path| join_path(&manifest.folder, path).as_deref() == Some(file))
        })
    }

    fn child_module(&mut self, query: &ModuleQuery, file: &str, name: &str) -> Option<String> {
        let name = name.trim_start_matches("r#");
        if let Some(path) = &self.declaration(query, file, name)?.path {
            return join_path(folder_of(file), path).filter(|path| query.exists(path));
        }
        let folder = if last_part(file) == "mod.rs" || self.is_root(query, file) {
            folder_of(file)
        } else {
            file.strip_suffix(".rs")?
        };
        let stem = join_path(folder, name)?;
        [format!("{stem}.rs"), format!("{stem}/mod.rs")]
            .into_iter()
            .find(|path| query.exists(path))
    }

    /// Returns the file that declares `file` as a module.
    fn parent_module(&mut self, query: &ModuleQuery, file: &str) -> Option<String> {
        if matches!(last_part(file), "lib.rs" | "main.rs") {
            return None;
        }
        let stem = file.strip_suffix("/mod.rs").or(file.strip_suffix(".rs"))?;
        let folder = folder_of(stem);
        let mut candidates = vec![format!("{folder}.rs")];
        for name in ["mod.rs", "lib.rs", "main.rs"] {
            candidates.extend(join_path(folder, name));
        }
        // A module such as `tests/common/mod.rs` is shared by the roots beside it.
        if ROOT_FOLDER_NAMES.contains(&last_part(folder)) && last_part(file) == "mod.rs" {
            candidates.extend(query.files_in(folder));
        }
        for manifest in self.manifests(query) {
            for path in &manifest.target_paths {
                if let Some(root) = join_path(&manifest.folder, path)
                    && folder_of(&root) == folder
                {
                    candidates.push(root);
                }
            }
        }
        candidates.into_iter().find(|candidate| {
            candidate != file
                && self
                    .declaration(query, candidate, last_part(stem))
                    .is_some()
        })
    }

    fn ancestor_module(
        &mut self,
        query: &ModuleQuery,
        mut file: String,
        levels_up: usize,
    ) -> Option<String> {
        for _ in 0..levels_up {
            file = self.parent_module(query, &file)?;
        }
        Some(file)
    }

    fn crate_root(&mut self, query: &ModuleQuery, mut file: String) -> Option<String> {
        for _ in 0..MAX_MODULE_DEPTH {
            if self.is_root(query, &file) {
                return Some(file);
            }
            file = self.parent_module(query, &file)?;
        }
        None
    }
}

/// Finds the crate that `importer` calls `name`.
fn find_crate(
    query: &ModuleQuery,
    manifests: &[Manifest],
    importer: &str,
    name: &str,
) -> ModuleFiles {
    if STANDARD_CRATES.contains(&name) {
        return ModuleFiles::External;
    }
    // The importer's own manifest, and that of its workspace.
    let mut enclosing: Vec<&Manifest> = Vec::new();
    for manifest in manifests {
        if manifest.folder.is_empty() || importer.starts_with(&format!("{}/", manifest.folder)) {
            enclosing.push(manifest);
        }
    }
    enclosing.sort_by_key(|manifest| std::cmp::Reverse(manifest.folder.len()));

    let mut renamed = enclosing
        .iter()
        .flat_map(|manifest| &manifest.renamed_dependencies);
    let package = match renamed.find(|(new_name, _)| new_name == name) {
        Some((_, package)) => package,
        None => name,
    };
    let mut roots = Vec::new();
    for manifest in manifests {
        let names = [
            manifest.package_name.as_deref(),
            manifest.library_name.as_deref(),
        ];
        let path = manifest.library_path.as_deref().unwrap_or("src/lib.rs");
        if names.contains(&Some(package))
            && let Some(root) = join_path(&manifest.folder, path)
            && query.exists(&root)
        {
            roots.push(root);
        }
    }

    prefer_own_repository(query, &mut roots);

    let mut dependencies = enclosing.iter().flat_map(|manifest| &manifest.dependencies);
    match roots.len() {
        0 if dependencies.any(|dependency| dependency == name) => ModuleFiles::External,
        1 => ModuleFiles::Files(roots),
        _ => ModuleFiles::Unknown,
    }
}

/// Returns each `mod NAME;` in a file's text.
fn module_declarations(text: &str) -> Vec<ModuleDeclaration> {
    let mut declarations = Vec::new();
    let mut path = None;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let line = line.split("//").next().unwrap_or_default().trim();
        if line.starts_with("#[path") {
            path = first_string(line).map(String::from);
        }
        let words: Vec<&str> = line.split_whitespace().collect();
        for pair in words.windows(2) {
            if pair[0] == "mod"
                && let Some(name) = pair[1].strip_suffix(';')
            {
                let name = name.trim_start_matches("r#").into();
                declarations.push(ModuleDeclaration {
                    name,
                    path: path.take(),
                });
            }
        }
        if line.ends_with('{') {
            path = None;
        }
    }
    declarations
}

/// Returns a file's text, which is empty if the file cannot be read.
fn read_text(query: &ModuleQuery, path: &str) -> String {
    String::from_utf8_lossy(&query.read(path).unwrap_or_default()).into()
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
