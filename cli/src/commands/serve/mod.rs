//! `ravelin serve`

mod access;
mod bodies;
mod check;
mod connections;
#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod litellm;
mod metrics;
mod playground;
mod reply;
mod routes;
mod signals;
mod socket;
mod threads;

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use self::access::Access;
use self::bodies::Bodies;
use self::metrics::Metrics;
use self::playground::Playground;
use self::routes::Service;
use self::signals::Signals;
use self::threads::Threads;
use crate::Status;
use crate::live::Live;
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
    #[arg(long, value_name = "NAME", value_parser = access::host_name)]
    allow_host: Vec<String>,
    /// Refuse connections past this many
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_connections: u16,
    /// How long a client may take to send or to read, and the playground to answer
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// Be the playground's child process
    #[arg(long, hide = true)]
    playground_worker: bool,
}

fn address(text: &str) -> Result<SocketAddr> {
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.context("write an address and a port, such as 127.0.0.1:7283 or [::1]:0")
}

impl Serve {
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let timeout = Duration::from_secs(self.timeout);
        if self.playground_worker {
            return playground::work(timeout);
        }
        let (threads, [runtime, quick]) = Threads::start()?;
        let service = Arc::new(Service {
            access: Access::new(self.listen.ip(), self.token_file.as_deref(), self.allow_host)?,
            live: Live::start(options)?,
            bodies: Bodies::new(timeout),
            metrics: Metrics::new(),
            playground: Playground::new(timeout),
            threads,
        });
        let served = runtime.block_on(async {
            // Whoever reads the address may send a signal at once.
            let signals = Signals::new()?;
            let listener = TcpListener::bind(self.listen).await;
            let listener = listener.with_context(|| format!("cannot listen on {}", self.listen))?;
            let url = format!("http://{}", listener.local_addr()?);
            let news =
                if options.json { json!({"url": url}).to_string() } else { format!("listening on {url}") };
            super::print(news + "\n")?;
            connections::serve(listener, &service, self.max_connections.into(), timeout, signals).await
        });
        [runtime, quick].into_iter().for_each(Runtime::shutdown_background);
        service.live.finish();
        served.map(|()| Status::Proceed)
    }
}
