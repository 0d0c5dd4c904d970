//! A temporary folder for unit tests, with a state folder, a config and a clock that stands still.

use std::sync::Arc;

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::app::App;
use crate::clock::Clock;
use crate::events::Unwatched;
use crate::git::Repository;
use crate::model::Target;
use crate::places::Places;
use crate::provider::Loader;
use crate::queue::Queue;
use crate::state::{State, files};
use crate::track::{IndexDir, LockedIndexDir};

pub struct Scratch {
    pub dir: Utf8PathBuf,
    pub state: State,
    pub clock: Clock,
    places: Places,
    _deleted_on_drop: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let temporary = tempfile::tempdir().unwrap();
        let dir = Utf8PathBuf::try_from(temporary.path().canonicalize().unwrap()).unwrap();
        let places = Places {
            config_file: dir.join("config.json"),
            is_config_named: false,
            state_dir: dir.join("state"),
            is_state_named: false,
            cache_dir: dir.join("cache"),
            root_variable: Some(dir.join("root").into()),
            watch_variable: None,
        };
        Self {
            state: State::at(&places),
            clock: Clock::manual(),
            places,
            dir,
            _deleted_on_drop: temporary,
        }
    }

    /// Writes `config` and loads it. The config's root is `dir/root`.
    pub fn app(&self, config: Value) -> App {
        files::write_json(&self.places.config_file, &config).unwrap();
        let loader = Loader::new(&self.state, Arc::new(Unwatched));
        App {
            clock: self.clock.clone(),
            ..App::load(&self.places, loader.into()).unwrap()
        }
    }

    pub fn queue(&self) -> Queue<'_> {
        Queue::new(&self.state, &self.clock)
    }

    /// The project need not exist.
    pub fn target(&self, project: &str) -> Target {
        Target::new(&self.dir.join(project), "provider")
    }

    pub fn lock(&self, target: &Target) -> LockedIndexDir {
        IndexDir::of(&self.state, target).lock(&Unwatched).unwrap()
    }

    pub fn write(&self, path: &str, content: &str) {
        files::write(&self.dir.join(path), content).unwrap();
    }

    /// Just enough of a checkout to be recognised without running git.
    pub fn checkout(&self, path: &str) -> Repository {
        self.write(&format!("{path}/.git/HEAD"), "ref: refs/heads/main\n");
        Repository::at(&self.dir.join(path)).unwrap()
    }

    pub fn linked_worktree(&self, main: &str, path: &str) -> Repository {
        let git_dir = format!("{main}/.git/worktrees/linked");
        self.write(&format!("{git_dir}/HEAD"), "ref: refs/heads/linked\n");
        self.write(&format!("{git_dir}/commondir"), "../..\n");
        self.write(
            &format!("{path}/.git"),
            &format!("gitdir: {}\n", self.dir.join(git_dir)),
        );
        Repository::at(&self.dir.join(path)).unwrap()
    }
}

/// The seeds for a property test: `count` of them, multiplied by the variable SOAK if it is set.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SOAK").map_or(1, |times| times.parse().expect("SOAK is a number"))
}
