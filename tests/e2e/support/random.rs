//! Random but repeatable git work, regexes and texts.

use fastrand::Rng;

/// `count` seeds, times the variable SOAK.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SOAK").map_or(1, |times| times.parse().expect("SOAK is a number"))
}

pub fn word(random: &mut Rng) -> String {
    format!(
        "word{}",
        random
            .choice(["apple", "berry", "cherry", "damson", "elder"])
            .unwrap()
    )
}

/// A shell script. It may fail or stop at a conflict, which makes for more states to index.
pub fn git_work(random: &mut Rng) -> String {
    let mut path = || {
        random
            .choice([
                "a.txt",
                "b",
                "'c d'",
                "é",
                "dir/e",
                "dir/deep/f",
                "dir/deep",
                "x.log",
            ])
            .unwrap()
    };
    let (file, other) = (path(), path());
    let (word, branch) = (word(random), random.choice(["main", "one", "two"]).unwrap());
    let edit = format!("mkdir -p \"$(dirname {file})\"; echo {word} >> {file}");
    let commit = "git add -A; git commit -qm change";
    let scripts = [
        format!("{edit}; {commit}"),
        format!("{edit}; {commit}; echo {word} > {other}; {commit}"),
        format!("{edit}; git add -A; git commit -q --amend --no-edit"),
        format!("git mv -f {file} {other}; {commit}"),
        format!("git rm -qrf {file}; {commit}"),
        format!("rm -rf {file}; ln -s {other} {file}; {commit}"),
        format!("printf '{word}\\0' > {file}; {commit}"),
        format!("echo {file} > .gitignore; {commit}"),
        format!("git switch -q {branch} || git switch -qc {branch}"),
        format!("git merge -q {branch}"),
        format!("git rebase -q {branch}"),
        format!("git cherry-pick {branch}"),
        "git rebase --abort || git merge --abort || git cherry-pick --abort".into(),
        "git revert --no-edit HEAD".into(),
        "git reset -q --hard HEAD~".into(),
        format!("{edit}; git stash -qu"),
        "git stash pop -q".into(),
        edit,
        format!("git restore {file}"),
    ];
    random.choice(scripts).unwrap()
}

/// A regex over so few letters that it is likely to match some of `short_texts` and miss others.
pub fn regex(random: &mut Rng, depth: u32) -> String {
    let atoms = [
        "a", "b", "ab", "abk", "Ks", "é", "sa", "[ab]", "[a-s]", "[^a]", ".", "\\b", "^", "$",
        "(?i:ks)", "(?i:É)",
    ];
    let parts =
        (0..random.usize(1..5)).map(|_| match random.u8(..if depth == 0 { 1 } else { 4 }) {
            0 | 1 => atoms[random.usize(..atoms.len())].into(),
            2 => format!("({}|{})", regex(random, depth - 1), regex(random, 0)),
            _ => format!(
                "({}){}",
                regex(random, depth - 1),
                ["?", "*", "+", "{2}", "{2,}", "{1,2}", "{4}"][random.usize(..7)]
            ),
        });
    parts.collect()
}

pub fn short_texts(random: &mut Rng, count: usize) -> Vec<String> {
    // The long s and the Kelvin sign match s and k when case is ignored.
    let pieces = [
        "a", "b", "ab", "k", "K", "s", "é", "É", "ſ", "\u{212a}", " ", "\n",
    ];
    (0..count)
        .map(|_| {
            (0..random.usize(..10))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect()
        })
        .collect()
}
