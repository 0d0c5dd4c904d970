//! [`Flag`], the builder with which the `catalogue` module defines each flag of `search` and `rg`,
//! and [`FlagValue`], which parses a flag's value.

use std::ffi::OsString;
use std::num::ParseIntError;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use bstr::ByteVec;

use super::ParsedFlags;

/// The definition of one flag. All names are without their leading dashes.
pub struct Flag {
    long: &'static str,
    pub short: Option<char>,
    /// A second long name with the same meaning.
    alias: Option<&'static str>,
    /// The help text. A flag with an empty text is left out of `rg --help`.
    help: &'static str,
    /// Whether the flag is also in the shorter list of `search --help`.
    pub is_common: bool,
    pub kind: FlagKind,
}

/// How a flag is parsed. Each kind has an `apply` function, which records the flag's effect.
pub enum FlagKind {
    /// A flag without a value, such as `--quiet`.
    Switch { apply: fn(&mut ParsedFlags) },
    /// A flag without a value that a second flag undoes, such as `--hidden` and `--no-hidden`.
    Toggle {
        /// The long name of the second flag.
        negation: &'static str,
        /// Receives true for the flag itself, and false for its negation.
        apply: fn(&mut ParsedFlags, bool),
    },
    /// A flag with a value, such as `--glob GLOB`.
    Value {
        /// The placeholder for the value in the help.
        value_name: &'static str,
        apply: fn(&mut ParsedFlags, FlagValue) -> Result<()>,
    },
}

impl Flag {
    /// Starts the definition of a flag. The flag has no effect until `switch`, `toggle` or `value`
    /// completes the definition.
    pub const fn new(long: &'static str) -> Self {
        Self {
            long,
            short: None,
            alias: None,
            help: "",
            is_common: false,
            kind: FlagKind::Switch { apply: |_| {} },
        }
    }

    pub const fn short(mut self, letter: char) -> Self {
        self.short = Some(letter);
        self
    }

    pub const fn alias(mut self, name: &'static str) -> Self {
        self.alias = Some(name);
        self
    }

    pub const fn help(mut self, text: &'static str) -> Self {
        self.help = text;
        self
    }

    /// Makes `search --help` show the flag.
    pub const fn common(mut self) -> Self {
        self.is_common = true;
        self
    }

    /// Makes the flag a `FlagKind::Switch`.
    pub const fn switch(mut self, apply: fn(&mut ParsedFlags)) -> Self {
        self.kind = FlagKind::Switch { apply };
        self
    }

    /// Makes the flag a `FlagKind::Toggle`.
    pub const fn toggle(
        mut self,
        negation: &'static str,
        apply: fn(&mut ParsedFlags, bool),
    ) -> Self {
        self.kind = FlagKind::Toggle { negation, apply };
        self
    }

    /// Makes the flag a `FlagKind::Value`.
    pub const fn value(
        mut self,
        value_name: &'static str,
        apply: fn(&mut ParsedFlags, FlagValue) -> Result<()>,
    ) -> Self {
        self.kind = FlagKind::Value { value_name, apply };
        self
    }

    fn negation(&self) -> Option<&'static str> {
        match self.kind {
            FlagKind::Toggle { negation, .. } => Some(negation),
            FlagKind::Switch { .. } | FlagKind::Value { .. } => None,
        }
    }

    /// Returns whether `name` is the flag's long name, its alias or its negation.
    pub fn has_long_name(&self, name: &str) -> bool {
        self.long == name || self.alias == Some(name) || self.negation() == Some(name)
    }

    /// Returns the flag's long name, and its alias and negation if it has them.
    pub fn long_names(&self) -> Vec<&'static str> {
        let mut names = vec![self.long];
        if let Some(alias) = self.alias {
            names.push(alias);
        }
        if let Some(negation) = self.negation() {
            names.push(negation);
        }
        names
    }

    /// Returns whether clap gives every command this flag, so that it must not be added again.
    pub fn is_already_defined_in_clap(&self) -> bool {
        matches!(self.long, "help" | "verbose")
    }

    /// Describes the flag to clap, for the help and the completions.
    pub fn to_clap_arg(&self) -> clap::Arg {
        let help = match self.negation() {
            Some(negation) => format!("{} [undo: --{negation}]", self.help),
            None => self.help.to_owned(),
        };
        let arg = clap::Arg::new(self.long)
            .long(self.long)
            .short(self.short)
            .help(help)
            .hide(self.help.is_empty());

        match self.kind {
            FlagKind::Value { value_name, .. } => arg.value_name(value_name),
            FlagKind::Switch { .. } | FlagKind::Toggle { .. } => {
                arg.action(clap::ArgAction::SetTrue)
            }
        }
    }
}

/// The unparsed value of a flag. Each method parses the value as a different type.
pub struct FlagValue {
    raw: OsString,
}

impl FlagValue {
    pub fn new(raw: OsString) -> Self {
        Self { raw }
    }

    pub fn text(self) -> Result<String> {
        self.raw
            .into_string()
            .map_err(|_| anyhow!("the value is not valid UTF-8"))
    }

    pub fn path(self) -> PathBuf {
        PathBuf::from(self.raw)
    }

    /// Returns the value as a path, or `None` if the value is empty.
    pub fn non_empty_path(self) -> Option<PathBuf> {
        if self.raw.is_empty() {
            return None;
        }
        Some(self.path())
    }

    /// Returns the value's bytes, after replacing escapes such as `\t` and `\x00`.
    pub fn unescaped_bytes(self) -> Result<Vec<u8>> {
        let text = self.text()?;
        Ok(Vec::unescape_bytes(text))
    }

    /// Parses an unsigned integer.
    pub fn number<N: FromStr<Err = ParseIntError>>(self) -> Result<N> {
        let text = self.text()?;
        text.parse()
            .with_context(|| format!("\"{text}\" is not a whole number from 0 up"))
    }

    /// Parses a number of bytes, which may end in K, M or G.
    pub fn size<N: TryFrom<u64>>(self) -> Result<N> {
        let text = self.text()?;
        let bytes = grep_cli::parse_human_readable_size(&text)?;
        N::try_from(bytes).map_err(|_| anyhow!("the size is too large"))
    }

    /// Looks the value up in `choices`, which pairs each allowed name with its meaning.
    pub fn one_of<T: Copy>(self, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text()?;
        for (name, meaning) in choices {
            if *name == text {
                return Ok(*meaning);
            }
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        bail!("\"{text}\" is not one of {}", names.join(", "))
    }
}
