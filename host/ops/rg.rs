//! Searches as ripgrep does, helped by whatever indexes there are.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;

use crate::app::{self, App};
use crate::events::SilentEvents;
use crate::locations::Locations;
use crate::provider::Loader;
use crate::search::SearchTotals;
use crate::search::ripgrep::{self, RipgrepSearch, WalkFilter};
use crate::state::State;

/// Prints the results to `out`. An error means that nothing has been searched or printed.
pub fn run(search: &RipgrepSearch, out: impl Write + Send) -> Result<SearchTotals> {
    search.run(|| build_filter(search), out)
}

/// Asks the indexes which paths the directory walk can skip. Without a usable index, the filter
/// skips nothing.
fn build_filter(search: &RipgrepSearch) -> WalkFilter {
    // If every path names a file, there is no walk to filter.
    let has_folder = search.paths.iter().any(|path| path.is_dir());
    if !has_folder {
        return WalkFilter::default();
    }
    let Some(app) = load_app_if_indexed() else {
        return WalkFilter::default();
    };
    let filter = ripgrep::build_walk_filter(&app, search.spec, search.current_dir, search.paths);
    // Leak `app`. Dropping it would shut down the WASM engine, and the search would wait for that.
    std::mem::forget(app);
    filter
}

/// Returns `None` if there is no index, or if the config or the state folder is unusable. Errors
/// are dropped, since the search finds the same lines without an index. A missing state folder is
/// not created.
fn load_app_if_indexed() -> Option<App> {
    let locations = Locations::from_environment().ok()?;
    if !State::new(&locations).indexes_dir().exists() {
        return None;
    }
    let state = app::open_state(&locations).ok()?;
    let plugin_loader = Loader::new(&state, Arc::new(SilentEvents));
    App::load(&locations, plugin_loader.into()).ok()
}
