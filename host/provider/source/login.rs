//! Logs in to an OCI registry, with the credentials that `docker login` has stored if there are
//! any.
//!
//! A registry asks for a login by answering 401 with a *challenge* in its `WWW-Authenticate`
//! header. A `Bearer` challenge names a token server, its *realm*, which issues a token for the
//! user or for an anonymous client. The token is valid for a *scope*, such as pulling from one
//! repository. Without such a challenge, the registry itself gets the user's name and password.
//!
//! Docker keeps a login either in its config file, or in a *credential helper*: a program named
//! `docker-credential-<name>`, which may read a keychain.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, Method, StatusCode};
use http_auth::ChallengeRef;
use reqwest::Response;
use serde_json::{Map, Value, json};
use url::{Url, form_urlencoded};

use super::http_client::{self, HttpRequest};
use crate::{log, paths, program};

const MAX_TOKEN_RESPONSE_BYTES: u64 = 1024 * 1024;
/// Long enough for a user to unlock a keychain.
const CREDENTIAL_HELPER_TIMEOUT: Duration = Duration::from_secs(30);
/// The statuses with which token servers reject a login. After one of these the next request is
/// tried, while any other error status ends the login.
const LOGIN_REJECTED_STATUSES: [StatusCode; 5] = [
    StatusCode::BAD_REQUEST,
    StatusCode::UNAUTHORIZED,
    StatusCode::FORBIDDEN,
    StatusCode::NOT_FOUND,
    StatusCode::METHOD_NOT_ALLOWED,
];

/// The user's credentials for one registry.
pub struct Login {
    /// `None` is not an error, since the registry may be public.
    credential: Option<DockerCredential>,
    /// The text to add to the error if the registry denies access. It says where the credential
    /// came from, or why there is none.
    pub rejection_note: String,
}

impl Login {
    /// Looks up the credential for `registry`. As in Docker, a credential helper takes precedence
    /// over a login in the config file itself.
    pub fn load(registry: &str) -> Self {
        // Docker stores the login for Docker Hub under this address.
        let registry_key = if registry == "index.docker.io" {
            "https://index.docker.io/v1/"
        } else {
            registry
        };
        let config = match read_docker_config() {
            Ok(config) => Value::Object(config),
            Err(error) => return Self::anonymous(format!("{error:#}")),
        };

        // The notes are written now, but are shown only if the registry later denies access.
        let mut notes = Vec::new();
        if let Some(helper) = credential_helper_name(&config, registry_key) {
            match run_credential_helper(helper, registry_key) {
                Ok(credential) => {
                    let note = format!(
                        "the login from docker-credential-{helper} was not accepted for this repository"
                    );
                    return Self::with_credential(credential, note);
                }
                Err(reason) => notes.push(format!("docker-credential-{helper} {reason}")),
            }
        }

        // The helper has been tried, so hide it from `find_credential`, which would run it again.
        let config_without_helpers = json!({"auths": config["auths"]});
        match find_credential(&config_without_helpers, registry_key) {
            Ok(credential) => {
                notes.push(
                    "the login in Docker's config was not accepted for this repository".into(),
                );
                return Self::with_credential(credential, notes.join("; "));
            }
            Err(CredentialRetrievalError::NoCredentialConfigured) => {
                notes.push("Docker's config has no login for this registry".into());
            }
            Err(error) => {
                notes.push(format!(
                    "the login in Docker's config is not usable: {error}"
                ));
            }
        }
        Self::anonymous(notes.join("; "))
    }

    fn anonymous(rejection_note: String) -> Self {
        Self {
            credential: None,
            rejection_note,
        }
    }

    /// Creates a login, and registers its secret so that the log hides it.
    fn with_credential(credential: DockerCredential, rejection_note: String) -> Self {
        match &credential {
            DockerCredential::IdentityToken(token) => log::hide_value(token),
            DockerCredential::UsernamePassword(_user, password) => log::hide_value(password),
        }
        Self {
            credential: Some(credential),
            rejection_note,
        }
    }

    /// Returns the `Authorization` header with which to retry after a 401 response, or `None` if
    /// there is nothing to try. For a `Bearer` challenge, this asks the token server for a token,
    /// with `default_scope` if the challenge names no scope.
    pub async fn authorization_for(
        &self,
        response: &Response,
        default_scope: &str,
    ) -> Result<Option<HeaderValue>> {
        let Some(challenge) = find_bearer_challenge(response) else {
            return self.basic_authorization();
        };

        for request in self.token_requests(&challenge, default_scope)? {
            let token_response = http_client::send(request).await?;
            if !LOGIN_REJECTED_STATUSES.contains(&token_response.status()) {
                return read_bearer_authorization(token_response).await;
            }
        }
        Ok(None)
    }

    /// Returns the requests to try on the challenge's token server, in order. The last request is
    /// anonymous, since an expired login must not prevent a pull from a public repository.
    fn token_requests(
        &self,
        challenge: &ChallengeRef<'_>,
        default_scope: &str,
    ) -> Result<Vec<HttpRequest>> {
        let realm = challenge_parameter(challenge, "realm")
            .context("the registry's challenge names no realm")?;
        let realm_url = Url::parse(&realm)?;

        let mut parameters = Vec::new();
        if let Some(service) = challenge_parameter(challenge, "service") {
            parameters.push(("service", service));
        }
        let scope = challenge_parameter(challenge, "scope").unwrap_or_else(|| default_scope.into());
        parameters.push(("scope", scope));
        let url_with_query = Url::parse_with_params(realm_url.as_str(), &parameters)?;
        let anonymous_request = HttpRequest::get(url_with_query);

        let mut requests = Vec::new();
        if let Some(DockerCredential::IdentityToken(token)) = &self.credential {
            // An identity token is an OAuth 2 refresh token.
            let form = form_urlencoded::Serializer::new(String::new())
                .extend_pairs(&parameters)
                .append_pair("grant_type", "refresh_token")
                .append_pair("client_id", program::NAME)
                .append_pair("refresh_token", token)
                .finish();
            let media_type = "application/x-www-form-urlencoded";
            requests.push(HttpRequest::with_body(
                Method::POST,
                realm_url,
                media_type,
                form,
            ));
        } else if let Some(authorization) = self.basic_authorization()? {
            // A user name and password go in a header of the same GET request.
            let mut request = anonymous_request.clone();
            request.authorization = Some(authorization);
            requests.push(request);
        }
        requests.push(anonymous_request);
        Ok(requests)
    }

    /// Returns a `Basic` authorization header, or `None` if the login has no user name and
    /// password.
    fn basic_authorization(&self) -> Result<Option<HeaderValue>> {
        let Some(DockerCredential::UsernamePassword(user, password)) = &self.credential else {
            return Ok(None);
        };
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        Ok(Some(authorization_header("Basic", &encoded)?))
    }
}

/// Returns the first `Bearer` challenge in the response. Headers that cannot be parsed are skipped.
fn find_bearer_challenge(response: &Response) -> Option<ChallengeRef<'_>> {
    for header in response.headers().get_all(WWW_AUTHENTICATE) {
        let Ok(header_text) = header.to_str() else {
            continue;
        };
        for challenge in http_auth::parse_challenges(header_text).unwrap_or_default() {
            if challenge.scheme.eq_ignore_ascii_case("bearer") {
                return Some(challenge);
            }
        }
    }
    None
}

fn challenge_parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    for (key, value) in &challenge.params {
        if key.eq_ignore_ascii_case(name) {
            return Some(value.to_unescaped());
        }
    }
    None
}

/// Reads a token server's response, and returns a `Bearer` header. Returns `None` if the response
/// has no token.
async fn read_bearer_authorization(response: Response) -> Result<Option<HeaderValue>> {
    let body = http_client::read_success_body(response, MAX_TOKEN_RESPONSE_BYTES).await?;
    // `body` is `None` if it is too long. An empty body in its place gives the error below.
    let body = body.unwrap_or_default();
    let fields: Value =
        serde_json::from_slice(&body).context("the registry's token is not valid")?;

    for key in ["token", "access_token"] {
        if let Some(token) = fields[key].as_str() {
            return Ok(Some(authorization_header("Bearer", token)?));
        }
    }
    Ok(None)
}

/// Builds an `Authorization` header, and registers `secret` so that the log hides it.
fn authorization_header(scheme: &str, secret: &str) -> Result<HeaderValue> {
    log::hide_value(secret);
    Ok(HeaderValue::try_from(format!("{scheme} {secret}"))?)
}

/// Reads `config.json` in `$DOCKER_CONFIG`, or else in `~/.docker`.
fn read_docker_config() -> Result<Map<String, Value>> {
    let folder = match std::env::var_os("DOCKER_CONFIG") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => paths::home_dir()?.join(".docker").into(),
    };
    let file = folder.join("config.json");
    let bytes = std::fs::read(&file)
        .with_context(|| format!("no login, since {} cannot be read", file.display()))?;
    serde_json::from_slice(&bytes)
        .with_context(|| format!("no login, since {} is not valid", file.display()))
}

/// Returns the registry's own credential helper, or else the default helper. An empty name means no
/// helper.
fn credential_helper_name<'a>(config: &'a Value, registry_key: &str) -> Option<&'a str> {
    let name = match config["credHelpers"][registry_key].as_str() {
        Some(name) => name,
        None => config["credsStore"].as_str()?,
    };
    if name.is_empty() {
        return None;
    }
    Some(name)
}

/// Looks up a credential in a Docker config. `config` must have only one source of credentials,
/// because the crate `docker_credential` would try several sources in an order of its own.
fn find_credential(
    config: &Value,
    registry_key: &str,
) -> Result<DockerCredential, CredentialRetrievalError> {
    docker_credential::get_credential_from_reader(config.to_string().as_bytes(), registry_key)
}

/// Runs `docker-credential-<helper>`, with a timeout. The error completes a sentence that starts
/// with the helper's name.
fn run_credential_helper(helper: &str, registry_key: &str) -> Result<DockerCredential, String> {
    let config = json!({"credsStore": helper});
    let registry_key = registry_key.to_owned();
    let (sender, receiver) = std::sync::mpsc::channel();
    // `find_credential` runs the helper with no timeout, so it gets a thread that can be abandoned.
    std::thread::spawn(move || sender.send(find_credential(&config, &registry_key)));

    let Ok(result) = receiver.recv_timeout(CREDENTIAL_HELPER_TIMEOUT) else {
        let seconds = CREDENTIAL_HELPER_TIMEOUT.as_secs();
        return Err(format!("gave no answer in {seconds} s"));
    };
    match result {
        Ok(credential) => Ok(credential),
        Err(CredentialRetrievalError::HelperFailure { stdout, stderr, .. }) => {
            let output = log::clean(&format!("{stdout}\n{stderr}"));
            Err(format!("said: {output}"))
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            Err("is not on PATH, or cannot be run".into())
        }
        Err(_) => Err("gave an answer that is not valid".into()),
    }
}
