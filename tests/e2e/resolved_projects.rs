//! What each built-in language's names resolve to.
//!
//! Each folder in `tests/projects` is a project in which several things are named `needle`. A line may end
//! in marks, after `@@`:
//!
//! - `def A`: the line defines the `needle` that the other marks call `A`.
//! - `use A`: `refs` of `A` shows the line as resolved.
//! - `name`: `refs` of every `needle` shows the line by name.
//! - `maybe`: `refs` of some `needle` may show the line by name, as the rules cannot rule it out.
//!
//! `refs` shows no other line, unless it goes through a base type or an override.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::*;

/// The marks of a project. A place is `path:line`.
#[derive(Default)]
struct Marks {
    /// By label, the position of the definition.
    definitions: BTreeMap<String, String>,
    /// By label, the places that use it.
    uses: BTreeMap<String, BTreeSet<String>>,
    by_name: BTreeSet<String>,
    maybe_by_name: BTreeSet<String>,
}

impl Marks {
    fn add(&mut self, mark: &str, place: &str, code: &str) {
        match mark.split_once(' ') {
            Some(("def", label)) => {
                let column = code.to_lowercase().find("needle").unwrap() + 1;
                let position = format!("{place}:{column}");
                self.definitions.entry(label.into()).or_insert(position);
            }
            Some(("use", label)) => {
                let places = self.uses.entry(label.into()).or_default();
                places.insert(place.into());
            }
            None if mark == "name" => {
                self.by_name.insert(place.into());
            }
            None if mark == "maybe" => {
                self.maybe_by_name.insert(place.into());
            }
            _ => panic!("{place} has the unknown mark {mark:?}"),
        }
    }
}

/// Copies the files under `folder` into the repository, without their marks.
fn copy_without_marks(top: &Path, folder: &Path, repo: &Repo, marks: &mut Marks) {
    for entry in folder.read_dir().unwrap() {
        let file = entry.unwrap().path();
        if file.is_dir() {
            copy_without_marks(top, &file, repo, marks);
            continue;
        }
        let path = file.strip_prefix(top).unwrap().to_str().unwrap();
        let path = path.strip_suffix(".marked").unwrap();
        let mut text = String::new();
        for (line, number) in std::fs::read_to_string(&file).unwrap().lines().zip(1..) {
            let (code, line_marks) = line.split_once("  @@ ").unwrap_or((line, ""));
            for mark in line_marks.split_terminator(", ") {
                marks.add(mark, &format!("{path}:{number}"), code);
            }
            text += &format!("{code}\n");
        }
        repo.write(path, text);
    }
}

fn check_project(world: &World, name: &str) {
    let repo = world.empty_repo(name);
    let top = source("tests/projects").join(name);
    let mut marks = Marks::default();
    copy_without_marks(&top, &top, &repo, &mut marks);
    assert!(!marks.definitions.is_empty(), "{name}");

    for (label, position) in &marks.definitions {
        let run = repo.run(&["refs", "--json", position]);
        assert_ne!(run.code, Some(2), "{name}, {label}: {}", run.stderr);
        let mut resolved = BTreeSet::new();
        let mut by_name = BTreeSet::new();
        for hit in run.hits() {
            let place = format!("{}:{}", hit["path"].as_str().unwrap(), hit["line"]);
            if hit["match"] == "resolved" {
                resolved.insert(place);
            } else if hit["via"].is_null() && !marks.maybe_by_name.contains(&place) {
                by_name.insert(place);
            }
        }
        let expected = marks.uses.remove(label).unwrap_or_default();
        assert_eq!(resolved, expected, "{name}, resolved to {label}");
        assert_eq!(by_name, marks.by_name, "{name}, by name for {label}");
    }
    assert_eq!(marks.uses, BTreeMap::new(), "{name} lacks these labels");
}

/// Checks each project whose name starts with one of these languages.
fn check_projects(languages: &[&str]) {
    let world = World::new();
    let mut names = Vec::new();
    for entry in source("tests/projects").read_dir().unwrap() {
        names.push(entry.unwrap().file_name().into_string().unwrap());
    }
    for language in languages {
        let prefix = format!("{language}_");
        assert!(names.iter().any(|name| name.starts_with(&prefix)));
        for name in &names {
            if name.starts_with(&prefix) {
                check_project(&world, name);
            }
        }
    }
}

#[test]
fn c_and_cpp() {
    check_projects(&["c", "cpp"]);
}

#[test]
fn c_sharp() {
    check_projects(&["c-sharp"]);
}

#[test]
fn dart() {
    check_projects(&["dart"]);
}

#[test]
fn go() {
    check_projects(&["go"]);
}

#[test]
fn java() {
    check_projects(&["java"]);
}

#[test]
fn javascript_and_typescript() {
    check_projects(&["javascript", "typescript", "vue"]);
}

#[test]
fn kotlin() {
    check_projects(&["kotlin"]);
}

#[test]
fn php() {
    check_projects(&["php"]);
}

#[test]
fn python() {
    check_projects(&["python"]);
}

#[test]
fn ruby() {
    check_projects(&["ruby"]);
}

#[test]
fn rust() {
    check_projects(&["rust"]);
}

#[test]
fn swift() {
    check_projects(&["swift"]);
}
