//! The backend of a provider: the MCP server that its entry names, if any.

use std::time::Duration;

use super::entry::duration_from_millis;
use super::http::HttpServer;
use super::raw::{LogLevel, RawEntry};
use super::recipe::Tools;
use super::validate::ConfigError;
use super::{Exposure, ExposureRules};
use crate::built_in;

/// The revisions (versions) of the MCP protocol, oldest first. All but the last begin a session
/// with `initialize`.
pub const MCP_REVISIONS: [&str; 5] = [
    "2024-11-05",
    "2025-03-26",
    "2025-06-18",
    "2025-11-25",
    "2026-07-28",
];

const DEFAULT_KILL_AFTER_MS: f64 = 75_000.0;
const DEFAULT_REPO_ARG: &str = "projectPath";

#[derive(Clone)]
pub enum Backend {
    /// The plugin does all the work itself.
    None,
    /// A program that we start. Its index belongs to this user.
    Stdio(StdioServer),
    /// A server at a URL. Other users share its indexes, so we add or remove a project there only
    /// when the user asks.
    Http(HttpServer),
}

#[derive(Clone)]
pub struct StdioServer {
    pub command: String,
    pub args: Vec<String>,
    /// The server's working folder. If None, the server starts in an empty private folder.
    pub cwd: Option<String>,
    /// How long the server gets between SIGTERM and SIGKILL.
    pub kill_after: Duration,
    pub options: ServerOptions,
}

/// The keys that apply to a server over either transport.
#[derive(Clone)]
pub struct ServerOptions {
    /// Which of the server's tools to call for each operation, such as `update` or `search`.
    pub tools: Option<Tools>,
    /// The server's own tools that `call` and `serve` offer.
    pub expose: Vec<ExposureRules>,
    /// The name of the tool argument that carries the project's path.
    pub repo_arg: String,
    /// How long `serve` keeps an idle session after a search or a tool call. If None, the session
    /// ends with the call.
    pub keep_warm: Option<Duration>,
    /// How to install the server. It is shown if the command is not found.
    pub install_hint: Option<String>,
    /// Whether the server's stderr is copied to our log.
    pub logs_stderr: bool,
    /// The lowest level of log message that the server is asked to send.
    pub log_level: Option<LogLevel>,
    /// The MCP revision to speak. If None, it is negotiated with the server.
    pub protocol_version: Option<String>,
}

impl Backend {
    pub(super) fn parse(raw: &RawEntry, plugin: &str) -> Result<Self, ConfigError> {
        let options = ServerOptions::from_raw(raw);
        if let Some(command) = &raw.command {
            let kill_after_ms = raw.kill_after_ms.unwrap_or(DEFAULT_KILL_AFTER_MS);
            return Ok(Backend::Stdio(StdioServer {
                command: command.clone(),
                args: raw.args.iter().map(|arg| arg.to_text()).collect(),
                cwd: raw.cwd.clone(),
                kill_after: duration_from_millis(kill_after_ms),
                options,
            }));
        }

        // Of the built-in plugins, only `mcp` uses a server. A `url` on another built-in is ignored
        // and not refused, since version 1.0.0 accepted the key in any entry.
        let is_built_in = built_in::by_id(plugin).is_some();
        let may_use_server = !is_built_in || plugin == built_in::MCP.id;
        if let Some(url) = &raw.url
            && may_use_server
        {
            return Ok(Backend::Http(HttpServer::parse(url, raw, options)?));
        }
        Ok(Backend::None)
    }

    pub fn is_none(&self) -> bool {
        matches!(self, Backend::None)
    }

    pub fn is_stdio(&self) -> bool {
        matches!(self, Backend::Stdio(_))
    }

    pub fn is_http(&self) -> bool {
        matches!(self, Backend::Http(_))
    }

    /// Returns whether other people may use the backend's indexes too. That is assumed of every
    /// server that has a URL.
    pub fn is_shared(&self) -> bool {
        self.is_http()
    }

    /// Returns the server's command or URL, as the user wrote it. Returns None for `Backend::None`.
    pub fn address(&self) -> Option<&str> {
        match self {
            Backend::None => None,
            Backend::Stdio(server) => Some(&server.command),
            Backend::Http(server) => Some(&server.written_url),
        }
    }

    pub fn options(&self) -> Option<&ServerOptions> {
        match self {
            Backend::None => None,
            Backend::Stdio(server) => Some(&server.options),
            Backend::Http(server) => Some(&server.options),
        }
    }

    /// Returns the entry's `tools`, which say which of the server's tools to call for each
    /// operation.
    pub fn tools(&self) -> Option<&Tools> {
        self.options()?.tools.as_ref()
    }

    /// Returns the entry's `expose`: the server's tools that `call` and `serve` offer.
    pub fn exposed_tools(&self) -> &[ExposureRules] {
        match self.options() {
            Some(options) => &options.expose,
            None => &[],
        }
    }
}

impl ServerOptions {
    fn from_raw(raw: &RawEntry) -> Self {
        // `"keepWarmMs": 0` means the same as leaving the key out.
        let keep_warm = match raw.keep_warm_ms {
            Some(milliseconds) if milliseconds > 0.0 => Some(duration_from_millis(milliseconds)),
            _ => None,
        };
        Self {
            tools: raw.tools.clone(),
            expose: raw.expose.iter().map(Exposure::rules).collect(),
            repo_arg: raw.repo_arg.as_deref().unwrap_or(DEFAULT_REPO_ARG).into(),
            keep_warm,
            install_hint: raw.install_hint.clone(),
            logs_stderr: raw.stderr.unwrap_or(true),
            log_level: raw.log_level,
            protocol_version: raw.protocol_version.clone(),
        }
    }
}
