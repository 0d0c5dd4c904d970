//! What the preset of any real backend must do under `serve`.

use super::{PROGRAM, Repo, Served, assert_has, assert_lacks, json};

impl Repo<'_> {
    /// A warm server, if the preset keeps one, must not be in the way of another question or of a job. Each
    /// exposed tool must be read-only, and answer about `refund_invoice`.
    pub fn shares_its_backend_with_serve(&self, provider: &str) {
        let mut served = Served::start(self.command(PROGRAM));
        let mut search = |name: &str| {
            served
                .call("search", json!({"pattern": name, "provider": provider}))
                .1
        };
        assert_has(&search("refund_invoice"), "billing.py");
        self.search(&["--provider", provider, "refund_invoice"])
            .ok()
            .says("billing.py");
        self.commit(
            "tax.py",
            "from billing import refund_invoice\ndef levy_tax(sum):\n    return refund_invoice(sum)\n",
        );
        self.sync().ok().says("[ok]");
        let found = search("levy_tax");
        assert!(
            found.contains("tax.py") && !found.contains("is behind"),
            "{found}"
        );

        let offered = self.run(&["tools", "--json"]).ok().json()["tools"].take();
        let exposed = Vec::from_iter(
            offered
                .as_array()
                .unwrap()
                .iter()
                .filter(|tool| tool["provider"] == provider),
        );
        assert_eq!(
            exposed.len(),
            self.world.config()["providers"][0]["expose"]
                .as_array()
                .map_or(0, Vec::len)
        );
        for tool in exposed {
            let schema = &tool["inputSchema"];
            let names = schema["properties"].as_object().unwrap().keys();
            let is_path = |name: &&String| {
                ["path", "file", "root", "repo"]
                    .iter()
                    .any(|part| name.to_lowercase().contains(part))
                    && schema["properties"][*name]["type"] != "number"
            };
            assert_eq!(
                (&tool["readOnly"], names.clone().find(is_path)),
                (&json!(true), None),
                "{tool}"
            );
            let is_subject = |name: &&String| {
                schema["required"]
                    .as_array()
                    .is_some_and(|all| all.contains(&json!(name)))
                    || *name == "identifier"
            };
            let arguments = names
                .filter(is_subject)
                .map(|name| (name.clone(), json!("refund_invoice")))
                .collect();
            let (failed, text) = served.call(tool["servedAs"].as_str().unwrap(), arguments);
            assert!(!failed, "{}: {text}", tool["name"]);
            assert_lacks(&text, "is behind");
        }
    }
}
