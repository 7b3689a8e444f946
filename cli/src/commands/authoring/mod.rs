//! The commands that write and review a policy. A build without the feature `authoring` has none of them.

mod bench;
mod diff;
mod fmt;
mod import;
mod init;
mod lint;
mod lock;
mod lsp;
pub(super) mod playground;
mod test;

use anyhow::Result;
use clap::Subcommand;

use super::print;
use crate::Status;
use crate::options::Options;

#[derive(Subcommand)]
#[command(defer = true)]
pub(crate) enum Command {
    /// Start a policy, with its tests and a GitHub workflow
    Init(init::Init),
    /// Check rule files for errors and weak spots
    Lint(lint::Lint),
    /// Run a policy's examples and scenarios, and score it on a corpus
    Test(test::Test),
    /// Show what a change to a policy stops catching, and what it starts to flag
    Diff(diff::Diff),
    /// Time a policy on your own events, and name the rules that cost most
    Bench(bench::Bench),
    /// Lay out rule files canonically
    Fmt(fmt::Fmt),
    /// Keep a copy of the standard packs beside a policy, for `import std` to load
    Lock(lock::Lock),
    /// Print another tool's rules or config as a pack
    #[command(subcommand)]
    Import(import::Import),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(lsp::Lsp),
}

impl Command {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        match self {
            Self::Init(init) => init.run(options),
            Self::Lint(lint) => lint.run(options),
            Self::Test(test) => test.run(options),
            Self::Diff(diff) => diff.run(options),
            Self::Bench(bench) => bench.run(options),
            Self::Fmt(fmt) => fmt.run(options),
            Self::Lock(lock) => lock.run(options),
            Self::Import(import) => import.run(options),
            Self::Lsp(lsp) => lsp.run(options),
        }
    }
}
