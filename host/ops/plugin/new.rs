//! The `plugin new` command: writes a folder with a small plugin to start from.

use std::{fs, io};

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::error::problem;
use crate::kit::template::Template;
use crate::provider::installed;

/// Creates a folder called `name` in the current folder, and writes the template into it.
/// Fails if the folder exists already.
pub fn run(name: &str, template: &Template) -> Result<()> {
    installed::check_name(name)?;
    if let Err(error) = fs::create_dir(name) {
        return Err(problem(
            format!("cannot create the folder {name}: {error}"),
            "choose another name or place",
        ));
    }

    for (relative_path, text) in template.files(name) {
        let path = Utf8Path::new(name).join(relative_path);
        write_with_parent_dirs(&path, &text).with_context(|| format!("cannot write {path}"))?;
    }
    Ok(())
}

fn write_with_parent_dirs(path: &Utf8Path, text: &str) -> io::Result<()> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    fs::write(path, text)
}
