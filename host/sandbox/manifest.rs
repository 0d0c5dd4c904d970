//! A plugin's description of itself.
//!
//! The manifest is stored as JSON beside the plugin's compiled code, so its field names are a
//! stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Grant, Tool};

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
}
