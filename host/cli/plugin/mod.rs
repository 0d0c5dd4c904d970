mod add;
mod consent;
mod grant;
mod inspect;
mod install;
mod list;
mod new;
mod pin;
mod publish;
mod remove;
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

#[derive(clap::Subcommand)]
enum Command {
    Add(add::Args),
    Install(install::Args),
    List(list::Args),
    Inspect(inspect::Args),
    Update(update::Args),
    Pin(pin::Args),
    Remove(remove::Args),
    /// Allow a plugin more
    Grant(grant::Args),
    /// Take grants back
    Revoke(grant::Args),
    New(new::Args),
    Test(test::Args),
    Publish(publish::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    let done = match args.command {
        Command::Add(args) => add::run(args),
        Command::Install(args) => return install::run(args),
        Command::Pin(args) => pin::run(args),
        Command::Publish(args) => publish::run(args),
        Command::List(args) => list::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Update(args) => update::run(args),
        Command::Remove(args) => remove::run(args),
        Command::Grant(args) => grant::grant(args),
        Command::Revoke(args) => grant::revoke(args),
        Command::New(args) => new::run(args),
        Command::Test(args) => return test::run(args),
    };
    done.map(|()| ExitCode::SUCCESS)
}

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

fn parse_setting(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text
        .split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .ok_or("write it as KEY=VALUE")?;
    Ok((key.into(), value.parse().unwrap_or(value.into())))
}
