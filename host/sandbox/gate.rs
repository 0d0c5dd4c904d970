//! Refuses what a plugin is not granted, and remembers the refusals to explain a failure.

use std::collections::BTreeSet;

use super::{Call, Endpoint, Grant, Refused};
use crate::error::shell_quote;
use crate::log::{Level, ProviderLog};

const MAX_REPORTED_DENIALS: usize = 8;

pub struct Gate {
    pub endpoints: Vec<Endpoint>,
    pub denials: BTreeSet<String>,
    refused: Option<Refused>,
    provider: String,
    plugin: String,
    pub log: ProviderLog,
}

impl Gate {
    pub fn new(call: &Call, log: &ProviderLog) -> Self {
        Self {
            endpoints: call.access.endpoints.clone(),
            denials: BTreeSet::new(),
            refused: call.refused.clone(),
            provider: call.provider.clone(),
            plugin: call.plugin.clone(),
            log: log.clone(),
        }
    }

    /// Logs the refusal once, and returns its text for the guest.
    pub fn deny(&mut self, grant: &Grant) -> String {
        if let Some(refused) = &self.refused {
            refused.note(grant);
            return format!("it lacks the grant {grant}");
        }
        let denial = format!(
            "provider \"{}\" may not {}; allow it with: codeindex-sync plugin grant {} {}",
            self.provider,
            grant.action(),
            shell_quote(&self.plugin),
            shell_quote(grant.to_string()),
        );
        if self.denials.len() < MAX_REPORTED_DENIALS && self.denials.insert(denial.clone()) {
            self.log.write(Level::Warn, None, &denial);
        }
        denial
    }
}
