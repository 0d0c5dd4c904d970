//! The `retry` and `forget` operations, which requeue or delete parked jobs. A job is parked when
//! it has no attempts left.

use anyhow::Result;

use super::StepRecorder;
use crate::app::App;
use crate::model::Target;
use crate::queue::ParkedJob;

/// Requeues the parked jobs that match `path_filter`, and returns their targets. Calls
/// `on_requeued` after each job.
pub fn retry(
    app: &App,
    path_filter: Option<&str>,
    on_requeued: impl FnMut(&Target),
) -> Result<Vec<Target>> {
    let mut requeued_targets = StepRecorder::new(on_requeued);
    for job in matching_jobs(app, path_filter)? {
        app.queue().retry_parked_job(&job)?;
        requeued_targets.record(job.target);
    }
    Ok(requeued_targets.into_vec())
}

/// Deletes the parked jobs that match `path_filter`, and returns their targets. Calls
/// `on_forgotten` after each job.
pub fn forget(
    app: &App,
    path_filter: Option<&str>,
    on_forgotten: impl FnMut(&Target),
) -> Result<Vec<Target>> {
    let mut forgotten_targets = StepRecorder::new(on_forgotten);
    for job in matching_jobs(app, path_filter)? {
        app.queue().forget_parked_job(&job.target)?;
        forgotten_targets.record(job.target);
    }
    Ok(forgotten_targets.into_vec())
}

/// Returns the parked jobs whose project's path contains `path_filter`, or every parked job if
/// `path_filter` is `None`.
fn matching_jobs(app: &App, path_filter: Option<&str>) -> Result<Vec<ParkedJob>> {
    let mut jobs = app.queue().parked_jobs()?;
    if let Some(text) = path_filter {
        jobs.retain(|job| job.target.project.as_str().contains(text));
    }
    Ok(jobs)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Extent, Trigger};
    use crate::ops::status::{self, Freshness};
    use crate::queue::AttemptVerdict;
    use crate::testing::Scratch;

    /// Queues a job for `target`, and parks the job.
    fn park_job(scratch: &Scratch, app: &App, target: &Target) {
        let queue = app.queue();
        queue
            .request_job(target, Trigger::User, Extent::Changes)
            .unwrap();

        let verdict = AttemptVerdict::Park {
            error: "down".into(),
            log: Vec::new(),
        };
        queue
            .finish_attempt(&scratch.lock(target), verdict)
            .unwrap();
    }

    #[test]
    fn only_matching_jobs_are_retried_or_forgotten() {
        let scratch = Scratch::new();
        let app = scratch.app(json!({"providers": [{"name": "provider", "plugin": "any"}]}));
        let shop = scratch.target("my-shop");
        let blog = scratch.target("my-blog");
        let wiki = scratch.target("my-wiki");
        for target in [&shop, &blog, &wiki] {
            park_job(&scratch, &app, target);
        }

        let requeued = retry(&app, Some("my-shop"), |_| {}).unwrap();
        assert_eq!(requeued, [shop]);
        let forgotten = forget(&app, Some("my-blog"), |_| {}).unwrap();
        assert_eq!(forgotten, [blog]);

        let indexes = status::for_projects(&app, |_| true).unwrap().projects;
        let states: Vec<(&str, Freshness)> = indexes
            .iter()
            .map(|index| (index.path.file_name().unwrap(), index.state))
            .collect();
        let expected_states = [
            ("my-shop", Freshness::Stale),
            ("my-wiki", Freshness::Failed),
        ];
        assert_eq!(states, expected_states);
    }
}
