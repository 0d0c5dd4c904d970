//! Whether every index of one project is fresh, for scripts and CI.

use anyhow::Result;

use super::{Freshness, Report};
use crate::app::App;
use crate::model::Target;
use crate::ops::{Folder, sync};

impl Report {
    /// Why the folder's project is not fresh: a line for each index that a `sync` there would update, and that is
    /// missing or behind. It is never empty merely because there is nothing to check.
    pub fn shortfalls(&self, app: &App, folder: &Folder) -> Result<Vec<String>> {
        let targets = sync::targets(app, folder, None)?;
        if folder.targets(&app.config).is_empty() {
            return Ok(vec![format!("no provider claims {}", folder.checkout.top)]);
        }
        let shortfall = |Target { project, provider }: &Target| {
            let why = match self
                .projects
                .iter()
                .find(|index| index.path == *project && index.provider == *provider)
            {
                None => "it has not been synced yet",
                Some(index) if index.state == Freshness::Fresh => return None,
                Some(index) => index
                    .reason
                    .as_deref()
                    .unwrap_or("its job has not finished"),
            };
            Some(format!(
                "the index of {project} in {provider} is not fresh: {why}"
            ))
        };
        // With the config missing, the indexes that it names would pass unchecked.
        let without_config = app
            .config
            .missing_file
            .iter()
            .map(|warning| warning.message.clone());
        Ok(targets
            .iter()
            .filter_map(shortfall)
            .chain(without_config)
            .collect())
    }
}
