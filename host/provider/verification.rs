//! Checking what an index really holds.

use std::io::Read;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::questions::with_backend_complaints;
use super::{Loader, Provider};
use crate::built_in;
use crate::checkout::Tree;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::sandbox::{Call, Export, Findings, NoAnswer, Repair, Report};
use crate::track::LockedIndexDir;

/// A larger file is not read to see whether it is blank.
const MAX_BLANK_BYTES: u64 = 1 << 20;
const QDRANT_URL: &str = "QDRANT_URL";
const QDRANT_PORT: u16 = 6333;

/// The plugin that verifies an index: the provider's own or, for an MCP server, the built-in that
/// reads the server's store directly.
pub struct Verifier {
    provider: Provider,
    /// The verifier is the built-in `SERVER_VERIFIER`. That plugin may not read the checkout, so the
    /// host reads the marker for it, and finds out which files are blank.
    is_stand_in: bool,
}

impl Verifier {
    pub fn load(loader: &Loader, entry: &ProviderEntry) -> Result<Self> {
        let provider = loader.load(entry)?;
        if provider.plugin.exports(Export::Verification) {
            return Ok(Self {
                provider,
                is_stand_in: false,
            });
        }
        if !provider.behaviour.runs_server {
            return Err(problem(
                format!("{} cannot verify its index", entry.name),
                "`codeindex-sync sync --full` rebuilds it",
            ));
        }
        let (plugin, record) = loader.plugin(built_in::SERVER_VERIFIER.name)?;
        Ok(Self {
            provider: Provider::new(loader, &with_qdrant_port(entry), plugin, record.grants),
            is_stand_in: true,
        })
    }

    /// The projects to check when the user names none. A None in the list asks the plugin to check
    /// all that it has.
    pub fn every_project(&self) -> Result<Vec<Option<Utf8PathBuf>>> {
        if !self.provider.behaviour.is_listed_by_host {
            return Ok(vec![None]);
        }
        let paths = self
            .provider
            .projects()?
            .into_iter()
            .map(|project| Utf8PathBuf::from(project.path));
        Ok(paths.filter(|path| path.is_dir()).map(Some).collect())
    }

    pub fn check(&self, project: Option<&Utf8Path>) -> Result<Findings, NoAnswer> {
        let mut findings =
            with_backend_complaints(|| self.provider.plugin.verify(self.call(project, &[])))?;
        for report in findings.reports.iter_mut().filter(|_| self.is_stand_in) {
            let root = project
                .or(report.project_path.as_deref().map(Into::into))
                .filter(|root| root.is_absolute() && root.is_dir());
            let Some(mut tree) = root.and_then(|root| Tree::new(root).ok()) else {
                continue;
            };
            (report.blank, report.stranded) = report
                .stranded
                .drain(..)
                .partition(|path| is_blank(&mut tree, path));
        }
        Ok(findings)
    }

    /// Lets the plugin repair what `reports` found. None if it leaves that to a sync.
    pub fn repair(&self, slot: &LockedIndexDir, reports: &[Report]) -> Result<Option<Repair>> {
        let stranded: Vec<_> = reports.iter().flat_map(|report| &report.stranded).collect();
        let call = Call {
            repair: true,
            ..self
                .call(Some(&slot.target().project), &stranded)
                .writing(slot)
        };
        let repair = with_backend_complaints(|| self.provider.plugin.verify(call))
            .map(|findings| findings.repair);
        // The baseline no longer describes a repaired index, and a repair that failed may have written too.
        if matches!(repair, Ok(Some(Repair::Done(_))) | Err(_)) {
            slot.forget_baseline()?;
        }
        Ok(repair?)
    }

    fn call(&self, project: Option<&Utf8Path>, stranded: &[&String]) -> Call {
        let mut call = self.provider.call(project);
        if self.is_stand_in {
            let marker = project.zip(self.provider.entry.detect_files.first());
            let marker = marker.and_then(|(root, name)| {
                read_small(&mut Tree::new(root).ok()?, name.trim_start_matches("./"))
            });
            call.settings = json!({"marker": marker, "stranded": stranded}).to_string();
        }
        call
    }
}

/// Adds Qdrant's default port to an http `QDRANT_URL` that has none, as SocratiCode does, so that the
/// grant is for the right port.
fn with_qdrant_port(entry: &ProviderEntry) -> ProviderEntry {
    match entry
        .variable(QDRANT_URL)
        .and_then(|url| with_default_port(url.trim()))
    {
        Some(url) => entry.clone().with_variable(QDRANT_URL, &url),
        None => entry.clone(),
    }
}

/// None unless the URL is plain http, and names no port.
fn with_default_port(text: &str) -> Option<String> {
    let mut url = url::Url::parse(text).ok()?;
    // `Url` forgets a `:80`, and `Uri` does not.
    let has_port = text
        .parse::<http::Uri>()
        .map_or(url.port().is_some(), |uri| uri.port().is_some());
    if url.scheme() != "http" || has_port {
        return None;
    }
    url.set_port(Some(QDRANT_PORT)).ok()?;
    Some(url.into())
}

fn read_small(tree: &mut Tree, path: &str) -> Option<String> {
    let open = tree
        .open(path)
        .ok()
        .filter(|open| open.size <= MAX_BLANK_BYTES)?;
    std::io::read_to_string(open.file.take(open.size)).ok()
}

fn is_blank(tree: &mut Tree, path: &str) -> bool {
    read_small(tree, path).is_some_and(|text| text.trim_start_matches('\u{feff}').trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_url_without_a_port_gets_qdrants() {
        assert_eq!(
            with_default_port("http://db/a").unwrap(),
            "http://db:6333/a"
        );
        assert_eq!(
            with_default_port("http://[::1]").unwrap(),
            "http://[::1]:6333/"
        );
        for url in [
            "http://db:80",
            "http://user:80@db:80/a",
            "http://db:7000",
            "https://db",
        ] {
            assert_eq!(with_default_port(url), None, "{url}");
        }
    }
}
