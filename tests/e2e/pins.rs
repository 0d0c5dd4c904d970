//! The config pins plugins, and `plugin install` gets them on another machine.

use crate::support::*;

fn unruly() -> (String, String) {
    (
        source(UNRULY).to_str().unwrap().into(),
        sha256(&std::fs::read(source(UNRULY)).unwrap()),
    )
}

/// Another HOME, with nothing but a copy of the config.
fn teammate_of(world: &World) -> World {
    let teammate = World::new();
    teammate.write(teammate.config_file(), world.read(world.config_file()));
    teammate
}

#[test]
fn a_teammate_is_told_to_install_and_is_asked_for_the_same_consent() {
    let (author, (file, digest)) = (World::new(), unruly());
    let added = author
        .run(&[
            "plugin",
            "add",
            "--yes",
            &file,
            "--setting",
            "url=http://localhost:6333",
        ])
        .ok();
    assert_eq!(
        author.config()["plugins"],
        json!({"unruly": {"source": file, "sha256": digest}})
    );

    let teammate = teammate_of(&author);
    let repo = teammate.repo("r");
    repo.sync()
        .exits(1)
        .says("is named in the config, and is not installed → run: codeindex-sync plugin install");
    repo.doctor()
        .exits(1)
        .says("plugin install")
        .says("what its plugin can send is not known");
    assert_snapshot!(repo.run(&["tools"]), @r#"
    symbols definition(name, [body], [cursor], [implementations], [limit], [path]): read-only
      Find where a function, method, type, constant or macro is defined, with its signature and line range. Use it when you know the name, or a place that uses it.
    symbols references(name, [byName], [cursor], [declarations], [filesOnly], [glob], [limit], [path]): read-only
      Find the lines of code that use a definition, each with the function around it. Lines marked [by name] may mean something else.
    symbols calls(name, [cursor], [depth], [direction], [limit]): read-only
      Give the tree of a function's callers, or of what it calls, with the place of each call.
    symbols outline(path, [cursor], [limit], [line], [tokens]): read-only
      List the symbols of a file or folder with line ranges, or those around a line. A large folder gets an overview.
    symbols impact([depth], [limit], [testsOnly]): read-only
      Show what a change touches: its symbols, what uses them, removed names and strings that still stand elsewhere, and the tests worth running. Use it after editing, or to review a commit or branch.
    ranked ask(question, [cursor], [limit], [path]): read-only
      Find code by what it does, or from a whole bug report or stack trace. Ranks passages by words, so use those that the code would. Say "tests" or "docs" to get those.
    [stderr]
    ✘ cannot list the tools of unruly: the plugin "unruly" is named in the config, and is not installed
      → run: codeindex-sync plugin install
    [exit 1]
    "#);
    let asked = teammate
        .run(&["plugin", "install"])
        .exits(1)
        .complains("--yes")
        .says("now localhost:6333");
    let (theirs, ours) = (
        teammate.home.to_str().unwrap(),
        author.home.to_str().unwrap(),
    );
    assert!(
        added
            .stdout
            .starts_with(&asked.stdout.replace(theirs, ours)),
        "{}",
        asked.stdout
    );
    assert_has(
        &teammate.at("").in_terminal(&["plugin", "install"], "n\n"),
        "declined",
    );
    repo.sync().exits(1);

    assert_has(
        &teammate.at("").in_terminal(&["plugin", "install"], "y\n"),
        "Installed unruly",
    );
    assert_snapshot!(teammate.run(&["plugin", "install"]), @"✔ unruly 0.1.0 is installed already");
    repo.sync().ok().says("[unruly:info]");
    assert_eq!(
        teammate.read(teammate.config_file()),
        author.read(author.config_file())
    );
}

#[test]
fn a_new_pin_stops_the_old_plugin_and_a_changed_file_is_refused() {
    let (author, (file, old)) = (World::new(), unruly());
    author.run(&["plugin", "add", "--yes", &file]).ok();
    let teammate = teammate_of(&author);
    teammate.run(&["plugin", "install", "--yes"]).ok();
    teammate.run(&["plugin", "revoke", "unruly", "mcp"]).ok();

    let variant = author.unruly_variant("did ", "DID ");
    author.run(&["plugin", "update", "unruly", &variant]).ok();
    let new = sha256(&std::fs::read(&variant).unwrap());
    assert_eq!(
        author.config()["plugins"]["unruly"],
        json!({"source": "~/variant.wasm", "sha256": new})
    );
    teammate.write(teammate.config_file(), author.read(author.config_file()));
    let repo = teammate.repo("r");
    repo.sync().exits(1).says(&format!(
        "has the SHA-256 {old}, and the config pins {new} → run: codeindex-sync plugin install"
    ));

    std::fs::copy(&file, teammate.home.join("variant.wasm")).unwrap();
    teammate
        .run(&["plugin", "install", "--yes"])
        .exits(1)
        .complains(&format!("digest is {old}, not {new}"));
    std::fs::copy(&variant, teammate.home.join("variant.wasm")).unwrap();
    teammate.run(&["plugin", "install", "--yes"]).ok();
    teammate
        .run(&["plugin", "list"])
        .ok()
        .says(&new[..12])
        .omits("data mcp");
}

#[test]
fn one_failure_stops_no_other_and_a_relative_source_lies_beside_the_config() {
    let (world, (file, digest)) = (World::new(), unruly());
    let pin = |source: &str| json!({"source": source, "sha256": format!(" SHA256:{}", digest.to_uppercase())});
    let providers = json!([{"name": "mine", "plugin": "symbols"}]);
    world.configure(
        json!({"plugins": {"gone": pin("/no/such.wasm"), "symbols": pin("wasm/u.wasm")}, "providers": providers}),
    );
    world.write(
        ".config/codeindex-sync/wasm/u.wasm",
        std::fs::read(file).unwrap(),
    );
    let repo = world.repo("r");
    // The built-in of that name must not run in its place.
    repo.sync()
        .exits(1)
        .says("the plugin \"symbols\" is named in the config");
    repo.run(&["plugin", "install", "--yes"])
        .exits(1)
        .complains("cannot install gone")
        .says("Installed symbols");
    repo.sync().ok().says("[mine:info]");
    world.run(&["plugin", "remove", "gone"]).ok();
    assert_eq!(world.config()["plugins"].as_object().unwrap().len(), 1);

    for (pins, fault) in [
        (json!({"../up": pin("a")}), "a plugin's name is"),
        (json!({"local": pin("a")}), "is not a built-in's"),
        (
            json!({"a": {"source": "a", "sha256": "../a"}}),
            "plugins.a: its sha256 must be 64",
        ),
        (
            json!({"a": {"source": "a"}}),
            "plugins.a.sha256: this is required",
        ),
    ] {
        world.configure(json!({"plugins": pins}));
        world.run(&["plugin", "install"]).exits(1).complains(fault);
    }
}

#[test]
fn the_config_gets_no_credentials_and_an_update_still_has_them() {
    let (world, bytes) = (World::new(), std::fs::read(source(UNRULY)).unwrap());
    let server = Http::serve(move |request| {
        (
            if request.path.ends_with("s3same") {
                200
            } else {
                403
            },
            bytes.clone(),
        )
    });
    let url = format!("http://me:s3same@{}/p.wasm?token=s3same", server.address);
    world
        .run(&["plugin", "add", "--yes", &url])
        .ok()
        .says("may be a secret")
        .omits("s3same");
    world.run(&["plugin", "update", "unruly"]).ok();
    assert_eq!(
        world.config()["plugins"]["unruly"]["source"],
        format!("{}/p.wasm", server.url())
    );
    let refused = world
        .run(&["plugin", "inspect", "oci://me:s3same@127.0.0.1:1/p:1"])
        .exits(1);
    assert_lacks(&refused.stderr, "s3same");
}

#[test]
fn an_unpinned_plugin_works_and_doctor_offers_to_pin_it() {
    let world = World::new();
    let file = world.unruly_variant("did ", "DID ");
    world.run(&["plugin", "add", "--yes", &file]).ok();
    world.use_unruly(json!({}));
    world.at("").shell("chmod 500 .config/codeindex-sync").ok();
    Run::of(
        world
            .at("")
            .without_privilege()
            .args(["plugin", "update", "unruly"]),
    )
    .ok()
    .complains("stays unpinned");
    world
        .at("")
        .shell("chmod 700 .config/codeindex-sync; rm variant.wasm")
        .ok();
    let repo = world.repo("r");
    repo.sync().ok();
    repo.doctor()
        .says("→ run: codeindex-sync plugin pin unruly");
    world.run(&["plugin", "pin", "unruly"]).ok();
    assert_eq!(
        world.config()["plugins"]["unruly"]["source"],
        "~/variant.wasm"
    );
    repo.sync().ok().says("unruly is up to date");
    repo.doctor().omits("plugin pin");
}

#[test]
fn add_keeps_the_entry_of_a_config_from_before_pins() {
    let world = World::new();
    world.use_unruly(json!({"amount": 3}));
    let providers = world.config()["providers"].take();
    world.run(&["plugin", "add", "--yes", &unruly().0]).ok();
    assert_eq!(
        (
            &world.config()["providers"],
            &world.config()["plugins"]["unruly"]["sha256"]
        ),
        (&providers, &json!(unruly().1))
    );
}

#[test]
fn another_plugin_under_the_same_name_inherits_no_index() {
    let world = World::new();
    world
        .run(&[
            "plugin",
            "add",
            "--yes",
            "--name",
            "mine",
            source("plugins/prebuilt/local.wasm").to_str().unwrap(),
        ])
        .ok();
    let repo = world.repo("r");
    repo.sync().ok();
    world
        .run(&[
            "plugin",
            "update",
            "--yes",
            "mine",
            &world.unruly_variant("index-version=1", "index-version=0"),
        ])
        .ok();
    assert_eq!(world.states(), ["local fresh"]);
}

#[test]
fn doctor_shows_which_secret_goes_where() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    world
        .run(&["doctor"])
        .says("sends no secret and no file anywhere");
    world.add_unruly(json!({"url": "https://store.invalid"}));
    let headers =
        json!({"Authorization": "Bearer ${env:TEAM_PASS}", "X-Key": "s3same", "X-Team": "core"});
    let team = json!({"name": "team", "url": format!("{}?api_key=s3same", remote.url), "headers": headers, "tools": {"update": "u"}});
    let fake =
        Fake::new(&world, "fake", json!({})).entry(json!({"env": {"OPENAI_API_KEY": "s3same"}}));
    world.configure(json!({"providers": [team, fake, world.config()["providers"][0]]}));
    Run::of(world.command(PROGRAM, &world.home).arg("doctor").envs([("TEAM_PASS", "s3same"), ("GH_TOKEN", "s3same")]))
        .says(&format!("team: the variable TEAM_PASS goes to {}, in the header Authorization", remote.url))
        .says(&format!("team: text in the config goes to {}, in the header X-Key", remote.url))
        .says("runs unsandboxed, with its env and yours, which has GH_TOKEN, OPENAI_API_KEY")
        .says("unruly: its plugin can send the project's files, the variable GRANTED_VARIABLE to store.invalid:443")
        .says("in the URL's api_key")
        .omits("X-Team")
        .omits("s3same");
}
