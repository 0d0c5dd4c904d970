//! Checks every byte of the index, and every document against its file.

use std::collections::BTreeMap;

use crate::update::{self, Source};
use crate::verification::Report;
use crate::{CATALOG, Fault, Request, postings};

pub fn report(request: &Request) -> Result<Report, Fault> {
    let source = Source::of(request)?;
    let mut indexed = BTreeMap::new();
    for segment in if CATALOG.exists() {
        CATALOG.open()?
    } else {
        Vec::new()
    } {
        indexed.extend(
            postings::contents(segment)?
                .into_iter()
                .map(|(document, _)| (document.path, document.checksum)),
        );
    }
    let paths = source.checkout.paths();
    let present = indexed.len() as u64;
    let stranded = source
        .read(&paths)
        .filter(|file| indexed.remove(&file.path) != Some(update::checksum(&file.content)));
    Ok(Report {
        collection: request.provider(),
        project_path: request.project().map(|project| project.path),
        claimed: paths.len() as u64,
        present,
        stranded: stranded.map(|file| file.path).collect(),
        blank: Vec::new(),
        orphaned: indexed.into_keys().collect(),
        details: "{}".into(),
    })
}
