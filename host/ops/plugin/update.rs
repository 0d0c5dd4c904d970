//! The `plugin update` command: fetches an installed plugin again, and pins the new build. A *pin*
//! is a plugin's source and SHA-256 in the config. A *linked* plugin, which is loaded from a local
//! file whenever that is rebuilt, gets no pin.
//!
//! `prepare` changes nothing, so that the user can be asked for consent before
//! `PreparedUpdate::install`.

use anyhow::Result;

use super::{FetchedPlugin, pin};
use crate::app::App;
use crate::error::{self, problem};
use crate::provider::installed::{Additions, InstalledPlugin};
use crate::provider::source;

/// The plugin to update, and where its new build comes from.
pub struct UpdateRequest<'a> {
    pub name: &'a str,
    /// Where to fetch the plugin from. The default is the source in the config's pin, or else the
    /// source that the plugin last came from.
    pub source: Option<&'a str>,
    /// The digest that the new build must have.
    pub sha256: Option<&'a str>,
}

/// A new build that has been fetched, and how it differs from the installed one.
pub struct PreparedUpdate {
    pub fetched: FetchedPlugin,
    pub old_record: InstalledPlugin,
    /// The grants and tools that the user has not consented to yet.
    pub additions: Additions,
    /// Whether the new build lacks the digest that the user once required with `--sha256`. It is
    /// false if the user passes `--sha256` to this update too.
    pub differs_from_user_digest: bool,
}

/// Fetches the new build, and compares it with the installed one.
pub fn prepare(app: &App, request: UpdateRequest) -> Result<PreparedUpdate> {
    let old_record = load_old_record(app, &request)?;
    let source = choose_source(app, &request, &old_record)?;
    let mut fetched = FetchedPlugin::fetch(&app.loader, &source, request.sha256)?;

    fetched.record.check_same_kind(&old_record)?;

    let has_new_digest = fetched.record.digest != old_record.digest;
    let differs_from_user_digest =
        old_record.has_user_digest && has_new_digest && request.sha256.is_none();
    // The new record takes over the old record's name and grants.
    let additions = fetched.record.inherit_from(&old_record);
    Ok(PreparedUpdate {
        fetched,
        old_record,
        additions,
        differs_from_user_digest,
    })
}

/// Returns the installed plugin's record, or a blank record if the update can go ahead without one.
fn load_old_record(app: &App, request: &UpdateRequest) -> Result<InstalledPlugin> {
    let name = request.name;
    if let Some(record) = InstalledPlugin::find(&app.state, name)? {
        return Ok(record);
    }
    // A pin says where to fetch the plugin from, so no record is needed.
    let is_pinned = app.config.plugins.contains_key(name);
    if is_pinned {
        return Ok(InstalledPlugin::blank(name));
    }
    // With a new source, even a plugin whose record is damaged can be replaced.
    if request.source.is_some() {
        return InstalledPlugin::require_or_blank(&app.state, name);
    }
    // There is no record, so this fails and says why.
    InstalledPlugin::require(&app.state, name)
}

/// Returns where to fetch the new build from. A linked plugin ignores any pin, and can only change
/// to another local file.
fn choose_source(
    app: &App,
    request: &UpdateRequest,
    old_record: &InstalledPlugin,
) -> Result<String> {
    if let Some(new_source) = request.source {
        if old_record.is_linked && !source::is_file(new_source) {
            return Err(problem(
                format!("{} is linked to a file", request.name),
                "remove the plugin, and add it again from the new source",
            ));
        }
        return Ok(new_source.into());
    }
    if let Some(pin) = app.config.plugins.get(request.name)
        && !old_record.is_linked
    {
        return Ok(pin::source_to_fetch(app, pin, Some(old_record)));
    }
    Ok(old_record.source.clone())
}

impl PreparedUpdate {
    pub fn needs_consent(&self) -> bool {
        self.differs_from_user_digest || !self.additions.is_empty()
    }

    /// Installs the new build, and pins it unless it is linked. The pin is written first, so that
    /// `plugin install` can finish the update if installing fails.
    pub fn install(&self, app: &App) -> Result<()> {
        if !self.fetched.record.is_linked {
            self.write_pin(app)?;
        }
        self.fetched.install_in_place_of(app, &self.old_record)
    }

    /// Writes the new pin. A failure is only a warning if the config has no pin for the plugin yet,
    /// since the plugin then works without a pin.
    fn write_pin(&self, app: &App) -> Result<()> {
        let record = &self.fetched.record;
        let has_old_pin = app.config.plugins.contains_key(&record.name);

        match pin::write_to_config(app, record) {
            Ok(()) => Ok(()),
            Err(failure) if has_old_pin => Err(failure),
            Err(failure) => {
                let cause = error::format_with_remedy(&failure);
                let warning = format!("{} stays unpinned: {cause}", record.name);
                app.events.warning(&warning);
                Ok(())
            }
        }
    }
}
