//! Removing linked worktrees and their indexes destroys nothing else.

use crate::support::*;

#[test]
fn a_worktree_that_git_does_not_remove_fails_the_command() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("git init -q --bare ~/origin; git remote add origin ~/origin")
        .ok();
    repo.worktree("merged")
        .git(&["push", "-qu", "origin", "merged"]);
    repo.git(&["push", "-qd", "origin", "merged"]);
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
