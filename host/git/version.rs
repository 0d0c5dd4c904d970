//! Which git is on PATH, and whether it will do.

use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::Git;
use crate::error::problem;

/// The oldest git that the tests run with.
const OLDEST: (u32, u32) = (2, 24);

/// Git's major and minor version, such as (2, 54). Fails if it is older than `OLDEST`.
pub fn supported() -> Result<(u32, u32)> {
    static FOUND: OnceLock<(u32, u32)> = OnceLock::new();
    if let Some(version) = FOUND.get() {
        return Ok(*version);
    }
    let text = Git::at("/").text(&["version"])?;
    let mut numbers = text
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|number| number.parse().ok());
    let version = numbers
        .next()
        .zip(numbers.next())
        .with_context(|| format!("`git version` printed {text:?}"))?;
    if version < OLDEST {
        return Err(problem(
            format!(
                "{text} is too old: codeindex-sync needs git {}.{} or later",
                OLDEST.0, OLDEST.1
            ),
            "upgrade git, or put a newer one first on PATH",
        ));
    }
    Ok(*FOUND.get_or_init(|| version))
}
