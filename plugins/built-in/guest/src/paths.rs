//! The rules about paths that tools share.

const MAX_LISTED_ITEMS: usize = 5;

/// A folder or file name that has one of these as a whole word belongs to a test.
const TEST_WORDS: [&str; 9] = [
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
/// Folder names that end in "test", but hold no tests: English words, and the names of test runners.
const OTHER_NAMES_ENDING_IN_TEST: [&str; 9] = [
    "latest", "contest", "attest", "protest", "fastest", "shortest", "greatest", "pytest", "vitest",
];

/// The names of the folders that hold copies of other projects.
const VENDORED_FOLDERS: [&str; 7] = [
    "deps",
    "node_modules",
    "third-party",
    "third_party",
    "thirdparty",
    "vendor",
    "vendored",
];

/// A list of extensions, separated by spaces.
const SOURCE_EXTENSIONS: &str = "asm astro bash c cc cjs clj cmake cpp cr cs cu cuh cxx dart def \
    ex exs erl fs go groovy h hpp hs htm html inc java jl js jsx kt kts lua m mjs ml mm nim pas \
    php pl pm proto ps1 py r rb rs scala sh sql svelte swift ts tsx vb vue zig zsh";

/// Converts a path from a tool's arguments to the form that the index has. That form is relative to
/// `project`, so `./a`, `a/` and `<project>/a` all become `a`. An absolute path outside `project`
/// stays as it is, and a `..` that leads out of `project` is kept.
pub fn normalize(path: &str, project: &str) -> String {
    if path.starts_with('/') && !is_within(path, project) {
        return path.into();
    }
    let relative = path.strip_prefix(project).unwrap_or(path);
    let mut components: Vec<&str> = Vec::new();
    for component in relative.split('/') {
        let can_go_up = components.last().is_some_and(|last| *last != "..");
        match component {
            "" | "." => {}
            ".." if can_go_up => {
                components.pop();
            }
            _ => components.push(component),
        }
    }
    components.join("/")
}

/// A tool's argument that is one path, or a list of paths.
#[derive(serde::Deserialize)]
#[serde(untagged)]
pub enum PathArgument {
    One(String),
    Several(Vec<String>),
}

/// Returns each path of an optional argument, as `normalize` converts it. Without any, returns the empty
/// path, which is the whole project.
pub fn normalize_all(argument: Option<PathArgument>, project: &str) -> Vec<String> {
    let given_paths = match argument {
        Some(PathArgument::One(path)) => vec![path],
        Some(PathArgument::Several(list)) if !list.is_empty() => list,
        _ => vec![String::new()],
    };
    given_paths
        .iter()
        .map(|path| normalize(path, project))
        .collect()
}

/// The folders of the projects that a call covers.
pub struct ProjectFolders(Vec<String>);

impl ProjectFolders {
    pub fn new(request: &crate::Request) -> Self {
        let indexes = request.indexes();
        Self(indexes.into_iter().map(|index| index.folder).collect())
    }

    /// Returns the folder of the innermost project that has `path`. It is empty if there is only one project.
    pub fn folder_of<'a>(&self, path: &'a str) -> &'a str {
        for (slash, _) in path.rmatch_indices('/') {
            let folder = &path[..slash];
            if self
                .0
                .binary_search_by(|known| known.as_str().cmp(folder))
                .is_ok()
            {
                return folder;
            }
        }
        ""
    }

    /// Returns `path` relative to the project that has it.
    pub fn path_in_project<'a>(&self, path: &'a str) -> &'a str {
        path[self.folder_of(path).len()..].trim_start_matches('/')
    }
}

pub fn is_within_any(path: &str, folders: &[String]) -> bool {
    folders.iter().any(|folder| is_within(path, folder))
}

/// Returns whether `path` is `folder` or lies under it. An empty `folder` is the whole project.
pub fn is_within(path: &str, folder: &str) -> bool {
    let Some(rest) = path.strip_prefix(folder) else {
        return false;
    };
    folder.is_empty() || rest.is_empty() || rest.starts_with('/')
}

/// Returns how many folders two files have in common, from the project's top.
pub fn shared_folder_count(first: &str, second: &str) -> usize {
    let folders = |path| str::split_inclusive(path, '/').filter(|part: &&str| part.ends_with('/'));
    folders(first)
        .zip(folders(second))
        .take_while(|(a, b)| a == b)
        .count()
}

/// A place in a file, written as `PATH:LINE` or `PATH:LINE:COLUMN`. Both numbers count from 1.
#[derive(Debug, PartialEq)]
pub struct Position<'a> {
    pub path: &'a str,
    pub line: u32,
    pub column: Option<u32>,
}

impl<'a> Position<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        // A compiler prints a colon after the position.
        let text = text.strip_suffix(':').unwrap_or(text);
        let (before, last_number) = split_off_number(text)?;
        let position = match split_off_number(before) {
            Some((path, line)) => Self {
                path,
                line,
                column: Some(last_number),
            },
            None => Self {
                path: before,
                line: last_number,
                column: None,
            },
        };
        Some(position)
    }
}

/// Splits `a:1` into `a` and 1. A number that is too large counts as the largest.
fn split_off_number(text: &str) -> Option<(&str, u32)> {
    let (before, digits) = text.rsplit_once(':')?;
    if before.is_empty() || digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Some((before, digits.parse().unwrap_or(u32::MAX)))
}

/// Joins the first few items with commas, and counts the rest.
pub fn abbreviate_list(items: Vec<String>) -> String {
    if items.len() <= MAX_LISTED_ITEMS {
        return items.join(", ");
    }
    let (listed, others) = items.split_at(MAX_LISTED_ITEMS);
    format!("{} and {} more", listed.join(", "), others.len())
}

/// Returns the message with which a tool refuses a path that names none of the index's files.
pub fn not_indexed_message(path: &str) -> String {
    format!(
        "the project has no file at or under {path} that git shows; \
         name one that is not ignored, by its path from the project's top"
    )
}

/// Returns whether the file is in a folder that holds copies of other projects.
pub fn is_vendored(path: &str) -> bool {
    let (folders, _file_name) = path.rsplit_once('/').unwrap_or_default();
    folders.split('/').any(|folder| {
        VENDORED_FOLDERS
            .iter()
            .any(|known| folder.eq_ignore_ascii_case(known))
    })
}

/// Returns whether the path is that of a test, by the conventions of the common languages.
pub fn is_test(path: &str) -> bool {
    let (folders, file_name) = path.rsplit_once('/').unwrap_or(("", path));
    let (stem, _extension) = file_name.rsplit_once('.').unwrap_or((file_name, ""));
    // Further in, `testing` is more often a package of helpers for the project's users.
    is_within(folders, "testing")
        || has_test_word(folders)
        || folders.split('/').any(is_test_folder)
        || has_test_word(stem)
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
}

fn has_test_word(text: &str) -> bool {
    for word in text.split(['/', '.', '_', '-']) {
        if TEST_WORDS
            .iter()
            .any(|known| word.eq_ignore_ascii_case(known))
        {
            return true;
        }
    }
    false
}

/// Recognises the names of test folders that `has_test_word` misses, such as `testutils`, `e2e`,
/// Go's `httptest` and Gradle's `jvmTest`.
fn is_test_folder(name: &str) -> bool {
    if name.starts_with("testutil") || name == "e2e" || name.ends_with("Test") {
        return true;
    }
    name.ends_with("test") && !OTHER_NAMES_ENDING_IN_TEST.contains(&name.trim_start_matches('_'))
}

/// Returns whether the file's extension is that of source code. Tools use this to choose which
/// skipped binary files to report: nobody misses an image, but a source file can look binary too,
/// as it does in UTF-16 without a byte-order mark.
pub fn has_source_extension(path: &str) -> bool {
    let Some((_, extension)) = path.rsplit_once('.') else {
        return false;
    };
    SOURCE_EXTENSIONS
        .split(' ')
        .any(|listed| listed.eq_ignore_ascii_case(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_normalized_however_an_agent_writes_it() {
        for written in [
            "src/a",
            "./src/a",
            "src//a/",
            "src/b/../a",
            "/project/src/a",
        ] {
            assert_eq!(normalize(written, "/project"), "src/a", "{written}");
        }
        assert_eq!(normalize("../../a", "/project"), "../../a");
        assert_eq!(normalize("/projects/a", "/project"), "/projects/a");
    }

    #[test]
    fn a_test_path_is_recognized_by_whole_words() {
        for path in [
            "tests/a.rs",
            "a/__tests__/b.js",
            "a_test.go",
            "test_a.py",
            "a.spec.ts",
            "CartTest.java",
            "A.Tests/B.cs",
            "src/jvmTest/A.kt",
            "testing/python/collect.py",
        ] {
            assert!(is_test(path), "{path}");
        }
        for path in [
            "contest.py",
            "latest/a.go",
            "src/attest.c",
            "inspect.py",
            "Testament.java",
            "src/_pytest/main.py",
            "numpy/testing/a.py",
        ] {
            assert!(!is_test(path), "{path}");
        }
    }

    #[test]
    fn a_path_is_not_within_a_folder_that_only_shares_its_prefix() {
        assert!(is_within("src", "src"));
        assert!(is_within("src/a", "src"));
        assert!(!is_within("src.rs", "src"));
        assert!(!is_within("srcs/a", "src"));
        assert!(is_within("a", ""));
    }
}
