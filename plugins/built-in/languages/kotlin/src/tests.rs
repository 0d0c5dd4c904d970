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
fn renaming_import_has_the_new_name() {
    let text = "import a.b.Old as New\n";
    let import = &facts_of(text).links.imports[0];
    assert_eq!(import.local.as_ref().unwrap().1, "New");
    assert_eq!(import.target, Value::Of(text.find("Old").unwrap()));
}

#[test]
fn doc_comment_before_abstract_is_kept() {
    let text = "val a = 1\n/** About B. */\nabstract class B(c: C) : D() {}\n";
    let class = &facts_of(text).symbols[1];
    assert_eq!(&text[class.doc.clone().unwrap()], "/** About B. */");
}

#[test]
fn unfinished_code_has_errors() {
    for text in [
        "class A {\n fun b( {}\n}",
        "val a = 1\n/* b\nfun c() {}",
        "val a = \"b\nval c = d\"\n",
    ] {
        assert!(facts_of(text).has_errors(), "{text}");
    }
}

#[test]
fn deeply_nested_strings_are_refused() {
    let text = "\"${".repeat(1000);
    let source = Source {
        path: "",
        text: text.as_bytes(),
        is_guess: false,
        wants_links: true,
    };
    assert!(crate::parse(&source).is_err());
}
