//! A client on standard input and output, and a server that is a child process.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::lines;
use super::proxy::{Proxy, Routed};
use super::server::{self, Server};
use crate::live::{Live, Loader};

/// The lines that may wait for the server to read them.
pub(super) const MOST_WAITING: usize = 8;

/// Lines on their way to the server. `None` closes its input.
type ToServer = SyncSender<Option<String>>;

/// Runs the server's `command` behind the proxy, and gives its exit status. A relay may still be reading then, so the
/// process should end.
pub fn run(loader: &impl Loader, name: Option<String>, command: &[OsString], grace: Duration) -> Result<i32> {
    let live = Live::start(loader)?;
    let (to_server, lines) = mpsc::sync_channel::<Option<String>>(MOST_WAITING);
    let words = Vec::from_iter(command.iter().map(|word| word.to_string_lossy().into_owned()));
    let proxy = Arc::new(Proxy::new(live.clone(), name, &words));
    let (mut server, mut input, output) = Server::start(command)?;
    let writes = thread::Builder::new().spawn(move || {
        lines.into_iter().map_while(|line| line).try_for_each(|line| input.write_all(line.as_bytes()))
    })?;
    let is_waiting = Arc::new(AtomicBool::new(false));
    let requests = thread::Builder::new().spawn({
        let (proxy, to_server) = (proxy.clone(), to_server.clone());
        move || proxy.relay_client(io::stdin().lock(), &to_server)
    })?;
    let replies = thread::Builder::new().spawn({
        let output = BufReader::new(server::Watched { output, is_waiting: is_waiting.clone() });
        move || proxy.relay_server(output, &to_server)
    })?;
    let code =
        server.wait(grace, || requests.is_finished() || writes.is_finished() || replies.is_finished())?;
    server.drain(|| replies.is_finished(), || is_waiting.load(Ordering::Relaxed));
    live.finish();
    Ok(code)
}

impl Proxy {
    /// Runs until either side has gone, and then closes the server's input.
    pub fn relay_client(&self, mut client: impl BufRead, server: &ToServer) -> io::Result<()> {
        let mut relay = || {
            while let Some(line) = lines::read(&mut client)? {
                let Routed { to_server, to_client } = self.route_from_client(line);
                tell_client(&to_client)?;
                for line in to_server {
                    server.send(Some(line)).or(Err(io::ErrorKind::BrokenPipe))?;
                }
            }
            Ok(())
        };
        let outcome = relay();
        server.send(None).ok();
        outcome
    }

    /// Runs until either side has gone.
    pub fn relay_server(&self, mut output: impl BufRead, server: &ToServer) -> io::Result<()> {
        while let Some(line) = lines::read(&mut output)? {
            let Routed { to_server, to_client } = self.route_from_server(line);
            tell_client(&to_client)?;
            // A server that is not reading may be waiting to write, so to wait for it here could hang both.
            to_server.into_iter().for_each(|line| drop(server.try_send(Some(line))));
        }
        Ok(())
    }
}

/// Both directions write here, a whole line at a time.
pub(super) fn tell_client(lines: &[String]) -> io::Result<()> {
    if lines.is_empty() {
        return Ok(());
    }
    let mut client = io::stdout().lock();
    client.write_all(lines.concat().as_bytes())?;
    client.flush()
}
