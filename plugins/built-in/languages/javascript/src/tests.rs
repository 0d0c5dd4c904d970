//! Checks the facts that a sample's marks cannot express.

use std::ops::Range;

use language_kit::{Facts, ParseError, Source, SymbolKind};

use crate::PLUGIN;

fn parse(path: &str, text: &str) -> Result<Facts, ParseError> {
    let (_, extension) = path.rsplit_once('.').unwrap();
    let mut languages = PLUGIN.languages.iter();
    let language = languages.find(|language| language.extensions.contains(&extension));
    language.unwrap().facts(&Source {
        path,
        text: text.as_bytes(),
        is_guess: false,
        wants_links: true,
    })
}

fn texts<'a>(text: &'a str, ranges: &[Range<usize>]) -> Vec<&'a str> {
    ranges.iter().map(|range| &text[range.clone()]).collect()
}

#[test]
fn imports_and_exports_give_names() {
    let text = "import plain, {a as b, same} from 'm'; import * as all from 'm';
        export {c as d}; export {default as G} from 'n'; export default c;";
    for path in ["a.js", "a.ts"] {
        let imports = parse(path, text).unwrap().links.imports;
        let mut found = Vec::new();
        for import in &imports {
            let (_, name) = import.local.as_ref().unwrap();
            found.push((name.as_str(), import.is_exported));
        }
        let expected = [
            ("plain", false),
            ("b", false),
            ("same", false),
            ("all", false),
            ("d", true),
            ("G", true),
            ("default", true),
        ];
        assert_eq!(found, expected);
    }
}

#[test]
fn a_translation_file_of_qt_is_another_language() {
    let result = parse(
        "de.ts",
        "\u{feff}<?xml version=\"1.0\"?>\n<TS version=\"2.1\"></TS>",
    );
    assert!(matches!(result, Err(ParseError::OtherLanguage)));
    assert!(parse("cast.ts", "<TS>value").is_ok());
}

#[test]
fn a_component_is_named_by_its_file() {
    for (path, expected) in [
        ("ui/my-button.vue", Some("MyButton")),
        ("ui/my-button/index.vue", Some("MyButton")),
        ("Card.svelte", Some("Card")),
        ("routes/+page.svelte", None),
        ("pages/[id].vue", None),
        ("index.vue", None),
    ] {
        let symbols = parse(path, "").unwrap().symbols;
        assert_eq!(symbols.first().map(|symbol| symbol.name.as_str()), expected);
        assert!(
            symbols
                .iter()
                .all(|symbol| symbol.kind == SymbolKind::Component)
        );
    }
}

#[test]
fn names_with_hyphens_are_renamed_uses() {
    let text = "<template><my-button v-my-dir:a.b :max-size='1' ref='name' /></template>";
    let facts = parse("a.vue", text).unwrap();
    let names: Vec<String> = facts
        .renamed_uses
        .into_iter()
        .map(|used| used.name)
        .collect();
    assert_eq!(names, ["myButton", "MyButton", "vMyDir", "maxSize"]);
    assert!(texts(text, &facts.regions.strings).contains(&"name"));
}

#[test]
fn a_template_in_another_language_is_embedded_code() {
    let text = "<template lang='pug'>p {{ a</template><script lang='coffee'>b = -></script>";
    let facts = parse("a.vue", text).unwrap();
    assert_eq!(
        texts(text, &facts.regions.embedded_code),
        ["p {{ a", "b = ->"]
    );
    assert!(!facts.has_errors());
}

#[test]
fn unfinished_code_has_errors() {
    for (path, text) in [
        ("a.ts", "type A =\nexport function f() {}"),
        ("a.ts", "interface A {\n a: string\nexport function f() {}"),
        ("a.js", "function f(a: Array<string) {}"),
        ("a.js", "type A = {|a: B\nfunction f() {}"),
        ("a.vue", "<template><p :a=\"b></p></template>"),
        ("a.vue", "<template>{{ a( }}</template>"),
        ("a.vue", "<template><p></p>"),
        ("a.vue", "<script>function f( {</script>"),
        ("a.svelte", "<script>let a"),
        ("a.svelte", "<p>{a</p>"),
        ("a.svelte", "{#snippet a()}"),
    ] {
        assert!(parse(path, text).unwrap().has_errors(), "{text}");
    }
}

#[test]
fn an_unfinished_template_does_not_hide_the_script() {
    let text = "<template>{{ a</template>\n<script>function save() {}</script>";
    let facts = parse("form.vue", text).unwrap();
    assert!(facts.symbols.iter().any(|symbol| symbol.name == "save"));
}

#[test]
fn extreme_nesting_is_beyond_the_limits() {
    for unit in ["a:{", "a<b,"] {
        let result = parse("a.ts", &unit.repeat(100_000));
        assert!(matches!(result, Err(ParseError::Failed(_))));
    }
}
