use anyhow::Result;

use super::consent;
use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::update::{self, Prepared, Request};
use crate::provider::installed::InstalledPlugin;

/// Fetch a plugin again, and pin that version in the config
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,

    /// A new source [default: the last one]
    source: Option<String>,

    /// Refuse it unless it has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// Grant whatever more it asks for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<()> {
    let app = open_app()?;
    let request = Request {
        name: &args.name,
        source: args.source.as_deref(),
        sha256: args.sha256.as_deref(),
    };
    let prepared = update::prepare(&app, request)?;
    let Prepared {
        offer,
        old,
        news,
        breaks_pin,
    } = &prepared;
    if prepared.needs_consent() {
        consent::show(&offer.record, &offer.plugin);
        if *breaks_pin {
            ui::line(format!("It was pinned to the digest {}.", old.digest));
        }
        consent::show_grants(
            "Beyond what it has, it asks to:",
            &news.needs,
            &app.config.providers_of_plugin(&old.name),
        );
        consent::show_tools(
            "These of its tools are new or changed:",
            &news.tools,
            &offer.record,
        );
        if !args.yes {
            consent::ask()?;
        }
    }
    prepared.install(&app)?;
    let InstalledPlugin {
        name,
        version,
        digest,
        ..
    } = &offer.record;
    match *digest == old.digest {
        true => ui::item(Mark::Good, format!("{name} is up to date")),
        false => ui::item(
            Mark::Good,
            format!("Updated {name} to {version} ({digest})"),
        ),
    }
    Ok(())
}
