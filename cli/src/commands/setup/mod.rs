//! `ravelin setup`, with `uninstall` and `doctor`
//!
//! `plan` changes a file and undoes that, with the help of a `receipt`. What goes into the file is up to `entries` (a
//! coding agent's hooks), `plugin` (OpenClaw) or `services` (Ravelin's own settings).

mod disk;
mod doctor;
mod document;
mod entries;
mod invocation;
mod plan;
mod plugin;
mod receipt;
mod scope;
mod services;
mod summary;
mod toml_form;
mod uninstall;
mod windows;
mod wizard;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use etcetera::BaseStrategy;
use ravelin_hosts::agents::Host;
use ravelin_runtime::Organisation;

pub(super) use self::doctor::Doctor;
use self::document::Document;
use self::invocation::{Choices, Invocation};
use self::plan::Target;
use self::scope::Scope;
use self::summary::{Summary, Verb};
pub(super) use self::uninstall::Uninstall;
use self::wizard::{Answers, Consent};
use crate::options::{self, Options};
use crate::{Status, files};

#[derive(Args)]
pub(crate) struct Setup {
    /// The agent to guard
    #[arg(ignore_case = true, value_parser = options::host(|_| true))]
    host: Host,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    answers: Answers,
}

impl Setup {
    pub(crate) fn run(mut self, options: &Options) -> Result<Status> {
        let (host, is_interactive) = (self.host, self.consent.is_interactive()?);
        let hosts_file = Target::open(self.scope.file(host)?, Some(host))?;
        let settings = Document::parse(&hosts_file.path, hosts_file.text(), host)
            .with_context(|| hosts_file.left_alone())?;
        let mut choices = self.answers.choices(host, plan::installed(&settings, host), options)?;
        if is_interactive {
            self.answers.ask(host, &mut choices, options)?;
        }
        choices.events = host.with_companions(&choices.events);
        let copy = if self.scope.managed { scope::safer_place()? } else { None };
        if let Some(copy) = &copy {
            choices.invocation.program = invocation::text(copy)?;
        }
        let own_file = Target::open(own_settings(&choices.invocation, self.scope)?, None)?;
        let own_text = self.own_text(&own_file, &choices.invocation)?;
        if host == Host::Openclaw {
            plugin::install(&settings, &choices, services::key_variable(&own_text).as_deref())
        } else {
            let folder = Path::new(&choices.invocation.program).parent().filter(|_| self.scope.managed);
            let more = folder.map(host.agent().managed_settings).unwrap_or_default();
            entries::install(&settings, host, &choices.events, &choices.invocation)
                .and_then(|()| settings.merge(&[], &more))
        }
        .with_context(|| hosts_file.left_alone())?;

        let mut summary = Summary::new(host);
        let plugin_files = if host == Host::Openclaw { plugin::stale_files()? } else { Vec::new() };
        if !plugin_files.is_empty() {
            let folder = plugin::folder()?;
            summary.add(if folder.exists() { Verb::Change } else { Verb::Create }, &folder, Vec::new());
        }
        let copy = copy.filter(|copy| !scope::is_this_program(copy));
        if let Some(copy) = &copy {
            let why = "a copy of this program that every user can run and none can replace".to_owned();
            summary.add(if copy.exists() { Verb::Change } else { Verb::Create }, copy, vec![why]);
        }
        // The host's file comes last, since its hooks need the rest.
        let mut edits = vec![
            (&own_file, own_text, Vec::new(), unusual_paths(&own_file.path, None)?),
            (
                &hosts_file,
                settings.to_string(),
                describe(host, &choices),
                unusual_paths(&hosts_file.path, Some(host))?,
            ),
        ];
        edits.retain(|(target, text, ..)| target.text() != text);
        for (target, _, details, _) in &edits {
            let backup = target
                .text
                .as_ref()
                .filter(|_| target.receipt.as_ref().is_none_or(|it| it.original.is_some()));
            let backup =
                backup.map(|_| anyhow::Ok(format!("backup: {}", target.backup()?.display()))).transpose()?;
            let verb = if target.text.is_some() { Verb::Change } else { Verb::Create };
            summary.add(verb, &target.path, details.iter().cloned().chain(backup).collect());
        }
        if host == Host::Openclaw && plugin::has_other_gate(&settings.value()) {
            summary.next.push(
                "`security.installPolicy` is another's, and was kept: Ravelin will not vet installs.".into(),
            );
        }
        summary.next.extend(document::unreadable(&hosts_file.path, &settings.to_string(), host));
        summary.next.extend(
            host.agent().managed_gap.filter(|_| self.scope.managed).map(|gap| format!("In {host}, {gap}.")),
        );
        summary
            .next
            .push(if self.scope.managed { "Restart the agent." } else { host.agent().last_step }.to_owned());
        let scope = self.scope.flag();
        summary.next.push(format!("`ravelin doctor {host}{scope}` checks that the guard is live."));
        summary.conclude(&self.consent, options, || {
            self.scope.prepare();
            copy.iter().try_for_each(|copy| scope::copy_this_program(copy))?;
            plugin_files.iter().try_for_each(|(path, text)| files::replace(path, text))?;
            edits.into_iter().try_for_each(|(target, text, _, guarded)| target.install(&text, guarded))
        })
    }

    /// Ravelin's own settings with the answers in them. A hook that cannot start denies everything, so they must work.
    fn own_text(&self, file: &Target, invocation: &Invocation) -> Result<String> {
        let text = self.answers.services.apply(file.text()).with_context(|| file.left_alone())?;
        let is_there = file.text.is_some() || !text.is_empty() || invocation.option("config").is_none();
        ensure!(is_there, "there is no {}", file.path.display());
        let settings = services::settings(&text).with_context(|| file.left_alone())?;
        invocation.common_options()?.open(Default::default())?.with_judge(&settings)?;
        Ok(text)
    }
}

fn own_settings(invocation: &Invocation, scope: Scope) -> Result<PathBuf> {
    let users = etcetera::choose_base_strategy()?.config_dir().join("ravelin").join("config.toml");
    let usual = if scope.managed { Organisation::system().settings() } else { users };
    Ok(invocation.option("config").map_or(usual, PathBuf::from))
}

fn describe(host: Host, Choices { invocation, events, .. }: &Choices) -> Vec<String> {
    let invocation = invocation.without_state();
    let command = match host {
        Host::Openclaw => invocation.command(&["bridge"]),
        _ => invocation.command(&["hook", &host.to_string()]),
    };
    vec![format!("hooks: {}", events.join(", ")), format!("command: {command}")]
}

/// The standard packs know a host's files by their usual names, and not where a variable or a link has put them.
fn unusual_paths(file: &Path, host: Option<Host>) -> Result<Vec<PathBuf>> {
    let Some(host) = host else { return Ok(Vec::new()) };
    let real = fs::canonicalize(file).unwrap_or_else(|_| file.to_owned());
    let is_usual =
        host.agent().project_file.iter().chain([&host.agent().user_file]).any(|usual| real.ends_with(usual));
    Ok(if is_usual { Vec::new() } else { [file.to_owned()].into_iter().chain(host.switches()?).collect() })
}
