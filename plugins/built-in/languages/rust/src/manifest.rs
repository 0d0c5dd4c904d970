//! Reads the names of a crate and of its dependencies from a `Cargo.toml`.

/// Every name here is spelled as in code, with `_` for `-`.
#[derive(Default)]
pub struct Manifest {
    /// The folder that the `Cargo.toml` is in.
    pub folder: String,
    pub package_name: Option<String>,
    pub library_name: Option<String>,
    pub library_path: Option<String>,
    /// The root files that sections such as `[lib]` and `[[bin]]` name, relative to `folder`.
    pub target_paths: Vec<String>,
    pub dependencies: Vec<String>,
    /// For `new = { package = "old" }`: the new name, and the package's own.
    pub renamed_dependencies: Vec<(String, String)>,
}

impl Manifest {
    pub fn parse(folder: &str, text: &str) -> Self {
        let mut manifest = Self {
            folder: folder.into(),
            ..Self::default()
        };
        let mut section = "";
        for line in text.trim_start_matches('\u{feff}').lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            if line.starts_with('[') {
                section = line.trim_matches(['[', ']', ' ']);
            } else if let Some((key, value)) = line.split_once('=') {
                manifest.add_entry(section, key.trim(), value);
            }
        }
        manifest
    }

    fn add_entry(&mut self, section: &str, key: &str, value: &str) {
        match (section, key) {
            ("package", "name") => self.package_name = first_string(value).map(as_in_code),
            ("lib", "name") => self.library_name = first_string(value).map(as_in_code),
            ("lib", "path") => {
                self.library_path = first_string(value).map(String::from);
                self.target_paths.extend(self.library_path.clone());
            }
            ("bin" | "test" | "example" | "bench", "path") => {
                self.target_paths
                    .extend(first_string(value).map(String::from));
            }
            _ if section.ends_with("dependencies") => {
                let (name, setting) = key.split_once('.').unwrap_or((key, ""));
                self.add_dependency(name, &format!("{setting}={value}"));
            }
            _ => {
                if let Some((_, name)) = section.split_once("dependencies.") {
                    self.add_dependency(name, &format!("{key}={value}"));
                }
            }
        }
    }

    /// `settings` has the form `key = value, key = value`, with or without braces.
    fn add_dependency(&mut self, name: &str, settings: &str) {
        let name = as_in_code(name.trim_matches('"'));
        for setting in settings.split(['{', ',']) {
            if let Some((key, value)) = setting.split_once('=')
                && key.trim() == "package"
                && let Some(package) = first_string(value)
            {
                self.renamed_dependencies
                    .push((name.clone(), as_in_code(package)));
            }
        }
        self.dependencies.push(name);
    }
}

/// Returns the text between the first two quotes.
pub fn first_string(text: &str) -> Option<&str> {
    text.split(['"', '\'']).nth(1)
}

fn as_in_code(name: &str) -> String {
    name.replace('-', "_")
}

#[cfg(test)]
mod tests {
    use super::Manifest;

    #[test]
    fn reads_each_form_of_dependency() {
        let text = "\u{feff}[package]\r\nname = 'my-shop' # a comment\r\n\
            [dependencies]\nplain-one = \"1\"\nshared.workspace = true\n\
            new = { version = \"1\", package = \"old-one\" }\n\
            [target.'cfg(unix)'.dev-dependencies.table]\npackage = \"other\"\n";
        let manifest = Manifest::parse("", text);
        assert_eq!(manifest.package_name.as_deref(), Some("my_shop"));
        assert_eq!(
            manifest.dependencies,
            ["plain_one", "shared", "new", "table"]
        );
        let renamed = [
            ("new".into(), "old_one".into()),
            ("table".into(), "other".into()),
        ];
        assert_eq!(manifest.renamed_dependencies, renamed);
    }
}
