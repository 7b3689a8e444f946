//! `ravelin mcp`

use std::ffi::OsString;
use std::process;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ravelin_hosts::mcp;

use crate::Status;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Mcp {
    /// What to remember the server's tools under [default: its whole command line]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// How long the server has to end by itself once its input is closed
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    grace: u16,
    /// The server's program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Mcp {
    /// Once the server has started, this ends the process, with the server's exit status.
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        process::exit(mcp::run(options, self.name, &self.command, Duration::from_secs(self.grace.into()))?)
    }
}
