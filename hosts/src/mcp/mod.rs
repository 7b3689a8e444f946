//! A proxy in front of an MCP server that speaks on standard input and output.

mod lines;
mod message;
mod proxy;
mod screen;
mod server;
mod strings;
mod tools;

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;

pub use self::proxy::Proxy;
use self::server::Server;
use crate::live::{Live, Loader};

/// Runs the server's `command` behind the proxy, and gives its exit status. A relay may still be reading then, so the
/// process should end.
pub fn run(loader: &impl Loader, name: Option<String>, command: &[OsString], grace: Duration) -> Result<i32> {
    let live = Live::start(loader)?;
    let proxy = Arc::new(Proxy::new(live.clone(), name, command));
    let (mut server, input, output) = Server::start(command)?;
    let is_waiting = Arc::new(AtomicBool::new(false));
    let requests = thread::Builder::new().spawn({
        let proxy = proxy.clone();
        move || proxy.relay_client(io::stdin().lock(), input)
    })?;
    let replies = thread::Builder::new().spawn({
        let output = BufReader::new(server::Watched { output, is_waiting: is_waiting.clone() });
        move || proxy.relay_server(output)
    })?;
    let code = server.wait(grace, || requests.is_finished() || replies.is_finished())?;
    server.drain(|| replies.is_finished(), || is_waiting.load(Ordering::Relaxed));
    live.finish();
    Ok(code)
}
