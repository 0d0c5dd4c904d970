//! `history`: the commits that changed one definition.

use fastrand::Rng;

use crate::support::*;

const TOTAL: &str = "def total(items, rate):\n    amount = sum(items)\n    return amount * rate\n";
const OTHER: &str = "def other():\n    return 0\n";

fn commit_all(repo: &Repo, subject: &str) {
    repo.git(&["add", "-A"]);
    repo.git(&["commit", "-qm", subject]);
}

fn commit_file(repo: &Repo, path: &str, content: &str, subject: &str) {
    repo.write(path, content);
    commit_all(repo, subject);
}

/// Returns the lines of an answer without their ids and dates.
#[track_caller]
fn history(repo: &Repo, arguments: &[&str]) -> String {
    let run = repo.run(&[&["history"], arguments].concat()).ok();
    let id_and_date = regex::Regex::new(r"(?m)^[0-9a-f]{9} \d{4}-\d\d-\d\d ").unwrap();
    id_and_date.replace_all(&run.stdout, "").into()
}

#[track_caller]
fn subjects(repo: &Repo, name: &str) -> Vec<String> {
    let hits = repo.run(&["history", name, "--json"]).ok().hits();
    hits.iter()
        .map(|hit| hit["subject"].as_str().unwrap().into())
        .collect()
}

/// Has `sum_up` in `money.py`, which began as `total` in `cart.py`.
fn travelled(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    commit_file(&repo, "cart.py", &format!("{TOTAL}\n{OTHER}"), "add");
    repo.git(&["tag", "-am", "release", "v1.9"]);
    let other = OTHER.replace('0', "1");
    commit_file(
        &repo,
        "cart.py",
        &format!("{TOTAL}\n{other}"),
        "edit a neighbour",
    );
    commit_file(&repo, "cart.py", &format!("{other}\n{TOTAL}"), "reorder");
    let total = TOTAL.replace("sum(items)", "sum(items, 0)");
    commit_file(&repo, "cart.py", &format!("{other}\n{total}"), "edit");
    repo.git(&["tag", "before-the-move"]);
    repo.shell("mkdir shop; git mv cart.py shop/cart.py");
    commit_all(&repo, "move the file");
    repo.git(&["tag", "v1.10"]);
    repo.write("shop/cart.py", &other);
    commit_file(
        &repo,
        "money.py",
        &format!("import os\n{total}"),
        "move the function",
    );
    repo.git(&["tag", "v2.0"]);
    commit_file(
        &repo,
        "money.py",
        &format!("import os\n{}", total.replace("total", "sum_up")),
        "rename",
    );
    repo
}

#[test]
fn a_definition_is_followed_through_moves_and_renames_but_its_neighbours_are_not() {
    let world = World::new();
    let repo = travelled(&world);
    assert_snapshot!(history(&repo, &["sum_up"]), @"
    Test: rename  [in no release; renamed from total]
    Test: move the function  [in v2.0; moved from shop/cart.py]
    Test: move the file  [in v1.10; moved from cart.py]
    Test: edit  [in v1.10]
    Test: add  [in v1.9; added in cart.py]
    ");
    assert_snapshot!(history(&repo, &["total", "--rev", "before-the-move", "-p"]), @"
    Test: edit  [in v1.10]
    --- cart.py
    +++ cart.py
    @@ -4,3 +4,3 @@
     def total(items, rate):
    -    amount = sum(items)
    +    amount = sum(items, 0)
         return amount * rate
    Test: add  [in v1.9; added in cart.py]
    --- /dev/null
    +++ cart.py
    @@ -0,0 +1,3 @@
    +def total(items, rate):
    +    amount = sum(items)
    +    return amount * rate
    ");
    assert_eq!(history(&repo, &["sum_up", "-m", "2"]).lines().count(), 2);
    repo.run(&["history", "total"])
        .exits(1)
        .complains("no definition of total");

    for position in ["money.py:2", "money.py:2:6", "money.py:4"] {
        assert_eq!(
            subjects(&repo, position),
            subjects(&repo, "sum_up"),
            "{position}"
        );
    }
}

#[test]
fn a_prototype_an_overload_and_a_namesake_are_not_taken_for_the_definition() {
    let world = World::new();
    let repo = world.repo("r");
    commit_file(
        &repo,
        "a.c",
        "int f(int a);\nint f(int a) {\n  return a;\n}\n",
        "add",
    );
    commit_file(
        &repo,
        "a.c",
        "int f(int b);\nint f(int a) {\n  return a;\n}\n",
        "prototype",
    );
    commit_file(
        &repo,
        "a.c",
        "int f(int b);\n/* Doc. */\nint f(int a) {\n  return a;\n}\n",
        "doc",
    );
    assert_eq!(subjects(&repo, "f"), ["doc", "add"]);

    let first = "  int g(int a) {\n    return a;\n  }\n";
    let second = "  int g(long a) {\n    return 0;\n  }\n";
    commit_file(
        &repo,
        "A.java",
        &format!("class A {{\n{first}}}\n"),
        "first",
    );
    commit_file(
        &repo,
        "A.java",
        &format!("class A {{\n{first}{second}}}\n"),
        "overload",
    );
    commit_file(&repo, "B.java", &format!("class B {{\n{first}}}\n"), "copy");
    assert_eq!(subjects(&repo, "A.java:2"), ["first"]);
    assert_eq!(subjects(&repo, "A.java:5"), ["overload"]);
    assert_eq!(subjects(&repo, "B.g"), ["copy"]);
    repo.run(&["history", "g"])
        .ok()
        .complains("for another of that name: A.java:5, B.java:2");
}

#[test]
fn a_file_that_is_renamed_to_another_language_before_it_is_rewritten_is_followed() {
    let world = World::new();
    let repo = world.repo("r");
    let java = "package shop;\n\npublic final class Cart {\n  public static int total(int[] items) throws IOException {\n    return items.length;\n  }\n}\n";
    commit_file(&repo, "Cart.java", java, "add");
    repo.git(&["mv", "Cart.java", "Cart.kt"]);
    commit_all(&repo, "rename");
    let kotlin = "package shop\n\nclass Cart {\n  fun total(items: IntArray): Int {\n    return items.size\n  }\n}\n";
    commit_file(&repo, "Cart.kt", kotlin, "rewrite");
    assert_eq!(subjects(&repo, "total"), ["rewrite", "rename", "add"]);
}

#[test]
fn a_merge_is_listed_only_if_it_differs_from_each_parent() {
    let world = World::new();
    let repo = world.repo("r");
    let body =
        |first, last| format!("def f():\n    a = {first}\n    b = 0\n    c = 0\n    d = {last}\n");
    commit_file(&repo, "a.py", &body(0, 0), "add");
    repo.git(&["switch", "-qc", "one"]);
    commit_file(&repo, "a.py", &body(1, 0), "one");
    repo.shell("git switch -qc two main");
    commit_file(&repo, "a.py", &body(0, 2), "two");
    repo.shell("git switch -q main; git merge -q --no-ff -m plain one; git merge -q -m joins two");

    let mut found = subjects(&repo, "f");
    found[1..3].sort();
    assert_eq!(found, ["joins", "one", "two", "add"]);

    // One side moves the file, and the other edits the function in its old place.
    repo.shell("git branch edit; git mv a.py b.py; git commit -qm move; git switch -q edit");
    commit_file(&repo, "a.py", &body(3, 2), "edit");
    repo.shell("git switch -q main; git merge -q -m follows edit");
    let mut found = subjects(&repo, "f");
    found[..2].sort();
    assert_eq!(found[..3], ["edit", "move", "joins"]);
}

#[test]
fn in_seeded_histories_exactly_the_commits_that_changed_a_function_are_listed() {
    for seed in seeds(3) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.repo("r");
        // Each function has a name, a file and lines, and the subjects of the commits that changed it.
        let mut functions = Vec::new();
        for name in ["apple", "berry", "cherry", "damson"] {
            let lines = vec![format!("{name}_start()"); 4];
            functions.push((name, "a.py", lines, vec!["0".to_owned()]));
        }

        for step in 0..40 {
            let (_, file, lines, subjects) = random.choice(&mut functions).unwrap();
            let before = (*file, lines.clone());
            match random.u8(..5) {
                _ if step == 0 => {}
                0 => *file = random.choice(["a.py", "b.py"]).unwrap(),
                1 => lines.insert(random.usize(..=lines.len()), format!("step({step})")),
                2 if lines.len() > 2 => drop(lines.remove(random.usize(..lines.len()))),
                _ => {}
            }
            if before != (*file, lines.clone()) {
                subjects.insert(0, step.to_string());
            }
            if random.u8(..4) == 0 {
                random.shuffle(&mut functions);
            }

            for path in ["a.py", "b.py"] {
                let mut text = format!("# {step}\n");
                for (name, _, lines, _) in functions.iter().filter(|function| function.1 == path) {
                    text += &format!("\ndef {name}():\n    {}\n", lines.join("\n    "));
                }
                repo.write(path, text);
            }
            commit_all(&repo, &step.to_string());
        }
        for (name, _, _, expected) in functions {
            assert_eq!(subjects(&repo, name), expected, "seed {seed}, {name}");
        }
    }
}

#[test]
fn what_is_not_committed_is_named_and_does_not_mislead_the_walk() {
    let world = World::new();
    let repo = world.empty_repo("workspace/r");
    repo.write("cart.py", TOTAL);
    repo.run(&["history", "total"])
        .exits(1)
        .complains("total is not committed yet");

    commit_all(&repo, "add");
    repo.write("cart.py", format!("{OTHER}\n{TOTAL}").replace('\n', "\r\n"));
    assert_eq!(repo.run(&["history", "total"]).ok().stderr, "");
    repo.run(&["history", "other"])
        .exits(1)
        .complains("not committed yet");
    repo.shell("mv cart.py moved.py");
    repo.run(&["history", "total"])
        .ok()
        .says(": add ")
        .complains("changes that are not committed");
}

#[test]
fn a_shallow_or_partial_clone_says_where_its_history_ends_and_fetches_nothing() {
    let world = World::new();
    let origin = travelled(&world);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let url = format!("file://{}", origin.path());
    for (option, kind, listed_count) in [
        ("--depth=2", "shallow", 1),
        ("--filter=blob:none", "partial", 0),
        ("--filter=tree:0", "partial", 0),
    ] {
        let clone = world.at(format!("workspace/{option}"));
        origin.git(&["clone", "-q", option, &url, clone.path()]);
        let objects = clone.git(&["count-objects", "-v"]);

        let run = clone.run(&["history", "sum_up", "--json"]);
        assert_eq!(run.hits().len(), listed_count, "{option}");
        assert_eq!(
            run.gaps(),
            ["history: money.py"],
            "{option}: {}",
            run.stderr
        );
        run.complains(&format!("the history of this {kind} clone ends at"));
        assert_eq!(clone.git(&["count-objects", "-v"]), objects);

        clone.write("money.py", "def sum_up(): ...\n");
        clone.run(&["impact"]).ok().says("changed sum_up");
    }
}

#[test]
fn a_definition_in_a_submodule_has_the_history_of_that_repository() {
    let world = World::new();
    let library = world.repo("library");
    commit_file(&library, "lib.py", TOTAL, "in the library \x1b[31m");
    let repo = world.repo("r");
    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    commit_all(&repo, "add the submodule");
    assert_snapshot!(history(&repo, &["total"]), @"Test: in the library   [in no release; added in sub/lib.py]");
}

#[test]
fn an_agent_gets_pages_and_nothing_of_a_file_that_is_ignored_today() {
    let world = World::new();
    let repo = travelled(&world);
    let mut served = Served::start_patient(repo.command(PROGRAM));
    let pages = served.all_pages("history", json!({"name": "money.py:2", "limit": 2}));
    let commits = pages.iter().filter(|line| line.contains(" Test: "));
    assert_eq!(commits.count(), 5, "{pages:?}");

    repo.write(".gitignore", "/cart.py\n");
    let (_, reply) = served.call("history", json!({"name": "sum_up", "patch": true}));
    assert_has(&reply, "the definition was then in an ignored file");
    assert_lacks(&reply, "sum(items)");
}

#[test]
fn a_file_whose_name_has_a_line_break_is_refused_for_that_reason() {
    let world = World::new();
    let repo = world.repo("r");
    commit_file(&repo, "a\nb.py", TOTAL, "add");
    repo.run(&["history", "total"])
        .exits(2)
        .complains("name has a line break");
}
