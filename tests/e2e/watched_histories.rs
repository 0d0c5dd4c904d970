//! Seeded histories under a watcher process that is killed and paused at random. Every answer is
//! compared with a scan's. `host/track/watch/server/tests.rs` has longer histories, with changes to
//! whole folders.

use fastrand::Rng;
use rustix::process::Signal;

use crate::support::*;

const STEPS: usize = 30;

/// Returns a script that changes the user's own ignore rules.
fn change_global_rules(random: &mut Rng) -> String {
    let rules = ["", "*.log", "deep", "/dir/*", "!e", "f"];
    let rule = random.choice(rules).unwrap();
    format!("echo '{rule}' > ~/.config/git/ignore")
}

/// Returns how many searches needed no scan.
fn compare_with_scans(seed: u64, syncs_on_save: bool) -> usize {
    let mut random = Rng::with_seed(seed * 2 + u64::from(syncs_on_save));
    let world = World::new();
    let local = json!({"name": "local", "plugin": "local", "onSave": syncs_on_save});
    world.configure(json!({"watch": "always", "providers": [local]}));
    world.write(".config/git/ignore", "");
    let repo = world.repo("r");
    repo.watch();
    let (mut paused, mut unscanned, mut scripts) = (None, 0, Vec::new());
    for step in 0..STEPS {
        match (random.u8(..12), paused) {
            (0..6, Some(watcher)) => {
                signal(watcher, Signal::CONT);
                paused = None;
            }
            (0, None) => repo
                .watcher()
                .into_iter()
                .for_each(|watcher| signal(watcher, Signal::KILL)),
            (1, None) => paused = repo.watcher().inspect(|watcher| pause(*watcher)),
            _ => {}
        }
        for _ in 0..random.usize(1..3) {
            let script = if random.u8(..10) == 0 {
                change_global_rules(&mut random)
            } else {
                git_work(&mut random)
            };
            // Text that no index has seen, so that it is found only if the change was.
            let script = script.replace("word", &format!("step{step}word"));
            Run::of(repo.command("sh").args(["-ec", &script]));
            scripts.push(format!("{step}: {script}"));
        }
        let context = || {
            format!(
                "seed {seed}, step {step}, after:\n{}\n{}",
                scripts.join("\n"),
                world.log()
            )
        };
        let pattern = format!(
            "step({step}|{})word|{}",
            random.usize(..=step),
            word(&mut random)
        );
        let ((watched, tracked), scanned) = (
            repo.run_tracked(&["search", &pattern]),
            repo.run_unwatched(&["search", &pattern]),
        );
        assert_eq!(
            (watched.code, watched.stdout),
            (scanned.code, scanned.stdout),
            "{}",
            context()
        );
        unscanned += usize::from(tracked == Tracked::ByWatcher);
        if random.u8(..4) == 0 && Run::of(repo.command(PROGRAM).arg("sync")).code == Some(0) {
            // A scan that finds nothing to do shows that the job got every change.
            let index = repo.run_unwatched(&["status", "--json"]).json()["projects"][0].take();
            assert!(
                index["state"] == "fresh" || (syncs_on_save && index["state"] == "running"),
                "{index} {}",
                context()
            );
        }
    }
    assert_lacks(&world.log(), "starting over");
    unscanned
}

fn compare_for_each_seed(syncs_on_save: bool) {
    let mut step_count = 0;
    let mut unscanned = 0;
    for seed in seeds(1) {
        step_count += STEPS;
        unscanned += compare_with_scans(seed, syncs_on_save);
    }
    // The count is over all seeds, since a single one may keep its watcher paused or dead most of the time.
    assert!(
        unscanned > step_count / 4,
        "the watcher answered only {unscanned} of {step_count} times"
    );
}

#[test]
fn a_watcher_gives_the_answers_of_a_scan() {
    compare_for_each_seed(false);
}

#[test]
fn a_watcher_gives_the_answers_of_a_scan_while_it_syncs_on_save() {
    compare_for_each_seed(true);
}
