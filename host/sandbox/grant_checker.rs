//! Checks the HTTP requests of a guest (a running plugin) against its grants, the permissions that
//! the user has given it. Also reports any other grant that the guest lacks, such as to read files.

use std::collections::BTreeSet;

use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::{Endpoint, Grant, PluginCall, RefusedGrants, http_client};
use crate::error::shell_quote;
use crate::log::{Level, ProviderLog};

const MAX_REPORTED_DENIALS: usize = 8;
const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// Enforces the network grants of one call, and records denials so that they can explain a failure.
pub struct GrantChecker {
    /// The message of each denial that has been logged.
    pub denials: BTreeSet<String>,
    allowed_endpoints: Vec<Endpoint>,
    /// Set only by `plugin test`, which reports the denials itself. They then go here, and not to
    /// `denials` or the log.
    refused_grants: Option<RefusedGrants>,
    provider_name: String,
    plugin_name: String,
    log: ProviderLog,
}

impl GrantChecker {
    pub fn new(call: &PluginCall, log: &ProviderLog) -> Self {
        Self {
            denials: BTreeSet::new(),
            allowed_endpoints: call.access.endpoints.clone(),
            refused_grants: call.refused_grants.clone(),
            provider_name: call.provider.clone(),
            plugin_name: call.plugin.clone(),
            log: log.clone(),
        }
    }

    /// Records that the guest needs `grant` and lacks it. Returns the error message for the guest.
    ///
    /// Unless `refused_grants` is set, this also logs the denial: once for each grant, and for at
    /// most `MAX_REPORTED_DENIALS` grants.
    pub fn deny(&mut self, grant: &Grant) -> String {
        if let Some(refused_grants) = &self.refused_grants {
            refused_grants.insert(grant);
            return format!("the plugin lacks the grant {grant}");
        }

        let message = format!(
            "provider \"{}\" may not {}; allow it with: codeindex-sync plugin grant {} {}",
            self.provider_name,
            grant.action(),
            shell_quote(&self.plugin_name),
            shell_quote(grant.to_string()),
        );
        if self.denials.len() < MAX_REPORTED_DENIALS && !self.denials.contains(&message) {
            self.denials.insert(message.clone());
            self.log.write_host_message(Level::Warn, &message);
        }
        message
    }
}

type HttpFuture<T> = Box<dyn Future<Output = Result<T, Error>> + Send>;

impl WasiHttpHooks for GrantChecker {
    /// Sends a `wasi:http` request if its host and port are granted. The host follows no redirects,
    /// so a guest that follows one makes a new request, which is checked too.
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _response_processing_result: HttpFuture<()>,
    ) -> HttpFuture<(http::Response<WasiBody>, HttpFuture<()>)> {
        let endpoint = requested_endpoint(request.uri());
        let is_allowed =
            has_plain_authority(request.uri()) && self.allowed_endpoints.contains(&endpoint);
        if !is_allowed {
            self.deny(&Grant::Host(endpoint.to_string()));
            return Box::new(async { Err(Error::HttpRequestDenied) });
        }

        let log = self.log.clone();
        Box::new(async move {
            let response = http_client::send(request, options.unwrap_or_default(), log).await?;
            // wasmtime expects a future that drives the connection. Our client does that by itself,
            // so the future has nothing to do.
            let connection_driver: HttpFuture<()> = Box::new(async { Ok(()) });
            Ok((response, connection_driver))
        })
    }
}

/// Returns the host and port that a request for `uri` would connect to.
fn requested_endpoint(uri: &http::Uri) -> Endpoint {
    let is_https = uri.scheme() == Some(&http::uri::Scheme::HTTPS);
    let default_port = if is_https { HTTPS_PORT } else { HTTP_PORT };
    Endpoint {
        host: uri.host().unwrap_or_default().to_ascii_lowercase(),
        port: uri.port_u16().unwrap_or(default_port),
    }
}

/// Returns whether `uri` has a host and no `user@` part. A `user@` part is refused because the HTTP
/// client might then connect to a different host from the one that was checked.
fn has_plain_authority(uri: &http::Uri) -> bool {
    uri.authority()
        .is_some_and(|authority| !authority.as_str().contains('@'))
}
