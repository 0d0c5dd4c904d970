//! C, C++ and CUDA.
//!
//! `c_text` first simplifies the text, and finds the uses, the strings and the macros among its
//! tokens. The other symbols come from the syntax tree of the simplified text, by `rules`.
//! `links` reads the tokens once more, to say what each use may mean.

mod c_text;
mod doubts;
mod guess;
mod includes;
mod links;
mod rules;
mod visibility;

use language_kit::text::BYTE_ORDER_MARK;
use language_kit::{Facts, Language, ParseError, Plugin, Source, Symbol};

use c_text::Dialect;

/// How far before a definition the macros on its line are looked for.
const MAX_LEADING_MACRO_BYTES: usize = 200;

pub static PLUGIN: Plugin = Plugin {
    name: "c",
    version: env!("CARGO_PKG_VERSION"),
    summary: "C, C++ and CUDA",
    languages: &[
        Language {
            extensions: &["c", "h", "inl"],
            shared_extensions: &["inc", "def"],
            find_module: includes::find_header,
            ..Language::new("c", parse_c)
        },
        Language {
            extensions: &[
                "cc", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "ipp", "tpp", "cppm", "ixx",
                "tcc", "ino",
            ],
            find_module: includes::find_header,
            ..Language::new("cpp", parse_cpp)
        },
        Language {
            extensions: &["cu", "cuh"],
            find_module: includes::find_header,
            ..Language::new("cuda", parse_cpp)
        },
    ],
};
language_kit::export!(PLUGIN);

/// Parses C, or a file such as a `.h` header whose content decides whether it is C or C++.
fn parse_c(source: &Source) -> Result<Facts, ParseError> {
    if source.is_guess && !guess::looks_like_c(source.text) {
        return Err(ParseError::OtherLanguage);
    }
    // Only a lower-case `.c` is certainly C. A `.C` file may be C++.
    if source.path.ends_with(".c") {
        parse(source, Dialect::C)
    } else {
        parse(source, Dialect::Unknown)
    }
}

/// Parses C++, or CUDA, which is C++ once `c_text` has blanked its extensions.
fn parse_cpp(source: &Source) -> Result<Facts, ParseError> {
    parse(source, Dialect::Cpp)
}

fn parse(source: &Source, dialect: Dialect) -> Result<Facts, ParseError> {
    let text = source.text;
    let tokens = c_text::tokens::tokenize(text);
    let (simplified, code) = c_text::simplify(text, &tokens, dialect);
    let grammar = if simplified.is_cpp {
        &rules::CPP
    } else {
        &rules::C
    };
    let tree = grammar.build_tree_skipping_blanks(&simplified.text)?;
    let mut facts = grammar.facts(&tree, &simplified.text)?;
    for symbol in &mut facts.symbols {
        include_leading_macros(symbol, text, &simplified.text);
    }
    facts.symbols.extend(simplified.symbols);
    if source.wants_links {
        let file = links::FileTokens {
            all: &tokens,
            code: &code,
            attributes: &simplified.attributes,
            skipped_lines: &simplified.skipped_lines,
            is_cpp: simplified.is_cpp,
        };
        facts.links = links::find_links(&file, &facts.symbols);
    }
    facts.links.rules = Some(visibility::name_rules(simplified.is_cpp));
    facts.links.private_symbols = visibility::private_symbols(source, &facts.symbols);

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

    // The grammar sees only the comments outside function bodies, which serve as doc comments.
    facts.attach_doc_comments(text);
    // An index asks for no links, and gets no comments: in a large C project, their words would fill much of it.
    facts.regions.comments.clear();
    if source.wants_links {
        facts.regions.comments = c_text::tokens::comments(text, &tokens);
    }
    Ok(facts)
}

/// Widens a symbol to the macros that were blanked before it on its line, such as `__global__`.
/// They belong in its signature, and its doc comment stands above them.
fn include_leading_macros(symbol: &mut Symbol, text: &[u8], simplified_text: &[u8]) {
    let end = symbol.whole.start;
    let text_start = if text.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len().min(end)
    } else {
        0
    };
    let search_start = end.saturating_sub(MAX_LEADING_MACRO_BYTES).max(text_start);
    let line_start = match memchr::memrchr(b'\n', &text[search_start..end]) {
        Some(distance) => search_start + distance + 1,
        None if search_start == text_start => text_start,
        None => return,
    };
    let macros = text[line_start..end].trim_ascii_start();
    let is_blanked = simplified_text[line_start..end].trim_ascii().is_empty();
    let is_same_statement = memchr::memchr3(b';', b'{', b'}', macros).is_none();
    if is_blanked && is_same_statement && language_kit::text::leading_identifier(macros).is_some() {
        symbol.whole.start = end - macros.len();
        symbol.signature.start = symbol.whole.start;
    }
}
