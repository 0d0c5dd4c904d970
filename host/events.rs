//! How work tells a waiting user what is going on, without knowing who listens or how it is shown.
//! Results never travel this way: an operation returns those in its report.

use std::sync::Arc;

pub trait Events: Send + Sync {
    /// Explains a delay. It only matters to a person who is watching.
    fn waiting(&self, text: &str);

    /// Something that the user should know now, since the report may be a long time coming.
    fn warning(&self, text: &str);

    /// A call begins that may take long. It has ended when the result is dropped.
    fn begin_task(&self, label: &str) -> Progress;
}

/// Where a long call says how far it has come.
pub type Progress = Arc<dyn ProgressSink>;

pub trait ProgressSink: Send + Sync {
    /// The call is still running, though it has nothing new to report.
    fn tick(&self);

    fn report(&self, done: f64, total: Option<f64>, message: &str);
}

/// For work that nobody watches.
pub struct Unwatched;

impl Events for Unwatched {
    fn waiting(&self, _: &str) {}

    fn warning(&self, _: &str) {}

    fn begin_task(&self, _: &str) -> Progress {
        Arc::new(Unwatched)
    }
}

impl ProgressSink for Unwatched {
    fn tick(&self) {}

    fn report(&self, _: f64, _: Option<f64>, _: &str) {}
}
