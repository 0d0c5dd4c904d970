//! The providers that the user need not configure: those of the built-in plugins `local` (exact
//! search), `symbols` and `ranked`.
//!
//! A project has at most one *main* provider. Entries with `alongside` run in addition to it. An
//! *on-demand* provider indexes a project only after a command has used the provider there.

use super::{Config, ProviderEntry};
use crate::built_in::{self, BuiltIn};

/// The built-in plugins behind `def`, `refs`, `outline` and `ask`.
const TOOL_PLUGINS: [&BuiltIn; 2] = [&built_in::SYMBOLS, &built_in::RANKED];

/// What the config needs to know about the plugins that the user has added.
pub trait PluginCatalog {
    fn is_installed(&self, name: &str) -> bool;

    /// Returns whether a built-in or installed plugin may answer `search` and `rg`.
    fn is_exact_search(&self, plugin: &str) -> bool;
}

impl Config {
    /// Makes the built-in search the main provider of every project. Does nothing if the user has
    /// configured a main provider, or an entry that has the name or the plugin of `local`.
    pub(super) fn add_default_search(&mut self) {
        let local = &built_in::LOCAL;
        for entry in &self.providers {
            let is_main_provider = !entry.alongside;
            if is_main_provider || entry.name == local.name || entry.plugin == local.id {
                return;
            }
        }
        let mut entry = ProviderEntry::for_plugin(local.name, local.id);
        entry.is_default = true;
        self.providers.insert(0, entry);
    }

    /// Completes the config with what depends on the installed plugins. Adds the on-demand
    /// providers, and sets each entry's `plugin` id, `is_exact_search`, `inherits_ignore_from` and
    /// `language_config`.
    pub fn resolve_plugins(&mut self, catalog: &dyn PluginCatalog) {
        for built_in in TOOL_PLUGINS {
            self.resolve_built_in_name(built_in, catalog);
            if self.first_provider_of_plugin(built_in.id).is_none() {
                self.add_on_demand(built_in, catalog);
            }
        }
        for entry in &mut self.providers {
            entry.is_exact_search = catalog.is_exact_search(&entry.plugin);
        }

        // Many error messages suggest the `search` command, so it needs a provider in every config.
        let search_entries: Vec<ProviderEntry> = self.exact_search_providers().cloned().collect();
        if search_entries.is_empty() {
            self.add_on_demand(&built_in::LOCAL, catalog);
        }

        // A file that the user hides from `search` must not show up in `def` or `ask`. An
        // on-demand search is not among the `search_entries`, but it has no `ignore` to inherit.
        for entry in self.providers.iter_mut().chain(&mut self.on_demand) {
            if entry.has_built_in_tools() {
                entry.inherits_ignore_from = search_entries.clone();
            }
            entry.language_config = self.languages.clone();
        }
    }

    /// Makes each entry whose `plugin` is the built-in's name, such as `symbols`, run the built-in,
    /// by replacing the name with the built-in's id.
    ///
    /// Version 1.0.0 let users give their own plugins these names. So an entry is left alone if it
    /// pins its plugin to a digest, or if a plugin of that name is installed.
    fn resolve_built_in_name(&mut self, built_in: &BuiltIn, catalog: &dyn PluginCatalog) {
        for entry in &mut self.providers {
            if entry.plugin == built_in.name
                && entry.pinned_digest.is_none()
                && !catalog.is_installed(built_in.name)
            {
                entry.plugin = built_in.id.into();
            }
        }
    }

    /// Adds an on-demand provider that runs `built_in`.
    fn add_on_demand(&mut self, built_in: &BuiltIn, catalog: &dyn PluginCatalog) {
        // If one of the user's providers has the built-in's name, the built-in gets a prefix.
        let mut name = built_in.name.to_owned();
        while self.provider(&name).is_some() {
            name.insert_str(0, "built-in-");
        }
        let mut entry = ProviderEntry::for_plugin(&name, built_in.id);
        entry.is_exact_search = catalog.is_exact_search(built_in.id);
        // An on-demand provider must not take a project away from its main provider.
        entry.alongside = true;
        entry.is_default = true;
        self.on_demand.push(entry);
    }
}

/// Returns whether `plugin` is one of the built-ins behind `def`, `refs`, `outline` and `ask`.
pub(super) fn is_tool_plugin(plugin: &str) -> bool {
    TOOL_PLUGINS.iter().any(|built_in| built_in.id == plugin)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// A catalog with these installed plugins, of which `grep` and `local` are exact searches.
    struct Installed(&'static [&'static str]);

    impl PluginCatalog for Installed {
        fn is_installed(&self, name: &str) -> bool {
            self.0.contains(&name)
        }

        fn is_exact_search(&self, plugin: &str) -> bool {
            plugin == "grep" || plugin == "local"
        }
    }

    fn resolve(providers: Value, installed: &'static [&'static str]) -> Config {
        let raw = serde_json::from_value(json!({"providers": providers})).unwrap();
        let mut config = Config::parse(&raw).unwrap_or_else(|error| panic!("{error}"));
        config.add_default_search();
        config.resolve_plugins(&Installed(installed));
        config
    }

    fn symbols_provider(providers: Value, installed: &'static [&'static str]) -> String {
        let config = resolve(providers, installed);
        let entry = config.first_provider_of_plugin(built_in::SYMBOLS.id);
        entry.unwrap().name.clone()
    }

    fn search_providers(providers: Value) -> Vec<String> {
        let config = resolve(providers, &[]);
        let entries = config.exact_search_providers();
        entries.map(|entry| entry.name.clone()).collect()
    }

    #[test]
    fn a_built_in_takes_no_name_from_the_user() {
        assert_eq!(symbols_provider(json!([]), &["symbols"]), "symbols");

        let same_name = json!([{"name": "symbols", "plugin": "other"}]);
        assert_eq!(symbols_provider(same_name, &[]), "built-in-symbols");

        let own_plugin = json!([{"name": "symbols", "plugin": "symbols"}]);
        assert_eq!(
            symbols_provider(own_plugin, &["symbols"]),
            "built-in-symbols"
        );
    }

    #[test]
    fn an_entry_for_a_built_in_replaces_its_on_demand_provider() {
        let by_name = json!([{"name": "mine", "plugin": "symbols"}]);
        assert_eq!(symbols_provider(by_name, &[]), "mine");

        let by_id = json!([{"name": "mine", "plugin": "built-in:symbols"}]);
        assert_eq!(symbols_provider(by_id, &["symbols"]), "mine");
    }

    #[test]
    fn there_is_always_an_exact_search_and_the_users_own_comes_first() {
        assert_eq!(search_providers(json!([])), ["local"]);
        assert_eq!(
            search_providers(json!([{"name": "a", "plugin": "other"}])),
            ["local"]
        );
        assert_eq!(
            search_providers(json!([{"name": "a", "plugin": "grep"}])),
            ["a"]
        );

        let alongside = json!([{"name": "a", "plugin": "grep", "alongside": true}]);
        assert_eq!(search_providers(alongside), ["a", "local"]);
    }
}
