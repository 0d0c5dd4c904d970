//! Says which `rg` editors and agents get from PATH.

use super::{Finding, Severity};
use crate::error::shell_quote;
use crate::search::ripgrep::{launcher, on_path};

pub fn check() -> Vec<Finding> {
    let mut findings = check_order();
    for link in on_path::all()
        .iter()
        .filter(|program| launcher::is_our_symlink(program))
    {
        let folder = link.parent().unwrap_or(link).to_string_lossy();
        findings.push(Finding::with_remedy(
            Severity::Warning,
            format!(
                "{} is a symlink, so it finds nothing for a caller that resolves it first",
                link.display()
            ),
            format!("run: codeindex-sync install-rg {}", shell_quote(folder)),
        ));
    }
    findings
}

fn check_order() -> Vec<Finding> {
    let (ours, real): (Vec<_>, Vec<_>) = on_path::all()
        .into_iter()
        .enumerate()
        .partition(|(_, program)| on_path::is_ours(program));
    let [ours, real] = [ours, real].map(|found| {
        found
            .first()
            .map(|(at, path)| (*at, path.display().to_string()))
    });
    let how_to_link = "to give other programs the index, run: codeindex-sync install-rg FOLDER";
    let note = |text: String, remedy: &str| Finding::with_remedy(Severity::Note, text, remedy);
    match (ours, real) {
        (Some((0, ours)), real) => vec![
            Finding::fine(format!("The first rg on PATH is ours: {ours}")),
            match real {
                Some((_, real)) => {
                    Finding::note(format!("What it lacks, such as -P, goes to {real}"))
                }
                None => note(
                    "No real ripgrep is on PATH, so rg -P fails".into(),
                    "install ripgrep if you need that",
                ),
            },
        ],
        (Some((_, ours)), Some((_, real))) => vec![Finding::with_remedy(
            Severity::Warning,
            format!("The first rg on PATH is {real}, which hides ours, {ours}"),
            "put the folder of ours earlier on PATH",
        )],
        (_, Some((_, real))) => vec![note(
            format!("The first rg on PATH is {real}, which uses no index"),
            how_to_link,
        )],
        (_, None) => vec![note("There is no rg on PATH".into(), how_to_link)],
    }
}
