//! [`Documents`]: the folders and files that the editor has open, and the URIs by which it knows them.
//!
//! Operations take and give paths with their symlinks resolved. An editor would open such a path as a second
//! buffer, so each is turned back into the form that the editor uses.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::checkout::names;
use crate::model::Buffers;
use crate::paths;

/// Cheap to clone, since the texts are shared.
#[derive(Clone, Default)]
pub struct Documents {
    /// The workspace folders: each one's path as the editor has it, by its real path.
    folders: BTreeMap<Utf8PathBuf, Utf8PathBuf>,
    /// The URI of each of the `buffers`.
    uris: BTreeMap<Utf8PathBuf, String>,
    pub buffers: Buffers,
}

/// The parameters of `didOpen`, `didChange` and `didClose`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DocumentParams {
    text_document: Document,
    #[serde(default)]
    content_changes: Vec<ContentChange>,
}

#[derive(Deserialize)]
pub struct Document {
    pub uri: String,
    #[serde(default)]
    text: String,
}

#[derive(Deserialize)]
struct ContentChange {
    range: Option<Value>,
    text: String,
}

/// Returns the path in a `file:` URI, or `None` for any other URI, such as that of an untitled buffer.
fn path_in_uri(uri: &str) -> Option<Utf8PathBuf> {
    let path = Url::parse(uri).ok()?.to_file_path().ok()?;
    Utf8PathBuf::from_path_buf(path).ok()
}

/// Like `path_in_uri`, with symlinks resolved. The file need not exist.
pub fn real_path(uri: &str) -> Option<Utf8PathBuf> {
    let path = path_in_uri(uri)?;
    let (path, _folder) = paths::resolve_possibly_missing("/".as_ref(), &path).ok()?;
    Some(paths::resolve_symlinks(&path))
}

/// Returns the URIs in a list of `WorkspaceFolder`s.
fn folder_uris(folders: &Value) -> impl Iterator<Item = &str> {
    let folders = folders.as_array().map_or(&[][..], Vec::as_slice);
    folders.iter().filter_map(|folder| folder["uri"].as_str())
}

impl Documents {
    /// Returns the real paths of the new folders.
    pub fn add_folders(&mut self, folders: &Value) -> Vec<Utf8PathBuf> {
        let mut added_folders = Vec::new();
        for uri in folder_uris(folders) {
            if let Some(path_in_editor) = path_in_uri(uri) {
                let real_folder = paths::resolve_symlinks(&path_in_editor);
                self.folders.insert(real_folder.clone(), path_in_editor);
                added_folders.push(real_folder);
            }
        }
        added_folders
    }

    pub fn remove_folders(&mut self, folders: &Value) {
        for removed_path in folder_uris(folders).filter_map(path_in_uri) {
            self.folders.retain(|_, path| *path != removed_path);
        }
    }

    pub fn open(&mut self, params: Value) -> Result<()> {
        let params: DocumentParams = serde_json::from_value(params)?;
        let Document { uri, text } = params.text_document;
        self.set_text(uri, text);
        Ok(())
    }

    pub fn change(&mut self, params: Value) -> Result<()> {
        let params: DocumentParams = serde_json::from_value(params)?;
        for change in params.content_changes {
            if change.range.is_some() {
                bail!("the editor sent a part of the text, though we asked for all of it");
            }
            self.set_text(params.text_document.uri.clone(), change.text);
        }
        Ok(())
    }

    pub fn close(&mut self, params: Value) -> Result<()> {
        let params: DocumentParams = serde_json::from_value(params)?;
        // The URI may no longer lead to the path that it had when it was opened.
        self.uris.retain(|_, uri| *uri != params.text_document.uri);
        self.buffers.retain(|path, _| self.uris.contains_key(path));
        Ok(())
    }

    fn set_text(&mut self, uri: String, text: String) {
        if let Some(path) = real_path(&uri) {
            self.uris.insert(path.clone(), uri);
            self.buffers.insert(path, Arc::from(text));
        }
    }

    /// Returns the workspace folders or, if the editor has named none, the folders of the open files.
    pub fn folders(&self) -> Vec<Utf8PathBuf> {
        if self.folders.is_empty() {
            let files = self.buffers.keys();
            return files.map(|file| self.folder_for(file)).collect();
        }
        self.folders.keys().cloned().collect()
    }

    /// Returns the outermost workspace folder that has `file`, or else the file's own folder.
    pub fn folder_for(&self, file: &Utf8Path) -> Utf8PathBuf {
        match self.folders.keys().find(|folder| file.starts_with(folder)) {
            Some(folder) => folder.clone(),
            None => paths::nearest_folder(file).into(),
        }
    }

    /// `file` is an absolute path in the text form of `checkout::names`.
    pub fn uri_for(&self, file: &Utf8Path) -> String {
        if let Some(uri) = self.uris.get(file) {
            return uri.clone();
        }
        let mut path_in_editor = file.to_owned();
        for (real_folder, folder_in_editor) in &self.folders {
            if let Ok(rest) = file.strip_prefix(real_folder) {
                path_in_editor = folder_in_editor.join(rest);
            }
        }
        // Only a relative path has no URI.
        let uri = Url::from_file_path(names::to_path(path_in_editor.as_str()));
        uri.map(String::from).unwrap_or_default()
    }
}
