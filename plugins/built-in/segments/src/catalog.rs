//! The list of segments that make up the index. Renaming it into place is the one step that
//! changes the index, so a reader sees the old one or the new one, whole.

use std::fs;
use std::io::Write;

use twox_hash::XxHash3_64;

use crate::Fault;
use crate::segment::{Segment, Summary};
use crate::table;

const PATH: &str = "/data/catalog";

pub struct Catalog {
    /// The version of what the plugin keeps in its segments.
    pub format: u32,
}

impl Catalog {
    pub fn exists(&self) -> bool {
        fs::metadata(PATH).is_ok()
    }

    pub fn open(&self) -> Result<Vec<Segment>, Fault> {
        let read = || {
            fs::read(PATH)
                .map_err(|error| Fault::Damaged(format!("cannot read the catalog: {error}")))
        };
        loop {
            let bytes = read()?;
            let segments: Result<_, _> = self
                .decode(&bytes)?
                .into_iter()
                .map(Segment::open)
                .collect();
            // A job may have replaced the catalog, and deleted its segments, since we read it.
            if segments.is_ok() || read()? == bytes {
                return segments;
            }
        }
    }

    fn decode(&self, bytes: &[u8]) -> Result<Vec<Summary>, Fault> {
        let checked = bytes
            .split_last_chunk()
            .filter(|(body, sum)| XxHash3_64::oneshot(body).to_le_bytes() == **sum);
        let (body, _) =
            checked.ok_or_else(|| Fault::Damaged("the catalog fails its checksum".into()))?;
        match postcard::take_from_bytes::<u32>(body)? {
            (format, summaries) if format == self.format => Ok(postcard::from_bytes(summaries)?),
            (format, _) => Err(Fault::Damaged(format!(
                "it has format {format}, and this version reads {}",
                self.format
            ))),
        }
    }

    /// Makes these segments the index, and deletes every other file.
    pub fn publish(&self, segments: &[Segment]) -> Result<(), Fault> {
        let summaries: Vec<_> = segments.iter().map(|segment| &segment.summary).collect();
        let mut bytes = table::append(Vec::new(), &(self.format, &summaries));
        bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
        table::create_aside()?.write_all(&bytes)?;
        table::publish(PATH)?;
        delete_all_but(&summaries)
    }

    /// Gives back the room that a failed job took, as far as it can.
    pub fn discard_unpublished(&self) {
        let published = if self.exists() {
            self.open()
        } else {
            Ok(Vec::new())
        };
        if let Ok(segments) = published {
            let _ = delete_all_but(&Vec::from_iter(
                segments.iter().map(|segment| &segment.summary),
            ));
        }
    }
}

fn delete_all_but(summaries: &[&Summary]) -> Result<(), Fault> {
    let wanted: Vec<_> = summaries
        .iter()
        .map(|summary| summary.location.path())
        .chain([PATH.into()])
        .collect();
    for entry in fs::read_dir(table::FOLDER)? {
        let path = entry?.path();
        if !wanted.iter().any(|wanted| path == *wanted) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}
