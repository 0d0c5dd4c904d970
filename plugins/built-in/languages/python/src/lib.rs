//! Python, and Jupyter notebooks that are written in it.

mod annotations;
mod links;
mod modules;
mod notebook;
mod rules;

use language_kit::{Facts, Language, ParseError, Plugin};

pub static PLUGIN: Plugin = Plugin {
    name: "python",
    version: env!("CARGO_PKG_VERSION"),
    summary: "Python and Jupyter notebooks",
    languages: &[
        Language {
            extensions: &["py", "pyi", "pyw"],
            file_names: &["SConstruct", "SConscript"],
            interpreters: &["python", "pypy"],
            find_module: modules::find_module,
            ..Language::new("python", |source| parse_python(source.text))
        },
        Language {
            extensions: &["ipynb"],
            // Most of a large notebook is the images in its outputs.
            accepts_large_files: true,
            find_module: modules::find_module,
            ..Language::new("notebook", |source| notebook::parse(source.text))
        },
    ],
};
language_kit::export!(PLUGIN);

fn parse_python(text: &[u8]) -> Result<Facts, ParseError> {
    let mut facts = rules::GRAMMAR.parse(text)?;
    annotations::remove_quoted_types_from_strings(&mut facts);
    facts.links.rules = Some(links::name_rules());
    Ok(facts)
}
