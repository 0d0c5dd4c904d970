//! [`Client`]: the editor, with what it supports and the messages that we send to it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, RequestId, Response};
use serde_json::{Value, json};

use super::text::Encoding;
use crate::{log, program};

/// The protocol's `MessageType`.
#[derive(Clone, Copy)]
pub enum MessageLevel {
    Error = 1,
    Warning = 2,
    Info = 3,
}

pub struct Client {
    /// The server exits only once the `Connection` is dropped. Request threads hold this `Client`, so a strong
    /// reference here would delay the exit until they end.
    connection: Weak<Connection>,
    pub encoding: Encoding,
    pub takes_markdown: bool,
    pub takes_nested_symbols: bool,
    takes_progress: bool,
    /// Many requests may wait for one job, and only one of them shows its progress.
    is_progress_shown: AtomicBool,
    progress_count: AtomicU32,
    /// The keys that `show_once` has been given.
    shown_keys: Mutex<HashSet<String>>,
}

impl Client {
    /// `capabilities` are those in the editor's `initialize` request.
    pub fn new(connection: &Arc<Connection>, capabilities: &Value) -> Self {
        let document = &capabilities["textDocument"];
        let hover_formats = document["hover"]["contentFormat"].as_array();
        Self {
            connection: Arc::downgrade(connection),
            encoding: Encoding::choose(&capabilities["general"]["positionEncodings"]),
            takes_markdown: hover_formats.is_some_and(|names| names.contains(&json!("markdown"))),
            takes_nested_symbols: document["documentSymbol"]["hierarchicalDocumentSymbolSupport"]
                == true,
            takes_progress: capabilities["window"]["workDoneProgress"] == true,
            is_progress_shown: AtomicBool::new(false),
            progress_count: AtomicU32::new(0),
            shown_keys: Mutex::default(),
        }
    }

    /// Does nothing if the editor has gone.
    pub fn send(&self, message: impl Into<Message>) {
        if let Some(connection) = self.connection.upgrade() {
            let _ = connection.sender.send(message.into());
        }
    }

    pub fn refuse(&self, id: RequestId, code: ErrorCode, message: &str) {
        self.send(Response::new_err(id, code as i32, message.into()));
    }

    /// Shows the user a message.
    pub fn show(&self, level: MessageLevel, text: &str) {
        let params = json!({"type": level as u8, "message": log::clean(text)});
        self.send(Notification::new("window/showMessage".into(), params));
    }

    /// Shows the first message that has this `key`, and only logs later ones. This is for the requests that an
    /// editor sends by itself, after every key press.
    pub fn show_once(&self, key: String, level: MessageLevel, text: &str) {
        let is_new = self
            .shown_keys
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(key);
        if is_new {
            self.show(level, text);
        } else {
            self.log(text);
        }
    }

    /// Adds a line to the editor's log of this server.
    pub fn log(&self, text: &str) {
        let params = json!({"type": MessageLevel::Info as u8, "message": log::clean(text)});
        self.send(Notification::new("window/logMessage".into(), params));
    }

    /// Starts a progress indicator, and returns its token. Returns `None` if the editor has no such
    /// indicators, or is showing one of ours.
    pub fn begin_progress(&self, text: &str) -> Option<String> {
        if !self.takes_progress || self.is_progress_shown.swap(true, Ordering::Relaxed) {
            return None;
        }
        let number = self.progress_count.fetch_add(1, Ordering::Relaxed);
        let token = format!("{}-{number}", program::NAME);
        let method = "window/workDoneProgress/create".into();
        self.send(Request::new(
            token.clone().into(),
            method,
            json!({"token": token}),
        ));

        let value = json!({"kind": "begin", "title": "Indexing", "message": log::clean(text), "percentage": 0});
        self.send_progress(&token, value);
        Some(token)
    }

    pub fn report_progress(&self, token: &str, percent: u8) {
        self.send_progress(token, json!({"kind": "report", "percentage": percent}));
    }

    pub fn end_progress(&self, token: &str) {
        self.send_progress(token, json!({"kind": "end"}));
        self.is_progress_shown.store(false, Ordering::Relaxed);
    }

    fn send_progress(&self, token: &str, value: Value) {
        let params = json!({"token": token, "value": value});
        self.send(Notification::new("$/progress".into(), params));
    }
}
