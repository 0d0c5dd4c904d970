//! Installs, inspects, changes and tests plugins.

pub mod add;
pub mod grant;
pub mod inspect;
pub mod new;
mod offer;
pub mod remove;
pub mod test;
pub mod update;

pub use offer::Offer;
