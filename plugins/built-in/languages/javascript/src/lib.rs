//! JavaScript, TypeScript, and the components of Vue and Svelte.

mod aliases;
mod assignments;
mod components;
mod rules;
mod script;
mod stripping;
mod tokens;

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
            ..Language::new("javascript", |source| {
                script::parse(Dialect::JavaScript, source.text)
            })
        },
        Language {
            extensions: &["ts", "mts", "cts"],
            interpreters: &["ts-node", "tsx", "deno", "bun"],
            ..Language::new("typescript", parse_typescript)
        },
        Language {
            extensions: &["tsx"],
            ..Language::new("tsx", |source| script::parse(Dialect::Tsx, source.text))
        },
        Language {
            extensions: &["vue"],
            ..Language::new("vue", |source| components::parse(Framework::Vue, source))
        },
        Language {
            extensions: &["svelte"],
            ..Language::new("svelte", |source| {
                components::parse(Framework::Svelte, source)
            })
        },
    ],
};
language_kit::export!(PLUGIN);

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
    script::parse(Dialect::TypeScript, source.text)
}

#[cfg(test)]
mod tests;
