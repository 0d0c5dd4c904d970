//! A user timer and its service.

use anyhow::Result;

use super::Task;

pub const FILES: [&str; 2] = [
    ".config/systemd/user/codeindex-sync.service",
    ".config/systemd/user/codeindex-sync.timer",
];
pub const TIMER: &str = "codeindex-sync.timer";

fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '"' | '\\' => format!("\\{character}"),
        '%' => "%%".into(),
        control if control.is_ascii_control() => format!("\\x{:02x}", u32::from(control)),
        other => other.into(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub fn service(task: &Task) -> String {
    let [program, arguments @ ..] = &task.words;
    // systemd refuses quotes, backslashes, `$` and controls in a program's path, but not in an
    // argument. Such a program is started through sh.
    let program = match program.contains(|c: char| "\"'\\$".contains(c) || c.is_control()) {
        true => format!(
            r#"/bin/sh -c 'exec "$$0" "$$@"' {}"#,
            quoted(&program.replace('$', "$$"))
        ),
        false => quoted(program),
    };
    let variable = |(name, value): &(_, String)| {
        format!("Environment={}\n", quoted(&format!("{name}={value}")))
    };
    format!(
        "[Unit]\nDescription=Catch up code indexes\n\n[Service]\nType=oneshot\nNice=10\nStandardOutput=null\n{}ExecStart={program} {}\n",
        task.environment.iter().map(variable).collect::<String>(),
        arguments.join(" "),
    )
}

/// Without `AccuracySec`, systemd may fire up to a minute late.
pub fn timer(task: &Task) -> String {
    format!(
        "[Unit]\nDescription=Catch up code indexes regularly\n\n[Timer]\nOnBootSec={0}\nOnUnitActiveSec={0}\nAccuracySec=1s\n\n[Install]\nWantedBy=timers.target\n",
        task.interval_seconds
    )
}

pub fn control(args: &[&str]) -> Result<()> {
    super::run("systemctl", &[&["--user"], args].concat())
}

pub fn activate() -> Result<()> {
    control(&["daemon-reload"])?;
    control(&["enable", "--now", TIMER])
}
