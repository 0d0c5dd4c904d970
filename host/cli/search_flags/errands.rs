//! What `search` and `rg` do in place of a search: print the help, the version or the file types.

use std::process::ExitCode;

use anyhow::Result;

use super::{Choices, Dialect, Errand};
use crate::cli::{exit_code, parser_with_full_help, ui};
use crate::program;
use crate::search::ripgrep;

impl Choices {
    /// None if there is a search to do.
    pub fn do_errand(&self, dialect: Dialect) -> Result<Option<ExitCode>> {
        let mut is_success = true;
        match self.errand {
            Errand::Search if !self.lists_types => return Ok(None),
            Errand::Search => {
                let types = self.types()?;
                types.definitions().iter().for_each(|it| {
                    ui::print_raw(format!("{}: {}", it.name(), it.globs().join(", ")))
                });
                is_success = !types.definitions().is_empty();
            }
            // Callers take ripgrep's version from the start of this line.
            Errand::Version => ui::print_raw(format!(
                "ripgrep {} ({} {})",
                ripgrep::VERSION,
                program::NAME,
                program::VERSION
            )),
            Errand::Help => {
                let name = if dialect == Dialect::Search {
                    "search"
                } else {
                    "rg"
                };
                if let Err(help) =
                    parser_with_full_help().try_get_matches_from([program::NAME, name, "--help"])
                {
                    let _ = help.print();
                }
            }
        }
        ui::check_output().map(|()| Some(exit_code(is_success)))
    }
}
