//! Places such as `db.c:12`, as `find`, `outline` and `def` take them.

use crate::support::*;

const CART: &str = "\
def price(): ...
def tax(): ...

class Cart:
    def total(self):
        return price() + tax()
";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    repo.write("a/util.py", "");
    repo.write("b/util.py", "");
    repo.commit("src/shop/cart.py", CART);
    repo
}

#[test]
fn each_way_to_write_a_place_gives_the_same_answers() {
    let world = World::new();
    let repo = shop(&world);
    let around = "src/shop/cart.py:4:class Cart  [class, lines 4-6]\nsrc/shop/cart.py:5:  def total(self)  [method, lines 5-6]\n";
    let mut served = Served::start_patient(repo.command(PROGRAM));
    for place in [
        "cart.py:6",
        "src/shop/cart.py:6:16",
        r#"  File "cart.py", line 6, in total"#,
        "/home/runner/work/r/src/shop/cart.py:6",
        r"D:\a\src\shop\cart.py:6",
    ] {
        assert_eq!(repo.run(&["find", place]).ok().stdout, "src/shop/cart.py\n");
        assert_eq!(repo.run(&["outline", place]).ok().stdout, around);
        repo.run(&["def", place]).ok().says("cart.py:1:def price()");

        assert_has(
            &served.call("find", json!({"pattern": place})).1,
            "src/shop/cart.py",
        );
        assert_has(
            &served.call("outline", json!({"path": place})).1,
            around.trim_end(),
        );
        assert_has(
            &served.call("definition", json!({"name": place})).1,
            "def price()",
        );
    }
    repo.run(&["def", "cart.py:6"]).says("def tax()");
}

#[test]
fn a_place_that_fits_several_files_no_symbol_or_no_line_says_so() {
    let world = World::new();
    let repo = shop(&world);
    repo.run(&["outline", "util.py:1"])
        .exits(2)
        .complains("fits several files: a/util.py, b/util.py");
    repo.run(&["outline", "cart.py:7"])
        .exits(2)
        .complains("has lines 1 to 6");
    repo.run(&["outline", "/usr/lib/cart.py:1"])
        .exits(2)
        .complains("/usr/lib/cart.py");
    assert_snapshot!(repo.run(&["outline", "cart.py:3"]), @"
    src/shop/cart.py:2:def tax()  [function, line 2]
    src/shop/cart.py:4:class Cart  [class, lines 4-6]
    [stderr]
    ▲ no symbol has line 3; these are its neighbours
    ");
}

#[test]
fn a_line_with_several_names_also_gives_what_is_not_resolved_and_its_gaps() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(
        "pay.py",
        "from src.shop.cart import tax\ndef pay(thing):\n    return thing.total() + tax()\n",
    );
    repo.write("cart.ex", "def total do\nend\n");
    assert_snapshot!(repo.run(&["def", "pay.py:3"]), @r"
    src/shop/cart.py:2:def tax()  [function, line 2]
    src/shop/cart.py:5:def total(self)  [method in Cart, lines 5-6]  [by name]
    [stderr]
    ▲ results may be missing from cart.ex (a name of that line is there, in a string or in code that was not parsed)
    ▲ that line has several names; to ask about one, add its column: 18, 28
    ");
}
