fn main() -> std::process::ExitCode {
    codeindex_sync::run()
}
