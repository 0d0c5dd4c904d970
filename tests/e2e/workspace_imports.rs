//! An import that names the package of a repository beside its own.

use crate::support::*;

/// Commits the `files`, whose first folder is a repository. `decoy` defines `price` too, under another
/// package's name. Returns the references to the `price` at `definition`.
fn references(files: &[(&str, &str)], definition: &str) -> String {
    let world = World::new();
    for (path, text) in files {
        let (name, path) = path.split_once('/').unwrap();
        world.empty_repo(&format!("work/{name}")).commit(path, text);
    }
    let hits = world.at("work").run(&["refs", definition, "--json"]).hits();
    let mut places = Vec::new();
    for hit in hits {
        assert_lacks(hit["text"].as_str().unwrap(), "by name");
        places.push(format!("{}:{}", hit["path"].as_str().unwrap(), hit["line"]));
    }
    places.join(" ")
}

#[test]
fn package_json_names_a_package() {
    let price = "export function price() {}\n";
    let files = [
        (
            "lib/package.json",
            r#"{"name": "@shop/money", "main": "src/index.ts"}"#,
        ),
        ("lib/src/index.ts", price),
        (
            "decoy/package.json",
            r#"{"name": "other", "main": "index.ts"}"#,
        ),
        ("decoy/index.ts", price),
        (
            "app/a.ts",
            "import { price } from '@shop/money';\nprice();\n",
        ),
        ("app/b.ts", "import { price } from 'other';\nprice();\n"),
    ];
    assert_eq!(
        references(&files, "lib/src/index.ts:1:17"),
        "app/a.ts:1 app/a.ts:2"
    );
}

#[test]
fn cargo_toml_names_a_crate() {
    let price = "pub fn price() {}\n";
    let files = [
        ("lib/Cargo.toml", "[package]\nname = \"shop-money\"\n"),
        ("lib/src/lib.rs", price),
        ("decoy/Cargo.toml", "[package]\nname = \"other\"\n"),
        ("decoy/src/lib.rs", price),
        (
            "app/Cargo.toml",
            "[package]\nname = \"app\"\n[dependencies]\nshop-money = \"1\"\nother = \"1\"\n",
        ),
        (
            "app/src/main.rs",
            "fn main() {\n    shop_money::price();\n    other::price();\n}\n",
        ),
    ];
    assert_eq!(
        references(&files, "lib/src/lib.rs:1:8"),
        "app/src/main.rs:2"
    );
}

#[test]
fn pyproject_toml_makes_a_package_importable_and_a_repository_prefers_its_own_module() {
    let price = "def price(): ...\n";
    let files = [
        ("lib/pyproject.toml", "[project]\nname = \"shop-money\"\n"),
        ("lib/src/money/__init__.py", price),
        ("app/a.py", "import money\nmoney.price()\n"),
        ("decoy/money.py", price),
        ("decoy/b.py", "import money\nmoney.price()\n"),
    ];
    assert_eq!(
        references(&files, "lib/src/money/__init__.py:1:5"),
        "app/a.py:2"
    );
}

#[test]
fn a_java_class_is_imported_from_a_sibling_unless_its_own_repository_has_it() {
    let money = "package shop;\npublic class Money {\n    public static void price() {}\n}\n";
    let user =
        "package app;\nimport shop.Money;\nclass Cart {\n    void pay() { Money.price(); }\n}\n";
    let mut files = vec![("lib/shop/Money.java", money), ("app/app/Cart.java", user)];
    assert_eq!(
        references(&files, "lib/shop/Money.java:3:24"),
        "app/app/Cart.java:4"
    );
    files.push(("app/shop/Money.java", money));
    assert_eq!(references(&files, "lib/shop/Money.java:3:24"), "");
}
