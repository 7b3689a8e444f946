//! `ravelin compile`

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ravelin_runtime::Mask;

use crate::options::Options;
use crate::{Status, render};

#[derive(Args)]
pub(crate) struct Compile {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
}

impl Compile {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let compilation = options.compile_soundly(self.path.as_deref())?;
        let document = render::masked(&compilation.document, Mask::new(compilation.policy.as_ref()))?;
        super::print(format!("{document:#}\n"))
    }
}
