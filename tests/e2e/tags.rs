//! `tags`, and the editors that read its files.

use crate::support::*;

fn door(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    repo.write("api.h", "int open_door(void);\n");
    repo.write(
        "src/door.c",
        "/* größe */\n\nint open_door(void) { return 0; }\n",
    );
    repo.write(
        "src/lock.rs",
        "struct Lock;\nimpl Lock {\n    fn Turn() {}\n}\n",
    );
    repo
}

#[test]
fn tags_are_sorted_and_relative_to_their_file() {
    let world = World::new();
    let repo = door(&world);
    repo.write("tab\there.c", "int odd;\n");
    assert_snapshot!(world.at("workspace/r/src").run(&["tags"]), @r#"
    ✔ Wrote 4 tags to $HOME/workspace/r/tags
    [stderr]
    ▲ left out, since a tags file cannot name them: "tab\there.c"
    "#);
    let expected = [
        "Lock\tsrc/lock.rs\t1;\"\tkind:struct",
        "Turn\tsrc/lock.rs\t3;\"\tkind:method\tcontainer:Lock",
        "open_door\tsrc/door.c\t3;\"\tkind:function",
        "open_door\tapi.h\t1;\"\tkind:function",
    ];
    assert_eq!(
        Vec::from_iter(
            world
                .read("workspace/r/tags")
                .lines()
                .filter(|line| !line.starts_with("!_TAG_"))
        ),
        expected
    );
    repo.run(&["tags"]).ok();
    repo.run(&["tags", "-o", ".git/tags"]).ok();
    assert_has(
        &world.read("workspace/r/.git/tags"),
        "Lock\t../src/lock.rs\t",
    );
    repo.run(&["tags", "-f", "-"])
        .ok()
        .says(expected[0])
        .omits("Wrote");
}

#[test]
fn nothing_but_a_tags_file_is_overwritten() {
    let world = World::new();
    let repo = door(&world);
    repo.write("tags", "mine");
    assert_snapshot!(repo.run(&["tags"]), @"
    [stderr]
    ✘ $HOME/workspace/r/tags exists, and is no tags file
      → name another file with --output, or - for stdout
    [exit 1]
    ");
    assert_eq!(world.read("workspace/r/tags"), "mine");
}

#[test]
#[ignore = "needs Neovim and Emacs"]
fn editors_jump_to_a_definition() {
    let world = World::new();
    let repo = door(&world);
    repo.run(&["tags"]).ok();
    let report = "call writefile([expand('%') . ':' . line('.')], 'jumped')";
    Run::of(repo.command("nvim").args([
        "--clean",
        "--headless",
        "+tag open_door",
        &format!("+{report}"),
        "+q",
    ]))
    .ok();
    assert_eq!(world.read("workspace/r/jumped"), "src/door.c:3\n");

    repo.run(&["tags", "--emacs"]).ok().says("TAGS");
    let lisp = r#"(progn (require 'etags) (visit-tags-table "TAGS")
        (dolist (item (append (xref-backend-definitions 'etags "open_door") (xref-backend-definitions 'etags "Turn")))
          (let ((place (xref-location-marker (xref-item-location item))))
            (set-buffer (marker-buffer place))
            (princ (format "%s:%d\n" (buffer-name) (line-number-at-pos place))))))"#;
    let jumps = Run::of(
        repo.command("emacs")
            .args(["-Q", "--batch", "--eval", lisp]),
    )
    .ok();
    assert_eq!(jumps.stdout, "api.h:1\ndoor.c:3\nlock.rs:3\n");
}

#[test]
#[ignore = "needs Neovim and Vim"]
fn a_file_name_stays_a_name_in_vim() {
    let world = World::new();
    let repo = world.repo("r");
    let names = [
        "app/[id].py",
        "app/i.py",
        "$HOME.py",
        "~/a.py",
        "a b.py",
        "[a]/$id ~x.py",
    ];
    for (number, name) in names.iter().enumerate() {
        repo.write(name, format!("def f{number}(): pass\n"));
    }
    repo.write("`touch ran`.py", "def tick(): pass\n");
    repo.write("a?b.py", "def tick(): pass\n");
    repo.run(&["tags"])
        .ok()
        .complains("cannot name them: `touch ran`.py, a?b.py");
    for editor in ["nvim", "vim"] {
        let opened_for = |tag: &str| {
            let mut command = world.at("workspace/r/app").command(editor);
            command.args([
                "-u",
                "NONE",
                "-i",
                "NONE",
                "-N",
                "-es",
                "-c",
                "set tags=../tags",
                "-c",
                &format!("tag {tag}"),
            ]);
            Run::of(command.args([
                "-c",
                "call writefile([expand('%:p')], $HOME . '/opened')",
                "-c",
                "q",
            ]));
            world.read("opened")
        };
        for (number, name) in names.iter().enumerate() {
            assert_eq!(
                opened_for(&format!("f{number}")),
                format!("{}/{name}\n", repo.path()),
                "{editor}"
            );
        }
        assert_eq!(opened_for("tick"), "\n");
    }
    assert!(!repo.dir.join("app/ran").exists());
}
