//! Finds a module by the `baseUrl` and `paths` of the nearest `tsconfig.json` or `jsconfig.json`.

use std::rc::Rc;

use language_kit::{ModuleQuery, folder_of, join_path};

use super::json::Json;
use super::{enclosing_folders, files_at, mapped_paths, packages, read_json};

/// Ends a cycle of `extends`.
const MAX_CONFIGS: usize = 16;

struct Config {
    folder: String,
    json: Rc<Json>,
}

impl Config {
    fn option(&self, name: &str) -> &Json {
        self.json.get("compilerOptions").get(name)
    }
}

pub fn find(query: &ModuleQuery, importer_folder: &str, name: &str) -> Option<Vec<String>> {
    let configs = with_extended_configs(query, nearest_config(query, importer_folder)?);
    let base_folder = configs
        .iter()
        .find_map(|config| join_path(&config.folder, config.option("baseUrl").as_text()?));

    let with_paths = configs
        .iter()
        .find(|config| matches!(config.option("paths"), Json::Object(_)));
    if let Some(config) = with_paths {
        let folder = base_folder.as_ref().unwrap_or(&config.folder);
        for path in mapped_paths(config.option("paths"), name) {
            if let Some(files) = files_at(query, folder, &path) {
                return Some(files);
            }
        }
    }
    files_at(query, &base_folder?, name)
}

fn nearest_config(query: &ModuleQuery, importer_folder: &str) -> Option<String> {
    for folder in enclosing_folders(importer_folder) {
        for name in ["tsconfig.json", "jsconfig.json"] {
            let path = join_path(folder, name)?;
            if read_json(query, &path).is_some() {
                return Some(path);
            }
        }
    }
    None
}

/// Returns a configuration and those that it extends. An earlier one overrides a later one.
fn with_extended_configs(query: &ModuleQuery, path: String) -> Vec<Config> {
    let mut configs = Vec::new();
    let mut pending = vec![path];
    while configs.len() < MAX_CONFIGS
        && let Some(path) = pending.pop()
    {
        let Some(json) =
            read_json(query, &path).or_else(|| read_json(query, &format!("{path}.json")))
        else {
            continue;
        };
        let folder = folder_of(&path);
        for extended in json.get("extends").texts() {
            if extended.starts_with('.') {
                pending.extend(join_path(folder, extended));
            } else {
                pending.extend(packages::path_in_workspace(query, folder, extended));
            }
        }
        let folder = folder.into();
        configs.push(Config { folder, json });
    }
    configs
}
