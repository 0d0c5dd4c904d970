//! Searches as ripgrep does, with its own walker. An index only lets the walk pass over files and folders.

mod index;
pub mod launcher;
pub mod on_path;
mod output;
mod run;
mod sieve;
mod survey;

pub use index::sieves;
pub use run::{Complaint, Outcome, STDIN, Walk};
pub use sieve::Sieves;

/// The release whose flags and output we match.
pub const VERSION: &str = "16.0.0";
