//! What `uninstall` says is left, and what the timer logs.

use crate::support::*;

#[test]
fn the_commands_that_uninstall_names_remove_all_that_is_left() {
    let mut world = World::new();
    let program = world.link_program("bin/codeindex-sync");
    world.path.push(world.home.join("bin"));
    let fake = world.serve(
        json!({}),
        json!({"alongside": true, "tools": {"update": "update", "remove": "remove"}}),
    );
    world.script("bin/systemctl", "");
    let repo = world.repo("my repo");
    let steps = "sync\ninstall\ninstall-repo\nschedule\ninstall-rg ~/bin\nuninstall"
        .replace('\n', "; codeindex-sync ");
    let left = repo
        .shell(&format!(
            "export CODEINDEX_SYNC_CACHE=~/compiled; codeindex-sync {steps}"
        ))
        .ok()
        .stdout;
    let (_, left) = left.split_once("These stay").unwrap();
    let size = regex::Regex::new(r"(?m)^. Compiled plugins: .*/compiled \([0-9.]+ MiB\)$").unwrap();
    assert!(size.is_match(left), "{left}");

    let commands = Vec::from_iter(
        left.lines()
            .filter_map(|line| line.trim().strip_prefix("→ ")),
    );
    world
        .at("")
        .shell(&format!(
            "export CODEINDEX_SYNC_CACHE=~/compiled\n{}",
            commands.join("\n")
        ))
        .ok();
    assert_eq!((fake.seen("remove").len(), program.exists()), (1, false));
    assert_eq!(
        world
            .at("")
            .shell("find . -path '*codeindex-sync*' ! -type d -o -name compiled -o -name rg")
            .ok()
            .stdout,
        ""
    );
    assert_lacks(&repo.git(&["config", "--list"]), "hook");
}

#[test]
fn a_folder_that_holds_other_files_too_is_not_named_whole() {
    let world = World::new();
    let repo = world.repo("r");
    world.write("mixed/notes", "mine");
    let left = repo
        .shell(&format!(
            "export CODEINDEX_SYNC_STATE=~/mixed; '{PROGRAM}' sync; '{PROGRAM}' uninstall"
        ))
        .ok()
        .stdout;
    let removal = left
        .lines()
        .find_map(|line| {
            line.trim()
                .strip_prefix("→ ")
                .filter(|line| line.contains("mixed"))
        })
        .unwrap();
    assert_eq!(
        repo.shell(&format!("{removal}; ls ~/mixed")).ok().stdout,
        "notes\n"
    );
}

#[test]
fn uninstall_makes_no_state_folder() {
    let world = World::new();
    world
        .run(&["uninstall"])
        .ok()
        .says("The program")
        .omits("Indexes");
    assert!(!world.state().exists());
}

#[test]
fn the_timer_logs_nothing_for_an_unchanged_project() {
    let world = World::new();
    let [changed, _] = ["a", "b"].map(|name| world.repo(name));
    world.configure_without_saves(json!({}));
    world.run(&["sync", "--all"]).ok();
    let log = world.log();
    assert_snapshot!(world.run(&["sync", "--all"]), @"✔ 2 unchanged");
    assert_eq!(world.log(), log);
    changed.write("new", "");
    world
        .run(&["sync", "--all"])
        .ok()
        .says("[ok]")
        .omits("[unchanged]");
}
