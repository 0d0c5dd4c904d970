//! What an agent can reach through `serve`, and how its paths are read.

use crate::support::*;

fn serve(dir: &Repo, args: &[&str]) -> Served {
    Served::start_as_given(dir.command(PROGRAM).arg("serve").args(args))
}

/// A call of each tool that takes a `path`, about the function `quokka`.
fn questions(path: &str) -> [(&'static str, Value); 5] {
    [
        ("search", json!({"pattern": "quokka", "path": path})),
        ("definition", json!({"name": "quokka", "path": path})),
        ("references", json!({"name": "quokka", "path": path})),
        ("ask", json!({"question": "quokka", "path": path})),
        ("outline", json!({"path": path})),
    ]
}

const SOURCE: &str = "def quokka(): quokka()\n";

#[test]
fn another_project_is_served_only_with_allow_even_if_it_is_indexed() {
    let world = World::new();
    let (repo, other) = (world.repo("r"), world.repo("other"));
    other.commit("q.py", SOURCE);
    other.sync().ok();
    repo.shell("ln -s ../other link").ok();
    let mut attempts = Vec::from_iter(
        ["../other", "link", other.path()]
            .into_iter()
            .flat_map(questions),
    );
    for tool in ["sync", "status"] {
        attempts.push((tool, json!({"project": other.path()})));
    }
    attempts.push(("find", json!({"pattern": "q", "project": "../other"})));

    let mut served = serve(&repo, &[]);
    for (tool, arguments) in attempts.iter().cloned().chain(questions("../absent/q.py")) {
        let (failed, text) = served.call(tool, arguments);
        assert!(
            failed && text.contains("is not served") && text.contains("--allow"),
            "{tool}: {text}"
        );
    }
    for allowed in ["../other", "~/workspace"] {
        let mut served = serve(&repo, &["--allow", allowed]);
        for (tool, arguments) in &attempts {
            let (failed, text) = served.call(tool, arguments.clone());
            assert!(!failed, "{tool}: {text}");
        }
    }
    let entry = repo
        .run(&[
            "serve",
            "--print-config",
            "claude-code",
            "--allow",
            "../other",
        ])
        .ok()
        .json();
    assert_eq!(
        entry["mcpServers"]["codeindex-sync"]["args"],
        json!(["serve", format!("--allow={}", other.path())])
    );
}

#[test]
fn a_path_into_a_worktree_or_a_clone_works_for_every_tool_and_comes_back_usable() {
    let world = World::new();
    let repo = world.repo("r");
    let beside = repo.worktree("beside");
    for checkout in [
        &beside,
        &repo.worktree("workspace/r/trees/w"),
        &world.repo("r/clone"),
    ] {
        checkout.write("q.py", SOURCE);
    }
    let mut served = serve(&repo, &[]);
    for path in [
        &format!("{}/q.py", beside.path()),
        "trees/w/q.py",
        "clone/q.py",
    ] {
        for (tool, arguments) in questions(path) {
            let (failed, text) = served.call(tool, arguments);
            let text = with_paths_on_each_line(&text);
            assert!(
                !failed && text.starts_with(&format!("{path}:1:")),
                "{tool}: {text}"
            );
        }
    }
    assert_has(
        &served.call("definition", json!({"name": "quokka"})).1,
        "clone/q.py:1:def quokka",
    );
    assert_has(
        &served
            .call("definition", json!({"name": "quokka", "project": "clone"}))
            .1,
        "def quokka",
    );
}

#[test]
fn in_a_subfolder_every_tool_covers_the_project_with_paths_from_its_top() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("q.py", SOURCE);
    repo.write("sub/own.py", SOURCE);
    let mut served = serve(&world.at("workspace/r/sub"), &[]);
    let mut calls = Vec::from(questions(""));
    calls.push(("find", json!({"pattern": "py"})));
    for (tool, arguments) in calls {
        let text = with_paths_on_each_line(&served.call(tool, arguments).1);
        assert!(
            text.lines().any(|line| line.starts_with("q.py")) && text.contains("sub/own.py"),
            "{tool}: {text}"
        );
        assert_has(&text, &format!("[Paths are relative to {}]", repo.path()));
    }
    for (tool, arguments) in ["own.py", "sub/own.py"].into_iter().flat_map(questions) {
        let text = with_paths_on_each_line(&served.call(tool, arguments).1);
        assert!(text.starts_with("sub/own.py:1:"), "{tool}: {text}");
    }
}

#[test]
fn a_plain_folder_opens_the_repositories_in_it_and_the_home_folder_none() {
    let world = World::new();
    let repo = world.repo("r");
    repo.sync().ok();
    let search = json!({"pattern": "alpha", "project": repo.path()});
    let mut served = serve(&world.at(""), &["workspace"]);
    assert_has(&served.call("search", search.clone()).1, "a.txt:1:alpha");
    assert_has(
        &served.call("search", json!({"pattern": "alpha"})).1,
        "r/a.txt:1:alpha",
    );
    for start in ["", "/"] {
        let mut served = serve(&world.at(start), &["${workspaceFolder}"]);
        assert_has(&served.call("search", search.clone()).1, "is not served");
        let unnamed = served.call("search", json!({"pattern": "alpha"})).1;
        assert_has(&unnamed, "name a repository in `project`");
        assert_eq!(served.call("status", json!({})).1, r#"{"projects":[]}"#);
    }
    assert_has(
        &serve(&repo, &["${workspaceFolder}"])
            .call("search", json!({"pattern": "alpha"}))
            .1,
        "a.txt:1:alpha",
    );
}

#[test]
fn an_odd_name_is_quoted_and_can_be_passed_back() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("a\nb.py", SOURCE);
    let quoted = r#""a\nb.py""#;
    let mut served = serve(&repo, &[]);
    for (tool, arguments) in questions(quoted) {
        let text = with_paths_on_each_line(&served.call(tool, arguments).1);
        assert!(text.starts_with(&format!("{quoted}:1:")), "{tool}: {text}");
    }
    assert_eq!(
        served
            .call("search", json!({"pattern": "quokka", "filesOnly": true}))
            .1,
        quoted
    );
    assert!(repo.run(&["def", "quokka"]).ok().stdout.starts_with(quoted));
}

#[test]
fn an_empty_optional_argument_counts_as_left_out() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write("q.py", SOURCE);
    let mut served = serve(&repo, &[]);
    let tools = served.request("tools/list", json!({}))["result"]["tools"].take();
    for (name, required) in questions("q.py") {
        let tool = tools
            .as_array()
            .unwrap()
            .iter()
            .find(|tool| tool["name"] == name)
            .unwrap();
        for empty in [json!(""), Value::Null] {
            let mut arguments = tool["inputSchema"]["properties"].clone();
            arguments
                .as_object_mut()
                .unwrap()
                .values_mut()
                .for_each(|value| *value = empty.clone());
            let (_, text) = served.call(name, merged(arguments, required.clone()));
            let text = with_paths_on_each_line(&text);
            assert!(text.starts_with("q.py:1:"), "{name} with {empty}: {text}");
        }
    }
}

#[test]
fn with_only_built_in_indexes_no_tool_is_open_world_or_has_a_union_type() {
    let world = World::new();
    let tools =
        serve(&world.repo("r"), &[]).request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 11);
    for tool in tools.as_array().unwrap() {
        assert_eq!(tool["annotations"]["openWorldHint"], false, "{tool}");
        assert_lacks(&tool.to_string(), r#""type":["#);
    }
}

#[test]
fn a_reply_stays_below_what_clients_cut() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(
        "wide.py",
        [b"quokka('", &[0xe9; 200][..], b"')\n"]
            .concat()
            .repeat(1000),
    );
    let mut served = serve(&repo, &[]);
    for (tool, arguments) in [
        ("search", json!({"pattern": "quokka"})),
        ("references", json!({"name": "quokka"})),
    ] {
        let (_, text) = served.call(tool, merged(arguments, json!({"limit": 1000})));
        assert!(
            (20_000..37_000).contains(&text.len()) && text.contains("pass cursor"),
            "{tool}: {}",
            text.len()
        );
    }
}

#[test]
fn an_entry_and_the_timer_carry_the_variables_that_choose_our_files_and_gits_rules() {
    let world = World::new();
    let repo = world.repo("r");
    world.write("dotfiles/git/ignore", ".env\n");
    repo.write(".env", "sesame\n");
    let run = |args: &[&str]| {
        let mut command = repo.command(PROGRAM);
        command
            .env("XDG_CONFIG_HOME", world.home.join("dotfiles"))
            .env("CODEINDEX_SYNC_STATE", "../../moved");
        command.envs([
            ("GIT_CONFIG_COUNT", "2"),
            ("GIT_CONFIG_KEY_1", "IncludeIf.gitdir:/Work/.path"),
            ("GIT_CONFIG_VALUE_1", "/work-config"),
            ("GIT_CONFIG_KEY_0", "http.extraHeader"),
            ("GIT_CONFIG_VALUE_0", "hush"),
        ]);
        Run::of(command.args(args)).ok().omits("hush")
    };
    let entry =
        run(&["serve", "--print-config", "cursor"]).json()["mcpServers"]["codeindex-sync"].take();
    let mut command = repo.command(PROGRAM);
    command.envs(
        entry["env"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, value)| (name, value.as_str().unwrap())),
    );
    assert_eq!(
        Served::start(command)
            .call("search", json!({"pattern": "sesame"}))
            .1,
        "No matches"
    );
    assert!(world.home.join("moved/indexes").exists() && !world.state().exists());

    let dotfiles = world.home.join("dotfiles").display().to_string();
    run(&["serve", "--print-config", "codex"])
        .says(&format!("\nenv.XDG_CONFIG_HOME = \"{dotfiles}\""));
    run(&["schedule", "--print", "systemd"])
        .says("XDG_CONFIG_HOME")
        .says("IncludeIf.gitdir:/Work/.path")
        .says(&dotfiles);
}

#[test]
fn a_remedy_for_another_worktree_names_it() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("git worktree add -q ../tree; echo 'quokka()' > ../tree/a.vue; touch a.vue")
        .ok();
    let mut served = serve(&repo, &[]);
    let (_, reply) = served.call(
        "references",
        json!({"name": "quokka", "project": "../tree"}),
    );
    let (_, arguments) = reply
        .trim_end()
        .trim_end_matches(']')
        .split_once("call search with ")
        .unwrap();
    assert_has(
        &served
            .call("search", serde_json::from_str(arguments).unwrap())
            .1,
        "a.vue:1:quokka()",
    );
}
