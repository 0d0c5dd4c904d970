//! Translates paths for a server that sees our folders under other names.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::paths;

/// Matches an absolute path in prose, such as the `/app/a.py` of `(see /app/a.py.)`.
///
/// - `before` is the start of the text, white space, an opening bracket or Markdown's markup. It is
///   never a quote mark.
/// - `path` runs up to white space or punctuation, and does not end with a full stop.
static PATH_IN_PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?P<before>^|[\s(\[`*])(?P<path>/[^\s:,;()\[\]`*"']*[^\s:,;()\[\]`*"'.])"#)
        .expect("the regex is a constant")
});

/// An entry's `pathMap`. Where several of its folders contain a path, the deepest one applies.
#[derive(Clone, Default)]
pub struct PathMap(Vec<Mapping>);

#[derive(Clone)]
struct Mapping {
    local: Utf8PathBuf,
    on_server: Utf8PathBuf,
}

impl PathMap {
    pub(super) fn parse(config_map: &BTreeMap<String, String>) -> Self {
        let mut mappings = Vec::new();
        for (local, on_server) in config_map {
            mappings.push(Mapping {
                local: paths::resolve_symlinks(&paths::expand_tilde(local)),
                on_server: on_server.into(),
            });
        }
        Self(mappings)
    }

    /// Returns the server's name for a local path. A path outside the map stays as it is.
    pub fn to_server(&self, path: &str) -> String {
        let local_to_server = self.0.iter().map(|it| (&it.local, &it.on_server));
        replace_prefix(path, local_to_server).unwrap_or(path.into())
    }

    /// Returns the local name for the server's path or `file:` URL. A path outside the map stays as
    /// it is.
    pub fn to_local(&self, path: &str) -> String {
        let path_in_url = path_in_file_url(path);
        let server_path = path_in_url.as_deref().unwrap_or(path);
        let server_to_local = self.0.iter().map(|it| (&it.on_server, &it.local));
        replace_prefix(server_path, server_to_local).unwrap_or(path.into())
    }

    /// Translates each string in `json` that is nothing but a path.
    pub fn json_to_server(&self, json: &mut Value) {
        replace_strings(json, &|text| self.to_server(text));
    }

    /// Translates each server path in `json`, but only if the local path exists. Other strings,
    /// such as the route `/app/users`, can look like paths too.
    pub fn json_to_local(&self, json: &mut Value) {
        replace_strings(json, &|text| {
            let local = self.to_local(text);
            let is_translated = local != text;
            if is_translated && Utf8Path::new(&local).exists() {
                local
            } else {
                text.into()
            }
        });
    }

    /// Translates the paths in a reply, which is either JSON or prose.
    ///
    /// Prose may quote code, such as `run("/app/a.py")` or `WORKDIR /app`, which must not change.
    /// So a path in prose is left alone if it follows a quote mark, or names no local file.
    pub fn text_to_local<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return text.into();
        }
        if let Ok(json) = serde_json::from_str::<Value>(text)
            && (json.is_object() || json.is_array())
        {
            let mut translated = json.clone();
            self.json_to_local(&mut translated);
            // If no path changed, return the original text, which has the server's formatting.
            if translated == json {
                return text.into();
            }
            return translated.to_string().into();
        }
        PATH_IN_PROSE.replace_all(text, |captures: &Captures| {
            let local = self.to_local(&captures["path"]);
            if Utf8Path::new(&local).is_file() {
                format!("{}{local}", &captures["before"])
            } else {
                captures[0].into()
            }
        })
    }
}

fn path_in_file_url(text: &str) -> Option<String> {
    if !text.starts_with("file:") {
        return None;
    }
    let path = url::Url::parse(text).ok()?.to_file_path().ok()?;
    path.into_os_string().into_string().ok()
}

/// Finds the `(from, to)` pair with the longest `from` that is a prefix of `path`, and replaces
/// that prefix with `to`. Returns None if no `from` is a prefix of `path`.
fn replace_prefix<'a>(
    path: &str,
    prefixes: impl Iterator<Item = (&'a Utf8PathBuf, &'a Utf8PathBuf)>,
) -> Option<String> {
    let mut matches = Vec::new();
    for (from, to) in prefixes {
        if let Ok(rest) = Utf8Path::new(path).strip_prefix(from) {
            matches.push((to, rest));
        }
    }
    // The longest prefix leaves the shortest rest.
    let (to, rest) = matches
        .into_iter()
        .min_by_key(|(_, rest)| rest.as_str().len())?;
    // Joining an empty path would add a slash.
    if rest == "" {
        return Some(to.to_string());
    }
    Some(to.join(rest).into())
}

/// Applies `replace` to every object key in `json`, and to every string that is a single line. A
/// string of several lines is not taken for a path, even if it starts like one.
fn replace_strings(json: &mut Value, replace: &dyn Fn(&str) -> String) {
    match json {
        Value::String(text) if !text.contains('\n') => *text = replace(text),
        Value::Array(items) => {
            for item in items {
                replace_strings(item, replace);
            }
        }
        Value::Object(fields) => {
            for (key, mut field) in std::mem::take(fields) {
                replace_strings(&mut field, replace);
                fields.insert(replace(&key), field);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    fn mapping(local: &str, on_server: &str) -> Mapping {
        Mapping {
            local: local.into(),
            on_server: on_server.into(),
        }
    }

    #[test]
    fn the_longest_prefix_of_whole_names_wins_in_both_directions() {
        let map = PathMap(vec![
            mapping("/home/code", "/srv"),
            mapping("/home/code/big", "/mnt/big"),
        ]);
        for (ours, theirs) in [
            ("/home/code", "/srv"),
            ("/home/code/a/b", "/srv/a/b"),
            ("/home/code/big/x", "/mnt/big/x"),
            ("a/b", "a/b"),
        ] {
            assert_eq!(
                (map.to_server(ours), map.to_local(theirs)),
                (theirs.into(), ours.into())
            );
        }
        assert_eq!(
            (map.to_server("/home/codex"), map.to_local("/srv2/a")),
            ("/home/codex".into(), "/srv2/a".into())
        );
        assert_eq!(map.to_local("file:///srv/a%20b"), "/home/code/a b");
    }

    #[test]
    fn prose_keeps_what_may_be_quoted_code() {
        let scratch = Scratch::new();
        scratch.write("a.py", "");
        let dir = &scratch.dir;
        let map = PathMap(vec![mapping(dir.as_str(), "/app")]);
        let code = r#"WORKDIR /app; get /app/users; run("/app/a.py"); x/app/a.py"#;
        assert_eq!(map.text_to_local(code), code);
        assert_eq!(
            map.text_to_local("/app/a.py:3 (see /app/a.py.)"),
            format!("{dir}/a.py:3 (see {dir}/a.py.)")
        );
        let json = r#"{"file": "/app/a.py", "/app/a.py": "cd /app/a.py", "route": "/app/users"}"#;
        let local =
            format!(r#"{{"file":"{dir}/a.py","{dir}/a.py":"cd /app/a.py","route":"/app/users"}}"#);
        assert_eq!(map.text_to_local(json), local);
    }
}
