//! The resource `module-query`, through which a language looks at the project to find a module's files.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::paths;
use crate::sandbox::bindings::codeindex::sync::source_files as wit;
use crate::sandbox::facts::ModuleQuery;
use crate::sandbox::host::Host;

/// The largest build file that a language may read.
const MAX_READ_BYTES: u64 = 1 << 20;

type QueryHandle = Resource<wit::ModuleQuery>;

impl wit::HostModuleQuery for Host {
    fn language(&mut self, _: QueryHandle) -> Result<String> {
        Ok(query(self)?.language.clone())
    }

    fn importer(&mut self, _: QueryHandle) -> Result<String> {
        Ok(query(self)?.importer.clone())
    }

    fn own_folder(&mut self, _: QueryHandle) -> Result<String> {
        let query = query(self)?;
        Ok(query.view.files.folder_of(&query.importer).into())
    }

    fn name(&mut self, _: QueryHandle) -> Result<String> {
        Ok(query(self)?.name.clone())
    }

    fn exists(&mut self, _: QueryHandle, path: String) -> Result<bool> {
        let file = query(self)?.view.files.get(&path);
        Ok(file.map_err(wasmtime::Error::from_anyhow)?.is_some())
    }

    fn files_in(&mut self, _: QueryHandle, folder: String) -> Result<Vec<String>> {
        let prefix = paths::folder_prefix(&folder);
        let mut files = query(self)?
            .view
            .files
            .paths(&prefix)
            .map_err(wasmtime::Error::from_anyhow)?;
        files.retain(|path| !path[prefix.len()..].contains('/'));
        Ok(files)
    }

    fn files_named(&mut self, _: QueryHandle, name: String) -> Result<Vec<String>> {
        let mut files = Vec::new();
        for path in query(self)?
            .view
            .all_paths()
            .map_err(wasmtime::Error::from_anyhow)?
        {
            let before_name = path.strip_suffix(&name);
            if before_name.is_some_and(|before| before.is_empty() || before.ends_with('/')) {
                files.push(path.clone());
            }
        }
        Ok(files)
    }

    fn read(&mut self, _: QueryHandle, path: String) -> Result<Option<Vec<u8>>> {
        let from_start = 0;
        match query(self)?
            .view
            .read_range(&path, from_start, Some(MAX_READ_BYTES + 1))
        {
            Ok(bytes) if bytes.len() as u64 <= MAX_READ_BYTES => Ok(Some(bytes)),
            _ => Ok(None),
        }
    }

    fn drop(&mut self, handle: QueryHandle) -> Result<()> {
        self.drop_handle(handle)
    }
}

/// Fails if the guest has kept a handle past the end of its call.
fn query(host: &Host) -> Result<&ModuleQuery> {
    match &host.module_query {
        Some(query) => Ok(query),
        None => wasmtime::bail!("the plugin uses a module-query outside find-module"),
    }
}
