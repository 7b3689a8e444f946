//! The cryptography of every connection that Ravelin makes.

use rustls::crypto::{CryptoProvider, ring};
use rustls::{ClientConfig, RootCertStore};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build")]
pub(crate) fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// The settings of a client that trusts the system's roots, and speaks HTTP/2 or HTTP/1.1.
pub fn client() -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let mut config = ClientConfig::builder_with_provider(provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(config)
}
