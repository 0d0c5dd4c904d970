//! The values that must never be shown or stored.

use std::borrow::Cow;
use std::sync::{PoisonError, RwLock};

/// The shortest value that is redacted. Hiding the `1` of `USE_TOKEN=1` would garble every line.
const MIN_CHARS: usize = 4;

/// Longest first, so that no secret is half hidden by another that it contains.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Whether the variable may hold a secret. This errs towards yes.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word))
}

/// From now on, redacts the value of each of these variables that is named like a secret.
pub fn hide_secrets(variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
    for (name, value) in variables {
        if is_secret_name(name.as_ref()) && value.as_ref().trim().to_lowercase().parse::<bool>().is_err() {
            hide(value.as_ref());
        }
    }
}

/// From now on, redacts this value.
pub fn hide(secret: &str) {
    let (mut secrets, secret) = (SECRETS.write().unwrap_or_else(PoisonError::into_inner), secret.trim());
    // A backend may log a secret escaped as JSON, or on stderr, which arrives line by line.
    let json = serde_json::Value::from(secret).to_string();
    let forms = [secret, &json[1..json.len() - 1]].into_iter().chain(secret.lines().map(str::trim));
    secrets.extend(forms.filter(|form| form.chars().count() >= MIN_CHARS).map(str::to_owned));
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.dedup();
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    secrets.iter().fold(Cow::Borrowed(text), |text, secret| {
        if text.contains(secret) { text.replace(secret, "[redacted]").into() } else { text }
    })
}
