//! Looks up host names.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::{IpAddr, ToSocketAddrs};

/// Gives the addresses of a host name, or none if it has none or the lookup fails.
pub trait Resolver: Debug + Send + Sync {
    /// The addresses that a client would connect to.
    fn addresses(&self, host: &str) -> Vec<IpAddr>;
}

/// The operating system's resolver, with its timeouts.
#[derive(Clone, Copy, Debug)]
pub struct SystemResolver;

impl Resolver for SystemResolver {
    fn addresses(&self, host: &str) -> Vec<IpAddr> {
        (host, 0).to_socket_addrs().into_iter().flatten().map(|socket| socket.ip()).collect()
    }
}

/// A fixed table.
impl Resolver for BTreeMap<String, Vec<IpAddr>> {
    fn addresses(&self, host: &str) -> Vec<IpAddr> {
        self.get(host).cloned().unwrap_or_default()
    }
}
