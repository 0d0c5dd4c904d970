//! The rules about paths that answers follow.

const NAMED_FILES: usize = 5;

/// A path as the index spells it. Agents also write `./a`, `a/` and absolute paths.
pub fn in_project(path: &str, project: &str) -> String {
    if path.starts_with('/') && !is_within(path, project) {
        return path.into();
    }
    let mut parts = Vec::new();
    for part in path
        .strip_prefix(project)
        .unwrap_or(path)
        .split('/')
        .filter(|part| !matches!(*part, "" | "."))
    {
        match parts.last() {
            Some(&last) if part == ".." && last != ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

pub fn first_few(mut items: Vec<String>) -> String {
    let others = items.split_off(items.len().min(NAMED_FILES)).len();
    items.join(", ")
        + &if others == 0 {
            String::new()
        } else {
            format!(" and {others} more")
        }
}

/// Why a tool refuses a path that names none of the index's files.
pub fn not_indexed(path: &str) -> String {
    format!(
        "the project has no file at or under {path} that git shows; name one that is not ignored, by its path from the project's top"
    )
}

/// Whether the path is that of a test, by the habits of the languages that we read.
pub fn is_test(path: &str) -> bool {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let has_word = |text: &str| {
        let words = [
            "test",
            "tests",
            "spec",
            "specs",
            "testdata",
            "selftests",
            "unittest",
            "conftest",
            "fixtures",
        ];
        text.split(['/', '.', '_', '-'])
            .any(|word| words.iter().any(|known| word.eq_ignore_ascii_case(known)))
    };
    // Go joins words without a mark, as in `httptest` and `testutil`.
    let is_for_tests = |folder: &str| {
        let is_english = [
            "latest", "contest", "attest", "protest", "fastest", "shortest", "greatest",
        ]
        .contains(&folder);
        (folder.ends_with("test") && !is_english)
            || folder.starts_with("testutil")
            || folder == "e2e"
    };
    folders.split('/').any(is_for_tests)
        || has_word(folders)
        || has_word(stem)
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

/// Whether `path` is `within` or lies under it. An empty `within` is the whole project.
pub fn is_within(path: &str, within: &str) -> bool {
    path.strip_prefix(within)
        .is_some_and(|rest| within.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

const SOURCE_EXTENSIONS: &str = "asm astro bash c cc cjs clj cmake cpp cr cs cu cuh cxx dart def ex exs erl fs go groovy \
    h hpp hs htm html inc java jl js jsx kt kts lua m mjs ml mm nim pas php pl pm proto ps1 py r rb rs scala sh sql \
    svelte swift ts tsx vb vue zig zsh";

/// A binary file is a gap only if its name says that it is source, as when it is UTF-16 without a mark.
pub fn has_source_extension(path: &str) -> bool {
    let Some((_, extension)) = path.rsplit_once('.') else {
        return false;
    };
    SOURCE_EXTENSIONS
        .split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(extension))
}
