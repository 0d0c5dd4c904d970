//! Us as `rg`, under ripgrep's own tests and under the programs that call it.

use std::collections::BTreeSet;

use crate::support::*;

#[test]
#[ignore = "needs ripgrep-tests, and the decompressors"]
fn ripgreps_own_tests_pass() {
    let world = World::new();
    let folder = world.path_with_our_rg();
    // The tests for `-z` pass in silence if their decompressor is missing.
    for name in ["gzip", "bzip2", "xz", "lz4", "brotli", "zstd", "uncompress"] {
        assert!(folder.join(name).exists(), "install {name} first");
    }
    // They run the `rg` that is one folder up from their own program.
    let place = format!(
        "mkdir our-rg/deps; cp '{}/integration' our-rg/deps",
        tool("ripgrep-tests").display()
    );
    world.at("").shell(&place).ok();
    Run::of(
        world
            .at("")
            .command(folder.join("deps/integration"))
            .env("PATH", &folder),
    )
    .ok()
    .says("332 passed; 0 failed");
}

#[test]
#[ignore = "needs ripgrep-16"]
fn every_flag_and_file_type_of_ripgrep_is_known() {
    let world = World::new();
    let real = |words: &[&str]| {
        Run::of(
            world
                .at("")
                .command(tool("ripgrep-16").join("rg"))
                .args(words),
        )
        .ok()
        .stdout
    };
    let completions = real(&["--generate", "complete-bash"]);
    let listed = completions
        .lines()
        .find_map(|line| line.trim().strip_prefix("opts=\"-"))
        .unwrap();
    let flags = BTreeSet::from_iter(listed.split(' ').filter(|word| word.starts_with('-')));
    assert!(flags.len() > 180, "{flags:?}");
    for flag in flags {
        let stderr = world.at("").rg(&format!("--version {flag}")).stderr;
        assert!(
            stderr.is_empty() || stderr.starts_with(&format!("rg: missing value for flag {flag}")),
            "{stderr}"
        );
    }
    assert_eq!(
        world.at("").rg("--type-list").ok().stdout,
        real(&["--type-list"])
    );
}

#[test]
#[ignore = "needs ripgrep-16"]
fn look_behind_goes_to_real_ripgrep() {
    let world = World::new();
    let repo = world.repo("r");
    let path = std::env::join_paths([world.path_with_our_rg(), tool("ripgrep-16")]).unwrap();
    for engine in ["-P", "--engine=auto"] {
        assert_eq!(
            Run::of(
                repo.rg_command()
                    .env("PATH", &path)
                    .args([engine, "-o", "(?<=al).*"])
            )
            .ok()
            .stdout,
            "a.txt:pha\n"
        );
    }
}

/// An indexed checkout, with an edit that the index lacks.
fn edited(world: &World) -> Repo<'_> {
    let repo = world.repo("r");
    (0..8).for_each(|number| repo.write(format!("hay/{number}"), "straw\n"));
    repo.commit("src/cart.rs", "fn total() {}\nfn add_item() {}\n");
    repo.sync_until_rg_prunes();
    repo.write("a.txt", "see add_item\n");
    repo
}

#[test]
#[ignore = "needs neovim"]
fn neovim_fills_its_quickfix_list() {
    let world = World::new();
    let setting = r"set grepprg=rg\ --vimgrep grepformat=%f:%l:%c:%m";
    let entries =
        "map(getqflist(), {_, it -> join([bufname(it.bufnr), it.lnum, it.col, it.text], '|')})";
    let commands = [
        setting,
        "silent grep add_item",
        &format!("call writefile(sort({entries}), $HOME . '/found')"),
        "qall",
    ];
    let words = commands.into_iter().flat_map(|command| ["-c", command]);
    Run::of(
        edited(&world)
            .with_our_rg("nvim")
            .args(["--headless", "--clean"])
            .args(words),
    )
    .ok();
    assert_eq!(
        world.read("found"),
        "a.txt|1|5|see add_item\nsrc/cart.rs|2|4|fn add_item() {}\n"
    );
}

#[test]
#[ignore = "needs fzf"]
fn fzf_picks_from_coloured_matches_and_from_files() {
    let world = World::new();
    let repo = edited(&world);
    let fzf = which::which("fzf").expect("install fzf first");
    let run = |script: &str| {
        Run::of(repo.with_our_rg("sh").args(["-c", script]).arg(&fzf))
            .ok()
            .stdout
    };
    let matches = "rg --column --line-number --no-heading --color=always --smart-case -- add_item";
    assert_eq!(
        run(&format!("{matches} | \"$0\" --ansi --filter cart")),
        "src/cart.rs:2:4:fn add_item() {}\n"
    );
    assert_eq!(run("rg --files | \"$0\" --filter crt"), "src/cart.rs\n");
}

#[test]
#[ignore = "needs emacs"]
fn emacs_finds_matches_in_a_project() {
    let world = World::new();
    let repo = edited(&world);
    let script = r#"(progn
        (require 'project)
        (require 'xref)
        (setq xref-search-program 'ripgrep)
        (dolist (found (xref-matches-in-files "add_item" (project-files (project-current))))
          (princ (format "%s\n" (xref-item-summary found)))))"#;
    let run = Run::of(
        repo.with_our_rg("emacs")
            .args(["--batch", "-Q", "--eval", script]),
    )
    .ok();
    assert_eq!(
        BTreeSet::from_iter(run.stdout.lines()),
        ["fn add_item() {}", "see add_item"].into()
    );
}
