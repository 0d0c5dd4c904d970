use anyhow::Result;

use crate::cli::ui::{self, Mark};
use crate::kit::template::Language;
use crate::ops;

/// Write a folder with a small plugin to start from
#[derive(clap::Args)]
pub struct Args {
    /// The name of the plugin, and of the new folder
    name: String,

    /// The language to write it in
    #[arg(long, default_value = "rust")]
    lang: Language,
}

pub fn run(Args { name, lang }: Args) -> Result<()> {
    ops::plugin::new::run(&name, lang)?;
    let (build, component) = lang.build(&name);
    ui::item(Mark::Good, format!("Wrote {name}/. Next:"));
    format!("cd {name}\n{build}\ncodeindex-sync plugin test {component}")
        .lines()
        .for_each(|line| ui::line(format!("  {line}")));
    Ok(())
}
