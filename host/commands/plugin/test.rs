use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use super::SettingArgs;
use super::offer::Offer;
use crate::commands::context::open_loader;
use crate::commands::exit_code;
use crate::kit::conformance::{self, Verdict};
use crate::provider::{Loader, Provider, installed};
use crate::sandbox::Grant;
use crate::ui::{self, Mark};
use crate::{log, paths, program, words};

/// Check a component against the contract, without installing it
#[derive(clap::Args)]
pub struct Args {
    /// The component, or a source as for `add`
    file: String,

    #[command(flatten)]
    settings: SettingArgs,

    /// A host or variable to allow; the scripted checkout and a data folder always are
    #[arg(long = "grant", value_name = "GRANT")]
    grants: Vec<Grant>,

    /// The deadline of each call
    #[arg(long, value_name = "MS", default_value_t = 60_000)]
    timeout_ms: u32,

    /// The MCP server, for a plugin that needs one [default: our own `serve`]
    #[arg(last = true, value_name = "COMMAND")]
    server: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loader = open_loader()?;
    let scratch = tempfile::Builder::new().prefix("plugin-test-").tempdir()?;
    let dir = paths::real(&paths::utf8(scratch.path().into())?);
    let state = loader.state.scratch(dir.join("state"));
    log::init(state.log_file());
    log::echo_to(Some(ui::log_to_stdout));
    let offer = Offer::fetch(&loader, &args.file, None)?;
    let (name, needs) = (&offer.record.name, &offer.record.needs);
    installed::check_form(name)?;

    let mut entry =
        json!({"name": name, "plugin": name, "settings": args.settings.to_json(), "timeoutMs": args.timeout_ms});
    if needs.contains(&Grant::Mcp) {
        add_server(&mut entry, &args.server, &dir)?;
    }
    let harmless = needs.iter().filter(|need| matches!(need, Grant::Checkout | Grant::Data | Grant::Mcp));
    let grants: BTreeSet<_> = harmless.chain(&args.grants).cloned().collect();
    for grant in needs.difference(&grants) {
        ui::item(Mark::Warning, format!("It asks to {}; allow that with --grant {grant}", grant.action()));
    }
    let provider = Provider::new(
        &Loader::new(&state, loader.events.clone()),
        &serde_json::from_value(entry)?,
        offer.plugin.clone(),
        grants,
    );
    let mut failures = 0;
    conformance::run(&provider, &dir, |check, verdict| match verdict {
        Verdict::Passed => ui::item(Mark::Good, check),
        Verdict::Skipped(why) => ui::item(Mark::Note, format!("{check}: {why}")),
        Verdict::Failed(why) => {
            ui::item(Mark::Bad, format!("{check}: {why}"));
            failures += 1;
        }
    })?;
    ui::heading(if failures == 0 {
        format!("{name} passes")
    } else {
        format!("{name} fails {}", words::count(failures, "check"))
    });
    Ok(exit_code(failures == 0))
}

fn add_server(entry: &mut Value, command: &[String], dir: &Utf8Path) -> Result<()> {
    if let Some((program, args)) = command.split_first() {
        (entry["command"], entry["args"]) = (paths::program(program)?.into(), args.into());
        return Ok(());
    }
    ui::item(Mark::Note, "No MCP server was given after --, so `codeindex-sync serve` stands in");
    (entry["command"], entry["args"]) = (json!(program::lasting_path()?), json!(["serve"]));
    entry["env"] = json!({"CODEINDEX_SYNC_STATE": dir.join("served"), "CODEINDEX_SYNC_CONFIG": dir.join("none.json")});
    entry["tools"] = json!({"update": {"tool": "status"}});
    Ok(())
}
