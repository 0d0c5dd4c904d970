//! Sync on save.

use crate::support::*;

fn wait_until_indexed(repo: &Repo, word: &str) {
    wait_until("the edit is in the index", || {
        let run = repo.run_unwatched(&["search", "--cached", word]);
        run.code == Some(0) && run.stderr.is_empty()
    });
}

/// Syncs, starts the watcher, and waits for the jobs that a watcher enqueues soon after its start. If those
/// came later, they could index a file whose own job is then still to come.
fn watch_until_first_jobs_end(world: &World, repo: &Repo) {
    repo.run_unwatched(&["sync"]).ok();
    repo.write("a.txt", "unwatched");
    repo.run(&["watch", "start"]).ok();
    wait_until_indexed(repo, "unwatched");
    world.wait_until_idle();
}

#[test]
fn local_syncs_on_save_wherever_a_watcher_runs_and_others_do_not() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"alongside": true}));
    let repo = world.repo("r");
    repo.watch();
    repo.write("new/file", "saved");
    wait_until_indexed(&repo, "saved");
    repo.shell("rm -r new").ok();
    wait_until("the deletion is synced", || {
        world.log().contains("0 added, 0 modified, 1 deleted")
    });
    world.wait_until_idle();
    assert_eq!(
        (fake.updated().len(), world.states()),
        (1, vec!["fake fresh".into(), "local fresh".into()])
    );
}

#[test]
fn on_save_gets_a_small_project_a_watcher_and_starts_no_index_over() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    world.configure(json!({"providers": [fake.entry(json!({"onSave": true}))]}));
    repo.sync().ok().says("[unchanged]");
    repo.wait_for_watcher();
    repo.write("a.txt", "saved");
    fake.wait_for("update", 2);
    world.wait_until_idle();
    assert_eq!(world.states(), ["fake fresh"]);
    assert_lacks(&world.log(), "starting over");

    repo.run(&["watch", "stop"]).ok();
    world.wait_until_idle();
    repo.run(&["hook", "--drain", "post-commit"]).ok();
    repo.wait_for_watcher();
}

#[test]
fn a_file_that_git_or_the_provider_ignores_triggers_nothing() {
    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    let entry = json!({"onSave": true, "alongside": true, "ignore": [".index/", "*.md"], "indexPaths": [".index/db"]});
    world.configure(json!({"providers": [fake.entry(entry)]}));
    let repo = world.repo("r");
    repo.commit(".gitignore", "*.o\n");
    repo.shell("mkdir .index; touch .index/db").ok();
    watch_until_first_jobs_end(&world, &repo);
    let jobs_of_fake = || {
        world
            .log()
            .lines()
            .filter(|line| line.contains("via fake") || line.contains("fake is up"))
            .count()
    };
    let before = jobs_of_fake();
    // `local` gets the last file, which shows when the watcher has dealt with them all.
    repo.shell(
        "echo x >> .index/db; touch .index/lock main.o; rm .index/lock; echo second > notes.md",
    )
    .ok();
    wait_until_indexed(&repo, "second");
    world.wait_until_idle();
    assert_eq!(jobs_of_fake(), before);
}

#[test]
fn a_removed_index_is_not_brought_back_by_a_save() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"onSave": true, "alongside": true}));
    let repo = world.repo("r");
    repo.watch();
    repo.run(&["remove", "--provider", "local"]).ok();
    repo.write("a.txt", "saved");
    fake.wait_for("update", 2);
    world.wait_until_idle();
    assert_eq!(world.states(), ["fake fresh"]);
}

#[test]
fn a_saves_job_finds_its_server_on_the_path_that_install_saved() {
    let mut world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    world.configure(
        json!({"providers": [fake.entry(json!({"onSave": true, "command": "fake-server"}))]}),
    );
    world.path.push(Fake::program().parent().unwrap().into());
    world.repo("r").run_unwatched(&["sync"]).ok();
    world.run(&["install"]).ok();
    world.path.clear();
    let repo = world.at("workspace/r");
    repo.run(&["watch", "start"]).ok();
    repo.write("a.txt", "saved");
    fake.wait_for("update", 2);
}

#[test]
fn a_large_file_puts_off_the_job_but_neither_for_ever_nor_the_answers() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"alongside": true, "onSave": true}));
    let repo = world.repo("r");
    watch_until_first_jobs_end(&world, &repo);
    // The files are moved in whole. The watcher could see one that is written in place twice, and
    // the second job, being delayed, would then index the huge file too.
    world.write("medium.log", "medium\n".repeat(50_000));
    repo.shell("mv ~/medium.log .").ok();
    wait_until_indexed(&repo, "medium");
    world.wait_until_idle();

    world.write("huge.log", "huge\n".repeat(4_000_000));
    repo.shell("mv ~/huge.log .").ok();
    repo.assert_found("huge", &["huge.log"], Tracked::ByWatcher);
    // A provider that has asked for `onSave` still gets small edits at once, which shows that they were dealt with.
    let jobs = fake.updated().len();
    repo.write("small.txt", "huge");
    wait_until("the small edit is synced", || fake.updated().len() > jobs);
    world.wait_until_idle();
    assert_eq!(world.states(), ["fake fresh", "local stale"]);
}
