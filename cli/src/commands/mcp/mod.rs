//! `ravelin mcp`

#[cfg(feature = "fuzzing")]
pub(super) mod fuzzing;
mod lines;
mod message;
mod proxy;
mod screen;
mod server;
mod strings;
mod tools;

use std::ffi::OsString;
use std::io::{self, BufReader};
use std::process;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use self::proxy::Proxy;
use self::server::Server;
use self::tools::Identity;
use crate::Status;
use crate::live::Live;
use crate::options::Options;

#[derive(Args)]
pub(crate) struct Mcp {
    /// What to remember the server's tools under [default: its whole command line]
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// How long the server has to end by itself once its input is closed
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    grace: u16,
    /// The server's program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

impl Mcp {
    /// Once the server has started, this ends the process, with the server's exit status.
    pub(crate) fn run(self, options: &Options) -> Result<Status> {
        let live = Live::start(options)?;
        let proxy = Arc::new(Proxy::new(live.clone(), Identity::new(self.name, &self.command)));
        let (mut server, input, output) = Server::start(&self.command)?;
        let is_waiting = Arc::new(AtomicBool::new(false));
        let requests = thread::Builder::new().spawn({
            let proxy = proxy.clone();
            move || proxy.relay_client(io::stdin().lock(), input)
        })?;
        let replies = thread::Builder::new().spawn({
            let output = BufReader::new(server::Watched { output, is_waiting: is_waiting.clone() });
            move || proxy.relay_server(output)
        })?;
        let grace = Duration::from_secs(self.grace.into());
        let code = server.wait(grace, || requests.is_finished() || replies.is_finished())?;
        server.drain(|| replies.is_finished(), || is_waiting.load(Ordering::Relaxed));
        live.finish();
        process::exit(code)
    }
}
