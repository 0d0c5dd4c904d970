//! The timer on Linux: a systemd user timer, and the service that it starts.

use anyhow::Result;

use super::{SYNC_ARGUMENTS, TimerSettings, run_command};

// The paths of the unit files, relative to the home folder.
pub const SERVICE_FILE: &str = ".config/systemd/user/codeindex-sync.service";
pub const TIMER_FILE: &str = ".config/systemd/user/codeindex-sync.timer";

pub const TIMER_UNIT: &str = "codeindex-sync.timer";

/// Returns the content of the service unit.
pub fn render_service(settings: &TimerSettings) -> String {
    let mut environment_lines = String::new();
    for (name, value) in &settings.environment {
        let assignment = quote(&format!("{name}={value}"));
        environment_lines += &format!("Environment={assignment}\n");
    }
    let program = format_program(&settings.program);
    let arguments = SYNC_ARGUMENTS.join(" ");

    format!(
        "[Unit]
Description=Catch up code indexes

[Service]
Type=oneshot
Nice=10
StandardOutput=null
{environment_lines}ExecStart={program} {arguments}
"
    )
}

/// Returns the content of the timer unit.
pub fn render_timer(settings: &TimerSettings) -> String {
    let interval_seconds = settings.interval_seconds;
    // `OnBootSec` times the first run, and `OnUnitActiveSec` each later run. Without `AccuracySec`,
    // systemd may fire up to a minute late.
    format!(
        "[Unit]
Description=Catch up code indexes regularly

[Timer]
OnBootSec={interval_seconds}
OnUnitActiveSec={interval_seconds}
AccuracySec=1s

[Install]
WantedBy=timers.target
"
    )
}

/// Returns the first part of an `ExecStart` line that runs the program at `path`.
fn format_program(path: &str) -> String {
    // systemd refuses quotes, backslashes, `$` and control characters in a program's path, but
    // accepts them in an argument. So a program with such a path is started through `sh`.
    let needs_shell = path.contains(['"', '\'', '\\', '$']) || path.contains(char::is_control);
    if !needs_shell {
        return quote(path);
    }

    // systemd turns `$$` into `$`, so the shell runs `exec "$0" "$@"`. There `$0` is the path, and
    // `$@` is the arguments that follow the path.
    let quoted_path = quote(&path.replace('$', "$$"));
    format!(r#"/bin/sh -c 'exec "$$0" "$$@"' {quoted_path}"#)
}

/// Quotes a value for a unit file.
fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => {
                quoted.push('\\');
                quoted.push(character);
            }
            // A single `%` starts one of systemd's placeholders, such as `%h`.
            '%' => quoted.push_str("%%"),
            _ if character.is_ascii_control() => {
                quoted += &format!("\\x{:02x}", u32::from(character));
            }
            _ => quoted.push(character),
        }
    }
    quoted.push('"');
    quoted
}

/// Runs `systemctl --user` with the given arguments.
pub fn systemctl(args: &[&str]) -> Result<()> {
    let mut all_args = vec!["--user"];
    all_args.extend_from_slice(args);
    run_command("systemctl", &all_args)
}

/// Reloads the unit files, and enables and starts the timer.
pub fn activate() -> Result<()> {
    systemctl(&["daemon-reload"])?;
    systemctl(&["enable", "--now", TIMER_UNIT])
}
