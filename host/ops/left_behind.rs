//! What stays on the machine after `uninstall`, and the command that removes each part.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};

use crate::app;
use crate::error::shell_quote;
use crate::git::GitConfig;
use crate::hooks::declared;
use crate::hooks::dispatcher::InstalledDispatchers;
use crate::locations::Locations;
use crate::scheduler::Scheduler;
use crate::search::ripgrep::{launcher, on_path};
use crate::state::{self, State, files};
use crate::track::inventory;
use crate::worker::discovery;
use crate::{paths, program, sandbox};

pub struct Leftover {
    pub what: String,
    /// None for what takes no room to speak of, or is not ours to measure.
    pub bytes: Option<u64>,
    pub removal: String,
}

/// In the order in which to remove them, since the first need the config and the program. This only informs, so
/// what cannot be looked at is left out.
pub fn find(places: &Locations) -> Vec<Leftover> {
    let (state, config) = (
        State::new(places),
        app::load_config(places).unwrap_or_default(),
    );
    let ours = |what: String, words: String| Leftover {
        what,
        bytes: None,
        removal: format!("{} {words}", program::NAME),
    };
    let mut found = Vec::new();
    if Scheduler::NATIVE
        .unit_files()
        .is_ok_and(|files| files.iter().any(|file| file.exists()))
    {
        found.push(ours(
            "The timer, which goes on syncing".into(),
            "unschedule".into(),
        ));
    }
    let checkouts = discovery::known_checkouts(&state, &config).unwrap_or_default();
    for top in checkouts
        .iter()
        .filter(|checkout| !checkout.is_linked())
        .map(|checkout| &checkout.top)
        .filter(|top| has_own_hooks(top))
    {
        found.push(ours(
            format!("Our hooks in {top}"),
            format!("uninstall-repo {}", shell_quote(top)),
        ));
    }
    let links = on_path::all()
        .into_iter()
        .filter(|link| launcher::is_ours(link))
        .filter_map(|link| paths::to_utf8(link).ok());
    for link in links {
        found.push(ours(
            format!("Our stand-in for ripgrep, {link}"),
            format!(
                "uninstall-rg {}",
                shell_quote(link.parent().unwrap_or(&link))
            ),
        ));
    }
    for target in inventory::all_targets(&state).unwrap_or_default() {
        if config
            .provider(&target.provider)
            .is_some_and(|entry| entry.backend.is_stdio())
        {
            let (project, provider) = (&target.project, &target.provider);
            let words = format!(
                "remove {} --provider {}",
                shell_quote(project),
                shell_quote(provider)
            );
            found.push(ours(
                format!("The index that the server of {provider} keeps of {project}"),
                words,
            ));
        }
    }
    let own_cache =
        Some(places.cache_dir.clone()).filter(|cache| !cache.starts_with(&places.state_dir));
    found.extend(our_part_of(
        "Indexes, plugins and the log",
        &places.state_dir,
        state::is_own_entry,
    ));
    found.extend(
        own_cache.and_then(|cache| our_part_of("Compiled plugins", &cache, sandbox::is_cache_file)),
    );
    for (what, file) in [
        ("The config", Some(places.config_file.clone())),
        ("The program", program::stable_path().ok()),
    ] {
        found.extend(
            file.filter(|file| file.exists())
                .map(|file| on_disk(what, &file, "rm", std::slice::from_ref(&file))),
        );
    }
    found
}

fn has_own_hooks(top: &Utf8Path) -> bool {
    let settings = GitConfig::Local(top);
    declared::are_installed(settings).unwrap_or(false)
        || InstalledDispatchers::find(settings)
            .is_ok_and(|found| found.is_some_and(|installed| installed.is_for_one_repository()))
}

/// A variable may name a folder that holds other files too, such as the home folder.
fn our_part_of(what: &str, dir: &Utf8Path, is_ours: impl Fn(&str) -> bool) -> Option<Leftover> {
    let entries = files::list(dir, "").ok()?;
    let (ours, others): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| entry.file_name().is_some_and(&is_ours));
    let is_all_ours = others.is_empty() || dir.ends_with(program::NAME);
    let removed = if is_all_ours { vec![dir.into()] } else { ours };
    (dir.exists() && !removed.is_empty()).then(|| on_disk(what, dir, "rm -r", &removed))
}

fn on_disk(what: &str, place: &Utf8Path, command: &str, removed: &[Utf8PathBuf]) -> Leftover {
    let entries = removed
        .iter()
        .flat_map(|path| walkdir::WalkDir::new(paths::resolve_symlinks(path)))
        .flatten();
    // Worktrees and clones share their indexes' files by hard links, and each of those counts once.
    let mut seen = HashSet::new();
    let files = entries
        .filter_map(|entry| entry.metadata().ok())
        .filter(|meta| meta.is_file());
    let bytes = files
        .filter(|meta| seen.insert((meta.dev(), meta.ino())))
        .map(|meta| meta.len())
        .sum();
    let removal = removed.iter().fold(command.to_owned(), |line, path| {
        format!("{line} {}", shell_quote(path))
    });
    Leftover {
        what: format!("{what}: {place}"),
        bytes: Some(bytes),
        removal,
    }
}
