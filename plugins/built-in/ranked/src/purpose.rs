//! What a file is for, as far as its path tells.

use serde::{Deserialize, Serialize};

use crate::paths;

/// The index stores this by its position here.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    Source,
    Test,
    Example,
    Benchmark,
    Prose,
    Settings,
    /// Vendored or generated.
    Foreign,
}

impl Purpose {
    pub fn of(path: &str) -> Self {
        let small = path.to_lowercase();
        let (folders, file) = small.rsplit_once('/').unwrap_or(("", &small));
        let (stem, extension) = file.rsplit_once('.').unwrap_or((file, ""));
        let is_under = |names: &str| folders.split('/').any(|folder| is_among(folder, names));
        let has_word = |names: &str| small.split(['/', '.', '_', '-']).any(|word| is_among(word, names));
        // In Java, `com/example` is a package.
        let is_example = is_under("examples _examples samples demo demos playground")
            || is_among(folders.split('/').next().unwrap_or_default(), "example sample");
        if is_under("vendor vendored third_party third-party thirdparty node_modules deps dist generated")
            || is_among(extension, "lock map svg snap po sum")
            || [".min", ".pb", "_pb2", ".generated", "-lock"].iter().any(|mark| stem.ends_with(mark))
        {
            Self::Foreign
        } else if paths::is_test(path) {
            Self::Test
        } else if is_example {
            Self::Example
        } else if has_word("bench benches benchmark benchmarks") {
            Self::Benchmark
        } else if is_under("doc docs documentation")
            || (is_among(extension, "md mdx markdown rst rdoc adoc txt") && stem != "cmakelists")
            || is_among(file, "readme changelog changes news license copying authors maintainers")
        {
            Self::Prose
        } else if is_among(extension, "json yaml yml toml xml ini cfg csv") || file.starts_with('.') {
            Self::Settings
        } else {
            Self::Source
        }
    }

    /// The purpose that a question asks for if it has this word, in small letters.
    pub fn named_by(word: &str) -> Option<Self> {
        let names = [
            (Self::Test, "test tests tested testing spec specs fixture fixtures"),
            (Self::Example, "example examples demo demos"),
            (Self::Benchmark, "bench benchmark benchmarks"),
            (Self::Prose, "doc docs documentation documented readme changelog guide tutorial license licence"),
            (Self::Foreign, "vendor vendored"),
        ];
        names.into_iter().find(|(_, names)| is_among(word, names)).map(|(purpose, _)| purpose)
    }
}

fn is_among(word: &str, names: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

/// The folders of a path, and the name that says what the file is about. For `auth/mod.rs` that is `auth`.
pub fn folders_and_name(path: &str) -> (&str, &str) {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(file);
    match is_among(stem, "mod index __init__ init") && !folders.is_empty() {
        true => folders.rsplit_once('/').unwrap_or(("", folders)),
        false => (folders, stem),
    }
}
