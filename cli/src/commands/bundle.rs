//! `ravelin bundle`

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use ravelin_runtime::Organisation;
use serde_json::json;

use crate::options::{Options, sound};
use crate::render::escape;
use crate::{Status, files};

#[derive(Subcommand)]
pub(crate) enum Bundle {
    /// Test a policy, pack its sources and sign them
    Build {
        /// A rule file or a folder of them
        path: PathBuf,
        /// An OpenSSH private key, or the public half of one that your agent holds
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Where to write the bundle
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Verify a bundle, and make it the organisation's policy on this machine
    Install {
        /// The bundle
        #[arg(value_name = "FILE|URL")]
        source: String,
        /// The public keys that may sign it, in place of those that are remembered
        #[arg(long, value_name = "FILE")]
        trust: Option<PathBuf>,
    },
}

impl Bundle {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let (json, line) = match self {
            Self::Build { path, key, out } => {
                // This shows every fault at its line.
                sound(ravelin_runtime::compile(Some(&path))?)?;
                let bundle = ravelin_runtime::Bundle::of(&path)?;
                let (version, policy) = (bundle.version(), bundle.test()?);
                files::replace(&out, &bundle.sign(&key)?)?;
                let line = format!("built {}: version {version}, policy {}", out.display(), policy.digest());
                (
                    json!({"bundle": out.display().to_string(), "version": version, "policy": policy.digest()}),
                    line,
                )
            }
            Self::Install { source, trust } => {
                let installed = Organisation::configured().install(&source, trust.as_deref())?;
                let news = if installed.changed { "installed" } else { "already installed" };
                (
                    json!(installed),
                    format!("{news}: version {}, policy {}", installed.version, installed.policy),
                )
            }
        };
        super::print(if options.json { json.to_string() } else { escape::line(&line) } + "\n")
    }
}
