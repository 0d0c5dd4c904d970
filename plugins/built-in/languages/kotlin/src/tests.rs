//! Tests of what the marks in sample files cannot show.

use language_kit::{Facts, Source};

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
fn renaming_import_is_an_alias() {
    let text = "import a.b.Old as New\nimport a.Same as Same\n";
    let aliases = facts_of(text).aliases;
    assert_eq!(aliases.len(), 1);
    assert_eq!(&text[aliases[0].name.clone()], "New");
    assert_eq!(&text[aliases[0].original.clone()], "Old");
    assert_eq!(&text[aliases[0].module.clone().unwrap()], "a.b");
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
