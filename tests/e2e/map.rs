//! `map`, and the overview that an agent gets from `outline`.

use crate::support::*;

fn shop(world: &World, module_count: usize) -> Repo<'_> {
    let repo = world.empty_repo("r");
    repo.write(
        "shop/cart.py",
        "class Cart: ...\ndef price(count): ...\ndef unused(): ...\n",
    );
    repo.write(
        "shop/cli.py",
        "from shop.cart import price\ndef main():\n    price(1)\n",
    );
    for number in 0..module_count {
        let code = format!("from shop.cart import Cart\ndef view_{number}():\n    return Cart()\n");
        let folder = number / 20;
        repo.write(format!("shop/views/{folder}/v{number}.py"), code);
    }
    repo.write("vendor/lib.c", "int main(void) {}\n");
    repo.write("shop/api_pb2.py", "class Message: ...\n");
    repo.write(
        "tests/test_cart.py",
        "from shop.cart import unused\nunused()\n",
    );
    repo.commit("README.md", "# Shop\n");
    repo
}

#[test]
fn it_gives_the_folders_the_entry_points_and_what_the_source_uses_most() {
    let world = World::new();
    let repo = shop(&world, 2);
    assert_snapshot!(repo.run(&["map"]).ok().stdout, @"
    shop/  python; 4 files, 6 symbols
    shop/views/0/  python; 2 files, 2 symbols
    shop/  generated; 1 file
    ./  prose; 1 file
    tests/  tests; 1 file
    vendor/  vendored; 1 file
    README.md:1:[introduction]
    shop/cli.py:2:def main()  [entry point]
    shop/cart.py:1:class Cart  [used by 50%]
    shop/cart.py:2:def price(count)  [used by 25%]
    ");
    assert_snapshot!(repo.run(&["map", "tests"]).ok().stdout, @"tests/  python; 1 file, 0 symbols");
}

#[test]
fn it_keeps_to_its_budget_and_an_agent_gets_it_for_a_large_folder() {
    let world = World::new();
    let repo = shop(&world, 400);
    let whole = repo.run(&["map"]).ok().stdout;
    let short = repo.run(&["map", "--tokens", "100"]).ok().stdout;
    assert!(short.len() <= 300 && whole.len() > 300, "{short}");

    let mut served = Served::start_patient(repo.command(PROGRAM));
    let (_, reply) = served.call("outline", json!({"path": "."}));
    assert_has(&reply, whole.trim_end());
    let (_, reply) = served.call("outline", json!({"path": "shop/views", "limit": 5}));
    assert_has(&reply, "def view_0()");
    repo.run(&["outline", "."]).says("def view_399()");
}

#[test]
fn it_names_the_source_that_is_not_parsed_and_takes_no_file() {
    let world = World::new();
    let repo = shop(&world, 2);
    repo.write("shop/till.ex", "defmodule Till do\nend\n");
    repo.run(&["map"])
        .ok()
        .complains("results may be missing from shop/till.ex");
    repo.run(&["map", "shop/cart.py"])
        .exits(2)
        .complains("codeindex-sync outline");
}

#[test]
fn code_in_a_folder_for_docs_is_source() {
    let world = World::new();
    let repo = shop(&world, 2);
    repo.write("doc/man.py", "def write_page(): pass\n");
    repo.run(&["map"])
        .ok()
        .says("doc/  python; 1 file, 1 symbol");
}
