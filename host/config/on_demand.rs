//! The built-in providers that need no entry. None of them gets a project until one of its tools is called there.

use super::{Config, ProviderEntry};
use crate::built_in::{self, BuiltIn, Role};

impl Config {
    /// A user's own plugin or provider may have a built-in's name, and then keeps it. `is_installed`
    /// says whether the user has added a plugin with a name.
    pub fn add_on_demand_providers(&mut self, is_installed: impl Fn(&str) -> bool) {
        for built_in in built_in::ALL
            .into_iter()
            .filter(|built_in| built_in.role == Role::OnDemand)
        {
            for entry in self
                .providers
                .iter_mut()
                .filter(|entry| entry.plugin() == built_in.name)
            {
                if !is_installed(built_in.name) && entry.pinned_digest.is_none() {
                    entry.plugin = Some(built_in.id.into());
                }
            }
            self.add_unless_configured(built_in);
        }
        // Remedies name `search`, so it must work whatever else is configured.
        self.add_unless_configured(&built_in::EXACT_SEARCH);

        let search_entries: Vec<_> = self
            .providers
            .iter()
            .filter(|entry| entry.is_exact_search())
            .cloned()
            .collect();
        for entry in self.providers.iter_mut().chain(&mut self.on_demand) {
            if entry.role() == Some(Role::OnDemand) {
                entry.search_entries = search_entries.clone();
            }
        }
    }

    fn add_unless_configured(&mut self, built_in: &BuiltIn) {
        if self.provider_of(built_in).is_some() {
            return;
        }
        let mut name = built_in.name.to_owned();
        while self.provider(&name).is_some() {
            name.insert_str(0, "built-in-");
        }
        let mut entry = ProviderEntry::of_plugin(&name, built_in.id);
        entry.alongside = true;
        self.on_demand.push(entry);
    }

    /// The configured providers, and then those that need no entry.
    pub fn every_provider(&self) -> impl Iterator<Item = &ProviderEntry> {
        self.providers.iter().chain(&self.on_demand)
    }

    /// The first provider that runs this built-in.
    pub fn provider_of(&self, built_in: &BuiltIn) -> Option<&ProviderEntry> {
        self.every_provider()
            .find(|entry| entry.plugin() == built_in.id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The name of the provider that `def` uses, and whether it is one without an entry.
    fn symbols_provider(providers: Value, is_installed: bool) -> (String, bool) {
        let mut config: Config = serde_json::from_value(json!({"providers": providers})).unwrap();
        config.add_on_demand_providers(|_| is_installed);
        let name = &config.provider_of(&built_in::SYMBOLS).unwrap().name;
        (
            name.clone(),
            config.on_demand.iter().any(|entry| entry.name == *name),
        )
    }

    #[test]
    fn the_built_in_takes_no_name_from_the_user() {
        for (providers, is_installed, expected) in [
            (json!([]), true, ("symbols", true)),
            (
                json!([{"name": "symbols", "plugin": "other"}]),
                false,
                ("built-in-symbols", true),
            ),
            (
                json!([{"name": "symbols", "plugin": "symbols"}]),
                true,
                ("built-in-symbols", true),
            ),
            (
                json!([{"name": "mine", "plugin": "symbols"}]),
                false,
                ("mine", false),
            ),
            (
                json!([{"name": "mine", "plugin": "built-in:symbols"}]),
                true,
                ("mine", false),
            ),
        ] {
            let (name, is_on_demand) = symbols_provider(providers, is_installed);
            assert_eq!((name.as_str(), is_on_demand), expected);
        }
    }
}
