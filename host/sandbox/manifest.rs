//! What a plugin says about itself.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Grant, Tool};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub summary: String,
    /// When this changes, every index that the plugin built starts over.
    pub index_version: u32,
    /// Settings that can change without any index starting over.
    pub ignored_settings: BTreeSet<String>,
    pub needs: BTreeSet<Grant>,
    /// The plugin never changes a data file in place, so worktrees can share its files by hard links.
    pub shares_data: bool,
    #[serde(default)]
    pub tools: Vec<Tool>,
    /// The tools read the files that differ from the index, so their answers are fresh without a job.
    #[serde(default)]
    pub reads_changes_in_tools: bool,
}
