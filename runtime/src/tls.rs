//! The cryptography of every connection that Ravelin makes.

use rustls::crypto::{CryptoProvider, ring};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build")]
pub(crate) fn provider() -> CryptoProvider {
    ring::default_provider()
}
