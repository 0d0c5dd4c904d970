//! The world that a test runs in.

mod client;
mod editor;
mod fake;
mod http;
mod old_version;
mod presets;
mod random;
mod remote;
mod rg;
mod run;
mod served;
mod stand_ins;
mod terminal;
#[cfg(target_os = "linux")]
mod watched;
mod world;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use client::Client;
pub use editor::Editor;
pub use fake::Fake;
pub use http::{Http, Request as HttpRequest, Service};
pub use insta::assert_snapshot;
pub use random::{git_work, regex, seeds, short_texts, word};
pub use remote::{Answer, Exchange, Remote};
pub use run::{Run, Running};
pub use serde_json::{Value, json};
pub use served::{Served, with_paths_on_each_line};
pub use stand_ins::{Qdrant, ollama};
#[cfg(target_os = "linux")]
pub use watched::{Tracked, pause};
pub use world::{Repo, World};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_codeindex-sync");

pub const UNRULY: &str = "tests/guests/prebuilt/unruly.wasm";
pub const UNRULY_LANGUAGE: &str = "tests/guests/prebuilt/unruly-language.wasm";

/// A path in this project's source tree.
pub fn source(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Returns the first block of code in `language` that follows `heading` in one of our Markdown files.
pub fn code_block(path: &str, heading: &str, language: &str) -> String {
    let page = std::fs::read_to_string(source(path)).unwrap();
    let (_, section) = page.split_once(heading).unwrap();
    let (_, from_block) = section.split_once(&format!("```{language}\n")).unwrap();
    let (block, _) = from_block.split_once("```").unwrap();
    block.into()
}

/// The folder with a real tool's programs.
pub fn tool(name: &str) -> PathBuf {
    let dir = source("target/tools").join(name);
    let bin = [dir.join("bin"), dir.join("node_modules/.bin")]
        .into_iter()
        .find(|bin| bin.exists());
    bin.unwrap_or_else(|| panic!("install this first: tests/real/install {name}"))
}

/// The limit only turns a hang into a failure; no test relies on it.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        // Short waits end promptly, and long waits take little of the processor.
        let pause = began.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// Zombies count as gone, since a container's init may never reap them.
pub fn is_alive(pid: u64) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap();
    state.status.success()
        && !String::from_utf8_lossy(&state.stdout)
            .trim()
            .starts_with('Z')
}

pub fn signal(pid: i64, signal: rustix::process::Signal) {
    let target = rustix::process::Pid::from_raw(pid.abs() as i32).unwrap();
    let send = if pid < 0 {
        rustix::process::kill_process_group
    } else {
        rustix::process::kill_process
    };
    let _ = send(target, signal);
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(<sha2::Sha256 as sha2::Digest>::digest(bytes))
}

/// `base` with the fields of `extra` put over it.
pub fn merged(mut base: Value, extra: Value) -> Value {
    base.as_object_mut()
        .unwrap()
        .extend(extra.as_object().unwrap().clone());
    base
}

#[track_caller]
pub fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "expected {wanted:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unwanted: &str) {
    assert!(
        !text.contains(unwanted),
        "did not expect {unwanted:?} in:\n{text}"
    );
}
