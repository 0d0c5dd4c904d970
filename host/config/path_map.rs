//! Translates paths for a server that sees our folders under other names.

use std::borrow::Cow;
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use regex::{Captures, Regex};
use serde_json::Value;

use super::ProviderEntry;
use crate::paths;

/// Pairs of our folder and the server's. The longest prefix wins.
#[derive(Clone, Default)]
pub struct PathMap(Vec<(Utf8PathBuf, Utf8PathBuf)>);

impl ProviderEntry {
    pub fn path_map(&self) -> PathMap {
        let pair =
            |(ours, theirs): (&String, &String)| (paths::real(&paths::expand(ours)), theirs.into());
        PathMap(self.path_map.iter().map(pair).collect())
    }

    /// `pathMap` as it is written. None if there is none.
    pub fn written_path_map(&self) -> Option<Value> {
        (!self.path_map.is_empty()).then(|| serde_json::json!(self.path_map))
    }
}

impl PathMap {
    /// A path outside the map stays as it is.
    pub fn to_server(&self, path: &str) -> String {
        translate(path, self.0.iter().map(|(ours, theirs)| (ours, theirs))).unwrap_or(path.into())
    }

    /// Also takes a `file:` URL.
    pub fn to_local(&self, path: &str) -> String {
        let from_url = path
            .starts_with("file:")
            .then(|| url::Url::parse(path).ok()?.to_file_path().ok())
            .flatten();
        let plain = from_url
            .as_ref()
            .and_then(|path| path.to_str())
            .unwrap_or(path);
        translate(plain, self.0.iter().map(|(ours, theirs)| (theirs, ours))).unwrap_or(path.into())
    }

    /// Translates each string that is nothing but a path.
    pub fn json_to_server(&self, json: &mut Value) {
        each_line_string(json, &|text| self.to_server(text));
    }

    /// A string such as the route `/app/users` may only look like a path, so the result must exist here.
    pub fn json_to_local(&self, json: &mut Value) {
        each_line_string(json, &|text| {
            Some(self.to_local(text))
                .filter(|local| local != text && Utf8Path::new(local).exists())
                .unwrap_or(text.into())
        });
    }

    /// A reply may quote code, which must stay as it is. So in prose, a path is translated only if it stands
    /// outside quotes, and then names a file that we have.
    pub fn text_to_local<'a>(&self, text: &'a str) -> Cow<'a, str> {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(^|[\s(\[`*])(/[^\s:,;()\[\]`*"']*[^\s:,;()\[\]`*"'.])"#)
                .expect("it is ours")
        });
        if self.0.is_empty() {
            return text.into();
        }
        if let Ok(json @ (Value::Object(_) | Value::Array(_))) = serde_json::from_str(text) {
            let mut local = json.clone();
            self.json_to_local(&mut local);
            return if local == json {
                text.into()
            } else {
                local.to_string().into()
            };
        }
        PATH.replace_all(text, |found: &Captures| match self.to_local(&found[2]) {
            local if Utf8Path::new(&local).is_file() => format!("{}{local}", &found[1]),
            _ => found[0].into(),
        })
    }
}

fn translate<'a>(
    path: &str,
    pairs: impl Iterator<Item = (&'a Utf8PathBuf, &'a Utf8PathBuf)>,
) -> Option<String> {
    let matches =
        pairs.filter_map(|(from, to)| Some((Utf8Path::new(path).strip_prefix(from).ok()?, to)));
    let (rest, to) = matches.min_by_key(|(rest, _)| rest.as_str().len())?;
    Some(if rest == "" {
        to.to_string()
    } else {
        to.join(rest).into()
    })
}

fn each_line_string(json: &mut Value, change: &dyn Fn(&str) -> String) {
    match json {
        Value::String(text) if !text.contains('\n') => *text = change(text),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| each_line_string(item, change)),
        Value::Object(fields) => {
            fields
                .values_mut()
                .for_each(|field| each_line_string(field, change));
            *fields = std::mem::take(fields)
                .into_iter()
                .map(|(key, field)| (change(&key), field))
                .collect();
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Scratch;

    #[test]
    fn the_longest_prefix_of_whole_names_wins_in_both_directions() {
        let map = PathMap(vec![
            ("/home/code".into(), "/srv".into()),
            ("/home/code/big".into(), "/mnt/big".into()),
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
        let (map, dir) = (
            PathMap(vec![(scratch.dir.clone(), "/app".into())]),
            &scratch.dir,
        );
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
