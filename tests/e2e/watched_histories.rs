//! Seeded histories under a watcher that is killed and paused at random. Every answer is compared with
//! a scan's. Each seed is 100 steps, so `SOAK=100 cargo test watched_histories` runs 20,000.

use fastrand::Rng;
use rustix::process::Signal;

use crate::support::*;

const STEPS: usize = 100;

/// A shell script that does what is hard for a watcher to follow. Like `git_work`, it may fail.
fn folder_work(random: &mut Rng) -> String {
    let mut folder = || {
        random
            .choice(["dir", "dir/deep", "dir/deep/er", "out", "out/in", "b"])
            .unwrap()
    };
    let (folder, other) = (folder(), folder());
    let (word, name) = (word(random), random.choice(["e", "f", "x.log"]).unwrap());
    let rule = random
        .choice(["", "*.log", "deep", "out/", "/dir/*", "!e", "f"])
        .unwrap();
    let edit = format!("mkdir -p {folder}; echo {word} >> {folder}/{name}");
    let scripts = [
        edit.clone(),
        edit.clone(),
        format!("mkdir -p {folder}"),
        format!("mv {folder} {other}"),
        format!(
            "mv {folder} ~/moved; mv {other} {folder} || :; mv ~/moved {other} || rm -rf ~/moved"
        ),
        format!(
            "rm -rf ~/made {folder}; mkdir -p ~/made/deep; echo {word} > ~/made/deep/{name}; mv ~/made {folder}"
        ),
        format!("rm -rf {folder}"),
        format!("rm -rf {folder}; ln -s {other} {folder}"),
        format!("rm -rf {folder}; echo {word} > {folder}"),
        format!("echo {word} > {folder}/new; mv {folder}/new {folder}/{name}"),
        format!("echo '{rule}' > {folder}/.gitignore"),
        format!(
            "echo '{rule}' > {}",
            random
                .choice([".git/info/exclude", "~/.config/git/ignore"])
                .unwrap()
        ),
        format!("{edit}; git add -f {folder}/{name}"),
        format!("git rm -rqf --cached {folder}"),
        format!("{edit}; cd {folder}; git init -q; git add -A; git commit -qm clone"),
        format!("rm -rf {folder}/.git"),
    ];
    random.choice(scripts).unwrap()
}

fn compare_with_scans(seed: u64, syncs_on_save: bool) {
    let mut random = Rng::with_seed(seed * 2 + u64::from(syncs_on_save));
    let world = World::new();
    let local = json!({"name": "local", "plugin": "local", "onSave": syncs_on_save});
    world.configure(json!({"watch": "always", "providers": [local]}));
    world.write(".config/git/ignore", "");
    let repo = world.repo("r");
    repo.watch();
    let (mut paused, mut unscanned, mut scripts) = (None, 0, Vec::new());
    for step in 0..STEPS {
        match (random.u8(..25), paused) {
            (0..10, Some(watcher)) => {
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
            let script = if random.bool() {
                git_work(&mut random)
            } else {
                folder_work(&mut random)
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
    assert!(
        unscanned > STEPS / 4,
        "seed {seed}: the watcher answered only {unscanned} times\n{}",
        world.log()
    );
    println!("seed {seed}: {STEPS} steps, {unscanned} answered by the watcher");
}

#[test]
fn a_watcher_gives_the_answers_of_a_scan() {
    seeds(1).for_each(|seed| compare_with_scans(seed, false));
}

#[test]
fn a_watcher_gives_the_answers_of_a_scan_while_it_syncs_on_save() {
    seeds(1).for_each(|seed| compare_with_scans(seed, true));
}
