//! JavaScript and TypeScript.

mod rules;

use language_kit::{Language, Plugin};

pub static PLUGIN: Plugin = Plugin {
    name: "javascript",
    version: env!("CARGO_PKG_VERSION"),
    summary: "JavaScript and TypeScript",
    languages: &[
        Language {
            extensions: &["js", "jsx", "mjs", "cjs"],
            interpreters: &["node", "nodejs"],
            ..Language::new("javascript", |source| rules::JAVASCRIPT.parse(source.text))
        },
        Language {
            extensions: &["ts", "mts", "cts"],
            interpreters: &["ts-node", "tsx", "deno", "bun"],
            ..Language::new("typescript", |source| rules::TYPESCRIPT.parse(source.text))
        },
        Language {
            extensions: &["tsx"],
            ..Language::new("tsx", |source| rules::TSX.parse(source.text))
        },
    ],
};
language_kit::export!(PLUGIN);
