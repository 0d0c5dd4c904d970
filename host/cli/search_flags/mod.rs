//! The flags that `search` and `rg` share, which are ripgrep's.
//!
//! Later flags undo earlier ones in ways that clap cannot express, so these two commands parse their own
//! words. clap only gets a description of the flags, for the help and the completions.

mod catalogue;
mod choices;
mod errands;
mod flag;
mod path_list;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use lexopt::Arg;

use crate::error::problem;
pub use choices::{Choices, Engine, Errand, Resolved};
use flag::{Effect, Flag, Value};

/// The exit status for an error, since 1 means that nothing matched.
pub const FAILURE: u8 = 2;

/// With `-q` the question is only whether anything matches, so a match outweighs an error.
pub fn exit_code(has_match: bool, has_error: bool, is_quiet: bool) -> ExitCode {
    if has_error && !(has_match && is_quiet) {
        FAILURE.into()
    } else {
        u8::from(!has_match).into()
    }
}

/// The command whose words are parsed. It decides the defaults.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Search,
    Ripgrep,
}

impl Dialect {
    fn groups(self) -> impl Iterator<Item = &'static (&'static str, &'static [Flag])> {
        catalogue::SHARED
            .iter()
            .chain((self == Dialect::Search).then_some(&catalogue::SEARCH_ONLY))
    }

    fn flags(self) -> impl Iterator<Item = &'static Flag> {
        self.groups().flat_map(|(_, flags)| *flags)
    }

    pub fn parse(self, words: &[OsString]) -> Result<Choices> {
        let (mut choices, mut parser) = (Choices::new(self), lexopt::Parser::from_args(words));
        while let Some(word) = parser.next().context("invalid CLI arguments")? {
            let (typed, found) = match word {
                Arg::Value(word) => {
                    choices.words.push(word);
                    continue;
                }
                Arg::Short(letter) => (
                    format!("-{letter}"),
                    self.flags().find(|flag| flag.short == Some(letter)),
                ),
                Arg::Long(name) => (
                    format!("--{name}"),
                    self.flags().find(|flag| flag.names().any(|it| it == name)),
                ),
            };
            let flag = found.ok_or_else(|| self.unknown(&typed))?;
            match flag.effect {
                Effect::Switch(set) => set(&mut choices),
                Effect::Toggle { opposite, set } => {
                    set(&mut choices, typed.strip_prefix("--") != Some(opposite))
                }
                Effect::Value { set, .. } => {
                    let value = parser
                        .value()
                        .with_context(|| format!("missing value for flag {typed}"))?;
                    set(&mut choices, Value(value))
                        .with_context(|| format!("error parsing flag {typed}"))?;
                }
            }
        }
        Ok(choices)
    }

    fn unknown(self, typed: &str) -> anyhow::Error {
        let likeness = |name: &&str| {
            (strsim::jaro_winkler(typed.trim_start_matches('-'), name) * 100.0) as u32
        };
        let nearest = self.flags().flat_map(Flag::names).max_by_key(likeness);
        let remedy = match nearest.filter(|name| typed.starts_with("--") && likeness(name) >= 85) {
            Some(name) => format!("did you mean --{name}?"),
            None => {
                "--help lists the flags; write -e before a pattern that starts with a dash".into()
            }
        };
        problem(format!("unrecognized flag {typed}"), remedy)
    }

    /// Adds the flags to a command's help. That of `search` shows only the everyday ones.
    pub fn describe(self, command: clap::Command) -> clap::Command {
        let args = self.groups().flat_map(|(heading, flags)| {
            flags
                .iter()
                .filter(|flag| !matches!(flag.long, "help" | "verbose"))
                .map(move |flag| match self {
                    Dialect::Search => flag.describe().hide(!flag.is_everyday),
                    Dialect::Ripgrep => flag.describe().help_heading(heading),
                })
        });
        command.args(args)
    }
}
