//! Finds the revision to speak. Older ones begin with `initialize`; the newest has no handshake.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{
    NEWEST_WITH_HANDSHAKE, OPTIONAL_REQUEST_PATIENCE, Session, WITHOUT_HANDSHAKE, capabilities,
    client_info,
};
use crate::mcp::Failure;
use crate::mcp::failure::{BrokenReply, ServerFault, describe};
use crate::mcp::server::Address;
use crate::mcp::transport::INITIALIZE;
use crate::state::files;

const DISCOVER: &str = "server/discover";
/// Longer than the timeout for connecting, so that a server that is down is named as such.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(8);
const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_VERSION: i64 = -32022;

impl Session {
    pub async fn begin(&mut self) -> Result<()> {
        self.transport.started(&self.server).await?;
        let is_noted = self.server.era_note.exists();
        match (&self.server.address, self.server.revision.as_deref()) {
            (Address::Program(_), Some(WITHOUT_HANDSHAKE)) => {
                self.revision = WITHOUT_HANDSHAKE.into()
            }
            (Address::Url(_), Some(WITHOUT_HANDSHAKE)) => _ = self.discover().await?,
            (_, Some(_)) => _ = self.negotiate().await?,
            (Address::Program(_), None) if is_noted => {
                (self.revision, self.skipped_handshake) = (WITHOUT_HANDSHAKE.into(), true)
            }
            (Address::Program(_), None) => _ = self.negotiate_over_stdio().await?,
            (Address::Url(_), None) => self.negotiate_over_http(is_noted).await?,
        }
        Ok(())
    }

    /// `initialize` goes first: every known indexer expects it, and a probe kills some servers. Returns whether the
    /// server took it.
    pub(super) async fn negotiate_over_stdio(&mut self) -> Result<bool> {
        self.set_note(false);
        let has_handshake = self.negotiate().await?;
        self.set_note(!has_handshake);
        Ok(has_handshake)
    }

    /// The newest revision goes first, as it prescribes, unless the server is known to want a handshake.
    async fn negotiate_over_http(&mut self, wants_handshake: bool) -> Result<()> {
        if wants_handshake || !self.discover().await? {
            let has_handshake = self.negotiate().await?;
            self.set_note(has_handshake);
        }
        Ok(())
    }

    /// A failure is ignored, since it only costs the next session a request.
    fn set_note(&self, is_wanted: bool) {
        let _ = match (is_wanted, self.server.era_note.exists()) {
            (true, false) => files::write(&self.server.era_note, ""),
            (false, true) => files::remove(&self.server.era_note),
            _ => Ok(()),
        };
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
        let offered = self
            .server
            .revision
            .clone()
            .unwrap_or(NEWEST_WITH_HANDSHAKE.into());
        let params = json!({"protocolVersion": offered, "capabilities": capabilities(), "clientInfo": client_info()});
        let result = self.transport.request(INITIALIZE, params).await?;
        self.revision = result["protocolVersion"]
            .as_str()
            .unwrap_or(&offered)
            .into();
        self.declares_tools = result["capabilities"].get("tools").is_some();
        self.transport.notify("notifications/initialized").await?;
        if let Some(level) = self.server.log_level {
            self.try_optional("logging/setLevel", json!({"level": level}))
                .await;
        }
        Ok(())
    }

    /// Asks an HTTP server whether it goes without a handshake.
    async fn discover(&mut self) -> Result<bool> {
        self.revision = WITHOUT_HANDSHAKE.into();
        // An older server may ignore a request that it does not know. A newer one that is merely slow
        // refuses the handshake that follows.
        let Ok(mut response) =
            tokio::time::timeout(DISCOVER_TIMEOUT, self.send(DISCOVER, json!({}))).await
        else {
            return Ok(false);
        };
        // A server may refuse a revision and then list it, as while it is being upgraded.
        if matches!(&response, Err(Failure::Rejected(error)) if lists_newest(&error["data"]["supported"]) == Some(true))
        {
            response = self.send(DISCOVER, json!({})).await;
        }
        match response {
            Ok(found) => Ok(lists_newest(&found["supportedVersions"]) == Some(true)),
            Err(Failure::Rejected(_)) => Ok(false),
            // An older server may take an unknown first request for an error of its own, or hang up.
            Err(Failure::Lost(error)) if error.is::<ServerFault>() || error.is::<BrokenReply>() => {
                Ok(false)
            }
            Err(failure) => Err(failure.into_error()),
        }
    }

    /// Whether the server refused `initialize` because it speaks the revision without a handshake,
    /// and not because it is failing to start.
    async fn wants_no_handshake(&mut self, refusal: &Value) -> bool {
        match refusal["code"].as_i64() {
            Some(UNSUPPORTED_VERSION) => {
                lists_newest(&refusal["data"]["supported"]).unwrap_or(true)
            }
            Some(METHOD_NOT_FOUND) => true,
            _ => {
                let found = self.try_optional(DISCOVER, json!({})).await;
                found.is_some_and(|found| lists_newest(&found["supportedVersions"]) == Some(true))
            }
        }
    }

    async fn try_optional(&mut self, method: &str, params: Value) -> Option<Value> {
        tokio::time::timeout(OPTIONAL_REQUEST_PATIENCE, self.send(method, params))
            .await
            .ok()?
            .ok()
    }
}

/// None if there is no list.
fn lists_newest(versions: &Value) -> Option<bool> {
    versions
        .as_array()
        .map(|list| list.contains(&WITHOUT_HANDSHAKE.into()))
}
