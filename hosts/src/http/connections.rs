//! Accepts a bounded number of connections until a signal comes, and then lets their requests finish.

use std::io::{self, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::reply::{JSON, Refusal, Reply};
use super::signals::Signals;
use super::socket::Socket;

/// For each connection. A request's headers must fit in it.
const BUFFER_BYTES: usize = 64 << 10;
/// Less than the 30 seconds after which Kubernetes kills a process.
const GRACE: Duration = Duration::from_secs(25);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

/// How many connections there are.
#[derive(Clone, Default)]
pub(crate) struct Counts {
    pub open: Gauge,
    pub turned_away: Counter,
}

/// Where a server listens, and how far it bears with its clients.
pub(crate) struct Listener {
    pub address: SocketAddr,
    pub most_connections: u16,
    /// How long a client may take to send its headers, to stay idle, or to read.
    pub timeout: Duration,
    /// Whether a request is dropped when its client stops sending. Otherwise that client still gets its answer.
    pub cancels: bool,
    pub counts: Counts,
}

impl Listener {
    /// Serves until a signal comes. It calls `announce` with its URL once it is listening.
    pub(crate) async fn serve(self, router: Router, announce: impl FnOnce(&str) -> Result<()>) -> Result<()> {
        // Whoever reads the address may send a signal at once.
        let mut signals = Signals::new()?;
        raise_file_limit();
        let listener = self.bind().with_context(|| format!("cannot listen on {}", self.address))?;
        announce(&format!("http://{}", listener.local_addr()?))?;
        let (mut http, stop) = (http1::Builder::new(), watch::Sender::new(()));
        http.timer(TokioTimer::new()).header_read_timeout(self.timeout).max_buf_size(BUFFER_BYTES);
        http.half_close(!self.cancels);
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = signals.next() => break,
            };
            let Ok((stream, _)) = accepted else {
                // Out of file descriptors, most likely, until a connection ends.
                sleep(AFTER_FAILED_ACCEPT).await;
                continue;
            };
            if self.counts.open.get() >= self.most_connections.into() {
                self.counts.turned_away.inc();
                turn_away(stream, self.most_connections).ok();
                continue;
            }
            let (socket, open) = (Socket::new(stream, self.timeout), self.counts.open.clone());
            open.inc();
            tokio::spawn(attend(socket, http.clone(), router.clone(), open, stop.subscribe()));
        }
        drop(listener);
        stop.send_replace(());
        tokio::select! {
            () = stop.closed() => Ok(()),
            () = signals.next() => bail!("stopped by a second signal, with requests under way"),
            () = sleep(GRACE) => bail!("stopped after {} s, with requests under way", GRACE.as_secs()),
        }
    }

    /// The usual backlog of 128 would make some of a burst of clients wait a second and try again.
    fn bind(&self) -> io::Result<tokio::net::TcpListener> {
        let socket = if self.address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows, this option would let another program take the port over.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(self.address)?;
        socket.listen(u32::from(self.most_connections).max(128))
    }
}

/// A proxy needs two files for each client, and the usual soft limit is 1,024.
fn raise_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        // macOS has no hard limit, and yet refuses more than this.
        const PORTABLE: u64 = 10_240;
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let raised = current.map(|current| current.max(maximum.unwrap_or(PORTABLE)));
        setrlimit(Resource::Nofile, Rlimit { current: raised, maximum }).ok();
    }
}

/// Serves one connection. Shutdown waits for as long as it keeps `stop`.
async fn attend(
    mut socket: Socket,
    http: http1::Builder,
    router: Router,
    open: Gauge,
    mut stop: watch::Receiver<()>,
) {
    let respond = TowerToHyperService::new(router);
    let mut connection = Box::pin(http.serve_connection(TokioIo::new(&mut socket), respond));
    let ending = tokio::select! {
        ending = &mut connection => ending,
        _ = stop.changed() => {
            connection.as_mut().graceful_shutdown();
            (&mut connection).await
        }
    };
    drop((connection, stop));
    if !ending.is_err_and(|error| error.is_timeout()) {
        socket.linger().await;
    }
    open.dec();
}

/// One write that never waits, so that a refused connection holds nothing.
fn turn_away(stream: TcpStream, most: u16) -> io::Result<()> {
    let (status, error) = (StatusCode::SERVICE_UNAVAILABLE, format!("over the limit of {most} connections"));
    let body = Reply::from(Refusal::new(status, error)).into_body();
    let head = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: {JSON}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.into_std()?.write_all(&[head.as_bytes(), &body].concat())
}
