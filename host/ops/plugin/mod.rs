//! Installs, inspects, changes, tests and publishes plugins.

pub mod add;
pub mod grant;
pub mod inspect;
pub mod install;
pub mod new;
mod offer;
pub mod pin;
pub mod publish;
pub mod remove;
pub mod test;
pub mod update;

pub use offer::Offer;
