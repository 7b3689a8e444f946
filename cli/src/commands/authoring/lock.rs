//! `ravelin lock`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use ravelin_engine::Timestamp;
use serde_json::json;

use crate::Status;
use crate::options::{Options, sound};
use crate::render::{self, counted, escape};

#[derive(Args)]
pub(crate) struct Lock {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
    /// Replace the locked packs with this binary's, and print what that changes
    #[arg(long)]
    update: bool,
}

impl Lock {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let path = self.path.or_else(|| options.policy()).context("name the policy to lock")?;
        let lock = ravelin_runtime::Lock::of(&path);
        let (place, mut report) = (lock.folder().display().to_string(), None);
        let said = if lock.exists() && !self.update {
            options.compile_soundly(Some(&path))?;
            format!("{place} is sound; --update refreshes it")
        } else {
            // A policy that would not compile with the new packs keeps its old ones.
            let new = sound(ravelin_engine::compile(
                ravelin_runtime::rule_files(&path)?,
                &ravelin_rules::sources(),
                Timestamp::now(),
            ))?;
            match lock.exists().then(|| options.compile_soundly(Some(&path))) {
                Some(Ok(old)) => report = Some(super::diff::compare(&old, &new)?),
                Some(Err(error)) => {
                    writeln!(io::stderr(), "{}", escape::line(&format!("no changes can be shown: {error}")))?
                }
                None => {}
            }
            let packs = lock.write().with_context(|| format!("cannot write {place}"))?;
            format!("locked {} in {place}", counted(packs, "standard pack"))
        };
        if options.json {
            render::json_line(&mut io::stdout().lock(), &json!({"lock": place, "diff": report}))?;
        } else {
            let mut out = anstream::stdout().lock();
            report.map_or(Ok(()), |report| report.write(&mut out))?;
            writeln!(out, "{}", escape::line(&said))?;
        }
        Ok(Status::Proceed)
    }
}
