//! `ravelin serve`

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use ravelin_hosts::serve::{Server, host_name};
use serde_json::json;

#[cfg(feature = "authoring")]
use super::authoring::playground;
use crate::Status;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Serve {
    /// The address and port. Port 0 takes a free one, and an address beyond loopback needs a token
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7283", value_parser = address)]
    listen: SocketAddr,
    /// A file with the token that clients must send [default: $RAVELIN_TOKEN holds it]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A host name that clients may reach the server by
    #[arg(long, value_name = "NAME", value_parser = host_name)]
    allow_host: Vec<String>,
    /// Refuse connections past this many
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_connections: u16,
    /// How long a client may take to send or to read, and the playground to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// Also be a gateway to the model provider at this URL
    #[arg(long, value_name = "URL")]
    upstream: Option<String>,
    /// How long that provider may be silent
    #[arg(long, value_name = "SECONDS", default_value_t = 600, requires = "upstream", value_parser = value_parser!(u32).range(1..))]
    upstream_timeout: u32,
    /// Be the playground's child process
    #[arg(long, hide = true)]
    playground_worker: bool,
}

pub(super) fn address(text: &str) -> Result<SocketAddr> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.context("write an address and a port, such as 127.0.0.1:7283 or [::1]:0")
}

pub(super) fn announce(options: &Options, url: &str) -> Result<()> {
    let news = if options.json { json!({"url": url}).to_string() } else { format!("listening on {url}") };
    super::print(news + "\n").map(drop)
}

#[cfg(not(feature = "authoring"))]
mod playground {
    use super::{Duration, Result, Status, json};

    /// Answers every request with what this build lacks.
    pub(super) fn work(_: Duration) -> Result<Status> {
        let answer = json!({"error": "this build of Ravelin lacks the feature `authoring`"});
        for line in std::io::stdin().lines() {
            line?;
            crate::commands::print(format!("{answer}\n"))?;
        }
        Ok(Status::Proceed)
    }
}

impl Serve {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let timeout = Duration::from_secs(self.timeout);
        if self.playground_worker {
            return playground::work(timeout);
        }
        // The URL may hold a key, which clap would repeat in its error.
        let upstream = self.upstream.map(|url| url.parse()).transpose()?;
        let upstream = upstream.map(|url| (url, Duration::from_secs(self.upstream_timeout.into())));
        let Self { listen, token_file, allow_host: host_names, max_connections, .. } = self;
        Server { listen, token_file, host_names, max_connections, timeout, upstream }
            .run(options, |url| announce(options, url))?;
        Ok(Status::Proceed)
    }
}
