//! JSON to one endpoint and back, within a time and a size.

use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderValue, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::NoVerdict;

/// Room for a service that echoes the text.
pub(super) const REPLY_BYTES: u64 = 1 << 20;

pub(super) type Header = (&'static str, String);

pub(super) struct Request {
    /// What follows the endpoint's own path.
    pub path: &'static str,
    pub header: Option<Header>,
    pub body: Value,
}

#[derive(Debug)]
pub(super) struct Client {
    endpoint: Uri,
    credential: Option<(&'static str, HeaderValue)>,
    /// Built for the first request, as reading the system's roots takes longer than most verdicts.
    agent: OnceLock<Agent>,
}

impl Client {
    pub(super) fn new(endpoint: &str, credential: Option<Header>) -> Result<Self, &'static str> {
        let is_web = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|it| !it.is_empty())
        };
        let endpoint = endpoint.trim().parse().ok().filter(is_web);
        let endpoint = endpoint.ok_or("`judge.endpoint` is not an http:// or https:// URL")?;
        if endpoint.authority().is_some_and(|authority| authority.as_str().contains('@')) {
            return Err("`judge.endpoint` holds a login; give the key through `judge.key_variable`");
        }
        let sensitive = |(name, value): Header| {
            let mut value = HeaderValue::try_from(value).map_err(|_| "the key has a control character")?;
            value.set_sensitive(true);
            Ok::<_, &str>((name, value))
        };
        Ok(Self { endpoint, credential: credential.map(sensitive).transpose()?, agent: OnceLock::new() })
    }

    /// The endpoint may end in a slash, or in `path` already, and may have a query.
    pub(super) fn url(&self, path: &str) -> String {
        let endpoint = self.endpoint.to_string();
        let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
        [base.trim_end_matches('/').trim_end_matches(path), path, query].concat()
    }

    pub(super) fn post(&self, request: &Request, time_left: Duration) -> Result<Value, NoVerdict> {
        if time_left.is_zero() {
            return Err(NoVerdict::Late);
        }
        let post = self.agent.get_or_init(|| self.agent()).post(self.url(request.path));
        let mut post = post.config().timeout_global(Some(time_left)).build().content_type("application/json");
        if let Some((name, value)) = &self.credential {
            post = post.header(*name, value);
        }
        if let Some((name, value)) = &request.header {
            post = post.header(*name, HeaderValue::try_from(value).map_err(|_| NoVerdict::BadTag)?);
        }
        let mut response = post.send(request.body.to_string())?;
        if !response.status().is_success() {
            return Err(NoVerdict::Status(response.status().as_u16()));
        }
        let reply = response.body_mut().with_config().limit(REPLY_BYTES).read_to_vec()?;
        serde_json::from_slice(&reply).map_err(|_| NoVerdict::Malformed)
    }

    fn agent(&self) -> Agent {
        // A redirect would take the key and the text to a host that nobody chose.
        let mut config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("ravelin/", env!("CARGO_PKG_VERSION")));
        if self.is_local() {
            config = config.proxy(None);
        }
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots = RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()));
        let tls = TlsConfig::builder()
            .root_certs(roots)
            .unversioned_rustls_crypto_provider(crate::tls::provider().into());
        config.tls_config(tls.build()).build().into()
    }

    fn is_local(&self) -> bool {
        let host = self.endpoint.host().unwrap_or_default().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
    }
}

impl From<ureq::Error> for NoVerdict {
    fn from(error: ureq::Error) -> Self {
        match error {
            ureq::Error::Timeout(_) => Self::Late,
            ureq::Error::BodyExceedsLimit(_) => Self::LongReply,
            ureq::Error::Protocol(_) => Self::Malformed,
            ureq::Error::Tls(_) | ureq::Error::Rustls(_) => Self::Insecure,
            ureq::Error::Io(error) if error.get_ref().is_some_and(|cause| cause.is::<rustls::Error>()) => {
                Self::Insecure
            }
            _ => Self::Unreachable,
        }
    }
}
