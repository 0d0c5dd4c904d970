//! `impact`: the symbols that a change touches, what uses them, and the tests worth running.

use crate::support::*;

const CART: &str = "\
import json

class Cart:
    def total(self):
        return price(1)

    def clear(self):
        emit('cart-cleared')

def price(count):
    return count * 2

def discount(amount, rate):
    reduced = amount - amount * rate
    return max(reduced, 0)
";

const MAIN: &str = "\
from shop.cart import Cart, discount

class Till:
    def total(self):
        return 0

def pay(cart: Cart):
    return discount(cart.total(), 0.1)

def count(till: Till):
    return till.total()

def main():
    pay(Cart())
";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("workspace/r");
    repo.write("shop/__init__.py", "");
    repo.write("shop/cart.py", CART);
    repo.write("listener.js", "on('cart-cleared', refresh);\n");
    repo.write("tests/conftest.py", "from main import pay\npay(None)\n");
    repo.write(
        "tests/test_till.py",
        "from main import Till\nTill().total()\n",
    );
    repo.write("tests/test_paying.py", "from main import pay\npay(None)\n");
    repo.commit("main.py", MAIN);
    repo
}

fn edit_cart(repo: &Repo, old: &str, new: &str) {
    assert!(CART.contains(old));
    repo.write("shop/cart.py", CART.replace(old, new));
}

#[track_caller]
fn impact(repo: &Repo, arguments: &[&str]) -> String {
    repo.run(&[&["impact"], arguments].concat()).ok().stdout
}

/// Returns the lines of an answer that say what has changed.
#[track_caller]
fn changes(repo: &Repo, arguments: &[&str]) -> String {
    let run = repo.run(&[&["impact", "--json"], arguments].concat()).ok();
    let mut lines = String::new();
    for hit in run.hits() {
        if hit["role"] == "changed" {
            let path = hit["path"].as_str().unwrap();
            lines += &format!("{path}:{}:{}\n", hit["line"], hit["text"].as_str().unwrap());
        }
    }
    lines
}

#[test]
fn an_edit_gives_its_function_the_resolved_users_and_the_tests_that_reach_it() {
    let world = World::new();
    let repo = shop(&world);
    repo.run(&["impact"])
        .exits(1)
        .complains("there is no change");

    edit_cart(&repo, "price(1)", "price(2)");
    assert_snapshot!(repo.run(&["impact"]), @"
    shop/cart.py:4:changed Cart.total  [method; body]
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses Cart.total]
    tests/test_paying.py:1:test  [reaches Cart.total through pay]
    [stderr]
    ▲ the tests are advice, and no proof that the others pass
    ");
    assert_snapshot!(impact(&repo, &["--depth", "2"]), @"
    shop/cart.py:4:changed Cart.total  [method; body]
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses Cart.total]
    main.py:14:pay(Cart())  [in main; uses pay, which leads to Cart.total]
    tests/conftest.py:2:pay(None)  [uses pay, which leads to Cart.total]
    tests/test_paying.py:2:pay(None)  [uses pay, which leads to Cart.total]
    tests/test_paying.py:1:test  [reaches Cart.total through pay]
    ");
    assert_eq!(impact(&repo, &["--tests"]), "tests/test_paying.py\n");

    let hits = repo.run(&["impact", "--json"]).hits();
    let roles: Vec<&Value> = hits.iter().map(|hit| &hit["role"]).collect();
    assert_eq!(roles, ["changed", "affected", "test"]);
}

#[test]
fn each_kind_of_change_to_a_symbol_is_named() {
    let world = World::new();
    let repo = shop(&world);
    let price = "def price(count):\n    return count * 2\n\n";
    for (old, new, expected) in [
        (
            "def price(count)",
            "def price(count, tax)",
            "10:changed price  [function; signature]",
        ),
        (
            "def price(count)",
            "def price(\n    count,\n)",
            "10:changed price  [function; body]",
        ),
        (
            "count * 2",
            "count * 2  # twice",
            "10:changed price  [function; comments]",
        ),
        (price, "", "10:removed price  [function]"),
        (
            "def discount",
            "def rebate",
            "13:renamed rebate  [function; was discount]",
        ),
        (
            "def price",
            "class New:\n    def inner(self): ...\ndef price",
            "10:added New  [class]",
        ),
        (
            "class Cart:",
            "class Cart(Base):",
            "3:changed Cart  [class; signature]",
        ),
        ("import json", "import pickle", "1:changed file"),
    ] {
        edit_cart(&repo, old, new);
        assert_eq!(
            changes(&repo, &[]),
            format!("shop/cart.py:{expected}\n"),
            "{new}"
        );
    }

    repo.write("shop/cart.py", price.to_owned() + &CART.replace(price, ""));
    assert_snapshot!(changes(&repo, &[]), @"shop/cart.py:1:moved price  [function; within the file]");
    repo.write("shop/cart.py", CART.replace('\n', "\r\n"));
    assert_snapshot!(changes(&repo, &[]), @"shop/cart.py:15:changed file");
}

#[test]
fn a_change_in_c_is_told_from_one_in_its_comments_and_overloads_are_told_apart() {
    let world = World::new();
    let repo = world.repo("r");
    repo.write(
        "a.c",
        "struct s {\n  int old; /* x */\n};\nint f(void) {\n  return 1; /* one */\n}\n",
    );
    repo.commit("A.java", "class A {\n  int f(int a) { return a; }\n}\n");
    repo.write(
        "a.c",
        "struct s {\n  int newer; /* y */\n};\nint f(void) {\n  return 1; /* 1 */\n}\n",
    );
    repo.write(
        "A.java",
        "class A {\n  int f() { return 0; }\n  int f(int a) { return a; }\n}\n",
    );
    assert_snapshot!(changes(&repo, &[]), @"
    a.c:2:renamed s.newer  [field; was s.old]
    A.java:2:added A.f  [method]
    a.c:4:changed f  [function; comments]
    ");
}

#[test]
fn uses_of_what_was_removed_renamed_or_moved_come_before_other_uses() {
    let world = World::new();
    let repo = shop(&world);
    let total = "    def total(self):\n        return price(1)\n\n";
    let without_total = CART.replace(total, "").replace("count * 2", "count * 3");
    repo.write(
        "shop/cart.py",
        without_total.replace("def discount", "def rebate"),
    );
    // `till.total()` is another class's method.
    assert_snapshot!(impact(&repo, &[]), @"
    shop/cart.py:4:removed Cart.total  [method]
    shop/cart.py:10:renamed rebate  [function; was discount]
    shop/cart.py:7:changed price  [function; body]
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses Cart.total, which was removed]
    main.py:1:from shop.cart import Cart, discount  [uses discount, which was renamed to rebate]
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses discount, which was renamed to rebate]
    tests/test_till.py:1:test  [has the word total]
    ");

    let (before, discount) = CART.split_at(CART.find("def discount").unwrap());
    repo.write("shop/cart.py", before);
    repo.write("shop/rates.py", discount);
    assert_snapshot!(impact(&repo, &[]), @"
    shop/rates.py:1:moved discount  [function; was in shop/cart.py]
    main.py:1:from shop.cart import Cart, discount  [uses discount, which was moved to shop/rates.py]
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses discount, which was moved to shop/rates.py]
    tests/test_paying.py:1:test  [reaches discount through pay, by name]
    ");

    let mended_import = "import Cart\nfrom shop.rates import discount";
    repo.write(
        "main.py",
        MAIN.replace("import Cart, discount", mended_import),
    );
    assert_lacks(&impact(&repo, &[]), "which was moved");
}

#[test]
fn a_removed_literal_name_or_key_that_still_stands_elsewhere_is_shown() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("docs.md", "Call `discount`, for a discount.\n");
    repo.write("settings.py", "LIMIT = config['max_items']\n");
    repo.commit("config.yml", "max_items: 3\n");
    let edited = CART.replace("cart-cleared", "cart-emptied");
    repo.write("shop/cart.py", edited.replace("def discount", "def rebate"));
    repo.write("config.yml", "item_limit: 3\n");

    let mut leftovers = impact(&repo, &[]);
    leftovers = leftovers
        .split_inclusive('\n')
        .filter(|line| line.contains("still has"))
        .collect();
    assert_snapshot!(leftovers, @r#"
    listener.js:1:on('cart-cleared', refresh);  [still has "cart-cleared", which the change removed]
    settings.py:1:LIMIT = config['max_items']  [in LIMIT; still has "max_items", which the change removed]
    docs.md:1:Call `discount`, for a discount.  [still has discount, which was renamed to rebate]
    "#);
}

#[test]
fn a_test_is_also_suggested_for_its_name_and_for_its_history() {
    let world = World::new();
    let repo = shop(&world);
    repo.commit("tests/test_cart.py", "");
    for round in 0..2 {
        repo.write("shop/cart.py", format!("{CART}# {round}\n"));
        repo.commit("tests/flows.tcl", &format!("test {round}\n"));
    }
    edit_cart(&repo, "import json", "import pickle");
    assert_snapshot!(impact(&repo, &[]), @"
    shop/cart.py:1:changed file
    tests/flows.tcl:1:test  [changed together in 2 of 2 commits]
    tests/test_cart.py:1:test  [named for cart.py]
    ");
}

#[test]
fn a_commit_and_both_kinds_of_range_are_compared_as_git_does() {
    let world = World::new();
    let repo = shop(&world);
    repo.git(&["switch", "-qc", "topic"]);
    repo.commit("shop/cart.py", &CART.replace("count * 2", "count * 3"));
    repo.git(&["switch", "-q", "main"]);
    repo.commit("extra.py", "def extra(): ...\n");
    // Neither this edit nor the checked-out branch has any part in the answers.
    edit_cart(&repo, "price(1)", "0");

    let price = "shop/cart.py:10:changed price  [function; body]\n";
    assert_eq!(changes(&repo, &["topic"]), price);
    assert_eq!(changes(&repo, &["main...topic"]), price);
    assert_eq!(
        changes(&repo, &["..topic"]),
        format!("extra.py:1:removed extra  [function]\n{price}")
    );
    assert_has(&impact(&repo, &["topic"]), "[in Cart.total; uses price]");
    repo.run(&["impact", "topic..topic"]).exits(1);
    repo.run(&["impact", "main..absent"])
        .exits(2)
        .complains("\"absent\" names no commit");
    repo.run(&["impact", "--", "--output=x"])
        .exits(2)
        .complains("names no commit");

    repo.shell("git checkout -q .; git merge -q topic");
    assert_eq!(changes(&repo, &["HEAD"]), price);
    repo.run(&["impact", "HEAD"]).complains("is a merge");
}

#[test]
fn files_without_symbols_are_listed_whatever_they_are() {
    let world = World::new();
    let library = world.repo("library");
    let repo = world.empty_repo("workspace/r");
    repo.write("first.py", "def first(): ...\n");
    let first = "first.py:1:added first  [function]\n";
    assert_eq!(changes(&repo, &[]), first);
    repo.commit("notes.txt", "one\ntwo\n");
    assert_eq!(
        changes(&repo, &["HEAD"]),
        format!("{first}notes.txt:1:added file\n")
    );

    repo.git(&["submodule", "-q", "add", library.path(), "sub"]);
    repo.shell("ln -s a link; printf 'a\\0' > image.png; git add -A; git commit -qm more");
    repo.shell("rm link; ln -s a link; touch first.py");
    repo.run(&["impact"]).exits(1);

    world
        .at(repo.dir.join("sub"))
        .commit("lib.py", "def inner(): ...\n");
    repo.shell("ln -sf b link; printf 'b\\0' > image.png; chmod +x first.py; printf 'one\\n2\\n' > notes.txt");
    assert_snapshot!(changes(&repo, &[]), @"
    sub/lib.py:1:added inner  [function]
    first.py:1:changed file  [not its content]
    image.png:1:changed file
    link:1:changed file
    notes.txt:2:changed file
    sub:1:changed file
    ");
}

#[test]
fn a_conflict_in_progress_is_a_gap() {
    let world = World::new();
    let repo = shop(&world);
    repo.git(&["switch", "-qc", "topic"]);
    repo.commit("shop/cart.py", &CART.replace("count * 2", "count * 3"));
    repo.git(&["switch", "-q", "main"]);
    repo.commit("shop/cart.py", &CART.replace("count * 2", "count * 4"));
    repo.shell("git merge topic").exits(1);
    repo.run(&["impact"])
        .ok()
        .says("changed price")
        .complains("shop/cart.py (in conflict");
}

#[test]
fn the_oldest_commit_of_a_shallow_clone_is_not_taken_for_a_first_commit() {
    let world = World::new();
    let origin = shop(&world);
    origin.commit("extra.py", "");
    let clone = world.at("workspace/shallow");
    let url = format!("file://{}", origin.path());
    origin.git(&["clone", "-q", "--depth=1", &url, clone.path()]);
    clone
        .run(&["impact", "HEAD"])
        .exits(2)
        .complains("this shallow clone ends at");
    clone
        .run(&["impact", "HEAD~2..HEAD"])
        .exits(2)
        .complains("git fetch --unshallow");
}

#[test]
fn a_large_answer_keeps_the_first_of_each_kind_and_counts_the_rest() {
    let world = World::new();
    let repo = shop(&world);
    let callers: String = (0..100)
        .map(|number| format!("def f{number}():\n    price(1)\n"))
        .collect();
    repo.commit(
        "many.py",
        &format!("from shop.cart import price\n{callers}"),
    );
    edit_cart(&repo, "count * 2", "count * 3");

    let run = repo
        .run(&["impact"])
        .ok()
        .says("tests/test_paying.py:1:test");
    assert_eq!(run.stdout.lines().count(), 50);
    run.complains("not shown: 53 of 101 uses");
    assert_eq!(impact(&repo, &["-m", "500"]).lines().count(), 103);
}

#[test]
fn an_agent_gets_the_same_answer_but_nothing_of_a_file_that_is_ignored_today() {
    let world = World::new();
    let repo = shop(&world);
    repo.commit("keys.py", "SECRET_TOKEN = 'hunter2'\n");
    repo.shell("git rm -q --cached keys.py; echo keys.py > .gitignore");
    edit_cart(&repo, "price(1)", "price(2)");
    assert_has(&impact(&repo, &[]), "removed SECRET_TOKEN");

    let mut served = Served::start_patient(repo.command(PROGRAM));
    let (_, reply) = served.call("impact", json!({}));
    assert_snapshot!(reply, @"
    shop/cart.py:4:changed Cart.total  [method; body]
    .gitignore:1:added file
    main.py:8:return discount(cart.total(), 0.1)  [in pay; uses Cart.total]
    tests/test_paying.py:1:test  [reaches Cart.total through pay]
    [the tests are advice, and no proof that the others pass]
    ");
    let (_, reply) = served.call("impact", json!({"rev": "HEAD"}));
    assert_snapshot!(reply, @"
    Nothing found
    [there is no change]
    ");
}

#[test]
fn the_imports_of_a_name_that_is_no_longer_exported_are_shown() {
    let world = World::new();
    let repo = world.repo("r");
    let function = "function sub(a) { return a }\nexport const z = 1;\n";
    repo.write("inner.js", format!("export {function}"));
    repo.write("user.js", "import {sub} from './lib.js';\nsub(2);\n");
    repo.write("other.js", "function sub() {}\nsub();\n");

    let with_keyword = format!("export {function}");
    let with_list = format!("{function}export {{ sub }};\n");
    let passed_on = "export { sub, z } from './inner.js';\n";
    for (old, new) in [
        (with_keyword.as_str(), function),
        (with_list.as_str(), function),
        (passed_on, "export { z } from './inner.js';\n"),
    ] {
        repo.commit("lib.js", old);
        repo.write("lib.js", new);
        let answer = impact(&repo, &[]);
        let remark = "[uses sub, which lib.js no longer exports]";
        assert_has(
            &answer,
            &format!("user.js:1:import {{sub}} from './lib.js';  {remark}"),
        );
        assert_has(&answer, &format!("user.js:2:sub(2);  {remark}"));
        assert_lacks(&answer, "other.js");
    }
}

#[test]
fn a_change_to_a_default_export_without_a_name_shows_its_imports() {
    let world = World::new();
    let repo = world.repo("r");
    let module = "import 'a';\nexport default function () {\n  return 1;\n}\n";
    repo.write("lib.js", module);
    repo.commit("user.js", "import run from './lib.js';\nrun();\n");

    repo.write("lib.js", module.replace("()", "(x)"));
    assert_snapshot!(impact(&repo, &[]), @"
    lib.js:2:changed file
    user.js:1:import run from './lib.js';  [uses the default export of lib.js]
    user.js:2:run();  [uses the default export of lib.js]
    ");
    repo.write("lib.js", module.replace("'a'", "'b'"));
    assert_lacks(&impact(&repo, &[]), "user.js");
}

#[test]
fn a_new_signature_shows_the_overrides_and_definitions_that_have_not_followed() {
    let world = World::new();
    let repo = world.repo("r");
    let classes =
        "class Base:\n    def run(self, a): ...\nclass Kid(Base):\n    def run(self, b): ...\n";
    repo.write("jobs.py", classes);
    repo.write("g.c", "#include \"g.h\"\nint g(int a) { return a; }\n");
    repo.commit("g.h", "int g(int a);\n");

    repo.write("g.h", "int g(long a);\n");
    repo.write("jobs.py", classes.replace(", a)", ", a, c)"));
    assert_snapshot!(impact(&repo, &[]), @"
    g.h:1:changed g  [function declaration; signature]
    jobs.py:2:changed Base.run  [method; signature]
    g.c:2:int g(int a)  [defines g, whose signature has changed]
    jobs.py:4:def run(self, b)  [overrides Base.run, whose signature has changed]
    ");

    repo.write("g.c", "#include \"g.h\"\nint g(long a) { return a; }\n");
    repo.write("jobs.py", classes.replace("self,", "self, c,"));
    assert_lacks(&impact(&repo, &[]), "whose signature");
}

#[test]
fn a_rename_is_seen_along_with_that_of_its_file_but_not_where_copies_were_merged() {
    let world = World::new();
    let repo = world.repo("r");
    let body = "(self, path, service):\n        return Route(path, service, self)\n";
    let class = |name: &str| format!("class {name}:\n    def route{body}");
    repo.commit("app.py", &(class("A") + &class("B")));
    let nest = format!("    def nest{}", body.replace("Route", "Nested"));
    let merged = format!(
        "{}{nest}class A(Dsl): ...\nclass B(Dsl): ...\n",
        class("Dsl")
    );
    repo.commit("app.py", &merged);
    assert_lacks(&changes(&repo, &["HEAD"]), "renamed");
    let history = repo.run(&["history", "nest"]).ok().stdout;
    assert_has(&history, "added in app.py");
    assert_lacks(&history, "renamed");

    repo.commit("w.py", "def w(a):\n    b = a + 1\n    return b * 2\n");
    repo.shell("git mv w.py v.py; sed -i 's/def w/def v/' v.py");
    assert_snapshot!(changes(&repo, &[]), @"v.py:1:renamed v  [function; was w in w.py]");
}

#[test]
fn a_symlink_or_a_folder_that_takes_a_path_is_described_as_it_is() {
    let world = World::new();
    let repo = world.repo("r");
    repo.shell("ln -s a old; echo text > x; git add -A; git commit -qm links");
    repo.shell("rm old x; ln -s a new; git add new; mkdir x; echo text > x/y");
    assert_snapshot!(repo.run(&["impact"]), @"
    new:1:added file
    old:1:removed file
    x:1:removed file
    x/y:1:added file
    [stderr]
    ▲ no test was found for this change, which is no proof that the tests pass
    ");
}
