//! A component that has been fetched and loaded, but is not installed.

use std::sync::Arc;

use anyhow::Result;

use crate::error::problem;
use crate::provider::installed::{self, Installed};
use crate::provider::{Loader, source};
use crate::sandbox::{self, Code, Plugin};
use crate::state::files;

pub struct Offer<'a> {
    pub plugin: Arc<Plugin>,
    /// The record that installing would store, with every grant that the plugin asks for.
    pub record: Installed,
    bytes: Vec<u8>,
    loader: &'a Loader,
}

impl<'a> Offer<'a> {
    /// `pin` is the SHA-256 that the user expects.
    pub(super) fn fetch(loader: &'a Loader, source: &str, pin: Option<&str>) -> Result<Self> {
        let bytes = source::fetch(source)?;
        let digest = sandbox::sha256(&bytes);
        if let Some(pin) = pin.filter(|pin| !pin.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&digest)) {
            return Err(problem(
                format!("its SHA-256 digest is {digest}, not {pin}"),
                "check the source and the digest with the plugin's author",
            ));
        }
        sandbox::inspect::check(&bytes)?;
        let plugin =
            loader.sandbox()?.load(Code::Bytes(&bytes)).inspect_err(|_| drop(loader.discard_unused(&digest)))?;
        let record = Installed {
            is_pinned: pin.is_some(),
            ..Installed::new(&plugin.manifest, digest, source::absolute(source)?)
        };
        Ok(Self { plugin: Arc::new(plugin), record, bytes, loader })
    }

    pub(super) fn install(&self) -> Result<()> {
        let state = &self.loader.state;
        files::write(&installed::component_file(state, &self.record.digest), &self.bytes)?;
        self.record.save(state)
    }
}

/// An offer that was not installed leaves no component or compiled code behind.
impl Drop for Offer<'_> {
    fn drop(&mut self) {
        let _ = self.loader.discard_unused(&self.record.digest);
    }
}
