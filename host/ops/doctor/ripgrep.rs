//! Checks whether the `rg` on `PATH`, which editors and agents run, is the real ripgrep or ours,
//! which uses the index.

use std::path::Path;

use super::{Finding, Severity};
use crate::error::shell_quote;
use crate::search::ripgrep::{launcher, on_path};

const INSTALL_RG_REMEDY: &str =
    "to give other programs the index, run: codeindex-sync install-rg FOLDER";

pub fn check() -> Vec<Finding> {
    let mut findings = check_path_order();
    for program in on_path::find_all_rg() {
        if launcher::is_legacy_symlink(&program) {
            findings.push(describe_symlink(&program));
        }
    }
    findings
}

/// Reports which `rg` comes first on `PATH`. If that is ours, also reports which real ripgrep it
/// falls back to.
fn check_path_order() -> Vec<Finding> {
    let programs = on_path::find_all_rg();
    let mut our_programs: Vec<&Path> = Vec::new();
    let mut real_programs: Vec<&Path> = Vec::new();
    for program in &programs {
        if on_path::starts_this_program(program) {
            our_programs.push(program);
        } else {
            real_programs.push(program);
        }
    }

    let Some(first_program) = programs.first() else {
        let text = "There is no rg on PATH";
        let finding = Finding::with_remedy(Severity::Note, text, INSTALL_RG_REMEDY);
        return vec![finding];
    };
    let first_rg = first_program.display();

    let is_first_ours = our_programs.contains(&first_program.as_path());
    if is_first_ours {
        return vec![
            Finding::good(format!("The first rg on PATH is ours: {first_rg}")),
            describe_fallback(real_programs.first().copied()),
        ];
    }

    let finding = match our_programs.first() {
        Some(our_program) => Finding::with_remedy(
            Severity::Warning,
            format!(
                "The first rg on PATH is {first_rg}, which hides ours, {}",
                our_program.display()
            ),
            "put the folder with our rg earlier on PATH",
        ),
        None => Finding::with_remedy(
            Severity::Note,
            format!("The first rg on PATH is {first_rg}, which uses no index"),
            INSTALL_RG_REMEDY,
        ),
    };
    vec![finding]
}

/// Reports which real ripgrep handles the flags that our `rg` does not support.
fn describe_fallback(real_program: Option<&Path>) -> Finding {
    match real_program {
        Some(program) => Finding::note(format!(
            "A search with a flag that our rg lacks, such as -P, goes to {}",
            program.display()
        )),
        None => Finding::with_remedy(
            Severity::Note,
            "No real ripgrep is on PATH, so rg -P fails",
            "install ripgrep if you need that",
        ),
    }
}

/// Returns the warning for an `rg` that is a symlink to our program, as `install-rg` made before
/// 1.2.0.
fn describe_symlink(symlink: &Path) -> Finding {
    // The path is a folder on `PATH` joined with `rg`, so it always has a parent.
    let folder = symlink.parent().unwrap_or(symlink).to_string_lossy();
    let text = format!(
        "{} is a symlink, so searches find nothing if the caller resolves the symlink before running it",
        symlink.display()
    );
    let remedy = format!("run: codeindex-sync install-rg {}", shell_quote(folder));
    Finding::with_remedy(Severity::Warning, text, remedy)
}
