//! The options that every command shares.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ravelin_engine::{Action, Compilation, Context, Policy, Timestamp};
use ravelin_hosts::agents::Host;
use ravelin_hosts::live::Loader;
use ravelin_runtime::{Error, Guard, GuardOptions, Mask, Settings, State};
use strum::VariantArray;

use crate::Status;

#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Options {
    /// A rule file or a folder of them [default: $RAVELIN_POLICY, else ravelin/policy in the config folder, else the standard packs]
    #[arg(long, global = true, value_name = "PATH")]
    policy: Option<PathBuf>,
    /// The profile to use, whatever the agent
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// The agent of events that name none
    #[arg(long, global = true, value_name = "NAME")]
    pub agent: Option<String>,
    /// Where counts and labels are kept: a folder, or a redis:// URL [default: $RAVELIN_STATE, else ravelin in the state folder]
    #[arg(long, global = true, value_name = "DIR|URL")]
    state: Option<OsString>,
    /// The settings of the judge, the audit log, notices and telemetry [default: ravelin/config.toml in the config folder]
    #[arg(long, global = true, value_name = "FILE", env = "RAVELIN_CONFIG")]
    config: Option<PathBuf>,
    /// The mildest verdict that exits 1
    #[arg(long, global = true, value_name = "ACTION", default_value = "ask", ignore_case = true, value_parser = word::<Action>(&Action::WORDS[1..]))]
    fail_on: Action,
    /// Look up the host names in tool calls, and judge their addresses too
    #[arg(long, global = true)]
    pub resolve: bool,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
}

impl Options {
    pub(crate) fn policy(&self) -> Option<PathBuf> {
        self.policy.clone().or_else(ravelin_runtime::configured_policy)
    }

    /// The options with a value that were given and that choose the guard, by name.
    pub(crate) fn named(&self) -> impl Iterator<Item = (&'static str, &OsStr)> {
        let options = [
            ("policy", self.policy.as_deref().map(OsStr::new)),
            ("profile", self.profile.as_deref().map(OsStr::new)),
            ("agent", self.agent.as_deref().map(OsStr::new)),
            ("state", self.state.as_deref()),
            ("config", self.config.as_deref().map(OsStr::new)),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    pub(crate) fn state(&self) -> Result<State, Error> {
        Ok(self.state.as_ref().map_or_else(State::configured, State::at)?)
    }

    pub(crate) fn settings(&self) -> Result<Settings, Error> {
        Settings::read(self.config.as_deref())
    }

    /// A guard for replays and filters, which leaves no trace unless `--state` is given.
    pub(crate) fn guard(&self, more: GuardOptions) -> Result<Guard, Error> {
        let state = self.state.as_ref().map(State::at).transpose()?;
        self.open(GuardOptions { state, settings: Some(self.settings()?), ..more })
    }

    /// A guard for live events, which count against the shared limits and are logged.
    pub(crate) fn stateful_guard(&self) -> Result<Guard, Error> {
        let (state, settings) = (Some(self.state()?), Some(self.settings()?));
        self.open(GuardOptions { state, settings, ..<_>::default() })
    }

    /// A guard with the policy, profile, agent and resolver of the command line, and otherwise only what `more` gives.
    pub(crate) fn open(&self, more: GuardOptions) -> Result<Guard, Error> {
        let (profile, agent) = (self.profile.clone(), self.agent.clone());
        Guard::new(self.policy.clone(), GuardOptions { profile, agent, resolve: self.resolve, ..more })
    }

    /// Compiles `path`, or else the policy in force, from source.
    pub(crate) fn compile(&self, path: Option<&Path>) -> Result<Compilation, Error> {
        ravelin_runtime::compile(path.map(Path::to_owned).or_else(|| self.policy()).as_deref())
    }

    /// As [`compile`](Self::compile), for the commands that cannot go on after an error.
    pub(crate) fn compile_soundly(&self, path: Option<&Path>) -> Result<Compilation, Error> {
        sound(self.compile(path)?)
    }

    /// For judging without a [`Guard`], on the made-up machine of the examples.
    pub(crate) fn context(&self, policy: &Policy) -> Result<Context, Error> {
        self.profile.iter().try_for_each(|profile| ravelin_runtime::check_profile(policy, profile))?;
        let mut context = Context::at(Timestamp::now());
        context.profile.clone_from(&self.profile);
        Ok(context)
    }

    pub(crate) fn status(&self, action: Action) -> Status {
        Status::stopped_if(action >= self.fail_on)
    }
}

impl Loader for Options {
    fn policy(&self) -> Option<PathBuf> {
        self.policy()
    }

    fn settings(&self) -> Result<Settings, Error> {
        self.settings()
    }

    fn stateful_guard(&self) -> Result<Guard, Error> {
        self.stateful_guard()
    }

    fn report(&self, error: &anyhow::Error, mask: Mask) {
        crate::report(error, mask);
    }
}

pub(crate) fn sound(compilation: Compilation) -> Result<Compilation, Error> {
    if compilation.policy.is_some() { Ok(compilation) } else { Err(Error::Invalid(Box::new(compilation))) }
}

/// Parses the name of a host that `is_offered`.
pub(crate) fn host(is_offered: fn(&Host) -> bool) -> impl TypedValueParser<Value = Host> {
    word(&Vec::from_iter(Host::VARIANTS.iter().copied().filter(is_offered).map(Into::into)))
}

/// Parses one of `words`, and lists them in help and completions.
pub(crate) fn word<T>(words: &[&'static str]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: FromStr<Err: std::error::Error + Send + Sync + 'static> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(words).try_map(|word| word.to_lowercase().parse())
}
