//! A plugin's description of itself.
//!
//! The manifest is stored as JSON beside the plugin's compiled code, so its field names are a
//! stored format.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Grant, Tool};
use crate::error::problem;
use crate::language_table::LanguageSpec;

/// Everything that a plugin declares in its `describe` function.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub summary: String,
    /// When this number changes, every index that the plugin built is rebuilt.
    pub index_version: u32,
    /// The settings that can change without causing a rebuild.
    pub ignored_settings: BTreeSet<String>,
    /// The permissions that the plugin asks for.
    pub needs: BTreeSet<Grant>,
    /// Whether worktrees may share the plugin's data files through hard links. By setting this, the
    /// plugin promises never to change a data file in place.
    pub shares_data: bool,
    #[serde(default)]
    pub tools: Vec<Tool>,
    /// Whether the plugin's tools themselves read the files that have changed since indexing. Their
    /// answers are then up to date even if no indexing job has run.
    #[serde(default)]
    pub reads_changes_in_tools: bool,
    /// Whether one call of a tool can answer from the indexes of several projects.
    #[serde(default)]
    pub combines_projects: bool,
    /// Whether the plugin asks the host for the facts of files, so that its index depends on the
    /// language plugins.
    #[serde(default)]
    pub uses_languages: bool,
    /// The languages that the plugin reads. Empty for a provider.
    #[serde(default)]
    pub languages: Vec<LanguageSpec>,
}

impl Manifest {
    /// Fails unless the manifest declares languages exactly if the component `exports_parser`. Also
    /// fails if a language asks for anything.
    pub(super) fn check_languages(&self, exports_parser: bool) -> Result<()> {
        if self.languages.is_empty() && exports_parser {
            return Err(problem(
                "the plugin exports a parser, but declares no language",
                "its `describe` must call add-language",
            ));
        }
        if !self.languages.is_empty() && !exports_parser {
            return Err(problem(
                "the plugin declares a language, but exports no parser",
                "build it against the world codeindex:sync/language",
            ));
        }
        if exports_parser && !(self.needs.is_empty() && self.tools.is_empty()) {
            return Err(problem(
                "the plugin is a language, but asks for grants or offers tools",
                "a language gets only a file's text; make the rest a provider of its own",
            ));
        }
        Ok(())
    }
}
