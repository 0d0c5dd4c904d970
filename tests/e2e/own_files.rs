//! We change the mode of, overwrite and delete only what we made.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn mode(world: &World, path: &str) -> u32 {
    world
        .home
        .join(path)
        .metadata()
        .unwrap()
        .permissions()
        .mode()
        & 0o7777
}

fn run_with(repo: &Repo, variable: &str, args: &[&str]) -> Run {
    Run::of(repo.command(PROGRAM).env(variable, "~/shared").args(args))
}

#[test]
fn a_shared_folder_as_state_or_cache_keeps_its_mode_and_its_other_files() {
    for variable in ["CODEINDEX_SYNC_STATE", "CODEINDEX_SYNC_CACHE"] {
        let world = World::new();
        let repo = world.repo("r");
        let theirs = [
            ".tmpl",
            ".tmpAb12Cd",
            "db.damaged",
            "module.cwasm",
            "module.checked",
            "sync.log.txt",
        ];
        for name in theirs {
            world.write(format!("shared/{name}"), "mine");
        }
        world
            .at("shared")
            .shell("chmod 755 .; touch -t 202001010000 * .tmp*")
            .ok();
        for args in [
            &["sync"][..],
            &["sync", "--all"],
            &["cleanup", "--apply"],
            &["status"],
        ] {
            run_with(&repo, variable, args).ok().omits("damaged");
        }
        assert_eq!(mode(&world, "shared"), 0o755);
        assert_eq!(
            theirs.map(|name| world.read(format!("shared/{name}"))),
            ["mine"; 6]
        );
        run_with(&repo, variable, &["uninstall"])
            .ok()
            .omits("module.")
            .omits("sync.log.txt");
    }
}

#[test]
fn a_folder_where_one_of_our_names_is_taken_is_refused_and_questions_are_still_answered() {
    for taken in ["format", "sync.log", "jobs/nightly.json"] {
        let world = World::new();
        let repo = world.repo("r");
        repo.write("a.py", "def glow(): pass\n");
        world.write(format!("shared/{taken}"), "mine");
        let run =
            |args: &[&str]| run_with(&repo, "CODEINDEX_SYNC_STATE", args).complains("is not ours");
        run(&["sync", "--all"])
            .exits(1)
            .complains("to a folder of its own");
        run(&["search", "glow"]).ok();
        run(&["def", "glow"]).ok();
        assert_eq!(
            world.at("shared").shell("find . -type f").ok().stdout,
            format!("./{taken}\n")
        );
        assert_eq!(world.read(format!("shared/{taken}")), "mine");
    }
}

#[test]
fn a_named_state_folder_of_our_own_outlives_damage_to_its_format() {
    let world = World::new();
    let repo = world.repo("r");
    run_with(&repo, "CODEINDEX_SYNC_STATE", &["sync"]).ok();
    assert_eq!(mode(&world, "shared"), 0o700);
    world.write("shared/format", "garbage");
    assert_snapshot!(run_with(&repo, "CODEINDEX_SYNC_STATE", &["sync"]), @"$TIME [unchanged] $HOME/workspace/r — local is up to date");
}

#[test]
fn files_for_the_user_respect_the_umask_and_an_existing_mode() {
    let world = World::new();
    let repo = world.repo("r");
    let run = |script: &str| {
        repo.shell(&script.replace("cs ", &format!("'{PROGRAM}' ")))
            .ok()
    };
    run("umask 077; cs tags");
    assert_eq!(mode(&world, "workspace/r/tags"), 0o600);
    run("umask 002; cs tags -o new/tags");
    assert_eq!(
        [
            mode(&world, "workspace/r/new"),
            mode(&world, "workspace/r/new/tags")
        ],
        [0o775, 0o664]
    );
    run("chmod 640 tags; cs tags");
    assert_eq!(mode(&world, "workspace/r/tags"), 0o640);

    let config = ".config/codeindex-sync/config.json";
    run("umask 022; cs init --preset local");
    assert_eq!(mode(&world, config), 0o600);
    run(&format!(
        "chmod 664 ~/{config}; cs init --preset generic-mcp --add"
    ));
    assert_eq!(mode(&world, config), 0o664);
}

#[test]
fn uninstall_does_not_offer_to_remove_someone_elses_cache_in_a_shared_state_folder() {
    let world = World::new();
    world.write("shared/cache/theirs", "mine");
    world.write("shared/cache/built-in-a-0123456789abcdef.cwasm", "ours");
    let repo = world.repo("r");
    run_with(&repo, "CODEINDEX_SYNC_STATE", &["sync"]).ok();

    let mut uninstall = repo.command(PROGRAM);
    uninstall.env("CODEINDEX_SYNC_STATE", "~/shared");
    uninstall.env_remove("CODEINDEX_SYNC_CACHE");
    let advice = Run::of(uninstall.arg("uninstall")).ok().stdout;
    for line in advice.lines() {
        if let Some((_, paths)) = line.split_once("rm -r ") {
            repo.shell(&format!("rm -r {paths}")).ok();
        }
    }
    assert_snapshot!(world.at("").shell("find shared -type f"), @"shared/cache/theirs");
}
