//! The small commands that change an installed plugin: `plugin pin`, `plugin remove`,
//! `plugin grant` and `plugin revoke`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::consent;
use crate::cli::context::{open_app, open_state};
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::remove::{self, Removed};
use crate::ops::plugin::{grant, pin};
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;
use crate::sandbox::Grant;

/// Record an installed plugin's source and SHA-256 in the config
#[derive(clap::Args)]
pub struct PinArgs {
    /// The plugin's name
    name: String,
}

pub fn run_pin(args: PinArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let record = pin::run(&app, &args.name)?;

    ui::print_item(
        Mark::Good,
        format!("Pinned {} to {}", args.name, record.digest),
    );
    warn_if_source_was_redacted(&record);
    Ok(ExitCode::SUCCESS)
}

/// Warns if the user name or query of the plugin's URL was left out of the config, since a teammate
/// may then be unable to fetch the plugin.
pub fn warn_if_source_was_redacted(record: &InstalledPlugin) {
    let redacted = source::redacted(&record.source);
    let was_changed = redacted != record.source;
    let may_have_user_or_query = record.source.contains(['?', '@']);

    // Neither is enough alone: the change may only have normalized the URL, and the `@` may only
    // start a digest, as in `plugin@sha256:…`.
    if was_changed && may_have_user_or_query {
        let message = format!(
            "The config has its source as {redacted}, since a URL's user name or query may be a secret"
        );
        ui::print_item(Mark::Note, message);
        ui::print_remedy(
            "if others cannot fetch the plugin from that URL, publish it to a registry, or edit that source by hand",
        );
    }
}

/// Uninstall a plugin, with its providers, their jobs and their data folders
#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The plugin's name
    name: String,
}

pub fn run_remove(args: RemoveArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let name = &args.name;

    let message = match remove::run(&app, name)? {
        Removed::Everything => {
            format!("Removed {name}; whatever it sent to a backend is still there")
        }
        Removed::Language => format!("Removed {name}"),
        Removed::OnlyTheLink => format!(
            "Unlinked {name}. The config still names it; `codeindex-sync plugin install` fetches the pinned version"
        ),
    };
    ui::print_item(Mark::Good, message);
    Ok(ExitCode::SUCCESS)
}

// The arguments of both `plugin grant` and `plugin revoke`.
#[derive(clap::Args)]
pub struct GrantArgs {
    /// The plugin's name
    name: String,

    /// checkout, data, exact-search, mcp, host:HOST[:PORT], host-in-setting:NAME,
    /// host-in-variable:NAME[:PORT] or env:NAME
    #[arg(required = true, value_name = "GRANT")]
    grants: Vec<Grant>,
}

pub fn run_grant(args: GrantArgs) -> Result<ExitCode> {
    let state = open_state()?;
    let current_grants = grant::grant(&state, &args.name, args.grants)?;
    print_current_grants(&args.name, &current_grants);
    Ok(ExitCode::SUCCESS)
}

pub fn run_revoke(args: GrantArgs) -> Result<ExitCode> {
    let state = open_state()?;
    let current_grants = grant::revoke(&state, &args.name, &args.grants)?;
    print_current_grants(&args.name, &current_grants);
    Ok(ExitCode::SUCCESS)
}

fn print_current_grants(plugin_name: &str, grants: &BTreeSet<Grant>) {
    consent::print_grants(&format!("{plugin_name} may now:"), grants);
}
