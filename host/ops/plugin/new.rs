//! Writes a folder with a small plugin to start from.

use std::fs;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::error::problem;
use crate::kit::template::Language;
use crate::provider::installed;

/// The folder has the plugin's name, and must not exist yet.
pub fn run(name: &str, language: Language) -> Result<()> {
    installed::check_name(name)?;
    fs::create_dir(name).map_err(|error| {
        problem(
            format!("cannot create the folder {name}: {error}"),
            "choose another name or place",
        )
    })?;
    for (path, text) in language.files(name) {
        let path = Utf8Path::new(name).join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}
