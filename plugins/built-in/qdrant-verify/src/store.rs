//! SocratiCode's layout in Qdrant: a collection of chunks for each project, and one of metadata.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::qdrant::Qdrant;
use crate::verification::{Repair, Repaired, Report};

pub struct Store {
    pub qdrant: Qdrant,
    prefix: String,
}

fn is_plain(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-".contains(character)
}

fn in_route(collection: &str) -> String {
    let escaped = |byte: u8| {
        if is_plain(byte.into()) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    collection.bytes().map(escaped).collect()
}

fn point_id(collection: &str) -> String {
    let hex: String = Sha256::digest(collection)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..32],
    ]
    .join("-")
}

/// The hash of each indexed file, by path. SocratiCode stores the map as JSON in a string.
fn file_hashes(metadata: &Value) -> Option<Map<String, Value>> {
    match &metadata["fileHashes"] {
        Value::String(json) => serde_json::from_str(json).ok(),
        other => other.as_object().cloned(),
    }
}

impl Store {
    pub fn from_environment() -> Result<Self, String> {
        let prefix = std::env::var("QDRANT_COLLECTION_PREFIX").unwrap_or_default();
        if !prefix.chars().all(is_plain) {
            return Err(format!(
                "QDRANT_COLLECTION_PREFIX is {prefix:?}; it may hold only letters, digits, _ and -"
            ));
        }
        Ok(Self {
            qdrant: Qdrant::from_environment()?,
            prefix,
        })
    }

    pub fn collection(&self, project_id: &str) -> String {
        format!("{}codebase_{project_id}", self.prefix)
    }

    fn metadata_collection(&self) -> String {
        format!("{}socraticode_metadata", self.prefix)
    }

    pub fn collections(&self) -> Result<BTreeSet<String>, String> {
        let mut names = BTreeSet::new();
        let fields = [
            "collectionName",
            "projectPath",
            "indexingStatus",
            "fileHashes",
        ];
        self.qdrant
            .scroll(&self.metadata_collection(), &fields, |metadata| {
                let name = metadata["collectionName"]
                    .as_str()
                    .filter(|name| name.starts_with(&self.collection("")));
                names.extend(
                    name.filter(|_| file_hashes(metadata).is_some())
                        .map(str::to_owned),
                );
            })?;
        Ok(names)
    }

    /// The collection's metadata, or null if it has none.
    fn metadata(&self, collection: &str) -> Result<Value, String> {
        let body =
            json!({"ids": [point_id(collection)], "with_payload": true, "with_vector": false});
        let points = self.qdrant.call(
            &format!("/collections/{}/points", self.metadata_collection()),
            Some(body),
        )?;
        Ok(points.unwrap_or_default()[0]["payload"].clone())
    }

    pub fn report(&self, collection: &str) -> Result<Report, String> {
        let info = self
            .qdrant
            .call(&format!("/collections/{}", in_route(collection)), None)?
            .unwrap_or_default();
        let metadata = self.metadata(collection)?;
        let hashes = file_hashes(&metadata);
        let missing = if info.is_null() {
            Some("collection")
        } else {
            hashes.is_none().then_some("metadata")
        };
        let (mut claimed, mut present, mut pages) = (BTreeSet::new(), BTreeSet::new(), 0);
        if let (None, Some(hashes)) = (missing, hashes) {
            claimed.extend(hashes.into_iter().map(|(path, _)| path));
            let note =
                |chunk: &Value| present.extend(chunk["relativePath"].as_str().map(str::to_owned));
            pages = self
                .qdrant
                .scroll(&in_route(collection), &["relativePath"], note)?;
        }
        let details = json!({
            "indexingStatus": metadata["indexingStatus"].as_str(),
            "lastIndexedAt": metadata["lastIndexedAt"].as_str(),
            "health": info["status"].as_str(),
            "points": info["points_count"].as_u64().unwrap_or(0),
            "pages": pages,
            "missing": missing,
        });
        Ok(Report {
            collection: collection.into(),
            project_path: metadata["projectPath"].as_str().map(str::to_owned),
            claimed: claimed.len() as u64,
            present: present.len() as u64,
            stranded: claimed.difference(&present).cloned().collect(),
            blank: Vec::new(),
            orphaned: present.difference(&claimed).cloned().collect(),
            details: details.to_string(),
        })
    }

    /// Withdraws the claim to these files, so that the next update indexes them again.
    pub fn repair<'a>(
        &self,
        collection: &str,
        stranded: impl Iterator<Item = &'a str>,
    ) -> Result<Repair, String> {
        let before = self.metadata(collection)?;
        if before["indexingStatus"] == "in-progress" {
            return Ok(Repair::Refused("indexing in progress".into()));
        }
        let mut hashes = file_hashes(&before).unwrap_or_default();
        let removed: Vec<_> = stranded
            .filter(|path| hashes.remove(*path).is_some())
            .map(str::to_owned)
            .collect();
        let remaining = hashes.len() as u64;
        if removed.is_empty() {
            return Ok(Repair::Done(Repaired {
                removed,
                remaining,
                collided: false,
            }));
        }
        let mut payload = json!({"fileHashes": Value::from(hashes).to_string()});
        if before["filesIndexed"].is_number() {
            payload["filesIndexed"] = remaining.into();
        }
        let route = format!(
            "/collections/{}/points/payload?wait=true",
            self.metadata_collection()
        );
        let written = self.qdrant.call(
            &route,
            Some(json!({"payload": payload, "points": [point_id(collection)]})),
        )?;
        written.ok_or_else(|| format!("POST {route}: 404"))?;
        let collided = !before["lastIndexedAt"].is_null()
            && self.metadata(collection)?["lastIndexedAt"] != before["lastIndexedAt"];
        Ok(Repair::Done(Repaired {
            removed,
            remaining,
            collided,
        }))
    }
}
