//! `--rev`: questions about a commit that is not checked out.

use fastrand::Rng;

use crate::support::*;

const QUESTIONS: [&str; 11] = [
    "search -n word",
    "search --files",
    "search -c def pkg",
    "find py",
    "def apple",
    "def --body berry",
    "refs cherry",
    "callers apple --depth 2",
    "callees berry",
    "outline .",
    "ask cherry",
];

/// A shell script that edits, moves or deletes a Python file, and may commit that.
fn python_work(random: &mut Rng) -> String {
    let mut module = || random.choice(["a", "b", "pkg/c", "pkg/d"]).unwrap();
    let file = module();
    let other_file = module();
    let mut function = || random.choice(["apple", "berry", "cherry"]).unwrap();
    let caller = function();
    let callee = function();
    let import = format!("from {} import {callee}", other_file.replace('/', "."));
    let edits = [
        format!("printf 'def {caller}():\\n    {callee}()\\n' >> {file}.py"),
        format!("printf '{import}\\ndef {caller}(word):\\n    {callee}()\\n' > {file}.py"),
        format!("printf '{import}\\n{callee}()\\n' >> {file}.py"),
        format!("mv {file}.py {other_file}.py"),
        format!("rm {file}.py"),
    ];
    let edit = random.choice(edits).unwrap();
    let ending = random
        .choice(["git add -A; git commit -qm change", "git add -A", ":"])
        .unwrap();
    format!("mkdir -p pkg; {edit}; {ending}")
}

fn words(text: &str) -> Vec<&str> {
    text.split(' ').collect()
}

#[test]
fn every_question_at_a_commit_equals_that_question_in_a_checkout_of_it() {
    let mut answered_count = 0;
    for seed in seeds(3) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.repo("r");
        for step in 0..30 {
            repo.shell(&python_work(&mut random));
            repo.shell(&git_work(&mut random));
            // The indexes are built on the way, so that they differ from the working tree too.
            if step == 20 {
                for question in ["search word", "def apple", "ask cherry"] {
                    repo.run(&words(question));
                }
            }
        }

        let commits = repo.git(&["rev-list", "--branches", "HEAD"]);
        let commits: Vec<&str> = commits.lines().collect();
        for commit in [commits[0], random.choice(&commits).unwrap()] {
            let clone = world.at(format!("workspace/{}", random.u64(..)));
            repo.git(&["clone", "-q", "--shared", "-n", ".", clone.path()]);
            clone.git(&["checkout", "-q", commit]);
            for question in QUESTIONS {
                let expected = clone.run(&words(question));
                let actual = repo.run(&words(&format!("{question} --rev {commit}")));
                let context = format!("seed {seed}, {question}: {}", actual.stderr);
                assert_eq!(actual.stdout, expected.stdout, "{context}");
                assert_eq!(actual.code, expected.code, "{context}");
                answered_count += usize::from(!actual.stdout.is_empty());
            }
        }
    }
    assert!(answered_count > 40, "only {answered_count} had results");
}

/// Has `old/cart.py` at the tag `v1`, and `cart.py` with another function today.
fn moved_cart(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    repo.commit("old/cart.py", "def total():\n    return 1\n");
    repo.git(&["tag", "-am", "release", "v1"]);
    repo.shell("git rm -qr old");
    repo.commit("cart.py", "def sum_up():\n    return 2\n");
    repo
}

#[test]
fn a_path_or_a_position_may_exist_only_at_the_commit() {
    let world = World::new();
    let repo = moved_cart(&world);
    let definition = "old/cart.py:1:def total()  [function, lines 1-2]\n";
    for (question, expected) in [
        ("outline old/cart.py", definition),
        ("def total old", definition),
        ("def old/cart.py:1:5", definition),
        ("search total old", "old/cart.py:1:def total():\n"),
        ("search total old/cart.py", "old/cart.py:1:def total():\n"),
    ] {
        let run = repo.run(&words(&format!("{question} --rev v1"))).ok();
        assert_eq!(run.stdout, expected, "{question}");
    }
    repo.run(&words("search sum_up cart.py --rev v1"))
        .exits(2)
        .complains("has no file to search there");
    repo.run(&words("outline cart.py --rev v1")).exits(2);
}

#[test]
fn a_question_at_a_commit_changes_neither_the_checkout_nor_the_index() {
    let world = World::new();
    let repo = moved_cart(&world);
    repo.run(&words("def sum_up")).ok();
    repo.write("cart.py", "def edited(): ...\n");
    let state = world.state();
    let listing = format!(
        "find . {} -type f ! -name '*.log' -printf '%p %s %T@\\n' | sort",
        state.display()
    );

    let before = repo.shell(&listing).ok().stdout;
    repo.run(&words("def total --rev v1")).ok();
    assert_eq!(repo.shell(&listing).ok().stdout, before);
    repo.run(&words("def total")).exits(1);
}

#[test]
fn an_edit_that_git_is_told_to_overlook_is_not_taken_for_the_commit() {
    let world = World::new();
    let repo = moved_cart(&world);
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        repo.git(&["update-index", flag, "cart.py"]);
        repo.write("cart.py", "def edited(): ...\n");
        repo.run(&words("search edited --rev HEAD")).exits(1);
        repo.run(&words("def sum_up --rev HEAD")).ok();
    }
}

#[test]
fn a_revision_is_never_an_option_and_an_unknown_one_is_an_error() {
    let world = World::new();
    let repo = moved_cart(&world);
    for revision in [
        "--output=leak",
        "v2",
        "HEAD:cart.py",
        "HEAD\nv1",
        "v1..HEAD",
        "",
    ] {
        for question in ["search total", "find cart", "def total", "ask total"] {
            let mut arguments = words(question);
            arguments.extend(["--rev", revision]);
            repo.run(&arguments).exits(2).complains("names no commit");
        }
    }
    assert!(!repo.dir.join("leak").exists());

    let unborn = world.empty_repo("workspace/unborn");
    unborn
        .run(&words("find a --rev HEAD"))
        .exits(2)
        .complains("whose branch has none yet");
    repo.run(&words("search total --rev v1 --cached"))
        .exits(2)
        .complains("--rev cannot be combined with --cached");
}

#[test]
fn a_submodule_is_seen_at_the_commit_that_was_recorded_or_is_a_gap() {
    let world = World::new();
    let library = world.repo("library");
    library.commit("lib.py", "def early(): ...\n");
    let repo = world.repo("r");
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.shell("git commit -qm add; git tag v1");
    world
        .at(repo.dir.join("sub"))
        .commit("lib.py", "def late(): ...\n");
    repo.shell("git commit -qam update");

    for question in ["def early --rev v1", "outline sub --rev v1"] {
        let run = repo.run(&words(question)).ok();
        assert_eq!(run.places(), ["sub/lib.py:1"], "{question}");
    }
    repo.run(&words("search late --rev v1")).exits(1);
    repo.run(&words("search early --rev v1~")).exits(1);

    repo.shell("git submodule -q deinit -f sub");
    let run = repo.run(&words("def early --rev v1 --json")).exits(1);
    assert_eq!(run.gaps(), ["not-read: sub"]);
}

#[test]
fn a_partial_clone_reports_what_it_lacks_and_fetches_nothing() {
    let world = World::new();
    let origin = moved_cart(&world);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let clone = world.at("workspace/partial");
    let url = format!("file://{}", origin.path());
    origin.git(&["clone", "-q", "--filter=blob:none", &url, clone.path()]);
    let objects = clone.git(&["count-objects", "-v"]);

    let run = clone.run(&words("def total --rev v1 --json")).exits(1);
    assert_eq!(run.gaps(), ["not-read: old/cart.py"]);
    clone
        .run(&words("search total --rev v1"))
        .exits(2)
        .complains("old/cart.py: this partial clone has not fetched that version");
    assert_eq!(clone.git(&["count-objects", "-v"]), objects);
}

#[test]
fn the_search_in_a_remedy_is_of_the_same_commit() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit("tool.tcl", "total()\n");
    let commit = repo.git(&["rev-parse", "--short=9", "HEAD"]);
    repo.commit("tool.tcl", "");
    repo.run(&words("refs total --rev HEAD~"))
        .complains(&format!("search -wF total --rev {commit} tool.tcl"));
}

#[test]
fn an_agent_gets_other_commits_but_no_file_that_is_ignored_today() {
    let world = World::new();
    let repo = moved_cart(&world);
    repo.commit("keys.py", "SECRET_TOKEN = 'hunter2'\n");
    repo.shell("git tag leaked; git rm -q --cached keys.py");
    repo.commit(".gitignore", "keys.py\n");
    repo.run(&words("search hunter2 --rev leaked")).ok();

    let mut served = Served::start_patient(repo.command(PROGRAM));
    for (tool, arguments) in [
        ("search", json!({"pattern": "hunter"})),
        ("search", json!({"pattern": "hunter", "path": "keys.py"})),
        ("find", json!({"pattern": "kys"})),
        ("definition", json!({"name": "SECRET_TOKEN", "body": true})),
        ("ask", json!({"question": "secret token"})),
    ] {
        let (_, reply) = served.call(tool, merged(arguments, json!({"rev": "leaked"})));
        assert_lacks(&reply, "hunter2");
        assert_lacks(&reply, "keys.py\n");
    }
    for (tool, arguments) in [
        ("search", json!({"pattern": "total"})),
        ("find", json!({"pattern": "cart"})),
        ("outline", json!({"path": "old"})),
        ("ask", json!({"question": "total"})),
    ] {
        let (_, reply) = served.call(tool, merged(arguments, json!({"rev": "v1"})));
        assert!(reply.starts_with("old/cart.py"), "{tool}: {reply}");
    }
}

#[test]
fn an_agent_is_told_of_a_folder_that_is_a_symlink_today() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("old/a.py", "marker = 1\n");
    repo.commit("new/b.py", "marker = 2\n");
    repo.shell("git rm -rq old; ln -s new old; git add -A; git commit -qm link");

    let mut served = Served::start_patient(repo.command(PROGRAM));
    let (_, reply) = served.call("search", json!({"pattern": "marker", "rev": "HEAD~"}));
    assert_has(&reply, "marker = 2");
    assert_lacks(&reply, "marker = 1");
    assert_has(&reply, "folders that are symlinks today are not covered");
}
