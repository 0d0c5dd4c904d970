//! The author's kit: `plugin new` and `plugin test`.

use std::process::Command;

use crate::support::*;

fn test(world: &World, component: &str, args: &[&str]) -> Run {
    world.run(
        &[
            &["plugin", "test", source(component).to_str().unwrap()],
            args,
        ]
        .concat(),
    )
}

#[test]
fn the_built_ins_pass_and_leave_nothing() {
    let world = World::new();
    test(&world, "plugins/prebuilt/local.wasm", &[])
        .ok()
        .says("✔ interrupted run")
        .says("✔ verification")
        .says("✔ search");
    test(&world, "plugins/prebuilt/mcp.wasm", &[])
        .ok()
        .says("✔ health");
    test(&world, "plugins/prebuilt/qdrant-verify.wasm", &[]).ok();
    test(&world, "plugins/prebuilt/ranked.wasm", &[])
        .ok()
        .says("✔ tool ask");
    assert_eq!(
        (
            world.home.join("tmp").read_dir().unwrap().count(),
            &world.status()["projects"]
        ),
        (0, &json!([]))
    );
}

#[test]
fn symbols_passes_as_a_strangers_plugin_would() {
    let world = World::new();
    let compressed = std::fs::File::open(source("plugins/prebuilt/symbols.wasm.zst")).unwrap();
    let mut decoder = ruzstd::decoding::StreamingDecoder::new(compressed).unwrap();
    let component = world.home.join("symbols.wasm");
    std::io::copy(
        &mut decoder,
        &mut std::fs::File::create(&component).unwrap(),
    )
    .unwrap();
    let tested = world
        .run(&["plugin", "test", component.to_str().unwrap()])
        .ok()
        .says("✔ interrupted run");
    tested
        .says("✔ tool definition")
        .says("✔ tool references")
        .says("✔ tool calls")
        .says("✔ tool outline")
        .says("✔ tool impact");
}

#[test]
fn a_server_under_test_is_told_to_remove_what_it_indexed() {
    let world = World::new();
    let fake = Fake::new(&world, "fake", json!({}));
    let (tools, program) = (
        r#"tools={"update":"update","remove":"remove"}"#,
        Fake::program(),
    );
    test(
        &world,
        "plugins/prebuilt/mcp.wasm",
        &[
            "--setting",
            tools,
            "--",
            program.to_str().unwrap(),
            fake.dir.to_str().unwrap(),
        ],
    )
    .ok();
    assert_eq!(
        fake.arguments("remove"),
        [json!({"projectPath": fake.updated()[0]})]
    );
}

#[test]
fn a_wrong_plugin_fails_and_a_panic_shows_its_message_and_backtrace() {
    let world = World::new();
    let grants = [
        "--grant",
        "host-in-setting:url",
        "--grant",
        "env:GRANTED_VARIABLE",
        "--setting",
    ];
    let wrong = test(
        &world,
        UNRULY,
        &[&grants[..], &["do=forget-edits"]].concat(),
    )
    .exits(1);
    wrong
        .says("✔ first index")
        .says("✘ rename: lib/moved.py holds bittern, but is not among the candidates");
    test(&world, UNRULY, &["--setting", "do=panic"])
        .exits(1)
        .says("deliberate panic")
        .says("backtrace: ")
        .says("--grant env:GRANTED_VARIABLE");
}

#[test]
fn tools_are_called_unless_they_may_change_something_outside() {
    let world = World::new();
    let grants = [
        "--grant",
        "host-in-setting:url",
        "--grant",
        "env:GRANTED_VARIABLE",
        "--setting",
        "path=a",
    ];
    let tested = test(&world, UNRULY, &grants)
        .says("✔ tool act")
        .says("tool a_wipe: not called");
    tested
        .says(r#"called act with {"do":"mix"}"#)
        .omits("called a_wipe");
    let failing = world.unruly_variant(r#"{"a": [1]}"#, r#"{"a": [1]]"#);
    test(&world, &failing, &grants)
        .says(r#"✘ tool act: with {"do":"mix"}: the tool's answer has JSON that is not valid"#);
}

#[test]
fn new_overwrites_nothing_and_checks_the_name() {
    let world = World::new();
    world.run(&["plugin", "new", "my-todos"]).ok();
    assert_eq!(
        world.read("my-todos/wit/deps/codeindex-sync/provider.wit"),
        world.read(source("wit/provider.wit"))
    );
    world
        .run(&["plugin", "new", "my-todos", "--lang", "js"])
        .exits(1)
        .complains("cannot create");
    world
        .run(&["plugin", "new", "zig", "--grammar", "a\"b"])
        .exits(1)
        .complains("name a crate");
    assert_snapshot!(world.run(&["plugin", "new", "../up"]), @r#"
    [stderr]
    ✘ "../up" is not a valid name for a plugin
      → choose a --name of up to 40 of a-z, 0-9, - and _, starting with a letter
    [exit 1]
    "#);
}

/// Follows the new folder's README, and then runs its language's checks.
fn from_nothing_to_a_served_tool(language: &str, checks: &str) {
    let world = World::new();
    world
        .run(&["plugin", "new", "my-todos", "--lang", language])
        .ok();
    let (folder, readme) = (world.at("my-todos"), world.read("my-todos/README.md"));
    let lines = readme.split("```").nth(1).unwrap().lines().skip(1);
    let (ours, build): (Vec<_>, Vec<_>) =
        lines.partition(|line| line.starts_with("codeindex-sync "));
    // In the real environment, which knows the toolchains and their registries.
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("{}\n{checks}", build.join("\n"))])
        .env_remove("CARGO_TARGET_DIR")
        .current_dir(&folder.dir);
    Run::of(&mut shell).ok();
    let words = |line: &str| Vec::from_iter(line.split(' ').skip(1).map(str::to_owned));
    Run::of(folder.command(PROGRAM).args(words(ours[0])))
        .ok()
        .says("✔ search")
        .says("✔ tool list");
    Run::of(folder.command(PROGRAM).args(words(ours[1])).arg("--yes")).ok();
    let repo = world.repo("r");
    repo.commit("b.rs", "fn b() {}\n// TODO: name it\n");
    repo.sync().ok();
    repo.commit("c.rs", "// FIXME\n");
    repo.sync().ok();
    assert_has(&world.log(), "[my-todos:info] read 1 files; 2 TODOs in all");
    assert_eq!(
        repo.search(&["--provider", "my-todos", "TODO"]).ok().stdout,
        "b.rs:2:// TODO: name it\n"
    );

    repo.write("src/d.rs", "\n// TODO: never synced\n");
    let mut client = Client::start(&repo, &json!({"command": PROGRAM, "args": ["serve"]}));
    assert!(
        client
            .tools
            .as_array()
            .unwrap()
            .contains(&"my-todos_list".into()),
        "{}",
        client.tools
    );
    assert_eq!(
        client.text("my-todos_list", json!({"folder": "src"})),
        "src/d.rs:2:// TODO: never synced"
    );
}

#[test]
#[ignore = "needs mcp-1, rustup and crates.io"]
fn in_rust() {
    from_nothing_to_a_served_tool(
        "rust",
        "cargo fmt --check; cargo clippy --release --target wasm32-wasip2 -- -D warnings",
    );
}

#[test]
#[ignore = "needs mcp-1, python-lint and PyPI"]
fn in_python() {
    let lint = tool("python-lint");
    let bindings = ".venv/bin/componentize-py -d wit -w plugin bindings .";
    from_nothing_to_a_served_tool(
        "python",
        &format!(
            "{bindings}; '{}/mypy' --strict --follow-imports=silent app.py",
            lint.display()
        ),
    );
}

#[test]
#[ignore = "needs mcp-1, Node and npm's registry"]
fn in_javascript() {
    from_nothing_to_a_served_tool("js", "npm run check");
}

#[test]
#[ignore = "needs clang-19, wasi-libc, rustup and crates.io"]
fn a_language_from_a_grammar() {
    let world = World::new();
    let example = source("plugins/examples/zig");
    world
        .run(&[
            "plugin",
            "new",
            "zig",
            "--grammar",
            "tree-sitter-zig@=1.1.2",
        ])
        .ok();
    // The example is what an author adds to the template.
    for path in ["src/lib.rs", "src/symbols.scm", "samples/cart.zig"] {
        world.write(format!("zig/{path}"), world.read(example.join(path)));
    }

    let folder = world.at("zig");
    let build = "cargo fmt --check
        cargo clippy --release --target wasm32-wasip2 --all-targets -- -D warnings
        cargo build --release --target wasm32-wasip2
        cargo run --example tree samples/cart.zig";
    // In the real environment, which knows the toolchains and their registries.
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", build])
        .env_remove("CARGO_TARGET_DIR")
        .env("CC_wasm32_wasip2", "clang-19")
        .env("AR_wasm32_wasip2", "llvm-ar-19")
        .current_dir(&folder.dir);
    Run::of(&mut shell)
        .ok()
        .says("name: (identifier) \"total\"");

    let component = "target/wasm32-wasip2/release/zig.wasm";
    folder
        .run(&["plugin", "test", component])
        .ok()
        .says("✔ cart.zig");
    folder.run(&["plugin", "add", "--yes", component]).ok();
    let repo = world.empty_repo("r");
    repo.write(
        "a.zig",
        "const Cart = struct {\n    /// Adds up.\n    fn total() u32 {\n        const local = \"price\";\n        return price(local);\n    }\n};\n",
    );
    assert_snapshot!(repo.run(&["def", "--body", "Cart.total"]), @r#"
    a.zig:3:fn total() u32  [method in Cart, lines 3-6]
        /// Adds up.
        fn total() u32 {
            const local = "price";
            return price(local);
        }
    "#);
    assert_snapshot!(repo.run(&["refs", "price"]), @"
    a.zig:5:return price(local);  [in Cart.total]
    [stderr]
    ▲ price also occurs in a.zig (in a string); to see the lines, run `codeindex-sync search -F price a.zig`
    ");
    assert_snapshot!(repo.run(&["outline", "a.zig"]), @"
    a.zig:1:const Cart = struct  [struct, lines 1-7]
    a.zig:3:  fn total() u32  [method, lines 3-6]
    ");
    repo.run(&["tags", "-o", "-"]).ok().says("total\ta.zig\t3;");
}
