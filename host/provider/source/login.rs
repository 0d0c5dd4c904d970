//! Answers a registry's challenge, with the credentials that `docker login` has stored if there are any.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, Method, StatusCode};
use reqwest::Response;
use serde_json::{Map, Value, json};
use url::{Url, form_urlencoded};

use super::download::{self, Request};
use crate::{log, paths, program};

const MAX_TOKEN_BYTES: u64 = 1 << 20;
/// Long enough for a user to unlock a keychain.
const HELPER_PATIENCE: Duration = Duration::from_secs(30);
const REFUSALS_OF_LOGIN: [StatusCode; 5] = [
    StatusCode::BAD_REQUEST,
    StatusCode::UNAUTHORIZED,
    StatusCode::FORBIDDEN,
    StatusCode::NOT_FOUND,
    StatusCode::METHOD_NOT_ALLOWED,
];

/// The user's credentials for one registry. Having none is no error, since the registry may be public.
pub struct Login {
    credential: Option<DockerCredential>,
    /// What to tell a user whom the registry has turned away.
    pub description: String,
}

impl Login {
    /// As in Docker, a credential helper wins over a login in the config file itself.
    pub fn look_up(registry: &str) -> Self {
        // Docker stores its own registry's login under this address.
        let key = if registry == "index.docker.io" {
            "https://index.docker.io/v1/"
        } else {
            registry
        };
        let config = match read_docker_config() {
            Ok(config) => Value::Object(config),
            Err(error) => {
                return Self {
                    credential: None,
                    description: format!("{error:#}"),
                };
            }
        };
        let mut reasons = Vec::new();
        let helper = config["credHelpers"][key]
            .as_str()
            .or(config["credsStore"].as_str());
        if let Some(helper) = helper.filter(|helper| !helper.is_empty()) {
            match ask_helper(helper, key) {
                Ok(credential) => {
                    let description = format!(
                        "the login from docker-credential-{helper} was not accepted for this"
                    );
                    return Self::with(credential, description);
                }
                Err(reason) => reasons.push(format!("docker-credential-{helper} {reason}")),
            }
        }
        match credential_by(&json!({"auths": config["auths"]}), key) {
            Ok(credential) => {
                reasons.push("the login in Docker's config was not accepted for this".into());
                return Self::with(credential, reasons.join("; "));
            }
            Err(CredentialRetrievalError::NoCredentialConfigured) => {
                reasons.push("Docker's config has no login for it".into());
            }
            Err(error) => reasons.push(format!(
                "the login in Docker's config is not usable: {error}"
            )),
        }
        Self {
            credential: None,
            description: reasons.join("; "),
        }
    }

    fn with(credential: DockerCredential, description: String) -> Self {
        let (DockerCredential::IdentityToken(secret)
        | DockerCredential::UsernamePassword(_, secret)) = &credential;
        log::hide_value(secret);
        Self {
            credential: Some(credential),
            description,
        }
    }

    /// The `Authorization` to try next. `scope` is asked for if the challenge names none.
    pub async fn answer(&self, response: &Response, scope: &str) -> Result<Option<HeaderValue>> {
        let headers = response
            .headers()
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .filter_map(|header| header.to_str().ok());
        let mut challenges =
            headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default());
        let Some(bearer) =
            challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return self.basic();
        };
        let parameter = |name: &str| {
            bearer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm =
            Url::parse(&parameter("realm").context("the registry's challenge names no realm")?)?;
        let mut fields = Vec::from_iter(parameter("service").map(|service| ("service", service)));
        fields.push(("scope", parameter("scope").unwrap_or(scope.into())));
        let anonymous = Request::get(Url::parse_with_params(realm.as_str(), &fields)?);
        let personal = match &self.credential {
            Some(DockerCredential::IdentityToken(token)) => {
                let mut form = form_urlencoded::Serializer::new(String::new());
                let own = [
                    ("grant_type", "refresh_token"),
                    ("client_id", program::NAME),
                    ("refresh_token", token),
                ];
                let form = form.extend_pairs(&fields).extend_pairs(own).finish();
                Some(Request::with_body(
                    Method::POST,
                    realm,
                    "application/x-www-form-urlencoded",
                    form,
                ))
            }
            _ => self.basic()?.map(|basic| Request {
                authorization: Some(basic),
                ..anonymous.clone()
            }),
        };
        // A login that has expired must not stop a public pull.
        for request in personal.into_iter().chain([anonymous]) {
            let response = download::send(request).await?;
            if !REFUSALS_OF_LOGIN.contains(&response.status()) {
                let body = download::body(response, MAX_TOKEN_BYTES)
                    .await?
                    .unwrap_or_default();
                let grant: Value =
                    serde_json::from_slice(&body).context("the registry's token is not valid")?;
                return grant["token"]
                    .as_str()
                    .or(grant["access_token"].as_str())
                    .map(|token| header("Bearer", token))
                    .transpose();
            }
        }
        Ok(None)
    }

    fn basic(&self) -> Result<Option<HeaderValue>> {
        let Some(DockerCredential::UsernamePassword(user, password)) = &self.credential else {
            return Ok(None);
        };
        header(
            "Basic",
            &BASE64_STANDARD.encode(format!("{user}:{password}")),
        )
        .map(Some)
    }
}

fn read_docker_config() -> Result<Map<String, Value>> {
    let folder = match std::env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => paths::home_dir()?.join(".docker").into(),
    };
    let file = folder.join("config.json");
    let bytes = std::fs::read(&file)
        .with_context(|| format!("no login, since {} cannot be read", file.display()))?;
    serde_json::from_slice(&bytes)
        .with_context(|| format!("no login, since {} is not valid", file.display()))
}

/// `docker_credential` has its own order of sources, so it is given a config with only one.
fn credential_by(config: &Value, key: &str) -> Result<DockerCredential, CredentialRetrievalError> {
    docker_credential::get_credential_from_reader(config.to_string().as_bytes(), key)
}

/// The error completes a sentence that starts with the helper's name.
fn ask_helper(helper: &str, key: &str) -> Result<DockerCredential, String> {
    let config = json!({"credsStore": helper});
    let key = key.to_owned();
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(credential_by(&config, &key)));
    match receiver.recv_timeout(HELPER_PATIENCE) {
        Ok(Ok(credential)) => Ok(credential),
        Ok(Err(CredentialRetrievalError::HelperFailure { stdout, stderr, .. })) => Err(format!(
            "said: {}",
            log::clean(&format!("{stdout}\n{stderr}"))
        )),
        Ok(Err(CredentialRetrievalError::HelperCommunicationError)) => {
            Err("is not on PATH, or cannot be run".into())
        }
        Ok(Err(_)) => Err("gave an answer that is not valid".into()),
        Err(_) => Err(format!("gave no answer in {} s", HELPER_PATIENCE.as_secs())),
    }
}

fn header(scheme: &str, secret: &str) -> Result<HeaderValue> {
    log::hide_value(secret);
    Ok(HeaderValue::try_from(format!("{scheme} {secret}"))?)
}
