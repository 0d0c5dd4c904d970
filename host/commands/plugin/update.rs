use std::collections::BTreeSet;

use anyhow::Result;

use super::offer::{self, Offer};
use crate::app::App;
use crate::commands::context::open_app;
use crate::provider::installed::Installed;
use crate::ui::{self, Mark};

/// Fetch a plugin again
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
    let App { state, config, loader, .. } = &app;
    let find = if args.source.is_some() { Installed::named_or_blank } else { Installed::named };
    let old = find(state, &args.name)?;
    let mut offer = Offer::fetch(loader, args.source.as_ref().unwrap_or(&old.source), args.sha256.as_deref())?;
    let new = &mut offer.record;
    let is_same = new.digest == old.digest;
    let breaks_pin = old.is_pinned && !new.is_pinned && !is_same;
    let more: BTreeSet<_> =
        new.needs.difference(&old.needs).filter(|need| !old.grants.contains(need)).cloned().collect();
    // What was revoked stays revoked, and what is no longer asked for lapses.
    let kept = old.grants.iter().filter(|grant| new.needs.contains(grant) || !old.needs.contains(grant));
    new.grants = kept.chain(&more).cloned().collect();
    new.is_pinned |= old.is_pinned;
    new.name = old.name.clone();
    if !more.is_empty() || breaks_pin {
        offer::show(&offer.record, &offer.plugin);
        if breaks_pin {
            ui::line(format!("It was pinned to the digest {}.", old.digest));
        }
        offer::show_grants("Beyond what it has, it asks to:", &more, config.provider(&old.name));
        offer::consent(args.yes)?;
    }
    offer.install()?;
    loader.discard_unused(&old.digest)?;
    let Installed { name, version, digest, .. } = &offer.record;
    ui::item(
        Mark::Good,
        if is_same { format!("{name} is up to date") } else { format!("Updated {name} to {version} ({digest})") },
    );
    Ok(())
}
