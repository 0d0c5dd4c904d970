//! The *facts* that a language plugin finds in one file, such as its definitions.
//! `wit/provider.wit` says what each fact means.

use std::sync::Arc;
use std::time::Duration;

use super::CheckoutView;
pub use super::bindings::codeindex::sync::facts::{
    Base, Binding, Definition, DefinitionKind, ImportClause, ModuleFiles, NameRules, NameUse,
    Region, RegionKind, Snippet, Span, Value,
};

/// Parses files with their languages. It is a trait because the plugins that do so run in the
/// layers above the calls that ask for facts.
pub trait FileParser: Send + Sync {
    /// Parses `bytes`, the content of the file at `path`. Several threads may parse at once.
    fn parse(&self, path: &str, bytes: &[u8], options: ParseOptions) -> ParseOutcome;

    /// Returns whether a file that is binary, or was not loaded, is source code by its name or by its
    /// `#!` line. `read_start` returns the file's first bytes.
    fn is_source(&self, path: &str, read_start: &dyn Fn() -> Vec<u8>) -> bool;

    /// Asks the query's language which files a module's name means.
    fn find_module(&self, query: ModuleQuery) -> ModuleFiles;
}

/// The WIT's `module-query` resource.
pub struct ModuleQuery {
    pub language: String,
    pub importer: String,
    pub name: String,
    pub view: Arc<CheckoutView>,
}

/// What a provider's call sets for each file.
#[derive(Clone, Copy)]
pub struct ParseOptions {
    /// A larger file is skipped, unless its language accepts large files.
    pub max_bytes: u64,
    /// Caps the usual timeout, which grows with the file's size.
    pub max_time: Duration,
    /// Whether the provider needs the facts that serve only to resolve names.
    pub wants_links: bool,
}

/// What came of giving a file to its language.
pub enum ParseOutcome {
    NoLanguage,
    Parsed {
        language: String,
        facts: Box<Facts>,
    },
    /// The file has a language, but is too large for it or was not loaded.
    Skipped,
    /// The plugin or the config gives the file no facts. The text completes "the file is …".
    Refused(String),
    /// Like `Refused`, but the plugin has crashed, hung or given invalid facts.
    Failed(String),
    /// Like `Refused`, but the cause has nothing to do with the file, and may pass.
    NotTried(String),
}

#[derive(Default)]
pub struct Facts {
    pub texts: Vec<String>,
    pub rules: Option<NameRules>,
    pub package_name: Option<String>,
    pub definitions: Vec<Definition>,
    pub bases: Vec<Base>,
    pub imports: Vec<ImportClause>,
    pub bindings: Vec<Binding>,
    pub uses: Vec<NameUse>,
    pub regions: Vec<Region>,
}

/// The file that a language is parsing, and the facts that it has added so far.
#[derive(Default)]
pub struct SourceFile {
    pub language: String,
    pub path: String,
    pub text: Vec<u8>,
    /// Whether the file has only a shared extension of the language.
    pub is_guess: bool,
    pub wants_links: bool,
    pub facts: Facts,
    /// The size of `facts`, as counted against their limit.
    pub fact_bytes: usize,
}

impl Facts {
    /// Returns the text of a snippet that has passed `check`.
    pub fn text_of<'a>(&'a self, snippet: Snippet, file_text: &'a [u8]) -> &'a [u8] {
        match snippet.text {
            Some(position) => self.texts[position as usize].as_bytes(),
            None => &file_text[snippet.span.start as usize..snippet.span.end as usize],
        }
    }

    /// Fails if a span lies outside a text of this length, or a position outside its list. A
    /// provider can then use them without checks of its own.
    pub fn check(&self, text_length: usize) -> Result<(), String> {
        let checker = Checker {
            facts: self,
            text_length,
        };
        for (position, definition) in self.definitions.iter().enumerate() {
            checker.definition(definition, position)?;
        }
        for base in &self.bases {
            check_position("definition", Some(base.definition), self.definitions.len())?;
            checker.value(base.type_)?;
        }
        for import in &self.imports {
            checker.import(import)?;
        }
        for binding in &self.bindings {
            checker.snippet(binding.name)?;
            checker.span(binding.scope)?;
            checker.value(binding.value)?;
        }
        for name_use in &self.uses {
            checker.snippet(name_use.name)?;
            checker.value(name_use.receiver)?;
        }
        for region in &self.regions {
            checker.span(region.span)?;
        }
        Ok(())
    }
}

struct Checker<'a> {
    facts: &'a Facts,
    text_length: usize,
}

impl Checker<'_> {
    fn span(&self, Span { start, end }: Span) -> Result<(), String> {
        let length = self.text_length;
        if start > end || end as usize > length {
            return Err(format!(
                "{start}..{end} is not a span in a text of {length} bytes"
            ));
        }
        Ok(())
    }

    fn snippet(&self, snippet: Snippet) -> Result<(), String> {
        self.span(snippet.span)?;
        check_position("text", snippet.text, self.facts.texts.len())
    }

    fn definition(&self, definition: &Definition, position: usize) -> Result<(), String> {
        self.snippet(definition.name)?;
        self.snippet(definition.signature)?;
        self.span(definition.extent)?;
        if let Some(doc) = definition.doc {
            self.span(doc)?;
        }
        check_position("earlier definition", definition.parent, position)?;
        check_position("text", definition.qualifier, self.facts.texts.len())?;
        self.value(definition.type_)
    }

    fn value(&self, value: Value) -> Result<(), String> {
        let facts = self.facts;
        match value {
            Value::OfUse(position)
            | Value::ElementOfUse(position)
            | Value::CollectionOfUse(position) => {
                check_position("use", Some(position), facts.uses.len())
            }
            Value::OfDefinition(position) => {
                check_position("definition", Some(position), facts.definitions.len())
            }
            Value::Module(position)
            | Value::DefaultOfModule(position)
            | Value::Package(position) => check_position("text", Some(position), facts.texts.len()),
            Value::Unknown
            | Value::Nothing
            | Value::Expression
            | Value::External
            | Value::OwnType
            | Value::BaseType => Ok(()),
        }
    }

    fn import(&self, import: &ImportClause) -> Result<(), String> {
        if let Some(local) = import.local {
            self.snippet(local)?;
        }
        self.value(import.target)?;
        self.span(import.scope)
    }
}

fn check_position(what: &str, position: Option<u32>, list_length: usize) -> Result<(), String> {
    match position {
        Some(position) if position as usize >= list_length => {
            Err(format!("there is no {what} at position {position}"))
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::super::bindings::codeindex::sync::facts::Role;
    use super::*;

    fn snippet(start: u32, end: u32, text: Option<u32>) -> Snippet {
        let span = Span { start, end };
        Snippet { span, text }
    }

    fn check_one_use(name: Snippet, receiver: Value) -> Result<(), String> {
        let role = Role::Call;
        let facts = Facts {
            texts: vec!["text".into()],
            uses: vec![NameUse {
                name,
                role,
                receiver,
            }],
            ..Facts::default()
        };
        facts.check(10)
    }

    #[test]
    fn a_span_must_lie_in_the_text_and_a_position_in_its_list() {
        assert_eq!(
            check_one_use(snippet(10, 10, Some(0)), Value::Nothing),
            Ok(())
        );
        for (name, receiver, expected) in [
            (snippet(0, 11, None), Value::Nothing, "0..11 is not"),
            (snippet(2, 1, None), Value::Nothing, "2..1 is not"),
            (snippet(0, 1, Some(1)), Value::Nothing, "no text at"),
            (snippet(0, 1, None), Value::OfUse(1), "no use at"),
        ] {
            let error = check_one_use(name, receiver).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
