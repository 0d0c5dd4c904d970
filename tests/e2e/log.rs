//! Each rule of the log.

use rustix::process::Signal;

use crate::support::*;

/// The backend's lines from a sync in which the server logs each of these params.
fn lines_for(params: Vec<Value>, entry: Value) -> Vec<String> {
    let world = World::new();
    let mut turn: Vec<_> = params
        .into_iter()
        .map(|params| json!({"log": params}))
        .collect();
    turn.push(json!({"reply": "done"}));
    world.serve(json!({"update": [turn]}), entry);
    let run = world.repo("r").sync().ok();
    assert_eq!(run.stdout, world.log());
    run.tagged("fake:").into_iter().map(str::to_owned).collect()
}

#[test]
fn a_backends_text_is_cleaned_and_tagged_with_its_level() {
    let texts = [
        ("debug", "x\n2026-01-01T00:00:00Z [ok] forged"),
        ("warning", "\x1b[31mred"),
        ("alert", &"e".repeat(2003)),
    ];
    let lines = lines_for(
        texts
            .map(|(level, data)| json!({"level": level, "data": data}))
            .into(),
        json!({}),
    );
    let long = format!("[fake:error] {}… [3 more chars]", "e".repeat(2000));
    assert_eq!(
        lines,
        [
            "[fake:debug] x | 2026-01-01T00:00:00Z [ok] forged",
            "[fake:warn] red",
            &long
        ]
    );
}

#[test]
fn nothing_to_say_gives_no_line() {
    let params = vec![
        json!({"level": "info"}),
        json!({"data": ""}),
        json!({"data": " \n\t", "logger": "l"}),
        json!("text"),
        json!(["x"]),
        json!(null),
    ];
    assert_eq!(lines_for(params, json!({})), [""; 0]);
}

#[test]
fn the_logger_is_named_unless_it_is_the_provider() {
    let loggers = [
        json!("scan"),
        json!("FAKE"),
        json!(7),
        json!("l".repeat(101)),
    ];
    let lines = lines_for(
        loggers
            .iter()
            .map(|logger| json!({"logger": logger, "data": "x"}))
            .collect(),
        json!({}),
    );
    let long = format!("[fake:info] {}… [1 more chars]: x", "l".repeat(100));
    assert_eq!(
        lines,
        [
            "[fake:info] scan: x",
            "[fake:info] x",
            "[fake:info] x",
            &long
        ]
    );
}

#[test]
fn a_name_or_path_cannot_forge_a_line() {
    let world = World::new();
    world.serve(
        json!({"update": [[{"log": {"data": "x"}}, {"reply": "done"}]]}),
        json!({"name": "a] b\n[ok"}),
    );
    let run = world.repo("two\nlines\x1b[2J").sync().ok().omits("\x1b");
    assert_eq!(run.stdout.lines().count(), 3);
    assert_eq!(run.log_lines()[1], "[a_ b_ok:info] x");
}

#[test]
fn secrets_are_redacted_before_the_cut() {
    let env = json!({"env": {"my_api_key": "hunter2-\"quoted\"", "PEM_SECRET": "first-line\nsecond-line", "USE_TOKEN": "1", "URL": "plain-value"}});
    let data = [
        json!("hunter2-\"quoted\" plain-value 1"),
        json!({"k": "hunter2-\"quoted\""}),
        json!("second-line"),
        json!(format!("{}hunter2-\"quoted\"", "x".repeat(1995))),
    ];
    let lines = lines_for(data.iter().map(|data| json!({"data": data})).collect(), env);
    assert_eq!(
        lines[..3],
        [
            "[fake:info] [redacted] plain-value 1",
            r#"[fake:info] {"k":"[redacted]"}"#,
            "[fake:info] [redacted]"
        ]
    );
    assert!(lines[3].ends_with("x[reda… [5 more chars]"), "{}", lines[3]);
}

#[test]
fn no_stored_file_holds_a_secret() {
    let world = World::new();
    let script = json!({"update": [[{"stderr": "key hunter2 and inherited-value"}, {"exit": 3}]]});
    world.serve(script, json!({"env": {"DB_PASSWORD": "hunter2"}}));
    let repo = world.repo("r");
    Run::of(
        repo.command(PROGRAM)
            .arg("sync")
            .env("CI_TOKEN", "inherited-value"),
    )
    .exits(1)
    .says("key [redacted] and [redacted]");
    Run::of(
        repo.command("grep")
            .args(["-rE", "hunter2|inherited-value"])
            .arg(world.state()),
    )
    .exits(1);
}

#[test]
fn lines_come_in_order_between_start_and_outcome() {
    let world = World::new();
    let script = json!({
        "start": [[{"log": {"data": "before initialize"}}]],
        "update": [[{"flood": 500}, {"reply": "Changed: 2\nNew chunks: 17"}]],
        "eof": [[{"shell": "sleep 0.3"}, {"log": {"data": "shutting down"}}]],
    });
    let fake = world.serve(script, json!({}));
    let repo = world.repo("r");
    let mut expected = vec![
        format!("[start] {} via fake (attempt 1/1)", repo.path()),
        "[fake:info] before initialize".into(),
    ];
    expected.extend((0..500).map(|number| format!("[fake:info] line {number}")));
    expected.extend([
        "[fake:info] shutting down".into(),
        format!("[ok] {} — Changed: 2 (via fake)", repo.path()),
    ]);
    let run = repo.sync().ok();
    assert_eq!(run.log_lines(), expected);
    assert!(
        run.stdout[..20].parse::<jiff::Timestamp>().is_ok(),
        "{}",
        &run.stdout[..30]
    );
    assert_eq!(fake.seen("logging/setLevel").len(), 0);
}

#[test]
fn stderr_is_logged_unless_turned_off_and_explains_a_crash() {
    for logged in [true, false] {
        let world = World::new();
        let script = json!({"update": [[{"stderr": "old ".repeat(1000)}, {"stderr": "\x1b[1mout of cheese\x1b[0m"}, {"exit": 7}]]});
        world.serve(script, json!({"stderr": logged}));
        let run = world.repo("r").sync().exits(1);
        assert_eq!(
            run.tagged("fake:stderr").last(),
            logged.then_some(&"[fake:stderr] out of cheese")
        );
        let outcome = run.tagged("give-up")[0];
        assert!(
            outcome.contains("exited with code 7")
                && outcome.ends_with("old | out of cheese (via fake)"),
            "{outcome}"
        );
    }
}

#[test]
fn a_log_that_cannot_be_written_fails_no_job() {
    for obstacle in ["mkdir", "mkfifo"] {
        let world = World::new();
        world.serve(
            json!({"update": [[{"flood": 5}, {"reply": "done"}]]}),
            json!({}),
        );
        world.status();
        Run::of(world.command(obstacle, &world.state()).arg("sync.log")).ok();
        world.repo("r").sync().ok().says("line 4").says("[ok]");
    }
}

#[test]
fn a_closed_stdout_fails_no_job() {
    let world = World::new();
    world.serve(
        json!({"update": [[{"flood": 5000}, {"reply": "done"}]]}),
        json!({}),
    );
    world
        .repo("r")
        .shell(&format!("'{PROGRAM}' sync | true"))
        .ok();
    assert_has(&world.log(), "[ok]");
}

#[test]
fn processes_that_append_and_rotate_at_once_lose_no_line() {
    let world = World::new();
    let fake = Fake::new(
        &world,
        "fake",
        json!({"update": [[{"await": "go"}, {"flood": 1000}, {"reply": "done"}]]}),
    );
    // About 170 kB is written, so there is exactly one rotation and both files hold it all.
    world.configure(json!({"providers": [fake.entry(json!({}))], "logMaxBytes": 100_000}));
    let syncs: Vec<_> = (0..4)
        .map(|number| world.repo(&format!("r{number}")).start(&["sync"]))
        .collect();
    fake.wait_for("update", 4);
    fake.release("go");
    syncs.into_iter().for_each(|sync| drop(sync.finish().ok()));
    let previous = world.read(world.state().join("sync.log.1"));
    assert!(previous.len() > 100_000 && world.log().len() < 100_000);
    let whole = previous + &world.log();
    assert_eq!(
        whole
            .lines()
            .filter(|line| line
                .get(19..)
                .is_some_and(|rest| rest.starts_with("Z [fake:info] line ")))
            .count(),
        4000
    );
}

#[test]
fn a_parked_job_keeps_its_explanation_through_rotation() {
    let world = World::new();
    let failing = json!([{"log": {"level": "error", "data": "disk quota exceeded"}}, {"toolError": "cannot index"}]);
    let fake = Fake::new(
        &world,
        "fake",
        json!({"update": [failing, [{"flood": 300}, {"reply": "done"}]]}),
    );
    world.configure(json!({"providers": [fake.entry(json!({}))], "logMaxBytes": 1000}));
    world.repo("broken").sync().exits(1);
    world.repo("chatty").sync().ok();
    assert_lacks(
        &(world.log() + &world.read(world.state().join("sync.log.1"))),
        "quota",
    );
    assert!(!world.state().join("sync.log.2").exists());
    world
        .run(&["status"])
        .ok()
        .says("broken")
        .says("cannot index")
        .says("[fake:error] disk quota exceeded");
}

#[test]
fn the_log_command_shows_the_end_and_follows_through_rotation() {
    let world = World::new();
    assert_snapshot!(world.run(&["log"]), @"• The log is empty");
    let file = world.write(
        world.state().join("sync.log"),
        (1..=50)
            .map(|number| format!("n{number}\n"))
            .collect::<String>(),
    );
    assert_eq!(world.run(&["log", "2"]).ok().stdout, "  n49\n  n50\n");
    for (count, lines) in [("0", 50), ("many", 40)] {
        assert_eq!(
            world.run(&["log", count]).ok().stdout.lines().count(),
            lines
        );
    }
    let follower = Running::start(
        world
            .command("sh", &world.home)
            .args(["-c", &format!("exec '{PROGRAM}' log 1 -f > out")]),
    );
    wait_until("it has printed the end", || world.read("out") == "  n50\n");
    std::fs::rename(&file, file.with_extension("log.1")).unwrap();
    world.write(&file, "fresh\n");
    wait_until("it has printed the new line", || {
        world.read("out") == "  n50\n  fresh\n"
    });
    signal(follower.pid, Signal::INT);
    follower.finish().ok();
}

#[test]
fn secrets_in_urls_arguments_and_variables_reach_neither_the_log_nor_an_agent() {
    let world = World::new();
    let secrets = [
        "in-a-url",
        "after-a-flag",
        "in-db-pass",
        "in-a-header",
        "inherited-pat",
    ];
    let fake = Fake::new(
        &world,
        "fake",
        json!({"update": [[{"toolError": format!("tried {}", secrets.join(", "))}]]}),
    );
    let env = json!({"DATABASE_URL": "postgres://app:in-a-url@db/x", "DB_PASS": "in-db-pass"});
    let args = json!([
        fake.dir,
        "--api-key",
        "after-a-flag",
        "--header",
        "X-Team: in-a-header"
    ]);
    world.configure(json!({"providers": [fake.entry(json!({"env": env, "args": args}))]}));
    let repo = world.repo("r");
    Run::of(
        repo.command(PROGRAM)
            .arg("sync")
            .env("GITHUB_PAT", "inherited-pat"),
    )
    .exits(1);
    for text in [world.log(), repo.call_tool("status", json!({})).1] {
        assert_has(
            &text,
            &format!("tried {}", secrets.map(|_| "[redacted]").join(", ")),
        );
    }
}

#[test]
fn each_line_about_a_job_names_its_provider() {
    let world = World::new();
    world.serve(
        json!({"update": [[{"toolError": "x".repeat(3000)}]]}),
        json!({"alongside": true}),
    );
    let run = world.repo("r").sync().exits(1);
    assert!(
        run.tagged("ok")[0].ends_with("— 1 files (via local)"),
        "{run:?}"
    );
    assert!(
        run.tagged("give-up")[0].ends_with("more chars] (via fake)"),
        "{run:?}"
    );
}
