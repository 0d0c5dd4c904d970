//! Gets the plugins that the config pins. It never writes the config.

use anyhow::{Context, Result};

use super::{Offer, pin};
use crate::app::App;
use crate::config::pin::Pin;
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;

pub enum Step {
    AlreadyThere(InstalledPlugin),
    /// The user's own build stands in for the pinned one.
    Linked(InstalledPlugin),
    Installed(InstalledPlugin),
    /// The other plugins are tried all the same.
    Failed(anyhow::Error),
}

/// Each plugin that is fetched is installed only if `consent` succeeds.
pub fn run(
    app: &App,
    consent: impl Fn(&Offer) -> Result<()>,
    on_step: impl FnMut(&Step),
) -> Vec<Step> {
    let step = |(name, pin): (&String, &Pin)| {
        one(app, name, pin, &consent)
            .with_context(|| format!("cannot install {name}"))
            .unwrap_or_else(Step::Failed)
    };
    app.config
        .plugins
        .iter()
        .map(step)
        .inspect(on_step)
        .collect()
}

fn one(app: &App, name: &str, pin: &Pin, consent: impl Fn(&Offer) -> Result<()>) -> Result<Step> {
    let (state, digest) = (&app.state, pin.digest());
    let old = match InstalledPlugin::find(state, name)? {
        Some(old) if old.is_linked => return Ok(Step::Linked(old)),
        Some(old) if old.digest == digest && old.is_intact(state) => {
            return Ok(Step::AlreadyThere(old));
        }
        other => other,
    };
    let from = pin::source_of(app, pin, old.as_ref());
    let mut offer = Offer::of(
        &app.loader,
        &from,
        source::fetch(&from, Some(&digest))?,
        Some(&digest),
    )?;
    let old = old.unwrap_or(InstalledPlugin::blank(name));
    offer.record.inherit_from(&old);
    consent(&offer)?;
    offer
        .replace(app, &old)
        .map(|()| Step::Installed(offer.record))
}
