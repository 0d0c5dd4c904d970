//! Random but repeatable git work.

use fastrand::Rng;

/// `count` seeds, times the variable SOAK.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SOAK").map_or(1, |times| times.parse().expect("SOAK is a number"))
}

pub fn word(random: &mut Rng) -> String {
    format!("word{}", random.choice(["apple", "berry", "cherry", "damson", "elder"]).unwrap())
}

/// A shell script. It may fail or stop at a conflict, which makes for more states to index.
pub fn git_work(random: &mut Rng) -> String {
    let mut path = || random.choice(["a.txt", "b", "'c d'", "é", "dir/e", "dir/deep/f", "dir/deep", "x.log"]).unwrap();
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
