//! What stays on the machine after `uninstall`, and the command that removes each part.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};

use crate::app;
use crate::error::shell_word;
use crate::git::Settings;
use crate::hooks::declared;
use crate::hooks::dispatcher::Installed;
use crate::places::Places;
use crate::scheduler::Scheduler;
use crate::search::ripgrep::on_path;
use crate::state::State;
use crate::track::inventory;
use crate::worker::discovery;
use crate::{paths, program};

pub struct Leftover {
    pub what: String,
    /// None for what takes no room to speak of, or is not ours to measure.
    pub bytes: Option<u64>,
    pub removal: String,
}

/// In the order in which to remove them, since the first need the config and the program. This only informs, so
/// what cannot be looked at is left out.
pub fn find(places: &Places) -> Vec<Leftover> {
    let (state, config) = (State::at(places), app::load_config(places).unwrap_or_default());
    let ours =
        |what: String, words: String| Leftover { what, bytes: None, removal: format!("{} {words}", program::NAME) };
    let mut found = Vec::new();
    if Scheduler::NATIVE.files().is_ok_and(|files| files.iter().any(|file| file.exists())) {
        found.push(ours("The timer, which goes on syncing".into(), "unschedule".into()));
    }
    let checkouts = discovery::known(&state, &config).unwrap_or_default();
    for top in checkouts
        .iter()
        .filter(|checkout| !checkout.is_linked())
        .map(|checkout| &checkout.top)
        .filter(|top| has_own_hooks(top))
    {
        found.push(ours(format!("Our hooks in {top}"), format!("uninstall-repo {}", shell_word(top))));
    }
    let links =
        on_path::all().into_iter().filter(|link| on_path::is_our_link(link)).filter_map(|link| paths::utf8(link).ok());
    for link in links {
        found.push(ours(
            format!("The link {link}"),
            format!("uninstall-rg {}", shell_word(link.parent().unwrap_or(&link))),
        ));
    }
    for target in inventory::all_targets(&state).unwrap_or_default() {
        if config.provider(&target.provider).is_some_and(|entry| entry.command.is_some()) {
            let (project, provider) = (&target.project, &target.provider);
            let words = format!("remove {} --provider {}", shell_word(project), shell_word(provider));
            found.push(ours(format!("The index that the server of {provider} keeps of {project}"), words));
        }
    }
    let own_cache = Some(places.cache_dir.clone()).filter(|cache| !cache.starts_with(&places.state_dir));
    let files = [
        ("Indexes, plugins and the log", Some(places.state_dir.clone())),
        ("Compiled plugins", own_cache),
        ("The config", Some(places.config_file.clone())),
        ("The program", program::stable_path().ok()),
    ];
    found.extend(files.into_iter().filter_map(|(what, path)| on_disk(what, path?)));
    found
}

fn has_own_hooks(top: &Utf8Path) -> bool {
    let settings = Settings::Local(top);
    declared::is_in(settings).unwrap_or(false)
        || Installed::find(settings).is_ok_and(|found| found.is_some_and(|installed| installed.is_for_one_repository()))
}

fn on_disk(what: &str, path: Utf8PathBuf) -> Option<Leftover> {
    let flag = if path.metadata().ok()?.is_dir() { "-r " } else { "" };
    // Worktrees and clones share their indexes' files by hard links, and each of those counts once.
    let mut seen = HashSet::new();
    let files = walkdir::WalkDir::new(&path).into_iter().flatten().filter_map(|entry| entry.metadata().ok());
    let bytes =
        files.filter(|meta| meta.is_file() && seen.insert((meta.dev(), meta.ino()))).map(|meta| meta.len()).sum();
    Some(Leftover {
        what: format!("{what}: {path}"),
        bytes: Some(bytes),
        removal: format!("rm {flag}{}", shell_word(&path)),
    })
}
