//! Seeded histories in a project that is large enough for a saved listing, with no watcher. Every answer is
//! compared with that of `git grep`. `host/track/listing/tests.rs` has changes to whole folders.

use fastrand::Rng;

use crate::support::*;

const STEPS: usize = 25;

fn large_repo(world: &World) -> Repo<'_> {
    world.configure(json!({"watch": "never"}));
    let repo = world.repo("r");
    // Long names make git's index as large as it is with a thousand files.
    for number in 0..300 {
        repo.write(format!("padding/{number:0>230}"), "");
    }
    // The empty commits keep a reset or a revert from removing those files.
    let script = "git add -A; git commit -qm padding
        for n in $(seq 10); do git commit -q --allow-empty -m empty; done";
    repo.shell(script).ok();
    repo.sync().ok();
    repo
}

#[test]
fn git_looks_for_untracked_files_only_in_the_folders_that_have_changed() {
    let world = World::new();
    let repo = large_repo(&world);
    // Returns the arguments of each git command that looked for untracked files.
    let search = |expected_files: &str| {
        let trace = world.write("trace", "");
        let mut command = repo.command(PROGRAM);
        command.env("GIT_TRACE", &trace);
        let run = Run::of(command.args(["search", "-l", "alpha"])).ok();
        assert_eq!(run.stdout, expected_files);
        let mut listings = Vec::new();
        for line in world.read(&trace).lines() {
            if let Some((_, arguments)) = line.split_once("--others --exclude-standard ") {
                listings.push(arguments.to_owned());
            }
        }
        listings
    };
    wait_until("no folder is listed", || search("a.txt\n").is_empty());

    repo.write("padding/new", "alpha");
    assert_eq!(search("a.txt\npadding/new\n"), ["--cached -- padding .git"]);

    repo.shell("echo damaged | tee ~/.local/state/*/indexes/*/listing")
        .ok();
    assert_eq!(search("a.txt\npadding/new\n"), ["--cached --"]);
}

#[test]
fn after_any_history_a_scan_finds_what_git_does() {
    for seed in seeds(1) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = large_repo(&world);
        let mut scripts = Vec::new();
        for _ in 0..STEPS {
            let mut script = git_work(&mut random);
            // Most of that work changes the top folder, after which git lists everything.
            if random.bool() {
                let file = random
                    .choice(["x.log", "b", "deep/f", "deep/er/g"])
                    .unwrap();
                script =
                    format!("cd padding; rm {file} || {{ mkdir -p deep/er; echo word > {file}; }}");
            }
            repo.shell(&script);
            scripts.push(script);
            if random.u8(..4) == 0 {
                repo.sync().ok();
            }
            // The second search may use the listing that the first has saved.
            for _ in 0..2 {
                let found = repo.search(&["word"]).stdout;
                assert_eq!(found, repo.grep("word"), "seed {seed}: {scripts:?}");
            }
        }
    }
}
