//! An author's loop: `plugin add --link`, and the cache of compiled plugins.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

#[test]
fn a_link_follows_its_file_and_stops_for_consent() {
    let world = World::new();
    let file = world.unruly_variant(" changes=", " build-1=");
    world
        .run(&[
            "plugin",
            "add",
            "--link",
            "--yes",
            &file,
            "--setting",
            "amount=3",
        ])
        .ok()
        .says("Linked unruly");
    let repo = world.repo("r");
    repo.sync().ok().says("build-1=");
    repo.sync().ok().says("unruly is up to date");
    world.unruly_variant(" changes=", " build-2=");
    repo.sync()
        .ok()
        .says("a new build of its linked plugin")
        .says("build-2=");

    world.unruly_variant("GRANTED_VARIABLE", "ANOTHER_VARIABLE");
    let wish = "now asks to read the variable ANOTHER_VARIABLE → review and allow the new build with: codeindex-sync plugin update unruly";
    repo.sync().exits(1).says(wish);
    world
        .run(&["plugin", "update", "unruly"])
        .exits(1)
        .complains("--yes");
    world.run(&["plugin", "update", "unruly", "--yes"]).ok();
    repo.sync().ok();
    world.write(&file, "half a build");
    repo.sync()
        .exits(1)
        .says("it is linked to")
        .says("build it again");

    assert_snapshot!(world.run(&["plugin", "pin", "unruly"]), @"
    [stderr]
    ✘ unruly is linked, and a link is never pinned
      → remove it, and add it without --link
    [exit 1]
    ");
    world
        .run(&["plugin", "list"])
        .ok()
        .says("variant.wasm (linked)");
    world.run(&["plugin", "remove", "unruly"]).ok();
    repo.sync().ok().omits("unruly");
    assert!(!world.config_file().exists());
    assert_eq!(world.state().join("plugins").read_dir().unwrap().count(), 0);
}

#[test]
fn a_link_stands_in_for_a_pinned_plugin_and_leaves_the_config_alone() {
    let world = World::new();
    world
        .run(&["plugin", "add", "--yes", source(UNRULY).to_str().unwrap()])
        .ok();
    let (config, repo) = (world.read(world.config_file()), world.repo("r"));
    let link = [
        "plugin",
        "add",
        "--link",
        "--yes",
        &world.unruly_variant(" changes=", " build-1="),
    ];
    assert_snapshot!(world.run(&[&link[..], &["--setting", "a=1"]].concat()), @"
    [stderr]
    ✘ the config already has the provider unruly for this plugin, with its own settings and projects
      → leave out --setting and --projects, or choose another --name
    [exit 1]
    ");
    world.run(&link).ok();
    assert_snapshot!(world.run(&["plugin", "install"]), @"
    ▲ unruly stays linked to $HOME/variant.wasm
      → to install the pinned version, first run: codeindex-sync plugin remove unruly
    ");
    assert_eq!(repo.sync().ok().says("build-1=").tagged("start").len(), 2);
    repo.doctor().says("in place of the pinned one");
    assert_snapshot!(world.run(&["plugin", "remove", "unruly"]), @"✔ Unlinked unruly. The config still names it; `codeindex-sync plugin install` fetches the pinned version");
    world.run(&["plugin", "install", "--yes"]).ok();
    repo.sync().ok().says("changes=");
    assert_eq!(world.read(world.config_file()), config);
}

#[test]
fn a_component_is_compiled_once_for_every_command_and_dropped_when_unused() {
    let world = World::new();
    let run = |args: &[&str]| {
        Run::of(
            world
                .command(PROGRAM, &world.home)
                .env_remove("CODEINDEX_SYNC_CACHE")
                .args(args),
        )
    };
    let compiled = || {
        let files = world
            .state()
            .join("cache")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let of_plugins = files.filter(|path| {
            let name = path.file_name().unwrap().to_str().unwrap();
            name.ends_with(".cwasm") && !name.starts_with("built-in")
        });
        Vec::from_iter(of_plugins.map(|path| (path.metadata().unwrap().ino(), path)))
    };
    let file = world.unruly_variant(" changes=", " build-1=");
    run(&["plugin", "inspect", &file]).ok();
    // The open file keeps its inode from being given to a new one.
    let (first, _held) = (compiled(), std::fs::File::open(&compiled()[0].1).unwrap());
    for command in [
        &["test", &file][..],
        &["test", &file],
        &["add", &file],
        &["add", "--yes", &file],
    ] {
        run(&[&["plugin"], command].concat()).says("unruly");
        assert_eq!(compiled(), first);
    }

    run(&[
        "plugin",
        "inspect",
        &world.unruly_variant(" changes=", " build-2="),
    ])
    .ok();
    assert_eq!(compiled().len(), 2);
    world
        .at(world.state())
        .shell("touch -d '8 days ago' cache/*")
        .ok();
    run(&["sync", "--all"]).ok();
    assert_eq!(compiled(), first);
}

#[test]
fn plugin_test_reports_each_denial_once_with_its_flag() {
    let (world, file) = (World::new(), source(UNRULY));
    let settings = [
        "--setting",
        "do=get",
        "--setting",
        "path=http://127.0.0.1:9/",
    ];
    let run = world
        .run(&[&["plugin", "test", file.to_str().unwrap()], &settings[..]].concat())
        .omits("plugin grant");
    for grant in [
        "host-in-setting:url",
        "env:GRANTED_VARIABLE",
        "host:127.0.0.1:9",
    ] {
        let mentions = Vec::from_iter(run.stdout.lines().filter(|line| line.contains(grant)));
        assert!(
            matches!(mentions[..], [line] if line.ends_with(&format!("--grant {grant}"))),
            "{}",
            run.stdout
        );
    }
}
