//! Retries or forgets parked jobs: those whose project's path contains a text, or all of them.

use anyhow::Result;

use super::Steps;
use crate::app::App;
use crate::model::Target;
use crate::queue::Parked;

pub fn retry(app: &App, path_part: Option<&str>) -> Steps<Target> {
    for_each_matching(app, path_part, |job| app.queue().retry(job))
}

pub fn forget(app: &App, path_part: Option<&str>) -> Steps<Target> {
    for_each_matching(app, path_part, |job| app.queue().forget(&job.target))
}

fn for_each_matching(app: &App, path_part: Option<&str>, change: impl Fn(&Parked) -> Result<()>) -> Steps<Target> {
    Steps::record(|done| {
        for job in app.queue().all_parked()? {
            if job.target.project.as_str().contains(path_part.unwrap_or_default()) {
                change(&job)?;
                done.push(job.target);
            }
        }
        Ok(())
    })
}
