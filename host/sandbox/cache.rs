//! Compiled components on disk. They are native code, so each ends in a checksum: damage could
//! otherwise crash us, or change an answer.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt};

use anyhow::Result;
use camino::Utf8Path;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::checksum;
use crate::state::files;

/// Loads a compiled component. None unless its file exists, only we can write it, and its checksum is right.
pub fn load(engine: &Engine, path: &Utf8Path) -> Option<Component> {
    let file = File::open(path).ok()?;
    let meta = file.metadata().ok().filter(is_private)?;
    path.parent()?.metadata().ok().filter(is_private)?;
    let mut stated = [0; 8];
    let code_bytes = meta.len().checked_sub(stated.len() as u64)?;
    file.read_exact_at(&mut stated, code_bytes).ok()?;
    if checksum::of((&file).take(code_bytes)).ok()? != u64::from_le_bytes(stated) {
        return None;
    }
    // SAFETY: only we can have written the file. Other users cannot write to it or its folder, no
    // guest can reach them, and we never modify such a file in place.
    unsafe { Component::deserialize_file(engine, path) }.ok()
}

pub fn store(path: &Utf8Path, component: &Component) -> Result<()> {
    let mut code = component.serialize()?;
    code.extend(checksum::of(&code[..])?.to_le_bytes());
    files::replace(path, |file| file.write_all(&code).and_then(|()| file.sync_all()))
}

fn is_private(meta: &Metadata) -> bool {
    meta.uid() == rustix::process::geteuid().as_raw() && meta.mode() & 0o022 == 0
}
