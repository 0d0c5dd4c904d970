//! What a new user meets first: the README, the manual, help and `status`.

use std::fs;

use regex::Regex;

use crate::support::*;

/// Line numbers move with every edit, and the README need not.
fn without_numbers(text: &str) -> String {
    let line_number = Regex::new(r":\d+:|lines \d+-\d+").unwrap();
    line_number.replace_all(text, "#").into()
}

#[test]
#[ignore = "needs this project's history"]
fn the_first_screen_of_the_readme_is_true_of_this_repository() {
    let mut world = World::without_agents();
    world.link_program("bin/codeindex-sync");
    world.path.push(world.home.join("bin"));
    world.write(".cursor/mcp.json", "{}");
    let repository = world.at(source(""));
    repository.git(&["config", "--global", "safe.directory", "*"]);

    let session = code_block("README.md", "# codeindex-sync", "console");
    let examples: Vec<&str> = session.split("$ ").skip(1).collect();
    assert_eq!(examples.len(), 3);
    for example in examples {
        let (command, expected) = example.split_once('\n').unwrap();
        let run = repository.shell(command).ok();
        // A slow first index is announced.
        let warnings = run.stderr.lines().filter(|line| !line.starts_with('•'));
        let output =
            run.stdout.clone() + &String::from_iter(warnings.map(|line| format!("{line}\n")));
        assert_eq!(without_numbers(&output), without_numbers(expected));
    }

    // `tests/package` and `.ci/run` run the commands that start with `cargo`.
    let commands = code_block("README.md", "# codeindex-sync", "sh");
    let commands: Vec<&str> = commands
        .lines()
        .filter(|line| line.starts_with("codeindex-sync"))
        .collect();
    // `impact` needs an edit, which must not be made in the developer's own files.
    let clone = world.at("clone");
    repository.git(&["clone", "--quiet", "--shared", ".", clone.path()]);
    let secrets = world.read("clone/host/log/secrets.rs");
    clone.write(
        "host/log/secrets.rs",
        secrets.replace("fn redact(", "fn redact(more: bool, "),
    );
    let expected_answers = [
        r"(?ms)^host/ .*^README\.md:1:.*^host/main\.rs:",
        r"^host/log/secrets\.rs:",
        r"(?m)^host/config/edit\.rs:\d+:.*Lock::acquire",
        r"(?ms)\Ahost/log/secrets\.rs:\d+:changed redact .*^host/log/text\.rs:.*uses redact",
        r"(?m)^host/log/secrets\.rs:\d+:pub.* fn redact",
        r"^✔ Working",
        r"^• Would add our server for Cursor",
    ];
    assert_eq!(commands.len(), expected_answers.len());
    for (command, pattern) in commands.into_iter().zip(expected_answers) {
        let output = clone.shell(command).stdout;
        assert!(
            Regex::new(pattern).unwrap().is_match(&output),
            "{command}\n{output}"
        );
    }
}

/// Returns the path and the text of the README and of each page of the manual.
fn pages() -> Vec<(std::path::PathBuf, String)> {
    let mut files = vec![source("README.md")];
    for entry in source("docs").read_dir().unwrap() {
        files.push(entry.unwrap().path());
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "md"));
    files
        .into_iter()
        .map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
        .collect()
}

#[test]
fn the_manual_stays_short() {
    let mut word_count = 0;
    for (file, text) in pages() {
        if !file.ends_with("commands.md") && !file.ends_with("README.md") {
            word_count += text.split_whitespace().count();
        }
    }
    assert!((1000..=15_000).contains(&word_count), "{word_count} words");
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let punctuation = Regex::new(r"[^\w -]").unwrap();
    let mut link_count = 0;
    for (file, text) in pages() {
        for found in link.captures_iter(&text) {
            link_count += 1;
            let target = match &found[1] {
                "" => file.clone(),
                path => file.with_file_name(path),
            };
            assert!(target.exists(), "{file:?} has {}", &found[0]);
            let Some(anchor) = found.get(2) else {
                continue;
            };
            let target_text = fs::read_to_string(target).unwrap().to_lowercase();
            let mut headings = target_text.lines().filter(|line| line.starts_with('#'));
            let has_heading = headings.any(|heading| {
                punctuation
                    .replace_all(heading, "")
                    .trim()
                    .replace(' ', "-")
                    == anchor.as_str()
            });
            assert!(has_heading, "{file:?} has {}", &found[0]);
        }
    }
    assert!(link_count > 30, "hardly any link was recognised");
}

#[test]
fn short_help_has_the_main_commands_with_questions_first() {
    let world = World::new();
    let listed = |flag| {
        let help = world.run(&[flag]).ok().stdout;
        let command = Regex::new(r"(?m)^  ([a-z][a-z-]*) ").unwrap();
        Vec::from_iter(
            command
                .captures_iter(&help)
                .map(|found| found[1].to_owned()),
        )
    };
    let short_list = listed("-h");
    assert!(short_list.len() <= 24, "{short_list:?}");
    assert_eq!(short_list[..3], ["search", "def", "refs"]);

    let long_list = listed("--help");
    assert!(long_list.contains(&"install-repo".into()));
    assert!(!long_list.contains(&"unlock".into()));
    world.run(&["unlock"]).ok();
}

#[test]
fn the_names_that_people_guess_lead_to_the_right_command() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("a.py", "def total(): pass\ntotal()\n");
    assert_eq!(repo.run(&["definition", "total"]).ok().places(), ["a.py:1"]);
    assert_eq!(repo.run(&["references", "total"]).ok().places(), ["a.py:2"]);
    assert_eq!(
        repo.run(&["grep", "-in", "^TOTAL"]).ok().places(),
        ["a.py:2"]
    );
    repo.run(&["grep", "-rn", "total"])
        .exits(2)
        .complains("codeindex-sync search");
    repo.run(&["mcp", "--print-config", "codex"])
        .ok()
        .says("serve");
}

#[test]
fn an_error_names_the_command_that_was_typed() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(".gitignore", "built.py\n");
    repo.write("built.py", "");
    for command in ["ask", "refs", "definition"] {
        repo.run(&[command, "alpha", "built.py"])
            .exits(2)
            .complains(&format!("✘ {command} could not answer"));
    }
}

#[test]
fn status_starts_by_saying_whether_it_is_working() {
    let world = World::new();
    let repo = world.repo("r");
    let overview = || {
        let status = repo.run(&["status"]).ok().stdout;
        status.split("✔ Worker").next().unwrap().to_owned()
    };
    repo.run(&["search", "alpha"]).ok();
    repo.write("a.txt", "beta\n");
    repo.run(&["ask", "beta"]).ok();
    assert_snapshot!(overview(), @r"
    ✔ Working: answers include every saved edit
        search: ready; the next use reads what has changed
        def, refs, callers, callees, outline, map, impact: ready; the first use builds its index
        ask: ready
    ");

    repo.run(&["status"])
        .says("1 file changed; it catches up when asked");

    world.serve(json!({}), json!({}));
    repo.sync().ok();
    repo.commit("b.txt", "");
    assert_has(&overview(), "▲ Working, but behind in fake\n");

    world.serve(json!({}), json!({"command": "missing"}));
    repo.sync().exits(1);
    assert_has(
        &overview(),
        "in fake has failed\n  → run: codeindex-sync doctor",
    );
}
