//! Changes the config file, leaving the rest of it as the user wrote it.

use std::io::Write;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use jsonc_parser::cst::{CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::ConfigFile;
use super::file::read_text;
use super::jsonc::{BYTE_ORDER_MARK, parse_options, set_property, to_cst_value};
use super::pin::Pin;
use crate::error::problem;
use crate::state::lock::Lock;
use crate::state::{State, files};

/// The config file, locked and open for editing. Nothing is written until `save`.
pub struct ConfigEditor<'a> {
    file: ConfigFile<'a>,
    /// The syntax tree, which keeps comments and white space.
    tree: CstRootNode,
    has_byte_order_mark: bool,
    _lock: Lock,
}

impl<'a> ConfigEditor<'a> {
    /// Locks and reads the file. The file need not be a valid config, as long as it is JSON. A
    /// missing file counts as empty.
    pub fn open(file: ConfigFile<'a>, state: &State) -> Result<Self> {
        let lock = Lock::acquire(&state.lock_file("config"))?;
        let text = read_text(&file.locations.config_file)?.unwrap_or_default();
        let json = text.trim_start_matches(BYTE_ORDER_MARK);
        let tree = match CstRootNode::parse(json, &parse_options()) {
            Ok(tree) => tree,
            Err(error) => {
                // `ConfigFile::parse` fails on this text too. Prefer its error, which has the
                // file's path and a remedy.
                file.parse(&text)?;
                return Err(error.into());
            }
        };
        Ok(Self {
            file,
            tree,
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            _lock: lock,
        })
    }

    /// Starts from an empty config, which `save` writes over the file.
    pub fn blank(file: ConfigFile<'a>, state: &State) -> Result<Self> {
        Ok(Self {
            _lock: Lock::acquire(&state.lock_file("config"))?,
            file,
            tree: CstRootNode::parse("", &parse_options())?,
            has_byte_order_mark: false,
        })
    }

    /// Returns the file's top-level object. If the file holds nothing, or any other kind of value,
    /// an empty object is put in its place.
    fn top_object(&self) -> CstObject {
        self.tree.object_value_or_set()
    }

    pub fn set_if_absent(&self, key: &str, value: &Value) {
        if self.top_object().get(key).is_none() {
            self.set(key, value);
        }
    }

    pub fn set(&self, key: &str, value: &Value) {
        set_property(&self.top_object(), key, value);
    }

    pub fn add_provider(&self, entry: &Value) -> Result<()> {
        let Some(list) = self.top_object().array_value_or_create("providers") else {
            let path = &self.file.locations.config_file;
            return Err(problem(
                format!("\"providers\" in {path} is not a list"),
                "put its entries in [ and ]",
            ));
        };
        list.append(to_cst_value(entry));
        Ok(())
    }

    fn provider_nodes(&self) -> Vec<CstNode> {
        match self.top_object().array_value("providers") {
            Some(list) => list.elements(),
            None => Vec::new(),
        }
    }

    /// Returns whether an entry of `providers` has this JSON value as its `name`.
    pub fn has_provider(&self, name: &Value) -> bool {
        self.provider_nodes()
            .iter()
            .filter_map(CstNode::to_serde_value)
            .any(|entry| entry["name"] == *name)
    }

    pub fn remove_providers(&self, should_remove: impl Fn(&Value) -> bool) {
        for node in self.provider_nodes() {
            if let Some(entry) = node.to_serde_value()
                && should_remove(&entry)
            {
                node.remove();
            }
        }
    }

    /// Writes the plugin's pin, which is its source and SHA-256, under the `plugins` key.
    pub fn set_pin(&self, plugin: &str, pin: &Pin) -> Result<()> {
        let Some(pins) = self.top_object().object_value_or_create("plugins") else {
            let path = &self.file.locations.config_file;
            return Err(problem(
                format!("\"plugins\" in {path} is not an object"),
                "remove the key \"plugins\"",
            ));
        };
        // Replacing the whole object would lose the user's comments in it, so set one key at a
        // time.
        let object = pins.object_value_or_set(plugin);
        set_property(&object, "source", &json!(pin.source));
        set_property(&object, "sha256", &json!(pin.sha256));
        Ok(())
    }

    /// Removes the plugin's pin, and the `plugins` key too if no pin is left.
    pub fn remove_pin(&self, plugin: &str) {
        let Some(pins) = self.top_object().object_value("plugins") else {
            return;
        };
        if let Some(pin) = pins.get(plugin) {
            pin.remove();
        }
        if pins.properties().is_empty()
            && let Some(property) = self.top_object().get("plugins")
        {
            property.remove();
        }
    }

    /// Fails if the edited config would not load.
    pub fn check(&self) -> Result<()> {
        self.file.parse(&self.tree.to_string())?;
        Ok(())
    }

    /// Checks the edited config and writes it. Returns the config file's path.
    pub fn save(self) -> Result<Utf8PathBuf> {
        self.check()?;
        let mut text = self.tree.to_string();
        if self.has_byte_order_mark {
            text.insert(0, BYTE_ORDER_MARK);
        }

        let config_file = &self.file.locations.config_file;
        let destination = files::path_to_write(config_file)?;
        files::create_dir(parent_folder(&destination)?)?;
        // A new file is private, since a config may hold API keys. An existing file keeps its mode.
        files::replace_user_file(&destination, files::PRIVATE_MODE, |output| {
            output.write_all(text.as_bytes())?;
            output.sync_all()
        })?;
        Ok(config_file.clone())
    }
}

fn parent_folder(config_file: &Utf8Path) -> Result<&Utf8Path> {
    config_file
        .parent()
        .context("the config file has no parent folder")
}
