//! Turns the wake-ups that hooks leave into jobs.

use anyhow::Result;
use camino::Utf8Path;

use super::follow;
use super::followed::FollowRecord;
use crate::app::App;
use crate::git::Repository;
use crate::log;
use crate::queue::wakeup;

/// Takes in every wake-up, or `only` those of one checkout. Returns how many led to no job.
pub fn enqueue_wakeups(app: &App, only: Option<&Utf8Path>) -> Result<usize> {
    let App { state, config, .. } = app;
    let mut skipped = 0;
    wakeup::consume(state, only, |wakeup| {
        let mut skip = |reason: &str| {
            log::event("skip", format!("{} — {reason}", wakeup.checkout));
            skipped += 1;
            Ok(())
        };
        let Some(repository) = Repository::open(&wakeup.checkout) else {
            return skip("directory missing");
        };
        if !follow::is_followed(state, config, &repository)? {
            return skip("not followed");
        }
        let targets = follow::targets(state, config, &repository)?;
        if targets.is_empty() {
            return skip("unclaimed: no provider follows it");
        }
        FollowRecord::ensure(state, &repository)?;
        targets
            .iter()
            .try_for_each(|target| app.queue().enqueue(target, wakeup.to_request()))
    })?;
    Ok(skipped)
}
