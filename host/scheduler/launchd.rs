//! A launch agent.

use anyhow::Result;
use camino::Utf8Path;

use super::Task;

pub const FILE: &str = "Library/LaunchAgents/dev.codeindex.sync.plist";
const LABEL: &str = "dev.codeindex.sync";

fn string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

pub fn agent(task: &Task) -> String {
    let words: String = task.words.iter().map(|word| string(word)).collect();
    let variables: String =
        task.environment.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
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

pub fn control(verb: &str) -> Result<()> {
    super::run("launchctl", &[verb, &format!("{}/{LABEL}", domain())])
}

pub fn activate(file: &Utf8Path) -> Result<()> {
    // It fails unless an earlier agent is loaded.
    let _ = control("bootout");
    // Over ssh there is no gui domain to bootstrap into.
    super::run("launchctl", &["bootstrap", &domain(), file.as_str()])
        .or_else(|_| super::run("launchctl", &["load", file.as_str()]))
}
