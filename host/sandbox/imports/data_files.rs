//! `request.load` and `request.store`: the data folder for languages without a file system.

use std::io::{self, Read, Write};

use camino::Utf8Path;

use crate::checkout::Tree;
use crate::sandbox::Grant;
use crate::sandbox::host::Host;
use crate::state::files;

impl Host {
    fn data_dir(&mut self, name: &str) -> Result<(&Utf8Path, bool), String> {
        if name.is_empty() || name.starts_with('.') || name.contains('/') {
            return Err(format!("\"{name}\" is not a plain file name"));
        }
        match &self.call.access.data {
            Some(data) => Ok((&data.dir, data.writable)),
            None if self.call.project.is_none() => Err("this call concerns no project".into()),
            None => Err(self.gate.deny(&Grant::Data)),
        }
    }

    pub fn load_file(&mut self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let limit = self.call.limits.memory_bytes;
        let Ok(mut tree) = Tree::new(self.data_dir(name)?.0) else {
            return Ok(None);
        };
        // The file is opened through a `Tree`, which follows no symlink that the guest may have made.
        let read = tree.open(name).and_then(|open| {
            let mut bytes = Vec::new();
            let size = Some(open.size)
                .filter(|size| *size <= limit)
                .ok_or(io::ErrorKind::OutOfMemory)?;
            open.file.take(size).read_to_end(&mut bytes).map(|_| bytes)
        });
        files::none_if_missing(read).map_err(|error| format!("cannot load {name}: {error}"))
    }

    pub fn store_file(&mut self, name: &str, bytes: &[u8]) -> Result<(), String> {
        match self.data_dir(name)? {
            // The temporary file goes into the slot, since `leftovers::sweep` skips data folders.
            (dir, true) => {
                files::replace_via_dir(dir.parent().unwrap_or(dir), &dir.join(name), |file| {
                    file.write_all(bytes)
                })
                .map_err(|error| format!("cannot store {name}: {}", error.root_cause()))
            }
            (_, false) => Err("the data folder is read-only in this call".into()),
        }
    }
}
