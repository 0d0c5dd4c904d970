//! Takes whatever a server says besides its responses: logs, progress, and requests of its own.

use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Value, json};

use super::incoming::Aside;
use crate::events::Progress;
use crate::log::ProviderLog;

#[derive(Clone)]
pub struct Listener {
    pub log: ProviderLog,
    /// A warm session outlives the call that opened it, so this can be replaced.
    progress: Arc<Mutex<Progress>>,
    roots: Value,
}

impl Listener {
    pub fn new(log: &ProviderLog, progress: &Progress, roots: Value) -> Self {
        Self {
            log: log.clone(),
            progress: Arc::new(Mutex::new(progress.clone())),
            roots,
        }
    }

    pub fn report_to(&self, progress: &Progress) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = progress.clone();
    }

    /// Returns the response to send, if the server has asked something.
    pub fn hear(&self, aside: Aside) -> Option<Value> {
        match aside {
            Aside::Log {
                level,
                logger,
                text,
            } => self.log.write(level, logger.as_deref(), &text),
            Aside::Progress {
                done,
                total,
                message,
            } => self
                .progress
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .report(done, total, &message),
            Aside::Request { id, method } => {
                let (key, body) = match method.as_str() {
                    "ping" => ("result", json!({})),
                    "roots/list" => ("result", self.roots.clone()),
                    _ => (
                        "error",
                        json!({"code": -32601, "message": "Method not found"}),
                    ),
                };
                return Some(json!({"jsonrpc": "2.0", "id": id, key: body}));
            }
        }
        None
    }
}
