use anyhow::Result;

use crate::cli::context::open_loader;
use crate::cli::ui::{self, Mark};
use crate::error::shell_quote;
use crate::ops::plugin::publish;
use crate::provider::installed::InstalledPlugin;

/// Push a plugin to a registry, with the login in Docker's config
#[derive(clap::Args)]
pub struct Args {
    /// The component
    file: String,

    /// Such as oci://registry/name:tag
    destination: String,
}

pub fn run(Args { file, destination }: Args) -> Result<()> {
    let InstalledPlugin {
        name,
        version,
        source,
        digest,
        ..
    } = publish::run(&open_loader()?, &file, &destination)?;
    ui::item(
        Mark::Good,
        format!("Published {name} {version}. Others get it with:"),
    );
    ui::raw(format!(
        "codeindex-sync plugin add {} --sha256 {digest}",
        shell_quote(source)
    ));
    Ok(())
}
