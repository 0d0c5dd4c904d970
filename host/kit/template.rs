//! The files that `plugin new` writes: the examples in `plugins/examples`, under a new name.

use std::str::FromStr;

/// What kind of plugin to write.
pub enum Template {
    Provider(Language),
    /// A language plugin in Rust, made from this grammar.
    Language(GrammarCrate),
}

/// A crate with a tree-sitter grammar, which the user writes as `NAME` or `NAME@VERSION`.
#[derive(Clone)]
pub struct GrammarCrate {
    name: String,
    version: String,
}

impl FromStr for GrammarCrate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let any_version = "*";
        let (name, version) = text.split_once('@').unwrap_or((text, any_version));
        // Both parts go into Cargo.toml.
        let has_only = |part: &str, punctuation: &str| {
            let is_allowed =
                |next: char| next.is_ascii_alphanumeric() || punctuation.contains(next);
            !part.is_empty() && part.chars().all(is_allowed)
        };
        if !has_only(name, "-_") || !has_only(version, ".-+*=^~") {
            return Err("name a crate, such as tree-sitter-zig or tree-sitter-zig@1.1");
        }
        Ok(Self {
            name: name.into(),
            version: version.into(),
        })
    }
}

/// The language that a provider is written in.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

/// How to build a new plugin.
pub struct BuildSteps {
    /// Shell commands, one to a line.
    pub commands: String,
    /// The path of the component that the commands produce.
    pub component: String,
}

/// Includes the text of a file in `plugins/examples`.
macro_rules! example {
    ($path:expr) => {
        include_str!(concat!("../../plugins/examples/", $path))
    };
}

/// Makes the entry for a file of one of our crates, which are not published and so are copied.
///
/// Cargo leaves such a crate's own folder out of our package, as it does any folder with a
/// `Cargo.toml`. So the file is read through a symlink in the example's folder.
macro_rules! copied {
    ($example:literal, $path:literal) => {
        ($path, example!(concat!($example, "/", $path)))
    };
}

/// A file's path in the new folder, and its text.
type TemplateFile = (&'static str, &'static str);

const RUST_FILES: &[TemplateFile] = &[
    ("Cargo.toml", example!("rust/Cargo.toml.template")),
    ("src/lib.rs", example!("rust/src/lib.rs")),
    (".gitignore", "/target\n"),
    (
        "guest/Cargo.toml",
        example!("rust/guest/Cargo.toml.template"),
    ),
    copied!("rust", "guest/src/bindings.rs"),
    copied!("rust", "guest/src/facts.rs"),
    copied!("rust", "guest/src/file_kind.rs"),
    copied!("rust", "guest/src/files.rs"),
    copied!("rust", "guest/src/gap.rs"),
    copied!("rust", "guest/src/job.rs"),
    copied!("rust", "guest/src/lib.rs"),
    copied!("rust", "guest/src/page.rs"),
    copied!("rust", "guest/src/paths.rs"),
    copied!("rust", "guest/src/segments/document_set.rs"),
    copied!("rust", "guest/src/segments/mod.rs"),
    copied!("rust", "guest/src/segments/segment.rs"),
    copied!("rust", "guest/src/segments/table.rs"),
    copied!("rust", "guest/wit/worlds.wit"),
];

const LANGUAGE_FILES: &[TemplateFile] = &[
    ("Cargo.toml", example!("language/Cargo.toml.template")),
    (".cargo/config.toml", example!("language/config.toml")),
    (".gitignore", "/target\n"),
    ("examples/tree.rs", example!("language/examples/tree.rs")),
    ("samples/.gitkeep", ""),
    ("src/lib.rs", example!("language/src/lib.rs")),
    ("src/symbols.scm", example!("language/src/symbols.scm")),
    (
        "language-kit/Cargo.toml",
        example!("language/language-kit/Cargo.toml.template"),
    ),
    copied!("language", "language-kit/src/bindings.rs"),
    copied!("language", "language-kit/src/convert.rs"),
    copied!("language", "language-kit/src/facts.rs"),
    copied!("language", "language-kit/src/links.rs"),
    copied!("language", "language-kit/src/modules.rs"),
    copied!("language", "language-kit/src/grammar.rs"),
    copied!("language", "language-kit/src/lib.rs"),
    copied!("language", "language-kit/src/parser.rs"),
    copied!("language", "language-kit/src/plugin.rs"),
    copied!("language", "language-kit/src/query.rs"),
    copied!("language", "language-kit/src/recovery.rs"),
    copied!("language", "language-kit/src/symbol.rs"),
    copied!("language", "language-kit/src/text.rs"),
    copied!("language", "language-kit/src/walk.rs"),
];

const PYTHON_FILES: &[TemplateFile] = &[
    ("app.py", example!("python/app.py")),
    ("requirements.txt", example!("python/requirements.txt")),
    (".gitignore", "/.venv\n/*.wasm\n__pycache__\n"),
    ("wit/world.wit", example!("world.wit")),
];

const JS_FILES: &[TemplateFile] = &[
    ("plugin.js", example!("js/plugin.js")),
    ("package.json", example!("js/package.json")),
    ("tsconfig.json", example!("js/tsconfig.json")),
    (".gitignore", "/node_modules\n/types\n/*.wasm\n"),
    ("wit/world.wit", example!("world.wit")),
];

const PROVIDER_WIT_FILE: TemplateFile = (
    "wit/deps/codeindex-sync/provider.wit",
    include_str!("../../wit/provider.wit"),
);

/// The path from a copied crate to `provider.wit`'s folder: in our repository, and in a new plugin.
const WIT_PATH_IN_REPOSITORY: &str = "../../../wit";
const WIT_PATH_IN_PLUGIN: &str = "../wit/deps/codeindex-sync";

impl Template {
    pub fn build_steps(&self, name: &str) -> BuildSteps {
        let wasm_file = format!("{name}.wasm");
        match self {
            Template::Provider(Language::Rust) | Template::Language(_) => BuildSteps {
                commands: "rustup target add wasm32-wasip2\n\
                           cargo build --release --target wasm32-wasip2"
                    .into(),
                // Cargo names a library's file with underscores in place of hyphens.
                component: format!(
                    "target/wasm32-wasip2/release/{}",
                    wasm_file.replace('-', "_")
                ),
            },
            Template::Provider(Language::Python) => BuildSteps {
                commands: format!(
                    "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt\n\
                     .venv/bin/componentize-py -d wit -w plugin componentize app -o {wasm_file}"
                ),
                component: wasm_file,
            },
            Template::Provider(Language::Js) => BuildSteps {
                commands: "npm install\nnpm run build".into(),
                component: wasm_file,
            },
        }
    }

    /// Returns the path and text of each file of a new plugin called `name`.
    pub fn files(&self, name: &str) -> Vec<(&'static str, String)> {
        let provider_readme = example!("README.md.template");
        let (readme, other_files) = match self {
            Template::Provider(Language::Rust) => (provider_readme, RUST_FILES),
            Template::Provider(Language::Python) => (provider_readme, PYTHON_FILES),
            Template::Provider(Language::Js) => (provider_readme, JS_FILES),
            Template::Language(_) => (example!("language/README.md.template"), LANGUAGE_FILES),
        };

        // The words in capitals, and `example-name`, are placeholders in the templates.
        let build_steps = self.build_steps(name);
        let readme = readme
            .replace("BUILD", &build_steps.commands)
            .replace("COMPONENT", &build_steps.component);
        let mut templates = vec![("README.md", readme.as_str()), PROVIDER_WIT_FILE];
        templates.extend(other_files);

        let mut files = Vec::new();
        for (path, template) in templates {
            let mut text = template
                .replace("example-name", name)
                .replace(WIT_PATH_IN_REPOSITORY, WIT_PATH_IN_PLUGIN);
            if let Template::Language(grammar) = self {
                text = text
                    .replace("GRAMMAR_CRATE", &grammar.name)
                    .replace("GRAMMAR_VERSION", &grammar.version);
            }
            files.push((path, text));
        }
        files
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::path::Path;

    use super::*;

    #[test]
    fn a_new_plugin_gets_every_file_of_the_crate_that_it_needs() {
        assert_has_whole_crate(RUST_FILES, "guest");
        assert_has_whole_crate(LANGUAGE_FILES, "language-kit");
    }

    #[track_caller]
    fn assert_has_whole_crate(template: &[TemplateFile], folder: &str) {
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins/built-in");
        let mut expected = BTreeSet::new();
        for entry in walkdir::WalkDir::new(built_in.join(folder)) {
            let entry = entry.unwrap();
            if entry.file_type().is_file() {
                expected.insert(entry.path().strip_prefix(&built_in).unwrap().to_owned());
            }
        }

        let paths = template.iter().map(|(path, _)| Path::new(path).to_owned());
        let written: BTreeSet<_> = paths.filter(|path| path.starts_with(folder)).collect();
        assert_eq!(written, expected);
    }
}
