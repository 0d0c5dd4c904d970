//! How the host must treat a provider. It follows from the provider's grants, exports and entry,
//! and never from a name, so a stranger's plugin is treated like a built-in that does the same.

use std::collections::BTreeSet;

use crate::config::ProviderEntry;
use crate::sandbox::{Export, Grant, Plugin};

#[derive(Clone, Copy)]
pub struct Behaviour {
    /// Calls into the plugin use the MCP server in the provider's entry.
    pub runs_server: bool,
    /// The backend reads the checkout directly, so we cannot see which version of a file it got.
    pub reads_files_itself: bool,
    /// The backend fetches the project from its git remote, so it sees only what has been pushed.
    pub indexes_from_remote: bool,
    /// The index is outside our state folder. It stays when we start over or delete the slot, and
    /// clones of a project may share it.
    pub keeps_index_elsewhere: bool,
    /// Rebuilding the index may take hours, so a search never starts a rebuild by itself.
    pub is_costly_to_rebuild: bool,
    /// A job reaches no host or server, so it costs only this machine's time, and a tool's call may run one.
    pub is_cheap_to_update: bool,
    /// The plugin keeps its indexes in our slots and cannot list them, so the host lists the slots instead.
    pub is_listed_by_host: bool,
    /// A new worktree's or clone's index can start as hard links to the data folder of a sibling.
    pub can_share_data: bool,
    /// The plugin's tools read the files that differ from the index, so they are right without a job.
    pub reads_changes: bool,
}

impl Behaviour {
    pub(super) fn of(entry: &ProviderEntry, plugin: &Plugin, grants: &BTreeSet<Grant>) -> Self {
        // We know nothing of a server's ways, so each fact gets its cautious value.
        let runs_server =
            grants.contains(&Grant::Mcp) && (entry.command.is_some() || entry.is_shared());
        let indexes_from_remote = runs_server && entry.indexes_with("remoteUrl");
        Self {
            runs_server,
            reads_files_itself: runs_server && !indexes_from_remote,
            indexes_from_remote,
            keeps_index_elsewhere: runs_server,
            is_costly_to_rebuild: runs_server,
            is_cheap_to_update: !grants.iter().any(Grant::reaches_outside),
            is_listed_by_host: grants.contains(&Grant::Data) && !plugin.exports(Export::Inventory),
            can_share_data: plugin.manifest.shares_data && !runs_server,
            reads_changes: plugin.manifest.reads_changes_in_tools
                && grants.contains(&Grant::Checkout),
        }
    }
}
