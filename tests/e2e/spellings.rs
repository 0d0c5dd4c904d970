//! A file system on which a name has several spellings, as on macOS. Bind mounts imitate one: each makes a
//! second name for a folder, which is no symlink.

use crate::support::*;

/// `café` with its accent as a character of its own.
const DECOMPOSED: &str = "cafe\u{301}";

fn repo_that_ignores_case(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    repo.commit("src/cart.py", "def alpha(): pass\n");
    repo.commit("caf\u{e9}/menu.py", "def beta(): alpha()\n");
    repo.shell("git config core.ignoreCase true; ln -s .git .GIT")
        .ok();
    repo
}

/// Runs the commands where `SRC` is also a name of `src`, and `DECOMPOSED` is also a name of `café`.
fn with_other_spellings(repo: &Repo, commands: &str) -> Run {
    repo.write(".git/info/exclude", DECOMPOSED);
    let script = format!(
        "mkdir -p SRC {DECOMPOSED}; mount --bind src SRC; mount --bind caf\u{e9} {DECOMPOSED}
        cis() {{ '{PROGRAM}' \"$@\"; }}
        {commands}"
    );
    let mut command = repo.command("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-ec", &script]);
    Run::of(&mut command).ok()
}

#[test]
#[ignore = "needs unshare, and leave to mount in it"]
fn a_path_may_be_typed_in_any_spelling_that_the_file_system_takes() {
    let world = World::new();
    let repo = repo_that_ignores_case(&world);
    let commands = format!(
        "cis search alpha SRC; cis search --rev HEAD alpha SRC; cis outline SRC/cart.py
        cis def {DECOMPOSED}/menu.py:1:13; cd SRC; cis search alpha; cis find cart"
    );
    assert_snapshot!(with_other_spellings(&repo, &commands), @r"
    SRC/cart.py:1:def alpha(): pass
    SRC/cart.py:1:def alpha(): pass
    src/cart.py:1:def alpha()  [function, line 1]
    src/cart.py:1:def alpha()  [function, line 1]  [by name]
    cart.py:1:def alpha(): pass
    cart.py
    [stderr]
    ▲ alpha also occurs in 1 prose or data file
    ");
}

#[test]
#[ignore = "needs unshare, and leave to mount in it"]
fn a_new_file_is_listed_once_with_the_tracked_files_of_its_folder() {
    let world = World::new();
    let repo = repo_that_ignores_case(&world);
    repo.write("src/new.py", "alpha()\n");
    let run = with_other_spellings(&repo, "cis search -l 'alpha\\('");
    assert_eq!(run.stdout, "caf\u{e9}/menu.py\nsrc/cart.py\nsrc/new.py\n");
}

#[test]
fn a_rename_that_changes_only_case_moves_a_files_answers() {
    let world = World::new();
    let repo = repo_that_ignores_case(&world);
    assert_eq!(repo.run(&["def", "alpha"]).places(), ["src/cart.py:1"]);
    repo.sync().ok();

    repo.git(&["mv", "src/cart.py", "src/Cart.py"]);
    // The old name still leads to the file.
    repo.shell("ln src/Cart.py src/cart.py").ok();
    assert_eq!(repo.run(&["def", "alpha"]).places(), ["src/Cart.py:1"]);
    assert_eq!(repo.search(&["-l", "def alpha"]).stdout, "src/Cart.py\n");
}
