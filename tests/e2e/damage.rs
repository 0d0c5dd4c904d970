//! Any file in the state folder may be empty, cut or altered, and any disk may be full.

use std::fs;

use crate::support::*;

#[test]
fn a_project_whose_record_is_lost_is_still_known_and_gets_it_back() {
    let world = World::new();
    let (lost, other) = (world.repo("lost"), world.repo("other"));
    [&lost, &other].into_iter().for_each(|repo| drop(repo.sync().ok()));
    world.at(world.state()).shell("cd indexes/lost-*; : > record.json").ok();
    assert_eq!(world.at("workspace").search(&["--all", "-l", "alpha"]).ok().stdout, "lost/a.txt\nother/a.txt\n");
    assert_eq!(world.states(), ["local fresh", "local fresh"]);
    lost.sync().ok().says("[unchanged]");
    assert_eq!(world.status()["projects"][0]["commit"], lost.git(&["rev-parse", "HEAD"]));
}

#[test]
fn damage_to_what_is_followed_neither_ends_it_nor_undoes_a_removal() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"alongside": true, "tools": {"update": "update", "remove": "remove"}}));
    let (under_root, outside) = (world.repo("r"), world.empty_repo("outside"));
    for repo in [&under_root, &outside] {
        repo.sync().ok();
        repo.run(&["remove", "--provider", "fake"]).ok();
        repo.commit("b.txt", "beta\n");
    }
    world.at(world.state()).shell("for file in checkouts/*; do : > $file; done").ok();
    outside.hook();
    world.run(&["sync", "--all"]).ok();
    assert_eq!((fake.updated().len(), world.states()), (2, vec!["local fresh".into(); 2]));
}

#[test]
fn a_damaged_plugin_record_says_so_and_an_update_mends_it() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    world.write(world.state().join("plugins/unruly.json"), "");
    repo.sync().exits(1).says("is damaged").says("plugin update unruly <source>");
    world.run(&["plugin", "update", "--yes", "unruly", source(UNRULY).to_str().unwrap()]).ok();
    repo.sync().ok();
}

#[test]
fn an_index_that_was_copied_without_its_times_is_kept() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    world
        .at(world.state())
        .shell("cd ..; cp -R codeindex-sync copy; rm -r codeindex-sync; mv copy codeindex-sync")
        .ok();
    assert_eq!(world.states(), ["local fresh"]);
    repo.sync().ok().says("[unchanged]");
}

#[test]
fn litter_is_swept_unless_its_owner_lives() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.worktree("side").sync().ok();
    repo.git(&["worktree", "remove", "side"]);
    repo.sync().ok();
    let state = world.at(world.state());
    state.shell("for dir in . jobs indexes/*; do touch $dir/.tmpKilled; done; mkdir -p run/.tmpKilled; touch -t 200001010000 run/.tmp*").ok();
    let in_use = fs::File::create(world.state().join("jobs/.tmpInUse")).unwrap();
    in_use.lock().unwrap();
    world.run(&["sync", "--all"]).ok();
    assert_eq!(state.shell("find . -name '.tmp*' -o -name 'side-*'").ok().stdout, "./jobs/.tmpInUse\n");
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_fails_the_command() {
    let world = World::new();
    world.repo("r").sync().ok();
    for args in [&["status", "--json"][..], &["log"]] {
        let full = fs::File::create("/dev/full").unwrap();
        Run::of(world.command(PROGRAM, &world.home).args(args).stdout(full)).exits(1).complains("No space left");
    }
}
