//! The small script named `rg` that starts this program as ripgrep.
//!
//! A symlink would not do: some callers resolve it first, and then nothing tells us what they meant to run.

use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use camino::Utf8Path;

use crate::error::shell_quote;
use crate::program;

/// Our first argument when the kernel runs the script. The script's own path follows it.
pub const FLAG: &str = "--as-rg";
const SECOND_LINE: &str = "# Written by codeindex-sync install-rg.";
/// Linux before 5.1 cuts a longer `#!` line short.
const MAX_FIRST_LINE_BYTES: usize = 127;

pub fn script(program: &Utf8Path) -> String {
    // Naming the program as the interpreter saves each search the start of a shell.
    let direct = format!("#!{program} {FLAG}");
    if direct.len() <= MAX_FIRST_LINE_BYTES && !program.as_str().contains(char::is_whitespace) {
        return format!("{direct}\n{SECOND_LINE}\n");
    }
    format!(
        "#!/bin/sh\n{SECOND_LINE}\nexec {} rg \"$@\"\n",
        shell_quote(program)
    )
}

/// Whether `install-rg` made this, even for a program that is gone.
pub fn is_ours(path: &Path) -> bool {
    is_our_symlink(path) || is_our_script(path)
}

/// `install-rg` made these before 1.2.0.
pub fn is_our_symlink(path: &Path) -> bool {
    path.read_link()
        .is_ok_and(|target| target.ends_with(program::NAME))
}

fn is_our_script(path: &Path) -> bool {
    if !path.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
        return false;
    }
    let mut start = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok() && start.lines().nth(1) == Some(SECOND_LINE.as_bytes())
}
