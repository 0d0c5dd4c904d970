//! `verify`, for `local` and against a stand-in for Qdrant.

use crate::support::*;

/// The first 32 hex digits of the SHA-256 of `t_codebase_shop`, hyphenated.
fn metadata_id() -> String {
    let hex = hex::encode(<sha2::Sha256 as sha2::Digest>::digest("t_codebase_shop"));
    format!(
        "{}-{}-{}-{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..32]
    )
}

fn shop<'a>(world: &'a World, qdrant: &Qdrant, status: &str) -> Repo<'a> {
    let env = json!({"QDRANT_URL": format!(" {}/ ", qdrant.http.url()), "QDRANT_API_KEY": "sesame", "QDRANT_COLLECTION_PREFIX": "t_"});
    world.serve(
        json!({}),
        json!({"env": env, "detectFiles": [".marker.json"]}),
    );
    let repo = world.repo("shop");
    repo.write("blank.txt", " \n");
    repo.write("lost.txt", "lost");
    repo.commit(".marker.json", r#"{"projectId": "shop"}"#);
    world.write("workspace/outside", "");
    let hashes =
        json!({"a.txt": "1", "blank.txt": "2", "lost.txt": "3", "../outside": "4"}).to_string();
    let metadata = json!({
        "collectionName": "t_codebase_shop", "projectPath": "/moved/shop", "indexingStatus": status, "filesIndexed": 4,
        "lastIndexedAt": "2026-01-31T09:15:02Z", "fileHashes": hashes,
    });
    let chunk = |number: u32| {
        (
            format!("{number:04}"),
            json!({"relativePath": if number == 1200 { "old.txt" } else { "a.txt" }}),
        )
    };
    qdrant
        .collections()
        .insert("t_codebase_shop".into(), (0..1201).map(chunk).collect());
    qdrant.collections().insert(
        "t_socraticode_metadata".into(),
        [(metadata_id(), metadata)].into(),
    );
    repo
}

#[test]
fn stranded_files_are_found_repaired_and_then_synced() {
    let (world, qdrant) = (World::new(), Qdrant::start());
    let repo = shop(&world, &qdrant, "completed");
    repo.sync().ok();
    let report = json!({
        "collection": "t_codebase_shop", "projectPath": "/moved/shop", "indexingStatus": "completed", "health": "green",
        "lastIndexedAt": "2026-01-31T09:15:02Z", "points": 1201, "claimed": 4, "present": 2, "pages": 2,
        "stranded": ["../outside", "lost.txt"], "blank": ["blank.txt"], "orphaned": ["old.txt"],
    });
    let expected = json!({"endpoint": qdrant.http.url(), "trackedFiles": 4, "reports": [report]});
    assert_eq!(
        repo.run(&["verify", ".", "--json"]).exits(1).json(),
        expected
    );
    assert_snapshot!(repo.run(&["verify", "."]), @"
    Indexes in http://127.0.0.1:$PORT
    ✘ t_codebase_shop (/moved/shop): 4 files claimed, 2 present
    ▲ It was indexed from /moved/shop, not from $HOME/workspace/shop
      2 stranded: missing from the index, or out of date
        ../outside
        lost.txt
      1 blank: nothing to index
        blank.txt
      1 orphaned: in the index, but not claimed
        old.txt
      → run: codeindex-sync verify --repair $HOME/workspace/shop
    [exit 1]
    ");
    assert_eq!(
        world.run(&["verify", "--json"]).exits(1).json()["reports"][0]["blank"],
        json!([])
    );
    world.run(&["verify", "--repair"]).exits(1);

    let repair = repo.run(&["verify", ".", "--repair", "--json"]).ok().json()["repair"].take();
    assert_eq!(
        repair,
        json!({"removed": ["../outside", "lost.txt"], "remaining": 2, "collided": false})
    );
    let metadata = qdrant.collections()["t_socraticode_metadata"][&metadata_id()].clone();
    assert_eq!(
        (&metadata["fileHashes"], &metadata["filesIndexed"]),
        (&json!(r#"{"a.txt":"1","blank.txt":"2"}"#), &json!(2))
    );
    repo.run(&["verify", "."]).ok();
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/shop via fake (attempt 1/1)
    $TIME [ok] $HOME/workspace/shop — Updated: 1 (via fake)
    ");
    assert!(
        qdrant
            .http
            .seen()
            .iter()
            .all(|request| request.api_key.as_deref() == Some("sesame"))
    );
}

#[test]
fn a_repair_waits_for_indexing_and_what_is_missing_is_not_called_sound() {
    let (world, qdrant) = (World::new(), Qdrant::start());
    let repo = shop(&world, &qdrant, "in-progress");
    assert_eq!(
        repo.run(&["verify", ".", "--repair", "--json"])
            .exits(1)
            .json()["repair"],
        json!({"skipped": "indexing in progress"})
    );
    for (collection, missing) in [
        ("t_socraticode_metadata", "metadata"),
        ("t_codebase_shop", "collection"),
    ] {
        qdrant.collections().remove(collection);
        assert_eq!(
            repo.run(&["verify", ".", "--json"]).exits(1).json()["reports"][0]["missing"],
            missing
        );
    }
    assert_eq!(
        world.run(&["verify", "--json"]).ok().json()["reports"],
        json!([])
    );
    repo.sync().ok();
    assert_snapshot!(world.run(&["verify"]), @"
    Indexes in http://127.0.0.1:$PORT
    • There are none
    [stderr]
    ✘ fake has synced projects, but http://127.0.0.1:$PORT has no index of them to verify
      → check that the provider keeps its indexes there; `codeindex-sync sync --full` rebuilds a project's index
    [exit 1]
    ");
}

#[test]
fn a_repair_is_refused_while_a_job_holds_the_index() {
    let (world, qdrant) = (World::new(), Qdrant::start());
    let repo = shop(&world, &qdrant, "completed");
    repo.sync().ok();
    let mut held_locks = Vec::new();
    for entry in world.state().join("locks").read_dir().unwrap() {
        let entry = entry.unwrap();
        if entry.file_name().to_str().unwrap().starts_with("shop-") {
            let lock = std::fs::File::open(entry.path()).unwrap();
            lock.lock().unwrap();
            held_locks.push(lock);
        }
    }
    assert_snapshot!(repo.run(&["verify", ".", "--repair"]), @"
    [stderr]
    ✘ a worker holds the lock on this index
      → try again when it is done
    [exit 1]
    ");
}

#[test]
fn each_way_that_qdrant_fails_is_named() {
    let world = World::new();
    let verify = |env: Value| {
        world.serve(json!({}), json!({"env": env}));
        world.run(&["verify", "--json"]).exits(1)
    };
    assert_snapshot!(verify(json!({})), @"
    [stderr]
    ✘ cannot verify fake: an MCP provider is verified by reading SocratiCode's data in Qdrant; set QDRANT_URL in the provider's env
    [exit 1]
    ");
    let forbidding = Http::serve(|_| (403, "bad key sesame"));
    let output = verify(json!({"QDRANT_URL": forbidding.url(), "QDRANT_COLLECTION_PREFIX": "a/"}));
    assert_snapshot!(output, @r#"
    [stderr]
    ✘ cannot verify fake: QDRANT_COLLECTION_PREFIX is "a/"; it may hold only letters, digits, _ and -
    [exit 1]
    "#);
    let refused = verify(json!({"QDRANT_URL": forbidding.url(), "QDRANT_API_KEY": "sesame"}));
    assert_lacks(
        &refused
            .complains("POST /collections/socraticode_metadata/points/scroll: 403 bad key")
            .stderr,
        "sesame",
    );
    let dashboard = Http::serve(|_| (404, "<html>"));
    assert_snapshot!(verify(json!({"QDRANT_URL": dashboard.url()})), @"
    [stderr]
    ✘ cannot verify fake: POST /collections/socraticode_metadata/points/scroll: 404 from http://127.0.0.1:$PORT, which does not answer like Qdrant's API; correct QDRANT_URL
    [exit 1]
    ");
    let looping = Http::serve(|_| (200, r#"{"result": {"points": [], "next_page_offset": 7}}"#));
    assert_snapshot!(verify(json!({"QDRANT_URL": looping.url()})), @"
    [stderr]
    ✘ cannot verify fake: Qdrant repeated the cursor 7 while scrolling socraticode_metadata
    [exit 1]
    ");

    let plain = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", plain.local_addr().unwrap());
    std::thread::spawn(move || plain.accept().map(drop));
    verify(json!({"QDRANT_URL": url})).complains(&format!("cannot reach Qdrant at {url}"));
}

#[test]
fn local_is_checked_against_the_checkout() {
    let world = World::new();
    let repo = world.repo("r");
    repo.commit("gone", "");
    repo.sync().ok();
    assert_snapshot!(world.run(&["verify"]), @"
    Indexes in the provider's data folder
    ✔ local ($HOME/workspace/r): 2 files claimed, 2 present
    ");
    repo.shell("rm gone; echo edit > a.txt; touch new").ok();
    let report = repo.run(&["verify", ".", "--json"]).exits(1).json()["reports"][0].take();
    assert_eq!(
        (&report["stranded"], &report["orphaned"]),
        (&json!(["a.txt", "new"]), &json!(["gone"]))
    );
    assert_snapshot!(repo.run(&["verify", ".", "--repair"]), @"
    Indexes in the provider's data folder
    ✘ local ($HOME/workspace/r): 2 files claimed, 2 present
      2 stranded: missing from the index, or out of date
        a.txt
        new
      1 orphaned: in the index, but not claimed
        gone
    ✔ Repaired 3 files; after `codeindex-sync sync` the index is whole
    ");
    repo.run(&["verify", "."]).ok().omits("orphaned");
    world
        .at(world.state())
        .shell("for segment in indexes/*/data/*.segment; do echo > $segment; done")
        .ok();
    assert_snapshot!(repo.run(&["verify", "."]), @"
    [stderr]
    ✘ $HOME/workspace/r: the index is damaged: cannot read a segment: failed to fill whole buffer
      → run: codeindex-sync verify --repair $HOME/workspace/r
    [exit 1]
    ");
    repo.run(&["verify", ".", "--repair"]).ok();
    repo.run(&["verify", "."]).ok();
}

#[test]
fn the_project_is_found_as_socraticode_finds_it() {
    let (world, qdrant) = (World::new(), Qdrant::start());
    let repo = shop(&world, &qdrant, "completed");
    repo.write(".marker.json", r#"{"projectId": " shop "}"#);
    assert_snapshot!(repo.run(&["verify", "."]), @"
    Indexes in http://127.0.0.1:$PORT
    ✘ t_codebase_shop (/moved/shop): 4 files claimed, 2 present
    ▲ It was indexed from /moved/shop, not from $HOME/workspace/shop
      2 stranded: missing from the index, or out of date
        ../outside
        lost.txt
      1 blank: nothing to index
        blank.txt
      1 orphaned: in the index, but not claimed
        old.txt
      → run: codeindex-sync verify --repair $HOME/workspace/shop
    [exit 1]
    ");
    repo.write(".marker.json", "\u{feff}{\"projectId\": \"shop\"}");
    assert_snapshot!(repo.run(&["verify", "."]), @"
    [stderr]
    ✘ cannot verify fake: the marker file starts with a byte-order mark, so SocratiCode ignores it; save the file without the mark
    [exit 1]
    ");
    repo.write(".marker.json", r#"{"projectId": "other"}"#);
    let output = Run::of(
        repo.command(PROGRAM)
            .args(["verify", "."])
            .env("SOCRATICODE_PROJECT_ID", "shop"),
    );
    assert_snapshot!(output, @"
    Indexes in http://127.0.0.1:$PORT
    ✘ t_codebase_shop (/moved/shop): 4 files claimed, 2 present
    ▲ It was indexed from /moved/shop, not from $HOME/workspace/shop
      2 stranded: missing from the index, or out of date
        ../outside
        lost.txt
      1 blank: nothing to index
        blank.txt
      1 orphaned: in the index, but not claimed
        old.txt
      → run: codeindex-sync verify --repair $HOME/workspace/shop
    [exit 1]
    ");
}

#[test]
fn a_url_without_a_port_means_qdrants_and_pages_shrink_to_its_limit() {
    let world = World::new();
    world.serve(
        json!({}),
        json!({"env": {"QDRANT_URL": "http://qdrant.invalid"}}),
    );
    // As a proxy, it sees the port that was asked for without having to own it.
    let strict =
        Http::serve(
            |request| match request.body.parse::<Value>().unwrap()["limit"].as_u64() {
                Some(101..) => (
                    400,
                    r#"{"status": {"error": "Bad request: Limit exceeded"}}"#,
                ),
                _ => (
                    200,
                    r#"{"result": {"points": [], "next_page_offset": null}}"#,
                ),
            },
        );
    Run::of(
        world
            .command(PROGRAM, &world.home)
            .arg("verify")
            .env("http_proxy", strict.url()),
    )
    .ok();
    assert_has(
        &strict.seen()[0].path,
        "http://qdrant.invalid:6333/collections/",
    );
}
