//! `setup`, and what `uninstall`, `doctor` and `status` make of its work.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use crate::support::*;

const CODEX: &str = ".codex/config.toml";
const CURSOR: &str = ".cursor/mcp.json";
const SKILL: &str = ".agents/skills/codeindex-sync/SKILL.md";
const VSCODE: &str = if cfg!(target_os = "macos") {
    "Library/Application Support/Code/User"
} else {
    ".config/Code/User"
};

/// Gives the user every agent, with configs as people save them.
fn add_all_agents(world: &World) {
    world.write(".claude.json", r#"{"numStartups":3,"projects":{"/é":{}}}"#);
    world.write(
        CODEX,
        "# mine\r\nmodel = 'x'\r\n[mcp_servers.other]\r\ncommand = 'y'",
    );
    let cursor = "\u{feff}{\n\t// mine\n\t\"mcpServers\": {\n\t\t\"other\": {\"url\": \"x\"}, // why\n\t},\n}";
    world.write(CURSOR, cursor);
    fs::create_dir_all(world.home.join(VSCODE)).unwrap();
    world.write(".gemini/settings.json", "");
    world.write(".config/opencode/opencode.jsonc", "// mine\n{}\n");
}

/// Returns every file with its bytes, and every folder, except our own state.
fn home_contents(world: &World) -> BTreeMap<PathBuf, String> {
    let mut contents = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&world.home) {
        let path = entry.unwrap().into_path();
        if !path.starts_with(world.state()) && !world.state().starts_with(&path) {
            contents.insert(path.clone(), world.read(path));
        }
    }
    contents
}

#[test]
fn every_agent_is_connected_once_and_gets_its_old_bytes_back() {
    let world = World::without_agents();
    add_all_agents(&world);
    let before = home_contents(&world);

    world
        .run(&["setup"])
        .exits(1)
        .says("Would add our server for Codex")
        .complains("--yes");
    assert_eq!(home_contents(&world), before);

    let run = world.run(&["setup", "--yes"]).ok();
    assert_snapshot!(run.to_string().replace(VSCODE, ".config/Code/User"), @r"
    ✔ Added our server for Claude Code to $HOME/.claude.json
    ✔ Added our server for Codex to $HOME/.codex/config.toml
    ✔ Added our server for Cursor to $HOME/.cursor/mcp.json
    ✔ Added our server for VS Code to $HOME/.config/Code/User/mcp.json
    ✔ Added our server for Gemini CLI to $HOME/.gemini/settings.json
    ✔ Added our server for opencode to $HOME/.config/opencode/opencode.jsonc
    ✔ Added our skill to $HOME/.claude/skills/codeindex-sync/SKILL.md
    ✔ Added our skill to $HOME/.agents/skills/codeindex-sync/SKILL.md
      → start each agent again; `codeindex-sync doctor` tries their entries
    • To update the indexes after each commit, run: codeindex-sync install
    • To give the index to whatever runs ripgrep, run: codeindex-sync install-rg ~/.local/bin
    ");
    for (file, kept) in [
        (CODEX, "# mine\r\nmodel = 'x'\r\n"),
        (CURSOR, "{\"url\": \"x\"}, // why"),
    ] {
        assert_has(&world.read(file), kept);
    }
    assert_eq!(
        world.read(".gitconfig"),
        before[&world.home.join(".gitconfig")]
    );

    let after = home_contents(&world);
    world
        .run(&["setup", "--yes"])
        .ok()
        .omits("Added")
        .omits("Updated");
    world.run(&["setup"]).ok();
    assert_eq!(home_contents(&world), after);

    let doctor = world.run(&["doctor"]).ok().stdout;
    assert_eq!(doctor.matches("our server starts").count(), 6, "{doctor}");
    world
        .run(&["status"])
        .ok()
        .says("Set up for Claude Code, Codex, Cursor");

    world
        .run(&["uninstall"])
        .ok()
        .omits("The entry that starts");
    assert_eq!(home_contents(&world), before);
}

#[test]
fn an_agent_that_has_never_run_is_found_on_path() {
    let mut world = World::without_agents();
    world
        .run(&["setup", "--yes"])
        .ok()
        .says("Found none of these agents");
    world.link_program("bin/codex");
    world.path.push(world.home.join("bin"));
    let before = home_contents(&world);

    world
        .run(&["setup", "--yes"])
        .ok()
        .says("Added our server for Codex");
    world.run(&["uninstall"]).ok();
    assert_eq!(home_contents(&world), before);
}

#[test]
fn uninstall_keeps_what_others_have_changed_since() {
    let world = World::without_agents();
    world.write(CODEX, "model = 'x'\n# last\n");
    world.write(CURSOR, "{\n  \"a\": 1\n}\n");
    world.write(".gemini/settings.json", "{}");
    world.run(&["setup", "--yes"]).ok();
    world.write(
        CODEX,
        world.read(CODEX) + "\n[projects.p]\ntrusted = true\n",
    );
    world.write(CURSOR, world.read(CURSOR).replace("\"a\": 1", "\"a\": 2"));
    let gemini = world
        .read(".gemini/settings.json")
        .replace("\"serve\"", "\"serve\", \"--wait=5\"");
    world.write(".gemini/settings.json", &gemini);
    world.write(SKILL, "Mine now.");

    world
        .run(&["setup", "--yes"])
        .ok()
        .says("your own version of our server for Gemini CLI");
    world
        .run(&["uninstall"])
        .ok()
        .says("The entry that starts our server in Gemini CLI");
    assert_eq!(
        world.read(CODEX),
        "model = 'x'\n# last\n\n[projects.p]\ntrusted = true\n"
    );
    assert_eq!(world.read(CURSOR), "{\n  \"a\": 2\n}\n");
    assert_eq!(world.read(".gemini/settings.json"), gemini);
    assert_eq!(world.read(SKILL), "Mine now.");
}

#[test]
fn an_entry_that_the_user_pasted_is_neither_changed_nor_removed() {
    let world = World::without_agents();
    let pasted = world.run(&["serve", "--print-config", "codex"]).ok().stdout;
    world.write(CODEX, &pasted);
    world
        .run(&["setup", "--yes"])
        .ok()
        .says("has our server for Codex already");
    world.run(&["uninstall"]).ok();
    assert_eq!(world.read(CODEX), pasted);
}

#[test]
fn an_entry_under_another_name_gets_no_twin() {
    let world = World::without_agents();
    let config = format!("[mcp_servers.code]\ncommand = '{PROGRAM}'\nargs = ['serve']\n");
    world.write(CODEX, &config);
    world.run(&["setup", "--yes"]).ok().says("your own version");
    assert_eq!(world.read(CODEX), config);
    world.run(&["doctor"]).ok().says("Codex: our server starts");
}

#[test]
fn settings_that_the_user_adds_to_our_entry_count_and_stay() {
    let world = World::without_agents();
    world.write(CODEX, "");
    world.run(&["setup", "--yes"]).ok();
    let ours = world.read(CODEX);

    world.write(CODEX, format!("{ours}env.PATH = '/nowhere'\n"));
    world.run(&["doctor"]).ok().says("our server starts");
    world.write(CODEX, format!("{ours}cwd = '/nowhere'\n"));
    world
        .run(&["doctor"])
        .exits(1)
        .says("our server does not start");

    let turned_off = format!("{ours}enabled = false\n");
    world.write(CODEX, &turned_off);
    world.run(&["doctor"]).ok().says("turned off");
    world.run(&["status"]).ok().omits("Codex");
    world.run(&["uninstall"]).ok().says("so it stays");
    assert_eq!(world.read(CODEX), turned_off);
}

#[test]
fn a_config_that_cannot_be_changed_is_refused_and_the_others_are_not() {
    let world = World::without_agents();
    world.write(CURSOR, "{\"a\": }");
    world.write(".gemini/settings.json", b"\xff\xfe{\0}\0");
    let read_only = world.write(".claude.json", "{}");
    fs::set_permissions(read_only, fs::Permissions::from_mode(0o444)).unwrap();
    let linked = world.write("dotfiles/codex.toml", "");
    fs::set_permissions(&linked, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(world.home.join(".codex")).unwrap();
    symlink(&linked, world.home.join(CODEX)).unwrap();

    assert_snapshot!(world.run(&["setup", "--yes"]), @r"
    ✘ Cannot add our server for Claude Code: $HOME/.claude.json is read-only
      → make it writable, or edit it yourself; `codeindex-sync serve --print-config` gives the entry
    ✔ Added our server for Codex to $HOME/.codex/config.toml
    ✘ Cannot add our server for Cursor: cannot parse $HOME/.cursor/mcp.json: Unexpected close brace on line 1 column 7
      → correct the file, and try again
    ✘ Cannot add our server for Gemini CLI: $HOME/.gemini/settings.json is not UTF-8
      → save it as UTF-8
    ✔ Added our skill to $HOME/.agents/skills/codeindex-sync/SKILL.md
      → start each agent again; `codeindex-sync doctor` tries their entries
    • To update the indexes after each commit, run: codeindex-sync install
    • To give the index to whatever runs ripgrep, run: codeindex-sync install-rg ~/.local/bin
    [exit 1]
    ");
    assert_eq!(world.read(CURSOR), "{\"a\": }");
    assert_has(&world.read(&linked), "[mcp_servers.codeindex-sync]");
    assert_eq!(
        linked.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );

    world.write(&linked, world.read(&linked) + "oops");
    world
        .run(&["status"])
        .says("Codex cannot start our server: cannot parse");
    world
        .run(&["uninstall"])
        .exits(1)
        .says("Cannot remove our server for Codex");
    world.write(&linked, world.read(&linked).replace("oops", ""));
    world.run(&["uninstall"]).ok();
    assert_eq!(world.read(&linked), "");
    assert!(world.home.join(CODEX).is_symlink());
}

#[test]
fn doctor_finds_an_entry_whose_program_has_moved_and_setup_repairs_it() {
    let world = World::without_agents();
    world.write(CODEX, "model = 'x'");
    world.write(CURSOR, "{}");
    let old_program = world.link_program("old = \"place\"/codeindex-sync");
    Run::of(
        world
            .command(&old_program, &world.home)
            .args(["setup", "--yes"]),
    )
    .ok();
    world.run(&["doctor"]).ok();

    fs::remove_file(old_program).unwrap();
    world.run(&["status"]).says("Codex cannot start our server");
    let doctor = world.run(&["doctor"]).exits(1).stdout;
    assert_eq!(
        doctor.matches("our server does not start").count(),
        2,
        "{doctor}"
    );

    world
        .run(&["setup", "--yes"])
        .ok()
        .says("Updated our server for Codex");
    world.run(&["doctor"]).ok();
    world.run(&["uninstall"]).ok();
    assert_eq!(world.read(CODEX), "model = 'x'");
    assert_eq!(world.read(CURSOR), "{}");
}

#[test]
fn the_hooks_and_rg_need_a_yes_of_their_own() {
    let world = World::without_agents();
    world.write(CURSOR, "{}");
    let home = world.at("");
    let rg = world.home.join(".local/bin/rg");
    let has_hooks = || world.read(".gitconfig").contains("hook");

    home.in_terminal(&["setup"], "n\nn\nn\n");
    assert_eq!(world.read(CURSOR), "{}");
    home.in_terminal(&["setup"], "y\n\n\n");
    assert_has(&world.read(CURSOR), "serve");
    assert!(!has_hooks() && !rg.exists());

    home.in_terminal(&["setup"], "y\ny\n");
    assert!(has_hooks() && rg.exists());
    world.run(&["uninstall"]).ok();
    assert!(!has_hooks() && !rg.exists());

    world.run(&["setup", "--yes", "--hooks", "--rg"]).ok();
    assert!(has_hooks() && rg.exists());
}

#[test]
fn nothing_is_given_a_path_in_a_cache_or_one_that_an_agent_would_expand() {
    let world = World::without_agents();
    let repo = world.repo("r");
    world.write(".gemini/settings.json", "{}");
    world.write("moved/CACHEDIR.TAG", "");
    world.write("moved/env/pyvenv.cfg", "");
    let programs = [".cache/x/codeindex-sync", "moved/env/bin/codeindex-sync"]
        .map(|path| world.link_program(path));
    let git_config = world.read(".gitconfig");

    for program in programs {
        for words in [
            "setup -y",
            "install",
            "install-repo",
            "install-rg bin",
            "schedule",
            "serve --print-config codex",
        ] {
            Run::of(repo.command(&program).args(words.split(' ')))
                .exits(1)
                .complains("runs from the cache");
        }
        Run::of(repo.command(&program).args(["search", "alpha"])).ok();
    }
    assert_eq!(world.read(".gitconfig"), git_config);
    assert_lacks(&world.read(repo.dir.join(".git/config")), "hook");

    let program = world.link_program("$HOME/codeindex-sync");
    Run::of(repo.command(&program).args(["setup", "-y"]))
        .exits(1)
        .says("for a variable");
    assert_eq!(world.read(".gemini/settings.json"), "{}");
}
