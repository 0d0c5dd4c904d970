//! The branch that is checked out, and what its remote had at the last fetch or push.

use anyhow::Result;
use url::Url;

use super::{Git, Repository};

pub struct Remote {
    pub name: String,
    /// Without credentials.
    pub url: String,
}

impl Repository {
    fn line_from(&self, args: &[&str]) -> Result<Option<String>> {
        Ok(Git::at(&self.top)
            .look_up(args)?
            .map(|line| String::from_utf8_lossy(&line).trim_end().into()))
    }

    /// None if HEAD is detached.
    pub fn branch(&self) -> Result<Option<String>> {
        let reference = self.line_from(&["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(reference.and_then(|reference| Some(reference.strip_prefix("refs/heads/")?.into())))
    }

    /// The remote that the branch follows, or else `origin`, or else the first one.
    pub fn remote(&self, branch: Option<&str>) -> Result<Option<Remote>> {
        let listing = self.line_from(&[
            "config",
            "--null",
            "--get-regexp",
            r"^(remote\..*\.url|branch\..*\.remote)$",
        ])?;
        let entries = Vec::from_iter(
            listing
                .iter()
                .flat_map(|all| all.split('\0'))
                .flat_map(|one| one.split_once('\n')),
        );
        let value = |wanted: String| {
            entries
                .iter()
                .find(|(key, _)| *key == wanted)
                .map(|(_, value)| *value)
        };
        let followed = branch.and_then(|branch| value(format!("branch.{branch}.remote")));
        let all = entries
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"));
        // The URL is taken as written, since `insteadOf` is this user's own way to the same repository.
        let with_url = |name: &str| {
            Some(Remote {
                name: name.into(),
                url: without_credentials(value(format!("remote.{name}.url"))?),
            })
        };
        Ok(followed
            .into_iter()
            .chain(["origin"])
            .chain(all)
            .find_map(with_url))
    }

    /// The commit of the remote's branch, or with `HEAD` of its default branch.
    pub fn tip_on(&self, remote: &Remote, branch: &str) -> Result<Option<String>> {
        self.line_from(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("refs/remotes/{}/{branch}", remote.name),
        ])
    }

    /// Whether any branch of the remote has the commit.
    pub fn is_on(&self, remote: &Remote, commit: &str) -> Result<bool> {
        let branches = format!("refs/remotes/{}", remote.name);
        Ok(!Git::at(&self.top)
            .text(&["for-each-ref", "--count=1", "--contains", commit, &branches])?
            .is_empty())
    }
}

/// Over SSH the user is part of the address. Over HTTP it is often a token.
fn without_credentials(written: &str) -> String {
    match Url::parse(written) {
        Ok(mut url) if url.has_host() => {
            let _ = url.set_password(None);
            if !url.scheme().contains("ssh") {
                let _ = url.set_username("");
            }
            url.set_query(None);
            url.into()
        }
        // A password with a slash or a hash in it makes no URL, and a helper's prefix hides one.
        _ => match written
            .split_once("://")
            .and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)))
        {
            Some((scheme, rest)) if scheme != "file" => format!("{scheme}://{rest}"),
            _ => written.into(),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn a_remote_keeps_its_address_and_loses_its_credentials() {
        for (written, given) in [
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
        ] {
            assert_eq!(without_credentials(written), given);
        }
    }
}
