//! JavaScript, TypeScript, and the components of Vue and Svelte.

mod assignments;
mod components;
mod links;
mod modules;
mod rules;
mod script;
mod stripping;
mod tokens;
mod variance;

use language_kit::text::BYTE_ORDER_MARK;
use language_kit::{Facts, Language, ParseError, Plugin, Source};

use components::Framework;
use script::Dialect;

pub static PLUGIN: Plugin = Plugin {
    name: "javascript",
    version: env!("CARGO_PKG_VERSION"),
    summary: "JavaScript, TypeScript, Vue and Svelte",
    languages: &[
        Language {
            extensions: &["js", "jsx", "mjs", "cjs", "js.flow"],
            interpreters: &["node", "nodejs"],
            ..language("javascript", |source| {
                parse_script(Dialect::JavaScript, source)
            })
        },
        Language {
            extensions: &["ts", "mts", "cts"],
            interpreters: &["ts-node", "tsx", "deno", "bun"],
            ..language("typescript", parse_typescript)
        },
        Language {
            extensions: &["tsx"],
            ..language("tsx", |source| parse_script(Dialect::Tsx, source))
        },
        Language {
            extensions: &["vue"],
            ..language("vue", |source| components::parse(Framework::Vue, source))
        },
        Language {
            extensions: &["svelte"],
            ..language("svelte", |source| {
                components::parse(Framework::Svelte, source)
            })
        },
    ],
};
language_kit::export!(PLUGIN);

const fn language(name: &'static str, parse: fn(&Source) -> Result<Facts, ParseError>) -> Language {
    Language {
        find_module: modules::find_module,
        ..Language::new(name, parse)
    }
}

fn parse_script(dialect: Dialect, source: &Source) -> Result<Facts, ParseError> {
    let mut facts = script::parse(dialect, source.text, source.wants_links)?;
    facts.links.rules = Some(links::name_rules());
    // A declaration file exports even the names that it does not mark with `export`.
    if source.path.contains(".d.") {
        facts.links.private_symbols.clear();
    }
    Ok(facts)
}

/// How Qt's translation files begin, which are XML and also end in `.ts`.
const QT_TRANSLATION_STARTS: [&[u8]; 4] =
    [b"<?xml", b"<!DOCTYPE TS", b"<TS version", b"<TS language"];

fn parse_typescript(source: &Source) -> Result<Facts, ParseError> {
    let without_mark = source.text.strip_prefix(BYTE_ORDER_MARK);
    let content = without_mark.unwrap_or(source.text).trim_ascii_start();
    if QT_TRANSLATION_STARTS
        .iter()
        .any(|start| content.starts_with(start))
    {
        return Err(ParseError::OtherLanguage);
    }
    parse_script(Dialect::TypeScript, source)
}

#[cfg(test)]
mod tests;
