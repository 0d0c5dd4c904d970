//! Starts a server only to see what it offers.

use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::Value;

use super::{Server, Session};
use crate::events::Progress;
use crate::log::ProviderLog;

/// Long enough for `npx` to download a server.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Offering {
    pub revision: String,
    pub tools: Vec<Value>,
}

pub fn run(
    server: &Server,
    name: &str,
    progress: &Progress,
    patience: Duration,
) -> Result<Offering> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(async {
            let mut session = Session::spawn(server, &ProviderLog::new(name), progress)?;
            let asking = async {
                session.begin().await?;
                session
                    .list_tools()
                    .await
                    .map_err(|failure| failure.into_error().context("cannot list its tools"))
            };
            let tools = tokio::time::timeout(patience, asking).await;
            session.close().await;
            let tools = tools
                .map_err(|_| anyhow!("the server gave no answer in {} s", patience.as_secs()))??;
            Ok(Offering {
                revision: session.revision.clone(),
                tools,
            })
        })
}
