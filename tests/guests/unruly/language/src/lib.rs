//! A language for tests, which misbehaves as a file's first line says. It needs no grammar: a line
//! `def NAME` defines a function, and a line `use NAME` uses one.
//!
//! Tests make variants of the component by replacing the texts that go through `black_box`.

use std::hint::black_box;
use std::time::Duration;

use codeindex::sync::description::FilePattern;
use codeindex::sync::facts::{Definition, DefinitionKind, NameUse, Role, Snippet, Span, Value};
use codeindex::sync::log::{Level, log};
use exports::codeindex::sync::parser::{Guest, Manifest, ParseError, SourceFile};

wit_bindgen::generate!({ path: "../../../../wit", world: "language" });

struct Plugin;
export!(Plugin);

impl Guest for Plugin {
    fn describe(manifest: Manifest) {
        manifest.identify("toy", black_box("version-1"), "Misbehaves on request");
        let language = black_box("toyish");
        manifest.add_language(language);
        manifest.add_pattern(language, &FilePattern::Extension("toy".into()));
        manifest.add_pattern(language, &FilePattern::Interpreter("toy".into()));
        manifest.add_pattern(language, &FilePattern::SharedExtension("inc".into()));
        if black_box("asks-for-none").ends_with("some") {
            manifest.need_checkout();
        }
    }

    fn parse(file: SourceFile) -> Result<(), ParseError> {
        log(Level::Info, &format!("parsing {}", file.path()));
        let Ok(text) = String::from_utf8(file.text()) else {
            return Err(ParseError::Failed("not UTF-8".into()));
        };
        if file.is_guess() && !text.starts_with("def ") {
            return Err(ParseError::OtherLanguage);
        }
        misbehave(&file, text.lines().next().unwrap_or_default())?;

        let mut offset = 0;
        for line in text.split_inclusive('\n') {
            let end = offset + line.trim_end_matches(['\r', '\n']).len();
            if line.starts_with("def ") {
                file.add_definitions(&[function(snippet(offset + "def ".len(), end))]);
            } else if line.starts_with("use ") {
                file.add_uses(&[call(snippet(offset + "use ".len(), end))]);
            }
            offset += line.len();
        }
        Ok(())
    }
}

fn misbehave(file: &SourceFile, first_line: &str) -> Result<(), ParseError> {
    match first_line.split_once(' ').unwrap_or((first_line, "")) {
        ("crash", _) => panic!("as the file asked"),
        ("spin", _) => loop {
            black_box(());
        },
        ("sleep", _) => std::thread::sleep(Duration::from_secs(3600)),
        ("allocate", mebibytes) => {
            let memory = black_box(vec![1_u8; mebibytes.parse::<usize>().unwrap() << 20]);
            // Hold the memory long enough for another thread to run out.
            std::thread::sleep(Duration::from_millis(100));
            drop(memory);
        }
        ("overreach", _) => file.add_definitions(&[function(snippet(0, 1 << 30))]),
        ("flood", _) => loop {
            file.add_uses(&[call(snippet(0, 1)); 1000]);
        },
        ("repeat", _) => {
            let long_text = Snippet {
                text: Some(0),
                ..snippet(0, 1)
            };
            let definition = Definition {
                qualifier: Some(0),
                ..function(long_text)
            };
            file.add_texts(&[".".repeat(500)]);
            file.add_definitions(&vec![definition; file.text().len() / 2]);
        }
        ("refuse", reason) => return Err(ParseError::Failed(reason.into())),
        ("peek", _) => {
            let variable_count = std::env::vars().count();
            let has_files = ["/", ".", "/data"]
                .iter()
                .any(|folder| std::fs::read_dir(folder).is_ok());
            let seen = format!("sees {variable_count} variables; sees files: {has_files}");
            log(Level::Info, &seen);
        }
        _ => {}
    }
    Ok(())
}

fn snippet(start: usize, end: usize) -> Snippet {
    let span = Span {
        start: start as u32,
        end: end as u32,
    };
    Snippet { span, text: None }
}

fn function(name: Snippet) -> Definition {
    Definition {
        name,
        kind: DefinitionKind::Function,
        is_declaration: false,
        is_exported: None,
        is_test: false,
        parent: None,
        qualifier: None,
        extent: name.span,
        signature: name,
        doc: None,
        type_: Value::Unknown,
    }
}

fn call(name: Snippet) -> NameUse {
    NameUse {
        name,
        role: Role::Call,
        receiver: Value::Nothing,
    }
}
