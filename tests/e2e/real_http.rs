//! Streamable HTTP with the official conformance suite, the SDKs' servers and a real indexer.

use std::collections::BTreeSet;

use crate::support::*;

/// They need OAuth or a person's input, or test the extension for skills. docs/backends.md names them.
const NOT_SUPPORTED: [&str; 4] = [
    "auth/",
    "elicitation-",
    "sep-2322-client-request-state",
    "sep-2640-",
];

#[test]
#[ignore = "needs conformance and node-22"]
fn the_conformance_suites_client_scenarios_pass() {
    let suite = |repo: &Repo| repo.command(tool("conformance").join("conformance"));
    let in_new_world = || World::with(&["node-22"]);
    let listing = Run::of(suite(&in_new_world().repo("r")).args(["list", "--client"]))
        .ok()
        .stdout;
    let scenarios = listing.lines().filter_map(|line| {
        line.strip_prefix("  - ")?
            .strip_suffix(']')?
            .split_once(" [")
    });
    let mut passed = BTreeSet::new();
    for (name, revisions) in
        scenarios.filter(|(name, _)| !NOT_SUPPORTED.iter().any(|start| name.starts_with(start)))
    {
        for revision in revisions.split(',') {
            let world = in_new_world();
            let client = format!(
                "python3 {} {PROGRAM}",
                source("tests/real/conformance_client.py").display()
            );
            let args = [
                "client",
                "--command",
                &client,
                "--scenario",
                name,
                "--spec-version",
                revision,
                "--timeout",
                "100000",
            ];
            let mut run = None;
            // One scenario times a pause, and a loaded machine may overshoot it.
            wait_until("the suite's clock is met", || {
                let run = run.insert(Run::of(suite(&world.repo("r")).args(args)));
                !(run.stderr.clone() + &run.stdout).contains(" late (")
            });
            run.unwrap().ok().complains(" 0 failed, 0 warnings");
            passed.insert(name);
        }
    }
    assert_eq!(passed.len(), 9, "{passed:?}");
}

fn sdk_server(world: &World, sdk: &str, tls_files: &[&str]) -> Service {
    Service::start(|port| {
        let mut command = world.command(tool(sdk).join("python"), &world.home);
        command
            .arg(source("tests/real/sdk_server.py"))
            .arg(port.to_string())
            .args(tls_files);
        command
    })
}

#[test]
#[ignore = "needs mcp-1 and mcp-2"]
fn python_sdk_servers_are_heard_in_every_revision() {
    for (sdk, newest) in [("mcp-1", "2025-11-25"), ("mcp-2", "2026-07-28")] {
        let world = World::new();
        let server = sdk_server(&world, sdk, &[]);
        let (url, repo) = (format!("http://{}/mcp", server.address), world.repo("r"));
        world.run(&["providers", "probe", &url]).ok().says(newest);
        for revision in [
            Some("2025-03-26"),
            Some("2025-06-18"),
            Some("2025-11-25"),
            None,
        ] {
            let entry = json!({"name": "sdk", "url": url, "tools": {"update": "update"}, "protocolVersion": revision, "expose": ["callers"]});
            world.configure(json!({"providers": [entry]}));
            let scanning = format!("[sdk:info] scanning {}", repo.path());
            let expected = [
                "[sdk:debug] looking",
                &scanning,
                "[sdk:warn] two | lines",
                "[sdk:error] one file failed",
            ];
            assert_eq!(
                repo.run(&["sync", "--full"]).ok().tagged("sdk:"),
                expected,
                "{sdk} {revision:?}"
            );
        }
        // The official client checks the structured reply against the schema that we declare.
        repo.write("unsynced", "");
        let mut client = Client::start(&repo, &json!({"command": PROGRAM, "args": ["serve"]}));
        let text = client.text("sdk_callers", json!({"name": "total"}));
        assert!(
            text.starts_with(&format!("{} calls total", repo.path())) && text.contains("is behind"),
            "{text}"
        );
    }
}

#[test]
#[ignore = "needs mcp-1 and openssl"]
fn https_needs_a_trusted_certificate() {
    let world = World::new();
    let repo = world.repo("r");
    let request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout ~/key.pem -out ~/cert.pem";
    repo.shell(&format!(
        "{request} -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    ))
    .ok();
    let server = sdk_server(&world, "mcp-1", &["cert.pem", "key.pem"]);
    let entry = json!({"name": "sdk", "url": format!("https://{}/mcp", server.address), "tools": {"update": "update"}});
    world.configure(json!({"providers": [entry]}));
    repo.sync()
        .exits(1)
        .says("cannot trust https://")
        .says("SSL_CERT_FILE");
    Run::of(
        repo.command(PROGRAM)
            .arg("sync")
            .env("SSL_CERT_FILE", world.home.join("cert.pem")),
    )
    .ok()
    .says("[ok]");
}

#[test]
#[ignore = "needs everything"]
fn a_typescript_sdk_server_is_heard_on_its_side_stream_and_reports_progress() {
    let world = World::with(&["everything"]);
    let server = Service::start(|port| {
        let mut command = world.command("mcp-server-everything", &world.home);
        command.arg("streamableHttp").env("PORT", port.to_string());
        command
    });
    let slow =
        json!({"tool": "trigger-long-running-operation", "arguments": {"duration": 4, "steps": 8}});
    let (url, tools) = (
        format!("http://{}/mcp", server.address),
        json!({"update": {"tool": "toggle-simulated-logging"}}),
    );
    world.configure(
        json!({"providers": [{"name": "all", "url": url, "tools": tools, "expose": [slow]}]}),
    );
    let repo = world.repo("r");
    assert_ne!(repo.sync().ok().tagged("all:"), [""; 0]);
    let mut served = Served::start(repo.command(PROGRAM));
    let call = json!({"name": "all_trigger-long-running-operation", "_meta": {"progressToken": 1}});
    let (mut message, mut has_heard) = (served.request("tools/call", call), false);
    while message.get("result").is_none() {
        has_heard |= message["params"]["message"]
            .as_str()
            .is_some_and(|text| text.contains("% done"));
        message = served.next_message();
    }
    assert!(
        has_heard && message["result"]["isError"] == false,
        "{message}"
    );
}

/// The set-up in docs/backends.md, with a symlink for the mount that gives the server other paths.
#[test]
#[ignore = "needs jcodemunch"]
fn a_real_indexer_is_synced_and_searched() {
    let (world, server_side) = (World::new(), World::with(&["jcodemunch"]));
    let repo = world.repo("shop");
    repo.commit("cart.py", "def add_item(cart):\n    return cart\n");
    let mounted = server_side.home.join("code");
    std::os::unix::fs::symlink(world.home.join("workspace"), &mounted).unwrap();
    let server = Service::start(|port| {
        let mut command = server_side.command("jcodemunch-mcp", &server_side.home);
        command.args([
            "serve",
            "--transport",
            "streamable-http",
            "--port",
            &port.to_string(),
        ]);
        command.envs([
            ("JCODEMUNCH_HTTP_TOKEN", "s3same"),
            ("JCODEMUNCH_TOOL_SURFACE", "full"),
        ]);
        command.envs([
            ("JCODEMUNCH_SHARE_SAVINGS", "0"),
            ("JCODEMUNCH_USE_AI_SUMMARIES", "false"),
        ]);
        command
    });
    let entry: Value = code_block("docs/backends.md", "## A shared indexer", "json")
        .parse()
        .unwrap();
    let here = json!({"url": format!("http://{}/mcp", server.address), "pathMap": {"~/workspace": mounted}, "projects": ["shop"]});
    world.configure(json!({"providers": [merged(entry, here)]}));

    world.write(".config/codeindex-sync/team-token", "wrong\n");
    repo.sync().exits(1).says("401 Unauthorized");
    world.write(".config/codeindex-sync/team-token", "s3same\n");
    repo.sync().ok();
    repo.commit(
        "billing.py",
        "from cart import add_item\ndef refund_invoice(invoice):\n    return add_item(invoice)\n",
    );
    repo.hook();
    world.run(&["drain"]).ok();
    assert_eq!(
        repo.search(&["--provider", "team", "refund_invoice"])
            .ok()
            .says("billing.py:2:")
            .stderr,
        ""
    );
    repo.run(&["call", "team", "find_references", "identifier=add_item"])
        .ok()
        .says("billing.py");
    repo.doctor().says("✔ team: reachable");
}
