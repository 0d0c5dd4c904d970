//! Writes the marker file by which a provider claims a repository.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::remove::{self, Dropped};
use super::{Folder, Steps};
use crate::app::App;
use crate::config::{Config, ProviderEntry};
use crate::error::problem;
use crate::model::Target;
use crate::sandbox::PluginError;

pub struct Request<'a> {
    pub provider: Option<&'a str>,
    /// The project's id in the marker. The default is the folder's name.
    pub id: Option<&'a str>,
    /// First remove any index that the provider has for this path, which the new id would orphan.
    pub replaces_index: bool,
}

pub enum Step {
    AlreadyClaimed(Target),
    Dropped(Dropped),
    Wrote {
        marker: Utf8PathBuf,
        provider: String,
    },
}

pub fn run(
    app: &App,
    folder: &Folder,
    request: Request,
    on_step: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let top = folder.checkout.main_worktree().top;
        if let Some(root) = app.config.root().filter(|root| !top.starts_with(root)) {
            return Err(problem(
                format!("{top} is outside the root, {root}"),
                "move it there, or change \"root\" in the config",
            ));
        }
        let entry = choose_provider(&app.config, request.provider)?;
        let (name, target) = (&entry.name, Target::new(&top, &entry.name));
        if entry.marker.exists_in(&top) {
            done.push(Step::AlreadyClaimed(target));
            return Ok(());
        }
        let text = entry
            .marker
            .render(request.id.or(top.file_name()).unwrap_or_default())?;
        let marker = entry.marker.path_in(&top)?;
        match app
            .loader
            .ask(entry, |provider| provider.find_project(&top))
        {
            Ok(None) | Err(PluginError::Unsupported) => {}
            Ok(Some(_)) if request.replaces_index => {
                done.push(Step::Dropped(remove::drop_index(app, entry, &top)?))
            }
            Ok(Some(_)) => {
                return Err(problem(
                    format!("{name} already has an index of {top}, which a new id would orphan"),
                    "add --replace to remove it first",
                ));
            }
            Err(failure) => {
                return Err(problem(
                    format!("cannot tell whether {name} has an index of {top}: {failure}"),
                    "see `codeindex-sync doctor`",
                ));
            }
        }
        // The marker may name another index than the one that the baseline describes.
        let slot = app.lock_index_dir(&target)?;
        slot.delete_baseline()?;
        let created = std::fs::create_dir_all(marker.parent().unwrap_or(&top))
            .and_then(|()| File::create_new(&marker));
        created
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .with_context(|| format!("cannot write {marker}"))?;
        done.push(Step::Wrote {
            marker,
            provider: target.provider,
        });
        Ok(())
    })
}

/// The provider that should claim the project. Among several, an `alongside` provider without
/// `markerContent` is ruled out.
fn choose_provider<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a ProviderEntry> {
    let mut entries = config.select_providers(name)?;
    if entries.len() > 1 {
        entries.retain(|entry| !entry.alongside || entry.marker.template.is_some());
    }
    match entries[..] {
        [entry] => Ok(entry),
        _ => Err(config.ambiguous_provider_error()),
    }
}
