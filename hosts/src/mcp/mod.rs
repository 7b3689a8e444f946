//! A proxy in front of an MCP server that speaks on standard input and output.

mod envelope;
mod lines;
mod message;
mod pending;
mod proxy;
mod questions;
mod review;
mod screen;
mod server;
mod tools;

use std::ffi::OsString;
use std::io::{self, BufReader, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::Result;

pub use self::proxy::Proxy;
use self::server::Server;
use crate::live::{Live, Loader};

/// The lines that may wait for the server to read them.
const MOST_WAITING: usize = 8;

/// Runs the server's `command` behind the proxy, and gives its exit status. A relay may still be reading then, so the
/// process should end.
pub fn run(loader: &impl Loader, name: Option<String>, command: &[OsString], grace: Duration) -> Result<i32> {
    let live = Live::start(loader)?;
    let (to_server, lines) = mpsc::sync_channel(MOST_WAITING);
    let proxy = Arc::new(Proxy::new(live.clone(), name, command, to_server));
    let (mut server, mut input, output) = Server::start(command)?;
    let writes = thread::Builder::new().spawn(move || {
        lines.into_iter().map_while(|line| line).try_for_each(|line| input.write_all(line.as_bytes()))
    })?;
    let is_waiting = Arc::new(AtomicBool::new(false));
    let requests = thread::Builder::new().spawn({
        let proxy = proxy.clone();
        move || proxy.relay_client(io::stdin().lock())
    })?;
    let replies = thread::Builder::new().spawn({
        let output = BufReader::new(server::Watched { output, is_waiting: is_waiting.clone() });
        move || proxy.relay_server(output)
    })?;
    let code =
        server.wait(grace, || requests.is_finished() || writes.is_finished() || replies.is_finished())?;
    server.drain(|| replies.is_finished(), || is_waiting.load(Ordering::Relaxed));
    live.finish();
    Ok(code)
}
