//! One watcher for a folder of repositories.

use crate::support::*;

fn inotify_instances(pid: i64) -> usize {
    let descriptors = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap();
    let targets = descriptors.filter_map(|entry| entry.unwrap().path().read_link().ok());
    targets
        .filter(|target| target.ends_with("anon_inode:inotify"))
        .count()
}

#[test]
fn one_process_watches_the_folder_once_its_files_together_are_enough() {
    let world = World::new();
    let work = world.library_and_its_user();
    let [money, shop, till] = ["work/money", "work/shop", "work/till"].map(|path| world.at(path));
    work.search(&["Round"]).ok();
    assert_eq!(money.watcher(), None);

    work.shell("for name in money shop; do (cd $name; seq 2500 | xargs touch); done")
        .ok();
    work.sync().ok();
    let pid = money.wait_for_watcher();
    assert_eq!(shop.wait_for_watcher(), pid);

    work.git(&["clone", "-q", "shop", "till"]);
    work.search(&["Round"]).ok();
    assert_eq!(till.wait_for_watcher(), pid);
    assert_eq!(inotify_instances(pid), 1);

    shop.search(&["Round"]).ok();
    shop.write("1", "fresh\n");
    shop.assert_found("fresh", &["1"], Tracked::ByWatcher);

    work.shell("rm -rf money").ok();
    till.run(&["watch", "stop"]).ok();
    shop.write("2", "fresh\n");
    shop.assert_found("fresh", &["1", "2"], Tracked::ByWatcher);

    work.run(&["watch", "stop"]).ok().says("work/shop");
    wait_until("the watcher ends", || !is_alive(pid as u64));
}

#[test]
fn after_seeded_histories_in_several_checkouts_one_watcher_answers_as_a_scan_does() {
    for seed in seeds(1) {
        let mut random = fastrand::Rng::with_seed(seed);
        let world = World::new();
        let repos = ["a", "b", "c"].map(|name| world.repo(name));
        let workspace = world.at("workspace");
        workspace.run(&["watch", "start"]).ok();
        workspace.sync().ok();
        let watcher = repos[0].watcher();

        let mut scripts = Vec::new();
        for step in 0..15 {
            for repo in &repos {
                // A new rule makes one checkout set all its watches again, while the others have events.
                let script = match random.u8(..6) {
                    0 => format!("echo 'rule{step}' >>.git/info/exclude"),
                    _ => git_work(&mut random).replace("word", &format!("step{step}word")),
                };
                Run::of(repo.command("sh").args(["-ec", &script]));
                scripts.push(format!("{}: {script}", repo.path()));
            }
            let args = ["search", &format!("step{step}word")];
            let watched = workspace.run(&args).stdout;
            assert_eq!(
                watched,
                workspace.run_unwatched(&args).stdout,
                "seed {seed}: {scripts:#?}"
            );
        }
        assert_eq!(
            repos.map(|repo| repo.wait_for_watcher()),
            [watcher.unwrap(); 3]
        );
    }
}
