//! Opens a short session only to find out a server's protocol revision and tools. Unlike a call
//! into a plugin, a probe has no async runtime around it, so this module provides one.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::{RequestError, Server, Session};
use crate::events::Progress;
use crate::log::ProviderLog;

/// The usual timeout of a probe. It is long enough for `npx` to download a server.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// What a probe found out about a server.
pub struct ServerDescription {
    /// The negotiated protocol revision.
    pub revision: String,
    /// The tool declarations from `tools/list`.
    pub tools: Vec<Value>,
}

/// Opens a session, lists the server's tools and closes the session again. The server's output is
/// logged under `provider_name`.
pub fn run(
    server: &Server,
    provider_name: &str,
    progress: &Progress,
    timeout: Duration,
) -> Result<ServerDescription> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(describe_server(server, provider_name, progress, timeout))
}

async fn describe_server(
    server: &Server,
    provider_name: &str,
    progress: &Progress,
    timeout: Duration,
) -> Result<ServerDescription> {
    let mut session = Session::spawn(server, &ProviderLog::new(provider_name), progress)?;
    let result_or_timeout = tokio::time::timeout(timeout, begin_and_list_tools(&mut session)).await;
    session.close().await;

    let tools = match result_or_timeout {
        Ok(result) => result?,
        Err(_elapsed) => bail!("the server gave no answer in {} s", timeout.as_secs()),
    };
    Ok(ServerDescription {
        revision: session.revision.clone(),
        tools,
    })
}

async fn begin_and_list_tools(session: &mut Session) -> Result<Vec<Value>> {
    session.begin().await?;
    let list_result = session.list_tools().await;
    list_result
        .map_err(RequestError::into_anyhow)
        .context("cannot list the server's tools")
}
