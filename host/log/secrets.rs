//! The values that must never be shown or stored. Most are learnt from the config and the environment.
//! A few are known by their form, wherever they come from.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use regex::Regex;
use serde_json::Value;

const REDACTED: &str = "[redacted]";
/// The shortest value that is redacted. Hiding the `1` of `USE_TOKEN=1` would garble every line.
const MIN_CHARS: usize = 4;
/// The shortest part of a secret that is redacted by itself. `Bearer` and `Basic` are shorter.
const MIN_PART_CHARS: usize = 8;

/// A name that contains one of these may hold a secret.
const SECRET_TEXTS: [&str; 9] = [
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "COOKIE",
    "AUTHORIZATION",
];
/// These count only as a whole word of a name, since `PATH` and `AUTHOR` are harmless.
const SECRET_WORDS: [&str; 12] = [
    "PASS",
    "PGPASS",
    "DBPASS",
    "PW",
    "PWD",
    "PAT",
    "AUTH",
    "BEARER",
    "JWT",
    "CREDS",
    "SIG",
    "SIGNATURE",
];
/// Settings that a secret-looking name often has.
const HARMLESS_VALUES: [&str; 7] = [
    "true", "false", "none", "null", "basic", "bearer", "disabled",
];

/// Longest first, so that no secret is half hidden by another that it contains.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// In each of these, the first group stays and the rest of the match is a secret.
static PASSWORD_IN_URL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(://[^\s:/"']*:)[^\s/"']+(?<end>@)"#));
static LABELLED_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let flag = r"--[a-z-]*(?:api-?key|token|password|secret)[= ]";
    let variable = r"\b[A-Z_]*(?:API_?KEY|TOKEN|PASSWORD|SECRET|_PASS|_PAT)=";
    let header = r#"(?i:authorization)["']?: ?["']?(?:[A-Za-z]+ )?"#;
    pattern(&format!(
        r#"({flag}|{variable}|{header})["']?[^\s"'\[<$-][^\s"']{{7,}}"#
    ))
});

fn pattern(regex: &str) -> Regex {
    Regex::new(regex).expect("the patterns are ours")
}

/// Whether a variable, flag or key of this name may hold a secret. This errs towards yes.
pub fn may_hold_secret(name: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    SECRET_TEXTS.iter().any(|text| upper.contains(text))
        || words_of(name)
            .iter()
            .any(|word| SECRET_WORDS.contains(&word.as_str()))
}

/// The words of `DB_PASS`, `--db-pass` or `dbPass`, in capitals.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        follows_lower_case = character.is_ascii_lowercase();
        spaced.push(if character.is_ascii_alphabetic() {
            character.to_ascii_uppercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// From now on, redacts whatever is secret in these variables or settings.
pub fn hide_secrets(variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) {
    for (name, value) in variables {
        for secret in secrets_in_variable(name.as_ref(), value.as_ref()) {
            hide_with_parts(&secret);
        }
    }
}

/// From now on, redacts whatever is secret on this command line.
pub fn hide_secrets_in_arguments(arguments: &[String]) {
    for secret in secrets_in_arguments(arguments) {
        hide_with_parts(&secret);
    }
}

fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let mut secrets = secrets_in_text(value);
    if value.starts_with('{')
        && let Ok(json) = serde_json::from_str(value)
    {
        secrets.extend(secrets_in_json("", &json));
    }
    if may_hold_secret(name) && !HARMLESS_VALUES.contains(&value.trim().to_lowercase().as_str()) {
        secrets.push(value.into());
    }
    secrets
}

fn secrets_in_arguments(arguments: &[String]) -> Vec<String> {
    let mut secrets = Vec::new();
    let mut flag = "";
    for argument in arguments {
        let (name, value) = match argument.split_once('=') {
            Some((name, value)) if !name.contains([' ', ':', '/']) => (name, value),
            _ if argument.starts_with('-') => ("", ""),
            _ => (flag, argument.as_str()),
        };
        // A value such as Base64 may have a `=` of its own.
        if may_hold_secret(flag) && !argument.starts_with('-') {
            secrets.extend(secrets_in_variable(flag, argument));
        } else if matches!(name, "--header" | "-H") {
            secrets.extend(
                value
                    .split_once(':')
                    .map(|(_, header_value)| header_value.to_owned()),
            );
        } else {
            secrets.extend(secrets_in_variable(name, value));
        }
        // Such as the script after `sh -c`.
        if let Some(words) = shlex::split(argument).filter(|words| words.len() > 1) {
            secrets.extend(secrets_in_arguments(&words));
        }
        flag = if argument.starts_with('-') && !argument.contains('=') {
            argument
        } else {
            ""
        };
    }
    secrets
}

/// The logins in URLs, and the secret parts of queries and of connection strings such as `host=db;password=x`.
fn secrets_in_text(text: &str) -> Vec<String> {
    let mut written = Vec::new();
    for word in text.split_whitespace() {
        written.extend(logins_in_urls(word));
    }
    for pair in text.split(['?', '&', ';', ' ']) {
        if let Some((name, value)) = pair.split_once('=')
            && may_hold_secret(name)
            && !HARMLESS_VALUES.contains(&value)
        {
            written.push(value);
        }
    }
    let mut secrets = Vec::new();
    for secret in written {
        secrets.push(secret.to_owned());
        secrets.push(
            percent_encoding::percent_decode_str(secret)
                .decode_utf8_lossy()
                .into_owned(),
        );
    }
    secrets
}

/// The password of each URL in the word, or else the token that stands in place of its user.
fn logins_in_urls(word: &str) -> Vec<&str> {
    let mut secrets = Vec::new();
    for after_scheme in word.split("://").skip(1) {
        let before_path = after_scheme.split('/').next().unwrap_or_default();
        if let Some((login, _)) = before_path.rsplit_once('@') {
            match login.split_once(':') {
                Some((_, password)) => secrets.push(password),
                // A database's or ssh's user is a name, such as `postgres`.
                None if word.contains("http") && login.len() >= MIN_PART_CHARS => {
                    secrets.push(login)
                }
                None if login.len() >= 2 * MIN_PART_CHARS => secrets.push(login),
                None => {}
            }
        } else if let Some((user, start)) = before_path.split_once(':')
            && !user.starts_with('[')
            && !start.bytes().all(|byte| byte.is_ascii_digit())
            && let Some((login, _)) = after_scheme.rsplit_once('@')
        {
            // What follows the colon is no port, so it is a password with a slash in it.
            secrets.push(&login[user.len() + 1..]);
        }
    }
    // Go's form for MySQL has no scheme.
    if let Some((login, _)) = word.split_once("@tcp(").or(word.split_once("@unix(")) {
        secrets.extend(login.split_once(':').map(|(_, password)| password));
    }
    secrets
}

fn secrets_in_json(name: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => secrets_in_variable(name, text),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| secrets_in_json(name, item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, value)| secrets_in_json(name, value))
            .collect(),
        _ => Vec::new(),
    }
}

/// As Python's `json` writes it.
fn with_ascii_escapes(text: &str) -> String {
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}

/// Like `hide`. A server may also quote a token without its scheme, or one cookie of several.
pub fn hide_with_parts(secret: &str) {
    hide(secret);
    secret.split_whitespace().last().into_iter().for_each(hide);
    for part in secret.split([' ', ';', ',', '=', '"']) {
        if part.len() >= MIN_PART_CHARS {
            hide(part);
        }
    }
}

/// From now on, redacts this value.
pub fn hide(secret: &str) {
    let (mut secrets, secret) = (
        SECRETS.write().unwrap_or_else(PoisonError::into_inner),
        secret.trim(),
    );
    // A backend may log a secret escaped as JSON, or on stderr, which arrives line by line.
    let json = Value::from(secret).to_string();
    let json = &json[1..json.len() - 1];
    let ascii_json = with_ascii_escapes(json);
    let forms = [secret, json, &ascii_json]
        .into_iter()
        .chain(secret.lines().map(str::trim));
    secrets.extend(
        forms
            .filter(|form| form.chars().count() >= MIN_CHARS)
            .map(str::to_owned),
    );
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.dedup();
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    for secret in SECRETS
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .iter()
    {
        if text.contains(secret) {
            text = text.replace(secret, REDACTED).into();
        }
    }
    // Compiling a regex takes a good part of a search's time, so each is tried only where it may match.
    if text.contains("://") && text.contains('@') {
        text = PASSWORD_IN_URL
            .replace_all(&text, format!("${{1}}{REDACTED}$end"))
            .into_owned()
            .into();
    }
    let labels = [
        "key",
        "KEY",
        "token",
        "TOKEN",
        "password",
        "PASS",
        "secret",
        "SECRET",
        "_PAT",
        "uthorization",
    ];
    if labels.iter().any(|label| text.contains(label)) {
        text = LABELLED_SECRET
            .replace_all(&text, format!("${{1}}{REDACTED}"))
            .into_owned()
            .into();
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_their_words() {
        for name in [
            "DB_PASS",
            "GITHUB_PAT",
            "AUTH_HEADER",
            "MYSQL_PWD",
            "--api-key",
            "dbPass",
            "X-Auth",
            "PGPASSWORD",
        ] {
            assert!(may_hold_secret(name), "{name}");
        }
        for name in [
            "PATH",
            "GIT_AUTHOR_NAME",
            "BYPASS_CACHE",
            "PATTERN",
            "--port",
            "DESIGN",
        ] {
            assert!(!may_hold_secret(name), "{name}");
        }
    }

    #[track_caller]
    fn check_arguments(line: &str, expected: &[&str]) {
        let mut secrets = secrets_in_arguments(&shlex::split(line).unwrap());
        secrets.dedup();
        assert_eq!(
            Vec::from_iter(secrets.iter().map(|secret| secret.trim())),
            expected
        );
    }

    #[test]
    fn secrets_are_found_on_a_command_line() {
        check_arguments("serve --port 8080 --api-key abc= --quiet file", &["abc="]);
        check_arguments("--db-pass=hunter2 --no-auth --verbose", &["hunter2"]);
        check_arguments("run -e DB_PASS=hunter2 -e MODE=fast", &["hunter2"]);
        check_arguments("--header 'X-Team: a b' -H X-Id:c", &["a b", "c"]);
        check_arguments("-c 'exec server --token hunter2'", &["hunter2"]);
        check_arguments("--db postgres://app:p%40ss@db/x", &["p%40ss", "p@ss"]);
        check_arguments(
            "https://example.test/mcp?team=a&api_key=hunter2",
            &["hunter2"],
        );
        check_arguments("https://t0ken-t0ken@example.test/a", &["t0ken-t0ken"]);
        check_arguments("'app:hunter2@tcp(db:3306)/x'", &["hunter2"]);
        check_arguments("'postgres://app:hun/ter#2@db/x'", &["hun/ter#2"]);
        check_arguments(
            r#"--config '{"port":"8080","db":{"apiKey":"hunter2"}}'"#,
            &["hunter2"],
        );
        check_arguments(
            "--auth none ssh://git@example.test/a postgres://postgres@db http://db:80/a@b",
            &[],
        );
    }

    #[test]
    fn a_secret_is_known_however_json_escapes_it() {
        hide("caf\u{e9}\"quince");
        assert_eq!(
            redact(r#"["caf\u00e9\"quince", "café\"quince"]"#),
            r#"["[redacted]", "[redacted]"]"#
        );
    }

    #[test]
    fn a_secret_that_we_were_never_told_is_known_by_its_form() {
        let cases = [
            (
                "cannot reach redis://:p@ss@cache:6379/0",
                "cannot reach redis://:[redacted]@cache:6379/0",
            ),
            (
                "ran: x --api-key unheard-of -v",
                "ran: x --api-key [redacted] -v",
            ),
            ("with DB_PASS=unheard-of.", "with DB_PASS=[redacted]"),
            (
                "{'Authorization': 'Bearer unheard-of'}",
                "{'Authorization': 'Bearer [redacted]'}",
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(redact(text), expected);
        }
        for harmless in [
            "http://localhost:6333/a@b",
            "pass --token <TOKEN_VALUE>",
            "--token is missing",
        ] {
            assert_eq!(redact(harmless), harmless);
        }
    }
}
