//! A backend gets a project only if the user asked for that.

use crate::support::*;

#[test]
fn asking_one_provider_follows_the_project_for_no_other() {
    let world = World::new();
    let fake = world.serve(json!({}), json!({"alongside": true, "worktrees": true}));
    let asks: [&[&str]; 3] = [
        &["search", "alpha"],
        &["sync", "--provider", "local"],
        &["verify", ".", "--repair", "--provider", "local"],
    ];
    let mut places =
        Vec::from_iter(["searched", "synced", "verified"].map(|name| world.empty_repo(name)));
    let under_root = world.repo("r");
    for (place, ask) in places.iter().zip(asks) {
        place.commit("a.txt", "alpha\n");
        place.run(ask).ok();
    }
    places.push(under_root.worktree("workspace/linked"));
    places[3].search(&["alpha"]).ok();

    for place in &places {
        place.commit("b.txt", "beta\n");
        place.hook();
    }
    world.run(&["sync", "--all"]).ok();
    assert_eq!(fake.updated(), [under_root.path()]);
    for place in &places {
        assert_eq!(place.search(&["--cached", "beta"]).ok().stderr, "");
    }
}

#[test]
fn a_removed_project_goes_to_no_provider_that_is_added_later() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.run(&["remove"]).ok();
    let fake = world.serve(json!({}), json!({}));
    world.run(&["sync", "--all"]).ok();
    assert_eq!(fake.updated(), [""; 0]);
    repo.sync().ok();
    repo.commit("b", "");
    world.run(&["sync", "--all"]).ok();
    assert_eq!(fake.updated().len(), 2);
}
