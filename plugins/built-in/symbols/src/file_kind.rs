//! What a file's name says of it, if it is in none of the languages that we parse.

const PROSE_AND_DATA_EXTENSIONS: &str = "adoc asciidoc cfg conf csv diff golden har ini json json5 jsonc jsonl lock \
    lockb log map markdown md mod ndjson org out patch pem plist po pot properties rdoc resx rst rtf snap sum svg tex \
    texi textile toml tsv txt xlf xml yaml yml";

const PROSE_AND_DATA_NAMES: &str = ".dockerignore .editorconfig .gitattributes .gitignore .gitmodules .mailmap \
    .npmignore authors changelog changes codeowners contributors copying credits history license licence \
    maintainers news notice readme thanks todo";

/// Whether the file is prose or data. Answers only count such files, and name any other.
pub fn is_prose_or_data(path: &str, text: &[u8]) -> bool {
    let name = file_name(path);
    if text.starts_with(b"#!") || name == "cmakelists.txt" {
        return false;
    }
    match extension(&name) {
        Some(extension) => is_listed(extension, PROSE_AND_DATA_EXTENSIONS),
        // Such as `LICENSE-MIT`.
        None => name
            .split('-')
            .next()
            .is_some_and(|first| is_listed(first, PROSE_AND_DATA_NAMES)),
    }
}

/// In lower case.
fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}

fn extension(name: &str) -> Option<&str> {
    match name.rsplit_once('.')? {
        ("", _) => None,
        (_, extension) => Some(extension),
    }
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
