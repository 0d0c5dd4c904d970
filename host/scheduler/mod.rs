//! Manages the timer that regularly runs `sync --all`, which catches the changes that hooks missed.

mod launchd;
mod systemd;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use camino::Utf8PathBuf;

use crate::state::files;
use crate::{locations, paths, program};

/// The arguments that the timer passes to this program.
const SYNC_ARGUMENTS: [&str; 2] = ["sync", "--all"];

/// The service manager that runs the timer.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scheduler {
    Systemd,
    Launchd,
}

/// The settings that are written into the timer's unit files.
pub struct TimerSettings {
    /// The path of this program.
    program: String,
    /// The name and value of each environment variable that the program gets.
    environment: Vec<(String, String)>,
    interval_seconds: u32,
}

impl TimerSettings {
    /// Creates the settings from the current environment. `path_variable` becomes the timer's
    /// `PATH`.
    pub fn new(interval_seconds: u32, path_variable: String) -> Result<Self> {
        let mut environment = vec![("PATH".to_owned(), path_variable)];
        environment.extend(locations::variables_to_pass_on()?);
        Ok(Self {
            program: program::lasting_path()?.into(),
            environment,
            interval_seconds,
        })
    }
}

impl Scheduler {
    /// The scheduler of the operating system that this program was built for.
    pub const NATIVE: Self = if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };

    /// Returns the paths of the unit files. Version 0.5 used the same paths, so its units get
    /// replaced.
    pub fn unit_files(self) -> Result<Vec<Utf8PathBuf>> {
        let home = paths::home_dir()?;
        match self {
            Self::Systemd => Ok(vec![
                home.join(systemd::SERVICE_FILE),
                home.join(systemd::TIMER_FILE),
            ]),
            Self::Launchd => Ok(vec![home.join(launchd::PLIST_FILE)]),
        }
    }

    /// Returns the content of each unit file, in the order of `unit_files`.
    pub fn render_units(self, settings: &TimerSettings) -> Vec<String> {
        match self {
            Self::Systemd => vec![
                systemd::render_service(settings),
                systemd::render_timer(settings),
            ],
            Self::Launchd => vec![launchd::render_plist(settings)],
        }
    }

    /// Loads the unit files, which must already be written, and starts the timer.
    pub fn activate(self) -> Result<()> {
        match self {
            Self::Systemd => systemd::activate(),
            Self::Launchd => launchd::activate(&paths::home_dir()?.join(launchd::PLIST_FILE)),
        }
    }

    /// Fails if the timer is not active.
    pub fn check_active(self) -> Result<()> {
        match self {
            Self::Systemd => systemd::systemctl(&["is-active", systemd::TIMER_UNIT]),
            Self::Launchd => launchd::check_loaded(),
        }
    }

    /// Stops the timer and deletes its files. The files are deleted even if the scheduler is
    /// unreachable.
    pub fn remove(self) -> Result<()> {
        // A failure to stop is ignored, since the timer may not be loaded, and the scheduler may be
        // unreachable.
        let _ = match self {
            Self::Systemd => systemd::systemctl(&["disable", "--now", systemd::TIMER_UNIT]),
            Self::Launchd => launchd::unload(),
        };

        for file in self.unit_files()? {
            files::remove(&file)?;
        }

        if let Self::Systemd = self {
            // This makes systemd forget the deleted units. As above, systemd may be unreachable.
            let _ = systemd::systemctl(&["daemon-reload"]);
        }
        Ok(())
    }
}

/// Runs a program to completion. If the program fails, the error quotes its stderr and stdout.
fn run_command(program: &str, args: &[&str]) -> Result<()> {
    let output = Command::new(program)
        .args(args)
        .stdin(Stdio::null())
        .output()
        .with_context(|| format!("cannot run {program}"))?;
    if output.status.success() {
        return Ok(());
    }

    let combined_output = [output.stderr, output.stdout].concat();
    bail!(
        "`{program} {}` failed: {}",
        args.join(" "),
        String::from_utf8_lossy(&combined_output)
    );
}
