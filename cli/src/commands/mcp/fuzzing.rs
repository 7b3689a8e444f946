//! Messages' way through the proxy, without a process on either side.

use std::io;
use std::sync::Arc;

use ravelin_runtime::Guard;

use super::{Identity, Proxy};
use crate::live::Live;

/// Takes `lines` for a server's and then for a client's, and gives what would reach the server.
pub fn mcp(lines: &[u8], guard: &Arc<Guard>) -> io::Result<Vec<u8>> {
    let (proxy, mut server) = (Proxy::new(Live::fixed(guard.clone()), Identity::new(None, &[])), Vec::new());
    proxy.relay_server(lines)?;
    proxy.relay_client(lines, &mut server)?;
    Ok(server)
}
