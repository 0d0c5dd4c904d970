//! The keys of a provider entry that this plugin acts on.

use std::time::Duration;

use serde::Deserialize;

use crate::judge::Setback;
use crate::recipe::Tools;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub tools: Tools,
    #[serde(default = "default_repo_arg")]
    pub repo_arg: String,
    pub busy_markers: Option<Vec<String>>,
    #[serde(default = "default_async_markers")]
    pub async_index_markers: Vec<String>,
    #[serde(default = "default_progress_markers")]
    pub progress_markers: Vec<String>,
    #[serde(default)]
    pub failure_markers: Vec<String>,
    #[serde(default)]
    pub completion_markers: Vec<String>,
    poll_interval_ms: Option<f64>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, Setback> {
        serde_json::from_str(json)
            .map_err(|error| Setback::Misconfigured(format!("invalid settings: {error}")))
    }

    pub fn poll_interval(&self) -> Duration {
        Duration::from_millis(self.poll_interval_ms.unwrap_or(2000.0).ceil() as u64)
    }

    /// The pauses between polls: short at first, since most updates are small.
    pub fn poll_gaps(&self) -> impl Iterator<Item = Duration> + use<> {
        let longest = self.poll_interval();
        let first = Duration::from_millis(100).min(longest);
        std::iter::successors(Some(first), move |gap| Some((*gap * 2).min(longest)))
    }
}

fn default_repo_arg() -> String {
    "projectPath".into()
}

fn default_async_markers() -> Vec<String> {
    owned(&[
        "in the background",
        "running asynchronously",
        "check progress",
    ])
}

fn default_progress_markers() -> Vec<String> {
    owned(&["in progress", "in-progress", "actively indexing"])
}

fn owned(markers: &[&str]) -> Vec<String> {
    markers.iter().map(|&marker| marker.into()).collect()
}
