//! Checks what an index really holds.
//!
//! A *marker* file marks a folder as a provider's project, and may hold the project's id. A
//! *stranded* file is one that the index lacks, or has out of date.

use std::io::Read;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use serde_json::json;

use super::{Loader, Provider, with_backend_log};
use crate::built_in;
use crate::checkout::Tree;
use crate::config::ProviderEntry;
use crate::error::problem;
use crate::sandbox::{Export, Findings, PluginCall, PluginError, Repair, VerificationReport};
use crate::track::LockedIndexDir;

/// The size limit for reading a project's marker file, or a file that may be blank. A larger marker
/// counts as missing, and any other larger file as not blank.
const MAX_SMALL_FILE_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The plugin that verifies an index: the provider's own or, for an MCP server, the built-in
/// `SERVER_VERIFIER`, which reads the server's store directly.
pub struct Verifier {
    provider: Provider,
    /// Whether the plugin is `SERVER_VERIFIER`. That plugin can reach the network, so it is not
    /// given the checkout: the host reads the marker file for it, and finds out which files are
    /// blank.
    is_server_verifier: bool,
}

impl Verifier {
    pub fn load(loader: &Loader, entry: &ProviderEntry) -> Result<Self> {
        let provider = loader.load(entry)?;
        if provider.plugin.has_export(Export::Verification) {
            return Ok(Self {
                provider,
                is_server_verifier: false,
            });
        }
        if !provider.runs_server() {
            return Err(problem(
                format!("{} cannot verify its index", entry.name),
                "`codeindex-sync sync --full` rebuilds it",
            ));
        }
        Ok(Self {
            provider: loader.load_with_plugin(entry, built_in::SERVER_VERIFIER.id)?,
            is_server_verifier: true,
        })
    }

    /// Returns the arguments for the calls of `check` that verify every project: each project's
    /// path if the host keeps the list of projects, and otherwise a single None.
    pub fn every_project(&self) -> Result<Vec<Option<Utf8PathBuf>>> {
        if !self.provider.is_listed_by_host() {
            return Ok(vec![None]);
        }
        let mut projects = Vec::new();
        for project in self.provider.projects()? {
            let path = Utf8PathBuf::from(project.path);
            if path.is_dir() {
                projects.push(Some(path));
            }
        }
        Ok(projects)
    }

    /// Verifies the index of `project`. With None, verifies every project that the plugin knows.
    pub fn check(&self, project: Option<&Utf8Path>) -> Result<Findings, PluginError> {
        let nothing_to_repair = &[];
        let call = self.prepare_call(project, nothing_to_repair);
        let mut findings = with_backend_log(|| self.provider.plugin.verify(call))?;
        if self.is_server_verifier {
            for report in &mut findings.reports {
                separate_blank_files(report, project);
            }
        }
        Ok(findings)
    }

    /// Lets the plugin repair what `reports` found, and deletes the baseline if the plugin may have
    /// changed the index. Returns None if the plugin leaves the repair to a sync.
    pub fn repair(
        &self,
        index_dir: &LockedIndexDir,
        reports: &[VerificationReport],
    ) -> Result<Option<Repair>> {
        let stranded: Vec<&String> = reports.iter().flat_map(|report| &report.stranded).collect();
        let project = &index_dir.target().project;
        let mut call = self
            .prepare_call(Some(project), &stranded)
            .with_write_access(index_dir);
        call.repair = true;

        let result = with_backend_log(|| self.provider.plugin.verify(call));
        let may_have_written = match &result {
            Ok(findings) => matches!(findings.repair, Some(Repair::Done(_))),
            Err(_) => true,
        };
        // The baseline records what the index holds, so a repair that wrote to the index
        // invalidates it.
        if may_have_written {
            index_dir.delete_baseline()?;
        }
        Ok(result?.repair)
    }

    /// `stranded` has the paths to repair. Only `SERVER_VERIFIER` is given them.
    fn prepare_call(&self, project: Option<&Utf8Path>, stranded: &[&String]) -> PluginCall {
        let mut call = self.provider.prepare_call(project);
        if self.is_server_verifier {
            let marker = project.and_then(|project| self.read_marker(project));
            call.settings = json!({"marker": marker, "stranded": stranded}).to_string();
        }
        call
    }

    /// Returns the text of the marker file that `claim` writes, the first in `detectFiles`. It is
    /// read through a `Tree`, so that a symlink cannot hand another file to the plugin.
    fn read_marker(&self, project: &Utf8Path) -> Option<String> {
        let name = self.provider.entry.marker.files.first()?;
        let mut tree = Tree::new(project).ok()?;
        read_small_file(&mut tree, name.trim_start_matches("./"))
    }
}

/// Moves the files that hold only white space from `report.stranded` to `report.blank`. A server
/// stores nothing for such a file, so it is not really missing.
fn separate_blank_files(report: &mut VerificationReport, project: Option<&Utf8Path>) {
    let reported_project = report.project_path.as_deref().map(Utf8Path::new);
    let Some(root) = project.or(reported_project) else {
        return;
    };
    // A reported path comes from the server's store, and may not be a folder on this machine.
    if !root.is_absolute() || !root.is_dir() {
        return;
    }
    let Ok(mut tree) = Tree::new(root) else {
        return;
    };
    for path in std::mem::take(&mut report.stranded) {
        if is_blank(&mut tree, &path) {
            report.blank.push(path);
        } else {
            report.stranded.push(path);
        }
    }
}

fn read_small_file(tree: &mut Tree, path: &str) -> Option<String> {
    let opened = tree.open(path).ok()?;
    if opened.size > MAX_SMALL_FILE_BYTES {
        return None;
    }
    std::io::read_to_string(opened.file.take(opened.size)).ok()
}

fn is_blank(tree: &mut Tree, path: &str) -> bool {
    match read_small_file(tree, path) {
        Some(text) => text.trim_start_matches(BYTE_ORDER_MARK).trim().is_empty(),
        None => false,
    }
}
