//! Files that are generated and committed must match their sources.

use std::process::Command;

use crate::support::*;

#[test]
fn the_prebuilt_components_were_built_from_these_sources() {
    let now = Run::of(
        Command::new("sh")
            .arg(source("plugins/build"))
            .arg("--fingerprint"),
    )
    .ok()
    .stdout;
    let built_from = std::fs::read_to_string(source("plugins/prebuilt/fingerprint")).unwrap();
    assert_has(&now, "wit/provider.wit");
    assert_eq!(now, built_from, "rebuild them with plugins/build");
}

#[track_caller]
fn assert_up_to_date(path: &str, text: &str) {
    if std::env::var_os("REGENERATE").is_some() {
        std::fs::write(source(path), text).unwrap();
    }
    assert!(
        std::fs::read_to_string(source(path)).unwrap() == text,
        "{path} is outdated; run: REGENERATE=1 cargo test generated"
    );
}

/// The help of this command, and then of those that it lists.
fn manual(world: &World, words: &[&str]) -> String {
    let help = Run::of(
        world
            .at("")
            .command(PROGRAM)
            .args(words)
            .arg("--help")
            .env("COLUMNS", "110"),
    )
    .ok()
    .stdout;
    let listing = help
        .split("\nArguments:")
        .next()
        .unwrap()
        .split("\nOptions:")
        .next()
        .unwrap();
    let commands = listing
        .lines()
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let below = commands
        .filter(|name| !["", "help"].contains(name))
        .map(|name| manual(world, &[words, &[name]].concat()));
    let is_own = |line: &&str| {
        words.is_empty() || !(line.contains("--verbose ") || line.contains("--help "))
    };
    let own = Vec::from_iter(help.lines().filter(is_own).map(str::trim_end)).join("\n");
    let title = if words.is_empty() {
        "# Commands".into()
    } else {
        format!("## {}", words.join(" "))
    };
    format!(
        "{title}\n\n```text\n{}\n```\n\n{}",
        own.trim_end_matches("Options:").trim_end(),
        below.collect::<String>()
    )
}

#[test]
fn the_manual_of_commands_is_their_help() {
    let world = World::new();
    let mut text = manual(&world, &[]);
    text += "# Commands that remain for users of 0.5\n\n";
    for name in ["extensions", "once", "unlock", "worktrees"] {
        text += &manual(&world, &[name]);
    }
    assert_up_to_date("docs/commands.md", &format!("{}\n", text.trim_end()));
}

#[test]
fn the_published_schema_is_that_of_the_config() {
    assert_up_to_date(
        "docs/config.schema.json",
        &World::new().run(&["providers", "--schema"]).ok().stdout,
    );
}
