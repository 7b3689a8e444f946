//! The HTTP server: `/v1/check`, LiteLLM's guardrail API, metrics and the playground.

mod access;
mod bodies;
mod check;
mod connections;
mod litellm;
mod metrics;
pub mod playground;
mod reply;
mod routes;
mod signals;
mod socket;
mod threads;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use ravelin_runtime::Guard;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;

use self::access::Access;
pub use self::access::host_name;
use self::bodies::Bodies;
use self::metrics::Metrics;
use self::playground::Playground;
use self::routes::Service;
use self::signals::Signals;
use self::threads::Threads;
use crate::live::{Live, Loader};

/// Where the server listens, and whom it serves.
pub struct Server {
    /// An address beyond loopback needs a token.
    pub listen: SocketAddr,
    /// The file with the token, if `$RAVELIN_TOKEN` does not hold it.
    pub token_file: Option<PathBuf>,
    /// The host names that clients may reach the server by, besides `localhost`.
    pub host_names: Vec<String>,
    /// Connections past this many are refused.
    pub max_connections: u16,
    /// How long a client may take to send or to read, and the playground to answer.
    pub timeout: Duration,
}

impl Server {
    /// Serves until a signal comes. It calls `announce` with its URL once it is listening.
    pub fn run(self, loader: &impl Loader, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
        let timeout = self.timeout;
        let (threads, [runtime, quick]) = Threads::start()?;
        let service = Arc::new(Service {
            access: Access::new(self.listen.ip(), self.token_file.as_deref(), self.host_names)?,
            live: Live::start(loader)?,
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
            announce(&format!("http://{}", listener.local_addr()?))?;
            connections::serve(listener, &service, self.max_connections.into(), timeout, signals).await
        });
        [runtime, quick].into_iter().for_each(Runtime::shutdown_background);
        service.live.finish();
        served
    }
}

/// The body of the answer to a LiteLLM request, unless the request is refused. The fuzzer calls this.
pub fn answer_litellm(body: &[u8], guard: &Guard) -> Option<Vec<u8>> {
    litellm::respond(body, guard, &Metrics::new()).ok().map(|reply| reply.into_body().into())
}
