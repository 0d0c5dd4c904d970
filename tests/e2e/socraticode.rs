//! The real SocratiCode, against stand-ins for Qdrant and Ollama.

use crate::support::*;

fn use_services(world: &World, qdrant: &str, ollama: &str) {
    let _ = std::fs::remove_file(world.config_file());
    let env = json!({"QDRANT_MODE": "external", "QDRANT_URL": qdrant, "OLLAMA_MODE": "external", "OLLAMA_URL": ollama});
    world.use_preset("socraticode", env);
}

/// Where the preset's `npx -y socraticode` starts the pinned version.
fn pinned() -> World {
    let mut world = World::with(&["socraticode"]);
    world.script("bin/npx", "shift; exec \"$@\"");
    world.path.push(world.home.join("bin"));
    world
}

#[test]
#[ignore = "needs socraticode"]
fn from_init_to_cleanup() {
    let (world, qdrant, ollama) = (pinned(), Qdrant::start(), ollama());
    use_services(&world, &qdrant.http.url(), &ollama.url());
    let repo = world.repo("shop");
    repo.run(&["claim"]).ok();
    repo.sync().ok().says("[socraticode:stderr] ");
    repo.commit(
        "billing.py",
        "def refund_invoice(invoice):\n    return -invoice\n",
    );
    repo.sync().ok();
    repo.search(&["--provider", "socraticode", "refunds"])
        .ok()
        .says("def refund_invoice");
    repo.run(&["sync", "--full"]).ok().says("[ok]");
    let listed = world.run(&["list", "--all", "--json"]).ok().json()["projects"][0].take();
    assert_eq!(
        (&listed["path"], &listed["collection"]),
        (&json!(repo.path()), &json!("codebase_shop"))
    );
    repo.doctor().says("socraticode: reachable");
    repo.shares_its_backend_with_serve("socraticode");

    repo.run(&["verify", "."]).ok();
    qdrant
        .collections()
        .get_mut("codebase_shop")
        .unwrap()
        .retain(|_, chunk| chunk["relativePath"] != "billing.py");
    repo.run(&["verify", "."]).exits(1).says("billing.py");
    repo.run(&["verify", ".", "--repair"]).ok();
    repo.sync().ok();
    assert!(
        qdrant.collections()["codebase_shop"]
            .values()
            .any(|chunk| chunk["relativePath"] == "billing.py")
    );

    let renamed = repo.dir.with_file_name("renamed");
    std::fs::rename(&repo.dir, &renamed).unwrap();
    world
        .run(&["cleanup", "--apply"])
        .ok()
        .says("renamed uses the same index");
    world
        .run(&["remove", repo.path()])
        .exits(1)
        .complains("renamed uses the same index");
    std::fs::remove_dir_all(renamed).unwrap();
    world
        .run(&["cleanup", "--apply"])
        .ok()
        .says("removed the index");
    assert!(!qdrant.collections().contains_key("codebase_shop"));
}

#[test]
#[ignore = "needs socraticode"]
fn with_a_service_down_the_log_and_doctor_say_which() {
    let (world, qdrant, ollama, down) = (
        pinned(),
        Qdrant::start(),
        ollama(),
        Http::serve(|_| (503, "")),
    );
    let repo = world.repo("shop");
    repo.write(".socraticode.json", r#"{"projectId": "shop"}"#);
    for (qdrant, ollama, name) in [
        (down.url(), ollama.url(), "Qdrant"),
        (qdrant.http.url(), down.url(), "Ollama"),
    ] {
        use_services(&world, &qdrant, &ollama);
        for args in [&["sync"][..], &["sync", "--full"]] {
            assert_has(repo.run(args).exits(1).tagged("give-up")[0], name);
        }
        let doctor = repo.doctor().exits(1).stdout;
        assert_has(
            doctor
                .lines()
                .find(|line| line.starts_with("✘ socraticode: "))
                .expect(&doctor),
            name,
        );
    }
}

#[test]
fn claim_writes_no_id_that_the_server_would_refuse() {
    let world = World::new();
    let fake = Fake::new(
        &world,
        "fake",
        json!({"codebase_list_projects": [[{"reply": "No projects"}]]}),
    );
    let mut entry = world.use_preset("socraticode", json!({}));
    // As 1.0.0 wrote it.
    entry.as_object_mut().unwrap().remove("idPattern");
    world.configure(json!({"providers": [merged(entry, json!({"command": Fake::program(), "args": [fake.dir]}))]}));
    let repo = world.repo("next.js");
    assert_snapshot!(repo.run(&["claim"]), @r#"
    [stderr]
    ✘ socraticode takes only ids that match [a-zA-Z0-9_-]+, and "next.js" does not
      → choose a matching id with --id
    [exit 1]
    "#);
    repo.run(&["claim", "--id", "next js"]).exits(1);
    repo.run(&["claim", "--id", "next-js"]).ok();
    assert_eq!(
        world.read(repo.dir.join(".socraticode.json")),
        "{\"projectId\":\"next-js\"}\n"
    );
}
