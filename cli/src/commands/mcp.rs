//! `ravelin mcp`

use std::ffi::OsString;
use std::net::SocketAddr;
use std::process;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use ravelin_hosts::mcp::{self, Remote};
use ravelin_hosts::serve::host_name;

use super::serve;
use crate::Status;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Mcp {
    /// What to remember the server's tools under [default: its whole command line or URL]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// How long the server has to end or to answer once the client's input is closed
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    grace: u16,
    /// Guard the Streamable HTTP server at this URL, in place of a command
    #[arg(long, value_name = "URL", conflicts_with = "command")]
    upstream: Option<String>,
    /// A header to send to that server, as `Name: value`
    #[arg(long, value_name = "HEADER", env = "RAVELIN_MCP_HEADER", hide_env_values = true)]
    header: Vec<String>,
    /// Serve clients over HTTP at this address and port, in place of one on standard input
    #[arg(long, value_name = "ADDR", conflicts_with = "command", value_parser = serve::address)]
    listen: Option<SocketAddr>,
    /// A host name that those clients may reach the proxy by
    #[arg(long, value_name = "NAME", requires = "listen", value_parser = host_name)]
    allow_host: Vec<String>,
    /// The server's program and its arguments
    #[arg(last = true, required_unless_present = "upstream", value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Mcp {
    /// Once a command has started, this ends the process, with the command's exit status.
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let grace = Duration::from_secs(self.grace.into());
        let Some(url) = self.upstream else {
            process::exit(mcp::run(options, self.name, &self.command, grace)?)
        };
        let remote = Remote::new(options, self.name, url.parse()?, &self.header)?;
        match self.listen {
            Some(address) => remote.listen(address, self.allow_host, |url| serve::announce(options, url))?,
            None => remote.serve_standard_input(grace)?,
        }
        Ok(Status::Proceed)
    }
}
