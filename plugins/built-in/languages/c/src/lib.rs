//! C and C++.
//!
//! `c_text` first simplifies the text, and finds the uses, the strings and the macros among its
//! tokens. The other symbols come from the syntax tree of the simplified text, by `rules`.

mod c_text;
mod doubts;
mod rules;

use language_kit::{Facts, Grammar, Language, ParseError, Plugin, Source};

use c_text::SimplifiedSource;

pub static PLUGIN: Plugin = Plugin {
    name: "c",
    version: env!("CARGO_PKG_VERSION"),
    summary: "C and C++",
    languages: &[
        Language {
            extensions: &["c", "h", "inl"],
            ..Language::new("c", parse_c)
        },
        Language {
            extensions: &[
                "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "ipp", "tpp", "cppm", "ixx",
            ],
            ..Language::new("cpp", parse_cpp)
        },
    ],
};
language_kit::export!(PLUGIN);

/// Parses C, or a file such as a `.h` header whose content decides whether it is C or C++.
fn parse_c(source: &Source) -> Result<Facts, ParseError> {
    let simplified = c_text::simplify(source.text);
    // Only a lower-case `.c` is certainly C. A `.C` file may be C++.
    let grammar = if simplified.looks_like_cpp && !source.path.ends_with(".c") {
        &rules::CPP
    } else {
        &rules::C
    };
    parse_simplified(grammar, source.text, simplified)
}

fn parse_cpp(source: &Source) -> Result<Facts, ParseError> {
    parse_simplified(&rules::CPP, source.text, c_text::simplify(source.text))
}

fn parse_simplified(
    grammar: &'static Grammar,
    text: &[u8],
    simplified: SimplifiedSource,
) -> Result<Facts, ParseError> {
    let tree = grammar.build_tree(&simplified.text)?;
    let mut facts = grammar.facts(&tree, &simplified.text)?;
    facts.symbols.extend(simplified.symbols);
    facts.uses = simplified.uses;
    facts.regions.strings = simplified.strings;
    facts.regions.skipped_branches =
        doubts::words_in_skipped_branches(text, simplified.skipped_lines, &facts.symbols);

    // The uses come from the tokens, so an error loses none.
    facts.regions.lost.clear();
    if facts.has_errors() {
        facts.regions.near_errors =
            doubts::words_near_errors(tree.root_node(), &simplified.text, &facts);
    }

    // The grammar sees only the comments outside function bodies. They serve as doc comments, but
    // are not reported: in a large C project, their words would fill much of the index.
    facts.attach_doc_comments(text);
    facts.regions.comments.clear();
    Ok(facts)
}
