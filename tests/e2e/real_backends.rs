//! Real indexers, and servers written with the official SDKs.

use crate::support::*;

#[test]
#[ignore = "needs code-review-graph and mcp-1"]
fn code_review_graph_from_a_0_5_entry() {
    let mut world = World::new();
    world.path.push(tool("code-review-graph"));
    let entry = json!({
        "name": "graph", "command": "code-review-graph", "args": ["serve"], "env": {"FASTMCP_CHECK_FOR_UPDATES": "off"},
        "tools": {"update": "build_or_update_graph_tool"}, "repoArg": "repo_root",
    });
    world.configure(json!({"providers": [entry]}));
    let repo = world.repo("shop");
    repo.commit("cart.py", "def add_item(cart):\n    return cart\n");
    repo.sync().ok();
    repo.commit(
        "billing.py",
        "def refund_invoice(invoice):\n    return -invoice\n",
    );
    repo.sync().ok().says("[graph:stderr] ").says("[ok]");
    assert_has(&world.log(), "[graph:stderr] ");
    let query = json!({"repo_root": repo.path(), "query": "refund_invoice"});
    assert_has(
        &Client::start(&repo, &entry).text("semantic_search_nodes_tool", query),
        "billing.py",
    );
    repo.sync().ok().says("[unchanged]");
}

#[test]
#[ignore = "needs mcp-1 and mcp-2"]
fn servers_written_with_the_python_sdk_are_heard() {
    for sdk in ["mcp-1", "mcp-2"] {
        let world = World::new();
        let (python, server) = (tool(sdk).join("python"), source("tests/real/sdk_server.py"));
        let entry = json!({"name": "sdk", "command": python, "args": [server], "tools": {"update": "update"}, "stderr": false});
        world.configure(json!({"providers": [entry]}));
        let repo = world.repo("r");
        let scanning = format!("[sdk:info] scanning {}", repo.path());
        let expected = [
            "[sdk:debug] looking",
            &scanning,
            "[sdk:warn] two | lines",
            "[sdk:error] one file failed",
        ];
        assert_eq!(repo.sync().ok().tagged("sdk:"), expected, "{sdk}");
    }
}

/// Applies the preset, and syncs before and after a commit that adds `refund_invoice`.
fn synced<'a>(
    world: &'a World,
    preset: &str,
    env: Value,
    between: impl FnOnce(&Repo, &Value),
) -> (Repo<'a>, Value) {
    let entry = world.use_preset(preset, env);
    assert_eq!(entry["name"], preset);
    let repo = world.repo("shop");
    repo.commit("cart.py", "def add_item(cart):\n    return cart\n");
    between(&repo, &entry);
    repo.sync().ok().says("[ok]");
    repo.commit(
        "billing.py",
        "def refund_invoice(invoice):\n    return -invoice\n",
    );
    repo.sync().ok().says("[ok]");
    repo.sync().ok().says("[unchanged]");
    (repo, entry)
}

/// What every preset must do besides.
fn searches_and_is_healthy(repo: &Repo, preset: &str) {
    assert_eq!(
        repo.search(&["--provider", preset, "refund_invoice"])
            .ok()
            .says("billing.py")
            .stderr,
        ""
    );
    repo.doctor()
        .says(&format!("✔ {preset}: reachable"))
        .omits("does not list");
    repo.run(&["sync", "--full"]).ok().says("[ok]");
    repo.shares_its_backend_with_serve(preset);
}

/// For a backend that keeps its index in the checkout.
fn is_rebuilt_after_git_clean(repo: &Repo, preset: &str) {
    repo.git(&["clean", "-fdx"]);
    repo.sync().ok().says("[ok]");
    repo.search(&["--cached", "--provider", preset, "refund_invoice"])
        .ok()
        .says("billing.py");
}

#[test]
#[ignore = "needs code-review-graph and mcp-1"]
fn preset_code_review_graph() {
    let world = World::with(&["code-review-graph"]);
    let (repo, entry) = synced(&world, "code-review-graph", json!({}), |_, _| {});
    let query = json!({"repo_root": repo.path(), "query": "refund_invoice"});
    assert_has(
        &Client::start(&repo, &entry).text("semantic_search_nodes_tool", query),
        "billing.py",
    );
    searches_and_is_healthy(&repo, "code-review-graph");
    repo.run(&["list"]).ok().says("indexed, 3 files");
    is_rebuilt_after_git_clean(&repo, "code-review-graph");
    repo.write("new.py", "def untracked_function():\n    pass\n");
    repo.search(&["--provider", "code-review-graph", "untracked_function"])
        .complains("new.py");
}

#[test]
#[ignore = "needs jcodemunch and mcp-1"]
fn preset_jcodemunch() {
    let world = World::with(&["jcodemunch"]);
    let (repo, entry) = synced(&world, "jcodemunch", json!({}), |repo, _| {
        drop(repo.run(&["list"]).ok().says("not indexed"))
    });
    let query = json!({"repo": repo.path(), "query": "refund_invoice"});
    assert_has(
        &Client::start(&repo, &entry).text("search_symbols", query),
        "billing.py",
    );
    searches_and_is_healthy(&repo, "jcodemunch");
    repo.search(&["--provider", "jcodemunch", "zzz"]).exits(1);
    world.run(&["list", "--all"]).ok().says(repo.path());
    repo.run(&["remove"]).ok().omits("unverified");
}

#[test]
#[ignore = "needs code-index-mcp and mcp-1"]
fn preset_code_index_mcp() {
    let world = World::with(&["code-index-mcp"]);
    // It answers from the index only in a process that has built one.
    let mut reader = None;
    let (repo, _) = synced(&world, "code-index-mcp", json!({}), |repo, entry| {
        let reader = reader.insert(Client::start(repo, entry));
        reader.call("set_project_path", json!({"path": repo.path()}));
        reader.call("build_deep_index", json!({}));
    });
    let symbol = json!({"file_path": "billing.py", "symbol_name": "refund_invoice"});
    assert_has(
        &reader.unwrap().text("get_symbol_body", symbol),
        "return -invoice",
    );
    searches_and_is_healthy(&repo, "code-index-mcp");
}

#[test]
#[ignore = "needs fastgraph and mcp-1"]
fn preset_fastgraph() {
    let world = World::with(&["fastgraph"]);
    let (repo, entry) = synced(&world, "fastgraph", json!({}), |_, _| {});
    // Its searches refresh the index, so the proof is that nothing is left to parse.
    let again: Value = Client::start(&repo, &entry)
        .text("reindex", json!({"root": repo.path()}))
        .parse()
        .unwrap();
    assert_eq!((&again["parsed"], &again["files"]), (&json!(0), &json!(2)));
    searches_and_is_healthy(&repo, "fastgraph");
    is_rebuilt_after_git_clean(&repo, "fastgraph");
}

#[test]
#[ignore = "needs codegraph"]
fn preset_codegraph() {
    let world = World::with(&["codegraph"]);
    let offline = "CODEGRAPH_TELEMETRY=0 CODEGRAPH_NO_UPDATE_CHECK=1 CODEGRAPH_NO_DOWNLOAD=1 CODEGRAPH_NO_DAEMON=1 codegraph";
    let (repo, _) = synced(&world, "codegraph", json!({}), |repo, _| {
        repo.sync().exits(1).says("codegraph init");
        repo.shell(&format!(
            "{offline} init .; echo .codegraph > .git/info/exclude"
        ))
        .ok();
    });
    repo.shell(&format!("{offline} query refund_invoice"))
        .ok()
        .says("billing.py");
    searches_and_is_healthy(&repo, "codegraph");
    repo.git(&["clean", "-fdx"]);
    repo.sync().exits(1).says("codegraph init");
}

#[test]
#[ignore = "needs claude-context, milvus and mcp-1"]
fn preset_claude_context() {
    let (world, ollama) = (World::with(&["claude-context", "milvus"]), ollama());
    let milvus = Service::start(|port| {
        let mut command = world.command("milvus-lite", &world.home);
        command.args([
            "server",
            "--data-dir",
            "milvus",
            "--host",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ]);
        command
    });
    let env = json!({
        "MILVUS_ADDRESS": milvus.address, "EMBEDDING_PROVIDER": "Ollama", "OLLAMA_HOST": ollama.url(),
        "OLLAMA_MODEL": "nomic-embed-text", "HYBRID_MODE": "false",
    });
    let (repo, _) = synced(&world, "claude-context", env, |_, _| {});
    repo.search(&["--provider", "claude-context", "refunds"])
        .ok()
        .says("def refund_invoice");
    repo.run(&["list"]).ok().says("claude-context: indexed");
    repo.run(&["remove"]).ok();
}

#[test]
#[ignore = "needs everything"]
fn server_everything_is_probed_and_heard() {
    let world = World::with(&["everything"]);
    world
        .run(&["providers", "probe", "--", "mcp-server-everything", "stdio"])
        .ok()
        .says("2025-11-25")
        .says("message: string, required");
    let steps = json!([{"tool": "toggle-simulated-logging"}, {"tool": "trigger-long-running-operation", "arguments": {"duration": 1, "steps": 2}}]);
    let entry = json!({"name": "all", "command": "mcp-server-everything", "args": ["stdio"], "tools": {"update": steps}, "killAfterMs": 500});
    world.configure(json!({"providers": [entry]}));
    let run = world.repo("r").sync().ok();
    assert!(
        run.tagged("all:")
            .iter()
            .any(|line| !line.starts_with("[all:stderr]")),
        "{}",
        run.stdout
    );
}

#[test]
#[ignore = "needs mcp-2"]
fn a_real_server_is_heard_without_a_handshake() {
    let world = World::new();
    let (python, server) = (
        tool("mcp-2").join("python"),
        source("tests/real/sdk_server.py"),
    );
    let entry = json!({"name": "sdk", "command": python, "args": [server], "tools": {"update": "update"}, "protocolVersion": "2026-07-28"});
    world.configure(json!({"providers": [entry]}));
    world.repo("r").sync().ok().says("[sdk:debug] looking");
}
