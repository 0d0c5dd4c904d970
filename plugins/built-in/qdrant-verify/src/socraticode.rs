//! Verifies and repairs SocratiCode's data in Qdrant.
//!
//! A *point* is Qdrant's word for a record. SocratiCode keeps these collections of points, each
//! with `QDRANT_COLLECTION_PREFIX` before its name:
//!
//! - `codebase_<project id>` has a point for each chunk of a project's files. The point's
//!   `relativePath` names the file.
//! - `socraticode_metadata` has a point for each project's collection. The point's `fileHashes`
//!   records the files that SocratiCode regards as indexed.

use std::collections::BTreeSet;

use guest::exports::verification::{Repair, Repaired, Report};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::qdrant::QdrantClient;

/// SocratiCode's collections on one Qdrant server. Errors are messages for the user.
pub struct SocratiCodeStore {
    pub client: QdrantClient,
    collection_prefix: String,
}

impl SocratiCodeStore {
    pub fn from_environment() -> Result<Self, String> {
        let collection_prefix = std::env::var("QDRANT_COLLECTION_PREFIX").unwrap_or_default();
        if !collection_prefix.chars().all(is_url_safe) {
            return Err(format!(
                "QDRANT_COLLECTION_PREFIX is {collection_prefix:?}; it may hold only letters, digits, _ and -"
            ));
        }
        Ok(Self {
            client: QdrantClient::from_environment()?,
            collection_prefix,
        })
    }

    /// Returns the name of the collection that holds a project's chunks.
    pub fn collection_name(&self, project_id: &str) -> String {
        format!("{}codebase_{project_id}", self.collection_prefix)
    }

    fn metadata_collection_name(&self) -> String {
        format!("{}socraticode_metadata", self.collection_prefix)
    }

    /// Returns the names of the projects' collections for which the metadata has `fileHashes`.
    pub fn list_collections(&self) -> Result<BTreeSet<String>, String> {
        let metadata_collection = self.metadata_collection_name();
        let fields = [
            "collectionName",
            "projectPath",
            "indexingStatus",
            "fileHashes",
        ];
        let name_before_project_id = self.collection_name("");

        let mut names = BTreeSet::new();
        self.client
            .scroll(&metadata_collection, &fields, |metadata| {
                if let Some(name) = metadata["collectionName"].as_str()
                    && name.starts_with(&name_before_project_id)
                    && parse_file_hashes(metadata).is_some()
                {
                    names.insert(name.to_owned());
                }
            })?;
        Ok(names)
    }

    /// Returns the metadata of a project's collection, or JSON null if there is none.
    fn fetch_metadata(&self, collection: &str) -> Result<Value, String> {
        let route = format!("/collections/{}/points", self.metadata_collection_name());
        let body = json!({
            "ids": [metadata_point_id(collection)],
            "with_payload": true,
            "with_vector": false,
        });
        let Some(points) = self.client.post(&route, &body)? else {
            // The metadata collection does not exist.
            return Ok(Value::Null);
        };
        // If the point does not exist, `points[0]` is JSON null, and so is its payload.
        Ok(points[0]["payload"].clone())
    }

    /// Compares the files that the metadata claims are indexed with the files that have chunks.
    /// In the report, a *stranded* file is claimed but has no chunks, and an *orphaned* file has
    /// chunks but is not claimed. If the collection or its metadata is missing, the report has no
    /// files, and its details say which is `missing`.
    pub fn verify(&self, collection: &str) -> Result<Report, String> {
        let encoded_collection = percent_encode(collection);
        let route = format!("/collections/{encoded_collection}");
        // This is JSON null if the collection does not exist.
        let collection_info = self.client.get(&route)?.unwrap_or(Value::Null);
        let metadata = self.fetch_metadata(collection)?;

        let mut claimed_paths: BTreeSet<String> = BTreeSet::new();
        let mut present_paths: BTreeSet<String> = BTreeSet::new();
        let mut page_count = 0;
        let mut missing_part = None;
        if collection_info.is_null() {
            missing_part = Some("collection");
        } else if let Some(file_hashes) = parse_file_hashes(&metadata) {
            claimed_paths.extend(file_hashes.keys().cloned());
            (present_paths, page_count) = self.fetch_paths_with_chunks(&encoded_collection)?;
        } else {
            missing_part = Some("metadata");
        }

        let details = json!({
            "indexingStatus": metadata["indexingStatus"].as_str(),
            "lastIndexedAt": metadata["lastIndexedAt"].as_str(),
            "health": collection_info["status"].as_str(),
            "points": collection_info["points_count"].as_u64().unwrap_or(0),
            "pages": page_count,
            "missing": missing_part,
        });
        Ok(Report {
            collection: collection.into(),
            project_path: metadata["projectPath"].as_str().map(str::to_owned),
            claimed: claimed_paths.len() as u64,
            present: present_paths.len() as u64,
            stranded: claimed_paths.difference(&present_paths).cloned().collect(),
            // A blank file rightly has no chunks. Only the host can read the files, so the host
            // moves such files from `stranded` to `blank`.
            blank: Vec::new(),
            orphaned: present_paths.difference(&claimed_paths).cloned().collect(),
            details: details.to_string(),
        })
    }

    /// Returns the paths of the files that have chunks, and the number of pages that were read.
    fn fetch_paths_with_chunks(
        &self,
        encoded_collection: &str,
    ) -> Result<(BTreeSet<String>, usize), String> {
        let mut paths = BTreeSet::new();
        let page_count = self
            .client
            .scroll(encoded_collection, &["relativePath"], |chunk| {
                if let Some(path) = chunk["relativePath"].as_str() {
                    paths.insert(path.to_owned());
                }
            })?;
        Ok((paths, page_count))
    }

    /// Removes the `stranded_paths`, which are recorded as indexed but have no chunks, from the
    /// metadata's `fileHashes`, and lowers its `filesIndexed` to match. SocratiCode's next update
    /// then indexes those files again. Refuses while SocratiCode is indexing, since both would
    /// write the same metadata.
    pub fn repair(&self, collection: &str, stranded_paths: &[&str]) -> Result<Repair, String> {
        let old_metadata = self.fetch_metadata(collection)?;
        if old_metadata["indexingStatus"] == "in-progress" {
            return Ok(Repair::Refused("indexing in progress".into()));
        }

        // Without `fileHashes`, no file is recorded, so there is nothing to remove.
        let mut file_hashes = parse_file_hashes(&old_metadata).unwrap_or_default();
        let mut removed = Vec::new();
        for &path in stranded_paths {
            if file_hashes.remove(path).is_some() {
                removed.push(path.to_owned());
            }
        }
        let remaining = file_hashes.len() as u64;
        if removed.is_empty() {
            return Ok(Repair::Done(Repaired {
                removed,
                remaining,
                // Nothing is written, so there is no conflict with a write by SocratiCode.
                collided: false,
            }));
        }

        let mut new_fields = json!({"fileHashes": Value::Object(file_hashes).to_string()});
        if old_metadata["filesIndexed"].is_number() {
            new_fields["filesIndexed"] = Value::from(remaining);
        }
        self.update_metadata(collection, &new_fields)?;

        // If SocratiCode has indexed meanwhile, one write may have replaced the other.
        let collided = self.was_indexed_since(collection, &old_metadata)?;
        Ok(Repair::Done(Repaired {
            removed,
            remaining,
            collided,
        }))
    }

    /// Sets the `new_fields` in a collection's metadata, and keeps the other fields.
    fn update_metadata(&self, collection: &str, new_fields: &Value) -> Result<(), String> {
        let route = format!(
            "/collections/{}/points/payload?wait=true",
            self.metadata_collection_name()
        );
        let body = json!({"payload": new_fields, "points": [metadata_point_id(collection)]});
        match self.client.post(&route, &body)? {
            Some(_) => Ok(()),
            // `post` returns `None` for a 404, which here means that the metadata is gone.
            None => Err(format!("POST {route}: 404")),
        }
    }

    /// Returns whether SocratiCode has indexed the project since `old_metadata` was read. Returns
    /// false if `old_metadata` has no `lastIndexedAt` to compare.
    fn was_indexed_since(&self, collection: &str, old_metadata: &Value) -> Result<bool, String> {
        if old_metadata["lastIndexedAt"].is_null() {
            return Ok(false);
        }
        let new_metadata = self.fetch_metadata(collection)?;
        Ok(new_metadata["lastIndexedAt"] != old_metadata["lastIndexedAt"])
    }
}

/// Returns the hash of each indexed file by path, or `None` if the metadata has no such map.
/// SocratiCode stores the map as JSON inside a string, but a plain object is accepted too.
fn parse_file_hashes(metadata: &Value) -> Option<Map<String, Value>> {
    match &metadata["fileHashes"] {
        Value::String(json) => serde_json::from_str(json).ok(),
        Value::Object(file_hashes) => Some(file_hashes.clone()),
        _ => None,
    }
}

/// Returns the id of the point that holds a collection's metadata: the first half of the SHA-256 of
/// the collection's name, formatted as a UUID.
fn metadata_point_id(collection: &str) -> String {
    let hex: String = Sha256::digest(collection)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let groups = [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..32],
    ];
    groups.join("-")
}

/// Encodes a collection's name for use in a URL's path.
fn percent_encode(collection: &str) -> String {
    let mut encoded = String::new();
    for byte in collection.bytes() {
        let character = char::from(byte);
        if is_url_safe(character) {
            encoded.push(character);
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}

fn is_url_safe(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '-'
}
