//! Finds the revision to speak. Older ones begin with `initialize`; the newest has no handshake.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{NEWEST_WITH_HANDSHAKE, OPTIONAL_REQUEST_PATIENCE, Session, WITHOUT_HANDSHAKE, capabilities, client_info};
use crate::mcp::failure::describe;
use crate::mcp::server::Address;
use crate::mcp::transport::INITIALIZE;
use crate::mcp::{Failure, Server};
use crate::state::files;

const DISCOVER: &str = "server/discover";
const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_VERSION: i64 = -32022;

// A note that cannot be written or removed only costs the next session a request, so no failure to do so is reported.
impl Session {
    pub async fn begin(&mut self) -> Result<()> {
        self.transport.started(&self.server).await?;
        self.choose_revision().await
    }

    async fn choose_revision(&mut self) -> Result<()> {
        let Server { era_note, revision: pinned, address, .. } = &self.server;
        let (note, is_pinned, is_http) = (era_note.clone(), pinned.is_some(), matches!(address, Address::Url(_)));
        let (has_note, is_pinned_to_newest) =
            (!is_pinned && note.exists(), pinned.as_deref() == Some(WITHOUT_HANDSHAKE));
        if is_http && (is_pinned_to_newest || !(is_pinned || has_note)) && (self.discover().await? || is_pinned) {
            return Ok(());
        }
        if is_pinned_to_newest || (has_note && !is_http) {
            (self.revision, self.skipped_handshake) = (WITHOUT_HANDSHAKE.into(), has_note);
            return Ok(());
        }
        // Over stdio `initialize` goes first: every known indexer expects it, and a probe kills some servers.
        let is_unusual = self.negotiate().await? == is_http;
        if !is_pinned && is_unusual != has_note {
            let _ = if is_unusual { files::write(&note, "") } else { files::remove(&note) };
        }
        Ok(())
    }

    /// For a server that may have been replaced by an older one since its note was made. Returns whether it was.
    pub(super) async fn negotiate_again(&mut self) -> Result<bool> {
        let _ = files::remove(&self.server.era_note);
        self.choose_revision().await.map(|()| self.revision != WITHOUT_HANDSHAKE)
    }

    /// Tries the handshake. False if the server turns out to have none.
    async fn negotiate(&mut self) -> Result<bool> {
        let refusal = match self.shake_hands().await {
            Ok(()) => return Ok(true),
            Err(Failure::Rejected(refusal)) => refusal,
            Err(failure) => return Err(failure.into_error()),
        };
        self.revision = WITHOUT_HANDSHAKE.into();
        if self.server.revision.is_some() || !self.wants_no_handshake(&refusal).await {
            bail!("the server refused initialize: {}", describe(&refusal));
        }
        Ok(false)
    }

    pub(super) async fn shake_hands(&mut self) -> Result<(), Failure> {
        let offered = self.server.revision.clone().unwrap_or(NEWEST_WITH_HANDSHAKE.into());
        let params = json!({"protocolVersion": offered, "capabilities": capabilities(), "clientInfo": client_info()});
        let result = self.transport.request(INITIALIZE, params).await?;
        self.revision = result["protocolVersion"].as_str().unwrap_or(&offered).into();
        self.transport.notify("notifications/initialized").await?;
        if let Some(level) = self.server.log_level {
            self.try_optional("logging/setLevel", json!({"level": level})).await;
        }
        Ok(())
    }

    /// Asks an HTTP server whether it goes without a handshake.
    async fn discover(&mut self) -> Result<bool> {
        self.revision = WITHOUT_HANDSHAKE.into();
        let mut response = self.send(DISCOVER, json!({})).await;
        // A server may refuse a revision and then list it, as while it is being upgraded.
        if matches!(&response, Err(Failure::Rejected(error)) if lists_newest(&error["data"]["supported"]) == Some(true))
        {
            response = self.send(DISCOVER, json!({})).await;
        }
        match response {
            Ok(found) => Ok(lists_newest(&found["supportedVersions"]) == Some(true)),
            Err(Failure::Rejected(_)) => Ok(false),
            Err(failure) => Err(failure.into_error()),
        }
    }

    /// Whether the server refused `initialize` because it speaks the revision without a handshake,
    /// and not because it is failing to start.
    async fn wants_no_handshake(&mut self, refusal: &Value) -> bool {
        match refusal["code"].as_i64() {
            Some(UNSUPPORTED_VERSION) => lists_newest(&refusal["data"]["supported"]).unwrap_or(true),
            Some(METHOD_NOT_FOUND) => true,
            _ => {
                let found = self.try_optional(DISCOVER, json!({})).await;
                found.is_some_and(|found| lists_newest(&found["supportedVersions"]) == Some(true))
            }
        }
    }

    async fn try_optional(&mut self, method: &str, params: Value) -> Option<Value> {
        tokio::time::timeout(OPTIONAL_REQUEST_PATIENCE, self.send(method, params)).await.ok()?.ok()
    }
}

/// None if there is no list.
fn lists_newest(versions: &Value) -> Option<bool> {
    versions.as_array().map(|list| list.contains(&WITHOUT_HANDSHAKE.into()))
}
