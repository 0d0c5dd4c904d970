//! What exists only because of earlier versions: 0.5, the Node tool that this one replaces, and the
//! hooks that 1.0.0 wrote. The layers above ask here, so deleting a file shows every place that
//! depended on it. `docs/switching.md` tells the same from the user's side.

pub mod config;
pub mod hooks;
pub mod jobs;
pub mod timer;
pub mod worker_lock;
