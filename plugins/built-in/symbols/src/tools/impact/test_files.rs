//! The conventions by which a path names a test that a runner can run, and the file that it tests.

use guest::paths;

/// In these languages a test has the word in its file's name, and a file beside it without that word
/// is a helper.
const EXTENSIONS_WITH_NAMED_TESTS: [&str; 10] = [
    "cs", "dart", "go", "java", "kt", "php", "py", "rb", "scala", "swift",
];
/// Beside those of source code, the extensions that tests have.
const SCRIPT_EXTENSIONS: [&str; 7] = ["bats", "cts", "feature", "mts", "phpt", "t", "tcl"];
const HELPER_FOLDERS: [&str; 12] = [
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "assets",
    "fixture",
    "fixtures",
    "helpers",
    "mocks",
    "resources",
    "snapshots",
    "support",
    "testdata",
];
const HELPER_NAMES: [&str; 10] = [
    "common", "conftest", "helper", "helpers", "list", "main", "mod", "setup", "util", "utils",
];
const TEST_WORDS: [&str; 5] = ["test", "tests", "spec", "specs", "it"];

/// Returns the file's name up to its last dot, and its extension.
fn split_name(path: &str) -> (&str, &str) {
    let file_name = path.rsplit('/').next().unwrap_or(path);
    file_name.rsplit_once('.').unwrap_or((file_name, ""))
}

/// A quick check, for a caller that goes through every path. It is true for every runnable test.
pub fn may_be_test(path: &str) -> bool {
    ["est", "pec", "e2e", "IT."]
        .iter()
        .any(|part| path.contains(part))
}

/// Returns how many names of folders two paths have in common, at any depth.
pub fn shared_folders(first: &str, second: &str) -> usize {
    let folders = |path| str::rsplit(path, '/').skip(1);
    folders(first)
        .filter(|folder| folders(second).any(|other| other.eq_ignore_ascii_case(folder)))
        .count()
}

/// Returns whether the path is that of a test, and not that of a test's helper or data.
pub fn is_runnable_test(path: &str) -> bool {
    let (stem, extension) = split_name(path);
    let is_code = paths::has_source_extension(path) || SCRIPT_EXTENSIONS.contains(&extension);
    if !is_code || matches!(extension, "h" | "hpp" | "html" | "htm") || paths::is_vendored(path) {
        return false;
    }

    let name_words = name_words(stem);
    let is_test_word =
        |word: Option<&String>| word.is_some_and(|word| TEST_WORDS[..4].contains(&word.as_str()));
    let ends_with_test_word = is_test_word(name_words.last()) || stem.ends_with("IT");
    if ends_with_test_word && name_words.len() > 1 {
        return true;
    }
    if !paths::is_test(path)
        || path
            .split('/')
            .any(|folder| HELPER_FOLDERS.contains(&folder))
    {
        return false;
    }

    // `test_helpers.py` is the test of `helpers.py`.
    let is_helper = name_words.last().is_some_and(|last| {
        last == "helper" || last == "case" || (last == "helpers" && extension == "rb")
    });
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let is_in_test_folder = paths::is_test(&format!("{folder}/file"));
    if is_test_word(name_words.first()) {
        // A lone `test.py` among the sources is a library for tests.
        return !is_helper && (is_in_test_folder || name_words.len() > 1 || stem == "tests");
    }
    is_in_test_folder
        && !EXTENSIONS_WITH_NAMED_TESTS.contains(&extension)
        && !HELPER_NAMES.contains(&stem)
}

/// Splits a name such as `JsonReaderTest` or `test_json.reader` into lower-case words.
pub fn name_words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for character in name.chars() {
        let starts_word = character.is_uppercase() && !previous.is_uppercase();
        if starts_word || !character.is_alphanumeric() {
            words.push(String::new());
        }
        if character.is_alphanumeric()
            && let Some(word) = words.last_mut()
        {
            word.extend(character.to_lowercase());
        }
        previous = character;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Returns the words of a file's name without those that mark it as a test. A file such as `index.js`
/// or `__init__.py` goes by the name of its folder.
pub fn subject_words(path: &str) -> Vec<String> {
    let (stem, _extension) = split_name(path);
    let mut words = name_words(stem);
    words.retain(|word| !TEST_WORDS.contains(&word.as_str()));
    let is_unnamed =
        words.is_empty() || matches!(words.concat().as_str(), "index" | "init" | "mod");
    match path.rsplit('/').nth(1) {
        Some(folder) if is_unnamed => name_words(folder),
        _ => words,
    }
}

/// Returns how surely a test with these `subject_words` is named for a source with those, from 0 to 1.
pub fn name_match(test_words: &[String], source_words: &[String]) -> f64 {
    let singular = |words: &[String]| words.concat().trim_end_matches('s').to_owned();
    let source = singular(source_words);
    if source.is_empty() || test_words.is_empty() {
        return 0.0;
    }
    if singular(test_words) == source {
        return 1.0;
    }
    let has_part = |whole: &[String], part: &[String]| {
        whole
            .windows(part.len())
            .any(|words| singular(words) == singular(part))
    };
    let length_ratio = source_words.len() as f64 / test_words.len() as f64;
    // `JsonReaderPathTest` is for `JsonReader`. Less surely, `test_cart` is for `shopping_cart`.
    if has_part(test_words, source_words) {
        0.5 * length_ratio
    } else if has_part(source_words, test_words) {
        0.4 / length_ratio
    } else {
        0.0
    }
}

/// Returns 1 if a symbol's name has all of a test's `subject_words`, and otherwise 0. So
/// `test-fs-copy.c` is named for `uv_fs_copy`.
pub fn symbol_match(test_words: &[String], symbol_words: &[String]) -> f64 {
    let is_in_symbol = |word: &&String| {
        let singular = word.trim_end_matches('s');
        symbol_words
            .iter()
            .any(|other| other.trim_end_matches('s') == singular)
    };
    let shared_count = test_words.iter().filter(is_in_symbol).count();
    if shared_count == 0 || shared_count < test_words.len() {
        return 0.0;
    }
    1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_is_told_from_its_helpers_and_its_data() {
        for path in [
            "tests/test_cart.py",
            "cart_test.go",
            "src/test/java/CartTest.java",
            "test/spec_cart.rb",
            "test/cart.js",
            "src/cart.test.ts",
            "tests/unit/expire.tcl",
            "tests/cart.rs",
            "test/test-tcp.c",
            "shop/tests.py",
            "tests/test_helpers.py",
        ] {
            assert!(is_runnable_test(path), "{path}");
        }
        for path in [
            "tests/conftest.py",
            "tests/__init__.py",
            "test/support/server.js",
            "tests/data.json",
            "src/cart.py",
            "test/test_helper.rb",
            "src/test/java/Fakes.java",
            "src/testing.py",
            "tests/TestCase.php",
            "latest.go",
        ] {
            assert!(!is_runnable_test(path), "{path}");
        }
    }

    #[test]
    fn a_test_is_named_for_a_file_in_any_of_the_usual_styles() {
        let score = |test, source| name_match(&subject_words(test), &subject_words(source));
        assert_eq!(score("test/spec_body_proxy.rb", "lib/body_proxy.rb"), 1.0);
        assert_eq!(score("CartTests.cs", "Cart.cs"), 1.0);
        assert_eq!(score("tests/test_cart.py", "cart/__init__.py"), 1.0);
        assert_eq!(score("cart.test.ts", "carts.ts"), 1.0);
        assert!((0.1..1.0).contains(&score("JsonReaderPathTest.java", "JsonReader.java")));
        assert_eq!(score("test_cartography.py", "cart.py"), 0.0);
    }
}
