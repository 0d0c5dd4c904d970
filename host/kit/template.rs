//! The files that `plugin new` writes: the examples in `plugins/examples`, under a new name.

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

/// Makes the entry for a file of the `guest` crate, which is not published and so is copied.
///
/// Cargo leaves the `guest` crate's own folder out of our package, as it does any folder with a
/// `Cargo.toml`. So the file is read through a symlink in `plugins/examples/rust/guest`.
macro_rules! guest_file {
    ($path:literal) => {
        (
            concat!("guest/", $path),
            example!(concat!("rust/guest/", $path)),
        )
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
    guest_file!("src/bindings.rs"),
    guest_file!("src/files.rs"),
    guest_file!("src/gap.rs"),
    guest_file!("src/job.rs"),
    guest_file!("src/lib.rs"),
    guest_file!("src/page.rs"),
    guest_file!("src/paths.rs"),
    guest_file!("src/segments/document_set.rs"),
    guest_file!("src/segments/mod.rs"),
    guest_file!("src/segments/segment.rs"),
    guest_file!("src/segments/table.rs"),
    guest_file!("wit/worlds.wit"),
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

/// The path from the `guest` crate to `provider.wit`'s folder: in our repository, and in a new
/// plugin.
const WIT_PATH_IN_REPOSITORY: &str = "../../../wit";
const WIT_PATH_IN_PLUGIN: &str = "../wit/deps/codeindex-sync";

impl Language {
    pub fn build_steps(self, name: &str) -> BuildSteps {
        let wasm_file = format!("{name}.wasm");
        match self {
            Language::Rust => BuildSteps {
                commands: "rustup target add wasm32-wasip2\n\
                           cargo build --release --target wasm32-wasip2"
                    .into(),
                // Cargo names a library's file with underscores in place of hyphens.
                component: format!(
                    "target/wasm32-wasip2/release/{}",
                    wasm_file.replace('-', "_")
                ),
            },
            Language::Python => BuildSteps {
                commands: format!(
                    "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt\n\
                     .venv/bin/componentize-py -d wit -w plugin componentize app -o {wasm_file}"
                ),
                component: wasm_file,
            },
            Language::Js => BuildSteps {
                commands: "npm install\nnpm run build".into(),
                component: wasm_file,
            },
        }
    }

    /// Returns the path and text of each file of a new plugin called `name`.
    pub fn files(self, name: &str) -> Vec<(&'static str, String)> {
        let build_steps = self.build_steps(name);
        // `BUILD`, `COMPONENT` and `example-name` are placeholders in the templates.
        let readme = example!("README.md.template")
            .replace("BUILD", &build_steps.commands)
            .replace("COMPONENT", &build_steps.component);
        let mut templates = vec![("README.md", readme.as_str()), PROVIDER_WIT_FILE];
        templates.extend(match self {
            Language::Rust => RUST_FILES,
            Language::Python => PYTHON_FILES,
            Language::Js => JS_FILES,
        });

        let mut files = Vec::new();
        for (path, template) in templates {
            let text = template
                .replace("example-name", name)
                .replace(WIT_PATH_IN_REPOSITORY, WIT_PATH_IN_PLUGIN);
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
    fn a_rust_plugin_gets_every_file_of_the_guest_crate() {
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR")).join("plugins/built-in");
        let mut expected = BTreeSet::new();
        for entry in walkdir::WalkDir::new(built_in.join("guest")) {
            let entry = entry.unwrap();
            if entry.file_type().is_file() {
                expected.insert(entry.path().strip_prefix(&built_in).unwrap().to_owned());
            }
        }

        let paths = RUST_FILES
            .iter()
            .map(|(path, _)| Path::new(path).to_owned());
        let written: BTreeSet<_> = paths.filter(|path| path.starts_with("guest")).collect();
        assert_eq!(written, expected);
    }
}
