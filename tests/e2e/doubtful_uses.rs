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
