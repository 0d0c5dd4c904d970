//! A plugin's description of its languages, and the functions that the host calls.

use crate::bindings::{FilePattern, Manifest, SourceFile};
use crate::{Facts, ModuleFiles, ModuleQuery, ParseError, convert};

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
    /// Says which files a `Value::Module` means.
    pub find_module: fn(&ModuleQuery) -> ModuleFiles,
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
    /// If false, only `rules`, `package`, `private_symbols` and `imports` of the links are used.
    pub wants_links: bool,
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
            find_module: |_| ModuleFiles::Unknown,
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

    fn language(&self, name: &str) -> Option<&Language> {
        self.languages.iter().find(|language| language.name == name)
    }

    /// Implements the export `find-module`.
    pub fn find_module(&self, query: &ModuleQuery) -> ModuleFiles {
        match self.language(&query.language()) {
            Some(language) => (language.find_module)(query),
            None => ModuleFiles::Unknown,
        }
    }

    /// Implements the export `parse`.
    pub fn parse(&self, file: &SourceFile) -> Result<(), ParseError> {
        let Some(language) = self.language(&file.language()) else {
            return Err(ParseError::OtherLanguage);
        };
        let source = Source {
            path: &file.path(),
            text: &file.text(),
            is_guess: file.is_guess(),
            wants_links: file.wants_links(),
        };
        let facts = language.facts(&source)?;
        convert::send_facts(file, source.text, facts);
        Ok(())
    }
}
