//! Searches as ripgrep does, helped by whatever indexes there are.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;

use crate::app::{self, App};
use crate::events::SilentEvents;
use crate::locations::Locations;
use crate::provider::Loader;
use crate::search::ripgrep::{self, Outcome, Walk, WalkFilter};
use crate::state::State;

/// An error means that nothing has been searched or printed.
pub fn run(walk: &Walk, out: impl Write + Send) -> Result<Outcome> {
    let sieves = || {
        let app = walk
            .paths
            .iter()
            .any(|path| path.is_dir())
            .then(app_with_indexes)
            .flatten();
        let Some(app) = app else {
            return WalkFilter::default();
        };
        let sieves = ripgrep::build_walk_filter(&app, walk.spec, walk.here, walk.paths);
        // Dropping `app` would take the WASM engine apart, and the search would wait for that.
        std::mem::forget(app);
        sieves
    };
    walk.run(sieves, out)
}

/// None if the config or the state folder is of no use. A missing state folder is not created.
fn app_with_indexes() -> Option<App> {
    let places = Locations::from_environment()
        .ok()
        .filter(|places| State::new(places).indexes_dir().exists())?;
    App::load(
        &places,
        Loader::new(&app::open_state(&places).ok()?, Arc::new(SilentEvents)).into(),
    )
    .ok()
}
