//! Retries or forgets parked jobs: those whose project's path contains a text, or all of them.

use anyhow::Result;

use super::Steps;
use crate::app::App;
use crate::model::Target;
use crate::queue::ParkedJob;

pub fn retry(
    app: &App,
    path_part: Option<&str>,
    on_step: impl FnMut(&Target),
) -> Result<Vec<Target>> {
    for_each_matching(
        app,
        path_part,
        |job| app.queue().retry_parked_job(job),
        on_step,
    )
}

pub fn forget(
    app: &App,
    path_part: Option<&str>,
    on_step: impl FnMut(&Target),
) -> Result<Vec<Target>> {
    for_each_matching(
        app,
        path_part,
        |job| app.queue().forget_parked_job(&job.target),
        on_step,
    )
}

fn for_each_matching(
    app: &App,
    path_part: Option<&str>,
    change: impl Fn(&ParkedJob) -> Result<()>,
    on_step: impl FnMut(&Target),
) -> Result<Vec<Target>> {
    Steps::record(on_step, |done| {
        for job in app.queue().parked_jobs()? {
            if job
                .target
                .project
                .as_str()
                .contains(path_part.unwrap_or_default())
            {
                change(&job)?;
                done.push(job.target);
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Extent, Trigger};
    use crate::ops::status::{self, Freshness};
    use crate::queue::AttemptVerdict;
    use crate::testing::Scratch;

    #[test]
    fn only_matching_jobs_are_retried_or_forgotten() {
        let scratch = Scratch::new();
        let app = scratch.app(json!({"providers": [{"name": "provider", "plugin": "any"}]}));
        let targets = ["my-shop", "my-blog", "my-wiki"].map(|name| scratch.target(name));
        for target in &targets {
            app.queue()
                .request_job(target, Trigger::User, Extent::Changes)
                .unwrap();
            app.queue()
                .finish_attempt(
                    &scratch.lock(target),
                    AttemptVerdict::Park {
                        error: "down".into(),
                        log: Vec::new(),
                    },
                )
                .unwrap();
        }
        assert_eq!(retry(&app, Some("my-shop"), |_| {}).unwrap(), targets[..1]);
        assert_eq!(
            forget(&app, Some("my-blog"), |_| {}).unwrap(),
            targets[1..2]
        );
        let indexes = status::for_projects(&app, |_| true).unwrap().projects;
        let states = Vec::from_iter(
            indexes
                .iter()
                .map(|index| (index.path.file_name().unwrap(), index.state)),
        );
        assert_eq!(
            states,
            [
                ("my-shop", Freshness::Stale),
                ("my-wiki", Freshness::Failed)
            ]
        );
    }
}
