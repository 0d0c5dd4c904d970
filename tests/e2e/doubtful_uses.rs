//! True uses that a simple rule would rule out. `refs` must list each, resolved or not.

use crate::support::*;

/// Checks that `refs` of `name` lists every line that ends in a comment `use`.
#[track_caller]
fn assert_lists_marked_lines(world: &World, name: &str, files: &[(&str, &str)]) {
    let repo = world.empty_repo("r");
    let mut expected = Vec::new();
    for (path, text) in files {
        repo.write(path, text);
        for (line, number) in text.lines().zip(1..) {
            if line.ends_with("# use") || line.ends_with("// use") {
                expected.push(format!("{path}:{number}"));
            }
        }
    }
    assert!(!expected.is_empty());
    let run = repo.run(&["refs", name]);
    let places = run.places();
    expected.retain(|place| !places.contains(place));
    assert!(expected.is_empty(), "refs {name} lacks {expected:?}");
    repo.shell("rm -r ./*").ok();
}

#[test]
fn a_variable_may_be_given_a_value_of_another_type() {
    let world = World::new();
    let python = "\
class A:
    def run(self): pass
class B:
    def run(self): pass
backend = B()
def configure():
    global backend
    backend = A()
backend.run()  # use
class Holder:
    def __init__(self):
        self.own = B()
        self.shared = B()
    def swap(self): self.own = A()
    def go(self):
        self.own.run()  # use
        self.shared.run()  # use
class View:
    store = B()
    def get(self): self.store.run()  # use
class AView(View):
    store = A()
def convert(value: dict):
    value = A(**value)
    value.run()  # use
class Pool:
    def __enter__(self): return A()
    def run(self): pass
with Pool() as entered:
    entered.run()  # use
";
    let outside = "from a import A, Holder\nHolder().shared = A()\n";
    assert_lists_marked_lines(&world, "A.run", &[("a.py", python), ("b.py", outside)]);

    let typescript = "\
class Disk { save() {} }
class Memory { save() {} }
let store = new Memory();
store = new Disk();
store.save(); // use
";
    assert_lists_marked_lines(&world, "Disk.save", &[("a.ts", typescript)]);

    let module = "exports.pack = function () {};\n";
    let main =
        "let impl = require('./slow');\nif (fast) impl = require('./fast');\nimpl.pack(); // use\n";
    let files = [("slow.js", module), ("fast.js", module), ("main.js", main)];
    assert_lists_marked_lines(&world, "fast.js:1:9", &files);
}

#[test]
fn a_call_of_a_class_is_a_use_of_its_constructor() {
    let world = World::new();
    let python = "\
class Cart:
    def __init__(self): pass
class Big(Cart): pass
Cart()  # use
Big()  # use
";
    assert_lists_marked_lines(&world, "Cart.__init__", &[("a.py", python)]);
    let javascript = "class Cart { constructor() {} }\nnew Cart(); // use\n";
    assert_lists_marked_lines(&world, "Cart.constructor", &[("a.js", javascript)]);
    let php = "<?php\nclass Cart { function __construct() {} }\nnew Cart(); // use\n";
    assert_lists_marked_lines(&world, "Cart::__construct", &[("a.php", php)]);
    let ruby = "class Cart\n  def initialize; end\nend\nCart.new # use\n";
    assert_lists_marked_lines(&world, "Cart.initialize", &[("a.rb", ruby)]);
}

#[test]
fn refs_of_an_operator_says_that_its_calls_have_no_name() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "a.kt",
        "class Cart { operator fun plus(other: Cart) = this }\n",
    );
    repo.write("a.py", "class Till:\n    def __add__(self, other): pass\n");
    for name in ["plus", "__add__"] {
        let note = format!("an operator or a statement may call {name} without naming it");
        repo.run(&["refs", name]).exits(1).complains(&note);
    }
}

#[test]
fn a_call_may_go_through_an_interface_that_the_type_does_not_name() {
    let world = World::new();
    let protocol = "\
from typing import Protocol
class Runner(Protocol):
    def run(self): ...
class Job:
    def run(self): pass
def go(runner: Runner):
    runner.run()  # use
class Base:
    def run(self): pass
    def start(self): self.run()  # use
class Both(Job, Base): pass
";
    assert_lists_marked_lines(&world, "Job.run", &[("a.py", protocol)]);
    let go = "\
package a
import \"io\"
type File struct{}
func (File) Close() error { return nil }
func end(closer io.Closer) {
\tcloser.Close() // use
}
";
    let files = [("a.go", go), ("go.mod", "module example.com/a\n")];
    assert_lists_marked_lines(&world, "File.Close", &files);
    let java = "\
interface Shape { void draw(); }
class Parent { public void draw() {} }
class Kid extends Parent implements Shape {}
class User { void paint(Shape shape) { shape.draw(); } } // use
";
    assert_lists_marked_lines(&world, "Parent.draw", &[("A.java", java)]);
}

#[test]
fn c_and_cpp_may_pass_over_the_nearest_definition() {
    let world = World::new();
    let inline = "namespace n { inline namespace v1 { struct Widget {}; } }\nn::Widget w; // use\n";
    assert_lists_marked_lines(&world, "Widget", &[("a.cpp", inline)]);

    let fallback = "#ifndef HAVE_HELPER\n#define helper() 0\n#endif\nint b(void) { return helper(); } // use\n";
    let files = [
        ("a.c", "int helper(void) { return 1; }\n"),
        ("b.c", fallback),
    ];
    assert_lists_marked_lines(&world, "a.c:1:5", &files);

    let by_argument = "\
namespace n { struct A {}; void dump(A); }
void dump(int);
void show(n::A a) { dump(a); } // use
";
    assert_lists_marked_lines(&world, "n::dump", &[("a.cpp", by_argument)]);

    let pointer = "\
struct Cart { void reset(); };
struct Pointer { Cart* operator->(); void reset(); };
void clear(Pointer pointer) { pointer->reset(); } // use
";
    assert_lists_marked_lines(&world, "Cart::reset", &[("a.cpp", pointer)]);
}

#[test]
fn other_languages_may_pass_over_the_nearest_definition() {
    let world = World::new();
    let kotlin =
        "fun price(count: Int) = count\nclass Line {\n  fun price() = price(2) // use\n}\n";
    assert_lists_marked_lines(&world, "a.kt:1:5", &[("a.kt", kotlin)]);

    let helper = "def helper(): pass\n";
    let main = "from base import helper\nfrom local import *\nhelper()  # use\n";
    let files = [("base.py", helper), ("local.py", helper), ("main.py", main)];
    assert_lists_marked_lines(&world, "local.py:1", &files);

    let go = "\
package a
type Near struct{}
func (Near) Run() {}
type Far struct{}
func (Far) Run() {}
type Middle struct{ Far }
type Outer struct {
\tMiddle
\tNear
}
func start(outer Outer) { outer.Run() } // use
";
    assert_lists_marked_lines(&world, "Near.Run", &[("a.go", go)]);

    let php = "<?php
trait First { function greet() {} }
trait Second { function greet() {} }
class Both { use First, Second { Second::greet insteadof First; } }
function run(Both $both) { $both->greet(); } // use
";
    assert_lists_marked_lines(&world, "Second::greet", &[("a.php", php)]);

    let java = "\
class Base { private void work() {} }
class Outer {
  void work() {}
  class Inner extends Base { void run() { work(); } } // use
}
";
    assert_lists_marked_lines(&world, "Outer.work", &[("A.java", java)]);

    let rust = "mod a;\nuse a::*;\nmod config {}\nfn main() { config(); } // use\n";
    let files = [
        ("Cargo.toml", "[package]\nname = \"shop\"\n"),
        ("src/a.rs", "pub fn config() {}\n"),
        ("src/main.rs", rust),
    ];
    assert_lists_marked_lines(&world, "src/a.rs:1", &files);
}

#[test]
fn php_ignores_the_case_of_a_name() {
    let php = "<?php
class Cart { function getId() {} }
function exact(Cart $cart) { $cart->getId(); } // use
function method(Cart $cart) { $cart->getID(); } // use
function type(cart $cart) { $cart->getId(); } // use
";
    assert_lists_marked_lines(&World::new(), "Cart::getId", &[("a.php", php)]);
}

#[test]
fn a_module_may_be_replaced_by_another() {
    let world = World::new();
    let files = [
        ("go.mod", "module example.com/new\n"),
        ("a/a.go", "package a\nfunc Helper() {}\n"),
        (
            "tools/go.mod",
            "module example.com/tools\nreplace example.com/old => ../\n",
        ),
        (
            "tools/t.go",
            "package tools\nimport \"example.com/old/a\"\nfunc T() { a.Helper() } // use\n",
        ),
    ];
    assert_lists_marked_lines(&world, "Helper", &files);

    let module = "export function open() {}\n";
    let main = "import { open } from './camera';\nopen(); // use\n";
    let files = [
        ("camera.js", module),
        ("camera.ios.js", module),
        ("main.js", main),
    ];
    assert_lists_marked_lines(&world, "camera.ios.js:1", &files);
}

#[test]
fn a_function_may_be_called_through_a_variable_of_its_name() {
    let world = World::new();
    let api = "exports.getUser = function () {};\n";
    let main = "const api = require('./api');\nconst { getUser } = api;\ngetUser(); // use\n";
    assert_lists_marked_lines(&world, "api.js:1:9", &[("api.js", api), ("main.js", main)]);

    let fixture = "import pytest\n@pytest.fixture\ndef cart(): pass\n";
    let test = "def test_total(cart):  # use\n    pass\n";
    assert_lists_marked_lines(
        &world,
        "cart",
        &[("conftest.py", fixture), ("test_a.py", test)],
    );
}

#[test]
fn a_constructor_may_be_called_where_only_its_type_is_named() {
    let world = World::new();
    let cpp = "struct Cart {\n  Cart(int size) {}\n};\nvoid fill() { Cart cart(1); } // use\n";
    assert_lists_marked_lines(&world, "a.cpp:2:3", &[("a.cpp", cpp)]);
    let java = "class Cart {\n  Cart(int size) {}\n}\nclass Big extends Cart { Big() { super(1); } } // use\n";
    assert_lists_marked_lines(&world, "A.java:2:3", &[("A.java", java)]);

    let repo = world.empty_repo("php");
    repo.write(
        "a.php",
        "<?php class Cart { function __construct() { new self(); } }\n",
    );
    repo.run(&["refs", "Cart::__construct"])
        .complains("calls that do not name the class");
}

#[test]
fn a_librarys_type_may_pass_on_the_members_of_its_argument() {
    let world = World::new();
    let rust = "\
use web::Data;
struct App;
impl App { fn pay(&self) {} }
fn handle(state: Data<App>) { state.pay(); } // use
";
    let manifest = "[package]\nname = \"shop\"\n[dependencies]\nweb = \"1\"\n";
    assert_lists_marked_lines(
        &world,
        "App::pay",
        &[("Cargo.toml", manifest), ("src/lib.rs", rust)],
    );
    let python = "\
from sqlalchemy.orm import Mapped
class User:
    def greet(self): pass
class Order:
    owner: Mapped[\"User\"]
def thank(order: Order): order.owner.greet()  # use
";
    assert_lists_marked_lines(&world, "User.greet", &[("a.py", python)]);
}

#[test]
fn an_argument_may_name_a_field() {
    let world = World::new();
    let python = "\
from dataclasses import dataclass, replace
@dataclass
class Item:
    price: int
def free(item): return replace(item, price=0)  # use
";
    assert_lists_marked_lines(&world, "Item.price", &[("a.py", python)]);
    let php = "<?php\nclass Cart { function __construct(public int $total) {} }\nnew Cart(total: 1); // use\n";
    assert_lists_marked_lines(&world, "Cart::total", &[("a.php", php)]);
}

#[test]
fn java_calls_what_kotlin_and_lombok_generate() {
    let world = World::new();
    let java = "package shop;\nclass A { String run() { return UtilKt.slug(); } } // use\n";
    let files = [
        ("Util.kt", "package shop\nfun slug() = \"\"\n"),
        ("A.java", java),
    ];
    assert_lists_marked_lines(&world, "slug", &files);

    let user = "import lombok.Builder;\n@Builder class User { String email; }\n";
    let builder = "class A { void run() { User.builder().email(\"\"); } } // use\n";
    assert_lists_marked_lines(
        &world,
        "User.email",
        &[("User.java", user), ("A.java", builder)],
    );
    let repo = world.empty_repo("getter");
    repo.write("User.java", user);
    repo.write(
        "A.java",
        "class A { void run(User user) { user.getEmail(); } }\n",
    );
    repo.run(&["refs", "User.email"])
        .complains("getEmail also occurs in A.java");
}

#[test]
fn a_default_export_may_be_passed_on_or_wrapped() {
    let world = World::new();
    let page = "import Btn from './ui'; // use\nexport const Page = () => <Btn />; // use\n";
    let files = [
        ("Button.tsx", "export default function Button() {}\n"),
        ("ui/index.ts", "export { default } from '../Button';\n"),
        ("Page.tsx", page),
    ];
    assert_lists_marked_lines(&world, "Button", &files);

    let card = "function Card() {}\nexport default memo(Card);\n";
    let deck = "import Tile from './Card';\nexport const Deck = () => <Tile />; // use\n";
    assert_lists_marked_lines(&world, "Card", &[("Card.tsx", card), ("Deck.tsx", deck)]);

    let list = "<script setup>\nimport Row from './UserCard.vue'\n</script>\n<template><Row /> // use\n</template>\n";
    let files = [
        ("UserCard.vue", "<template><b/></template>\n"),
        ("List.vue", list),
    ];
    assert_lists_marked_lines(&world, "UserCard", &files);
}

#[test]
fn an_object_type_is_an_interface_and_a_wildcard_may_bring_an_overload() {
    let world = World::new();
    let typescript = "\
type Repo = { find(): void };
class Postgres { find() {} }
function load(repo: Repo) { repo.find(); } // use
";
    assert_lists_marked_lines(&world, "Postgres.find", &[("a.ts", typescript)]);

    let main = "import static p.A.*;\nimport static p.B.show;\nclass Main { void run() { show(1); } } // use\n";
    let files = [
        (
            "A.java",
            "package p;\npublic class A { public static void show(int number) {} }\n",
        ),
        (
            "B.java",
            "package p;\npublic class B { public static void show(String text) {} }\n",
        ),
        ("Main.java", main),
    ];
    assert_lists_marked_lines(&world, "A.show", &files);
}

#[test]
fn any_number_of_files_may_rename_an_import() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("cart.js", "export function total() {}\n");
    for number in 0..100 {
        repo.write(
            format!("user{number}.js"),
            "import { total as sum } from './cart';\nsum();\n",
        );
    }
    assert_eq!(repo.run(&["refs", "total"]).places().len(), 200);
}
