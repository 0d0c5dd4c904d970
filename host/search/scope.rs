//! Where to search: which provider answers for a path, and how the files under it are named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use ignore::overrides::{Override, OverrideBuilder};

use crate::checkout::names;
use crate::config::{Config, LOCAL, ProviderEntry};
use crate::error::{problem, shell_word};
use crate::git::Repository;
use crate::places;
use crate::state::State;
use crate::state::slot::{self, Target};

pub struct Scope {
    pub target: Target,
    /// Whether the project is the main checkout, standing in for a linked worktree.
    pub is_elsewhere: bool,
    /// The file or folder, relative to the project.
    below: String,
    /// How it is named in results.
    shown_as: Utf8PathBuf,
    /// What globs with a slash are relative to.
    glob_root: Utf8PathBuf,
    globs: Override,
}

impl Scope {
    /// `path` is as the user typed it, and empty for the folder `here`.
    pub fn of_path(config: &Config, provider: Option<&str>, here: &Utf8Path, path: &Utf8Path) -> Result<Self> {
        here.join(path)
            .metadata()
            .map_err(|error| problem(format!("{path}: {error}"), "name a file or folder that exists"))?;
        let (repository, real) = Repository::around(&here.join(path))?;
        // Seen from a superproject, a submodule's files are part of its index.
        let top = Repository::find(here).map(|repository| repository.top);
        let mut outwards = std::iter::successors(Some(repository.clone()), Repository::superproject);
        let repository = outwards.find(|outer| Some(&outer.top) == top.as_ref()).unwrap_or(repository);
        let target = choose(config, provider, &repository, &real)?;
        let is_elsewhere = !real.starts_with(&target.project);
        let in_main = places::lexical(&repository.main().top.join(real.strip_prefix(&repository.top)?));
        let (searched, shown_as) = if is_elsewhere { (&in_main, in_main.as_path()) } else { (&real, path) };
        let below = names::to_text(searched.strip_prefix(&target.project)?.as_str().as_bytes());
        Ok(Self {
            is_elsewhere,
            below,
            shown_as: shown_as.into(),
            glob_root: here.into(),
            target,
            globs: Override::empty(),
        })
    }

    /// Every project that the provider has indexed, and that is still there.
    pub fn of_all(state: &State, config: &Config, provider: Option<&str>, here: &Utf8Path) -> Result<Vec<Self>> {
        let is_local = |entry: &&ProviderEntry| entry.plugin() == LOCAL;
        let default = config.providers.iter().find(is_local).map_or(LOCAL, |entry| &entry.name);
        let entry = config.named(provider.unwrap_or(default))?;
        let mut targets = slot::all_targets(state)?;
        targets.retain(|target| target.provider == entry.name && entry.claims(&target.project));
        targets.retain(|target| target.project.is_dir() && Repository::find(&target.project).is_some());
        let indexed: BTreeSet<_> = targets.iter().map(|target| target.project.clone()).collect();
        let outer = |project: &Utf8Path| Repository::at(project)?.superproject();
        targets.retain(|target| outer(&target.project).is_none_or(|outer| !indexed.contains(&outer.top)));
        targets.sort();
        let whole = |target: Target| Self {
            shown_as: target.project.strip_prefix(here).unwrap_or(&target.project).into(),
            glob_root: if target.project.starts_with(here) { here.into() } else { target.project.clone() },
            target,
            is_elsewhere: false,
            below: String::new(),
            globs: Override::empty(),
        };
        Ok(targets.into_iter().map(whole).collect())
    }

    /// Narrows it as ripgrep's `-g` does.
    pub fn with_globs(self, globs: &[String]) -> Result<Self> {
        let mut builder = OverrideBuilder::new(&self.glob_root);
        for glob in globs {
            builder.add(glob).map_err(|error| problem(error.to_string(), "write globs as in .gitignore"))?;
        }
        Ok(Self { globs: builder.build()?, ..self })
    }

    /// The name to show for a path in the project, unless that is out of scope.
    pub fn show(&self, path: &str) -> Option<PathBuf> {
        let rest = match path.strip_prefix(&self.below)? {
            "" => return Some(self.shown_as.clone().into()),
            rest if self.below.is_empty() => rest,
            rest => rest.strip_prefix('/')?,
        };
        let shown = self.shown_as.as_std_path().join(names::to_path(rest));
        let is_excluded = |(up, path): (usize, &Path)| self.globs.matched(path, up > 0).is_ignore();
        let depth = if self.globs.is_empty() { 0 } else { rest.split('/').count() };
        (!shown.ancestors().take(depth).enumerate().any(is_excluded)).then_some(shown)
    }
}

fn choose(config: &Config, provider: Option<&str>, repository: &Repository, dir: &Utf8Path) -> Result<Target> {
    let Some(name) = provider else {
        let is_local = |target: &Target| config.provider(&target.provider).is_some_and(|entry| entry.plugin() == LOCAL);
        return config.route(repository, dir).into_iter().find(is_local).ok_or_else(|| {
            let remedy = match config.providers.iter().find(|entry| entry.plugin() == LOCAL) {
                Some(entry) => {
                    format!("give \"{}\" \"alongside\": true, and `projects` that include this one", entry.name)
                }
                None => "add it with `codeindex-sync init --preset local --add`, or choose another --provider".into(),
            };
            problem(format!("the local provider does not index {}", repository.top), remedy)
        });
    };
    let entry = config.named(name)?;
    let project = config.project_for(entry, repository, dir);
    if !entry.claims(&project) {
        let remedy = format!("widen its `projects`, or run: codeindex-sync claim --provider {}", shell_word(name));
        return Err(problem(format!("{name} does not claim {project}"), remedy));
    }
    Ok(Target::new(&project, name))
}
