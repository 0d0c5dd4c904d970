//! The HTTP transport, against a server that misbehaves on demand.

use crate::support::*;

fn on_update(answer: impl Fn(&Exchange) -> Option<Answer> + Send + Sync + 'static) -> Remote {
    Remote::serve(move |exchange| (exchange.event == "update").then(|| answer(exchange))?)
}

/// Syncs a new repository with the server, in a world of its own.
fn sync_with(remote: &Remote, entry: Value) -> Run {
    let world = World::new();
    remote.configure(&world, entry);
    world.repo("r").run(&["sync", "--provider", "team"])
}

fn log_event(text: &str) -> String {
    format!(
        "data: {}\n\n",
        json!({"method": "notifications/message", "params": {"level": "warning", "data": text}})
    )
}

#[test]
fn a_session_keeps_its_id_and_revision_and_is_ended() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    remote.configure(&world, json!({"headers": {"X-Team": "core"}}));
    let repo = world.repo("r");
    repo.sync().ok().says("[ok]");
    let events = Vec::from_iter(remote.all().into_iter().map(|exchange| exchange.event));
    assert_eq!(
        events,
        [
            "server/discover",
            "initialize",
            "notifications/initialized",
            "GET",
            "update",
            "DELETE"
        ]
    );
    for exchange in &remote.all()[2..] {
        let headers = ["mcp-session-id", "mcp-protocol-version", "x-team"]
            .map(|name| &exchange.headers[name]);
        assert_eq!(headers, ["session-0", "2025-06-18", "core"]);
    }
    repo.commit("b", "");
    repo.sync().ok();
    assert_eq!(
        (
            remote.seen("server/discover").len(),
            remote.seen("update").len()
        ),
        (1, 2)
    );
    repo.doctor().says("✔ team: ");
}

#[test]
fn a_server_that_fails_at_hangs_up_on_or_ignores_our_first_request_gets_the_handshake() {
    let answers: [fn() -> Option<Answer>; 3] = [
        || Answer::status(500, &[], ""),
        || Answer::events(""),
        || Answer::endless(""),
    ];
    for answer in answers {
        let remote =
            Remote::serve(move |exchange| (exchange.event == "server/discover").then(answer)?);
        sync_with(&remote, json!({})).ok().says("[ok]");
    }
}

#[test]
fn empty_events_and_comments_are_skipped_and_requests_are_answered() {
    let remote = on_update(|call| {
        let ping = json!({"id": call.body["id"], "method": "ping"});
        let reply = call.reply("Updated: 7").replacen(',', ",\r\ndata: ", 1);
        let start = "\u{feff}id: 1\ndata:\n\n: ping\n\nevent: other\ndata: no JSON\n\n";
        Answer::endless(&format!(
            "{start}{}data: {ping}\n\ndata: {reply}\r\n\r\n",
            log_event("careful")
        ))
    });
    assert_eq!(
        sync_with(&remote, json!({}))
            .ok()
            .says("Updated: 7")
            .tagged("team:"),
        ["[team:warn] careful"]
    );
    assert_eq!(remote.seen("response")[0].body["result"], json!({}));
}

#[test]
fn a_reply_that_is_cut_short_fails_at_once_and_is_not_sent_for_again() {
    type Case = (fn(&Exchange) -> Option<Answer>, &'static str);
    let cases: [Case; 7] = [
        (
            |_| Answer::events(&log_event("working")),
            "closed its stream before answering",
        ),
        (
            |call| Answer::events(&format!("data: {}\n", call.reply("Updated"))),
            "closed its stream before answering",
        ),
        (
            |_| {
                Answer::status(
                    200,
                    &["content-type: text/event-stream", "content-length: 99"],
                    ":\n",
                )
            },
            "broke off",
        ),
        (
            |call| Answer::status(200, &["content-length: 999"], &call.reply("Updated")),
            "broke off",
        ),
        (|_| Answer::status(202, &[], ""), "no MCP response"),
        (
            |_| Answer::json(r#"{"id": 99, "result": {}}"#),
            "no MCP response",
        ),
        (
            |_| Answer::endless(&format!("data: {}", "x".repeat(17 << 20))),
            "over the limit of 16 MiB",
        ),
    ];
    for (answer, reason) in cases {
        let remote = on_update(answer);
        sync_with(&remote, json!({}))
            .exits(1)
            .says(reason)
            .says(&remote.url);
        assert_eq!(remote.seen("update").len(), 1);
    }
}

#[test]
fn an_optional_step_does_not_hide_a_lost_server() {
    let entry = json!({"tools": {"update": ["begin", {"tool": "update", "optional": true}]}});
    assert_snapshot!(sync_with(&on_update(|_| Answer::events("")), entry.clone()), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call (via team)
    [exit 1]
    ");
    sync_with(&on_update(|_| Answer::status(503, &[], "")), entry)
        .says("[busy]")
        .omits("[ok]");
}

/// A server that closes the stream of `update` after `first`, and answers each poll with `poll`.
fn polled(first: &'static str, poll: fn(usize) -> Option<Answer>) -> Remote {
    let polls = std::sync::atomic::AtomicUsize::new(0);
    Remote::serve(move |exchange| match &*exchange.event {
        "update" => Answer::events(first),
        "GET" if exchange.headers.contains_key("last-event-id") => {
            let turn = polls.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
            if turn < 8 {
                poll(turn)
            } else {
                Answer::endless("data: {\"id\": 3, \"result\": {}}\n\n")
            }
        }
        _ => None,
    })
}

#[test]
fn a_stream_is_resumed_while_it_advances_or_asks_to_be_polled() {
    let (plain, with_retry) = ("id: a\ndata:\n\n", "id: a\nretry: 1\ndata:\n\n");
    let logging = polled(plain, |turn| {
        Answer::events(&format!("id: {turn}\n{}", log_event(&turn.to_string())))
    });
    assert_eq!(sync_with(&logging, json!({})).ok().tagged("team:").len(), 8);
    sync_with(
        &polled(plain, |turn| {
            Answer::events(&format!("id: {turn}\ndata:\n\n"))
        }),
        json!({}),
    )
    .ok();
    sync_with(&polled(with_retry, |_| Answer::events("")), json!({})).ok();
    let restarting = polled(with_retry, |turn| {
        if turn == 1 {
            Answer::status(502, &[], "")
        } else {
            Answer::events("")
        }
    });
    sync_with(&restarting, json!({})).ok();

    let stuck = polled(plain, |_| Answer::events(""));
    assert_snapshot!(sync_with(&stuck, json!({})), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call (via team)
    [exit 1]
    ");
    assert_eq!(stuck.seen("update").len(), 1);
}

/// A server of revision 2026-07-28.
fn without_handshake(
    answer: impl Fn(&Exchange) -> Option<Answer> + Send + Sync + 'static,
) -> Remote {
    Remote::serve(move |exchange| match &*exchange.event {
        "server/discover" => {
            Answer::json(&exchange.result(json!({"supportedVersions": ["2026-07-28"]})))
        }
        _ => answer(exchange),
    })
}

#[test]
fn without_a_handshake_a_broken_reply_is_asked_for_again_under_a_new_id() {
    let flaky = without_handshake(|call| match (&*call.event, call.turn) {
        ("update", 0) => Answer::events(&log_event("working")),
        ("update", 1) => Answer::status(200, &["content-length: 999"], "{"),
        _ => None,
    });
    sync_with(&flaky, json!({}))
        .ok()
        .says("[ok]")
        .omits("[retry]");
    let ids = Vec::from_iter(
        flaky
            .seen("update")
            .iter()
            .map(|call| call.body["id"].as_u64().unwrap()),
    );
    assert_eq!(ids, [3, 4, 5]);

    let broken = without_handshake(|call| (call.event == "update").then(|| Answer::events(""))?);
    assert_snapshot!(sync_with(&broken, json!({})), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [team:info] http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call; sending the request again
    $TIME [team:info] http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call; sending the request again
    $TIME [team:info] http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call; sending the request again
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: http://127.0.0.1:$PORT/mcp closed its stream before answering tools/call (via team)
    [exit 1]
    ");
    assert_eq!(broken.seen("update").len(), 4);
}

#[test]
fn a_tool_whose_headers_have_changed_is_listed_and_called_again() {
    let remote = without_handshake(|exchange| match &*exchange.event {
        "tools/list" if exchange.turn > 0 => {
            let schema =
                json!({"properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}});
            Answer::json(
                &exchange.result(json!({"tools": [{"name": "update", "inputSchema": schema}]})),
            )
        }
        "update" if !exchange.headers.contains_key("mcp-param-zone") => Answer::status(
            400,
            &[],
            r#"{"error": {"code": -32020, "message": "Header mismatch"}}"#,
        ),
        _ => None,
    });
    sync_with(
        &remote,
        json!({"tools": {"update": {"tool": "update", "arguments": {"zone": "a"}}}}),
    )
    .ok();
}

#[test]
fn a_server_that_is_slow_to_list_its_tools_has_them_called() {
    let remote = without_handshake(|exchange| {
        if exchange.event != "tools/list" {
            return None;
        }
        // Longer than we wait for a request that a server need not implement.
        std::thread::sleep(std::time::Duration::from_millis(if exchange.turn == 0 {
            5500
        } else {
            0
        }));
        let tool =
            json!({"name": "callers", "inputSchema": {}, "annotations": {"readOnlyHint": true}});
        Answer::json(&exchange.result(json!({"tools": [tool]})))
    });
    let world = World::new();
    remote.configure(&world, json!({"expose": ["callers"]}));
    world.repo("r").run(&["tools"]).ok().says("callers");
}

#[test]
fn the_side_stream_is_heard_and_is_not_reopened_for_ever() {
    let world = World::new();
    let log = world.state().join("sync.log");
    let remote = Remote::serve(move |exchange| {
        if exchange.event == "update" {
            wait_until("the client gives up", || {
                std::fs::read_to_string(&log)
                    .unwrap()
                    .contains("keeps closing")
            });
        }
        (exchange.event == "GET").then(|| Answer::events(&log_event("aside")))?
    });
    remote.configure(&world, json!({}));
    world.repo("r").sync().ok().says("[team:warn] aside");
    assert_eq!(remote.seen("GET").len(), 4);
}

#[test]
fn an_expired_session_is_opened_again_once() {
    for (code, body) in [
        (404, ""),
        (400, "Bad Request: No valid session ID provided"),
    ] {
        let remote =
            on_update(move |call| (call.turn == 0).then(|| Answer::status(code, &[], body))?);
        sync_with(&remote, json!({})).ok();
        assert!(
            !remote.seen("initialize")[1]
                .headers
                .contains_key("mcp-session-id")
        );
        assert_eq!(
            remote.seen("update")[1].headers["mcp-session-id"],
            "session-1"
        );
    }
    let forgetful = on_update(|_| Answer::status(404, &[], ""));
    assert_snapshot!(sync_with(&forgetful, json!({})), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [team:info] the server has forgotten the session; opening another
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts: the server forgot a session that it had just opened; behind a load balancer, it needs sticky sessions (via team)
    [exit 1]
    ");
    assert_eq!(forgetful.seen("update").len(), 2);
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    for (event, code) in [("update", 429), ("initialize", 503)] {
        let world = World::new();
        let remote = Remote::serve(move |exchange| {
            (exchange.event == event && exchange.turn == 0)
                .then(|| Answer::status(code, &["retry-after: 900"], "wait"))?
        });
        remote.configure(&world, json!({}));
        let repo = world.repo("r");
        repo.sync()
            .ok()
            .says("[busy]")
            .says("wait; the server asks for a retry after 900 s");
        repo.commit("b", "");
        repo.hook();
        for command in [&["drain"][..], &["once"], &["sync", "--all"]] {
            world.run(command).ok().says("busy");
        }
        assert_eq!(
            (
                remote.seen(event).len(),
                &world.status()["queue"][0]["provider"]
            ),
            (1, &json!("team"))
        );
        repo.sync().ok();
        assert_eq!(world.states(), ["local fresh", "team fresh"]);
    }
}

#[test]
fn a_hooks_drain_stays_for_a_short_retry_after() {
    let world = World::new();
    let remote =
        on_update(|call| (call.turn == 1).then(|| Answer::status(503, &["retry-after: 2"], ""))?);
    remote.configure(&world, json!({}));
    let repo = world.repo("r");
    repo.sync().ok();
    repo.commit("b", "");
    repo.hook();
    world.run(&["drain", "--detached"]).ok();
    assert_eq!(
        (remote.seen("update").len(), world.states().pop().unwrap()),
        (3, "team fresh".into())
    );
}

#[test]
fn a_short_pause_in_the_middle_of_a_recipe_is_sat_out() {
    let remote =
        on_update(|call| (call.turn == 0).then(|| Answer::status(429, &["retry-after: 0"], ""))?);
    assert_snapshot!(sync_with(&remote, json!({"tools": {"update": ["begin", "update"]}})), @"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [ok] $HOME/workspace/r — Updated: 1 (via team)
    ");
    assert_eq!(
        (remote.seen("begin").len(), remote.seen("update").len()),
        (1, 2)
    );
}

#[test]
fn what_only_the_user_can_mend_is_not_retried() {
    let refusing = |event: &'static str| {
        Remote::serve(move |exchange| {
            (exchange.event == event).then(|| Answer::status(401, &[], "bad key"))?
        })
    };
    let key = |value: &str| json!({"headers": {"X-Key": value}});
    for (remote, entry, remedy) in [
        (
            refusing("server/discover"),
            json!({}),
            "401 Unauthorized: bad key → put a key that the server accepts",
        ),
        (
            refusing("update"),
            json!({}),
            "401 Unauthorized: bad key → put a key that the server accepts",
        ),
        (
            refusing(""),
            key("${env:TEAM_KEY}"),
            "needs the variable TEAM_KEY, which is not set → set it",
        ),
        (refusing(""), key("${file:no/key}"), "/no/key: No such file"),
        (
            refusing(""),
            key("${file:/dev/zero}"),
            "it is over 16384 bytes",
        ),
        (refusing(""), key("${file:.gitconfig}"), "has a line break"),
    ] {
        sync_with(&remote, entry)
            .exits(1)
            .says("(not retryable)")
            .says(remedy);
    }
}

#[test]
fn a_server_that_is_down_is_named_without_its_query() {
    let url = format!(
        "http://{}/mcp",
        std::net::TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
    );
    let run = sync_with(
        &Remote::serve(|_| None),
        json!({"url": format!("{url}?key=s3same")}),
    );
    run.exits(1)
        .says(&format!("cannot reach {url}: Connection refused"))
        .omits("s3same")
        .omits("not retryable");
}

#[test]
fn secrets_reach_the_server_and_neither_the_log_nor_the_state() {
    let remote = on_update(|call| {
        let said = ["authorization", "x-file", "x-key"]
            .map(|name| call.headers[name].replace("Bearer ", ""))
            .join(" ");
        let said = format!(
            "{said} {} {}",
            call.path,
            call.headers["cookie"].split(['=', ';']).nth(1).unwrap()
        );
        match call.turn {
            0 => Answer::status(500, &[], &said),
            _ => Answer::events(&format!(
                "{}data: {}\n\n",
                log_event(&said),
                call.reply(&format!("Updated: 1 {said}"))
            )),
        }
    });
    let world = World::new();
    world.write("key", "\u{feff}s3same-file\r\n");
    let headers = json!({"Authorization": "Bearer ${env:PASS}", "X-File": "${file:~/key}", "X-Key": "s3same-text"});
    let headers = merged(headers, json!({"Cookie": "id=s3same-cookie; lang=en"}));
    remote.configure(
        &world,
        json!({"headers": headers, "url": format!("{}?api_key=s3same%2Fquery", remote.url)}),
    );
    let repo = world.repo("r");
    for code in [1, 0] {
        let run = Run::of(
            repo.command(PROGRAM)
                .arg("sync")
                .env("PASS", "s3same-variable"),
        );
        run.exits(code)
            .says("[redacted] [redacted] [redacted]")
            .omits("s3same");
        Run::of(
            repo.command("grep")
                .args(["-r", "s3same"])
                .arg(world.state()),
        )
        .exits(1);
    }
    let sent =
        ["authorization", "x-file"].map(|name| remote.seen("update")[0].headers[name].clone());
    assert_eq!(sent, ["Bearer s3same-variable", "s3same-file"]);
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let key = json!({"headers": {"X-Key": "s3same"}});
    let near = Remote::serve(|exchange| {
        (exchange.path == "/mcp").then(|| Answer::status(307, &["location: /mcp/"], ""))?
    });
    sync_with(&near, key.clone()).ok();
    assert_eq!(near.seen("update")[1].headers["x-key"], "s3same");

    let other = Remote::serve(|_| None);
    let location = format!("location: {}", other.url);
    let far = on_update(move |_| Answer::status(307, &[&location], ""));
    assert_snapshot!(sync_with(&far, key.clone()), @r#"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts (not retryable): http://127.0.0.1:$PORT/mcp redirects to http://127.0.0.1:$PORT/mcp, and nothing was sent there → if that is the server, make it the provider's "url" (via team)
    [exit 1]
    "#);
    assert!(other.all().is_empty());
    let output = sync_with(
        &on_update(|_| Answer::status(308, &["location: /mcp"], "")),
        key,
    );
    assert_snapshot!(output, @r#"
    $TIME [start] $HOME/workspace/r via team (attempt 1/1)
    $TIME [give-up] $HOME/workspace/r — parked after 1 attempts (not retryable): http://127.0.0.1:$PORT/mcp redirects more than 5 times → check the provider's "url" (via team)
    [exit 1]
    "#);
}

#[test]
fn a_timeout_cancels_the_call() {
    let remote = on_update(|_| Answer::endless(""));
    sync_with(&remote, json!({"timeoutMs": 5000}))
        .exits(1)
        .says("timed out");
    assert_eq!(
        remote.seen("notifications/cancelled")[0].body["params"]["requestId"],
        remote.seen("update")[0].body["id"]
    );
}

#[test]
fn plain_http_off_loopback_must_be_allowed_and_goes_through_the_proxy() {
    let (world, proxy) = (World::new(), Remote::serve(|_| None));
    let repo = world.repo("r");
    let sync = || {
        Run::of(
            repo.command(PROGRAM)
                .arg("sync")
                .env("http_proxy", proxy.url.trim_end_matches("/mcp")),
        )
    };
    proxy.configure(&world, json!({"url": "http://index.invalid/mcp"}));
    assert_snapshot!(sync(), @r#"
    [stderr]
    ✘ invalid config $HOME/.config/codeindex-sync/config.json, line 1, column 71: providers[0].url: plain http would show code and keys to anyone on the way; use https, or set "allowHttp": true
      → correct it there, or start again with: codeindex-sync init --force --preset <id>
    [exit 1]
    "#);
    proxy.configure(
        &world,
        json!({"url": "http://index.invalid/mcp", "allowHttp": true}),
    );
    sync().ok();
    assert_eq!(proxy.seen("update")[0].path, "http://index.invalid/mcp");
}

#[test]
fn a_mistake_in_the_new_keys_is_named_with_its_place() {
    let (world, remote) = (World::new(), Remote::serve(|_| None));
    let search =
        |hits: Value| json!({"tools": {"update": "u", "search": {"tool": "s", "hits": hits}}});
    for (entry, fault) in [
        (
            json!({"url": "https://me:s3same@index.invalid"}),
            "url: it must not hold a user or a password",
        ),
        (
            json!({"url": "index.invalid/mcp"}),
            "url: relative URL without a base; write it as https://",
        ),
        (
            json!({"url": "https://index.invalid/${env:A}"}),
            "url: a URL cannot have placeholders",
        ),
        (
            json!({"headers": {"X-Key": "s3same ${KEY}"}}),
            "headers.X-Key: write a variable as ${env:NAME}",
        ),
        (
            json!({"headers": {"X-Key": "${env:KEY"}}),
            "headers.X-Key: write a variable",
        ),
        (
            json!({"headers": {"X Key:": "s3same"}}),
            "not a header's name",
        ),
        (json!({"headers": "X-Key: s3same"}), "headers: invalid type"),
        (
            json!({"protocolVersion": "2024-11-05"}),
            "Streamable HTTP began with 2025-03-26",
        ),
        (
            json!({"pathMap": {"code": "/srv"}}),
            "pathMap.code: give our folder and the server's as absolute paths",
        ),
        (json!({"keepWarmMs": -1}), "keepWarmMs: it must be above 0"),
        (
            json!({"expose": ["a", {"tool": "a"}]}),
            "expose[1]: each item must name a tool",
        ),
        (
            json!({"expose": [{"tool": "a", "hidden": []}]}),
            "unknown field `hidden`",
        ),
        (
            json!({"expose": [{"tool": "a", "arguments": {"b": "${path}"}}]}),
            "expose[0]: ${path} is neither",
        ),
        (
            search(json!({"path": "file"})),
            "search.hits.path: a JSON pointer starts with a slash",
        ),
        (
            json!({"tools": {"update": {"tool": "u", "hits": {}}}}),
            "goes in the last step of tools.search",
        ),
    ] {
        remote.configure(&world, entry);
        assert_lacks(
            &world.run(&["providers"]).exits(1).complains(fault).stderr,
            "s3same",
        );
    }
}

#[test]
fn probe_takes_a_url_and_headers() {
    let remote = Remote::serve(|exchange| {
        (exchange.event == "tools/list")
            .then(|| Answer::json(&exchange.result(json!({"tools": [{"name": "reindex"}]}))))?
    });
    let run = World::new().run(&[
        "providers",
        "probe",
        "--header",
        "A: ${env:HOME}",
        &remote.url,
        "--header",
        "B: 2",
    ]);
    run.ok()
        .says("2025-06-18")
        .says(&format!("\"url\": \"{}\"", remote.url))
        .says("${env:HOME}")
        .says("\"update\": \"reindex\"");
    assert_eq!(remote.seen("tools/list")[0].headers["b"], "2");
}
