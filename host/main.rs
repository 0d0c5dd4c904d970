//! The `codeindex-sync` executable. All of its code is in the library.

fn main() -> std::process::ExitCode {
    codeindex_sync::run()
}
