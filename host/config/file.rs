//! Reads the config file, and fills in the defaults that depend on the rest of it.

use anyhow::Result;

use super::{Config, DEFAULT_PROVIDER, ProviderEntry, default_root, parse};
use crate::built_in;
use crate::error::problem;
use crate::places::Places;

#[derive(Clone, Copy)]
pub struct ConfigFile<'a> {
    pub places: &'a Places,
    /// Whether a value of the wrong type at this path of keys gets a warning instead of an error.
    pub ignores_wrong_type: fn(&[&str]) -> bool,
}

impl ConfigFile<'_> {
    /// Without a file, the config has the built-in search and nothing else.
    pub fn load(self) -> Result<Config> {
        let path = &self.places.config_file;
        let mut config = match parse::read_text(path)? {
            Some(text) => parse::parse(self, &text)?,
            None if self.places.is_config_named => Config::absent(
                format!("CODEINDEX_SYNC_CONFIG names {path}, which does not exist"),
                "correct the variable, or write the file with `codeindex-sync init`",
            ),
            None => Config::default(),
        };
        if let Some(root) = self.places.root()? {
            config.root = Some(root.into());
        } else if config.root.is_none() && !config.providers.is_empty() {
            config.root = Some(default_root()?.into());
        }
        if let Some(word) = self
            .places
            .watch_variable
            .as_deref()
            .filter(|word| !word.is_empty())
        {
            let word = word.to_string_lossy();
            config.watch =
                serde_json::from_value(word.trim().to_lowercase().into()).map_err(|_| {
                    problem(
                        format!("CODEINDEX_SYNC_WATCH is \"{word}\""),
                        "set it to auto, always or never",
                    )
                })?;
        }
        // The built-in search stays until another provider takes its place, its name or its plugin.
        let leaves_room = |entry: &ProviderEntry| {
            entry.alongside && entry.name != DEFAULT_PROVIDER && !entry.is_exact_search()
        };
        if config.providers.iter().all(leaves_room) {
            config.providers.insert(
                0,
                ProviderEntry::of_plugin(DEFAULT_PROVIDER, built_in::EXACT_SEARCH.name),
            );
        }
        Ok(config)
    }
}
