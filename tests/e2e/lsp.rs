//! The language server, as an editor sees it.

use crate::support::*;

const CART: &str = r#"class Priced:
    def total(self): ...

class Cart(Priced):
    def total(self):
        """Adds up the *prices*."""
        return price(1) + price(2)

def price(count):
    return count
"#;

const MAIN: &str =
    "from cart import Cart, price\n\ndef pay(cart: Cart):\n    return cart.total()\n\nprice(3)\n";

fn shop(world: &World) -> Repo<'_> {
    let repo = world.empty_repo("shop");
    repo.write("main.py", MAIN);
    repo.commit("cart.py", CART);
    repo
}

#[test]
fn definitions_references_and_implementations_are_those_of_the_name_at_the_cursor() {
    let world = World::new();
    let mut editor = Editor::start(&shop(&world), json!({}));

    // The cursor may be at the name's start, in it, or just after it.
    for character in [16, 18, 21] {
        assert_eq!(
            editor.places("definition", "main.py", 3, character),
            ["cart.py 4:8-13"]
        );
    }
    assert_eq!(editor.places("definition", "main.py", 3, 1), [""; 0]);
    assert_eq!(editor.places("definition", "main.py", 99, 99), [""; 0]);
    assert_eq!(
        editor.places("definition", "cart.py", 9, 12),
        ["cart.py 8:10-15"]
    );
    assert_eq!(
        editor.places("references", "cart.py", 8, 11),
        ["cart.py 8:10-15", "cart.py 9:11-16"]
    );
    assert_eq!(
        editor.places("implementation", "cart.py", 1, 8),
        ["cart.py 4:8-13"]
    );
    assert_eq!(
        editor.places("references", "cart.py", 8, 4),
        [
            "cart.py 6:15-20",
            "cart.py 6:26-31",
            "main.py 0:23-28",
            "main.py 5:0-5"
        ]
    );

    let context = json!({"context": {"includeDeclaration": true}});
    let params = merged(editor.cursor("main.py", 5, 0), context);
    let first = editor.request("textDocument/references", params)[0].take();
    assert_eq!(
        editor.place(&first["uri"], &first["range"]),
        "cart.py 8:4-9"
    );
    assert_eq!(editor.take_shown_messages(), [""; 0]);
}

#[test]
fn unsaved_buffers_count_until_they_are_closed_and_never_reach_the_index() {
    let world = World::new();
    let repo = shop(&world);
    let mut editor = Editor::start(&repo, json!({}));
    editor.open("cart.py", CART);
    let document = json!({"uri": editor.uri("cart.py")});
    let change = json!({"text": "def discount(): ...\ndef price(count): ...\n"});
    let params = json!({"textDocument": document, "contentChanges": [change]});
    editor.notify("textDocument/didChange", params);
    editor.open("new/draft.py", "from cart import discount\ndiscount()\n");

    assert_eq!(
        editor.places("definition", "main.py", 5, 0),
        ["cart.py 1:4-9"]
    );
    assert_eq!(
        editor.places("definition", "new/draft.py", 1, 0),
        ["cart.py 0:4-12"]
    );
    assert_eq!(
        editor.places("references", "cart.py", 0, 4),
        ["new/draft.py 0:17-25", "new/draft.py 1:0-8"]
    );
    repo.run(&["def", "discount"]).exits(1);

    editor.notify("textDocument/didClose", json!({"textDocument": document}));
    assert_eq!(
        editor.places("definition", "main.py", 5, 0),
        ["cart.py 8:4-9"]
    );
    repo.write("cart.py", format!("\n{CART}"));
    assert_eq!(
        editor.places("definition", "main.py", 5, 0),
        ["cart.py 9:4-9"]
    );
}

#[test]
fn positions_are_in_the_negotiated_encoding() {
    let world = World::new();
    let repo = world.empty_repo("r");
    repo.commit(
        "größe.js",
        "\u{feff}/* 😀é */ export function größe() {}\r\n",
    );
    for (offered, chosen, use_start, definition) in [
        (json!(null), "utf-16", 7, "0:26-31"),
        (json!(["utf-8", "utf-16"]), "utf-8", 11, "0:29-36"),
        (json!(["utf-32"]), "utf-32", 5, "0:25-30"),
    ] {
        let mut editor = Editor::start(&repo, json!({"general": {"positionEncodings": offered}}));
        assert_eq!(editor.offered["positionEncoding"], chosen);
        editor.open(
            "a.js",
            "import { größe } from './größe.js';\n'😀😀';größe();\n",
        );
        assert_eq!(
            editor.places("definition", "a.js", 1, use_start),
            [format!("gr%C3%B6%C3%9Fe.js {definition}")]
        );
        assert_eq!(
            editor.places("definition", "a.js", 1, use_start - 1),
            [""; 0]
        );
    }
}

#[test]
fn hover_has_the_signature_and_the_doc_comment() {
    let world = World::new();
    let capabilities = json!({"textDocument": {"hover": {"contentFormat": ["markdown"]}}});
    let mut editor = Editor::start(&shop(&world), capabilities);
    let hover = editor.ask("hover", "main.py", 3, 17);
    assert_snapshot!(hover["contents"]["value"].as_str().unwrap(), @r"
    ```py
    def total(self)
    ```
    ```text
    Adds up the *prices*.

    cart.py:5, in Cart
    ```
    ");
    assert_eq!(editor.ask("hover", "main.py", 1, 0), Value::Null);
    editor.open("notes.md", "price\n");
    assert_eq!(editor.ask("hover", "notes.md", 0, 0), Value::Null);
    assert_eq!(editor.take_shown_messages(), [""; 0]);

    editor.open("../loose.py", "price\n");
    for expected_count in [1, 0] {
        assert_eq!(editor.ask("hover", "../loose.py", 0, 0), Value::Null);
        assert_eq!(editor.take_shown_messages().len(), expected_count);
    }
}

#[test]
fn symbols_are_nested_in_a_document_and_found_by_their_letters_in_the_workspace() {
    let world = World::new();
    let nested = json!({"documentSymbol": {"hierarchicalDocumentSymbolSupport": true}});
    let mut editor = Editor::start(&shop(&world), json!({"textDocument": nested}));

    let params = json!({"textDocument": {"uri": editor.uri("cart.py")}});
    let symbols = editor.request("textDocument/documentSymbol", params);
    assert_eq!(symbols.as_array().unwrap().len(), 3);
    assert_eq!(
        symbols[1]["children"],
        json!([{
            "name": "total", "kind": 6, "detail": "def total(self)", "children": [],
            "range": {"start": {"line": 4, "character": 4}, "end": {"line": 6, "character": 34}},
            "selectionRange": {"start": {"line": 4, "character": 8}, "end": {"line": 4, "character": 13}},
        }])
    );

    editor.open("draft.py", "def reprice(): ...\ndef parse_choice(): ...\n");
    for (query, expected) in [
        ("pric", "price Priced reprice parse_choice"),
        ("PCh", "parse_choice"),
        ("Cart.tot", "total"),
        ("a:1", ""),
    ] {
        let symbols = editor.request("workspace/symbol", json!({"query": query}));
        let symbols = symbols.as_array().unwrap().iter();
        let names: Vec<&str> = symbols
            .map(|symbol| symbol["name"].as_str().unwrap())
            .collect();
        assert_eq!(names.join(" "), expected, "{query}");
    }
}

#[test]
fn the_call_hierarchy_leads_up_and_down() {
    let world = World::new();
    let mut editor = Editor::start(&shop(&world), json!({}));
    let price = editor.ask("prepareCallHierarchy", "main.py", 5, 0)[0].take();
    assert_eq!(
        editor.place(&price["uri"], &price["selectionRange"]),
        "cart.py 8:4-9"
    );

    let mut callers = editor.request("callHierarchy/incomingCalls", json!({"item": price}));
    assert_eq!(callers.as_array().unwrap().len(), 2);
    assert_eq!(callers[0]["fromRanges"].as_array().unwrap().len(), 2);
    assert_eq!(callers[1]["from"]["name"], "main.py");
    let total = callers[0]["from"].take();
    assert_eq!(total["name"], "Cart.total");

    editor.open(
        "main.py",
        &MAIN.replace("cart.total()", "unknown.total() + cart.total()"),
    );
    let callers = editor.request("callHierarchy/incomingCalls", json!({"item": total}));
    assert_eq!(callers.as_array().unwrap().len(), 1);
    assert_eq!(callers[0]["from"]["name"], "pay");
    let callees = editor.request("callHierarchy/outgoingCalls", json!({"item": total}));
    let callee = &callees[0]["to"];
    assert_eq!(
        editor.place(&callee["uri"], &callee["selectionRange"]),
        "cart.py 8:4-9"
    );
    assert_eq!(
        editor.place(&total["uri"], &callees[0]["fromRanges"][1]),
        "cart.py 6:26-31"
    );
}

#[test]
fn gaps_and_doubtful_matches_are_shown_but_not_after_every_key() {
    let world = World::new();
    let repo = shop(&world);
    repo.write("tool.pl", "$cart->total();\n");
    repo.write("guess.py", "def guess(thing): thing.total()\n");
    let mut editor = Editor::start(&repo, json!({}));

    assert_eq!(editor.places("references", "cart.py", 4, 8).len(), 2);
    let [message] = &editor.take_shown_messages()[..] else {
        panic!("expected one message")
    };
    assert_has(message, "matched only by name: 1 of 2");
    assert_has(message, "tool.pl");

    let params = json!({"textDocument": {"uri": editor.uri("tool.pl")}});
    for expected_count in [1, 0] {
        editor.request("textDocument/documentSymbol", params.clone());
        assert_eq!(editor.take_shown_messages().len(), expected_count);
    }
    let hover = editor.ask("hover", "tool.pl", 0, 8);
    assert_has(hover["contents"]["value"].as_str().unwrap(), "tool.pl");
}

#[test]
fn a_third_partys_language_is_served() {
    let world = World::new();
    let component = source(UNRULY_LANGUAGE);
    world
        .run(&["plugin", "add", "--yes", component.to_str().unwrap()])
        .ok();
    let repo = world.empty_repo("r");
    repo.write("a.toy", "def glow\n");
    let mut editor = Editor::start(&repo, json!({}));
    editor.open("b.toy", "use glow\n");
    assert_eq!(editor.places("definition", "b.toy", 0, 5), ["a.toy 0:4-8"]);
}

#[test]
fn a_folder_of_repositories_behind_a_symlink_is_answered_in_the_editors_own_paths() {
    let world = World::new();
    let work = world.library_and_its_user();
    std::os::unix::fs::symlink(&work.dir, world.home.join("link")).unwrap();
    let mut editor = Editor::start(&world.at("link"), json!({}));
    editor.open(
        "money/round.go",
        "package money\nfunc Round(a int) int { return a }\n",
    );
    assert_eq!(
        editor.places("references", "money/round.go", 1, 5),
        ["shop/cart.go 4:32-37"]
    );
    assert_eq!(
        editor.places("definition", "shop/cart.go", 4, 33),
        ["money/round.go 1:5-10"]
    );
}

#[test]
fn the_first_index_reports_progress_and_outlives_a_cancelled_request() {
    let world = World::new();
    let component = source(UNRULY_LANGUAGE);
    world
        .run(&["plugin", "add", "--yes", component.to_str().unwrap()])
        .ok();
    let repo = shop(&world);
    // The language hangs on this file until its time is up, so the request has to wait.
    repo.write("slow.toy", "sleep\n");
    let symbols =
        json!({"name": "symbols", "plugin": "symbols", "alongside": true, "timeoutMs": 30_000});
    world.configure(json!({"providers": [symbols]}));

    let mut editor = Editor::start(&repo, json!({"window": {"workDoneProgress": true}}));
    let has_progress = |editor: &Editor, kind: &str| {
        let mut messages = editor.notifications.iter();
        messages.any(|message| message["params"]["value"]["kind"] == kind)
    };
    while !has_progress(&editor, "begin") {
        editor.read_message();
    }
    assert_eq!(
        editor.notifications[0]["method"],
        "window/workDoneProgress/create"
    );

    let params = editor.cursor("main.py", 5, 0);
    let id = editor.start_request("textDocument/definition", params);
    editor.notify("$/cancelRequest", json!({"id": id}));
    assert_eq!(editor.next_response()["error"]["code"], -32800);

    assert_eq!(
        editor.places("definition", "main.py", 5, 0),
        ["cart.py 8:4-9"]
    );
    while !has_progress(&editor, "end") {
        editor.read_message();
    }
    assert_lacks(&world.log(), "cancel");
}

#[test]
fn a_request_that_cannot_be_answered_says_why_and_the_server_goes_on() {
    let world = World::new();
    let repo = shop(&world);
    let mut editor = Editor::start(&repo, json!({}));
    for feature in ["renameProvider", "completionProvider", "diagnosticProvider"] {
        assert_eq!(editor.offered.get(feature), None);
    }
    assert_eq!(
        editor.ask("rename", "main.py", 5, 0)["error"]["code"],
        -32601
    );
    let response = editor.request("textDocument/definition", json!({"position": -1}));
    assert_eq!(response["error"]["code"], -32602);

    world.write("loose/a.py", "a()\n");
    let response = editor.ask("definition", "../loose/a.py", 0, 0);
    assert_has(&response["error"]["message"].to_string(), "repository");

    world.write(world.config_file(), "{");
    let response = editor.ask("definition", "main.py", 5, 0);
    assert_has(&response["error"]["message"].to_string(), "invalid config");
    world.configure(json!({}));
    assert_eq!(
        editor.places("definition", "main.py", 5, 0),
        ["cart.py 8:4-9"]
    );

    assert_eq!(editor.request("shutdown", Value::Null), Value::Null);
    assert_eq!(editor.exit(), Some(0));
    repo.run(&["lsp"])
        .exits(1)
        .complains("no editor started a session");
}
