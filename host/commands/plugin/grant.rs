use anyhow::Result;

use super::offer;
use crate::commands::context::open_state;
use crate::error::problem;
use crate::provider::installed::Installed;
use crate::sandbox::Grant;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,

    /// checkout, data, mcp, host:HOST[:PORT], host-in-setting:NAME, host-in-variable:NAME or env:NAME
    #[arg(required = true, value_name = "GRANT")]
    grants: Vec<Grant>,
}

pub fn grant(args: Args) -> Result<()> {
    change(&args.name, |plugin| {
        plugin.grants.extend(args.grants);
        Ok(())
    })
}

pub fn revoke(args: Args) -> Result<()> {
    change(&args.name, |plugin| match args.grants.iter().find(|grant| !plugin.grants.remove(grant)) {
        None => Ok(()),
        Some(grant) => Err(problem(
            format!("{} has no grant {grant}", args.name),
            format!("see: codeindex-sync plugin inspect {}", args.name),
        )),
    })
}

fn change(name: &str, edit: impl FnOnce(&mut Installed) -> Result<()>) -> Result<()> {
    let state = open_state()?;
    let mut plugin = Installed::named(&state, name)?;
    edit(&mut plugin)?;
    plugin.save(&state)?;
    offer::show_grants(&format!("{name} may now:"), &plugin.grants, None);
    Ok(())
}
