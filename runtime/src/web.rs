//! How Ravelin speaks HTTP, to a judge and to a collector alike.

use std::net::IpAddr;

use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

/// `None` unless it is an http:// or https:// URL with a host.
pub(crate) fn url(text: &str) -> Option<Uri> {
    text.trim().parse().ok().filter(|uri: &Uri| {
        matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|it| !it.is_empty())
    })
}

pub(crate) fn has_login(url: &Uri) -> bool {
    url.authority().is_some_and(|authority| authority.as_str().contains('@'))
}

/// The scheme, host and port. Any other part may hold a key.
pub(crate) fn origin(url: &Uri) -> String {
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    format!("{}://{}{port}", url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default())
}

/// Reading them takes longer than most verdicts.
pub(crate) fn system_roots() -> RootCerts {
    let roots = rustls_native_certs::load_native_certs().certs;
    RootCerts::from(roots.iter().map(|root| Certificate::from_der(root).to_owned()))
}

pub(crate) fn agent(endpoint: &Uri, roots: RootCerts) -> Agent {
    // A redirect would take the key and the text to a host that nobody chose.
    let mut config = Agent::config_builder()
        .max_redirects(0)
        .http_status_as_error(false)
        .user_agent(concat!("ravelin/", env!("CARGO_PKG_VERSION")));
    if is_local(endpoint) {
        config = config.proxy(None);
    }
    let tls = TlsConfig::builder()
        .root_certs(roots)
        .unversioned_rustls_crypto_provider(crate::tls::provider().into());
    config.tls_config(tls.build()).build().into()
}

fn is_local(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
}
