//! `ravelin fmt`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use ravelin_engine::{Compilation, Source, Timestamp};
use serde_json::json;

use crate::options::Options;
use crate::render::{self, Diagnostics, counted, escape};
use crate::{Status, files};

#[derive(Args)]
pub(crate) struct Fmt {
    /// Rule files or folders of them [default: the policy in force]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Change nothing, and exit 1 if a file is not laid out canonically
    #[arg(long)]
    check: bool,
}

impl Fmt {
    pub(crate) fn run(mut self, options: &Options) -> Result<Status> {
        if self.paths.is_empty() {
            self.paths.push(options.policy().context("name a rule file or a folder of them")?);
        }
        let sources = self
            .paths
            .iter()
            .map(|path| ravelin_runtime::rule_files(path))
            .collect::<Result<Vec<_>, _>>()?
            .concat();
        let (mut changed, mut broken) = (Vec::new(), Vec::new());
        for source in &sources {
            match ravelin_engine::format(&source.text) {
                // Git may give a file other line ends on each machine.
                Ok(text)
                    if self.check
                        && text == source.text.trim_start_matches('\u{feff}').replace("\r\n", "\n") => {}
                Ok(text) if text == source.text => {}
                Ok(_) if self.check => changed.push(&source.name),
                Ok(text) => {
                    files::replace(Path::new(&*source.name), &text).map(|()| changed.push(&source.name))?
                }
                Err(errors) => {
                    Diagnostics::new(&alone(source)).write(&mut anstream::stderr(), &errors)?;
                    broken.push(&source.name);
                }
            }
        }
        let mut out = io::stdout().lock();
        if options.json {
            render::json_line(
                &mut out,
                &json!({"files": sources.len(), "changed": changed, "broken": broken}),
            )?;
        } else {
            let verb = if self.check { "needs formatting" } else { "formatted" };
            changed.iter().try_for_each(|name| writeln!(out, "{}: {verb}", escape::line(name)))?;
            broken.iter().try_for_each(|name| {
                writeln!(out, "{}: has syntax errors, and was left as it is", escape::line(name))
            })?;
            writeln!(
                out,
                "{} already formatted",
                counted(sources.len() - changed.len() - broken.len(), "file")
            )?;
        }
        Ok(if broken.is_empty() {
            Status::stopped_if(self.check && !changed.is_empty())
        } else {
            Status::Failed
        })
    }
}

/// Something for a file's errors to point into.
fn alone(source: &Source) -> Compilation {
    ravelin_engine::compile(vec![source.clone()], &[], Timestamp::now())
}
