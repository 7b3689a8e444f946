//! Builds the OTLP exporters, over gRPC or HTTP.

use std::time::Duration;

use async_trait::async_trait;
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::tonic_types::transport::{Certificate, ClientTlsConfig};
use opentelemetry_otlp::{ExporterBuildError, WithExportConfig, WithHttpConfig, WithTonicConfig};
use tokio::runtime::{Builder, Runtime};
use ureq::Agent;
use ureq::tls::{PemItem, RootCerts};

use super::settings::{Destination, Protocol};
use crate::web;

const REPLY_BYTES: u64 = 1 << 20;

/// Has the thread that drives gRPC connections, once there is one.
#[derive(Default)]
pub(super) struct Transport {
    runtime: Option<Runtime>,
}

impl Transport {
    /// Each signal has builders of its own types, so it gives both, each with the function that finishes it.
    pub(super) fn exporter<E, G, H>(
        &mut self,
        to: &Destination,
        (grpc, build_grpc): (G, impl FnOnce(G) -> Result<E, ExporterBuildError>),
        (http, build_http): (H, impl FnOnce(H) -> Result<E, ExporterBuildError>),
    ) -> Result<E, String>
    where
        G: WithExportConfig + WithTonicConfig,
        H: WithExportConfig + WithHttpConfig,
    {
        let exporter = match to.protocol {
            Protocol::Grpc => {
                let _inside = self.runtime()?.enter();
                let grpc = grpc.with_endpoint(to.url.to_string()).with_timeout(to.timeout);
                build_grpc(if is_secure(to) { grpc.with_tls_config(grpc_tls(to)) } else { grpc })
            }
            Protocol::Http => build_http(
                http.with_protocol(opentelemetry_otlp::Protocol::HttpBinary)
                    .with_endpoint(to.url.to_string())
                    .with_timeout(to.timeout)
                    .with_http_client(Client::new(to)),
            ),
        };
        // The exporter's own message may quote the URL, which may hold a key.
        exporter
            .map_err(|_| "no exporter can be made; check the endpoint and the trusted certificates".into())
    }

    /// Runs an export to its end on this thread.
    pub(super) fn wait_for<T>(&self, export: impl Future<Output = T>) -> T {
        match &self.runtime {
            Some(runtime) => runtime.block_on(export),
            None => futures_executor::block_on(export),
        }
    }

    fn runtime(&mut self) -> Result<&Runtime, String> {
        let start = || Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = self.runtime.take().map_or_else(start, Ok).map_err(|error| error.to_string())?;
        Ok(self.runtime.insert(runtime))
    }
}

impl Drop for Transport {
    /// A plain drop would wait for a name lookup, and panic inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn is_secure(to: &Destination) -> bool {
    to.url.scheme_str() == Some("https")
}

/// The exporter's default trusts nobody, and waits for a handshake for ever.
fn grpc_tls(to: &Destination) -> ClientTlsConfig {
    let tls = ClientTlsConfig::new().timeout(to.timeout);
    match &to.roots {
        Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
        None => tls.with_native_roots(),
    }
}

#[derive(Debug)]
struct Client {
    agent: Agent,
    timeout: Duration,
}

impl Client {
    fn new(to: &Destination) -> Self {
        let certificate = |item| if let Ok(PemItem::Certificate(root)) = item { Some(root) } else { None };
        let roots = match &to.roots {
            None if is_secure(to) => web::system_roots(),
            pem => RootCerts::from(
                ureq::tls::parse_pem(pem.as_deref().unwrap_or_default()).filter_map(certificate),
            ),
        };
        Self { agent: web::agent(&to.url, roots), timeout: to.timeout }
    }
}

#[async_trait]
impl HttpClient for Client {
    /// It blocks, but only the thread that the SDK keeps for this signal.
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let request = self.agent.configure_request(request.map(Vec::from));
        let (head, body) = self.agent.run(request.timeout_global(Some(self.timeout)).build())?.into_parts();
        Ok(Response::from_parts(head, body.into_with_config().limit(REPLY_BYTES).read_to_vec()?.into()))
    }
}
