//! Installed hooks, under the machine's git and under one that has config hooks.

use crate::support::*;

/// Runs each test once with whatever git is on PATH, and once with 2.54 or later.
macro_rules! on_both_gits {
    ($($(#[$needs:meta])? $test:ident,)*) => {
        mod usual_git {
            $(#[test] $(#[$needs])? fn $test() { super::$test(super::World::new()) })*
        }
        mod new_git {
            $(#[test] #[ignore = "needs git"] fn $test() { super::$test(super::World::with(&["git"])) })*
        }
    };
}

on_both_gits! {
    ordinary_git_work_leaves_the_index_correct,
    only_projects_that_were_asked_for_are_followed,
    our_hook_never_fails_git_or_prints,
    git_returns_while_a_provider_works_and_the_drain_holds_nothing_of_it,
    a_bare_path_finds_us_and_the_launcher,
    a_repositorys_own_hooks_still_run,
    a_push_still_updates_a_checked_out_branch,
    a_long_rebase_costs_few_syncs,
    rapid_commits_meet_no_lock,
    a_removed_worktree_or_repository_leaves_no_job,
    a_busy_backend_is_tried_again_with_no_timer,
    a_soak_with_killed_workers_leaves_nothing_stale,
    #[ignore = "needs peers"] an_lfs_push_uploads_its_objects,
    #[ignore = "needs pre-commit and husky"] pre_commit_and_husky_work_beside_us,
}

fn followed<'a>(world: &'a World, name: &str) -> Repo<'a> {
    let repo = world.repo(name);
    repo.sync().ok();
    world.run(&["install"]).ok().says(repo.path());
    repo
}

#[track_caller]
fn assert_caught_up(world: &World, repo: &Repo, step: &str) {
    world.wait_until_idle();
    let run = repo.search(&["--cached", "word"]);
    assert_eq!(
        (run.stdout, run.stderr),
        (repo.grep("word"), String::new()),
        "after: {step}\n{}",
        world.log()
    );
    let states = world.states();
    assert!(
        !states.is_empty() && states.iter().all(|state| state.ends_with("fresh")),
        "after: {step}: {states:?}"
    );
}

fn ordinary_git_work_leaves_the_index_correct(world: World) {
    let repo = followed(&world, "r");
    let steps = [
        "echo word1 > one; git add -A; git commit -m one",
        "echo word2 >> one; git commit -a --amend -m one",
        "git switch -c side; echo word3 > side; git add -A; git commit -m side",
        "git switch main",
        "echo word4 > four; git add -A; git commit -m four; git merge side -m merge",
        "git reset --hard HEAD~",
        "git rebase side",
        "echo word5 >> one; git stash",
        "git stash pop",
        "git restore one",
        "git switch side; echo word6 > four; git add -A; git commit -m clash; ! git merge main",
        "git merge --abort",
        "! git rebase main",
        "git rebase --abort",
        "git revert --no-edit HEAD",
        "git format-patch -1 main --stdout | git am",
    ];
    for step in steps {
        repo.shell(step).ok();
        assert_caught_up(&world, &repo, step);
    }
}

fn only_projects_that_were_asked_for_are_followed(world: World) {
    world.run(&["install"]).ok().says("none yet");
    let stranger = world.repo("stranger");
    assert_eq!((&world.status()["queue"], &*world.log()), (&json!([]), ""));
    let fake = world.serve(json!({}), json!({}));
    world.empty_repo("elsewhere").commit("a", "");
    stranger.commit("b", "");
    world.wait_until_idle();
    assert_eq!(fake.updated(), [stranger.path()]);
}

fn our_hook_never_fails_git_or_prints(world: World) {
    let repo = world.repo("r");
    repo.sync().ok();
    let copy = world.link_program("odd $(dir) 'x\"/codeindex-sync");
    Run::of(repo.command(&copy).arg("install")).ok();
    let work = |limit: &str| {
        let run = repo
            .shell(&format!("{limit} git commit -q --allow-empty -m x; git switch -q --detach; git reset -q --hard"))
            .ok();
        assert_eq!((&*run.stdout, &*run.stderr), ("", ""));
    };
    work("");
    assert_caught_up(&world, &repo, "a commit");
    world.write(world.config_file(), "{ broken");
    work("");
    assert_has(&world.log(), "config.json");
    std::fs::remove_file(world.config_file()).unwrap();
    // As on a full disk, nothing can be written there.
    work("export CODEINDEX_SYNC_STATE=/dev/null/state;");
    std::fs::remove_file(&copy).unwrap();
    work("");
    repo.run(&["doctor"]).exits(1).says("which is gone");
    world.script(&copy, "echo noise; echo noise >&2; kill -KILL $$");
    work("");
}

fn git_returns_while_a_provider_works_and_the_drain_holds_nothing_of_it(world: World) {
    let fake = world.serve(
        json!({"update": [[{"await": "go"}, {"reply": "Updated: 1"}]]}),
        json!({}),
    );
    let repo = world.repo("r");
    world.run(&["install"]).ok();
    repo.shell("git --git-dir=.git -c a.b=c commit --allow-empty -m x 2>&1 7>&1 | cat")
        .ok();
    fake.wait_for("update", 1);
    let inherited = fake.seen("start")[0]["env"].to_string();
    ["GIT_DIR", "GIT_INDEX_FILE", "GIT_CONFIG_PARAMETERS"]
        .iter()
        .for_each(|name| assert_lacks(&inherited, name));
    #[cfg(target_os = "linux")]
    assert_eq!(
        std::fs::read_link(format!("/proc/{}/cwd", world.status()["worker"]["pid"]))
            .unwrap()
            .as_os_str(),
        "/"
    );
    fake.release("go");
    world.wait_until_idle();
}

fn a_bare_path_finds_us_and_the_launcher(mut world: World) {
    let launcher = world.script(
        "tools/launcher",
        &format!("exec '{}' \"$@\"", Fake::program().display()),
    );
    let fake = world.serve(json!({}), json!({"command": "launcher"}));
    world.path.push(launcher.parent().unwrap().into());
    let repo = world.repo("r");
    world.run(&["install"]).ok();
    repo.shell("git=$(command -v git); PATH=/usr/bin:/bin $git commit --allow-empty -m x")
        .ok();
    world.wait_until_idle();
    assert_eq!(fake.updated(), [repo.path()], "{}", world.log());
}

fn a_repositorys_own_hooks_still_run(world: World) {
    let repo = followed(&world, "r");
    let hook = |name: &str, body: &str| world.script(repo.dir.join(".git/hooks").join(name), body);
    hook(
        "post-rewrite",
        "echo \"$1 $(wc -w)\" | tr -s ' ' > ~/rewrite",
    );
    hook("reference-transaction", "cat >> ~/references");
    hook("post-commit", "exit 3");
    hook("pre-commit", "! test -e forbidden");
    world.run(&["install"]).ok();
    for place in [&repo, &repo.worktree("linked")] {
        world.write("rewrite", "");
        place
            .shell("git commit --amend --allow-empty -m again")
            .ok();
        assert_eq!(world.read("rewrite"), "amend 2\n");
        assert_has(
            &world.read("references"),
            &place.git(&["rev-parse", "HEAD"]),
        );
        place
            .shell("touch forbidden; trap 'rm forbidden' EXIT; git commit --allow-empty -m no")
            .exits(1);
    }
    repo.commit("b", "word\n");
    assert_caught_up(&world, &repo, "a post-commit that fails");
    hook("post-checkout", "exit 3");
    assert_ne!(repo.shell("git switch -c other").code, Some(0));
    world.wait_until_idle();
}

fn a_push_still_updates_a_checked_out_branch(world: World) {
    world.run(&["install"]).ok();
    let (site, clone) = (world.empty_repo("site"), world.repo("clone"));
    site.git(&["config", "receive.denyCurrentBranch", "updateInstead"]);
    let push = |content: &str| {
        clone.commit("page", content);
        clone.shell("git push ~/site main")
    };
    push("one").ok();
    push("two").ok();
    assert_eq!(world.read("site/page"), "two");
    site.write("a.txt", "edited on the server");
    push("three").exits(1);
    world.script("site/.git/hooks/push-to-checkout", "touch ~/theirs-ran");
    push("four").ok();
    assert!(world.home.join("theirs-ran").exists());
}

fn a_long_rebase_costs_few_syncs(world: World) {
    let repo = world.repo("r");
    repo.shell("git branch base; for n in $(seq 30); do echo word$n > f$n; git add -A; git commit -qm $n; done").ok();
    repo.shell(
        "git switch -q base; echo word0 > f0; git add -A; git commit -qm base; git switch -q main",
    )
    .ok();
    repo.sync().ok();
    world.run(&["install"]).ok();
    // Each pause is longer than it takes a burst to settle.
    world.script(
        repo.dir.join(".git/hooks/post-commit"),
        "case $(git log -1 --format=%s) in *[05]) sleep 0.4; esac",
    );
    repo.git(&["rebase", "base"]);
    assert_caught_up(&world, &repo, "the rebase");
    assert!(
        world.log().matches("[start]").count() <= 1 + 3,
        "{}",
        world.log()
    );
}

fn rapid_commits_meet_no_lock(world: World) {
    let repo = followed(&world, "r");
    let commits = repo
        .start_shell("for n in $(seq 80); do echo word$n > f; git add f; git commit -qm $n; done");
    while !commits.is_finished() {
        repo.sync().ok();
    }
    assert_eq!(commits.finish().ok().stderr, "");
    assert_caught_up(&world, &repo, "80 commits");
    repo.shell("touch f").ok();
    let index = std::fs::read(repo.dir.join(".git/index")).unwrap();
    repo.sync().ok();
    assert_eq!(std::fs::read(repo.dir.join(".git/index")).unwrap(), index);
}

fn a_removed_worktree_or_repository_leaves_no_job(world: World) {
    let repo = followed(&world, "r");
    let worktree = repo.worktree("linked");
    worktree.sync().ok();
    worktree.commit("b", "word\n");
    assert_caught_up(&world, &worktree, "a commit in a worktree");
    repo.shell(
        "git -C ~/linked commit --allow-empty -m x; git worktree remove ~/linked; git commit --allow-empty -m x",
    )
    .ok();
    std::fs::remove_dir_all(&repo.dir).unwrap();
    world.wait_until_idle();
    assert_eq!(world.status()["parked"], json!([]));
}

fn a_busy_backend_is_tried_again_with_no_timer(world: World) {
    let fake = world.serve(
        json!({"update": [[{"reply": "locked by 7"}], [{"reply": "Updated: 1"}]]}),
        json!({}),
    );
    let repo = world.repo("r");
    world.run(&["install"]).ok();
    repo.commit("b", "");
    world.wait_until_idle();
    assert_eq!(
        (
            fake.updated().len(),
            &world.status()["projects"][0]["state"]
        ),
        (2, &json!("fresh"))
    );
}

/// Nothing but hooks asks for work here, so a lost wake-up or job leaves an index stale.
/// `SOAK=50` runs fifty times as many seeds.
fn a_soak_with_killed_workers_leaves_nothing_stale(world: World) {
    let script = json!({"update": [[{"await": "go"}, {"reply": "done"}]]});
    let fake = world.serve(script, json!({"alongside": true, "killAfterMs": 200}));
    world.configure(merged(world.config(), json!({"maxAttempts": 1000})));
    fake.release("go");
    let repos = ["one", "two", "three"].map(|name| followed(&world, name));
    for seed in seeds(6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let kills = [true, random.bool(), false, random.bool(), random.bool()];
        for kills_worker in kills {
            if kills_worker {
                fake.hold("go");
            }
            let repo = &repos[random.usize(..3)];
            repo.shell(&git_work(&mut random));
            // That work may have ended in an edit, which fires no hook.
            repo.shell("git add -A; git commit -qm step --allow-empty")
                .ok();
            if kills_worker {
                wait_until("the server has a job", || {
                    world.states().contains(&"fake running".into())
                });
                if let Some(pid) = world.worker() {
                    signal(pid, rustix::process::Signal::KILL);
                    wait_until("the worker is gone", || !is_alive(pid.cast_unsigned()));
                }
                fake.release("go");
            }
        }
        // A killed worker's jobs wait for the next hook or drain. A drain adds no job of its own.
        if kills.ends_with(&[true]) {
            world.run(&["drain"]).ok();
        }
        repos
            .iter()
            .for_each(|repo| assert_caught_up(&world, repo, &format!("seed {seed}")));
        wait_until("every server is gone", || {
            !fake.pids().into_iter().any(is_alive)
        });
    }
    assert_has(&world.log(), "[recover]");
}

fn an_lfs_push_uploads_its_objects(mut world: World) {
    world.path.push(tool("peers"));
    let setup = "git lfs install --skip-repo; git lfs track '*.bin'; git init -q --bare $PWD.git; git remote add origin file://$PWD.git";
    let before = world.repo("before");
    before.shell(setup).ok();
    world.run(&["install"]).ok();
    let after = world.repo("after");
    after.shell(setup).ok();
    let elsewhere = world.repo("elsewhere");
    elsewhere
        .shell(&format!("git config lfs.storage ~/storage; {setup}"))
        .ok();
    let uploads = |repo: &Repo, content: &str| {
        repo.commit("large.bin", content);
        repo.shell("git push -q origin main >&2; find $PWD.git/lfs/objects -type f -exec cat {} +")
            .ok()
            .says(content);
    };
    [&before, &after, &elsewhere]
        .into_iter()
        .for_each(|repo| uploads(repo, "installed"));
    world.run(&["uninstall"]).ok();
    uploads(&after, "uninstalled");
}

fn pre_commit_and_husky_work_beside_us(mut world: World) {
    world.path.extend([tool("pre-commit"), tool("husky")]);
    let (checked, husky) = (followed(&world, "checked"), followed(&world, "husky"));
    let hook = "{id: mark, name: mark, language: system, entry: touch ../pre-commit-ran, always_run: true}";
    checked.write(
        ".pre-commit-config.yaml",
        format!("repos: [{{repo: local, hooks: [{hook}]}}]"),
    );
    husky
        .shell("husky; echo 'touch ../husky-ran' > .husky/pre-commit")
        .ok();
    let install = world.run(&["install"]).ok();
    if install.stdout.contains("Declared") {
        checked.shell("pre-commit install").ok();
    } else {
        install.says(&format!("{} is not covered", husky.path()));
        husky
            .run(&["doctor"])
            .exits(1)
            .says("bypasses our hooks")
            .says("install-repo");
        husky.run(&["install-repo"]).ok();
        checked
            .shell("GIT_CONFIG_GLOBAL=/dev/null pre-commit install")
            .ok();
    }
    [&checked, &husky]
        .iter()
        .for_each(|repo| repo.commit("b", "word\n"));
    assert!(
        world.home.join("workspace/pre-commit-ran").exists()
            && world.home.join("workspace/husky-ran").exists()
    );
    [&checked, &husky]
        .iter()
        .for_each(|repo| assert_caught_up(&world, repo, "a commit"));
}
