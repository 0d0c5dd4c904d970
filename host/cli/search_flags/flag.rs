//! One flag, and the kinds of value that flags take.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use bstr::ByteVec;

use super::Choices;

pub struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    alias: Option<&'static str>,
    /// Empty for a flag that the help leaves out.
    help: &'static str,
    /// The help of `search` shows it.
    pub is_everyday: bool,
    pub effect: Effect,
}

pub enum Effect {
    Switch(fn(&mut Choices)),
    /// `set` gets false for the flag named `opposite`.
    Toggle {
        opposite: &'static str,
        set: fn(&mut Choices, bool),
    },
    Value {
        name: &'static str,
        set: fn(&mut Choices, Value) -> Result<()>,
    },
}

/// A flag whose effect is still to be given.
pub const fn flag(long: &'static str, help: &'static str) -> Flag {
    Flag {
        long,
        short: None,
        alias: None,
        help,
        is_everyday: false,
        effect: Effect::Switch(|_| {}),
    }
}

impl Flag {
    pub const fn short(self, letter: char) -> Self {
        Self {
            short: Some(letter),
            ..self
        }
    }

    pub const fn alias(self, name: &'static str) -> Self {
        Self {
            alias: Some(name),
            ..self
        }
    }

    pub const fn everyday(self) -> Self {
        Self {
            is_everyday: true,
            ..self
        }
    }

    pub const fn switch(self, set: fn(&mut Choices)) -> Self {
        Self {
            effect: Effect::Switch(set),
            ..self
        }
    }

    pub const fn toggle(self, opposite: &'static str, set: fn(&mut Choices, bool)) -> Self {
        Self {
            effect: Effect::Toggle { opposite, set },
            ..self
        }
    }

    pub const fn value(
        self,
        name: &'static str,
        set: fn(&mut Choices, Value) -> Result<()>,
    ) -> Self {
        Self {
            effect: Effect::Value { name, set },
            ..self
        }
    }

    fn opposite(&self) -> Option<&'static str> {
        if let Effect::Toggle { opposite, .. } = self.effect {
            Some(opposite)
        } else {
            None
        }
    }

    /// Every long name that leads to this flag.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        [Some(self.long), self.alias, self.opposite()]
            .into_iter()
            .flatten()
    }

    pub fn describe(&self) -> clap::Arg {
        let undo = self
            .opposite()
            .map(|opposite| format!(" [undo: --{opposite}]"))
            .unwrap_or_default();
        let arg = clap::Arg::new(self.long).long(self.long).short(self.short);
        let arg = arg
            .help(format!("{}{undo}", self.help))
            .hide(self.help.is_empty());
        match self.effect {
            Effect::Value { name, .. } => arg.value_name(name),
            Effect::Switch(_) | Effect::Toggle { .. } => arg.action(clap::ArgAction::SetTrue),
        }
    }
}

/// The word after a flag.
pub struct Value(pub OsString);

impl Value {
    pub fn text(self) -> Result<String> {
        self.0
            .into_string()
            .map_err(|_| anyhow!("the value is not valid UTF-8"))
    }

    /// None if the value is empty.
    pub fn path(self) -> Option<PathBuf> {
        (!self.0.is_empty()).then(|| self.0.into())
    }

    /// The bytes that the text stands for, with escapes such as `\t` and `\x00`.
    pub fn bytes(self) -> Result<Vec<u8>> {
        self.text().map(Vec::unescape_bytes)
    }

    pub fn number<N: FromStr<Err = std::num::ParseIntError>>(self) -> Result<N> {
        let text = self.text()?;
        text.parse()
            .with_context(|| format!("\"{text}\" is not a whole number from 0 up"))
    }

    /// A number of bytes, which may end in K, M or G.
    pub fn size<N: TryFrom<u64>>(self) -> Result<N> {
        N::try_from(grep_cli::parse_human_readable_size(&self.text()?)?)
            .map_err(|_| anyhow!("the size is too large"))
    }

    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        let names = || Vec::from_iter(choices.iter().map(|(name, _)| *name)).join(", ");
        let chosen = choices.iter().find(|(name, _)| *name == text);
        chosen
            .map(|(_, choice)| *choice)
            .ok_or_else(|| anyhow!("\"{text}\" is not one of {}", names()))
    }
}
