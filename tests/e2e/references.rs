//! `refs` of one definition, positions, `callers`, `callees` and `def --implementations`.
//! `resolved_projects` tests the rules of each language.

use fastrand::Rng;

use crate::support::*;

const CART: &str = "\
class Priced:
    def total(self): ...

class Cart(Priced):
    def total(self):
        return price(1)

class Till:
    def total(self):
        return 0

def price(count):
    return price(count - 1)
";

const MAIN: &str = "\
from shop.cart import Cart, Priced, Till

def pay(cart: Cart):
    return cart.total()

def count(till: Till):
    return till.total()

def guess(thing):
    return thing.total()

def any_price(priced: Priced):
    return priced.total()

def main():
    pay(Cart())
";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("workspace/r");
    repo.write("shop/__init__.py", "");
    repo.write("shop/cart.py", CART);
    repo.write("main.py", MAIN);
    repo.write(
        "tests/test_cart.py",
        "from shop.cart import Cart\nCart().total()\n",
    );
    repo
}

/// Returns all that a command prints.
#[track_caller]
fn output_of(repo: &Repo, words: &str) -> String {
    let run = repo.run(&Vec::from_iter(words.split(' '))).ok();
    run.stdout + &run.stderr
}

#[test]
fn refs_shows_the_resolved_uses_and_then_the_others_and_counts_those_that_belong_elsewhere() {
    let world = World::new();
    let repo = shop(&world);
    let answer = output_of(&repo, "refs Cart.total");
    assert_snapshot!(answer, @"
    main.py:4:return cart.total()  [in pay]
    tests/test_cart.py:2:Cart().total()
    main.py:10:return thing.total()  [in guess; by name]
    main.py:13:return priced.total()  [in any_price; through Priced.total]
    ▲ 1 more line uses total for something else
    ");
    for position in [
        "shop/cart.py:5:9",
        "shop/cart.py:5",
        "main.py:4:19",
        "main.py:4:19:",
        "main.py:4",
    ] {
        assert_eq!(output_of(&repo, &format!("refs {position}")), answer);
    }

    let mut matches = Vec::new();
    for hit in repo.run(&["refs", "--json", "Cart.total"]).ok().hits() {
        matches.push(json!([hit["match"], hit["role"], hit["via"]]));
    }
    assert_snapshot!(json!(matches), @r#"[["resolved","call",null],["resolved","call",null],["name","call",null],["name","call","Priced.total"]]"#);
}

#[test]
fn refs_of_a_name_with_several_definitions_says_which_each_use_means() {
    let world = World::new();
    let repo = shop(&world);
    assert_snapshot!(output_of(&repo, "refs total"), @"
    main.py:4:return cart.total()  [in pay; means Cart.total]
    main.py:7:return till.total()  [in count; means Till.total]
    main.py:10:return thing.total()  [in guess; by name]
    main.py:13:return priced.total()  [in any_price; means Priced.total]
    tests/test_cart.py:2:Cart().total()  [means Cart.total]
    ");
    assert_snapshot!(output_of(&repo, "refs --by-name Cart.total"), @"
    main.py:4:return cart.total()  [in pay]
    main.py:7:return till.total()  [in count]
    main.py:10:return thing.total()  [in guess]
    main.py:13:return priced.total()  [in any_price]
    tests/test_cart.py:2:Cart().total()
    ▲ names are not resolved, so these are the uses of any total
    ");
}

#[test]
fn refs_can_be_narrowed_to_files_and_can_add_the_declarations() {
    let world = World::new();
    let repo = shop(&world);
    let files = |words: &str| repo.run(&Vec::from_iter(words.split(' '))).ok().stdout;
    assert_eq!(files("refs -l Cart.total"), "main.py\ntests/test_cart.py\n");
    assert_eq!(
        files("refs -l -g test_* Cart.total"),
        "tests/test_cart.py\n"
    );
    assert_eq!(files("refs -l -g !tests/** Cart.total"), "main.py\n");
    assert_snapshot!(output_of(&repo, "refs --declarations Cart.total shop"), @"
    shop/cart.py:2:def total(self): ...  [declares Priced.total]
    shop/cart.py:5:def total(self):  [declares Cart.total]
    ");
}

#[test]
fn def_follows_a_position_and_lists_implementations() {
    let world = World::new();
    let repo = shop(&world);
    let places = |args: &[&str]| repo.run(args).ok().places();
    assert_eq!(places(&["def", "main.py:7:17"]), ["shop/cart.py:9"]);
    assert_eq!(
        places(&["def", "--implementations", "Priced"]),
        ["shop/cart.py:4"]
    );
    assert_eq!(
        places(&["def", "--implementations", "Priced.total"]),
        ["shop/cart.py:5"]
    );
    repo.run(&["def", "--implementations", "Till"]).exits(1);

    let in_folder = world.at("workspace/r/shop");
    let run = in_folder.run(&["def", "../main.py:4"]).ok();
    assert_eq!(run.places(), ["cart.py:5"]);
    assert_snapshot!(output_of(&repo, "def main.py:10"), @"
    shop/cart.py:2:def total(self)  [method in Priced, line 2]  [by name]
    shop/cart.py:5:def total(self)  [method in Cart, lines 5-6]  [by name]
    shop/cart.py:9:def total(self)  [method in Till, lines 9-10]  [by name]
    ");
}

#[test]
fn a_position_without_one_name_or_outside_the_project_is_an_error() {
    let world = World::new();
    let repo = shop(&world);
    world.write("outside.py", "def f(): ...\n");
    let outside = world.at("outside.py");
    let outside = format!("{}:1:5", outside.path());
    for command in ["def", "refs", "callers", "callees"] {
        let refuses = |position: &str, cause: &str| {
            repo.run(&[command, position]).exits(2).complains(cause);
        };
        refuses("main.py:2", "there is no name at main.py:2");
        refuses("main.py:4:1", "there is no name at main.py:4:1");
        refuses("main.py:0:0", "count from 1");
        refuses("main.py:99999999999999999999", "no name");
        if command != "def" {
            refuses("main.py:16", "add the column of one: 5, 9");
        }
        refuses("gone.py:1", "gone.py");
        refuses(&outside, "not in a git repository");
    }
}

#[test]
fn callers_and_callees_print_a_tree_that_ends_at_a_cycle() {
    let world = World::new();
    let repo = shop(&world);
    assert_snapshot!(output_of(&repo, "callers price --depth 10"), @"
    shop/cart.py:12:price: def price(count):
    shop/cart.py:6:  Cart.total: return price(1)
    main.py:4:    pay: return cart.total()
    main.py:16:      main: pay(Cart())
    tests/test_cart.py:2:    (top level): Cart().total()
    main.py:13:    any_price: return priced.total()  [through Priced.total]
    main.py:10:    guess: return thing.total()  [by name]
    shop/cart.py:13:  price: return price(count - 1)  [see above]
    ");
    assert_snapshot!(output_of(&repo, "callees main --depth 10"), @"
    main.py:15:main: def main():
    main.py:16:  pay: pay(Cart())
    main.py:4:    Cart.total: return cart.total()
    shop/cart.py:6:      price: return price(1)
    shop/cart.py:13:        price: return price(count - 1)  [see above]
    main.py:16:  Cart: pay(Cart())
    ");
    repo.run(&["callers", "main"]).exits(1);
}

#[test]
fn a_function_that_the_project_does_not_define_has_callers_by_name_and_no_callees() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("log.py", "def log():\n    print(1)\n");
    assert_snapshot!(output_of(&repo, "callers print"), @"
    log.py:2:  log: print(1)  [by name]
    ▲ the project has no definition of print
    ");
    repo.run(&["callees", "print"])
        .exits(1)
        .complains("the project has no definition of print");
}

#[test]
fn a_subtype_whose_base_matches_only_by_name_is_a_possible_implementation() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(
        "plugin.py",
        "class Gift(load().Priced):\n    def total(self): ...\n",
    );
    assert_snapshot!(output_of(&repo, "def --implementations Priced"), @"
    shop/cart.py:4:class Cart(Priced)  [class, lines 4-6]
    plugin.py:1:class Gift(load().Priced)  [class, lines 1-2]  [by name]
    ");
    assert_snapshot!(output_of(&repo, "def --implementations Priced.total"), @"
    shop/cart.py:5:def total(self)  [method in Cart, lines 5-6]
    plugin.py:2:def total(self)  [method in Gift, line 2]  [by name]
    ");
}

#[test]
fn a_method_of_an_anonymous_class_is_a_possible_implementation_and_declaration() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write("Task.java", "interface Task { void apply(); }\n");
    repo.write(
        "Main.java",
        "class Main {\n  Task task = new Task() { public void apply() {} };\n}\n",
    );
    let run = repo.run(&["def", "--implementations", "Task.apply"]);
    assert_eq!(run.places(), ["Main.java:2"]);
    let run = repo
        .run(&["refs", "--declarations", "Task.apply"])
        .says("; by name]");
    assert_eq!(run.places(), ["Task.java:1", "Main.java:2"]);
}

#[test]
fn a_tag_calls_its_component_and_a_shell_function_is_the_caller_in_an_assignment() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "a.jsx",
        "function Row() {}\nfunction Table() { return <Row />; }\n",
    );
    repo.write("a.sh", "deploy() { :; }\nmain() { out=$(deploy); }\n");
    repo.run(&["callees", "Table"]).says("a.jsx:2:  Row: ");
    repo.run(&["callers", "deploy"]).says("a.sh:2:  main: ");
}

#[test]
fn the_variable_behind_a_ruby_attribute_is_a_gap() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "cart.rb",
        "class Cart\n  attr_reader :size\n  def clear = @size = 0\nend\n",
    );
    repo.run(&["refs", "Cart.size"])
        .exits(1)
        .complains("size also occurs in cart.rb (as @size)");
}

#[test]
fn an_agent_gets_each_path_once() {
    let world = World::new();
    let repo = shop(&world);
    let (failed, text) = repo.call_tool("references", json!({"name": "shop/cart.py:5"}));
    assert!(!failed);
    assert_snapshot!(text, @"
    #1 main.py
    4:return cart.total()  [in pay]
    #2 tests/test_cart.py
    2:Cart().total()
    #1
    10:return thing.total()  [in guess; by name]
    13:return priced.total()  [in any_price; through Priced.total]
    [1 more line uses total for something else]
    ");
    let (failed, text) = repo.call_tool("calls", json!({"name": "price", "depth": 2}));
    assert!(!failed);
    assert_snapshot!(text, @"
    #1 shop/cart.py
    12:price: def price(count):
    6:  Cart.total: return price(1)
    #2 main.py
    4:    pay: return cart.total()
    #3 tests/test_cart.py
    2:    (top level): Cart().total()
    #2
    13:    any_price: return priced.total()  [through Priced.total]
    10:    guess: return thing.total()  [by name]
    #1
    13:  price: return price(count - 1)  [see above]
    ");
}

#[test]
fn an_agent_cannot_reach_an_ignored_file_or_another_project_by_a_position() {
    let world = World::new();
    let repo = shop(&world);
    repo.write(".gitignore", "secret.py\n");
    repo.write("secret.py", "def password(): ...\n");
    world.repo("other").write("a.py", "def password(): ...\n");
    for position in ["secret.py:1", "../other/a.py:1"] {
        let (failed, text) = repo.call_tool("definition", json!({"name": position}));
        assert!(failed, "{text}");
        assert_lacks(&text, "password");
    }
}

#[test]
fn past_the_budget_the_remaining_uses_come_by_name_and_each_comes_once() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.write(
        "cart.h",
        "struct cart { int size; };\nstruct till { int size; };\n",
    );
    // The budget counts the names in each file, and an enum's are quick to parse.
    let variants = Vec::from_iter((0..4000).map(|number| format!("V{number}")));
    let text = format!(
        "int a(struct cart *c) {{ return c->size; }}\nint b(struct till *t) {{ return t->size; }}\nenum {{ {} }};\n",
        variants.join(",")
    );
    let file_count = 200;
    for number in 0..file_count {
        repo.write(format!("f{number:03}.c"), &text);
    }

    let run = repo
        .run(&["refs", "cart.size"])
        .ok()
        .complains("the remaining uses match by name");
    let lines = Vec::from_iter(run.stdout.lines());
    let true_uses = lines.iter().filter(|line| line.contains("c->size"));
    assert_eq!(true_uses.count(), file_count);
    assert_eq!(
        lines[0],
        "f000.c:1:int a(struct cart *c) { return c->size; }  [in a]"
    );
    assert_lacks(&run.stdout, "f000.c:2:");
    assert_has(lines[lines.len() - 1], "f199.c:2:");

    let mut served = Served::start(repo.command(PROGRAM));
    let limit = lines.len() / 2 - 1;
    assert_eq!(
        served.all_pages("references", json!({"name": "cart.size", "limit": limit})),
        lines
    );

    // The last page resolves nothing, but still notices a change in an earlier one.
    let (_, first) = served.call(
        "references",
        json!({"name": "cart.size", "limit": lines.len() - 1}),
    );
    let (_, cursor) = first.rsplit_once("pass cursor \"").unwrap();
    repo.write("f000.c", format!("\n{text}"));
    let next = json!({"name": "cart.size", "cursor": cursor.split('"').next()});
    assert_has(
        &served.call("references", next).1,
        "the results have changed since that cursor",
    );

    let narrowed = repo.run(&["refs", "cart.size", "f199.c"]).ok();
    assert_eq!(narrowed.places(), ["f199.c:1"]);
    assert_lacks(&narrowed.stderr, "by name");
}

/// Returns a shell command that changes which `total` some call means.
fn random_change(random: &mut Rng) -> String {
    let module = |random: &mut Rng| format!("m{}", random.usize(..4));
    let (one, other) = (module(random), module(random));
    let user = format!("app/u{}.ts", random.usize(..3));
    match random.usize(..8) {
        0 | 1 => format!("echo 'export class Cart {{ total() {{}} }}' > lib/{one}.ts"),
        2 => format!("echo 'export * from \"./{other}\";' > lib/{one}.ts"),
        3 => format!(
            "echo 'import {{ Cart as Base }} from \"./{other}\"; export class Cart extends Base {{}}' > lib/{one}.ts"
        ),
        4 => format!(
            "echo 'import {{ Cart }} from \"../lib/{one}\"; export function pay() {{ new Cart().total(); }}' > {user}"
        ),
        5 => format!("mv lib/{one}.ts lib/{other}.ts"),
        6 => format!(
            "echo '{{\"compilerOptions\": {{\"paths\": {{\"cart\": [\"./lib/{one}\"]}}}}}}' > tsconfig.json"
        ),
        _ => "git add -A && git commit -qm change".into(),
    }
}

#[test]
fn after_any_history_the_answers_are_those_of_a_new_index() {
    for seed in seeds(1) {
        let mut random = Rng::with_seed(seed);
        let world = World::new();
        let repo = world.repo("r");
        repo.write("lib/keep.ts", "export class Till { total() {} }\n");
        repo.write(
            "app/aliased.ts",
            "import { Cart } from 'cart'; new Cart().total();\n",
        );
        let mut distinct_answers = std::collections::BTreeSet::new();
        for step in 0..20 {
            let changes = [random_change(&mut random), random_change(&mut random)];
            for change in &changes {
                // A move fails if its file is not there, which is a history too.
                repo.shell(change);
            }
            let copy_path = format!("copy{step}");
            let copy = world.empty_repo(&format!("workspace/{copy_path}"));
            repo.shell(&format!("cp -R * ../{copy_path}")).ok();

            for question in [["refs", "--json", "total"], ["callers", "--json", "total"]] {
                let answer = repo.run(&question).stdout;
                assert_eq!(
                    answer,
                    copy.run(&question).stdout,
                    "seed {seed}, step {step}: {changes:?}"
                );
                distinct_answers.insert(answer);
            }
        }
        assert!(distinct_answers.len() > 6, "seed {seed} changes too little");
    }
}
