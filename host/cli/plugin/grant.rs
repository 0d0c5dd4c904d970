use std::collections::BTreeSet;

use anyhow::Result;

use super::consent;
use crate::cli::context::open_state;
use crate::ops;
use crate::sandbox::Grant;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,

    /// checkout, data, mcp, host:HOST[:PORT], host-in-setting:NAME, host-in-variable:NAME or env:NAME
    #[arg(required = true, value_name = "GRANT")]
    grants: Vec<Grant>,
}

pub fn grant(Args { name, grants }: Args) -> Result<()> {
    ops::plugin::grant::grant(&open_state()?, &name, grants).map(|all| print(&name, &all))
}

pub fn revoke(Args { name, grants }: Args) -> Result<()> {
    ops::plugin::grant::revoke(&open_state()?, &name, &grants).map(|all| print(&name, &all))
}

fn print(name: &str, grants: &BTreeSet<Grant>) {
    consent::show_grants(&format!("{name} may now:"), grants, &[]);
}
