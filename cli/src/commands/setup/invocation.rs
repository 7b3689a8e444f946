//! How a host runs Ravelin.

use std::collections::BTreeMap;
use std::path::{self, Path};
use std::{env, iter};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::Cli;
use crate::options::Options;

/// The common options that the plugin's settings have too, under the same names.
pub(super) const SHARED_OPTIONS: [&str; 4] = ["policy", "profile", "config", "state"];

/// Ends a hook's command. Most hosts go ahead when a hook cannot start, and all take this status for a denial.
pub(super) const OR_DENY: &str = " || exit 2";

/// What a host's own settings say of Ravelin.
pub(super) struct Choices {
    pub invocation: Invocation,
    pub events: Vec<&'static str>,
    pub has_tools: Option<bool>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Invocation {
    pub program: String,
    /// By name, without the dashes. A switch has no value.
    pub options: BTreeMap<String, Option<String>>,
}

impl Invocation {
    /// This binary, with the options `kept` from an earlier setup and, over them, those given now.
    pub(super) fn of_this_program(kept: Option<&Self>, given: &Options) -> Result<Self> {
        let mut options = kept.map(|kept| kept.options.clone()).unwrap_or_default();
        for (name, value) in given.named() {
            let value = value.to_str().with_context(|| format!("--{name} is not UTF-8"))?;
            let value = match name {
                "state" if value.contains("://") => {
                    ensure!(
                        !value.contains(['@', '?']),
                        "a URL with a login belongs in $RAVELIN_STATE, not --state"
                    );
                    value.to_owned()
                }
                // The host runs its hooks from any folder.
                "policy" | "config" | "state" => text(&path::absolute(value)?)?,
                _ => value.to_owned(),
            };
            options.insert(name.to_owned(), Some(value));
        }
        options.extend(given.resolve.then(|| ("resolve".to_owned(), None)));
        Ok(Self { program: text(&env::current_exe()?)?, options })
    }

    /// Reads a shell command, if it is Ravelin's `subcommand`.
    pub(super) fn parse(command: &str, subcommand: &[&str]) -> Option<Self> {
        let words = shell_words::split(command.strip_suffix(OR_DENY).unwrap_or(command)).ok()?;
        let (program, rest) = words.split_first()?;
        let (found, rest) = rest.split_at_checked(subcommand.len())?;
        if found != subcommand || !is_ravelin(program) {
            return None;
        }
        let (mut options, mut rest) = (BTreeMap::new(), rest.iter().peekable());
        while let Some(name) = rest.next().and_then(|word| word.strip_prefix("--")) {
            let (name, value) = match name.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (name, rest.next_if(|word| !word.starts_with("--")).cloned()),
            };
            options.insert(name.to_owned(), value);
        }
        Some(Self { program: program.clone(), options })
    }

    pub(super) fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name)?.as_deref()
    }

    pub(super) fn keeping(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.options.retain(|name, _| is_kept(name));
        kept
    }

    /// For showing: the URL of a store may hold a password.
    pub(super) fn without_state(&self) -> Self {
        self.keeping(|name| name != "state")
    }

    pub(super) fn arguments(&self, subcommand: &[&str]) -> Vec<String> {
        let options = self
            .options
            .iter()
            .flat_map(|(name, value)| iter::once(format!("--{name}")).chain(value.clone()));
        subcommand.iter().map(ToString::to_string).chain(options).collect()
    }

    /// Quoted for a POSIX shell.
    pub(super) fn command(&self, subcommand: &[&str]) -> String {
        shell_words::join(iter::once(self.program.clone()).chain(self.arguments(subcommand)))
    }

    /// The common options, as the host's copy of Ravelin will read them.
    pub(super) fn common_options(&self) -> Result<Options> {
        let common = self.keeping(|name| SHARED_OPTIONS.contains(&name));
        Ok(Cli::try_parse_from(common.arguments(&["ravelin", "rules"]))?.options)
    }
}

/// By its name, so that an entry is still known once the binary has moved.
pub(super) fn is_ravelin(program: &str) -> bool {
    let name = Path::new(program).file_name();
    name.is_some_and(|name| name.as_encoded_bytes().starts_with(b"ravelin"))
        || env::current_exe().is_ok_and(|own| own.file_name() == name)
}

pub(super) fn text(path: &Path) -> Result<String> {
    path.to_str().map(String::from).with_context(|| format!("{} is not UTF-8", path.display()))
}
