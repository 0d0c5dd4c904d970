//! C#.
//!
//! The branches of an `#if` may stand anywhere, even inside an expression, so no single syntax tree
//! can hold them all. `directives` finds them, `branches` parses the file once for each choice of
//! branches, and `merge` joins the facts that `rules` finds in each tree.

mod branches;
mod directives;
mod links;
mod merge;
mod merge_links;
mod rules;

use language_kit::{Facts, Language, ParseError, Plugin, Source, Tree};

pub static PLUGIN: Plugin = Plugin {
    name: "c-sharp",
    version: env!("CARGO_PKG_VERSION"),
    summary: "C#",
    languages: &[Language {
        extensions: &["cs", "csx"],
        ..Language::new("c-sharp", parse)
    }],
};
language_kit::export!(PLUGIN);

fn parse(source: &Source) -> Result<Facts, ParseError> {
    match directives::find_conditionals(source.text) {
        Some(conditionals) => branches::parse_all_branches(source, &conditionals),
        None => {
            let tree = rules::GRAMMAR.build_tree(source.text)?;
            facts_of_tree(&tree, source.text, source.wants_links)
        }
    }
}

fn facts_of_tree(tree: &Tree, text: &[u8], wants_links: bool) -> Result<Facts, ParseError> {
    let mut facts = rules::GRAMMAR.facts(tree, text)?;
    facts.links = links::collect(tree, text, wants_links);
    Ok(facts)
}

#[cfg(test)]
mod tests {
    use language_kit::Value;

    use super::*;

    fn facts_of(text: &str) -> Facts {
        let source = Source {
            path: "a.cs",
            text: text.as_bytes(),
            is_guess: false,
            wants_links: true,
        };
        PLUGIN.languages[0].facts(&source).unwrap()
    }

    /// Returns the name that each import gives, and the name that is its target.
    fn aliases_of(text: &str) -> Vec<(&str, &str)> {
        let mut aliases = Vec::new();
        for import in facts_of(text).links.imports {
            if let (Some((name, _)), Value::Of(target)) = (import.local, import.target) {
                let original = text[target..].split([' ', ';', '<']).next().unwrap();
                aliases.push((&text[name], original));
            }
        }
        aliases
    }

    #[test]
    fn an_attribute_uses_its_long_name() {
        let facts = facts_of("[Audited, A.Tag<B>(C), OldAttribute, @Exact] class Till {}");
        let names: Vec<&str> = facts.renamed_uses.iter().map(|used| &*used.name).collect();
        assert_eq!(names, ["AuditedAttribute", "TagAttribute"]);
    }

    #[test]
    fn an_attribute_class_has_a_short_name() {
        let aliases = aliases_of("class AuditedAttribute {} class Attribute {}");
        assert_eq!(aliases, [("Audited", "AuditedAttribute")]);
    }

    #[test]
    fn a_using_that_renames_is_an_alias() {
        let text = "using A = B.C; using D = B.E<F>; using H = (I, J); using K.L;";
        assert_eq!(aliases_of(text), [("A", "C"), ("D", "E")]);
    }

    #[test]
    fn only_an_unparsable_branch_is_skipped() {
        let text = "#if false\nnot code at all\n#endif\n#if A\n#else\nclass B {}\n#endif\n";
        let facts = facts_of(text);
        assert!(!facts.has_errors());
        assert_eq!(facts.symbols.len(), 1);
        assert_eq!(facts.regions.skipped_branches.len(), 1);
        let skipped = facts.regions.skipped_branches[0].clone();
        assert_eq!(&text[skipped], "not code at all\n");
    }

    #[test]
    fn errors_are_reported_in_a_file_with_branches() {
        assert!(facts_of("class A {\n#if B\nint c;\n#else\nint d;\n#endif\n").has_errors());
    }
}
