//! Fetches an installed plugin again. `prepare` changes nothing, so that the user can be asked for
//! consent before `install`.

use anyhow::Result;

use super::{Offer, pin};
use crate::app::App;
use crate::error::{self, problem};
use crate::provider::installed::{Additions, InstalledPlugin};
use crate::provider::source;

pub struct Request<'a> {
    pub name: &'a str,
    /// Where to fetch the plugin from. None for the source in the config, or else the one that it last came from.
    pub source: Option<&'a str>,
    pub sha256: Option<&'a str>,
}

pub struct Prepared {
    pub offer: Offer,
    pub old: InstalledPlugin,
    pub news: Additions,
    /// The user gave the old digest with `--sha256`, and has given none for this different one.
    pub breaks_pin: bool,
}

pub fn prepare(
    app: &App,
    Request {
        name,
        source,
        sha256,
    }: Request,
) -> Result<Prepared> {
    let pinned = app.config.plugins.get(name);
    let old = match InstalledPlugin::find(&app.state, name)? {
        Some(old) => old,
        None if pinned.is_some() => InstalledPlugin::blank(name),
        // With a new source, even a plugin whose record is damaged can be replaced.
        None if source.is_some() => InstalledPlugin::require_or_blank(&app.state, name)?,
        None => InstalledPlugin::require(&app.state, name)?,
    };
    let from = match (source, pinned) {
        (Some(source), _) if old.is_linked && !source::is_file(source) => {
            return Err(problem(
                format!("{name} is linked to a file"),
                "remove it, and add it from that source",
            ));
        }
        (Some(source), _) => source.into(),
        (None, Some(pin)) if !old.is_linked => pin::source_of(app, pin, Some(&old)),
        (None, _) => old.source.clone(),
    };
    let mut offer = Offer::fetch(&app.loader, &from, sha256)?;
    let breaks_pin = old.is_pinned && !offer.record.is_pinned && offer.record.digest != old.digest;
    let news = offer.record.inherit_from(&old);
    Ok(Prepared {
        offer,
        old,
        news,
        breaks_pin,
    })
}

impl Prepared {
    pub fn needs_consent(&self) -> bool {
        self.breaks_pin || !self.news.is_empty()
    }

    /// The pin is written first. If installing then fails, `plugin install` finishes the work.
    pub fn install(&self, app: &App) -> Result<()> {
        let record = &self.offer.record;
        if !record.is_linked
            && let Err(failure) = pin::write(app, record)
        {
            // A plugin that has no pin works without one, so a config that cannot be written does not stop its update.
            if app.config.plugins.contains_key(&record.name) {
                return Err(failure);
            }
            app.events.warning(&format!(
                "{} stays unpinned: {}",
                record.name,
                error::format_with_remedy(&failure)
            ));
        }
        self.offer.replace(app, &self.old)
    }
}
