//! Ripgrep's ignore rules, and the ways in which they differ from git's.
//!
//! A search that stands in for ripgrep can use git's list of files instead of walking the checkout,
//! except where ripgrep may find files that git does not list. [`RipgrepDifferences`] names those
//! places. The watcher collects them, because only the watcher sees every `.ignore` and
//! `.gitignore` file, including the ones that git ignores.
//!
//! Git and ripgrep read the same ignore files, but not in quite the same way. Any rule outside the
//! syntax that they share counts as a difference, and so does any other doubt.
//!
//! This module uses nothing from the rest of `track`. The watcher calls [`affects_ignore_rules`]
//! and [`may_reveal_files`] for the entries of a folder, loads [`ExternalIgnoreRules`] for each
//! repository, and passes the results to [`RipgrepDifferences::new`].

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use ignore::gitignore::{GitignoreBuilder, gitconfig_excludes_path};
use serde::{Deserialize, Serialize};

use crate::git::Repository;
use crate::git::rules::IgnoreSources;
use crate::paths::folder_prefix;

/// The ignore files that only ripgrep reads. Git often ignores them, so they may be missing from
/// git's list of files.
const RIPGREP_IGNORE_FILES: [&str; 2] = [".ignore", ".rgignore"];
/// A larger ignore file is not read, and counts as a difference.
const MAX_IGNORE_FILE_BYTES: u64 = 256 * 1024;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The places in a checkout where ripgrep may find files that git does not list.
///
/// In both lists a folder stands for everything in it, and the empty path stands for the whole
/// checkout. The watcher sends this type on its socket, so the order of the fields must not change.
#[derive(Serialize, Deserialize)]
pub struct RipgrepDifferences {
    /// Where ripgrep may find more than git under its default flags, with or without `--hidden`.
    pub paths: Vec<String>,
    /// The ignored files, ignored folders and symlinks that `rg -u`, `-g` or `-L` can reach. The
    /// list may also hold files that git lists. It is `None` if there are too many entries.
    pub extra_entries: Option<Vec<String>>,
    /// Whether the user's global ignore file has a rule that names a parent folder, such as `a/b`.
    /// Git matches such a rule from the top level, and ripgrep from the current folder.
    pub depends_on_current_folder: bool,
}

impl RipgrepDifferences {
    /// Combines the differences in the working tree with those that come from rules outside it.
    ///
    /// `repositories` gives the top folder and the rules of the checkout's own repository and of
    /// each submodule. All paths are relative to the checkout.
    pub fn new(
        mut paths: Vec<String>,
        extra_entries: Option<Vec<String>>,
        repositories: &[(&str, &ExternalIgnoreRules)],
    ) -> Self {
        let ripgrep_global_file = LazyCell::new(gitconfig_excludes_path);
        let mut depends_on_current_folder = false;

        for &(repository_top, external_rules) in repositories {
            let is_same_as_git = match external_rules {
                ExternalIgnoreRules::Same => true,
                ExternalIgnoreRules::Different => false,
                ExternalIgnoreRules::SameIfGlobalFileIsRead {
                    global_file,
                    has_anchored_rules,
                } => {
                    if *has_anchored_rules {
                        depends_on_current_folder = true;
                    }
                    // Anchored rules match alike only if ripgrep runs in the repository's top
                    // folder. It cannot run in the top of the checkout and of a submodule at once.
                    let is_submodule = !repository_top.is_empty();
                    let is_anchored_differently = is_submodule && *has_anchored_rules;
                    ripgrep_global_file.as_ref() == Some(global_file) && !is_anchored_differently
                }
            };

            if is_same_as_git {
                // Git never lists the contents of `.git`, but `rg --hidden` searches them.
                paths.push(folder_prefix(repository_top) + ".git");
            } else {
                paths.push(repository_top.to_owned());
            }
        }

        Self {
            paths,
            extra_entries,
            depends_on_current_folder,
        }
    }

    /// Returns the differences inside `folder`, with paths relative to `folder`.
    pub fn within(mut self, folder: &str) -> Self {
        self.paths = paths_within(&self.paths, folder);
        if let Some(extra_entries) = &mut self.extra_entries {
            *extra_entries = paths_within(extra_entries, folder);
        }
        self
    }

    /// Returns whether `.ignore` or `.rgignore` in `folder` may re-include files that git ignores.
    pub fn may_unignore_files_in(folder: &Path) -> bool {
        RIPGREP_IGNORE_FILES
            .iter()
            .any(|name| may_unignore_files(&folder.join(name)))
    }

    /// Returns whether the entry `name` in `folder` is an ignore file for which ripgrep may print
    /// an error when it walks the folder.
    pub fn is_invalid_ignore_file(folder: &Path, name: &str) -> bool {
        let is_ignore_file = name == ".gitignore" || RIPGREP_IGNORE_FILES.contains(&name);
        if !is_ignore_file {
            return false;
        }
        match IgnoreFile::read(&folder.join(name)) {
            Some(ignore_file) => !ignore_file.rules().all(is_valid_for_ripgrep),
            None => true,
        }
    }
}

/// Returns the `paths` that overlap `folder`, relative to `folder`. A path that contains the whole
/// folder becomes the empty path.
fn paths_within(paths: &[String], folder: &str) -> Vec<String> {
    let mut relative_paths = Vec::new();
    for path in paths {
        if let Ok(relative_path) = Path::new(path).strip_prefix(folder) {
            // The path came from a `String`, so the conversion loses nothing.
            relative_paths.push(relative_path.to_string_lossy().into_owned());
        } else if Path::new(folder).starts_with(path) {
            relative_paths.push(String::new());
        }
    }
    relative_paths
}

/// Returns whether a folder entry with this name affects which files ripgrep or git finds in the
/// folder.
pub fn affects_ignore_rules(name: &str) -> bool {
    name.eq_ignore_ascii_case(".git")
        || matches!(name, ".gitignore" | ".jj")
        || RIPGREP_IGNORE_FILES.contains(&name)
}

/// Returns whether a folder entry may make ripgrep find more files than git in that folder.
///
/// `name` is the file name of `entry_path`, and must satisfy [`affects_ignore_rules`].
/// `is_repository_top` says whether the folder is the top of the checkout or of a submodule.
pub fn may_reveal_files(entry_path: &Path, name: &str, is_repository_top: bool) -> bool {
    if name == ".git" || name == ".jj" {
        // Whatever the entry holds, ripgrep treats the folder as the top of a repository, and stops
        // applying the rules of the folders above.
        return !is_repository_top;
    }
    if entry_path.is_symlink() {
        // Git does not follow a symlinked ignore file, and a change to its target raises no event.
        return true;
    }
    if name == ".gitignore" {
        return IgnoreFile::read_if_shared_syntax(entry_path).is_none();
    }
    if RIPGREP_IGNORE_FILES.contains(&name) {
        return may_unignore_files(entry_path);
    }
    // The name is `.git` in another letter case, such as `.GIT`, which our own scan skips.
    true
}

/// Returns whether the ignore file at `path` may have a negated (`!`) rule. A rule that ripgrep
/// cannot parse counts too, because only a walk of the folder would print the error for that rule.
fn may_unignore_files(path: &Path) -> bool {
    let Some(ignore_file) = IgnoreFile::read(path) else {
        return true;
    };
    ignore_file
        .rules()
        .any(|rule| rule.starts_with('!') || !is_valid_for_ripgrep(rule))
}

/// Says whether ripgrep applies the same rules as git from the two ignore files outside a
/// repository's working tree: `info/exclude` and the user's global ignore file.
pub enum ExternalIgnoreRules {
    Same,
    /// The rules are the same if ripgrep uses `global_file` as the global ignore file. It may use
    /// another file, because it neither reads a repository's config nor follows a config include.
    SameIfGlobalFileIsRead {
        global_file: PathBuf,
        /// See `IgnoreFile::has_anchored_rules`.
        has_anchored_rules: bool,
    },
    Different,
}

impl ExternalIgnoreRules {
    /// Reads and classifies the two ignore files of `repository`.
    pub fn load(repository: &Repository, ignore_sources: &IgnoreSources) -> Self {
        let [exclude_file, global_file] = &ignore_sources.ignore_files;
        let Some(exclude_rules) = IgnoreFile::read_if_shared_syntax(exclude_file) else {
            return Self::Different;
        };
        let Some(global_rules) = IgnoreFile::read_if_shared_syntax(global_file) else {
            return Self::Different;
        };

        if exclude_rules.has_rules() && !can_ripgrep_find_exclude_file(repository) {
            return Self::Different;
        }
        if !global_rules.has_rules() {
            return Self::Same;
        }
        Self::SameIfGlobalFileIsRead {
            global_file: global_file.clone(),
            has_anchored_rules: global_rules.has_anchored_rules(),
        }
    }
}

/// Returns whether ripgrep finds the repository's `info/exclude`. If `.git` is a file, ripgrep
/// follows it only in a linked worktree, and only if the path in the file is absolute.
fn can_ripgrep_find_exclude_file(repository: &Repository) -> bool {
    let dot_git = repository.top.join(".git");
    if repository.is_linked() {
        std::fs::read(&dot_git).is_ok_and(|content| content.starts_with(b"gitdir: /"))
    } else {
        dot_git.is_dir()
    }
}

/// The contents of one ignore file.
struct IgnoreFile {
    text: String,
}

impl IgnoreFile {
    /// Reads the file at `path`. A missing file counts as empty. Returns `None` if the file is not
    /// a regular file, is too large, cannot be read or is not UTF-8.
    fn read(path: &Path) -> Option<Self> {
        if !path.exists() {
            return Some(Self {
                text: String::new(),
            });
        }

        let metadata = path.metadata().ok()?;
        if !metadata.is_file() || metadata.len() > MAX_IGNORE_FILE_BYTES {
            return None;
        }
        let text = std::fs::read_to_string(path).ok()?;
        Some(Self { text })
    }

    /// Works like `read`, but also returns `None` if ripgrep may read a rule differently from git.
    fn read_if_shared_syntax(path: &Path) -> Option<Self> {
        Self::read(path).filter(Self::has_only_shared_syntax)
    }

    /// Returns the lines that are neither comments nor blank.
    fn rules(&self) -> impl Iterator<Item = &str> {
        let text = self
            .text
            .strip_prefix(BYTE_ORDER_MARK)
            .unwrap_or(&self.text);
        text.lines()
            .filter(|line| !line.starts_with('#') && !line.trim_matches(' ').is_empty())
    }

    fn has_rules(&self) -> bool {
        self.rules().next().is_some()
    }

    /// Returns whether every rule keeps to the syntax that git and ripgrep share. If so, ripgrep
    /// ignores every file that git ignores by these rules.
    fn has_only_shared_syntax(&self) -> bool {
        self.rules().all(is_shared_rule)
    }

    /// Returns whether any rule is anchored, like `/a` or `a/b`. What an anchored rule matches
    /// depends on the folder that paths are relative to.
    fn has_anchored_rules(&self) -> bool {
        self.rules().any(is_anchored_rule)
    }
}

fn is_anchored_rule(rule: &str) -> bool {
    let glob = rule.strip_prefix('!').unwrap_or(rule);
    glob.trim_start_matches("**/")
        .trim_end_matches([' ', '/'])
        .contains('/')
}

/// Returns whether ripgrep can parse `rule`.
fn is_valid_for_ripgrep(rule: &str) -> bool {
    let source_file = None;
    GitignoreBuilder::new("")
        .add_line(source_file, rule)
        .is_ok()
}

/// Returns whether `rule` keeps to the syntax that git and ripgrep share.
fn is_shared_rule(rule: &str) -> bool {
    if !is_valid_for_ripgrep(rule) {
        return false;
    }

    let is_negated_rule = rule.starts_with('!');
    let mut glob = rule.strip_prefix('!').unwrap_or(rule);
    glob = glob.trim_end_matches(' ');
    glob = glob.strip_prefix('/').unwrap_or(glob);
    glob = glob.strip_suffix('/').unwrap_or(glob);
    if is_negated_rule && glob == "**" {
        return false;
    }

    let components: Vec<&str> = glob.split('/').collect();
    let has_repeated_double_star = components.windows(2).any(|pair| pair == ["**", "**"]);
    if has_repeated_double_star {
        return false;
    }
    components
        .iter()
        .all(|&component| component == "**" || is_shared_component(component, is_negated_rule))
}

/// Returns whether `component`, the part of a glob between two slashes, keeps to the syntax that
/// git and ripgrep share.
fn is_shared_component(component: &str, is_negated_rule: bool) -> bool {
    const ESCAPABLE_CHARACTERS: &str = " !#*?[]";

    if component.is_empty() {
        return false;
    }

    let mut characters = component.chars();
    while let Some(character) = characters.next() {
        let is_shared = match character {
            '\\' => {
                let Some(escaped) = characters.next() else {
                    return false;
                };
                ESCAPABLE_CHARACTERS.contains(escaped)
            }
            '[' => {
                let Some((class, after_class)) = characters.as_str().split_once(']') else {
                    return false;
                };
                characters = after_class.chars();
                is_shared_character_class(class, is_negated_rule)
            }
            // `**` is shared only as a whole component.
            '*' => !characters.as_str().starts_with('*'),
            '{' | '}' => false,
            ' ' => true,
            // Ripgrep trims all white space from the end of a rule, while git trims only spaces.
            _ => !character.is_control() && !character.is_whitespace(),
        };
        if !is_shared {
            return false;
        }
    }
    true
}

/// Returns whether `class`, the text between `[` and `]`, keeps to the syntax that git and ripgrep
/// share: letters, digits, ranges of letters or digits, and a few punctuation marks.
fn is_shared_character_class(class: &str, is_negated_rule: bool) -> bool {
    const PUNCTUATION: &[u8] = b"._~#$+";

    let members = match class.strip_prefix(['!', '^']) {
        // In ripgrep a negated class also matches `/`, so a negated rule would re-include more
        // files than in git.
        Some(_) if is_negated_rule => return false,
        Some(members) => members,
        None => class,
    };
    if members.is_empty() {
        return false;
    }

    let mut remaining = members.as_bytes();
    loop {
        match remaining {
            [] => return true,
            [start, b'-', end, after_range @ ..]
                if start.is_ascii_alphanumeric() && end.is_ascii_alphanumeric() =>
            {
                remaining = after_range;
            }
            [member, after_member @ ..]
                if member.is_ascii_alphanumeric() || PUNCTUATION.contains(member) =>
            {
                remaining = after_member;
            }
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use ignore::gitignore::Gitignore;

    use super::*;
    use crate::git::{self, Git};
    use crate::testing::Scratch;

    /// The pieces that random rules are made of. A piece that is listed twice is twice as likely.
    const RULE_PIECES: &[&str] = &[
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
    /// The file and folder names that random paths are made of.
    const FILE_NAMES: &[&str] = &[
        "a", "b", "ab", "a.", ".a", "é", "a b", "a ", "{a,b}", "a\t", "a\u{a0}", "!", "#", "*",
        "[", "\\",
    ];
    const RANDOM_CASE_COUNT: usize = 1500;
    const PATHS_PER_CASE: usize = 30;

    /// A folder with a random `.gitignore`, and random paths relative to that folder.
    struct RandomCase {
        folder: String,
        ignore_file: IgnoreFile,
        paths: Vec<String>,
    }

    fn random_rule(rng: &mut Rng) -> String {
        let piece_count = rng.usize(1..5);
        let mut rule = String::new();
        for _ in 0..piece_count {
            rule.push_str(RULE_PIECES[rng.usize(..RULE_PIECES.len())]);
        }
        rule
    }

    fn random_path(rng: &mut Rng, depth: usize) -> String {
        let mut names = Vec::new();
        for _ in 0..depth {
            names.push(FILE_NAMES[rng.usize(..FILE_NAMES.len())]);
        }
        names.join("/")
    }

    /// Returns cases whose rules keep to the shared syntax. Every second case tests a negated rule.
    fn random_cases() -> Vec<RandomCase> {
        let mut rng = Rng::with_seed(1);
        let mut cases = Vec::new();
        while cases.len() < RANDOM_CASE_COUNT {
            let ordinary_rule = random_rule(&mut rng);
            let negated_rule = random_rule(&mut rng);
            let text = if cases.len() % 2 == 1 {
                format!("*\n!*/\n!{negated_rule}\n")
            } else {
                format!("{ordinary_rule}\n")
            };
            let ignore_file = IgnoreFile { text };
            if !ignore_file.has_only_shared_syntax() {
                continue;
            }

            let mut paths = Vec::new();
            for index in 0..PATHS_PER_CASE {
                let depth = 1 + index % 3;
                paths.push(random_path(&mut rng, depth));
            }
            let folder = cases.len().to_string();
            cases.push(RandomCase {
                folder,
                ignore_file,
                paths,
            });
        }
        cases
    }

    fn git_without_global_config(scratch: &Scratch) -> Git {
        Git::in_dir(&scratch.dir).with_env("GIT_CONFIG_GLOBAL", "/dev/null")
    }

    fn ripgrep_matcher(ignore_file: &IgnoreFile) -> Gitignore {
        let mut builder = GitignoreBuilder::new("");
        for rule in ignore_file.text.lines() {
            builder.add_line(None, rule).unwrap();
        }
        builder.build().unwrap()
    }

    /// Returns whether `matcher` ignores the file at `path`, or a folder above that file.
    fn is_ignored_by_ripgrep(matcher: &Gitignore, path: &str) -> bool {
        let depth = path.split('/').count();
        for (levels_up, ancestor) in Path::new(path).ancestors().take(depth).enumerate() {
            let is_folder = levels_up > 0;
            if matcher.matched(ancestor, is_folder).is_ignore() {
                return true;
            }
        }
        false
    }

    #[test]
    fn everyday_rules_have_shared_syntax() {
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
        for rule in rules {
            assert!(is_shared_rule(rule), "{rule:?}");
        }
    }

    #[test]
    fn with_shared_syntax_ripgrep_ignores_everything_that_git_ignores() {
        let scratch = Scratch::new();
        git_without_global_config(&scratch)
            .run(&["init", "-q"])
            .unwrap();
        let cases = random_cases();
        let mut checkout_paths = Vec::new();
        for case in &cases {
            let gitignore_path = format!("{}/.gitignore", case.folder);
            scratch.write(&gitignore_path, &case.ignore_file.text);
            for path in &case.paths {
                checkout_paths.push(format!("{}/{path}", case.folder));
            }
        }

        let path_refs: Vec<&str> = checkout_paths.iter().map(String::as_str).collect();
        let ignored_by_git =
            git::files::find_ignored(git_without_global_config(&scratch), &path_refs).unwrap();
        // The comparison means something only if both results are common.
        assert!(ignored_by_git.len() > 10_000);
        assert!(ignored_by_git.len() < checkout_paths.len() - 10_000);

        for case in &cases {
            let matcher = ripgrep_matcher(&case.ignore_file);
            for path in &case.paths {
                let checkout_path = format!("{}/{path}", case.folder);
                if ignored_by_git.contains(checkout_path.as_str()) {
                    assert!(
                        is_ignored_by_ripgrep(&matcher, path),
                        "{:?} and {path:?}",
                        case.ignore_file.text
                    );
                }
            }
        }
    }

    /// Puts `paths` in both lists of a `RipgrepDifferences`, and returns what `within` keeps.
    fn paths_within_apps_web(paths: &[&str]) -> Vec<String> {
        let paths: Vec<String> = paths.iter().map(|path| path.to_string()).collect();
        let differences = RipgrepDifferences {
            paths: paths.clone(),
            extra_entries: Some(paths),
            depends_on_current_folder: false,
        };
        let inside = differences.within("apps/web");
        assert_eq!(inside.extra_entries.as_ref(), Some(&inside.paths));
        inside.paths
    }

    #[test]
    fn within_keeps_the_paths_that_overlap_the_folder() {
        assert_eq!(
            paths_within_apps_web(&[".git", "apps/web/dist", "apps/website"]),
            ["dist"]
        );
        assert_eq!(paths_within_apps_web(&[""]), [""]);
        assert_eq!(paths_within_apps_web(&["apps"]), [""]);
        assert_eq!(paths_within_apps_web(&["apps/web"]), [""]);
    }
}
