//! Chooses a repository's remote from its git config, and removes the credentials from the remote's
//! URL.

use url::Url;

/// A git remote.
pub struct Remote {
    pub name: String,
    /// The remote's URL, without credentials.
    pub url: String,
}

/// A regex for the config keys that `choose_remote` needs.
pub(super) const CONFIG_KEY_REGEX: &str = r"^(remote\..*\.url|branch\..*\.remote)$";

/// Returns the remote that `branch` tracks, or else `origin`, or else the first remote. Returns
/// `None` if no remote has a URL.
///
/// `config_listing` is the output of `git config --null --get-regexp` for `CONFIG_KEY_REGEX`.
pub(super) fn choose_remote(config_listing: &str, branch: Option<&str>) -> Option<Remote> {
    // Each entry has the form `key\nvalue\0`.
    let entries: Vec<(&str, &str)> = config_listing
        .split('\0')
        .filter_map(|entry| entry.split_once('\n'))
        .collect();

    let mut candidate_names: Vec<&str> = Vec::new();
    if let Some(branch) = branch
        && let Some(tracked_remote) = find_value(&entries, &format!("branch.{branch}.remote"))
    {
        candidate_names.push(tracked_remote);
    }
    candidate_names.push("origin");
    for &(key, _) in &entries {
        if let Some(after_section) = key.strip_prefix("remote.")
            && let Some(name) = after_section.strip_suffix(".url")
        {
            candidate_names.push(name);
        }
    }

    for name in candidate_names {
        // Take the URL as it is written. Git's `url.<base>.insteadOf` rules may rewrite it, but the
        // result is only this user's route to the repository, such as a mirror.
        if let Some(url) = find_value(&entries, &format!("remote.{name}.url")) {
            return Some(Remote {
                name: name.into(),
                url: without_credentials(url),
            });
        }
    }
    None
}

/// Returns the value of the first config entry that has the given key.
fn find_value<'a>(entries: &[(&'a str, &'a str)], key: &str) -> Option<&'a str> {
    for &(entry_key, value) in entries {
        if entry_key == key {
            return Some(value);
        }
    }
    None
}

/// Returns a remote's URL without its password and query. The user name is removed too, except from
/// an SSH URL.
fn without_credentials(remote_url: &str) -> String {
    if let Ok(mut url) = Url::parse(remote_url)
        && url.has_host()
    {
        // The setters fail only for a URL that cannot hold credentials, such as a `file:` URL.
        let _ = url.set_password(None);
        // Git also accepts the schemes `git+ssh` and `ssh+git`.
        let is_ssh = url.scheme().contains("ssh");
        // Over SSH the user name is part of the address. Over HTTP it is often a token.
        if !is_ssh {
            let _ = url.set_username("");
        }
        url.set_query(None);
        return url.into();
    }

    // `Url` finds no host if the password contains `/` or `#`, or after a remote helper's prefix
    // such as `gcrypt::`. In these cases, remove everything between `://` and the last `@`.
    // A `file` URL has no host either, but an `@` in it is part of the path.
    if let Some((scheme, after_scheme)) = remote_url.split_once("://")
        && scheme != "file"
        && let Some((_credentials, address)) = after_scheme.rsplit_once('@')
    {
        return format!("{scheme}://{address}");
    }
    remote_url.into()
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn credentials_are_removed_and_the_address_is_kept() {
        let cases = [
            (
                "https://me:s3same@example.com/a.git",
                "https://example.com/a.git",
            ),
            (
                "https://s3same@example.com:8443/a.git?token=s3same",
                "https://example.com:8443/a.git",
            ),
            (
                "https://me:s3/same@example.com/a.git",
                "https://example.com/a.git",
            ),
            (
                "gcrypt::https://me:s3same@example.com/a",
                "gcrypt::https://example.com/a",
            ),
            (
                "ssh://git:s3same@example.com/a.git",
                "ssh://git@example.com/a.git",
            ),
            ("git@example.com:team/a.git", "git@example.com:team/a.git"),
            ("file:///srv/a@b.git", "file:///srv/a@b.git"),
            ("/srv/a@b.git", "/srv/a@b.git"),
        ];
        for (remote_url, expected) in cases {
            assert_eq!(without_credentials(remote_url), expected);
        }
    }
}
