//! `setup` with real agents, as far as each goes without a login.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::*;

/// Runs `setup --yes` for a user who has just installed the agents.
fn set_up(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    repo.run(&["setup", "--yes"]).ok();
    repo
}

/// Returns both streams, since the agents differ in which they use.
fn output_of(repo: &Repo, agent: &str, args: &[&str]) -> String {
    let mut command = repo.command(agent);
    command.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    let run = Run::of(command.args(args)).ok();
    run.stdout + &run.stderr
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code_connects() {
    let world = World::with(&["agents"]);
    let repo = set_up(&world);
    // A user says this when first starting the agent in a folder.
    let mut config: Value = world.read(".claude.json").parse().unwrap();
    config["projects"][repo.path()] = json!({"hasTrustDialogAccepted": true});
    world.write(".claude.json", config.to_string());
    assert_has(&output_of(&repo, "claude", &["mcp", "list"]), "Connected");

    repo.run(&["uninstall"]).ok();
    assert_has(
        &output_of(&repo, "claude", &["mcp", "list"]),
        "No MCP servers",
    );
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_cli_connects_and_has_the_skill() {
    let world = World::with(&["agents"]);
    let repo = set_up(&world);
    let trusted_folders = json!({repo.path(): "TRUST_FOLDER"});
    world.write(".gemini/trustedFolders.json", trusted_folders.to_string());
    assert_has(&output_of(&repo, "gemini", &["mcp", "list"]), "- Connected");
    assert_has(
        &output_of(&repo, "gemini", &["skills", "list"]),
        "codeindex-sync [Enabled]",
    );
}

/// `codex mcp list` starts no server, so this asks what Codex's editor extensions ask.
#[test]
#[ignore = "needs Codex"]
fn codex_gets_our_tools_and_has_the_skill() {
    let world = World::with(&["agents"]);
    let repo = set_up(&world);
    assert_has(&output_of(&repo, "codex", &["mcp", "list"]), "enabled");

    let mut codex = repo
        .command("codex")
        // The plugins would be fetched from the network.
        .args(["--disable", "plugins", "app-server"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = codex.stdin.take().unwrap();
    let mut lines = BufReader::new(codex.stdout.take().unwrap()).lines();
    let mut request = |method: &str, params: Value| {
        writeln!(
            input,
            "{}",
            json!({"id": method, "method": method, "params": params})
        )
        .unwrap();
        loop {
            let mut message: Value = lines.next().unwrap().unwrap().parse().unwrap();
            if message["id"] == method {
                return message["result"].take();
            }
        }
    };
    request(
        "initialize",
        json!({"clientInfo": {"name": "test", "version": "1"}}),
    );
    let servers = request("mcpServerStatus/list", json!({}));
    let skills = request("skills/list", json!({}));
    drop(input);
    codex.wait().unwrap();

    assert!(
        servers["data"][0]["tools"]["definition"].is_object(),
        "{servers}"
    );
    assert_has(&skills.to_string(), "skills/codeindex-sync/SKILL.md");
}
