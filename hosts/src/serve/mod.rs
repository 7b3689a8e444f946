//! The HTTP server: `/v1/check`, LiteLLM's guardrail API, the gateway, metrics and the playground.

mod check;
mod gateway;
mod litellm;
mod metrics;
pub mod playground;
mod routes;
mod threads;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ravelin_runtime::Guard;
use tokio::runtime::Runtime;

use self::gateway::Gateway;
use self::metrics::Metrics;
use self::playground::Playground;
use self::routes::Service;
use self::threads::Threads;
use crate::UpstreamUrl;
use crate::http::access::Access;
pub use crate::http::access::host_name;
use crate::http::bodies::Bodies;
use crate::http::connections::Listener;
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
    /// The model provider to be a gateway to, and how long it may be silent.
    pub upstream: Option<(UpstreamUrl, Duration)>,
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
        let gateway = self.upstream.map(|(url, patience)| Gateway::new(url, patience)).transpose()?;
        let listener = Listener {
            address: self.listen,
            most_connections: self.max_connections,
            timeout,
            cancels: gateway.is_some(),
            counts: service.metrics.connections.clone(),
        };
        let served = runtime.block_on(listener.serve(routes::router(&service, gateway), announce));
        [runtime, quick].into_iter().for_each(Runtime::shutdown_background);
        service.live.finish();
        served
    }
}

/// The body of the answer to a LiteLLM request, unless the request is refused. The fuzzer calls this.
pub fn answer_litellm(body: &[u8], guard: &Guard) -> Option<Vec<u8>> {
    litellm::respond(body, guard, &Metrics::new()).ok().map(|reply| reply.into_body().into())
}
