//! Tests of what the marks in sample files cannot show.

use language_kit::{Facts, Source, Value};

fn facts_of(text: &str) -> Facts {
    let source = Source {
        path: "",
        text: text.as_bytes(),
        is_guess: false,
        wants_links: true,
    };
    crate::PLUGIN.languages[0].facts(&source).unwrap()
}

#[test]
fn renaming_imports_and_exports_are_aliases() {
    let text = "import a.b.{C => D, E => _, F => F}, g.H as I\nexport j.{k as l}\n";
    let mut found = Vec::new();
    for import in facts_of(text).links.imports {
        let Value::Of(original) = import.target else {
            panic!("the target is no use");
        };
        let (name, _text) = import.local.unwrap();
        found.push((&text[original..=original], &text[name], import.is_exported));
    }
    assert_eq!(
        found,
        [("C", "D", false), ("H", "I", false), ("k", "l", true)]
    );
}

#[test]
fn function_ends_before_the_next_doc_comment() {
    let text = "object A {\n  def b =\n    1\n\n  /** About c. */\n  def c = 2\n}\n";
    let function = &facts_of(text).symbols[1];
    assert_eq!(&text[function.whole.clone()], "def b =\n    1");
}

#[test]
fn invalid_utf8_does_not_crash_the_parser() {
    let source = Source {
        path: "",
        text: &[0xff; 20_000],
        is_guess: false,
        wants_links: true,
    };
    if let Ok(facts) = crate::parse(&source) {
        assert!(facts.has_errors());
    }
}
