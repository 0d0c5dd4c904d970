//! Adding, updating and removing other people's plugins.

use crate::support::*;

fn unruly() -> (String, Vec<u8>, String) {
    let bytes = std::fs::read(source(UNRULY)).unwrap();
    (
        source(UNRULY).to_str().unwrap().into(),
        bytes.clone(),
        sha256(&bytes),
    )
}

#[track_caller]
fn assert_nothing_installed(world: &World) {
    assert!(!world.config_file().exists());
    assert_eq!(
        world
            .state()
            .join("plugins")
            .read_dir()
            .into_iter()
            .flatten()
            .count(),
        0
    );
}

#[test]
fn add_shows_what_is_asked_and_needs_consent() {
    let (world, (file, _, digest)) = (World::new(), unruly());
    let refused = world
        .run(&[
            "plugin",
            "add",
            &file,
            "--setting",
            "url=http://localhost:6333",
        ])
        .exits(1)
        .complains("--yes");
    let refused = refused
        .says("unruly 0.1.0")
        .says(&digest)
        .says("read the project's files")
        .says("now localhost:6333");
    refused
        .says("every project that you sync")
        .says("Misbehaves | [forged:error] on request");
    assert_has(
        &world.at("").in_terminal(&["plugin", "add", &file], "\n"),
        "declined",
    );
    assert_nothing_installed(&world);
    assert_has(
        &world.at("").in_terminal(&["plugin", "add", &file], "y\n"),
        "Added unruly",
    );
    world
        .repo("r")
        .sync()
        .ok()
        .says("[unruly:info]")
        .says("via local");
}

#[test]
fn add_and_remove_keep_the_config_as_the_user_wrote_it() {
    let (world, (file, _, digest)) = (World::new(), unruly());
    let written = "\u{feff}{\r\n  // mine\r\n  \"later\": 1,\r\n  \"providers\": [\r\n    { \"name\": \"local\", \"plugin\": \"local\" }, // first\r\n  ],\r\n}\r\n";
    let target = world.write("dotfiles/config.json", written);
    world
        .at("")
        .shell(
            "mkdir -p .config/codeindex-sync; ln -s ~/dotfiles/config.json .config/codeindex-sync/",
        )
        .ok();
    let add = [
        "plugin",
        "add",
        &file,
        "--yes",
        "--name",
        "mine",
        "--setting",
        "amount=3",
        "--projects",
        "~/workspace/a*",
    ];
    world
        .run(&[&add[..], &["--sha256", &digest.to_uppercase()]].concat())
        .ok()
        .says("only projects that match");
    assert_has(&world.read(&target), "\"amount\": 3");
    assert_snapshot!(world.run(&add), @"
    [stderr]
    ✘ a plugin named mine is installed already
      → run `codeindex-sync plugin update mine`, or choose another --name
    [exit 1]
    ");
    world.repo("a1").sync().ok().says("[mine:info]");
    world.repo("b1").sync().ok().omits("mine");
    let listed = world.run(&["plugin", "list", "--json"]).ok().json()["plugins"].take();
    let last = listed.as_array().unwrap().last().unwrap();
    assert_eq!(
        (&listed[0]["source"], &last["name"], &last["sha256"]),
        (&json!("built-in"), &json!("mine"), &json!(digest))
    );
    assert_eq!(
        world
            .run(&["plugin", "inspect", "mine", "--json"])
            .ok()
            .json()["exports"],
        json!(["search", "tools", "parts"])
    );
    assert_snapshot!(world.run(&["plugin", "remove", "local"]), @r#"
    [stderr]
    ✘ "local" is built in
      → it is installed, updated and removed with codeindex-sync itself
    [exit 1]
    "#);
    world.run(&["plugin", "remove", "mine"]).ok();
    assert_eq!(world.read(&target), written);
    assert_eq!(
        world
            .at("")
            .shell("find .local -name '*mine*' ! -path '*/locks/*' -o -name '*.wasm'")
            .ok()
            .stdout,
        ""
    );
}

#[test]
fn a_dot_in_projects_is_the_current_folder() {
    let world = World::new();
    let (here, other) = (world.repo("r [1]"), world.repo("other"));
    here.run(&["plugin", "add", &unruly().0, "--yes", "--projects", "."])
        .ok();
    here.sync().ok().says("via unruly");
    other.sync().ok().omits("unruly");
}

#[test]
fn what_is_no_provider_is_refused_with_its_kind_and_leaves_nothing() {
    let (world, (file, bytes, _)) = (World::new(), unruly());
    let add = |source: &str| world.run(&["plugin", "add", "--yes", source]).exits(1);
    let contents: [(&[u8], &str); 5] = [
        (b"\0asm\x01\0\0\0", "core WebAssembly module"),
        (b"<html>", "not a WebAssembly component"),
        (b"\0asm\x0d\0\x01\0", "another world"),
        (&bytes[..bytes.len() / 2], "truncated"),
        (b"", "not a WebAssembly component"),
    ];
    for (content, kind) in contents {
        add(world.write("bad.wasm", content).to_str().unwrap()).complains(kind);
    }
    std::fs::File::create(world.home.join("bad.wasm"))
        .unwrap()
        .set_len(129 << 20)
        .unwrap();
    add("bad.wasm").complains("at most 128 MiB");
    add("missing.wasm").complains("cannot open");
    add(&world.unruly_variant("@1.2.0", "@1.7.0"))
        .complains("newer WIT")
        .complains("upgrade codeindex-sync");
    add(&world.unruly_variant("@1.2.0", "@0.9.0")).complains("upgrade the plugin");
    for name in [
        "../../../escaping",
        "x] [forged:error]",
        "line\nbreak-inside",
    ] {
        add(&world.unruly_variant("unruly-guest-name", name)).complains("not a valid name");
    }
    assert_snapshot!(world.run(&["plugin", "add", "--yes", &file, "--name", "local"]), @r#"
    [stderr]
    ✘ "local" is the name of a built-in plugin
      → choose another --name
    [exit 1]
    "#);
    world
        .run(&["plugin", "add", "--yes", &file, "--sha256", "00"])
        .exits(1)
        .complains("digest is");
    assert_snapshot!(world.run(&["plugin", "add", "--yes", &file, "--projects", "["]), @"
    [stderr]
    ✘ projects[0]: error parsing glob '**/[': unclosed character class; missing ']'
      → correct that value
    [exit 1]
    ");
    assert_nothing_installed(&world);
}

#[test]
fn a_config_that_cannot_be_written_leaves_no_plugin() {
    let world = World::new();
    world
        .at("")
        .shell("mkdir -p .config/codeindex-sync; chmod 500 .config/codeindex-sync")
        .ok();
    Run::of(
        world
            .at("")
            .without_privilege()
            .args(["plugin", "add", "--yes", &unruly().0]),
    )
    .exits(1)
    .complains("cannot write");
    assert_nothing_installed(&world);
}

#[test]
fn an_update_that_asks_for_more_or_breaks_a_pin_needs_consent() {
    let (world, (file, ..)) = (World::new(), unruly());
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    assert_snapshot!(world.run(&["plugin", "update", "unruly"]), @"✔ unruly is up to date");
    world
        .run(&[
            "plugin",
            "update",
            "unruly",
            &world.unruly_variant("did ", "DID "),
        ])
        .ok()
        .says("Updated");
    repo.sync().ok().says("unruly is up to date");
    world.unruly_variant("index-version=1", "index-version=2");
    world.run(&["plugin", "update", "unruly"]).ok();
    repo.sync()
        .ok()
        .says("starting over: the plugin's index version changed");

    world.run(&["plugin", "revoke", "unruly", "checkout"]).ok();
    let greedy = world.unruly_variant("GRANTED_VARIABLE", "ANOTHER_VARIABLE");
    world
        .run(&["plugin", "update", "unruly"])
        .exits(1)
        .says("read the variable ANOTHER_VARIABLE")
        .complains("--yes");
    world
        .run(&[
            "plugin",
            "update",
            "unruly",
            "--yes",
            "--sha256",
            &sha256(&std::fs::read(greedy).unwrap()),
        ])
        .ok();
    let grants = world
        .run(&["plugin", "inspect", "unruly", "--json"])
        .ok()
        .json()["grants"]
        .take();
    assert_eq!(
        grants,
        json!(["data", "mcp", "host-in-setting:url", "env:ANOTHER_VARIABLE"])
    );
    world
        .run(&["plugin", "grant", "unruly", "env:GRANTED_VARIABLE"])
        .ok();
    world
        .run(&["plugin", "update", "unruly", &file])
        .exits(1)
        .says("pinned");
}

#[test]
fn a_denial_names_the_command_that_allows_it() {
    let world = World::new();
    world.add_unruly(json!({}));
    let repo = world.repo("r");
    world.run(&["plugin", "revoke", "unruly", "checkout"]).ok();
    assert_snapshot!(world.run(&["plugin", "revoke", "unruly", "checkout"]), @"
    [stderr]
    ✘ unruly has no grant checkout
      → see: codeindex-sync plugin inspect unruly
    [exit 1]
    ");
    assert_snapshot!(world.run(&["plugin", "grant", "unruly", "everything"]), @r#"
    [stderr]
    error: invalid value 'everything' for '<GRANT>...': "everything" is not a grant; write checkout, data, exact-search, mcp, host:HOST[:PORT], host-in-setting:NAME, host-in-variable:NAME[:PORT] or env:NAME

    For more information, try '--help'.
    [exit 1]
    "#);
    repo.sync()
        .exits(1)
        .says("may not read the project's files; allow it with: codeindex-sync plugin grant unruly checkout");
    repo.run(&["doctor"])
        .exits(1)
        .says("→ run: codeindex-sync plugin grant unruly checkout");
    world.run(&["plugin", "grant", "unruly", "checkout"]).ok();
    repo.sync().ok();
}

#[test]
fn a_stored_component_that_was_altered_is_not_compiled() {
    let (world, (.., digest)) = (World::new(), unruly());
    world.add_unruly(json!({}));
    std::fs::copy(
        world.unruly_variant("did ", "DID "),
        world.state().join(format!("plugins/{digest}.wasm")),
    )
    .unwrap();
    let repo = world.repo("r");
    let sync = || {
        Run::of(
            repo.command(PROGRAM)
                .args(["sync", "--provider", "unruly"])
                .env_remove("CODEINDEX_SYNC_CACHE"),
        )
    };
    sync().exits(1).says("no longer has the SHA-256 digest");
    world.run(&["plugin", "update", "unruly"]).ok();
    sync().ok();
}

#[test]
fn add_downloads_from_loopback_and_follows_no_redirect_to_an_unsafe_scheme() {
    let (world, (_, bytes, _)) = (World::new(), unruly());
    let server = Http::serve(move |request| match &*request.path {
        "/p.wasm" => (200, bytes.clone()),
        "/latest" => (302, "/p.wasm".into()),
        "/unsafe" => (302, "http://plugins.invalid/p.wasm".into()),
        _ => (404, Vec::new()),
    });
    let add = |url: &str| world.run(&["plugin", "add", "--yes", url]);
    assert_snapshot!(add("http://plugins.invalid/p.wasm"), @"
    [stderr]
    ✘ cannot fetch http://plugins.invalid/p.wasm: http is not safe for code: anyone on the way could change it
      → use https; http works on loopback only
    [exit 1]
    ");
    assert_snapshot!(add(&format!("{}/unsafe", server.url())), @"
    [stderr]
    ✘ cannot fetch http://127.0.0.1:$PORT/unsafe: http is not safe for code: anyone on the way could change it
      → use https; http works on loopback only
    [exit 1]
    ");
    assert_snapshot!(add(&format!("{}/missing", server.url())), @"
    [stderr]
    ✘ cannot fetch http://127.0.0.1:$PORT/missing: http://127.0.0.1:$PORT/missing answered 404 Not Found
      → check the address, and what the server accepts
    [exit 1]
    ");
    add(&format!("http://me:hunter2@{}/latest", server.address))
        .ok()
        .omits("hunter2");
    world
        .run(&["plugin", "list", "--json"])
        .ok()
        .says("/latest")
        .omits("hunter2");
}

#[test]
#[ignore = "needs docker-registry and curl"]
fn add_pulls_from_a_real_registry() {
    let (world, (file, bytes, digest)) = (World::new(), unruly());
    let registry = Service::start(|port| {
        let storage = json!({"filesystem": {"rootdirectory": world.home.join("registry")}});
        let config = json!({"version": "0.1", "storage": storage, "http": {"addr": format!("127.0.0.1:{port}")}});
        let mut command = world.command("docker-registry", &world.home);
        command
            .arg("serve")
            .arg(world.write("registry.yml", config.to_string()));
        command
    });
    let (api, config) = (
        format!("http://{}/v2/acme/unruly", registry.address),
        r#"{"architecture":"wasm","os":"wasip2"}"#,
    );
    for (path, digest) in [
        (file.into(), digest.clone()),
        (world.write("blob", config), sha256(config.as_bytes())),
    ] {
        let upload =
            format!("curl -sf -X POST -o /dev/null -w '%header{{location}}' {api}/blobs/uploads/");
        world
            .at("")
            .shell(&format!(
                "curl -sf -T '{}' \"$({upload})&digest=sha256:{digest}\"",
                path.display()
            ))
            .ok();
    }
    let kind = "application/vnd.oci.image.manifest.v1+json";
    for (tag, layer) in [
        ("v1", "application/wasm"),
        ("image", "application/vnd.oci.image.layer.v1.tar"),
    ] {
        let manifest = json!({
            "schemaVersion": 2, "mediaType": kind,
            "config": {"mediaType": "application/vnd.wasm.config.v0+json", "size": config.len(), "digest": format!("sha256:{}", sha256(config.as_bytes()))},
            "layers": [{"mediaType": layer, "size": bytes.len(), "digest": format!("sha256:{digest}")}],
        });
        world.write("manifest", manifest.to_string());
        world
            .at("")
            .shell(&format!(
                "curl -sf -T manifest -H 'content-type: {kind}' {api}/manifests/{tag}"
            ))
            .ok();
    }
    let add = |tag: &str| {
        world.run(&[
            "plugin",
            "add",
            "--yes",
            &format!("oci://{}/acme/unruly:{tag}", registry.address),
        ])
    };
    add("missing").exits(1).complains("cannot fetch");
    add("image").exits(1).complains("no application/wasm layer");
    add("v1").ok().says(&digest);
    world.repo("r").sync().ok().says("[unruly:info]");
}
