//! Records an installed plugin's source and SHA-256 in the config, so that `plugin install` can get it elsewhere.

use anyhow::Result;

use crate::app::{self, App};
use crate::config::edit::ConfigEditor;
use crate::config::pin::Pin;
use crate::error::problem;
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;

pub fn of(record: &InstalledPlugin) -> Pin {
    Pin {
        source: source::for_config(&record.source),
        sha256: record.digest.clone(),
    }
}

/// Fetches nothing, so it works even if the source has moved on.
pub fn run(app: &App, name: &str) -> Result<InstalledPlugin> {
    let record = InstalledPlugin::require(&app.state, name)?;
    if record.is_linked {
        return Err(problem(
            format!("{name} is linked, and a link is never pinned"),
            "remove it, and add it without --link",
        ));
    }
    write(app, &record).map(|()| record)
}

/// Leaves the file alone if it has this pin already.
pub(super) fn write(app: &App, record: &InstalledPlugin) -> Result<()> {
    let (mut pin, earlier) = (of(record), app.config.plugins.get(&record.name));
    if let Some(earlier) = earlier.filter(|earlier| is_same_source(app, earlier, record)) {
        if earlier.digest() == record.digest {
            return Ok(());
        }
        pin.source = earlier.source.clone();
    }
    let editor = ConfigEditor::open(app::config_file(&app.locations), &app.state)?;
    editor.set_pin(&record.name, &pin)?;
    editor.save().map(drop)
}

/// Where to fetch a pinned plugin. Our own record may have the credentials that the config leaves out.
pub(super) fn source_of(app: &App, pin: &Pin, record: Option<&InstalledPlugin>) -> String {
    let own = record
        .filter(|record| is_same_source(app, pin, record))
        .map(|record| record.source.clone());
    own.unwrap_or_else(|| source::from_config(&pin.source, &app.locations.config_file))
}

fn is_same_source(app: &App, pin: &Pin, record: &InstalledPlugin) -> bool {
    let pinned = source::from_config(&pin.source, &app.locations.config_file);
    [record.source.clone(), source::redacted(&record.source)].contains(&pinned)
}
