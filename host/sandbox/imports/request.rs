//! The `request` resource of the `types` interface. It tells a guest what the call is about, and
//! gives access to the checkout, the data folder and the MCP server.
//!
//! In a nested `Result`, the outer error stops the guest (the running plugin), while the inner
//! error is a message that is returned to it.

use std::io::{self, Read, Write};

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::checkout::Tree;
use crate::git::Repository;
use crate::sandbox::bindings::codeindex::sync::{files, mcp, types};
use crate::sandbox::checkout_view::CheckoutSide;
use crate::sandbox::host::Host;
use crate::sandbox::{CombinedIndex, DataAccess, Grant, PluginCall};
use crate::{error, state};

type RequestHandle = Resource<types::Request>;

impl types::Host for Host {}

impl types::HostRequest for Host {
    fn provider(&mut self, _: RequestHandle) -> Result<String> {
        Ok(self.call.provider.clone())
    }

    fn settings(&mut self, _: RequestHandle) -> Result<String> {
        Ok(self.call.settings.clone())
    }

    fn project(&mut self, _: RequestHandle) -> Result<Option<types::Project>> {
        let Some(local_path) = &self.call.project else {
            return Ok(None);
        };
        // If the config has a `pathMap`, the MCP server knows the project by a different path.
        let path_for_guest = match &self.call.access.server {
            Some(Ok(server)) => server.project.as_ref().unwrap_or(local_path),
            Some(Err(_)) | None => local_path,
        };
        Ok(Some(types::Project {
            id: state::path_key(local_path),
            name: local_path.file_name().unwrap_or_default().into(),
            path: path_for_guest.to_string(),
        }))
    }

    fn indexes(&mut self, _: RequestHandle) -> Result<Vec<types::ProjectIndex>> {
        let combined_indexes = &self.call.access.combined_indexes;
        if combined_indexes.is_empty() {
            let mut data_path = None;
            if !self.call.start_over {
                data_path = Some("/data".into());
            }
            return Ok(vec![types::ProjectIndex {
                folder: String::new(),
                data_path,
            }]);
        }

        let mut indexes = Vec::new();
        for (position, index) in combined_indexes.iter().enumerate() {
            let mut data_path = None;
            if index.data_dir.is_some() {
                data_path = Some(CombinedIndex::guest_path(position));
            }
            indexes.push(types::ProjectIndex {
                folder: index.folder.clone(),
                data_path,
            });
        }
        Ok(indexes)
    }

    fn head(&mut self, _: RequestHandle) -> Result<Option<String>> {
        Ok(self.call.head.clone())
    }

    fn branch(&mut self, _: RequestHandle) -> Result<Result<Option<String>, String>> {
        let Some(repository) = find_repository(&self.call) else {
            return Ok(Ok(None));
        };
        let branch = repository.branch();
        Ok(branch.map_err(|git_error| error::format_with_remedy(&git_error)))
    }

    fn remote_url(&mut self, _: RequestHandle) -> Result<Result<Option<String>, String>> {
        let Some(repository) = find_repository(&self.call) else {
            return Ok(Ok(None));
        };
        let url = current_remote_url(&repository);
        Ok(url.map_err(|git_error| error::format_with_remedy(&git_error)))
    }

    fn trigger(&mut self, _: RequestHandle) -> Result<String> {
        Ok(self.call.trigger.name().into())
    }

    fn start_over(&mut self, _: RequestHandle) -> Result<bool> {
        Ok(self.call.start_over)
    }

    fn full(&mut self, _: RequestHandle) -> Result<bool> {
        Ok(self.call.full)
    }

    fn repair(&mut self, _: RequestHandle) -> Result<bool> {
        Ok(self.call.repair)
    }

    fn acknowledge(&mut self, _: RequestHandle, paths: Vec<String>) -> Result<Result<(), String>> {
        Ok(acknowledge_paths(self, paths))
    }

    fn checkout(&mut self, _: RequestHandle) -> Result<Result<Resource<files::Checkout>, String>> {
        // The view is requested only to check that it is available.
        match self.checkout_view() {
            Ok(_) => Ok(Ok(self.table.push(CheckoutSide::Current)?)),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn load(&mut self, _: RequestHandle, name: String) -> Result<Result<Option<Vec<u8>>, String>> {
        Ok(load_data_file(self, &name))
    }

    fn store(
        &mut self,
        _: RequestHandle,
        name: String,
        bytes: Vec<u8>,
    ) -> Result<Result<(), String>> {
        Ok(store_data_file(self, &name, &bytes))
    }

    async fn open_mcp(
        &mut self,
        _: RequestHandle,
    ) -> Result<Result<Resource<mcp::Session>, String>> {
        let Some(server) = &self.call.access.server else {
            return Ok(Err(self.grant_checker.deny(&Grant::Mcp)));
        };
        let opened = self
            .sessions
            .open(server.as_ref(), &self.log, &self.progress)
            .await?;
        match opened {
            Ok(()) => Ok(Ok(self.new_handle()?)),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn drop(&mut self, handle: RequestHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

/// Returns the repository of the call's project. Returns `None` if the call has no project, or the
/// project's folder is gone or is not in a repository.
fn find_repository(call: &PluginCall) -> Option<Repository> {
    let project = call.project.as_deref()?;
    if !project.is_dir() {
        return None;
    }
    Repository::find(project)
}

/// Returns the URL of the remote that `Repository::remote` chooses for the current branch.
fn current_remote_url(repository: &Repository) -> anyhow::Result<Option<String>> {
    let branch = repository.branch()?;
    let remote = repository.remote(branch.as_deref())?;
    Ok(remote.map(|remote| remote.url))
}

/// Records that the index holds these paths, and restarts the call's timeout if any is new.
fn acknowledge_paths(host: &mut Host, paths: Vec<String>) -> Result<(), String> {
    let view = host.checkout_view()?;
    let has_new_paths = view.acknowledge(paths)?;
    // Only new paths restart the timeout, or a guest could run for ever by repeating itself.
    if has_new_paths {
        host.stopwatch.restart();
    }
    Ok(())
}

/// Reads a file in the data folder, for guest languages that have no file system. Returns `None` if
/// the file does not exist, or the folder cannot be opened.
fn load_data_file(host: &mut Host, name: &str) -> Result<Option<Vec<u8>>, String> {
    check_file_name(name)?;
    // A file that is too large for the guest's memory must not be loaded into the host's either.
    let max_bytes = host.call.limits.memory_bytes;
    let data = granted_data_access(host)?;

    // The file is opened through a `Tree`, which follows no symlink that the guest may have made.
    let Ok(mut tree) = Tree::new(&data.dir) else {
        return Ok(None);
    };
    let result = read_whole_file(&mut tree, name, max_bytes);
    state::files::none_if_missing(result).map_err(|error| format!("cannot load {name}: {error}"))
}

/// Reads a file, and fails with `OutOfMemory` if it is over `max_bytes`.
fn read_whole_file(tree: &mut Tree, name: &str, max_bytes: u64) -> io::Result<Vec<u8>> {
    let open_file = tree.open(name)?;
    let size = open_file.size;
    if size > max_bytes {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let mut bytes = Vec::new();
    open_file.file.take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Replaces a file in the data folder atomically, for guest languages that have no file system.
fn store_data_file(host: &mut Host, name: &str, bytes: &[u8]) -> Result<(), String> {
    check_file_name(name)?;
    let data = granted_data_access(host)?;
    if !data.is_writable {
        return Err("the data folder is read-only in this call".into());
    }

    // Put the temporary file in the data folder's parent, the index directory. If a crash left it
    // in the data folder, nothing would ever remove it.
    let index_dir = data.dir.parent().unwrap_or(&data.dir);
    let path = data.dir.join(name);
    state::files::replace_via_dir(index_dir, &path, |file| file.write_all(bytes))
        .map_err(|error| format!("cannot store {name}: {}", error.root_cause()))
}

/// Fails if `name` is empty or hidden, or could lead out of the data folder.
fn check_file_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.starts_with('.') || name.contains('/') {
        return Err(format!("\"{name}\" is not a plain file name"));
    }
    Ok(())
}

/// Returns the call's data folder, or a message for the guest that says why there is none.
/// In a call that has a project, a missing folder is recorded as a denial of the `data` grant.
fn granted_data_access(host: &mut Host) -> Result<&DataAccess, String> {
    match &host.call.access.data {
        Some(data) => Ok(data),
        None if host.call.project.is_none() => Err("this call concerns no project".into()),
        None => Err(host.grant_checker.deny(&Grant::Data)),
    }
}
