//! The layers of the host, checked against its source.

use std::path::{Path, PathBuf};

use regex::Regex;

/// The modules whose own submodules are declared in the order of their layers, from the top.
const LAYERED: [(&[&str], &str); 2] = [(&[], "lib.rs"), (&["sandbox"], "sandbox/mod.rs")];

struct Source {
    file: PathBuf,
    /// Such as `["sandbox", "host"]`.
    module: Vec<String>,
    /// Without comments and unit tests.
    code: String,
}

fn host() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("host")
}

fn sources() -> Vec<Source> {
    let files = walkdir::WalkDir::new(host())
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let is_product = |file: &PathBuf| {
        file.is_file() && !file.ends_with("tests.rs") && !file.ends_with("testing.rs")
    };
    let read = |file: PathBuf| {
        let text = std::fs::read_to_string(&file).unwrap();
        let lines = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .lines();
        let code =
            Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        let relative = file.strip_prefix(host()).unwrap().with_extension("");
        let parts = relative
            .iter()
            .map(|part| part.to_str().unwrap().to_owned());
        Source {
            module: parts
                .filter(|part| part != "mod" && part != "lib")
                .collect(),
            code,
            file,
        }
    };
    let sources: Vec<_> = files.filter(is_product).map(read).collect();
    assert!(sources.len() > 100, "the source was not found");
    sources
}

/// Every path in the code that starts with `crate` or `super`, from the crate's root.
fn paths_in(Source { module, code, .. }: &Source) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for found in Regex::new(r"\b((?:crate|super)::(?:\w+::)*)(\w+|\{[^;]*\})")
        .unwrap()
        .captures_iter(code)
    {
        for item in found[2].trim_matches(['{', '}']).split(',') {
            let mut path = module.clone();
            for part in found[1]
                .split("::")
                .chain(item.trim().split("::"))
                .filter(|part| !part.is_empty())
            {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    name => path.push(name.split(' ').next().unwrap().into()),
                }
            }
            paths.push(path);
        }
    }
    paths
}

/// The module directly inside `parent` that `path` leads into.
fn child<'a>(parent: &[&str], path: &'a [String]) -> Option<&'a str> {
    path.get(parent.len())
        .filter(|_| path[..parent.len()] == *parent)
        .map(String::as_str)
}

#[test]
fn imports_point_down() {
    let (sources, mut upward) = (sources(), Vec::new());
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let re_export = Regex::new(r"pub use (\w+)::([^;]*);").unwrap();
    for (parent, map) in LAYERED {
        let map = std::fs::read_to_string(host().join(map)).unwrap();
        let layers = Vec::from_iter(
            declaration
                .captures_iter(&map)
                .map(|found| found[1].to_owned()),
        );
        // An item that the parent re-exports belongs to the module that defines it.
        let rank = |name: &str| {
            let has_name = |items: &str| {
                items
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|item| item == name)
            };
            let owner = re_export
                .captures_iter(&map)
                .find(|found| has_name(&found[2]))
                .map(|found| found[1].to_owned());
            layers
                .iter()
                .position(|layer| layer == owner.as_deref().unwrap_or(name))
        };
        let mut imports_seen = 0;
        for source in &sources {
            let Some(own) = child(parent, &source.module).and_then(rank) else {
                continue;
            };
            for used in paths_in(source)
                .iter()
                .filter_map(|path| child(parent, path).and_then(rank))
            {
                imports_seen += 1;
                if used < own {
                    upward.push(format!("{} uses {}", source.file.display(), layers[used]));
                }
            }
        }
        assert!(
            imports_seen > layers.len(),
            "hardly any import was recognised in {parent:?}"
        );
    }
    assert!(
        upward.is_empty(),
        "these imports point up:\n{}",
        upward.join("\n")
    );
}

/// Fails if any module but the `allowed` ones, or those inside them, has code that matches.
#[track_caller]
fn assert_only_in(allowed: &[&str], pattern: &str) {
    let pattern = Regex::new(pattern).unwrap();
    let matching = sources()
        .into_iter()
        .filter(|source| pattern.is_match(&source.code));
    let is_allowed = |source: &Source| {
        source
            .module
            .first()
            .is_some_and(|top| allowed.contains(&top.as_str()))
    };
    let (inside, outside): (Vec<_>, Vec<_>) = matching.partition(is_allowed);
    assert!(!inside.is_empty(), "nothing matches {pattern}");
    assert_eq!(
        Vec::from_iter(outside.iter().map(|source| &source.file)),
        [""; 0],
        "these match {pattern}"
    );
}

#[test]
fn only_the_command_line_prints_or_knows_an_exit_status() {
    assert_only_in(
        &["cli", "main"],
        r"\bstd(out|err)\(\)|\be?print(ln)?!|\bExitCode\b|process::exit",
    );
}
