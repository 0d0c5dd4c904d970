//! Checks a component against the contract in a scratch folder, without installing it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::Offer;
use crate::config::ProviderEntry;
use crate::kit::conformance::{self, Verdict};
use crate::provider::installed::{self, InstalledPlugin};
use crate::provider::{Loader, Provider};
use crate::sandbox::{Grant, RefusedGrants};
use crate::{log, paths, program};

pub struct Request<'a> {
    pub source: &'a str,
    pub settings: Map<String, Value>,
    /// Further grants. A plugin gets the checkout, a data folder and the server just by asking.
    pub grants: &'a [Grant],
    pub timeout_ms: u32,
    /// The MCP server's command and arguments. If it is empty, our own `serve` stands in.
    pub server: &'a [String],
}

/// A step of the test. Each is reported as it happens, so that it follows the log lines that explain it.
pub enum Step<'a> {
    UsingStandInServer,
    /// The plugin asks for this grant or has tried to do without it, and is refused.
    Withheld(&'a Grant),
    Checked(&'a str, Verdict),
}

pub struct Report {
    pub name: String,
    pub failures: usize,
}

pub fn run(loader: &Loader, request: Request, mut on_step: impl FnMut(Step)) -> Result<Report> {
    let scratch = tempfile::Builder::new().prefix("plugin-test-").tempdir()?;
    let dir = paths::resolve_symlinks(&paths::to_utf8(scratch.path().into())?);
    let in_scratch = Loader::new(
        &loader.state.with_temporary_dir(dir.join("state")),
        loader.events.clone(),
    );
    log::init(in_scratch.state.log_file());
    let offer = Offer::fetch(loader, request.source, None)?;
    let InstalledPlugin { name, needs, .. } = &offer.record;
    installed::check_name_syntax(name)?;

    let mut entry = json!({"name": name, "plugin": name, "settings": request.settings, "timeoutMs": request.timeout_ms});
    match request.server {
        _ if !needs.contains(&Grant::Mcp) => {}
        [program, args @ ..] => {
            (entry["command"], entry["args"]) =
                (paths::resolve_command(program)?.into(), args.into())
        }
        [] => {
            on_step(Step::UsingStandInServer);
            (entry["command"], entry["args"]) = (json!(program::stable_path()?), json!(["serve"]));
            entry["env"] = json!({"CODEINDEX_SYNC_STATE": dir.join("served"), "CODEINDEX_SYNC_CONFIG": dir.join("none.json")});
            entry["tools"] = json!({"update": {"tool": "status"}});
        }
    }
    let harmless = needs
        .iter()
        .filter(|need| matches!(need, Grant::Checkout | Grant::Data | Grant::Mcp));
    let grants: BTreeSet<_> = harmless.chain(request.grants).cloned().collect();
    let refused = RefusedGrants::default();
    let mut provider = Provider::new(
        &in_scratch,
        &ProviderEntry::from_json_unchecked(&entry)?,
        offer.plugin.clone(),
        grants,
    );
    provider.refused = Some(refused.clone());
    let (mut failures, mut reported) = (0, BTreeSet::new());
    conformance::run(&provider, &dir, |check, verdict| {
        refused
            .to_set()
            .iter()
            .filter(|grant| reported.insert((*grant).clone()))
            .for_each(|grant| on_step(Step::Withheld(grant)));
        failures += usize::from(matches!(verdict, Verdict::Failed(_)));
        on_step(Step::Checked(check, verdict));
    })?;
    Ok(Report {
        name: name.clone(),
        failures,
    })
}
