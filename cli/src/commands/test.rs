//! `ravelin test`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use ravelin_engine::{Context, Timestamp};
use ravelin_runtime::{Mask, check_profile};
use serde_json::json;

use crate::Status;
use crate::options::Options;
use crate::render::{self, Diagnostics};

#[derive(Args)]
pub(crate) struct Test {
    /// A rule file or a folder of them [default: the policy in force]
    path: Option<PathBuf>,
}

impl Test {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let compilation = options.compile_soundly(self.path.as_deref())?;
        if let Some((policy, profile)) = compilation.policy.as_ref().zip(options.profile.as_ref()) {
            check_profile(policy, profile)?;
        }
        let mut context = Context::at(Timestamp::now());
        context.profile.clone_from(&options.profile);
        let outcomes = compilation.run_tests(&context);
        let failures: Vec<_> =
            outcomes.iter().filter_map(|outcome| Some((outcome, outcome.failure.as_ref()?))).collect();
        let (passed, failed) = (outcomes.len() - failures.len(), failures.len());
        let diagnostics = Diagnostics::new(&compilation);
        if options.json {
            let described = failures.iter().map(|(outcome, failure)| json!({"name": outcome.name, "message": failure, "at": diagnostics.locate(outcome.span)}));
            let report =
                json!({"passed": passed, "failed": failed, "failures": described.collect::<Vec<_>>()});
            render::json_line(
                &mut io::stdout().lock(),
                &render::masked(&report, Mask::new(compilation.policy.as_ref()))?,
            )?;
        } else {
            let mut out = anstream::stdout().lock();
            for (outcome, failure) in failures {
                diagnostics.write_failure(&mut out, &outcome.name, failure, outcome.span)?;
            }
            writeln!(out, "{passed} passed, {failed} failed")?;
        }
        Ok(Status::stopped_if(failed > 0))
    }
}
