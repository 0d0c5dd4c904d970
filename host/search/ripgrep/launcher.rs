//! Creates and recognizes the launcher: the small script named `rg` that starts this program as
//! ripgrep.
//!
//! A symlink would not do. Some callers resolve a symlink before they run it, and this program
//! could then not tell that it was meant to act as `rg`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;
use camino::Utf8Path;

use crate::error::shell_quote;
use crate::program;

/// This program's first argument when the kernel runs it as the launcher's interpreter. The second
/// argument is the launcher's own path.
pub const AS_RG_FLAG: &str = "--as-rg";

/// The launcher's second line, by which it is recognized.
const SIGNATURE_LINE: &str = "# Written by codeindex-sync install-rg.";

/// Linux before 5.1 truncates a longer `#!` line.
const MAX_SHEBANG_BYTES: usize = 127;

/// Reading this much of a file is enough to get the first two lines of any launcher.
const MAX_HEADER_BYTES: u64 = 256;

/// Returns the text of a launcher that starts `program`.
pub fn generate_script(program: &Utf8Path) -> String {
    // With the program itself as the interpreter, a search does not have to start a shell first.
    let shebang = format!("#!{program} {AS_RG_FLAG}");
    // A `#!` line has no quoting, so a space would end the program's path.
    let is_valid_shebang =
        shebang.len() <= MAX_SHEBANG_BYTES && !program.as_str().contains(char::is_whitespace);
    if is_valid_shebang {
        return format!("{shebang}\n{SIGNATURE_LINE}\n");
    }

    // Otherwise, a shell runs the program's `rg` command.
    let quoted_program = shell_quote(program);
    format!("#!/bin/sh\n{SIGNATURE_LINE}\nexec {quoted_program} rg \"$@\"\n")
}

/// Returns whether `install-rg` created the file at `path`. The program that the file starts need
/// not exist any more.
pub fn is_launcher(path: &Path) -> bool {
    is_legacy_symlink(path) || is_launcher_script(path)
}

/// Returns whether `path` is a symlink to a file with this program's name. Before 1.2.0,
/// `install-rg` created such a symlink in place of a script.
pub fn is_legacy_symlink(path: &Path) -> bool {
    path.read_link()
        .is_ok_and(|target| target.ends_with(program::NAME))
}

/// Returns whether `path` is itself a script with the `SIGNATURE_LINE`. A symlink to such a script
/// does not count, and neither does a file that cannot be read.
fn is_launcher_script(path: &Path) -> bool {
    let is_regular_file = path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file());
    if !is_regular_file {
        return false;
    }
    let Ok(file) = File::open(path) else {
        return false;
    };
    let mut header = Vec::new();
    if file
        .take(MAX_HEADER_BYTES)
        .read_to_end(&mut header)
        .is_err()
    {
        return false;
    }

    let second_line = header.lines().nth(1);
    second_line == Some(SIGNATURE_LINE.as_bytes())
}
