//! Every MCP revision, and what the client does besides calling tools.

use crate::support::*;

const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";

fn refusing_initialize() -> Value {
    let refusal =
        json!({"code": -32022, "message": "Unsupported", "data": {"supported": ["2026-07-28"]}});
    json!({"initialize": [[{"rpcError": refusal}]], "update": [[{"log": {"level": "debug", "data": "asked for"}}, {"reply": "Updated: 1"}]]})
}

#[test]
fn a_server_may_answer_with_any_older_revision() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let world = World::new();
        let fake = world.serve(
            json!({"initialize": [[{"result": {"protocolVersion": revision}}]]}),
            json!({"logLevel": "warning"}),
        );
        world.repo("r").sync().ok();
        assert_eq!(
            fake.seen("logging/setLevel")[0]["params"]["level"],
            "warning"
        );
    }
}

#[test]
fn a_refused_handshake_is_remembered_until_it_is_needed_again() {
    let world = World::new();
    let fake = world.serve(refusing_initialize(), json!({}));
    let repo = world.repo("r");
    for file in ["b", "c"] {
        repo.commit(file, "");
        repo.sync().ok().says("[fake:debug] asked for");
    }
    let meta = fake.seen("update")[1]["params"]["_meta"].clone();
    assert_eq!(
        (
            &meta["io.modelcontextprotocol/protocolVersion"],
            &meta[LOG_LEVEL]
        ),
        (&json!("2026-07-28"), &json!("debug"))
    );
    assert_eq!(fake.seen("initialize").len(), 1);
    let uninitialised = json!([{"rpcError": {"code": -32602, "message": "not initialised"}}]);
    fake.rescript(json!({"update": [[], [], uninitialised, [{"reply": "Updated: 1"}]]}));
    repo.commit("d", "");
    repo.sync().ok();
    assert_eq!(fake.seen("initialize").len(), 2);
}

#[test]
fn the_revision_and_the_level_can_be_set() {
    let world = World::new();
    let fake = world.serve(
        json!({}),
        json!({"protocolVersion": "2026-07-28", "logLevel": "error"}),
    );
    world.repo("r").sync().ok();
    assert_eq!(
        (
            fake.seen("initialize").len(),
            &fake.seen("update")[0]["params"]["_meta"][LOG_LEVEL]
        ),
        (0, &json!("error"))
    );
}

#[test]
fn input_required_is_never_success() {
    let asking = |method: &str| json!([{"result": {"resultType": "input_required", "requestState": "s", "inputRequests": {"k": {"method": method}}}}]);
    let world = World::new();
    let turns =
        json!([asking("roots/list"), [{"reply": "Updated: 1"}], asking("elicitation/create")]);
    let fake = world.serve(
        merged(refusing_initialize(), json!({"update": turns})),
        json!({}),
    );
    let repo = world.repo("r");
    repo.sync().ok();
    let again = fake.seen("update")[1]["params"].clone();
    assert_eq!(
        (
            &again["requestState"],
            &again["inputResponses"]["k"]["roots"][0]["name"]
        ),
        (&json!("s"), &json!("r"))
    );
    repo.commit("b", "");
    assert_snapshot!(repo.sync(), @r#"
    $TIME [start] $HOME/workspace/r via fake (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: the server rejected update: the server answered input_required for "elicitation/create", but only roots/list is supported (via fake)
    [exit 1]
    "#);
}

#[test]
fn roots_are_the_project_and_batches_are_accepted() {
    let world = World::new();
    let batch = r#"[{"method":"notifications/message","params":{"data":"batched"}},{"id":$ID,"result":{"content":[]}}]"#;
    let fake = world.serve(
        json!({"update": [[{"ask": "roots/list"}, {"raw": batch}]]}),
        json!({}),
    );
    let repo = world.repo("a b");
    assert_snapshot!(repo.sync(), @"
    $TIME [start] $HOME/workspace/a b via fake (attempt 1/1)
    $TIME [fake:info] batched
    $TIME [ok] $HOME/workspace/a b — done (via fake)
    ");
    assert_eq!(
        fake.seen("answer")[0]["result"]["roots"][0]["uri"],
        format!("file://{}", repo.path().replace(' ', "%20"))
    );
}

#[test]
fn a_timeout_cancels_the_call() {
    let world = World::new();
    let fake = world.serve(json!({"update": [[]]}), json!({"timeoutMs": 5000}));
    world.repo("r").sync().exits(1).says("timed out");
    assert_eq!(
        fake.seen("notifications/cancelled")[0]["params"]["requestId"],
        fake.seen("update")[0]["id"]
    );
}

#[test]
fn without_a_handshake_the_first_request_waits_for_the_server_to_start() {
    let world = World::new();
    let refusal = json!([[{"rpcError": {"code": -32601, "message": "Method not found"}}]]);
    // Longer than a server that has started gets for its list of tools.
    let start = json!([[], [{"shell": "sleep 6"}]]);
    let fake = Fake::new(
        &world,
        "fake",
        json!({"start": start, "initialize": refusal, "tools/list": [[{"result": {"tools": [{"name": "reindex"}]}}]]}),
    );
    for _ in 0..2 {
        world
            .run(&[
                "providers",
                "probe",
                Fake::program().to_str().unwrap(),
                fake.dir.to_str().unwrap(),
            ])
            .ok()
            .says("reindex");
    }
    assert_eq!(fake.seen("initialize").len(), 1);
}
