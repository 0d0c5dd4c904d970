//! Whether ripgrep follows the ignore rules that a repository keeps outside its working tree.

use std::path::PathBuf;

use crate::git::Repository;
use crate::git::rules::IgnoreSources;
use crate::track::watch::beyond_git::Rules;

pub enum OutsideRules {
    Alike,
    /// Ripgrep must take the same file for the user's own. It does not read a repository's config, or
    /// follow an include.
    AlikeWithUserFile {
        file: PathBuf,
        has_anchored: bool,
    },
    Unlike,
}

impl OutsideRules {
    pub fn of(repository: &Repository, sources: &IgnoreSources) -> Self {
        let [exclude, user_file] = &sources.ignore_files;
        let plain_rules = |file| Rules::in_file(file).filter(Rules::are_plain);
        match (plain_rules(exclude), plain_rules(user_file)) {
            (Some(exclude), Some(users))
                if exclude.is_empty() || ripgrep_finds_exclude(repository) =>
            {
                match users.is_empty() {
                    true => Self::Alike,
                    false => Self::AlikeWithUserFile {
                        file: user_file.clone(),
                        has_anchored: users.has_anchored(),
                    },
                }
            }
            _ => Self::Unlike,
        }
    }
}

/// Ripgrep follows a `.git` file only in a linked worktree, and only if the path in it is absolute.
fn ripgrep_finds_exclude(repository: &Repository) -> bool {
    let dot_git = repository.top.join(".git");
    let is_absolute = || std::fs::read(&dot_git).is_ok_and(|text| text.starts_with(b"gitdir: /"));
    if repository.is_linked() {
        is_absolute()
    } else {
        dot_git.is_dir()
    }
}
