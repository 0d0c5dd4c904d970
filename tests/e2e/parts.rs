//! Indexing on several cores, through the export `parts`.

use crate::support::*;

const FILE_COUNT: usize = 400;

fn repo_for_unruly(world: &World, limits: Value) -> Repo<'_> {
    let settings = json!({"do": "parts", "amount": 1});
    world.add_unruly(settings.clone());
    let entry = json!({"name": "unruly", "plugin": "unruly", "settings": settings});
    world.configure(json!({"providers": [merged(entry, limits)]}));
    let repo = world.repo("r");
    for number in 1..FILE_COUNT {
        repo.write(format!("f{number:03}"), "text");
    }
    repo
}

#[test]
#[ignore = "needs two cores"]
fn parts_take_each_file_once_if_two_instances_fit_in_memory() {
    let world = World::new();
    let repo = repo_for_unruly(&world, json!({}));
    repo.sync().ok().says("400 of 400 in parts");

    world.use_unruly(json!({"do": "parts", "amount": 600}));
    let run = repo.run(&["sync", "--full", "--provider", "unruly"]);
    run.ok().says("0 of 400 in parts").omits("400 of");
}

#[test]
#[ignore = "needs two cores, and taskset"]
fn a_job_from_a_hook_leaves_a_core_free() {
    let world = World::new();
    let repo = repo_for_unruly(&world, json!({}));
    let script = format!(
        "cores=$(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=\",\")')
        taskset -c $cores '{PROGRAM}' sync; : > new
        '{PROGRAM}' hook post-commit; taskset -c $cores '{PROGRAM}' drain"
    );
    repo.shell(&script)
        .ok()
        .says("400 of 400 in parts")
        .says("— 0 of 401 in parts");
}

#[test]
#[ignore = "needs two cores"]
fn a_part_that_fails_is_logged_and_leaves_its_files_to_the_job() {
    let world = World::new();
    let repo = repo_for_unruly(&world, json!({"maxMemoryMb": 50}));
    for (text, cause) in [
        ("fail", "told to fail"),
        ("panic", "deliberate panic"),
        ("memory", "its memory limit of 50 MiB"),
        ("store", "the data folder is read-only"),
    ] {
        // The file is in the first batch, of 128, which one instance reserves.
        repo.write("f001", text);
        let run = repo.run(&["sync", "--full"]).ok();
        let run = run.says("272 of 400 in parts");
        let [warning] = run.tagged("unruly:warn")[..] else {
            panic!("{}", run.stdout);
        };
        assert_has(warning, cause);
    }
}

#[test]
#[ignore = "needs two cores"]
fn a_part_that_hangs_does_not_outlast_the_timeout() {
    let world = World::new();
    let repo = repo_for_unruly(&world, json!({"timeoutMs": 3000}));
    repo.write("f001", "spin");
    // The job and the part have the same timeout, so either may be the first to run out.
    repo.sync().says("timed out after 3000 ms");
}

#[test]
fn the_built_ins_index_a_large_project_whole_whatever_memory_they_get() {
    for megabytes in [100, 1024] {
        let world = World::new();
        let entry = json!({"name": "local", "plugin": "local", "maxMemoryMb": megabytes});
        world.configure(json!({"providers": [entry]}));
        let repo = world.repo("r");
        for number in 0..2100 {
            let text = format!("common getName{number} word{}\n", number % 700);
            repo.write(format!("d{}/f{number}", number % 7), text);
        }
        repo.sync().ok().says("2101 files").omits("warn");
        repo.run(&["verify", "."]).ok();
        for word in ["common", "getName2099", "word699"] {
            assert_eq!(repo.search(&["--cached", word]).stdout, repo.grep(word));
        }
        let found = repo.run(&["ask", "--json", "getName1234"]).ok();
        assert_eq!(found.hits()[0]["path"], "d2/f1234");

        repo.shell("rm d0/f0; echo common > d1/f1").ok();
        repo.sync().ok().says("0 added, 1 modified, 1 deleted");
        repo.run(&["verify", "."]).ok();
    }
}
