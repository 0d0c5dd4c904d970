//! Answers a registry's challenge, with the credentials that `docker login` has stored if there are any.

use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use docker_credential::{CredentialRetrievalError, DockerCredential};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::download::{self, Request};
use crate::{log, program};

const MAX_TOKEN_BYTES: u64 = 1 << 20;
/// Long enough for a user to unlock a keychain.
const HELPER_PATIENCE: Duration = Duration::from_secs(30);

/// The user's credentials for one registry, or why there are none. Having none is no error, since the registry may be public.
pub struct Login(Result<DockerCredential, String>);

impl Login {
    pub fn look_up(registry: &str) -> Self {
        // Docker stores its own registry's login under this address.
        let key = if registry == "index.docker.io" { "https://index.docker.io/v1/" } else { registry };
        let (key, (sender, receiver)) = (key.to_owned(), std::sync::mpsc::channel());
        std::thread::spawn(move || sender.send(docker_credential::get_credential(&key)));
        let Ok(found) = receiver.recv_timeout(HELPER_PATIENCE) else {
            return Self(Err(format!("Docker's credential helper gave no answer in {} s", HELPER_PATIENCE.as_secs())));
        };
        let found = found.map_err(|error| match error {
            CredentialRetrievalError::HelperFailure { helper, stdout, stderr } => {
                format!("{helper} said: {}", log::clean(&format!("{stdout}\n{stderr}")))
            }
            CredentialRetrievalError::HelperCommunicationError => {
                "the credential helper that Docker's config names cannot be run".into()
            }
            CredentialRetrievalError::NoCredentialConfigured => "Docker's config has no login for it".into(),
            CredentialRetrievalError::ConfigNotFound | CredentialRetrievalError::ConfigReadError => {
                "Docker's config.json is missing or not valid".into()
            }
            other => format!("the stored login is not usable: {other}"),
        });
        if let Ok(DockerCredential::IdentityToken(secret) | DockerCredential::UsernamePassword(_, secret)) = &found {
            log::hide(secret);
        }
        Self(found)
    }

    /// What to tell a user whom the registry has turned away.
    pub fn describe(&self) -> &str {
        self.0.as_ref().map_or_else(String::as_str, |_| "the stored login was not accepted for this")
    }

    /// The `Authorization` to try next. `scope` is asked for if the challenge names none.
    pub async fn answer(&self, response: &Response, scope: &str) -> Result<Option<HeaderValue>> {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let mut challenges = headers.flat_map(|header| http_auth::parse_challenges(header).unwrap_or_default());
        let Some(bearer) = challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return self.basic();
        };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let realm = Url::parse(&parameter("realm").context("the registry's challenge names no realm")?)?;
        let mut fields = Vec::from_iter(parameter("service").map(|service| ("service", service)));
        fields.push(("scope", parameter("scope").unwrap_or(scope.into())));
        let anonymous = Request::get(Url::parse_with_params(realm.as_str(), &fields)?);
        let personal = match &self.0 {
            Ok(DockerCredential::IdentityToken(token)) => {
                let mut form = form_urlencoded::Serializer::new(String::new());
                let own = [("grant_type", "refresh_token"), ("client_id", program::NAME), ("refresh_token", token)];
                let form = form.extend_pairs(&fields).extend_pairs(own).finish();
                Some(Request::with_body(Method::POST, realm, "application/x-www-form-urlencoded", form))
            }
            _ => self.basic()?.map(|basic| Request { authorization: Some(basic), ..anonymous.clone() }),
        };
        // A login that has expired must not stop a public pull.
        for request in personal.into_iter().chain([anonymous]) {
            let response = download::send(request).await?;
            if !response.status().is_client_error() {
                let body = download::body(response, MAX_TOKEN_BYTES).await?.unwrap_or_default();
                let grant: Value = serde_json::from_slice(&body).context("the registry's token is not valid")?;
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
        let Ok(DockerCredential::UsernamePassword(user, password)) = &self.0 else { return Ok(None) };
        header("Basic", &BASE64_STANDARD.encode(format!("{user}:{password}"))).map(Some)
    }
}

fn header(scheme: &str, secret: &str) -> Result<HeaderValue> {
    log::hide(secret);
    Ok(HeaderValue::try_from(format!("{scheme} {secret}"))?)
}
