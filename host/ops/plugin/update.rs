//! Fetches an installed plugin again. `prepare` changes nothing, so that the user can be asked for
//! consent before `install`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Offer;
use crate::app::App;
use crate::provider::installed::Installed;
use crate::sandbox::{Grant, Tool};

pub struct Request<'a> {
    pub name: &'a str,
    /// Where to fetch the plugin from. None for the source that it last came from.
    pub source: Option<&'a str>,
    pub sha256: Option<&'a str>,
}

pub struct Prepared<'a> {
    pub offer: Offer<'a>,
    pub old: Installed,
    /// What the new version asks for that the user has not been asked about.
    pub new_needs: BTreeSet<Grant>,
    /// The tools that are new, or differ in anything that an agent is told.
    pub new_tools: Vec<Tool>,
    /// The user pinned the old digest, and has given none for this different one.
    pub breaks_pin: bool,
}

pub fn prepare<'a>(app: &'a App, request: Request) -> Result<Prepared<'a>> {
    // With a new source, even a plugin whose record is damaged can be replaced.
    let find = if request.source.is_some() { Installed::named_or_blank } else { Installed::named };
    let old = find(&app.state, request.name)?;
    let mut offer = Offer::fetch(&app.loader, request.source.unwrap_or(&old.source), request.sha256)?;
    let new = &mut offer.record;
    let breaks_pin = old.is_pinned && !new.is_pinned && new.digest != old.digest;
    let new_needs: BTreeSet<_> =
        new.needs.difference(&old.needs).filter(|need| !old.grants.contains(need)).cloned().collect();
    // What was revoked stays revoked, and what is no longer asked for lapses.
    let kept = old.grants.iter().filter(|grant| new.needs.contains(grant) || !old.needs.contains(grant));
    new.grants = kept.chain(&new_needs).cloned().collect();
    new.is_pinned |= old.is_pinned;
    new.name = old.name.clone();
    let new_tools = new.tools.iter().filter(|tool| !old.tools.contains(tool)).cloned().collect();
    Ok(Prepared { offer, old, new_needs, new_tools, breaks_pin })
}

impl Prepared<'_> {
    pub fn needs_consent(&self) -> bool {
        self.breaks_pin || !self.new_needs.is_empty() || !self.new_tools.is_empty()
    }

    pub fn install(&self, app: &App) -> Result<()> {
        self.offer.install()?;
        app.loader.discard_unused(&self.old.digest)
    }
}
