//! `ravelin uninstall`

use std::fs;

use anyhow::{Context, Result};
use clap::Args;
use ravelin_hosts::agents::Host;

use super::plan::Target;
use super::receipt::Receipt;
use super::scope::Scope;
use super::summary::{Summary, Verb};
use super::wizard::Consent;
use super::{disk, plugin};
use crate::Status;
use crate::options::{self, Options};

#[derive(Args)]
pub(crate) struct Uninstall {
    /// The agent to stop guarding
    #[arg(ignore_case = true, value_parser = options::host(|_| true))]
    host: Host,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    consent: Consent,
}

impl Uninstall {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        self.consent.is_interactive()?;
        let file = self.scope.file(self.host)?;
        // What hosts share goes with the last of them.
        let (own, mut others): (Vec<_>, Vec<_>) =
            Receipt::all()?.into_iter().partition(|it| it.host.is_none());
        others.retain(|other| other.file != file && other.file.exists());
        let mut targets = vec![Target::open(file, Some(self.host))?];
        if others.is_empty() && targets[0].receipt.is_some() {
            for receipt in own {
                targets.push(Target::open(receipt.file, None)?);
            }
        }
        let folder = plugin::folder()?;
        let is_plugin_unused = self.host == Host::Openclaw
            && folder.exists()
            && others.iter().all(|other| other.host != Some(Host::Openclaw));

        let mut summary = Summary::new(self.host);
        let texts = targets.iter().map(Target::undone).collect::<Result<Vec<_>>>()?;
        for (target, text) in targets.iter().zip(&texts).filter(|(target, text)| target.text != **text) {
            summary.add(if text.is_some() { Verb::Change } else { Verb::Remove }, &target.path, Vec::new());
        }
        if is_plugin_unused {
            summary.add(Verb::Remove, &folder, Vec::new());
        }
        summary.conclude(&self.consent, options, || {
            targets.iter().zip(&texts).try_for_each(|(target, text)| target.uninstall(text.as_deref()))?;
            if is_plugin_unused {
                fs::remove_dir_all(&folder).with_context(|| format!("cannot remove {}", folder.display()))?;
                disk::remove_empty_folders(&folder, &disk::data_folder()?);
            }
            Ok(())
        })
    }
}
