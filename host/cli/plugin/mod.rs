//! The `plugin` command: its list of subcommands, and the `--setting` flag that some of them share.

mod add;
mod authoring;
mod consent;
mod inspect;
mod install;
mod manage;
mod test;
mod update;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, Value};

/// Add, manage and write plugins
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

// A subcommand's help is the doc comment of its arguments' type. `Grant` and `Revoke` share a type,
// so their help is here.
#[derive(clap::Subcommand)]
enum Command {
    Add(add::Args),
    Install(install::Args),
    List(inspect::ListArgs),
    Inspect(inspect::InspectArgs),
    Update(update::Args),
    Pin(manage::PinArgs),
    Remove(manage::RemoveArgs),
    /// Allow a plugin more
    Grant(manage::GrantArgs),
    /// Take grants back
    Revoke(manage::GrantArgs),
    New(authoring::NewArgs),
    Test(test::Args),
    Publish(authoring::PublishArgs),
}

pub fn run(args: Args) -> Result<ExitCode> {
    match args.command {
        Command::Add(args) => add::run(args),
        Command::Install(args) => install::run(args),
        Command::List(args) => inspect::run_list(args),
        Command::Inspect(args) => inspect::run_inspect(args),
        Command::Update(args) => update::run(args),
        Command::Pin(args) => manage::run_pin(args),
        Command::Remove(args) => manage::run_remove(args),
        Command::Grant(args) => manage::run_grant(args),
        Command::Revoke(args) => manage::run_revoke(args),
        Command::New(args) => authoring::run_new(args),
        Command::Test(args) => test::run(args),
        Command::Publish(args) => authoring::run_publish(args),
    }
}

// The `--setting` flag of `plugin add` and `plugin test`.
#[derive(clap::Args)]
struct SettingArgs {
    /// A setting; the value is JSON, or else text
    #[arg(long = "setting", value_name = "KEY=VALUE", value_parser = parse_setting)]
    settings: Vec<(String, Value)>,
}

impl SettingArgs {
    fn to_json(&self) -> Map<String, Value> {
        self.settings.iter().cloned().collect()
    }
}

/// Parses `KEY=VALUE`. A value that is not valid JSON becomes a string.
fn parse_setting(setting: &str) -> Result<(String, Value), &'static str> {
    match setting.split_once('=') {
        Some((key, text)) if !key.is_empty() => {
            let value = text.parse::<Value>().unwrap_or_else(|_| Value::from(text));
            Ok((key.to_owned(), value))
        }
        _ => Err("write it as KEY=VALUE"),
    }
}
