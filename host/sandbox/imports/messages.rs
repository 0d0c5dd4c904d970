//! The `log` and `progress` interfaces.

use wasmtime::Result;

use crate::log::Level;
use crate::sandbox::bindings::codeindex::sync::{log as wit_log, progress};
use crate::sandbox::host::Host;

impl wit_log::Host for Host {
    fn log(&mut self, level: wit_log::Level, text: String) -> Result<()> {
        let level = match level {
            wit_log::Level::Debug => Level::Debug,
            wit_log::Level::Info => Level::Info,
            wit_log::Level::Warn => Level::Warn,
            wit_log::Level::Error => Level::Error,
        };
        self.log.write(level, None, &text);
        Ok(())
    }
}

impl progress::Host for Host {
    fn report(&mut self, done: u64, total: Option<u64>, message: String) -> Result<()> {
        self.progress
            .report(done as f64, total.map(|total| total as f64), &message);
        self.last_report = message;
        Ok(())
    }
}
