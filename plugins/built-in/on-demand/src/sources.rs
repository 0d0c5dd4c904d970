//! Reads the files that an answer quotes. An index holds no text, so it is of use only while a file is unchanged.

use segments::{Document, Fault};
use twox_hash::XxHash3_64;

use crate::gap::{self, GapKind};
use crate::{Checkout, Request, ToolAnswer};

pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

pub struct Sources {
    checkout: Checkout,
    changed: Vec<String>,
}

impl Sources {
    pub fn new(request: &Request) -> Result<Self, Fault> {
        Ok(Self {
            checkout: request.checkout().map_err(Fault::Refused)?,
            changed: Vec::new(),
        })
    }

    /// None if the file is no longer as the index has it.
    pub fn text(
        &mut self,
        Document {
            path,
            checksum: indexed,
            ..
        }: &Document,
    ) -> Option<Vec<u8>> {
        let bytes = self
            .checkout
            .read(path)
            .ok()
            .filter(|bytes| checksum(bytes) == *indexed);
        if bytes.is_none() && !self.changed.contains(path) {
            self.changed.push(path.clone());
        }
        bytes.map(segments::without_utf16)
    }

    /// Reports the files for which `text` gave nothing.
    pub fn report_changed(self, answer: &ToolAnswer) {
        gap::add(
            answer,
            GapKind::Changed,
            "changed while being read",
            &self.changed,
            None,
        );
    }
}
