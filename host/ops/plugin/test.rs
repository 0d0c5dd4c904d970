//! The `plugin test` command: runs the conformance checks on a plugin in a scratch folder, without
//! installing it.

use std::collections::BTreeSet;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Map, Value, json};

use super::FetchedPlugin;
use crate::config::ProviderEntry;
use crate::kit::conformance::{self, Verdict};
use crate::kit::{language_checks, samples};
use crate::provider::installed;
use crate::provider::{Loader, Provider};
use crate::sandbox::{Grant, RefusedGrants};
use crate::{log, paths, program};

/// The plugin to test, and how to run it.
pub struct TestRequest<'a> {
    pub source: &'a str,
    pub settings: Map<String, Value>,
    /// The permissions that the user grants. `choose_grants` adds those that are harmless in a
    /// test.
    pub grants: &'a [Grant],
    /// The time limit for each call into the plugin.
    pub timeout_ms: u32,
    /// The MCP server's command and arguments. If this is empty, our own `serve` command is used as
    /// the server.
    pub server: &'a [String],
    /// The folder of sample files, if the plugin is a language.
    pub samples: &'a Utf8Path,
}

/// Something that happened during the test. Each step is reported at once, so that it appears right
/// after the log lines that explain it.
pub enum TestStep<'a> {
    /// The plugin needs an MCP server and the user gave none, so our own `serve` is used.
    UsingOwnServer,
    /// The plugin has asked for this grant or has tried to use it, and was refused.
    GrantRefused(&'a Grant),
    /// The check with this name has finished.
    Checked(&'a str, Verdict),
}

/// The overall result of the test.
pub struct TestReport {
    /// The plugin's name.
    pub name: String,
    pub failure_count: usize,
}

/// Runs the checks. From this call on, the process logs to the scratch folder.
pub fn run(
    loader: &Loader,
    request: TestRequest,
    mut on_step: impl FnMut(TestStep),
) -> Result<TestReport> {
    let temp_dir = tempfile::Builder::new().prefix("plugin-test-").tempdir()?;
    let scratch_dir = paths::resolve_symlinks(&paths::to_utf8(temp_dir.path().into())?);

    // The plugin runs with `scratch_loader`, so that its indexes stay out of the user's state
    // folder. `loader` only fetches and compiles the plugin.
    let scratch_state = loader.state.with_temporary_dir(scratch_dir.join("state"));
    let scratch_loader = Loader::new(&scratch_state, loader.events.clone());
    log::init(scratch_loader.state.log_file());

    let any_sha256 = None;
    let fetched = FetchedPlugin::fetch(loader, request.source, any_sha256)?;
    let name = &fetched.record.name;
    let needs = &fetched.record.needs;
    installed::check_name_syntax(name)?;
    if fetched.record.is_language() {
        return test_language(&fetched, request.samples, on_step);
    }

    let mut entry_json = json!({
        "name": name,
        "plugin": name,
        "settings": request.settings,
        "timeoutMs": request.timeout_ms,
    });
    if needs.contains(&Grant::Mcp) {
        if let [command, args @ ..] = request.server {
            entry_json["command"] = paths::resolve_command(command)?.into();
            entry_json["args"] = args.into();
        } else {
            on_step(TestStep::UsingOwnServer);
            use_own_server(&mut entry_json, &scratch_dir)?;
        }
    }
    let entry = ProviderEntry::from_json_unchecked(&entry_json)?;

    let grants = choose_grants(needs, request.grants);
    let mut provider = Provider::new(&scratch_loader, &entry, fetched.plugin.clone(), grants)?;
    let failure_count = run_checks(&mut provider, &scratch_dir, on_step)?;
    Ok(TestReport {
        name: name.clone(),
        failure_count,
    })
}

fn test_language(
    fetched: &FetchedPlugin,
    samples_folder: &Utf8Path,
    mut on_step: impl FnMut(TestStep),
) -> Result<TestReport> {
    let samples = samples::read_all(samples_folder)?;
    let mut failure_count = 0;
    language_checks::run(
        fetched.plugin.clone(),
        &fetched.record,
        &samples,
        |check_name, verdict| {
            if matches!(verdict, Verdict::Failed(_)) {
                failure_count += 1;
            }
            on_step(TestStep::Checked(check_name, verdict));
        },
    );
    Ok(TestReport {
        name: fetched.record.name.clone(),
        failure_count,
    })
}

/// Makes our own `serve` the entry's MCP server, with its state and config in the scratch folder.
fn use_own_server(entry_json: &mut Value, scratch_dir: &Utf8Path) -> Result<()> {
    let our_program = program::stable_path()?;
    entry_json["command"] = json!(our_program);
    entry_json["args"] = json!(["serve"]);
    let server_state_dir = scratch_dir.join("served");
    let nonexistent_config_file = scratch_dir.join("none.json");
    entry_json["env"] = json!({
        "CODEINDEX_SYNC_STATE": server_state_dir,
        "CODEINDEX_SYNC_CONFIG": nonexistent_config_file,
    });
    // The plugin needs a tool to call for an update, and `status` changes nothing.
    entry_json["tools"] = json!({"update": {"tool": "status"}});
    Ok(())
}

/// Returns the grants that the user gave, and those of the plugin's `needs` that are harmless in a
/// test.
fn choose_grants(needs: &BTreeSet<Grant>, user_grants: &[Grant]) -> BTreeSet<Grant> {
    let mut grants: BTreeSet<Grant> = user_grants.iter().cloned().collect();
    for need in needs {
        if matches!(
            need,
            Grant::Checkout | Grant::Data | Grant::ExactSearch | Grant::Mcp
        ) {
            grants.insert(need.clone());
        }
    }
    grants
}

/// Runs the conformance checks, and returns how many failed. Each refused grant is reported once,
/// before the first verdict that follows the refusal.
fn run_checks(
    provider: &mut Provider,
    scratch_dir: &Utf8Path,
    mut on_step: impl FnMut(TestStep),
) -> Result<usize> {
    // The clone shares its set with `refused_grants`, and the sandbox adds each refusal to it.
    let refused_grants = RefusedGrants::default();
    provider.refused_grants = Some(refused_grants.clone());

    let mut reported_grants = BTreeSet::new();
    let mut failure_count = 0;
    conformance::run(provider, scratch_dir, |check_name, verdict| {
        for grant in refused_grants.to_set() {
            let is_new = reported_grants.insert(grant.clone());
            if is_new {
                on_step(TestStep::GrantRefused(&grant));
            }
        }
        if matches!(verdict, Verdict::Failed(_)) {
            failure_count += 1;
        }
        on_step(TestStep::Checked(check_name, verdict));
    })?;
    Ok(failure_count)
}
