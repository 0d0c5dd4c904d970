//! `serve` in a folder of repositories.

use crate::support::*;

#[test]
#[ignore = "needs the official MCP client"]
fn the_official_client_sees_each_repository_an_edit_and_a_new_clone() {
    let world = World::new();
    let work = world.library_and_its_user();
    let mut client = Client::start(
        &work,
        &json!({"command": PROGRAM, "args": ["serve", ".", "--wait=600"]}),
    );
    for (tool, arguments, expected) in [
        (
            "search",
            json!({"pattern": "money.Round"}),
            "shop/cart.go:5:",
        ),
        ("find", json!({"pattern": "cart"}), "shop/cart.go"),
        ("definition", json!({"name": "Round"}), "money/round.go:4:"),
        (
            "references",
            json!({"name": "money/round.go:4"}),
            "#1 shop/cart.go\n5:",
        ),
        ("calls", json!({"name": "Round"}), "shop/cart.go"),
        ("outline", json!({"path": "shop"}), "shop/cart.go:5:"),
        (
            "ask",
            json!({"question": "drop the cents"}),
            "money/round.go:",
        ),
        ("history", json!({"name": "Total"}), "change"),
        ("sync", json!({}), "work/shop: local: "),
        ("status", json!({}), "\"repositories\":["),
    ] {
        assert_has(&client.text(tool, arguments), expected);
    }

    work.shell("sed -i 's/return amount/return 0/' money/round.go; git clone -q shop till")
        .ok();
    assert_has(&client.text("impact", json!({})), "till/cart.go:5:");
}

#[test]
fn pages_go_on_from_one_repository_to_the_next() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.shell("git clone -q shop till; git clone -q shop web")
        .ok();
    let mut served = Served::start_patient(work.command(PROGRAM));
    for (tool, arguments) in [
        ("definition", json!({"name": "Total", "limit": 1})),
        ("search", json!({"pattern": "Total", "limit": 1})),
    ] {
        let pages = served.all_pages(tool, arguments);
        let folders: Vec<&str> = pages
            .iter()
            .map(|page| page.split('/').next().unwrap())
            .collect();
        assert_eq!(folders, ["shop", "till", "web"]);
    }
}

#[test]
fn an_agent_reads_no_hidden_or_ignored_file_and_nothing_outside() {
    let world = World::new();
    let work = world.library_and_its_user();
    world.empty_repo("outside").commit("a.txt", "token\n");
    let script = "git clone -q ../outside shop/private; echo /private >shop/.gitignore
        git clone -q ../outside node_modules/left; ln -s ../outside link; ln -s ../outside/a.txt link.txt
        git init -q --bare bare.git; mkdir .aws unpacked; echo keys.txt >unpacked/.gitignore; echo '!.env' >.ignore
        echo token | tee .env .aws/keys unpacked/keys.txt bare.git/description notes.txt >/dev/null";
    work.shell(script).ok();
    let mut served = Served::start_patient(work.command(PROGRAM));

    let (_, reply) = served.call("search", json!({"pattern": "^token"}));
    assert_snapshot!(reply, @r"
    notes.txt:1:token
    [not covered: node_modules/left (a repository where none is looked for, such as a dependency folder)]
    ");
    assert_eq!(
        served
            .call("search", json!({"pattern": "token", "path": "notes.txt"}))
            .1,
        "notes.txt:1:token"
    );
    for path in [
        ".env",
        ".aws",
        ".aws/keys",
        "unpacked",
        "unpacked/keys.txt",
        "bare.git",
        "bare.git/description",
        "link",
        "link.txt",
        "../outside",
        "..",
        "shop/private",
        "shop/private/a.txt",
    ] {
        for key in ["path", "project"] {
            let (_, reply) = served.call("search", json!({"pattern": "^token", key: path}));
            assert_lacks(&reply, ":token");
            let (_, reply) = served.call("ask", json!({"question": "token", key: path}));
            assert_lacks(&reply, "1: token");
        }
    }
    assert_lacks(
        &served
            .call("search", json!({"pattern": "^token", "glob": ".env"}))
            .1,
        ":token",
    );
}

#[test]
fn an_agent_gets_neither_the_text_nor_the_name_of_a_loose_file_that_is_ignored() {
    let world = World::new();
    let work = world.library_and_its_user();
    world.configure(
        json!({"providers": [{"name": "local", "plugin": "local", "ignore": ["vault/"]}]}),
    );
    let script = "mkdir vault drafts; printf 'drafts\\ncredentials\\n' >.ignore
        echo token | tee vault/key drafts/plan credentials notes >/dev/null";
    work.shell(script).ok();
    let mut served = Served::start_patient(work.command(PROGRAM));

    for arguments in [
        json!({"path": "vault"}),
        json!({"path": "vault/key"}),
        json!({"project": "vault"}),
    ] {
        let reply = served
            .call("search", merged(json!({"pattern": "token"}), arguments))
            .1;
        assert_has(&reply, "is not served");
    }
    let reply = served.call("definition", json!({"name": "Round"})).1;
    assert_has(&reply, "in no repository are not covered: notes;");
    let reply = served
        .call("search", json!({"pattern": "Round", "rev": "HEAD"}))
        .1;
    assert_has(&reply, "in no repository are not covered: notes;");
    let reply = served
        .call(
            "ask",
            json!({"question": "total", "path": ["shop", "drafts"]}),
        )
        .1;
    assert_has(&reply, "drafts is not served");
}

#[test]
fn it_starts_in_an_empty_folder_and_sees_the_first_clone() {
    let world = World::new();
    world.library_and_its_user();
    let empty = world.at("empty");
    std::fs::create_dir(&empty.dir).unwrap();
    let mut served = Served::start_patient(empty.command(PROGRAM));
    assert_eq!(
        served.call("search", json!({"pattern": "Round"})),
        (false, "No matches".into())
    );
    assert_has(
        &served.call("definition", json!({"name": "Round"})).1,
        "is not in a git repository",
    );

    empty.git(&["clone", "-q", "../work/money"]);
    assert_has(
        &served.call("definition", json!({"name": "Round"})).1,
        "money/round.go:4:",
    );
}

#[test]
fn a_question_that_cannot_wait_answers_from_the_indexes_that_are_ready() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.run(&["def", "Round", "money"]).ok();
    // This git holds up the job of `shop`, which asks for its history, until the file `go` exists.
    let real_git = work.shell("command -v git").ok().stdout;
    let stall =
        r#"case "$*" in *shop*rev-list*) until [ -e "$HOME/go" ]; do sleep 0.05; done; esac"#;
    world.script(
        "slow/git",
        &format!("{stall}\nexec {} \"$@\"", real_git.trim()),
    );
    let path = format!(
        "{}/slow:{}",
        world.home.display(),
        std::env::var("PATH").unwrap()
    );
    let mut served = Served::start_as_given(
        work.command(PROGRAM)
            .env("PATH", path)
            .args(["serve", "--wait=0"]),
    );

    let (_, reply) = served.call("definition", json!({"name": "Round"}));
    world.write("go", "");
    assert_has(&reply, "money/round.go:4:");
    assert_has(&reply, "[not covered: shop (still being indexed");
    wait_until("shop is indexed", || {
        served
            .call("definition", json!({"name": "Total"}))
            .1
            .starts_with("shop/cart.go:5:")
    });
}

#[test]
fn an_agent_learns_of_an_unreadable_folder_only_if_it_is_not_ignored() {
    let world = World::new();
    let work = world.library_and_its_user();
    work.shell("mkdir -p vault/merger locked; echo vault >.ignore; chmod 0 vault/merger locked")
        .ok();
    let mut served = Served::start_patient(work.without_privilege());

    for (tool, arguments) in [
        ("search", json!({"pattern": "Round"})),
        ("definition", json!({"name": "Round"})),
        ("sync", json!({})),
        ("status", json!({})),
    ] {
        let (_, reply) = served.call(tool, arguments);
        assert_has(&reply, "locked");
        assert_lacks(&reply, "merger");
    }
    work.shell("chmod 700 vault/merger locked").ok();
}
