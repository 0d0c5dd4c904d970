use std::fs;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::error::problem;
use crate::kit::template::Language;
use crate::provider::installed;
use crate::ui::{self, Mark};

/// Write a folder with a small plugin to start from
#[derive(clap::Args)]
pub struct Args {
    /// Of the plugin, and of the new folder
    name: String,

    /// The language to write it in
    #[arg(long, default_value = "rust")]
    lang: Language,
}

pub fn run(Args { name, lang }: Args) -> Result<()> {
    installed::check_name(&name)?;
    fs::create_dir(&name).map_err(|error| {
        problem(format!("cannot create the folder {name}: {error}"), "choose another name or place")
    })?;
    for (path, text) in lang.files(&name) {
        let path = Utf8Path::new(&name).join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(&path)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {path}"))?;
    }
    let (build, component) = lang.build(&name);
    ui::item(Mark::Good, format!("Wrote {name}/. Next:"));
    format!("cd {name}\n{build}\ncodeindex-sync plugin test {component}")
        .lines()
        .for_each(|line| ui::line(format!("  {line}")));
    Ok(())
}
