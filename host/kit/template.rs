//! The examples in `plugins/examples`, under a new name.

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "javascript")]
    Js,
}

macro_rules! example {
    ($path:literal) => {
        include_str!(concat!("../../plugins/examples/", $path))
    };
}

impl Language {
    /// The command that builds the plugin, and the file that it makes.
    pub fn build(self, name: &str) -> (String, String) {
        let component = format!("{name}.wasm");
        match self {
            Language::Rust => (
                "rustup target add wasm32-wasip2\ncargo build --release --target wasm32-wasip2"
                    .into(),
                format!(
                    "target/wasm32-wasip2/release/{}",
                    component.replace('-', "_")
                ),
            ),
            Language::Python => (
                format!(
                    "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt\n.venv/bin/componentize-py -d wit -w plugin componentize app -o {component}"
                ),
                component,
            ),
            Language::Js => ("npm install\nnpm run build".into(), component),
        }
    }

    /// Each file's path and text.
    pub fn files(self, name: &str) -> Vec<(&'static str, String)> {
        let own: &[_] = match self {
            Language::Rust => &[
                ("Cargo.toml", example!("rust/Cargo.toml.template")),
                ("src/lib.rs", example!("rust/src/lib.rs")),
                (".gitignore", "/target\n"),
            ],
            Language::Python => &[
                ("app.py", example!("python/app.py")),
                ("requirements.txt", example!("python/requirements.txt")),
                (".gitignore", "/.venv\n/*.wasm\n__pycache__\n"),
            ],
            Language::Js => &[
                ("plugin.js", example!("js/plugin.js")),
                ("package.json", example!("js/package.json")),
                ("tsconfig.json", example!("js/tsconfig.json")),
                (".gitignore", "/node_modules\n/types\n/*.wasm\n"),
            ],
        };
        let (command, component) = self.build(name);
        let readme = example!("README.md.template")
            .replace("BUILD", &command)
            .replace("COMPONENT", &component);
        let shared = [
            ("README.md", readme.as_str()),
            ("wit/world.wit", example!("world.wit")),
            (
                "wit/deps/codeindex-sync/provider.wit",
                include_str!("../../wit/provider.wit"),
            ),
        ];
        own.iter()
            .chain(&shared)
            .map(|(path, text)| (*path, text.replace("example-name", name)))
            .collect()
    }
}
