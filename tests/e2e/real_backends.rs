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
    repo.commit("billing.py", "def refund_invoice(invoice):\n    return -invoice\n");
    repo.sync().ok().says("[graph:stderr] ").says("[ok]");
    assert_has(&world.log(), "[graph:stderr] ");
    let query = json!({"repo_root": repo.path(), "query": "refund_invoice"});
    assert_has(&Client::start(&repo, &entry).text("semantic_search_nodes_tool", query), "billing.py");
    repo.sync().ok().says("[unchanged]");
}

#[test]
#[ignore = "needs mcp-1 and mcp-2"]
fn servers_written_with_the_python_sdk_are_heard() {
    for sdk in ["mcp-1", "mcp-2"] {
        let world = World::new();
        let (python, server) = (tool(sdk).join("python"), source("tests/real/sdk_server.py"));
        let entry =
            json!({"name": "sdk", "command": python, "args": [server], "tools": {"update": "update"}, "stderr": false});
        world.configure(json!({"providers": [entry]}));
        let repo = world.repo("r");
        let scanning = format!("[sdk:info] scanning {}", repo.path());
        let expected = ["[sdk:debug] looking", &scanning, "[sdk:warn] two | lines", "[sdk:error] one file failed"];
        assert_eq!(repo.sync().ok().tagged("sdk:"), expected, "{sdk}");
    }
}
