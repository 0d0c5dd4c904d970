//! The `setup` command, which connects the user's coding agents, and offers the hooks and our `rg`.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;

use super::context::{open_app, open_state};
use super::ui::{self, Mark};
use super::{exit_code, install, install_rg};
use crate::agents::{Action, Agent};
use crate::error::{problem, shell_quote};
use crate::ops::install::InstallRequest;
use crate::ops::setup::{self, Addition, Mode, SetupStep};
use crate::state::State;
use crate::{ops, paths};

const RG_FOLDER: &str = "~/.local/bin";

/// Connect your coding agents; `uninstall` undoes it
#[derive(clap::Args)]
pub struct Args {
    /// Change the agents' files without asking. This alone installs neither the hooks nor rg
    #[arg(short, long)]
    yes: bool,

    /// Also install the git hooks, as `install` does
    #[arg(long)]
    hooks: bool,

    /// Also put our rg in ~/.local/bin, as `install-rg` does
    #[arg(long)]
    rg: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let state = open_state()?;
    let can_ask = !args.yes && io::stdin().is_terminal();
    let has_connected_all = connect_agents(&state, args.yes, can_ask)?;

    if !ops::install::is_installed() {
        let offer = Offer {
            question: "Install git hooks, which update the indexes after each commit? Answers are current without them.",
            command: "codeindex-sync install",
            purpose: "To update the indexes after each commit",
        };
        if args.hooks || offer.is_accepted(can_ask)? {
            let request = InstallRequest {
                hooks_dir: None,
                may_take_over: false,
            };
            ops::install::run(&open_app()?, request, install::print_step)?;
        }
    }

    let rg_folder = paths::expand_tilde(RG_FOLDER);
    if !ops::install_rg::is_installed(&rg_folder) {
        let offer = Offer {
            question: "Put a program named rg in ~/.local/bin, so that whatever runs ripgrep uses the index?",
            command: "codeindex-sync install-rg ~/.local/bin",
            purpose: "To give the index to whatever runs ripgrep",
        };
        if args.rg || offer.is_accepted(can_ask)? {
            install_rg::print_report(&setup::add_rg(&state, &rg_folder)?);
        }
    }
    Ok(exit_code(has_connected_all))
}

/// Returns false if some file could not be changed.
fn connect_agents(state: &State, has_consent: bool, can_ask: bool) -> Result<bool> {
    if !has_consent {
        let plan = setup::run(state, Mode::Plan)?;
        print_steps(&plan, Mode::Plan);
        if !plan.iter().any(changes_file) {
            return Ok(plan.iter().all(|step| step.action.is_ok()));
        }
        if !can_ask {
            return Err(problem(
                "nothing was changed, since there is no terminal to ask for your consent on",
                "add --yes to give it",
            ));
        }
        if !ui::confirm("Make these changes?")? {
            ui::print_item(Mark::Note, "No agent's files were changed");
            return Ok(true);
        }
    }

    let steps = setup::run(state, Mode::Apply)?;
    print_steps(&steps, Mode::Apply);
    if steps.iter().any(changes_file) {
        ui::print_remedy("start each agent again; `codeindex-sync doctor` tries their entries");
    }
    Ok(steps.iter().all(|step| step.action.is_ok()))
}

fn changes_file(step: &SetupStep) -> bool {
    matches!(step.action, Ok(action) if action.changes_file())
}

fn print_steps(steps: &[SetupStep], mode: Mode) {
    if steps.is_empty() {
        let titles = Agent::ALL.map(Agent::title).join(", ");
        ui::print_item(Mark::Note, format!("Found none of these agents: {titles}"));
        ui::print_remedy(
            "start your agent once, and run this again. For another agent, adapt `codeindex-sync serve --print-config claude-code`",
        );
    }
    for step in steps {
        print_step(step, mode);
    }
}

fn print_step(step: &SetupStep, mode: Mode) {
    let subject = describe_addition(&step.addition);
    let file = &step.file;
    let action = match &step.action {
        Ok(action) => *action,
        Err(failure) => {
            ui::print_failure(&format!("Cannot add {subject}"), failure);
            return;
        }
    };

    let (mark, text) = match (action, mode) {
        (Action::Add, Mode::Plan) => (Mark::Note, format!("Would add {subject} to {file}")),
        (Action::Add, Mode::Apply) => (Mark::Good, format!("Added {subject} to {file}")),
        (Action::Update, Mode::Plan) => (Mark::Note, format!("Would update {subject} in {file}")),
        (Action::Update, Mode::Apply) => (Mark::Good, format!("Updated {subject} in {file}")),
        (Action::Nothing, _) => (Mark::Good, format!("{file} has {subject} already")),
        (Action::KeepUsers, _) => (
            Mark::Note,
            format!("{file} has your own version of {subject}, which stays"),
        ),
    };
    ui::print_item(mark, text);

    if mode == Mode::Plan
        && action.changes_file()
        && let Some(command) = &step.command
    {
        let mut words = Vec::new();
        for (name, value) in &command.env {
            words.push(format!("{name}={}", shell_quote(value)));
        }
        words.extend(command.words().into_iter().map(shell_quote));
        ui::print_line(format!("    {}", words.join(" ")));
    }
}

pub fn describe_addition(addition: &Addition) -> String {
    match addition {
        Addition::Entry(agent) => format!("our server for {}", agent.title()),
        Addition::Skill => "our skill".into(),
        Addition::Rg => "our rg".into(),
    }
}

/// Something that `--yes` does not install, since it changes how other programs behave.
struct Offer {
    question: &'static str,
    /// The command that installs it later.
    command: &'static str,
    purpose: &'static str,
}

impl Offer {
    /// Asks the user or, without a way to ask, prints the command.
    fn is_accepted(&self, can_ask: bool) -> Result<bool> {
        if can_ask {
            return ui::confirm(self.question);
        }
        ui::print_item(
            Mark::Note,
            format!("{}, run: {}", self.purpose, self.command),
        );
        Ok(false)
    }
}
