//! Deletes the marker file by which a provider claims a project.

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::remove::{self, Dropped};
use super::{Folder, Steps};
use crate::app::App;
use crate::error::problem;
use crate::model::Target;

/// What becomes of the provider's index of the project.
#[derive(Clone, Copy, PartialEq)]
pub enum Index {
    Keep,
    Remove,
}

pub enum Step {
    NotClaimed {
        checkout: Utf8PathBuf,
    },
    Dropped(Dropped),
    Deleted {
        marker: Utf8PathBuf,
    },
    /// The backend may still have this index, and nothing updates it any more.
    IndexLeft(Target),
}

pub fn run(
    app: &App,
    folder: &Folder,
    index: Index,
    on_step: impl FnMut(&Step),
) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let projects = app
            .config
            .providers
            .iter()
            .map(|entry| (entry, folder.project_for(&app.config, entry)));
        let mut claims = projects.filter(|(entry, project)| entry.claims(project));
        let marked = claims
            .clone()
            .find(|(entry, project)| entry.marker.exists_in(project));
        let Some((entry, project)) = marked.or(claims.find(|(entry, _)| !entry.alongside)) else {
            done.push(Step::NotClaimed {
                checkout: folder.checkout.top.clone(),
            });
            return Ok(());
        };
        let marker = entry.marker.path_in(&project)?;
        if marker.symlink_metadata().is_err() {
            return Err(problem(
                format!(
                    "{marker} is not there; {} claims this by another of its detectFiles",
                    entry.name
                ),
                "delete that one yourself",
            ));
        }
        // The index is removed first, since the backend needs the marker to know which index is meant.
        if index == Index::Remove {
            done.push(Step::Dropped(remove::drop_index(app, entry, &project)?));
        }
        std::fs::remove_file(&marker).with_context(|| format!("cannot delete {marker}"))?;
        done.push(Step::Deleted { marker });
        if index == Index::Keep
            && !matches!(
                app.loader
                    .ask(entry, |provider| provider.find_project(&project)),
                Ok(None)
            )
        {
            done.push(Step::IndexLeft(Target::new(&project, &entry.name)));
        }
        Ok(())
    })
}
