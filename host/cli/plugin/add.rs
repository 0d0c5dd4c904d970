//! The `plugin add` command, which fetches a plugin, asks for consent and installs it.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;

use super::manage::warn_if_source_was_redacted;
use super::{SettingArgs, consent};
use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::add::{self, AddRequest};
use crate::paths;

/// Install a language, or a plugin with a provider that runs it alongside the others
#[derive(clap::Args)]
pub struct Args {
    /// A file, an https URL, or oci://registry/name:tag
    source: String,

    /// Refuse it unless it has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// Load the plugin's file again after each rebuild. Nothing is written to the config
    #[arg(long, conflicts_with = "sha256")]
    link: bool,

    /// What to call the plugin and its provider [default: the plugin's own name]
    #[arg(long)]
    name: Option<String>,

    #[command(flatten)]
    settings: SettingArgs,

    /// Run it only in projects whose path matches
    #[arg(long, value_name = "GLOB", value_parser = parse_project_glob)]
    projects: Vec<String>,

    /// Grant what it asks for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let request = AddRequest {
        source: &args.source,
        sha256: args.sha256.as_deref(),
        name: args.name.as_deref(),
        settings: args.settings.to_json(),
        projects: &args.projects,
        is_link: args.link,
    };
    let prepared = add::prepare(&app, request)?;

    // Without `--projects`, the plugin will see every repository under the config's `root`.
    let followed_root = prepared.root.as_deref();
    let entries = Vec::from_iter(&prepared.entry);
    consent::print_offer(&prepared.fetched, &entries, followed_root);
    if !args.yes {
        consent::ask_user()?;
    }

    let record = &prepared.fetched.record;
    let name = &record.name;
    // `--link` writes no config file.
    let config_file = prepared.install(&app)?;
    let message = match (&config_file, &prepared.entry) {
        (Some(file), Some(entry)) => {
            format!("Added {} to {file}; the next sync runs it", entry.name)
        }
        (Some(file), None) => format!("Added {name} to {file}; the next question uses it"),
        (None, Some(_)) => format!("Linked {name}; each sync runs its latest build"),
        (None, None) => format!("Linked {name}; each question uses its latest build"),
    };
    ui::print_item(Mark::Good, message);
    if config_file.is_some() {
        warn_if_source_was_redacted(record);
    }
    Ok(ExitCode::SUCCESS)
}

/// Makes a glob absolute if its first component is `.` or `..`. Left relative, the glob would match
/// at any depth, and not only from the current folder.
fn parse_project_glob(glob: &str) -> Result<String> {
    let first_component = glob.split('/').next();
    if !matches!(first_component, Some("." | "..")) {
        return Ok(glob.into());
    }

    let current_dir = paths::absolute(Utf8Path::new("."))?;
    // A `*` or `[` in the folder's name must match only itself.
    let escaped_dir = globset::escape(current_dir.as_str());
    let absolute_glob = Utf8Path::new(&escaped_dir).join(glob);
    Ok(paths::normalize(&absolute_glob).into_string())
}
