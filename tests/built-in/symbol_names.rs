//! How `symbols` reads a name, and which paths it takes for tests.

use crate::names::Qualified;
use crate::paths::{is_test, is_within};

#[test]
fn a_name_is_split_as_each_language_writes_it() {
    let cases: [(&str, &[&str], &str); 14] = [
        ("total", &[], "total"),
        ("total()", &[], "total"),
        ("shop.Cart.total", &["shop", "Cart"], "total"),
        ("::shop::Cart<T>::total", &["shop", "Cart"], "total"),
        ("Cart#total", &["Cart"], "total"),
        ("Cart.#secret", &["Cart"], "#secret"),
        ("#secret", &[], "#secret"),
        ("\\App\\Cart->total", &["App", "Cart"], "total"),
        ("Cart::operator->", &["Cart"], "operator->"),
        ("Cart::operator()", &["Cart"], "operator()"),
        (
            "Cart::operator std::string",
            &["Cart"],
            "operator std::string",
        ),
        ("operator.add", &["operator"], "add"),
        ("Größe.größer", &["Größe"], "größer"),
        (".", &[], "."),
    ];
    for (text, qualifiers, name) in cases {
        assert_eq!(
            Qualified::parse(text),
            Qualified {
                qualifiers: qualifiers.into(),
                name
            },
            "{text}"
        );
    }
}

#[test]
fn qualifiers_fit_containers_exactly_and_modules_loosely() {
    let fits = |text| {
        let (asked, containers) = (Qualified::parse(text), ["Cart", "Line"]);
        (
            asked.fits_exactly(&containers),
            asked.fits_loosely("src/shop.py", &containers),
        )
    };
    assert_eq!(["Line.a", "Cart.Line.a"].map(fits), [(true, true); 2]);
    assert_eq!(["Cart.a", "shop.Line.a"].map(fits), [(false, true); 2]);
    assert_eq!(["Line.Cart.a", "Car.a"].map(fits), [(false, false); 2]);
}

#[test]
fn a_test_is_known_by_whole_words() {
    for path in [
        "tests/a.rs",
        "a/__tests__/b.js",
        "a_test.go",
        "test_a.py",
        "a.spec.ts",
        "CartTest.java",
        "A.Tests/B.cs",
    ] {
        assert!(is_test(path), "{path}");
    }
    for path in [
        "contest.py",
        "latest/a.go",
        "src/attest.c",
        "inspect.py",
        "Testament.java",
    ] {
        assert!(!is_test(path), "{path}");
    }
}

#[test]
fn a_folder_does_not_hold_its_namesakes() {
    assert_eq!(
        ["src", "src/a", "src.rs", "srcs/a"].map(|path| is_within(path, "src")),
        [true, true, false, false]
    );
    assert!(is_within("a", ""));
}
