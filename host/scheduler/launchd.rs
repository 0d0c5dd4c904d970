//! A launch agent.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use camino::Utf8Path;

use super::Task;

pub const FILE: &str = "Library/LaunchAgents/dev.codeindex.sync.plist";
const LABEL: &str = "dev.codeindex.sync";
/// How long to wait for the earlier agent to stop. launchd itself gives it 20 s.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
const STOP_POLL: Duration = Duration::from_millis(50);

fn string(text: &str) -> String {
    format!(
        "<string>{}</string>",
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    )
}

pub fn agent(task: &Task) -> String {
    let words: String = task.words.iter().map(|word| string(word)).collect();
    let variables: String = task
        .environment
        .iter()
        .map(|(name, value)| format!("<key>{name}</key>{}", string(value)))
        .collect();
    let interval = task.interval_seconds;
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{words}</array>
  <key>EnvironmentVariables</key><dict>{variables}</dict>
  <key>StartInterval</key><integer>{interval}</integer>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Background</string>
</dict>
</plist>
"#
    )
}

fn domain() -> String {
    format!("gui/{}", rustix::process::getuid().as_raw())
}

fn service() -> String {
    format!("{}/{LABEL}", domain())
}

pub fn control(verb: &str) -> Result<()> {
    super::run("launchctl", &[verb, &service()])
}

pub fn activate(file: &Utf8Path) -> Result<()> {
    load(file, |args| super::run("launchctl", args))
}

fn load(file: &Utf8Path, mut launchctl: impl FnMut(&[&str]) -> Result<()>) -> Result<()> {
    // `bootout` fails if no earlier agent is loaded, which is fine.
    let _ = launchctl(&["bootout", &service()]);
    // `bootout` can return while the agent is still stopping, and `bootstrap` fails until it has stopped.
    let began = Instant::now();
    while launchctl(&["print", &service()]).is_ok() {
        ensure!(
            began.elapsed() < STOP_PATIENCE,
            "the earlier agent did not stop in {} s",
            STOP_PATIENCE.as_secs()
        );
        std::thread::sleep(STOP_POLL);
    }
    // Over ssh there is no gui domain to bootstrap into.
    launchctl(&["bootstrap", &domain(), file.as_str()])
        .or_else(|_| launchctl(&["load", file.as_str()]))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_new_agent_is_loaded_once_the_old_one_has_gone() {
        let mut verbs = Vec::new();
        let launchctl = |args: &[&str]| {
            verbs.push(args[0].to_owned());
            anyhow::ensure!(args[0] != "print" || verbs.len() < 3, "no such service");
            Ok(())
        };
        super::load("agent.plist".as_ref(), launchctl).unwrap();
        assert_eq!(verbs, ["bootout", "print", "print", "bootstrap"]);
    }
}
