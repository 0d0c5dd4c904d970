//! Removing linked worktrees and their indexes destroys nothing else.

use crate::support::*;

/// A repository with a worktree of each name, whose upstream branch is gone.
fn with_gone_worktrees<'a>(world: &'a World, names: &[&str]) -> Repo<'a> {
    let repo = world.repo("r");
    repo.write("far/b.txt", "beta\n");
    repo.commit(".gitignore", "vendor/\n");
    repo.shell(
        "mkdir module; git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),module; git commit -qm m",
    )
    .ok();
    repo.shell(
        "git init -q --bare ~/origin; git remote add origin ~/origin; git push -qu origin main",
    )
    .ok();
    for name in names {
        repo.worktree(name).git(&["push", "-qu", "origin", name]);
        repo.git(&["push", "-qd", "origin", name]);
    }
    repo
}

#[test]
fn work_that_git_status_hides_keeps_a_worktree() {
    let world = World::new();
    let hidden = [
        (
            "skipped",
            "git update-index --skip-worktree a.txt; echo mine >> a.txt",
        ),
        (
            "assumed",
            "git update-index --assume-unchanged a.txt; echo mine >> a.txt",
        ),
        (
            "nesting",
            "git init -q vendor/lib; echo mine > vendor/lib/work",
        ),
        ("bare", "git init -q --bare vendor/lib.git"),
        ("overlaid", "git init -q far"),
        ("stray", "echo mine > module/notes"),
        (
            "stopped",
            "printf 'From: a <a@example.invalid>\\nSubject: s\\n\\nno patch' | git am > /dev/null || :",
        ),
        ("pinned", "git update-ref refs/worktree/keep HEAD"),
    ];
    let names = hidden.map(|(name, _)| name);
    let repo = with_gone_worktrees(&world, &[&names[..], &["sparse"]].concat());
    for (name, script) in hidden {
        assert_eq!(
            world
                .at(name)
                .shell(&format!("{script}; git status --porcelain"))
                .ok()
                .stdout,
            ""
        );
    }
    world
        .at("sparse")
        .shell("git sparse-checkout set near; ! test -e far")
        .ok();
    repo.run(&["worktrees", "--gone", "--apply"])
        .ok()
        .says("uncommitted changes")
        .says("holds another repository");
    assert_eq!(
        names.map(|name| (name, world.home.join(name).exists())),
        names.map(|name| (name, true))
    );
    assert!(!world.home.join("sparse").exists());
}

#[test]
fn an_ignored_file_keeps_a_worktree_unless_a_build_makes_it_or_the_main_checkout_has_it() {
    let world = World::new();
    let kept = [
        ("secret", "echo mine > .env"),
        ("notes", "mkdir -p notes/old; echo mine > notes/old/plan.md"),
        ("misnamed", "mkdir target; echo mine > target/list.txt"),
        (
            "among",
            "mkdir dist; touch package.json; echo mine > dist/signing.key",
        ),
        (
            "venv",
            "mkdir .venv; touch .venv/pyvenv.cfg; echo mine > .venv/prod.env",
        ),
        (
            "deployed",
            "mkdir -p out/deploy; touch out/CACHEDIR.TAG; echo mine > out/deploy/app-keypair.json",
        ),
        (
            "lent",
            "echo mine > lent.txt; ln -s ~/lent/lent.txt ~/workspace/r",
        ),
    ];
    let removed = [
        ("copied", "cp ~/workspace/r/.env ."),
        (
            "built",
            "mkdir -p node_modules/a out far/__pycache__; touch node_modules/a/.env far/b.o out/CACHEDIR.TAG out/x",
        ),
        (
            "installed",
            "mkdir -p .venv/lib/python/certifi; touch .venv/pyvenv.cfg .venv/lib/python/certifi/cacert.pem",
        ),
        (
            "packed",
            "mkdir dist; touch package.json; echo built > dist/app.js; ln -s ~/workspace/r/.env .",
        ),
    ];
    let names = Vec::from_iter(kept.iter().chain(&removed).map(|(name, _)| *name));
    let repo = with_gone_worktrees(&world, &names);
    repo.write(".git/info/exclude", "*\n");
    repo.shell("echo shared > .env; touch package.json").ok();
    for (name, script) in kept.iter().chain(&removed) {
        world.at(name).shell(script).ok();
    }
    repo.run(&["worktrees", "--gone", "--apply"])
        .ok()
        .says(r#"may exist nowhere else: "notes/old/plan.md""#);
    let left = Vec::from_iter(
        names
            .into_iter()
            .filter(|name| world.home.join(name).exists()),
    );
    assert_eq!(left, kept.map(|(name, _)| name));
}

#[test]
fn a_worktree_that_git_does_not_remove_fails_the_command() {
    let world = World::new();
    let repo = with_gone_worktrees(&world, &["merged"]);
    repo.write(".git/refs/heads/merged.lock", "");
    repo.run(&["worktrees", "--gone", "--apply"])
        .exits(1)
        .says("merged.lock");
}

fn serve_worktrees(world: &World, script: Value) -> Fake {
    world.serve(
        script,
        json!({"worktrees": true, "tools": {"update": "update", "remove": "remove"}}),
    )
}

#[test]
fn a_clone_at_the_path_of_a_removed_worktree_keeps_its_index() {
    let world = World::new();
    let (fake, repo) = (serve_worktrees(&world, json!({})), world.repo("r"));
    let spot = repo.worktree("spot");
    spot.sync().ok();
    repo.shell("git worktree remove ~/spot; git clone -q . ~/spot")
        .ok();
    spot.sync().ok();
    world.run(&["drain"]).ok();
    assert_eq!(
        (fake.seen("remove").len(), world.states()),
        (0, vec!["fake fresh".into()])
    );
}
