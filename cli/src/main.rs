//! The `ravelin` command: its arguments, and its output for people.

#![cfg_attr(
    not(feature = "authoring"),
    allow(dead_code, reason = "those commands use parts of the others' output")
)]

mod commands;
#[cfg(feature = "authoring")]
mod corpus;
mod draft;
mod files;
mod input;
mod options;
mod pipe;
mod render;
#[cfg(feature = "authoring")]
mod revision;
#[cfg(feature = "authoring")]
mod scores;
#[cfg(feature = "authoring")]
mod snapshot;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use ravelin_runtime::{Error, Mask};

use self::commands::Command;
use self::options::Options;
use self::render::{Diagnostics, escape};

/// A firewall for AI agents whose whole policy is reviewable text.
#[derive(Parser)]
#[command(
    name = "ravelin",
    version,
    after_help = "Exit status: 0 may proceed, 1 stopped or a fault found, 2 bad usage, policy or input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: Options,
}

/// How a command ended, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Proceed = 0,
    Stopped = 1,
    Failed = 2,
}

impl Status {
    fn stopped_if(is_stopped: bool) -> Self {
        if is_stopped { Self::Stopped } else { Self::Proceed }
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // A usage error quotes the argument, which may be the text that was meant for `--text`.
        Err(error) if error.use_stderr() => {
            if let Some(status) = commands::Hook::refuse_usage(&error) {
                return ExitCode::from(status as u8);
            }
            return fail(&Mask::default().apply(error.render().to_string().trim_end()));
        }
        Err(help) => help.exit(),
    };
    match cli.command.run(&cli.options) {
        Ok(status) => ExitCode::from(status as u8),
        // The reader has what it wanted, as with `| head`. The status still says that the answer is not whole.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::from(Status::Failed as u8)
        }
        Err(error) => {
            report(&error, Mask::default());
            ExitCode::from(Status::Failed as u8)
        }
    }
}

/// Shows an error, after the faults of the policy if it is about those.
fn report(error: &anyhow::Error, mask: Mask) {
    if let Some(Error::Invalid(compilation)) = error.downcast_ref() {
        let errors = compilation.diagnostics.iter().filter(|diagnostic| diagnostic.code.is_error());
        // If stderr is gone, the exit status is all that is left to say it with.
        Diagnostics::new(compilation).write(&mut anstream::stderr(), errors).ok();
    }
    fail(&mask.apply(&format!("error: {error:#}")));
}

fn fail(message: &str) -> ExitCode {
    writeln!(anstream::stderr(), "{}", escape::lines(message)).ok();
    ExitCode::from(Status::Failed as u8)
}
