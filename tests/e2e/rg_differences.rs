//! Compares us with real ripgrep in indexed checkouts where git and ripgrep choose different files.

use fastrand::Rng;

use crate::support::*;

/// A script that makes ripgrep find the word `extra` where git or the index does not, and the words with
/// which it does. `put FILE` writes that word. Each place is in a folder that has no other match.
#[rustfmt::skip]
const DISAGREEMENTS: &[(&str, &str)] = &[
    ("put far/in/x.log", "-u"),
    ("put far/in/x.log", "--no-ignore-vcs"),
    ("put far/in/x.log", "-g '*.log'"),
    ("put far/in/x.log", "--iglob '*.LOG'"),
    ("put far/in/x.log", "--no-ignore-parent far"),
    ("put far/in/x.log; echo '!*.LOG' >> .gitignore", "--ignore-file-case-insensitive"),
    ("put far/in/x.tmp; echo '*.tmp' > .git/info/exclude", "--no-ignore-exclude"),
    ("put far/in/x.tmp; echo '*.tmp' > .git/info/exclude; echo '!*.tmp' > ../.gitignore", "--no-require-git"),
    ("put far/in/x.tmp; users_rule '*.tmp'", "--no-ignore-global"),
    ("put ../outside/x; ln -s ../../../outside far/in/link; ln -s nowhere far/in/dangling; ln -s .. far/in/loop", "-L"),
    ("put ../outside/x; ln -sf ../../../outside/x far/in/1.txt", "-L"),
    ("put ../outside/x; ln -s ../../../outside/x far/in/link; git add far; git commit -qm link", "-L"),
    ("put far/in/build/x", "-u"),
    ("put far/in/x.log; git add -f far/in/x.log; ask; git rm -q --cached far/in/x.log", "-u"),
    ("put far/in/x.tmp; ask; echo '*.tmp' > far/.gitignore", "-u"),
    ("put far/was/x.log; ask; mv far/was far/in/is", "-u"),
    ("submodule far/sub; echo '*.tmp' > far/sub/.gitignore; put far/sub/in/x.tmp", "-u"),
    ("put .git/info/note", "--hidden"),
    ("put .git/info/note; echo '!.git' >> .gitignore", ""),
    ("put far/in/.GIT/x", "--hidden"),
    ("put far/in/x1.log", "-g 'x[[:digit:]].log'"),
    ("put far/in/Cargo.lock; put far/in/go.sum; put far/in/pnpm-lock.yaml", "-t lock"),
    ("put far/in/x.log; printf 'src\\r\\nfar/in/x.log\\n' > ../list", "-j1 top --in ../list docs"),
    ("put far/in/x.log; printf 'far/in/x.log\\0src' > ../list", "--in0 ../list"),
    // Ripgrep's own ignore files.
    ("put far/in/x.log; echo '!*.log' > .ignore", ""),
    ("put far/in/x.log; echo '!*.log' > far/.rgignore", ""),
    ("put far/in/x.log; echo '!*.log' > ../.ignore", ""),
    ("put far/build/x; echo .ignore > .git/info/exclude; echo '!build/' > far/.ignore", ""),
    ("put far/in/x.log; echo > ../rules; ln -s ../../rules far/.ignore; ask; echo '!*.log' > ../rules", ""),
    // Rules that only git knows of.
    ("put far/in/x.tmp; echo '*.tmp' > ../rules; git config core.excludesFile ~/rules", ""),
    ("put far/in/x.tmp; echo '*.tmp' > ../rules; git config -f ../more core.excludesFile ~/rules; git config --global include.path ~/more", ""),
    ("put far/in/x.LOG; git config core.ignoreCase true", ""),
    ("put far/in/x.tmp; echo '*.tmp' > far/.gitignore; git add far; git update-index --skip-worktree far/.gitignore; rm far/.gitignore", ""),
    ("put far/in/x.tmp; users_rule far/in/x.tmp", "@far"),
    ("put far/in/x.tmp; users_rule far/in/x.tmp", "far/../far"),
    ("put far/in/x.tmp; users_rule '**/in/x.tmp'", "@far/in"),
    // Rules that the two read differently.
    ("put far/in/x.log; echo '!*.{log,txt}' > far/.gitignore", ""),
    ("put 'far/in/x.{a,b}'; echo '*.{a,b}' > .git/info/exclude", ""),
    ("put far/in/x.log; mkdir far/in/.jj", ""),
    ("put far/in/x.log; mkdir far/in/.git", ""),
    ("put far/in/x.log; touch far/in/.git", ""),
    // Ignored, yet tracked or named.
    ("put far/in/x.log; git add -f far/in/x.log", "-u"),
    ("put far/build/in/x; for n in 1 2 3; do echo > far/build/$n; done; git add -f far/build/?", "far/build"),
    ("put far/build/in/x; for n in 1 2 3; do echo > far/build/$n; done; git add -f far/build/?", "@far/build"),
    ("put far/in/x.txt; configure '{\"providers\": [{\"name\": \"local\", \"plugin\": \"local\", \"ignore\": [\"x.txt\"]}]}'", ""),
    // Other repositories.
    ("git init -q far/in/clone; put far/in/clone/x.log", ""),
    ("git worktree add -q far/in/tree; put far/in/tree/x", ""),
    ("submodule far/in/extra", "--hidden"),
    ("submodule far/sub; put far/sub/in/x.tmp; echo '*.tmp' > .git/modules/far/sub/info/exclude", ""),
    ("users_rule in/x.tmp; submodule far/sub; put far/sub/in/x.tmp", ""),
    // Bytes that are not what the index holds.
    ("printf 'extra\\0' > far/in/x", "--binary"),
    ("printf 'extra\\0' > far/in/x", "-a"),
    ("printf 'extra\\0' > far/in/x", "--null-data"),
    ("printf '\\377\\376e\\0x\\0t\\0r\\0a\\0' > far/in/x", ""),
    ("printf 'e\\0x\\0t\\0r\\0a\\0' > far/in/x", "-E utf-16le"),
    ("echo extra | gzip > far/in/x.gz", "-z"),
    ("echo extra | gzip > ./-x.gz", "-z"),
    ("printf 'extra\\n\\0' > far/in/x", "--max-bytes 6"),
    ("echo EXTRA > far/in/x.md; printf '#!/bin/sh\\ntr A-Z a-z\\n' > ../lower; chmod +x ../lower", "--pre ../lower --pre-glob '*.md'"),
];

const FUNCTIONS: &str = r#"
put() { mkdir -p "${1%/*}"; echo extra > "$1"; }
users_rule() { mkdir -p ~/.config/git; echo "$1" > ~/.config/git/ignore; }
configure() { echo "$1" > ~/.config/codeindex-sync/config.json; }
ask() { ~/our-rg/rg -q anything || true; }
submodule() { git init -q ~/lib; git -C ~/lib commit -q --allow-empty -m first; git submodule add -q ~/lib "$1"; }
"#;

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-i", "-S", "-F", "-w", "-x", "-v", "-U", "--crlf", "--no-unicode", "-e straw", "-m1", "--stop-on-nonmatch",
    "--hidden", "--hidden -g '!.git'", "-u", "-uu", "-uuu", "-L", "-g '*.rs'", "-g '!src'", "--iglob '*.LOG'", "-t rust",
    "-G '*.rs'", "--max-bytes 30", "-T txt", "-d2", "--max-filesize 40", "--one-file-system", "--no-ignore-dot", "--no-ignore-vcs", "--no-ignore-parent",
    "--no-ignore-global", "--no-ignore-exclude", "--no-require-git", "--ignore-file .gitignore",
    "-a", "--binary", "-z", "-E latin1", "-E none", "--mmap", "--null-data",
    "-l", "--files-without-match", "-c", "--count-matches", "--include-zero", "--json", "--vimgrep", "--stats", "-q",
    "-C1", "-A2", "-B1", "--passthru", "-o", "-r '<$0>'", "--heading", "-n", "-N", "-H", "-I", "--column", "-b", "-0", "-p",
    "--color always --colors match:fg:blue", "--color always --hyperlink-format zed", "-M8", "-M8 --max-columns-preview",
    "--trim", "--path-separator '\\\\'", "--context-separator ==", "--no-context-separator", "--field-match-separator '\\t'",
    "--sort path", "--sort path", "--sortr path", "--sort modified", "--sortr modified", "-j1", "-j1", "--no-messages",
];
const PATTERNS: &[&str] = &[
    "extra",
    "extra",
    "wordapple",
    "WordBerry",
    "word(apple|cherry)",
    r"\w+damson$",
    "^word",
    "e",
    "absent",
    "é+lder",
];
const PLACES: &[&str] = &[
    "",
    "",
    "",
    ".",
    "./src",
    "src/",
    "far src/a.rs",
    "src/a.rs",
    "gone far",
    "@src",
    "@far ..",
    "~/checkout",
    "../checkout/far",
];

fn checkout<'a>(world: &'a World, random: &mut Rng) -> Repo<'a> {
    world.configure_without_saves(json!({}));
    world.path_with_our_rg();
    let repo = world.empty_repo("checkout");
    let files = [
        "src/a.rs",
        "src/b.rs",
        "src/deep/c.txt",
        "src.txt",
        "docs/é d.md",
        ".config/e",
        "top",
        "src/kept.log",
    ];
    for path in files {
        let lines = (0..6).map(|_| {
            format!(
                "{}{}\n",
                ["", "  ", "straw "][random.usize(..3)],
                word(random)
            )
        });
        repo.write(path, String::from_iter(lines));
    }
    (0..12)
        .for_each(|number| repo.write(format!("far/in/{number}.txt"), "straw\r\nmore straw\r\n"));
    repo.write("docs/binary", "wordapple\n\0wordberry\n");
    repo.write(
        "docs/late-binary",
        format!(
            "wordapple\n{}\0wordberry\n",
            format!("{:79}\n", ".").repeat(1000)
        ),
    );
    repo.write(
        "docs/utf-16",
        Vec::from_iter(
            "\u{feff}wordapple élder\n"
                .encode_utf16()
                .flat_map(u16::to_be_bytes),
        ),
    );
    repo.git(&["add", "src/kept.log"]);
    repo.commit(".gitignore", "*.log\nbuild/\n");
    repo
}

fn edit(repo: &Repo, random: &mut Rng) {
    let file = random
        .choice([
            "src/a.rs",
            "src/new.rs",
            "far/in/3.txt",
            "far/new/x",
            "src/x.log",
            "docs/binary",
        ])
        .unwrap();
    let scripts = [
        format!(
            "mkdir -p \"$(dirname {file})\"; echo {} >> {file}",
            word(random)
        ),
        format!(
            "mkdir -p \"$(dirname {file})\"; echo {} > {file}",
            word(random)
        ),
        "mv src/deep far/moved || mv far/moved src/deep".into(),
        "rm -f src/b.rs".into(),
        "echo '*.md' >> docs/.gitignore".into(),
        "echo deep > src/.ignore".into(),
        "echo 'a{' > far/in/.ignore".into(),
    ];
    repo.shell(&random.choice(scripts).unwrap()).ok();
}

/// The status, stdout and stderr, without what may differ: times, how much was searched and, unless the
/// words fix it, the order.
fn observed(
    mut command: std::process::Command,
    words: &[String],
) -> (Option<i32>, Vec<String>, Vec<String>) {
    static MAY_DIFFER: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
        let in_json = r#""elapsed(_total)?":\{[^}]*\}|"(searches|bytes_searched)":\d+"#;
        regex::bytes::Regex::new(&format!(
            r"(?m){in_json}|^[\d.]+ (seconds|files searched|bytes searched)"
        ))
        .unwrap()
    });
    let output = command.args(words).output().unwrap();
    let has = |flag: &str| words.iter().any(|word| word.starts_with(flag));
    let lines = |bytes: &[u8]| {
        let bytes = MAY_DIFFER.replace_all(bytes, b"_");
        let lines = bytes
            .split_inclusive(|byte| b"\n\0".contains(byte))
            .map(|line| line.escape_ascii().to_string());
        let mut lines = Vec::from_iter(lines);
        if !has("--sort") && !has("-j1") {
            lines.sort();
        }
        lines
    };
    // With `-q`, how many errors are met before the first match is a matter of chance.
    (
        output.status.code(),
        lines(&output.stdout),
        if has("-q") {
            Vec::new()
        } else {
            lines(&output.stderr)
        },
    )
}

/// Compares us with ripgrep, with the watcher if one runs and without. A word `@FOLDER` says where
/// to run. Returns what ripgrep printed.
#[track_caller]
fn compare(world: &World, words: &str, story: &str) -> Vec<String> {
    let mut words = shlex::split(&words.replace('~', world.home.to_str().unwrap())).unwrap();
    let folder = words
        .extract_if(.., |word| word.starts_with('@'))
        .last()
        .unwrap_or("@".into());
    let folder = world.at(format!("checkout/{}", &folder[1..]));
    let mut real = folder.command(tool("ripgrep-16").join("rg"));
    real.env("PATH", world.path_with_our_rg());
    let expected = observed(real, &words);
    for watch in ["auto", "never"] {
        let mut ours = folder.rg_command();
        ours.env("CODEINDEX_SYNC_WATCH", watch);
        let got = observed(ours, &words);
        let at = got
            .1
            .iter()
            .zip(&expected.1)
            .take_while(|(ours, theirs)| ours == theirs)
            .count();
        let near = |(code, stdout, stderr): &(_, Vec<_>, _)| {
            format!("{:?}", (code, stdout.get(at), stdout.len(), stderr))
        };
        assert!(
            got == expected,
            "{story}\nwatch {watch}: {words:?}\nours: {}\nreal: {}",
            near(&got),
            near(&expected)
        );
    }
    expected.1
}

fn random_words(random: &mut Rng) -> String {
    let mut flags = Vec::from_iter((0..random.usize(..5)).map(|_| *random.choice(FLAGS).unwrap()));
    // A fourth `-u` is a mistake, and we word those in our own way.
    let mut has_u = false;
    flags.retain(|flag| !flag.starts_with("-u") || !std::mem::replace(&mut has_u, true));
    let (pattern, place) = (
        random.choice(PATTERNS).unwrap(),
        random.choice(PLACES).unwrap(),
    );
    // The manual lists these three as answered like ripgrep 15.2.
    if pattern.contains(['^', '$']) || flags.contains(&"-x") {
        flags.retain(|flag| *flag != "--null-data");
    }
    if flags.contains(&"--json") {
        flags.retain(|flag| *flag != "-U");
    }
    if flags.contains(&"-v") {
        flags.retain(|flag| *flag != "-m1");
    }
    let flags = flags.join(" ");
    match random.u8(..12) {
        0 => format!("{flags} --files {place}"),
        _ => format!("{flags} -e '{pattern}' {place}"),
    }
}

fn run_cases(cases: impl Iterator<Item = usize>) {
    for (case, seed) in cases.flat_map(|case| seeds(2).map(move |seed| (case, seed))) {
        let ((script, words), world) = (DISAGREEMENTS[case], World::new());
        let mut random = Rng::with_seed(seed * 1000 + case as u64);
        let (repo, story) = (
            checkout(&world, &mut random),
            format!("case {case}, seed {seed}: {script}"),
        );
        let set_up = || repo.shell(&format!("{FUNCTIONS}\n{script}")).ok();
        // The watcher meets the disagreement at its start, or as a change.
        (seed % 2 == 0).then(set_up);
        repo.sync_until_rg_prunes();
        let watching = repo.run(&["watch", "start"]);
        assert!(
            watching.stdout.contains("is watched") || script.contains("ignoreCase"),
            "{story}\n{watching:?}"
        );
        compare(&world, "wordapple", &story);
        (seed % 2 == 1).then(set_up);
        // Until a sync, a new file is read merely for being new.
        for _ in 0..2 {
            assert_ne!(
                compare(&world, &format!("-l -e extra {words}"), &story),
                [""; 0],
                "{story}"
            );
            repo.sync().ok();
        }
        for _ in 0..6 {
            if random.bool() {
                edit(&repo, &mut random);
            }
            compare(&world, &random_words(&mut random), &story);
        }
    }
}

#[test]
#[ignore = "needs ripgrep-16"]
fn no_output_or_status_differs_in_the_even_cases() {
    run_cases((0..DISAGREEMENTS.len()).step_by(2));
}

#[test]
#[ignore = "needs ripgrep-16"]
fn no_output_or_status_differs_in_the_odd_cases() {
    run_cases((1..DISAGREEMENTS.len()).step_by(2));
}
