//! The server that a proxy stands in front of, and the headers that may cross to it and back.

use std::error::Error;
use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::HeaderMap;
use hyper::body::Bytes;
use hyper::header::CONNECTION;
use reqwest::{Client, Url, redirect, retry};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// These describe one connection, or a body's size and coding, which a proxy may change.
const NOT_FORWARDED: [&str; 14] = [
    "accept-encoding",
    "alt-svc",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// The value of `--upstream`.
#[derive(Clone)]
pub struct UpstreamUrl(pub(crate) Url);

impl FromStr for UpstreamUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("--upstream must be a URL that starts with http:// or https://")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "--upstream must hold no user name or password; have the client send its own key"
        );
        Ok(Self(url))
    }
}

impl UpstreamUrl {
    /// A client that gives up on an answer that is silent for `patience`.
    pub(crate) fn client(&self, patience: Duration) -> Result<Client> {
        // A redirect would take the key to a host that nobody chose, and a retry could repeat a paid call.
        let client = Client::builder()
            .tls_backend_preconfigured(ravelin_runtime::tls_client()?)
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(patience);
        Ok(if self.is_loopback() { client.no_proxy() } else { client }.build()?)
    }

    fn is_loopback(&self) -> bool {
        let host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }
}

/// The headers of a request or an answer that a proxy hands on.
pub(crate) fn forwarded(mut headers: HeaderMap) -> HeaderMap {
    let named = headers.get_all(CONNECTION).iter().flat_map(|names| names.to_str());
    let named = Vec::from_iter(named.flat_map(|names| names.split(',')).map(|name| name.trim().to_owned()));
    for name in named.iter().map(String::as_str).chain(NOT_FORWARDED) {
        headers.remove(name);
    }
    headers
}

/// The whole body of an answer, or `None` if it is over `limit`.
pub(crate) async fn read(answer: &mut reqwest::Response, limit: usize) -> reqwest::Result<Option<Bytes>> {
    let mut body = Vec::new();
    while let Some(piece) = answer.chunk().await? {
        if body.len() + piece.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&piece);
    }
    Ok(Some(body.into()))
}

/// Why a call failed. It leaves out the URL, whose query may hold a key.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
