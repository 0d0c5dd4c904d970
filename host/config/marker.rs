//! The marker file by which a provider claims a project. It is the only file that we write into a
//! project.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::raw::{IdVariable, RawEntry};
use crate::error::problem;
use crate::paths;

/// One provider's rules for markers.
#[derive(Clone)]
pub struct Marker {
    provider: String,
    /// `detectFiles`: any of these marks a project, and `claim` writes the first.
    pub files: Vec<String>,
    /// `markerContent`: what `claim` writes, with `${name}` standing for the project's id.
    pub template: Option<String>,
    /// `idVariable`: how to tell the server a project's id when the marker is gone.
    pub id_variable: Option<IdVariable>,
    /// `idPattern`: a regex that the whole of a new id must match.
    id_pattern: Option<String>,
}

impl Marker {
    pub(super) fn from_raw(raw: &RawEntry) -> Self {
        Self {
            provider: raw.name.clone(),
            files: raw.detect_files.clone(),
            template: raw.marker_content.clone(),
            id_variable: raw.id_variable.clone(),
            id_pattern: raw.id_pattern.clone(),
        }
    }

    /// Returns whether the provider claims only the projects that have a marker.
    pub fn is_required(&self) -> bool {
        !self.files.is_empty()
    }

    /// Returns whether `folder` has any of the `files`.
    pub fn exists_in(&self, folder: &Utf8Path) -> bool {
        // With a leading slash, `join` would replace `folder` instead of appending to it.
        self.files
            .iter()
            .any(|name| folder.join(name.trim_start_matches('/')).exists())
    }

    /// Returns the path of the marker that `claim` writes in `project`.
    pub fn path_in(&self, project: &Utf8Path) -> Result<Utf8PathBuf> {
        let Some(name) = self.files.first() else {
            return Err(problem(
                format!(
                    "{} has no detectFiles, so it claims every project",
                    self.provider
                ),
                "see `codeindex-sync remove`, or give its entry detectFiles",
            ));
        };
        let path = paths::normalize(&project.join(name.trim_start_matches('/')));
        if !is_in_working_tree(&path, project) {
            return Err(problem(
                format!("the marker {name} would be outside the files of {project}"),
                "make detectFiles name a file inside the project",
            ));
        }
        Ok(path)
    }

    /// Returns the text of the marker at `path_in(project)`, or None if that file cannot be read.
    /// The other `files` are not tried.
    pub fn read(&self, project: &Utf8Path) -> Option<String> {
        let path = self.path_in(project).ok()?;
        // Reading a named pipe would block.
        if !path.is_file() {
            return None;
        }
        std::fs::read_to_string(path).ok()
    }

    /// Returns whether the marker in `project` has `id` as a whole line or a whole JSON string.
    pub fn has_id(&self, project: &Utf8Path, id: &str) -> bool {
        let Some(text) = self.read(project) else {
            return false;
        };
        // Splitting `{"id": "shop"}` at its quotes makes `shop` one of the parts.
        text.split(['"', '\n']).any(|part| part == id)
    }

    /// Returns the text of a new marker for the project with this id.
    pub fn render(&self, id: &str) -> Result<String> {
        let provider = &self.provider;
        let Some(template) = &self.template else {
            return Err(problem(
                format!("{provider} has no markerContent to write"),
                "add markerContent to its entry, or create the marker file yourself",
            ));
        };
        if let Some(pattern) = &self.id_pattern {
            let id_regex = regex::Regex::new(&format!("^(?:{pattern})$"))?;
            if !id_regex.is_match(id) {
                return Err(problem(
                    format!(
                        "{provider} takes only ids that match {pattern}, and \"{id}\" does not"
                    ),
                    "choose a matching id with --id",
                ));
            }
        }

        let is_json = serde_json::from_str::<serde_json::Value>(template).is_ok();
        if !is_json {
            return Ok(template.replace("${name}", id));
        }
        // The placeholder is inside a JSON string, so the id is escaped, and gets no quotes of its
        // own.
        let json_string = serde_json::to_string(id)?;
        let without_quotes = &json_string[1..json_string.len() - 1];
        Ok(template.replace("${name}", without_quotes))
    }
}

/// Returns whether writing `file` would stay inside `project` and outside its `.git`. A repository
/// may make any of its folders a symlink, so the nearest folder that exists is resolved.
fn is_in_working_tree(file: &Utf8Path, project: &Utf8Path) -> bool {
    let mut folders_above = file.ancestors().skip(1);
    let nearest_existing = folders_above.find(|folder| folder.symlink_metadata().is_ok());
    let Some(existing_folder) = nearest_existing else {
        return false;
    };
    let Ok(real_folder) = existing_folder.canonicalize_utf8() else {
        // The folder may be a broken symlink, which could lead anywhere.
        return false;
    };
    real_folder.starts_with(project) && !real_folder.starts_with(project.join(".git"))
}
