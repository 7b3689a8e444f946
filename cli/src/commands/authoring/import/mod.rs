//! `ravelin import`

mod clawpatrol;
mod gitleaks;
mod go_regex;
mod pack;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use ravelin_engine::limits;
use ravelin_runtime::Mask;
use serde_json::json;

use self::pack::Pack;
use crate::options::Options;
use crate::render::{counted, escape};
use crate::{Status, input};

#[derive(Subcommand)]
pub(crate) enum Import {
    /// A gitleaks config, as redactions of outbound text
    Gitleaks {
        /// The TOML file, or - for standard input
        file: PathBuf,
        /// The name of the new pack
        #[arg(long, value_name = "NAME", default_value = "gitleaks")]
        pack: String,
    },
    /// The config of the OpenClaw plugin ClawPatrol, as a whole policy
    Clawpatrol {
        /// openclaw.json or the plugin's config alone, or - for standard input
        file: PathBuf,
        /// The name of the new pack
        #[arg(long, value_name = "NAME", default_value = "clawpatrol")]
        pack: String,
    },
}

impl Import {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (Self::Gitleaks { file, pack } | Self::Clawpatrol { file, pack }) = &self;
        let mut pack = Pack::new(pack)?;
        read(file)
            .and_then(|config| match self {
                Self::Gitleaks { .. } => gitleaks::import(&config, &mut pack),
                Self::Clawpatrol { .. } => clawpatrol::import(&config, &mut pack),
            })
            .with_context(|| format!("cannot import {}", input::describe(file)))?;
        let notes: Vec<_> = pack.notes.iter().map(|note| Mask::default().apply(note)).collect();
        notes.iter().try_for_each(|note| writeln!(io::stderr(), "{}", escape::line(note)))?;
        let text = match self {
            Self::Gitleaks { .. } => pack.finish()?,
            // Its strings are all that comes from the input, so there is no need to compile the standard packs.
            Self::Clawpatrol { .. } => pack.formatted()?,
        };
        writeln!(io::stderr(), "{} imported, {} left out", counted(pack.rules, "rule"), pack.left_out)?;
        if options.json {
            let report =
                json!({"text": text, "rules": pack.rules, "left_out": pack.left_out, "notes": notes});
            return super::print(format!("{report}\n"));
        }
        super::print(text)
    }
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    input::open(path)?.take(limits::RULE_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= limits::RULE_FILE_BYTES, "it is over the limit of 4 MiB");
    String::from_utf8(bytes).ok().context("it is not UTF-8 text; save it as UTF-8")
}
