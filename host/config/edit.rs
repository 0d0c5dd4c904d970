//! Changes the config file, leaving the rest of it as the user wrote it.

use std::io::Write;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::ConfigFile;
use super::parse::{self, BYTE_ORDER_MARK};
use super::pin::Pin;
use crate::error::problem;
use crate::paths;
use crate::state::lock::Lock;
use crate::state::{State, files};

/// The file, open for editing. Nothing is written until `save`.
pub struct ConfigEditor<'a> {
    file: ConfigFile<'a>,
    root: CstRootNode,
    has_byte_order_mark: bool,
    _lock: Lock,
}

impl<'a> ConfigEditor<'a> {
    /// The file need not be a valid config, as long as it is JSON.
    pub fn open(file: ConfigFile<'a>, state: &State) -> Result<Self> {
        let lock = Lock::wait(&state.lock_file("config"))?;
        let text = parse::read_text(&file.places.config_file)?.unwrap_or_default();
        let root = CstRootNode::parse(text.trim_start_matches(BYTE_ORDER_MARK), &parse::syntax());
        let root = root.or_else(|error| parse::parse(file, &text).and(Err(error.into())))?;
        Ok(Self {
            file,
            root,
            has_byte_order_mark: text.starts_with(BYTE_ORDER_MARK),
            _lock: lock,
        })
    }

    /// Starts from nothing, and replaces the file when saved.
    pub fn blank(file: ConfigFile<'a>, state: &State) -> Result<Self> {
        Ok(Self {
            _lock: Lock::wait(&state.lock_file("config"))?,
            file,
            root: CstRootNode::parse("", &parse::syntax())?,
            has_byte_order_mark: false,
        })
    }

    fn top(&self) -> CstObject {
        self.root.object_value_or_set()
    }

    pub fn set_if_absent(&self, key: &str, value: &Value) {
        if self.top().get(key).is_none() {
            self.top().append(key, input(value));
        }
    }

    pub fn set(&self, key: &str, value: &Value) {
        set_in(&self.top(), key, value);
    }

    pub fn add_provider(&self, entry: &Value) -> Result<()> {
        let list = self.top().array_value_or_create("providers");
        let list = list.ok_or_else(|| {
            problem(
                format!(
                    "\"providers\" in {} is not a list",
                    self.file.places.config_file
                ),
                "put its entries in [ and ]",
            )
        })?;
        list.append(input(entry));
        Ok(())
    }

    fn providers(&self) -> impl Iterator<Item = (CstNode, Value)> {
        let entries = self
            .top()
            .array_value("providers")
            .map(|list| list.elements())
            .unwrap_or_default();
        entries
            .into_iter()
            .filter_map(|entry| Some((entry.clone(), entry.to_serde_value()?)))
    }

    pub fn has_provider(&self, name: &Value) -> bool {
        self.providers().any(|(_, entry)| entry["name"] == *name)
    }

    pub fn remove_providers(&self, is_unwanted: impl Fn(&Value) -> bool) {
        self.providers()
            .filter(|(_, entry)| is_unwanted(entry))
            .for_each(|(node, _)| node.remove());
    }

    pub fn set_pin(&self, plugin: &str, pin: &Pin) -> Result<()> {
        let pins = self
            .top()
            .object_value_or_create("plugins")
            .ok_or_else(|| {
                problem(
                    format!(
                        "\"plugins\" in {} is not an object",
                        self.file.places.config_file
                    ),
                    "remove that key",
                )
            })?;
        // Each key is set by itself, so that comments beside them stay.
        let own = pins.object_value_or_set(plugin);
        [("source", &pin.source), ("sha256", &pin.sha256)]
            .iter()
            .for_each(|(key, text)| set_in(&own, key, &json!(text)));
        Ok(())
    }

    pub fn remove_pin(&self, plugin: &str) {
        let Some(pins) = self.top().object_value("plugins") else {
            return;
        };
        pins.get(plugin).into_iter().for_each(|pin| pin.remove());
        self.top()
            .get("plugins")
            .filter(|_| pins.properties().is_empty())
            .into_iter()
            .for_each(|key| key.remove());
    }

    /// Fails if the result would not load.
    pub fn check(&self) -> Result<()> {
        parse::parse(self.file, &self.root.to_string()).map(drop)
    }

    pub fn save(self) -> Result<Utf8PathBuf> {
        self.check()?;
        let mark = Some(BYTE_ORDER_MARK).filter(|_| self.has_byte_order_mark);
        let text = String::from_iter(mark) + &self.root.to_string();
        // Dotfile managers link this file; replace what it points to, even if that is missing.
        let mut target = paths::real(&self.file.places.config_file);
        if let Ok(link) = target.read_link_utf8() {
            target = target.parent().context("a file needs a folder")?.join(link);
        }
        files::create_dir(target.parent().context("a file needs a folder")?)?;
        // A config may hold keys.
        files::replace_for_user(&target, files::PRIVATE, |file| {
            file.write_all(text.as_bytes())
                .and_then(|()| file.sync_all())
        })?;
        Ok(self.file.places.config_file.clone())
    }
}

fn set_in(object: &CstObject, key: &str, value: &Value) {
    match object.get(key) {
        Some(property) => property.set_value(input(value)),
        None => drop(object.append(key, input(value))),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .iter()
                .map(|(key, item)| (key.clone(), input(item)))
                .collect(),
        ),
    }
}
