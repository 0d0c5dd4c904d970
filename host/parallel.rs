//! Runs one function on many items, on a few threads.
//!
//! This is for work that waits for git or a watcher, and that uses rayon itself. Rayon's own threads
//! would pick up further items while they wait, without any bound.

use std::sync::{Mutex, PoisonError};

const MAX_THREADS: usize = 8;

/// Returns the results in the order of the `items`.
pub fn map<T: Send, R: Send>(items: Vec<T>, operation: impl Fn(T) -> R + Sync) -> Vec<R> {
    if items.len() < 2 {
        return items.into_iter().map(operation).collect();
    }
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    let thread_count = core_count.min(MAX_THREADS).min(items.len());

    let remaining = Mutex::new(items.into_iter().enumerate());
    let finished = Mutex::new(Vec::new());
    let work = || {
        loop {
            let next = remaining
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .next();
            let Some((position, item)) = next else {
                return;
            };
            let result = operation(item);
            let mut finished = finished.lock().unwrap_or_else(PoisonError::into_inner);
            finished.push((position, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..thread_count {
            // If a limit refuses this thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });

    let mut finished = finished
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner);
    finished.sort_by_key(|(position, _)| *position);
    finished.into_iter().map(|(_, result)| result).collect()
}
