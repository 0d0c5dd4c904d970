//! [`Overview`]: the short answer to "is it working?", with which `status` starts.

use anyhow::Result;

use super::{Freshness, IndexSummary, StatusReport};
use crate::agents::Agent;
use crate::app::App;
use crate::ops::Area;
use crate::ops::setup::{self, Connection};
use crate::{built_in, git};

pub enum Health {
    Working,
    /// These providers answer from an index that is out of date.
    Behind(Vec<String>),
    /// The text says what has failed.
    Broken(String),
}

/// The state of the built-in index that some commands answer from, over the repositories of the current folder.
pub struct BuiltInIndex {
    pub commands: &'static str,
    /// `None` if some repository has no such index yet.
    pub state: Option<Freshness>,
}

pub struct Overview {
    pub health: Health,
    /// An error says why no question can be asked in the current folder.
    pub built_in_indexes: Result<Vec<BuiltInIndex>>,
    pub connected_agents: Vec<Agent>,
}

impl Overview {
    pub fn new(app: &App, report: &StatusReport) -> Self {
        let mut connections = setup::find_connections(&app.state);
        connections.retain(|connection| !connection.is_disabled);
        let mut overview = Self {
            health: assess_health(report, &connections),
            built_in_indexes: find_built_in_indexes(app, report),
            connected_agents: connections
                .iter()
                .map(|connection| connection.agent)
                .collect(),
        };
        if let Err(failure) = git::check_version() {
            overview.health = Health::Broken("no question works without git".into());
            overview.built_in_indexes = Err(failure);
        }
        overview
    }
}

fn assess_health(report: &StatusReport, connections: &[Connection]) -> Health {
    for connection in connections {
        if let Some(fault) = &connection.fault {
            let title = connection.agent.title();
            return Health::Broken(format!("{title} cannot start our server: {fault}"));
        }
    }
    let is_failed = |index: &&IndexSummary| index.state == Freshness::Failed;
    if let Some(index) = report.projects.iter().find(is_failed) {
        return Health::Broken(format!(
            "the index of {} in {} has failed",
            index.path, index.provider
        ));
    }
    if !report.queue_status.parked.is_empty() {
        return Health::Broken("a job has failed".into());
    }
    if !report.warnings.is_empty() {
        return Health::Broken("see the warnings below".into());
    }

    let mut providers = Vec::new();
    for index in &report.projects {
        let is_behind = index.state != Freshness::Fresh && !index.catches_up_when_asked;
        if is_behind && index.path.is_dir() && !providers.contains(&index.provider) {
            providers.push(index.provider.clone());
        }
    }
    if providers.is_empty() {
        return Health::Working;
    }
    Health::Behind(providers)
}

fn find_built_in_indexes(app: &App, report: &StatusReport) -> Result<Vec<BuiltInIndex>> {
    let area = Area::at(".".as_ref())?;
    let config = &app.config;
    let mut indexes = Vec::new();
    for (commands, entry) in [
        ("search", Some(config.first_search_provider())),
        (
            "def, refs, callers, callees, outline, map, impact",
            config.first_provider_of_plugin(built_in::SYMBOLS.id),
        ),
        ("ask", config.first_provider_of_plugin(built_in::RANKED.id)),
    ] {
        let Some(entry) = entry else {
            continue;
        };
        let mut states = Vec::new();
        for folder in area.folders() {
            let project = folder.project_for(config, entry);
            let is_wanted =
                |index: &&IndexSummary| index.path == project && index.provider == entry.name;
            states.push(
                report
                    .projects
                    .iter()
                    .find(is_wanted)
                    .map(|index| index.state),
            );
        }
        let worst_state = states.into_iter().max_by_key(|state| match state {
            Some(Freshness::Fresh) => 0,
            Some(Freshness::Stale) => 1,
            None => 2,
            Some(Freshness::Running) => 3,
            Some(Freshness::Failed) => 4,
        });
        indexes.push(BuiltInIndex {
            commands,
            state: worst_state.flatten(),
        });
    }
    Ok(indexes)
}
