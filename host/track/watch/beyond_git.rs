//! Where ripgrep may find files that git does not show. Everywhere else, a search that stands in for
//! ripgrep can go by git's files and need not walk.
//!
//! The two read the same ignore files, but not in quite the same way. Any doubt counts as a difference.

use std::io::Read;
use std::path::Path;

use ignore::gitignore::GitignoreBuilder;
use serde::{Deserialize, Serialize};

/// Ripgrep's own ignore files. Git may well ignore them, so they need not be among its files.
const DOT_IGNORE_FILES: [&str; 2] = [".ignore", ".rgignore"];
const MAX_RULE_BYTES: u64 = 256 << 10;

/// In both lists a folder stands for everything in it, and the empty path for the whole checkout.
#[derive(Serialize, Deserialize)]
pub struct BeyondGit {
    /// Where it may do so under its default flags, with or without hidden files.
    pub paths: Vec<String>,
    /// Where else it may under any flags, and some files that git shows too. None if they are too many.
    pub strays: Option<Vec<String>>,
    /// The user's own ignore file has a rule with a folder in it. Git takes that as relative to the
    /// top level, and ripgrep to the current folder.
    pub depends_on_current_folder: bool,
}

impl BeyondGit {
    /// The part inside `folder`, relative to it.
    pub fn within(mut self, folder: &str) -> Self {
        let inside = |path: &String| match Path::new(path).strip_prefix(folder) {
            Ok(below) => below.to_str().map(String::from),
            Err(_) => Path::new(folder).starts_with(path).then(String::new),
        };
        for paths in self.strays.iter_mut().chain([&mut self.paths]) {
            *paths = paths.iter().filter_map(inside).collect();
        }
        self
    }

    /// Whether ripgrep's own ignore files in this folder may bring back what git ignores.
    pub fn has_exceptions_in(folder: &Path) -> bool {
        DOT_IGNORE_FILES
            .iter()
            .any(|name| has_exceptions(&folder.join(name)))
    }

    /// Whether ripgrep may complain of the entry `name` when it walks the `folder`.
    pub fn is_faulty_ignore_file(folder: &Path, name: &str) -> bool {
        (name == ".gitignore" || DOT_IGNORE_FILES.contains(&name))
            && Rules::in_file(&folder.join(name)).is_none_or(|rules| !rules.iter().all(is_valid))
    }
}

/// Whether an entry of this name has a say in what ripgrep or git finds in its folder.
pub fn has_say_in_folder(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git")
        || matches!(name, ".gitignore" | ".jj")
        || DOT_IGNORE_FILES.contains(&name)
}

/// Whether ripgrep may find more in a folder because of this entry in it, which `has_say_in_folder`.
pub fn widens_folder(entry: &Path, name: &str, is_top_level: bool) -> bool {
    match name {
        // Whatever these hold, ripgrep takes them for the top of a repository, where the rules from above end.
        ".git" | ".jj" => !is_top_level,
        // Git does not follow such a link, and no event tells of a change behind it.
        _ if entry.is_symlink() => true,
        ".gitignore" => Rules::in_file(entry).is_none_or(|rules| !rules.are_plain()),
        _ if DOT_IGNORE_FILES.contains(&name) => has_exceptions(entry),
        // `.GIT` and the like, which our own scan passes over.
        _ => true,
    }
}

/// A rule that ripgrep cannot read counts too, since only a walk would complain of it.
fn has_exceptions(file: &Path) -> bool {
    Rules::in_file(file).is_none_or(|rules| {
        rules
            .iter()
            .any(|rule| rule.starts_with('!') || !is_valid(rule))
    })
}

/// The text of one ignore file.
pub struct Rules(String);

impl Rules {
    /// A missing file has no rules. None if the file is anything but a short, readable text.
    pub fn in_file(file: &Path) -> Option<Self> {
        let mut text = String::new();
        if file.exists() {
            file.metadata()
                .ok()
                .filter(|meta| meta.is_file() && meta.len() <= MAX_RULE_BYTES)?;
            std::fs::File::open(file)
                .ok()?
                .read_to_string(&mut text)
                .ok()?;
        }
        Some(Self(text))
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        let lines = self.0.strip_prefix('\u{feff}').unwrap_or(&self.0).lines();
        lines.filter(|line| !line.starts_with('#') && !line.trim_matches(' ').is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether ripgrep ignores all that git does by these rules.
    pub fn are_plain(&self) -> bool {
        self.iter().all(is_plain)
    }

    /// Whether any rule names a folder above what it matches, and so depends on where paths are taken from.
    pub fn has_anchored(&self) -> bool {
        let is_anchored = |glob: &str| {
            glob.trim_start_matches("**/")
                .trim_end_matches([' ', '/'])
                .contains('/')
        };
        self.iter()
            .any(|rule| is_anchored(rule.strip_prefix('!').unwrap_or(rule)))
    }
}

fn is_valid(rule: &str) -> bool {
    GitignoreBuilder::new("").add_line(None, rule).is_ok()
}

/// Whether a rule keeps to the syntax that git and ripgrep share.
fn is_plain(rule: &str) -> bool {
    let (is_exception, glob) = rule
        .strip_prefix('!')
        .map_or((false, rule), |glob| (true, glob));
    let glob = glob.trim_end_matches(' ');
    let glob = glob.strip_prefix('/').unwrap_or(glob);
    let parts = Vec::from_iter(glob.strip_suffix('/').unwrap_or(glob).split('/'));
    let has_odd_stars =
        parts.windows(2).any(|pair| pair == ["**", "**"]) || parts == ["**"] && is_exception;
    is_valid(rule)
        && !has_odd_stars
        && parts
            .iter()
            .all(|part| *part == "**" || is_plain_name(part, is_exception))
}

fn is_plain_name(glob: &str, is_exception: bool) -> bool {
    let mut rest = glob.chars();
    while let Some(character) = rest.next() {
        let is_shared = match character {
            '\\' => rest
                .next()
                .is_some_and(|escaped| " !#*?[]".contains(escaped)),
            '[' => rest.as_str().split_once(']').is_some_and(|(class, after)| {
                rest = after.chars();
                // For ripgrep a negated class matches a slash too, so an exception would cover more.
                is_plain_class(
                    class
                        .strip_prefix(['!', '^'])
                        .filter(|_| !is_exception)
                        .unwrap_or(class),
                )
            }),
            '*' => !rest.as_str().starts_with('*'),
            '{' | '}' => false,
            // Ripgrep trims any white space from the end of a rule, and git only spaces.
            other => other == ' ' || !(other.is_control() || other.is_whitespace()),
        };
        if !is_shared {
            return false;
        }
    }
    !glob.is_empty()
}

/// Letters, digits, a few marks, and ranges of letters or digits.
fn is_plain_class(class: &str) -> bool {
    let mut rest = class.as_bytes();
    loop {
        rest = match rest {
            [] => return !class.is_empty(),
            [from, b'-', to, rest @ ..]
                if from.is_ascii_alphanumeric() && to.is_ascii_alphanumeric() =>
            {
                rest
            }
            [single, rest @ ..] if single.is_ascii_alphanumeric() || b"._~#$+".contains(single) => {
                rest
            }
            _ => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::{self, Git};
    use crate::testing::Scratch;

    #[test]
    fn everyday_rules_are_plain() {
        let rules = [
            "*.o",
            "/target/",
            "**/.cache",
            "docs/**/*.html",
            "*.py[cod]",
            r"\#*#",
            "!.github",
            "*.[0-9]",
            "a b",
        ];
        assert_eq!(
            Vec::from_iter(rules.into_iter().filter(|rule| !is_plain(rule))),
            [""; 0]
        );
    }

    #[test]
    fn ripgrep_ignores_all_that_git_does_by_plain_rules() {
        let pieces = [
            "a",
            "b",
            "ab",
            ".",
            "é",
            " ",
            "/",
            "/",
            "*",
            "*",
            "**",
            "?",
            "[ab]",
            "[!a]",
            "[a-b]",
            "[[:alpha:]]",
            "[é]",
            "{a,b}",
            "\\",
            "\t",
            "\u{a0}",
            "!",
            "#",
            "[",
            "]",
        ];
        let names = [
            "a", "b", "ab", "a.", ".a", "é", "a b", "a ", "{a,b}", "a\t", "a\u{a0}", "!", "#", "*",
            "[", "\\",
        ];
        let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
        let git = || Git::in_dir(&scratch.dir).with_env("GIT_CONFIG_GLOBAL", "/dev/null");
        git().run(&["init", "-q"]).unwrap();
        let (mut paths, mut matchers) = (Vec::new(), Vec::new());
        while matchers.len() < 1500 {
            let mut rule = || {
                String::from_iter(
                    (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]),
                )
            };
            let text = [format!("{}\n", rule()), format!("*\n!*/\n!{}\n", rule())]
                [matchers.len() % 2]
                .clone();
            if Rules(text.clone()).are_plain() {
                let folder = matchers.len();
                scratch.write(&format!("{folder}/.gitignore"), &text);
                let mut name = || names[random.usize(..names.len())];
                paths.extend((0..30).map(|at| {
                    (
                        folder,
                        Vec::from_iter((0..=at % 3).map(|_| name())).join("/"),
                    )
                }));
                matchers.push(text);
            }
        }
        let in_checkout = Vec::from_iter(
            paths
                .iter()
                .map(|(folder, path)| format!("{folder}/{path}")),
        );
        let ignored = git::files::find_ignored(
            git(),
            &Vec::from_iter(in_checkout.iter().map(String::as_str)),
        )
        .unwrap();
        assert!(ignored.len() > 10_000 && ignored.len() < paths.len() - 10_000);
        for (rules, cases) in matchers.iter().zip(paths.chunks(30)) {
            let mut builder = GitignoreBuilder::new("");
            rules
                .lines()
                .for_each(|rule| _ = builder.add_line(None, rule).unwrap());
            let matcher = builder.build().unwrap();
            for (folder, path) in cases {
                let mut entries = Path::new(path)
                    .ancestors()
                    .take(path.split('/').count())
                    .enumerate();
                let is_found =
                    entries.all(|(up, entry)| !matcher.matched(entry, up > 0).is_ignore());
                assert!(
                    !(is_found && ignored.contains(&*format!("{folder}/{path}"))),
                    "{rules:?} and {path:?}"
                );
            }
        }
    }

    #[test]
    fn a_project_below_the_top_gets_what_overlaps_it() {
        let within = |paths: &[&str]| {
            let paths = Vec::from_iter(paths.iter().map(|path| path.to_string()));
            let beyond = BeyondGit {
                strays: Some(paths.clone()),
                paths,
                depends_on_current_folder: false,
            };
            let BeyondGit { paths, strays, .. } = beyond.within("apps/web");
            assert_eq!(strays.as_ref(), Some(&paths));
            paths
        };
        assert_eq!(within(&[".git", "apps/web/dist", "apps/website"]), ["dist"]);
        assert_eq!(
            [within(&[""]), within(&["apps"]), within(&["apps/web"])],
            [[""]; 3]
        );
    }
}
