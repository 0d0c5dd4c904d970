use anyhow::Result;
use camino::Utf8Path;

use super::{SettingArgs, consent};
use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::add::{self, Prepared, Request};
use crate::paths;

/// Install a plugin, and add a provider that runs it alongside the others
#[derive(clap::Args)]
pub struct Args {
    /// A file, an https URL, or oci://registry/name:tag
    source: String,

    /// Refuse it unless it has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// Follow the file as you rebuild it. Nothing is written to the config
    #[arg(long, conflicts_with = "sha256")]
    link: bool,

    /// What to call the plugin and its provider [default: the plugin's own name]
    #[arg(long)]
    name: Option<String>,

    #[command(flatten)]
    settings: SettingArgs,

    /// Run it only in projects whose path matches
    #[arg(long, value_name = "GLOB", value_parser = anchored)]
    projects: Vec<String>,

    /// Grant what it asks for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<()> {
    let app = open_app()?;
    let request = Request {
        source: &args.source,
        sha256: args.sha256.as_deref(),
        name: args.name.as_deref(),
        settings: args.settings.to_json(),
        projects: &args.projects,
        is_link: args.link,
    };
    let prepared = add::prepare(&app, request)?;
    let Prepared {
        offer, entry, root, ..
    } = &prepared;
    consent::ask_for_all(offer, &[entry], root.as_deref(), args.yes)?;
    let Some(file) = prepared.install(&app)? else {
        ui::item(
            Mark::Good,
            format!(
                "Linked {}; each sync runs its latest build",
                offer.record.name
            ),
        );
        return Ok(());
    };
    ui::item(
        Mark::Good,
        format!("Added {} to {file}; the next sync runs it", entry.name),
    );
    super::pin::say_who_can_fetch(&offer.record);
    Ok(())
}

/// Makes a glob absolute if it starts with `.` or `..`. Left relative, it would match at any depth.
fn anchored(glob: &str) -> Result<String> {
    if !matches!(glob.split('/').next(), Some("." | "..")) {
        return Ok(glob.into());
    }
    let here = globset::escape(paths::absolute(".".as_ref())?.as_str());
    Ok(paths::normalize(&Utf8Path::new(&here).join(glob)).into())
}
