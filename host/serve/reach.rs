//! Which checkouts an agent may read.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use crate::app::App;
use crate::error::problem;
use crate::git::Repository;
use crate::paths;
use crate::search::ignored;

/// Its paths are absolute, with their symlinks resolved.
#[derive(Clone)]
pub struct Reach {
    /// Where `serve` was started. It need not be in a checkout.
    pub started_in: Utf8PathBuf,
    /// What the user has named with `--allow`.
    pub allowed: Vec<Utf8PathBuf>,
}

impl Reach {
    /// Fails unless the agent may read the checkout around `folder`.
    pub fn check(&self, app: &App, folder: &Utf8Path) -> Result<()> {
        if self.covers(app, folder) {
            Ok(())
        } else {
            Err(refusal(folder))
        }
    }

    pub fn covers(&self, app: &App, folder: &Utf8Path) -> bool {
        let Some(checkout) = Repository::find(folder) else {
            return false;
        };
        self.is_reached_from_start(app, &checkout)
            || self
                .allowed
                .iter()
                .any(|path| is_allowed_by(app, path, &checkout))
    }

    fn is_reached_from_start(&self, app: &App, checkout: &Repository) -> bool {
        match Repository::find(&self.started_in) {
            Some(own) if own.common_dir == checkout.common_dir => true,
            Some(own) if !own.contains_home() => is_clone_in(app, &own, checkout),
            // Some clients start their servers in the home folder, or in `/`. That opens nothing.
            _ => !paths::is_home_or_above(&self.started_in) && is_under(&self.started_in, checkout),
        }
    }
}

fn is_allowed_by(app: &App, path: &Utf8Path, checkout: &Repository) -> bool {
    if is_under(path, checkout) {
        return true;
    }
    // A folder in a project stands for that project, but one in the home folder not for the dotfiles.
    let named = Repository::find(path).filter(|named| !named.contains_home());
    named.is_some_and(|named| {
        named.common_dir == checkout.common_dir || is_clone_in(app, &named, checkout)
    })
}

/// Whether the checkout lies under the folder, or is a worktree of one that does.
fn is_under(folder: &Utf8Path, checkout: &Repository) -> bool {
    checkout.top.starts_with(folder) || checkout.main_worktree().top.starts_with(folder)
}

/// Whether `inner` lies in a worktree of `outer`, and not in a folder that git or the config ignores
/// there. People keep a repository of secrets in just such a folder.
fn is_clone_in(app: &App, outer: &Repository, inner: &Repository) -> bool {
    let mut around = inner.top.ancestors().filter_map(Repository::open);
    let Some(holder) = around.find(|checkout| checkout.common_dir == outer.common_dir) else {
        return false;
    };
    let Ok(folder) = inner.top.strip_prefix(&holder.top) else {
        return false;
    };
    let search = app.config.search_provider(&holder, &holder.top);
    let is_hidden = match search.ignored_files(&holder.top, app.state.dir()) {
        Ok(ignore) => ignore.ignores_folder(folder.as_str()),
        Err(_) => true,
    };
    let ignored = ignored::by_git(&holder.top, &[folder.as_str()], ignored::Reach::AllBelow);
    !is_hidden && ignored.is_ok_and(|ignored| ignored.is_empty())
}

/// It is the same whether or not the path exists, so that an agent learns nothing of the disk.
pub fn refusal(path: &Utf8Path) -> anyhow::Error {
    problem(
        format!(
            "{path} is not served: it is not in this project, its worktrees or a clone in it that is not ignored"
        ),
        "if it is in a repository, the user can add `--allow PATH` to the arguments of `codeindex-sync serve`",
    )
}
