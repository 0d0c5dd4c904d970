//! Finds and redacts the values that must never be shown or stored.
//!
//! The `hide_…` functions register secrets from the config and the environment, for the rest of the
//! process's life. `redact` replaces those secrets, and also any text that has the usual form of a
//! secret, such as the password in a URL.

use std::borrow::Cow;
use std::sync::{LazyLock, PoisonError, RwLock};

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

const REDACTED: &str = "[redacted]";
/// The shortest value that is redacted. Hiding the `1` of `USE_TOKEN=1` would garble every line.
const MIN_SECRET_CHARS: usize = 4;
/// The shortest part of a secret that `hide_value_and_parts` registers by itself. The limit keeps
/// harmless parts, such as `Bearer` and `Basic`, readable.
const MIN_PART_BYTES: usize = 8;
/// The shortest user name in an http URL that is taken for a token.
const MIN_HTTP_TOKEN_BYTES: usize = 8;
/// The shortest user name in any other URL that is taken for a token. This limit is higher, because
/// the user of a database or of ssh is usually an ordinary name, such as `postgres`.
const MIN_OTHER_TOKEN_BYTES: usize = 16;

/// A name that contains one of these, anywhere, may hold a secret.
const SECRET_NAME_SUBSTRINGS: [&str; 9] = [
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
/// A name that has one of these as a whole word may hold a secret. As substrings, `PAT` and `AUTH`
/// would also match the harmless `PATH` and `AUTHOR`.
const SECRET_NAME_WORDS: [&str; 12] = [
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
/// Values that are not secret even under a name that may hold a secret, as in `--auth none`.
const HARMLESS_VALUES: [&str; 7] = [
    "true", "false", "none", "null", "basic", "bearer", "disabled",
];

/// The registered secrets, longest first. Redacting a short secret first could leave part of a
/// longer secret that contains it.
static SECRETS: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// Matches `://user:password@`. The group `prefix` is the part before the password.
static PASSWORD_IN_URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?<prefix>://[^\s:/"']*:)[^\s/"']+@"#).expect("the pattern is valid")
});

/// Matches a secret after a label: `--api-key …`, `DB_PASS=…` or `Authorization: Bearer …`. The
/// group `label` is the part before the secret.
static LABELLED_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    let flag = r"--[a-z-]*(?:api-?key|token|password|secret)[= ]";
    let variable = r"\b[A-Z_]*(?:API_?KEY|TOKEN|PASSWORD|SECRET|_PASS|_PAT)=";
    let header = r#"(?i:authorization)["']?: ?["']?(?:[A-Za-z]+ )?"#;
    // An optional quote, and then eight or more characters that do not start like `[redacted]`,
    // `<TOKEN>`, `$TOKEN` or a flag.
    let secret = r#"["']?[^\s"'\[<$-][^\s"']{7,}"#;
    Regex::new(&format!("(?<label>{flag}|{variable}|{header}){secret}"))
        .expect("the pattern is valid")
});

/// Every flag and variable that `LABELLED_SECRET` matches contains one of these.
const LABEL_SUBSTRINGS: [&str; 9] = [
    "key", "KEY", "token", "TOKEN", "password", "PASS", "secret", "SECRET", "_PAT",
];

/// Replaces each registered secret in `text`, and each value that has the form of a secret.
pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = redact_registered_secrets(text);

    // Each regex is compiled on first use, which would take a good part of a `search` command's
    // time. So a cheap substring check comes first.
    if text.contains("://") && text.contains('@') {
        let replacement = format!("${{prefix}}{REDACTED}@");
        let redacted = PASSWORD_IN_URL.replace_all(&text, replacement).into_owned();
        text = Cow::Owned(redacted);
    }
    let has_label = LABEL_SUBSTRINGS.iter().any(|label| text.contains(label));
    if has_label || text.to_ascii_lowercase().contains("authorization") {
        let replacement = format!("${{label}}{REDACTED}");
        let redacted = LABELLED_SECRET.replace_all(&text, replacement).into_owned();
        text = Cow::Owned(redacted);
    }
    text
}

fn redact_registered_secrets(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    let secrets = SECRETS.read().unwrap_or_else(PoisonError::into_inner);
    for secret in secrets.iter() {
        if text.contains(secret) {
            text = Cow::Owned(text.replace(secret, REDACTED));
        }
    }
    text
}

/// Registers a secret, in each form in which a backend may log it. A form that is shorter than
/// `MIN_SECRET_CHARS` is left out.
pub fn hide_value(secret: &str) {
    let secret = secret.trim();
    let quoted_json = Value::from(secret).to_string();
    // Strip the surrounding quotes.
    let json_escaped = &quoted_json[1..quoted_json.len() - 1];
    let ascii_json_escaped = escape_non_ascii(json_escaped);

    let mut forms = vec![secret, json_escaped, ascii_json_escaped.as_str()];
    // Stderr is logged line by line, so each line of the secret is hidden by itself too.
    forms.extend(secret.lines().map(str::trim));

    let mut secrets = SECRETS.write().unwrap_or_else(PoisonError::into_inner);
    for form in forms {
        if form.chars().count() >= MIN_SECRET_CHARS {
            secrets.push(form.to_owned());
        }
    }
    // Longest first, and then alphabetically, so that `dedup` finds duplicates side by side.
    secrets.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    secrets.dedup();
}

/// Escapes each character outside ASCII as `\uXXXX`, as Python's `json` module does.
fn escape_non_ascii(text: &str) -> String {
    let mut escaped = String::new();
    for code_unit in text.encode_utf16() {
        match u8::try_from(code_unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(char::from(byte)),
            _ => escaped += &format!("\\u{code_unit:04x}"),
        }
    }
    escaped
}

/// Registers a secret and its parts, because a server may log only a part: the token from
/// `Bearer <token>`, or one cookie from a list of cookies.
pub fn hide_value_and_parts(secret: &str) {
    hide_value(secret);
    // The last word is the token in `Bearer <token>`, so `MIN_PART_BYTES` does not apply to it.
    if let Some(last_word) = secret.split_whitespace().last() {
        hide_value(last_word);
    }
    for part in secret.split([' ', ';', ',', '=', '"']) {
        if part.len() >= MIN_PART_BYTES {
            hide_value(part);
        }
    }
}

/// Registers the secrets in environment variables or settings, given as names and values.
pub fn hide_secrets_in_variables(
    variables: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
) {
    for (name, value) in variables {
        for secret in secrets_in_variable(name.as_ref(), value.as_ref()) {
            hide_value_and_parts(&secret);
        }
    }
}

/// Registers the secrets on a command line.
pub fn hide_secrets_in_arguments(arguments: &[String]) {
    for secret in secrets_in_arguments(arguments) {
        hide_value_and_parts(&secret);
    }
}

/// Returns whether a variable, flag or key of this name may hold a secret. In doubt, it says yes.
pub fn may_hold_secret(name: &str) -> bool {
    let upper_case_name = name.to_ascii_uppercase();
    let has_secret_substring = SECRET_NAME_SUBSTRINGS
        .iter()
        .any(|substring| upper_case_name.contains(substring));
    if has_secret_substring {
        return true;
    }
    split_into_upper_case_words(name)
        .iter()
        .any(|word| SECRET_NAME_WORDS.contains(&word.as_str()))
}

/// Splits a name such as `DB_PASS`, `--db-pass` or `dbPass` into `DB` and `PASS`.
fn split_into_upper_case_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        if character.is_ascii_alphabetic() {
            spaced.push(character.to_ascii_uppercase());
        } else {
            spaced.push(' ');
        }
        follows_lower_case = character.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(String::from).collect()
}

/// Returns the secrets inside `value`. Also returns `value` itself if `name` suggests a secret,
/// unless the value is one of the `HARMLESS_VALUES`.
fn secrets_in_variable(name: &str, value: &str) -> Vec<String> {
    let mut secrets = secrets_in_text(value);
    if value.starts_with('{')
        && let Ok(json) = serde_json::from_str(value)
    {
        secrets.extend(secrets_in_json(name, &json));
    }
    if may_hold_secret(name) && !is_harmless_value(value) {
        secrets.push(value.to_owned());
    }
    secrets
}

fn is_harmless_value(value: &str) -> bool {
    let lower_case_value = value.trim().to_lowercase();
    HARMLESS_VALUES.contains(&lower_case_value.as_str())
}

/// Returns the secrets in a JSON value, at any depth. `key` is the name under which `value` stands.
fn secrets_in_json(key: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) => secrets_in_variable(key, text),
        Value::Array(items) => items
            .iter()
            .flat_map(|item| secrets_in_json(key, item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(field_key, field_value)| secrets_in_json(field_key, field_value))
            .collect(),
        _ => Vec::new(),
    }
}

fn secrets_in_arguments(arguments: &[String]) -> Vec<String> {
    let mut secrets = Vec::new();
    // The previous argument if it was a flag without a value, and otherwise empty.
    let mut previous_flag = "";
    for argument in arguments {
        secrets.extend(secrets_in_argument(previous_flag, argument));

        // An argument may be a command line itself, such as the script after `sh -c`.
        if let Some(words) = shlex::split(argument)
            && words.len() > 1
        {
            secrets.extend(secrets_in_arguments(&words));
        }

        let is_flag_without_value = argument.starts_with('-') && !argument.contains('=');
        previous_flag = if is_flag_without_value { argument } else { "" };
    }
    secrets
}

/// Returns the secrets in one argument, which may be the value of `previous_flag`.
fn secrets_in_argument(previous_flag: &str, argument: &str) -> Vec<String> {
    let is_flag = argument.starts_with('-');
    // Take the value of a flag such as `--token` whole. Splitting it at `=`, as below, would break
    // a secret in Base64.
    if !is_flag && may_hold_secret(previous_flag) {
        return secrets_in_variable(previous_flag, argument);
    }

    let (name, value) = match split_assignment(argument) {
        Some(name_and_value) => name_and_value,
        // A flag without `=` holds no value. Its value, if any, is the next argument.
        None if is_flag => return Vec::new(),
        None => (previous_flag, argument),
    };

    // The value of any HTTP header counts as a secret.
    if name == "--header" || name == "-H" {
        return match value.split_once(':') {
            Some((_header_name, header_value)) => vec![header_value.to_owned()],
            None => Vec::new(),
        };
    }
    secrets_in_variable(name, value)
}

/// Splits `--flag=value` or `NAME=value` into the name and the value. Returns `None` if the text
/// before the `=` is not a name, as in a URL with a query.
fn split_assignment(argument: &str) -> Option<(&str, &str)> {
    let (name, value) = argument.split_once('=')?;
    if name.contains([' ', ':', '/']) {
        return None;
    }
    Some((name, value))
}

/// Returns the credentials in URLs, and the secret values in queries and in connection strings such
/// as `host=db;password=x`. Each is returned both as written and percent-decoded.
fn secrets_in_text(text: &str) -> Vec<String> {
    let mut encoded_secrets = Vec::new();
    for word in text.split_whitespace() {
        encoded_secrets.extend(credentials_in_urls(word));
        if let Some(password) = password_in_go_mysql_address(word) {
            encoded_secrets.push(password);
        }
    }
    for pair in text.split(['?', '&', ';', ' ']) {
        if let Some((name, value)) = pair.split_once('=')
            && may_hold_secret(name)
            && !is_harmless_value(value)
        {
            encoded_secrets.push(value);
        }
    }

    let mut secrets = Vec::new();
    for encoded in encoded_secrets {
        let decoded = percent_decode_str(encoded).decode_utf8_lossy();
        secrets.push(encoded.to_owned());
        secrets.push(decoded.into_owned());
    }
    secrets
}

/// Returns the password or token of each URL in `word`.
fn credentials_in_urls(word: &str) -> Vec<&str> {
    let has_http_url = word.contains("http");
    let min_token_bytes = if has_http_url {
        MIN_HTTP_TOKEN_BYTES
    } else {
        MIN_OTHER_TOKEN_BYTES
    };
    // The first piece comes before any `://`, so it is not the rest of a URL.
    word.split("://")
        .skip(1)
        .filter_map(|after_scheme| credential_in_url(after_scheme, min_token_bytes))
        .collect()
}

/// Returns the password of a URL, given the text after its `://`. If the URL has only a user name,
/// returns that name if it is long enough to be a token.
fn credential_in_url(after_scheme: &str, min_token_bytes: usize) -> Option<&str> {
    let authority = after_scheme.split('/').next().unwrap_or_default();
    if let Some((login, _host)) = authority.rsplit_once('@') {
        return match login.split_once(':') {
            Some((_user, password)) => Some(password),
            None if login.len() >= min_token_bytes => Some(login),
            None => None,
        };
    }

    // There is no `@` before the first slash, but that slash may be inside a password, as in
    // `user:pass/word@host`. Assume so, unless the colon belongs to an IPv6 address or a port.
    let (user, after_colon) = authority.split_once(':')?;
    let is_ipv6_address = user.starts_with('[');
    let is_port = after_colon.bytes().all(|byte| byte.is_ascii_digit());
    if is_ipv6_address || is_port {
        return None;
    }
    let (login, _host) = after_scheme.rsplit_once('@')?;
    let (_user, password) = login.split_once(':')?;
    Some(password)
}

/// Returns the password in Go's form of a MySQL address, which has no scheme:
/// `user:password@tcp(host:port)/database`, or the same with `@unix(`.
fn password_in_go_mysql_address(word: &str) -> Option<&str> {
    let (login, _address) = word
        .split_once("@tcp(")
        .or_else(|| word.split_once("@unix("))?;
    let (_user, password) = login.split_once(':')?;
    Some(password)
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

    /// Checks that the command `line` has exactly the `expected` secrets.
    #[track_caller]
    fn check_arguments(line: &str, expected: &[&str]) {
        let mut secrets = secrets_in_arguments(&shlex::split(line).unwrap());
        secrets.dedup();
        let trimmed: Vec<&str> = secrets.iter().map(|secret| secret.trim()).collect();
        assert_eq!(trimmed, expected);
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
        check_arguments("https://example.test/mcp?auth=None", &[]);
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
    fn a_secret_is_redacted_however_json_escapes_it() {
        hide_value("caf\u{e9}\"quince");
        assert_eq!(
            redact(r#"["caf\u00e9\"quince", "café\"quince"]"#),
            r#"["[redacted]", "[redacted]"]"#
        );
    }

    #[test]
    fn an_unregistered_secret_is_recognised_by_its_form() {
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
                "AUTHORIZATION: Bearer unheard-of",
                "AUTHORIZATION: Bearer [redacted]",
            ),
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
