//! JSON to one endpoint and back, within a time and a size.

use std::sync::OnceLock;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderValue, Uri};

use super::NoVerdict;
use crate::web;

/// Room for a service that echoes the text.
pub(super) const REPLY_BYTES: u64 = 1 << 20;

pub(super) type Header = (&'static str, String);

pub(super) struct Request {
    /// What follows the endpoint's own path.
    pub path: &'static str,
    pub header: Option<Header>,
    pub body: Value,
    /// Whether it asks a detector of the service, as opposed to a policy.
    pub is_detector: bool,
}

#[derive(Debug)]
pub(super) struct Client {
    pub endpoint: Uri,
    credential: Option<(&'static str, HeaderValue)>,
    /// Built for the first request, as reading the system's roots takes longer than most verdicts.
    agent: OnceLock<Agent>,
}

impl Client {
    pub(super) fn new(endpoint: &str, credential: Option<Header>) -> Result<Self, &'static str> {
        let endpoint = web::url(endpoint).ok_or("`judge.endpoint` is not an http:// or https:// URL")?;
        if web::has_login(&endpoint) {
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
        let agent = self.agent.get_or_init(|| web::agent(&self.endpoint, web::system_roots()));
        let post = agent.post(self.url(request.path));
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
