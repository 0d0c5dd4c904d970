//! A plugin's description of its languages, and the two functions that the host calls.

use crate::bindings::{self, FilePattern, Manifest, SourceFile};
use crate::{Facts, ParseError};

pub struct Plugin {
    pub name: &'static str,
    pub version: &'static str,
    pub summary: &'static str,
    pub languages: &'static [Language],
}

/// A language, and the files that are written in it.
pub struct Language {
    pub name: &'static str,
    /// Without the dot.
    pub extensions: &'static [&'static str],
    /// The extensions that other languages have too. See [`Source::is_guess`].
    pub shared_extensions: &'static [&'static str],
    /// Whole names, such as `Gemfile`.
    pub file_names: &'static [&'static str],
    /// The programs that a script's `#!` line may name, without a version.
    pub interpreters: &'static [&'static str],
    /// Whether to get files of any size, because only a small part of each is code.
    pub accepts_large_files: bool,
    pub parse: fn(&Source) -> Result<Facts, ParseError>,
}

/// A file to parse.
pub struct Source<'a> {
    /// Relative to the project.
    pub path: &'a str,
    /// Usually UTF-8, but it need not be valid.
    pub text: &'a [u8],
    /// Whether the file has only a shared extension. If the text looks like another language,
    /// return `ParseError::OtherLanguage`.
    pub is_guess: bool,
}

impl Language {
    /// Creates a language with no files yet, to be completed as in
    /// `Language { extensions: &["go"], ..Language::new("go", parse) }`.
    pub const fn new(name: &'static str, parse: fn(&Source) -> Result<Facts, ParseError>) -> Self {
        Self {
            name,
            extensions: &[],
            shared_extensions: &[],
            file_names: &[],
            interpreters: &[],
            accepts_large_files: false,
            parse,
        }
    }

    /// Returns the file's facts as the host gets them.
    pub fn facts(&self, source: &Source) -> Result<Facts, ParseError> {
        let mut facts = (self.parse)(source)?;
        facts.remove_uses_at_definitions();
        facts.attach_doc_comments(source.text);
        Ok(facts)
    }

    fn describe(&self, manifest: &Manifest) {
        manifest.add_language(self.name);
        let add = |pattern| manifest.add_pattern(self.name, &pattern);
        for &name in self.file_names {
            add(FilePattern::FileName(name.into()));
        }
        for &extension in self.extensions {
            add(FilePattern::Extension(extension.into()));
        }
        for &interpreter in self.interpreters {
            add(FilePattern::Interpreter(interpreter.into()));
        }
        for &extension in self.shared_extensions {
            add(FilePattern::SharedExtension(extension.into()));
        }
        if self.accepts_large_files {
            manifest.accept_large_files(self.name);
        }
    }
}

impl Plugin {
    /// Implements the export `describe`.
    pub fn describe(&self, manifest: &Manifest) {
        manifest.identify(self.name, self.version, self.summary);
        for language in self.languages {
            language.describe(manifest);
        }
    }

    /// Implements the export `parse`.
    pub fn parse(&self, file: &SourceFile) -> Result<(), ParseError> {
        let name = file.language();
        let Some(language) = self.languages.iter().find(|language| language.name == name) else {
            return Err(ParseError::OtherLanguage);
        };
        let source = Source {
            path: &file.path(),
            text: &file.text(),
            is_guess: file.is_guess(),
        };
        let facts = language.facts(&source)?;
        bindings::send_facts(file, source.text, facts);
        Ok(())
    }
}
