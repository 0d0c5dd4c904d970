//! The marker file by which a provider claims a project. It is the only file that we write into a project.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::ProviderEntry;
use crate::error::problem;
use crate::paths;

impl ProviderEntry {
    pub fn marker_file(&self, project: &Utf8Path) -> Result<Utf8PathBuf> {
        let name = self.detect_files.first().ok_or_else(|| {
            problem(
                format!(
                    "{} has no detectFiles, so it claims every project",
                    self.name
                ),
                "see `codeindex-sync remove`, or give its entry detectFiles",
            )
        })?;
        let file = paths::lexical(&project.join(name.trim_start_matches('/')));
        // A repository may make any of its folders a symlink, so check where the marker would really go.
        let existing = file
            .ancestors()
            .skip(1)
            .find(|folder| folder.symlink_metadata().is_ok());
        let real = existing.and_then(|folder| folder.canonicalize_utf8().ok());
        if !real.is_some_and(|real| {
            real.starts_with(project) && !real.starts_with(project.join(".git"))
        }) {
            return Err(problem(
                format!("the marker {name} would be outside the files of {project}"),
                "make detectFiles name a file inside",
            ));
        }
        Ok(file)
    }

    pub fn read_marker(&self, project: &Utf8Path) -> Option<String> {
        std::fs::read_to_string(
            self.marker_file(project)
                .ok()
                .filter(|file| file.is_file())?,
        )
        .ok()
    }

    pub fn marker_names(&self, project: &Utf8Path, id: &str) -> bool {
        self.read_marker(project)
            .is_some_and(|text| text.split(['"', '\n']).any(|word| word == id))
    }

    pub fn marker_text(&self, id: &str) -> Result<String> {
        let template = self.marker_content.as_ref().ok_or_else(|| {
            problem(
                format!("{} has no markerContent to write", self.name),
                "add that to its entry, or create the marker file yourself",
            )
        })?;
        if let Some(pattern) = &self.id_pattern
            && !regex::Regex::new(&format!("^(?:{pattern})$"))?.is_match(id)
        {
            return Err(problem(
                format!(
                    "{} takes only ids that match {pattern}, and \"{id}\" does not",
                    self.name
                ),
                "choose one with --id",
            ));
        }
        let quoted = serde_json::to_string(id)?;
        let is_json = serde_json::from_str::<serde_json::Value>(template).is_ok();
        Ok(template.replace(
            "${name}",
            if is_json {
                &quoted[1..quoted.len() - 1]
            } else {
                id
            },
        ))
    }
}
