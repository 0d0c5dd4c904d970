//! Decides which language reads a file, from what the language plugins declare and the config maps.
//!
//! A [`LanguageTable`] is stored with each index that holds facts, and a [`LanguageSpec`] with each
//! installed plugin, so their field names are a stored format.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

/// How much of a file's start is searched for its `#!` line.
pub const MAX_FIRST_LINE_BYTES: usize = 256;
/// The name that the config gives to the files that no language is to read.
pub const NO_LANGUAGE: &str = "none";

/// A language as its plugin declares it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LanguageSpec {
    pub name: String,
    pub file_names: Vec<String>,
    /// In lower case, and without the leading dot.
    pub extensions: Vec<String>,
    /// The programs that a `#!` line may name.
    pub interpreters: Vec<String>,
    /// The extensions that other languages have too. The plugin decides by a file's text.
    pub shared_extensions: Vec<String>,
    /// Whether the language also gets the files over a provider's limit for parsing.
    pub accepts_large_files: bool,
}

impl LanguageSpec {
    /// Returns the patterns as a user would write them, such as `*.rb` and `#!ruby`.
    pub fn patterns(&self) -> Vec<String> {
        let mut patterns = Vec::new();
        for extension in self.extensions.iter().chain(&self.shared_extensions) {
            patterns.push(format!("*.{extension}"));
        }
        patterns.extend_from_slice(&self.file_names);
        for interpreter in &self.interpreters {
            patterns.push(format!("#!{interpreter}"));
        }
        patterns
    }
}

/// A language, and the build of the plugin that declares it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Language {
    pub spec: LanguageSpec,
    /// A built-in's id, or an installed plugin's name.
    pub plugin: String,
    /// The SHA-256 of the plugin's component.
    pub digest: String,
    /// Why the plugin must not run, as when the config pins another build.
    pub unusable_reason: Option<String>,
}

/// All that decides how a file is parsed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LanguageTable {
    /// In order of precedence. If two have the same name, the first reads the files of both.
    pub languages: Vec<Language>,
    /// The config's `languages`: for each glob, the name of a language.
    pub names_by_glob: BTreeMap<String, String>,
}

impl LanguageTable {
    /// Returns the language that reads the files of this name.
    pub fn find(&self, name: &str) -> Option<&Language> {
        self.languages
            .iter()
            .find(|language| language.spec.name == name)
    }

    /// Returns each glob of the config whose language no plugin reads, with that language's name.
    pub fn unknown_names(&self) -> impl Iterator<Item = (&String, &String)> {
        self.names_by_glob
            .iter()
            .filter(|(_, name)| *name != NO_LANGUAGE && self.find(name).is_none())
    }
}

/// A language that a file may be written in.
#[derive(PartialEq)]
pub struct Candidate<'a> {
    pub name: &'a str,
    /// Whether the file has only a shared extension of the language.
    pub is_guess: bool,
}

/// Matches files against a [`LanguageTable`].
pub struct LanguageMatcher {
    pub table: LanguageTable,
    /// The globs of `table.names_by_glob`, longest first, each with its language.
    globs: Vec<(GlobMatcher, String)>,
}

impl LanguageMatcher {
    pub fn new(table: LanguageTable) -> Self {
        let mut mappings: Vec<(&String, &String)> = table.names_by_glob.iter().collect();
        mappings.sort_by_key(|(glob, _)| Reverse(glob.len()));

        let mut globs = Vec::new();
        for (glob, name) in mappings {
            // The config refuses a glob that does not compile.
            if let Ok(matcher) = compile_glob(glob) {
                globs.push((matcher, name.clone()));
            }
        }
        Self { table, globs }
    }

    /// Returns the languages to try for a file, in order. `read_start` must return the first
    /// `MAX_FIRST_LINE_BYTES` of the file, and is called only if the file's name does not decide.
    ///
    /// A name from the config need not be in the table.
    pub fn candidates(
        &self,
        path: &str,
        read_start: impl FnOnce() -> Vec<u8>,
    ) -> Vec<Candidate<'_>> {
        let mut candidates = Vec::new();
        if let Some((_, name)) = self.globs.iter().find(|(glob, _)| glob.is_match(path)) {
            if name != NO_LANGUAGE {
                let is_guess = false;
                candidates.push(Candidate { name, is_guess });
            }
            return candidates;
        }

        let file_name = path.rsplit('/').next().unwrap_or(path);
        self.add_matching(&mut candidates, Certainty::Certain, |spec| {
            spec.file_names.iter().any(|name| name == file_name)
        });
        let lower_case_name = file_name.to_ascii_lowercase();
        self.add_matching(&mut candidates, Certainty::Certain, |spec| {
            has_extension(&lower_case_name, &spec.extensions)
        });
        if candidates.is_empty()
            && let Some(interpreter) = find_interpreter(&read_start())
        {
            self.add_matching(&mut candidates, Certainty::Certain, |spec| {
                spec.interpreters.contains(&interpreter)
            });
        }
        self.add_matching(&mut candidates, Certainty::Guess, |spec| {
            has_extension(&lower_case_name, &spec.shared_extensions)
        });
        candidates
    }

    /// Appends each language for which `matches` returns true, unless it is a candidate already.
    fn add_matching<'a>(
        &'a self,
        candidates: &mut Vec<Candidate<'a>>,
        certainty: Certainty,
        matches: impl Fn(&LanguageSpec) -> bool,
    ) {
        for language in &self.table.languages {
            let name = language.spec.name.as_str();
            if matches(&language.spec) && candidates.iter().all(|other| other.name != name) {
                let is_guess = certainty == Certainty::Guess;
                candidates.push(Candidate { name, is_guess });
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Certainty {
    Certain,
    Guess,
}

/// Compiles a glob of the config's `languages`. As in `.gitignore`, a glob without a slash matches a
/// file's name in any folder, and any other glob matches the path from the project's top. People
/// often write `.tpl` for `*.tpl`, so that matches both the extension and a file of that name.
pub fn compile_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let anchored = if glob.contains('/') {
        glob.trim_start_matches("./")
            .trim_start_matches('/')
            .to_owned()
    } else if glob.starts_with('.') {
        format!("**/*{glob}")
    } else {
        format!("**/{glob}")
    };
    let glob = GlobBuilder::new(&anchored)
        .literal_separator(true)
        .build()?;
    Ok(glob.compile_matcher())
}

fn has_extension(file_name: &str, extensions: &[String]) -> bool {
    extensions.iter().any(|extension| {
        let before_extension = file_name.strip_suffix(extension.as_str());
        before_extension.is_some_and(|before| before.ends_with('.'))
    })
}

/// Returns the program that a script's `#!` line names, without its folder or version.
fn find_interpreter(file_start: &[u8]) -> Option<String> {
    let file_start = &file_start[..file_start.len().min(MAX_FIRST_LINE_BYTES)];
    let text = String::from_utf8_lossy(file_start);
    let first_line = text.trim_start_matches('\u{feff}').lines().next()?;

    for word in first_line.strip_prefix("#!")?.split_whitespace() {
        let program = word.rsplit('/').next().unwrap_or(word);
        // As in `#!/usr/bin/env -S LANG=C python`.
        let belongs_to_env = program == "env" || word.starts_with('-') || word.contains('=');
        if !belongs_to_env {
            let is_version = |character: char| character.is_ascii_digit() || character == '.';
            return Some(program.trim_end_matches(is_version).to_owned());
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn matcher(specs: Value, names_by_glob: Value) -> LanguageMatcher {
        let specs: Vec<LanguageSpec> = serde_json::from_value(specs).unwrap();
        let mut table = LanguageTable {
            languages: Vec::new(),
            names_by_glob: serde_json::from_value(names_by_glob).unwrap(),
        };
        for spec in specs {
            table.languages.push(Language {
                plugin: spec.name.clone(),
                spec,
                digest: String::new(),
                unusable_reason: None,
            });
        }
        LanguageMatcher::new(table)
    }

    /// Returns the candidates' names, with `?` after a guess.
    fn candidates(matcher: &LanguageMatcher, path: &str, text: &str) -> String {
        let mut names = Vec::new();
        for candidate in matcher.candidates(path, || text.into()) {
            let mark = if candidate.is_guess { "?" } else { "" };
            names.push(format!("{}{mark}", candidate.name));
        }
        names.join(" ")
    }

    #[test]
    fn a_name_comes_before_a_first_line_and_that_before_a_shared_extension() {
        let specs = json!([
            {"name": "blade", "extensions": ["blade.php"]},
            {"name": "php", "extensions": ["php"], "sharedExtensions": ["inc"]},
            {"name": "c", "extensions": ["c"], "sharedExtensions": ["inc"]},
            {"name": "ruby", "fileNames": ["Gemfile"], "interpreters": ["ruby"]},
        ]);
        let matcher = matcher(specs, json!({}));
        for (path, text, expected) in [
            ("a/b.PHP", "#!/bin/ruby", "php"),
            ("a.blade.php", "", "blade php"),
            ("a.inc", "", "php? c?"),
            ("a.inc", "#!/bin/ruby", "ruby php? c?"),
            ("a/Gemfile", "", "ruby"),
            ("a.c/rc", "", ""),
            ("c", "", ""),
        ] {
            assert_eq!(candidates(&matcher, path, text), expected, "{path}");
        }
    }

    #[test]
    fn the_longest_glob_of_the_config_decides_alone() {
        let specs = json!([{"name": "c", "extensions": ["h"]}]);
        let globs = json!({"*.h": "cpp", "/asm/*.h": "none", ".x": "c"});
        let matcher = matcher(specs, globs);
        for (path, expected) in [
            ("a/b.h", "cpp"),
            ("asm/b.h", ""),
            ("asm/deep/b.h", "cpp"),
            ("b.x", "c"),
        ] {
            assert_eq!(candidates(&matcher, path, ""), expected, "{path}");
        }
    }

    #[test]
    fn an_interpreter_is_found_however_the_line_is_written() {
        for line in [
            "#!/usr/bin/python",
            "#! /usr/bin/python3.12 -u\nimport os",
            "\u{feff}#!/usr/bin/env python3\r\n",
            "#!/usr/bin/env -S PATH=/opt/bin python -u",
        ] {
            let interpreter = find_interpreter(line.as_bytes());
            assert_eq!(interpreter.as_deref(), Some("python"), "{line}");
        }
        for line in ["", "#!", "#!/usr/bin/env\npython", "\n#!/bin/sh"] {
            assert_eq!(find_interpreter(line.as_bytes()), None, "{line}");
        }
    }
}
