//! `ask` with a whole bug report or a stack trace, and questions about tests.

use crate::support::*;

/// Returns a project in which `app/noise.py` has more of every report's words than the right file.
fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("shop");
    let padding = "def other():\n    return 'padding padding padding padding'\n\n".repeat(40);
    let cart = "class Cart:\n    def total(self):\n        return self.lines[0]\n";
    repo.write("app/cart.py", format!("{padding}{cart}"));
    repo.write("app/till.py", "def pay(cart):\n    return cart.total()\n");
    repo.write(
        "app/stock.py",
        "def take(n):\n    raise KeyError(f'{n} is no longer on any shelf')\n",
    );
    let words =
        "# pay total cart lines index error range shelf longer any checkout crashes tests run\n";
    repo.write("app/noise.py", words.repeat(8));
    repo.write(
        "tests/test_cart.py",
        "def test_total():\n    assert Cart().total()\n",
    );
    repo.commit("CONTRIBUTING.md", "Run `make check` for the tests.\n");
    repo
}

/// Returns the first hit as `path container`.
#[track_caller]
fn first(repo: &Repo, question: &str) -> String {
    let hit = repo
        .run(&["ask", "--json", "--", question])
        .ok()
        .hits()
        .remove(0);
    let container = hit["container"].as_str().unwrap_or("-");
    format!("{} {container}", hit["path"].as_str().unwrap())
}

#[test]
fn a_trace_from_another_machine_and_version_leads_to_the_innermost_frame_of_the_project() {
    let world = World::new();
    let repo = shop(&world);
    let trace = r#"Traceback (most recent call last):
  File "C:\ci\app\till.py", line 70, in pay
    return cart.total()
  File "C:\ci\app\cart.py", line 2, in total
    return self.lines[0]
  File "C:\py\site-packages\lists\stock.py", line 2, in take
    raise IndexError
IndexError: list index out of range
"#;
    assert_eq!(first(&repo, trace), "app/cart.py Cart.total");
    repo.run(&["ask", "-m1", trace])
        .says("return self.lines[0]");
}

#[test]
fn the_frames_of_a_crash_handler_count_for_little() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(
        "debug.c",
        "void logStackTrace(void) {}\nvoid sigsegvHandler(int signal) {\n  logStackTrace();\n}\n",
    );
    repo.commit("db.c", "int lookup(int *key) {\n  return *key;\n}\n");
    let trace = "#0 0x1 in logStackTrace /ci/debug.c:1\n#1 0x2 in sigsegvHandler /ci/debug.c:3\n#2 0x3 in lookup /ci/db.c:2\n";
    assert_eq!(first(&repo, trace), "db.c lookup");

    let dump = "The stack of the signal handler is in the log\n".repeat(30);
    let crash_report = format!("=== CRASH REPORT ===\n{trace}{dump}");
    assert_eq!(first(&repo, &crash_report), "db.c lookup");
}

#[test]
fn a_message_that_stands_in_the_source_outweighs_a_template() {
    let world = World::new();
    let repo = shop(&world);
    let template = "<!-- pay total cart checkout -->\n- [x] I run the tests\n".repeat(40);
    let report = format!("It stops\n{template}KeyError: 12 is no longer on any shelf\n");
    assert_eq!(first(&repo, &report), "app/stock.py take");
}

#[test]
fn a_report_on_stdin_gives_the_same_answer_however_it_was_saved_up_to_a_limit() {
    let world = World::new();
    let repo = shop(&world);
    let report = "Cart.total fails\nKeyError: 12 is no longer on any shelf\n";
    let expected = repo.run(&["ask", report]).ok().stdout;
    let ask_with_stdin = |bytes: &[u8], arguments: &str| {
        world.write("report", bytes);
        let script = format!(
            "'{PROGRAM}' ask {arguments} < '{}'",
            world.at("report").path()
        );
        repo.command("sh").args(["-c", &script]).output().unwrap()
    };

    let windows_text = format!("\u{feff}{}", report.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows_text
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for (bytes, arguments) in [
        (report.as_bytes(), ""),
        (windows_text.as_bytes(), "-"),
        (&utf16, "- ."),
    ] {
        let output = ask_with_stdin(bytes, arguments);
        assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    }

    let mut long = report.repeat(5000).into_bytes();
    long.truncate(256 << 10);
    assert!(ask_with_stdin(&long, "").status.success());
    long.push(b'a');
    for (bytes, message) in [(&long[..], "over 256 kB"), (b" \n", "there is no question")] {
        let output = ask_with_stdin(bytes, "");
        assert_eq!(output.status.code(), Some(2));
        assert_has(&String::from_utf8_lossy(&output.stderr), message);
    }
}

#[test]
fn scraps_of_traces_never_break_the_tool() {
    let world = World::new();
    let repo = shop(&world);
    let scraps = [
        "File \"",
        "\", line ",
        "0",
        "4294967296",
        ", in ",
        "app/cart.py",
        ":",
        "\n",
        "\n",
        "  at ",
        "(",
        ")",
        "#0 ",
        " in ",
        "é",
        "総",
        "total",
        "<",
        ">d__",
        " as ",
        ">::",
        "+0x",
        "panicked at ",
        "https://a/blob/",
        "#L",
        "```",
        "<!--",
        "\u{1b}[",
        "Error: ",
        ".",
        "/",
        "---> ",
        "`",
        "'",
        " ",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..12 {
        let mut question = String::from("cart\n");
        for _ in 0..3000 {
            question += scraps[rng.usize(..scraps.len())];
        }
        repo.run(&["ask", "--", &question]).ok();
    }
}

#[test]
fn a_question_about_tests_finds_them_and_one_about_running_them_finds_the_instructions() {
    let world = World::new();
    let repo = shop(&world);
    assert_eq!(
        first(&repo, "tests of the cart total"),
        "tests/test_cart.py test_total"
    );
    assert_eq!(first(&repo, "How do I run the tests?"), "CONTRIBUTING.md -");
}
