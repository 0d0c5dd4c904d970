//! Ripgrep's ignore rules, and the ways in which they differ from git's.
//!
//! Git and ripgrep read the same ignore files, but not in quite the same way. Any rule outside the
//! syntax that they share counts as a difference, and so does any other doubt.

use std::path::Path;

use ignore::gitignore::{GitignoreBuilder, gitconfig_excludes_path};

use crate::git::Repository;
use crate::git::rules::IgnoreSources;
use crate::track::watch::{ExternalRulesMatch, WalkRules};

/// The ignore files that only ripgrep reads. Git often ignores them, so they may be missing from
/// git's list of files.
const RIPGREP_IGNORE_FILES: [&str; 2] = [".ignore", ".rgignore"];
/// A larger ignore file is not read, and counts as a difference.
const MAX_IGNORE_FILE_BYTES: u64 = 256 * 1024;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// Tells the watcher in which folders `rg` may find files that git does not list.
pub struct RipgrepRules;

impl WalkRules for RipgrepRules {
    fn is_own_rule_file(&self, name: &str) -> bool {
        // Ripgrep treats the `.jj` folder of a Jujutsu repository like `.git`.
        name == ".jj" || RIPGREP_IGNORE_FILES.contains(&name)
    }

    /// Returns whether this `.git`, `.jj` or ignore file may make ripgrep find files in its folder
    /// that git does not list.
    fn may_reveal_files(&self, entry_path: &Path, name: &str, is_repository_top: bool) -> bool {
        if name == ".git" || name == ".jj" {
            // Whatever the entry holds, ripgrep treats the folder as the top of a repository, and
            // stops applying the rules of the folders above.
            return !is_repository_top;
        }
        if entry_path.is_symlink() {
            // Git does not follow a symlinked ignore file, and a change to its target raises no
            // event.
            return true;
        }
        if name == ".gitignore" {
            return IgnoreFile::read_if_shared_syntax(entry_path).is_none();
        }
        if RIPGREP_IGNORE_FILES.contains(&name) {
            return may_unignore_files(entry_path);
        }
        // The only other name that the watcher passes is `.git` in another letter case, such as
        // `.GIT`. Our scan skips such an entry, but ripgrep may search it.
        true
    }

    /// Returns when ripgrep is sure to ignore every file that git ignores because of `info/exclude`
    /// or the user's global ignore file.
    fn compare_external_rules(
        &self,
        repository: &Repository,
        sources: &IgnoreSources,
    ) -> ExternalRulesMatch {
        let [exclude_file, global_file] = &sources.ignore_files;
        let Some(exclude_rules) = IgnoreFile::read_if_shared_syntax(exclude_file) else {
            return ExternalRulesMatch::Never;
        };
        if exclude_rules.has_rules() && !can_ripgrep_find_exclude_file(repository) {
            return ExternalRulesMatch::Never;
        }

        let Some(global_rules) = IgnoreFile::read_if_shared_syntax(global_file) else {
            return ExternalRulesMatch::Never;
        };
        if !global_rules.has_rules() {
            return ExternalRulesMatch::Always;
        }
        // Ripgrep may use another global file, because it neither reads a repository's config nor
        // follows a config include.
        if gitconfig_excludes_path().as_ref() != Some(global_file) {
            return ExternalRulesMatch::Never;
        }
        // Git matches a rule such as `a/b` from the top folder, and ripgrep from the current
        // folder.
        if global_rules.has_anchored_rules() {
            return ExternalRulesMatch::InTopFolder;
        }
        ExternalRulesMatch::Always
    }
}

/// Returns whether `.ignore` or `.rgignore` in `folder` may re-include files that git ignores.
pub(super) fn may_unignore_files_in(folder: &Path) -> bool {
    RIPGREP_IGNORE_FILES
        .iter()
        .any(|name| may_unignore_files(&folder.join(name)))
}

/// Returns whether the entry `name` in `folder` is an ignore file for which ripgrep may print an
/// error when it walks the folder.
pub(super) fn is_invalid_ignore_file(folder: &Path, name: &str) -> bool {
    let is_ignore_file = name == ".gitignore" || RIPGREP_IGNORE_FILES.contains(&name);
    if !is_ignore_file {
        return false;
    }
    match IgnoreFile::read(&folder.join(name)) {
        Some(ignore_file) => !ignore_file.rules().all(is_valid_for_ripgrep),
        None => true,
    }
}

/// Returns whether the ignore file at `path` may have a negated (`!`) rule. Also returns true for a
/// rule that ripgrep cannot parse, so that the folder is walked and ripgrep's error is printed.
fn may_unignore_files(path: &Path) -> bool {
    let Some(ignore_file) = IgnoreFile::read(path) else {
        return true;
    };
    ignore_file
        .rules()
        .any(|rule| rule.starts_with('!') || !is_valid_for_ripgrep(rule))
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
    // A leading `**/` matches in any folder, and a trailing `/` only limits the rule to folders.
    glob.trim_start_matches("**/")
        .trim_end_matches([' ', '/'])
        .contains('/')
}

/// Returns whether ripgrep can parse `rule`.
fn is_valid_for_ripgrep(rule: &str) -> bool {
    // The rule is only parsed, so it does not matter which folder it would apply to.
    let any_folder = "";
    let no_source_file = None;
    GitignoreBuilder::new(any_folder)
        .add_line(no_source_file, rule)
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
            // Ripgrep reads `{a,b}` as a choice, while git takes the braces literally.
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
}
