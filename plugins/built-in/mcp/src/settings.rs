//! The keys of a provider's entry that this plugin acts on, and their defaults.

use std::time::Duration;

use serde::Deserialize;

use crate::RecipeError;
use crate::recipe::Tools;

const DEFAULT_POLL_INTERVAL_MS: f64 = 2000.0;
/// The first delay between polls is short, since most updates are small.
const FIRST_POLL_DELAY: Duration = Duration::from_millis(100);

/// The settings that the host passes as JSON. A marker is a phrase to look for in a reply.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The tool calls to make for each operation.
    pub tools: Tools,
    /// The argument that gets the project's path, when a recipe gives only a tool's name.
    #[serde(default = "default_repo_arg")]
    pub repo_arg: String,
    /// Markers that mean "try later". `None` selects the defaults in `classifier`.
    pub busy_markers: Option<Vec<String>>,
    /// Markers that mean "started, but not finished".
    #[serde(default = "default_async_markers")]
    pub async_index_markers: Vec<String>,
    /// Markers in a status reply that mean "still running".
    #[serde(default = "default_progress_markers")]
    pub progress_markers: Vec<String>,
    /// Markers that mean that the tool failed.
    #[serde(default)]
    pub failure_markers: Vec<String>,
    /// Markers in a status reply that mean "the work that was just started is done".
    #[serde(default)]
    pub completion_markers: Vec<String>,
    /// The longest delay between two polls. The config allows a fraction.
    poll_interval_ms: Option<f64>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, RecipeError> {
        serde_json::from_str(json)
            .map_err(|error| RecipeError::Misconfigured(format!("invalid settings: {error}")))
    }

    /// Returns the longest delay between two polls.
    pub fn poll_interval(&self) -> Duration {
        let milliseconds = self.poll_interval_ms.unwrap_or(DEFAULT_POLL_INTERVAL_MS);
        Duration::from_millis(milliseconds.ceil() as u64)
    }

    /// Returns the delays for a new series of polls.
    pub fn poll_backoff(&self) -> PollBackoff {
        let max_delay = self.poll_interval();
        PollBackoff {
            delay: FIRST_POLL_DELAY.min(max_delay),
            max_delay,
        }
    }
}

/// The delays between polls. Each delay is twice the previous delay, up to the poll interval.
pub struct PollBackoff {
    delay: Duration,
    max_delay: Duration,
}

impl PollBackoff {
    pub fn next_delay(&mut self) -> Duration {
        let delay = self.delay;
        self.delay = (delay * 2).min(self.max_delay);
        delay
    }
}

fn default_repo_arg() -> String {
    "projectPath".into()
}

fn default_async_markers() -> Vec<String> {
    vec![
        "in the background".into(),
        "running asynchronously".into(),
        "check progress".into(),
    ]
}

fn default_progress_markers() -> Vec<String> {
    vec![
        "in progress".into(),
        "in-progress".into(),
        "actively indexing".into(),
    ]
}
