//! The timer on macOS: a launchd agent.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use camino::Utf8Path;

use super::{SYNC_ARGUMENTS, TimerSettings, run_command};

/// The path of the agent's property list, relative to the home folder.
pub const PLIST_FILE: &str = "Library/LaunchAgents/dev.codeindex.sync.plist";
const AGENT_LABEL: &str = "dev.codeindex.sync";

/// How long to wait for a previously loaded agent to stop. This is longer than the 20 s after which
/// launchd kills the agent.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);
const STOP_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Returns the content of the agent's property list.
pub fn render_plist(settings: &TimerSettings) -> String {
    let mut arguments = xml_string_element(&settings.program);
    for argument in SYNC_ARGUMENTS {
        arguments += &xml_string_element(argument);
    }

    let mut variables = String::new();
    for (name, value) in &settings.environment {
        variables += &format!("<key>{name}</key>{}", xml_string_element(value));
    }

    let interval_seconds = settings.interval_seconds;
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{AGENT_LABEL}</string>
  <key>ProgramArguments</key><array>{arguments}</array>
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>StartInterval</key><integer>{interval_seconds}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict>
</plist>
"#
    )
}

/// Escapes `text` for XML, and wraps it in a `<string>` element.
fn xml_string_element(text: &str) -> String {
    let escaped = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

/// Returns the name by which `launchctl` refers to the user's GUI session.
fn domain_target() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

/// Returns the name by which `launchctl` refers to the agent.
fn service_target() -> String {
    format!("{}/{AGENT_LABEL}", domain_target())
}

/// Fails if the agent is not loaded, since `launchctl` then has nothing to print.
pub fn check_loaded() -> Result<()> {
    run_command("launchctl", &["print", &service_target()])
}

/// Stops and unloads the agent.
pub fn unload() -> Result<()> {
    run_command("launchctl", &["bootout", &service_target()])
}

/// Loads the agent from `plist_file`, replacing any agent that is already loaded.
pub fn activate(plist_file: &Utf8Path) -> Result<()> {
    reload_agent(plist_file, |args| run_command("launchctl", args))
}

/// Does the work of `activate`. `launchctl` is a parameter so that a test can replace it.
fn reload_agent(
    plist_file: &Utf8Path,
    mut launchctl: impl FnMut(&[&str]) -> Result<()>,
) -> Result<()> {
    // `bootout` unloads the agent. It fails if no agent is loaded, which is fine.
    let _ = launchctl(&["bootout", &service_target()]);

    // `bootout` can return while the old agent is still stopping, which would make the load below
    // fail. `print` succeeds for as long as the old agent is loaded.
    let started_at = Instant::now();
    while launchctl(&["print", &service_target()]).is_ok() {
        ensure!(
            started_at.elapsed() < STOP_TIMEOUT,
            "the earlier agent did not stop in {} s",
            STOP_TIMEOUT.as_secs()
        );
        std::thread::sleep(STOP_POLL_INTERVAL);
    }

    let bootstrap_result = launchctl(&["bootstrap", &domain_target(), plist_file.as_str()]);
    if bootstrap_result.is_err() {
        // `bootstrap` fails over SSH, where there is no GUI session, so try the older `load`.
        launchctl(&["load", plist_file.as_str()])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_new_agent_is_loaded_after_the_old_agent_has_stopped() {
        let mut subcommands = Vec::new();
        let result = reload_agent(Utf8Path::new("agent.plist"), |args| {
            let subcommand = args[0];
            subcommands.push(subcommand.to_owned());

            // The old agent has stopped by the third call.
            let has_stopped = subcommands.len() >= 3;
            if subcommand == "print" && has_stopped {
                anyhow::bail!("no such service");
            }
            Ok(())
        });

        result.unwrap();
        assert_eq!(subcommands, ["bootout", "print", "print", "bootstrap"]);
    }
}
