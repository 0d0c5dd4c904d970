//! Reads the project's files.

use std::rc::Rc;

use twox_hash::XxHash3_64;

use crate::gap::{self, GapKind};
use crate::host::files::{Change, ChangeKind, File};
use crate::segments::Document;
use crate::{Checkout, PluginError, Request, ToolAnswer};

/// The most paths to pass to `Checkout::read_text`, which returns a reader of those files. The host
/// keeps a copy of a reader's paths, so a longer list is split among several readers.
const PATHS_PER_READER: usize = 16_384;

/// Returns the request's checkout. Fails if the user has not granted the plugin access to it.
pub fn checkout(request: &Request) -> Result<Checkout, PluginError> {
    request.checkout().map_err(PluginError::Refused)
}

/// Returns the paths of the added and modified files among `changes`.
pub fn existing_paths(changes: &[Change]) -> Vec<String> {
    changes
        .iter()
        .filter(|change| change.kind != ChangeKind::Deleted)
        .map(|change| change.path.clone())
        .collect()
}

/// Returns a `File` for each of the `paths`, in their order. The host reads ahead on another
/// thread, and does not load a file that is binary or larger than `max_bytes`.
pub fn read_all(
    checkout: &Checkout,
    paths: &[String],
    max_bytes: u64,
) -> impl Iterator<Item = File> {
    paths.chunks(PATHS_PER_READER).flat_map(move |chunk| {
        let reader = checkout.read_text(chunk, max_bytes);
        // Each call of `next` returns a batch of files. An empty batch marks the reader's end.
        let batches = std::iter::repeat_with(move || reader.next());
        batches.take_while(|batch| !batch.is_empty()).flatten()
    })
}

/// Returns the hash of a file's content that `Document::checksum` holds.
pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// Converts `bytes` to UTF-8 if they start with a UTF-16 byte-order mark, as ripgrep does. The mark
/// is converted too, and not removed. Without such a mark, `bytes` are returned unchanged.
pub fn decode_if_utf16(bytes: Vec<u8>) -> Vec<u8> {
    let decode_unit: fn([u8; 2]) -> u16 = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return bytes,
    };
    let (pairs, odd_byte) = bytes.as_chunks::<2>();
    let mut units: Vec<u16> = pairs.iter().map(|pair| decode_unit(*pair)).collect();
    if !odd_byte.is_empty() {
        units.push(char::REPLACEMENT_CHARACTER as u16);
    }
    String::from_utf16_lossy(&units).into()
}

/// Reads the files that an answer quotes. An index holds offsets and no text, and the offsets are
/// wrong once a file changes. So each file is checked against its document's checksum.
pub struct QuotedFiles {
    checkout: Rc<Checkout>,
    changed_paths: Vec<String>,
}

impl QuotedFiles {
    pub fn new(request: &Request) -> Result<Self, PluginError> {
        Ok(Self::in_checkout(checkout(request)?.into()))
    }

    pub fn in_checkout(checkout: Rc<Checkout>) -> Self {
        Self {
            checkout,
            changed_paths: Vec::new(),
        }
    }

    /// Returns the document's text. If its file cannot be read, or has changed since it was
    /// indexed, this records the path for `report_changed` and returns None.
    pub fn read(&mut self, document: &Document) -> Option<Vec<u8>> {
        if let Ok(bytes) = self.checkout.read(&document.path)
            && checksum(&bytes) == document.checksum
        {
            return Some(decode_if_utf16(bytes));
        }
        if !self.changed_paths.contains(&document.path) {
            self.changed_paths.push(document.path.clone());
        }
        None
    }

    /// Reports the files for which `read` returned None as a [`gap`]: a list of files whose results
    /// `answer` may lack.
    pub fn report_changed(self, answer: &ToolAnswer) {
        let reason = "changed while being read";
        let no_word_to_search_for = None;
        gap::add(
            answer,
            GapKind::Changed,
            reason,
            &self.changed_paths,
            no_word_to_search_for,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_utf16_with_a_byte_order_mark_is_decoded() {
        assert_eq!(
            decode_if_utf16(b"\xff\xfea\0".into()),
            "\u{feff}a".as_bytes()
        );
        assert_eq!(
            decode_if_utf16(b"\xfe\xff\0a".into()),
            "\u{feff}a".as_bytes()
        );
        assert_eq!(
            decode_if_utf16(b"\xff\xfea".into()),
            "\u{feff}\u{fffd}".as_bytes()
        );
        assert_eq!(decode_if_utf16(b"a\0".into()), b"a\0");
    }
}
