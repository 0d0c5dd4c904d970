//! The storage that the built-in indexes share: immutable segments of documents, and a catalog that
//! lists them. Each plugin decides what else a segment's table holds. `docs/architecture.md` describes it.

mod catalog;
mod compaction;
pub mod documents;
mod fault;
mod segment;
mod settings;
mod table;
mod text;

pub use catalog::Catalog;
pub use compaction::compact;
pub use fault::Fault;
pub use segment::{Document, FIRST_DOCUMENT_KEY, Segment, SegmentWriter};
pub use settings::max_file_bytes;
pub use table::{Storage, Table, append};
pub use text::without_utf16;
