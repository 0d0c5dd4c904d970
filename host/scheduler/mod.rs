//! The timer that runs `sync --all`, as a safety net under the hooks.

mod launchd;
mod systemd;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;

use crate::state::files;
use crate::{locations, paths, program};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scheduler {
    Systemd,
    Launchd,
}

/// What the timer runs.
pub struct Task {
    words: [String; 3],
    environment: Vec<(String, String)>,
    interval_seconds: u32,
}

impl Task {
    pub fn new(interval_seconds: u32, path: String) -> Result<Self> {
        let mut environment = vec![("PATH".to_owned(), path)];
        environment.extend(locations::variables_to_pass_on()?);
        Ok(Self {
            words: [
                program::stable_path()?.into(),
                "sync".into(),
                "--all".into(),
            ],
            environment,
            interval_seconds,
        })
    }
}

impl Scheduler {
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };

    /// The paths of the unit files. They are the same as in 0.5, so that ours replace its units.
    pub fn files(self) -> Result<Vec<Utf8PathBuf>> {
        let home = paths::home_dir()?;
        let files = match self {
            Self::Systemd => &systemd::FILES[..],
            Self::Launchd => &[launchd::FILE],
        };
        Ok(files.iter().map(|file| home.join(file)).collect())
    }

    /// The text of each of `files`.
    pub fn units(self, task: &Task) -> Vec<String> {
        match self {
            Self::Systemd => vec![systemd::service(task), systemd::timer(task)],
            Self::Launchd => vec![launchd::agent(task)],
        }
    }

    pub fn activate(self) -> Result<()> {
        match self {
            Self::Systemd => systemd::activate(),
            Self::Launchd => launchd::activate(&self.files()?[0]),
        }
    }

    pub fn check_active(self) -> Result<()> {
        match self {
            Self::Systemd => systemd::control(&["is-active", systemd::TIMER]),
            Self::Launchd => launchd::control("print"),
        }
    }

    /// Stops the timer and deletes its files. They are deleted even if the scheduler cannot be reached.
    pub fn remove(self) -> Result<()> {
        let _ = match self {
            Self::Systemd => systemd::control(&["disable", "--now", systemd::TIMER]),
            Self::Launchd => launchd::control("bootout"),
        };
        self.files()?
            .iter()
            .try_for_each(|file| files::remove(file))?;
        if let Self::Systemd = self {
            let _ = systemd::control(&["daemon-reload"]);
        }
        Ok(())
    }
}

fn run(program: &str, args: &[&str]) -> Result<()> {
    let output = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let said = [output.stderr, output.stdout].concat();
    ensure!(
        output.status.success(),
        "`{program} {}` failed: {}",
        args.join(" "),
        String::from_utf8_lossy(&said)
    );
    Ok(())
}
