//! Accepts a bounded number of connections until a signal comes, and then lets their requests finish.

use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use http_body_util::Full;
use hyper::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;

use super::reply::{JSON, Refusal, Reply};
use super::routes::Service;
use super::signals::Signals;
use super::socket::Socket;

/// For each connection. A request's headers must fit in it.
const BUFFER_BYTES: usize = 64 << 10;
/// Less than the 30 seconds after which Kubernetes kills a process.
const GRACE: Duration = Duration::from_secs(25);
const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(50);

pub(super) async fn serve(
    listener: TcpListener,
    service: &Arc<Service>,
    most: i64,
    timeout: Duration,
    mut signals: Signals,
) -> Result<()> {
    let (mut http, stop) = (http1::Builder::new(), watch::Sender::new(()));
    http.timer(TokioTimer::new()).header_read_timeout(timeout).max_buf_size(BUFFER_BYTES);
    // A client that hangs up keeps its place until it is judged, so work cannot queue without bound.
    http.half_close(true);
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
        if service.metrics.connections.get() >= most {
            service.metrics.turned_away.inc();
            turn_away(stream, most).ok();
            continue;
        }
        service.metrics.connections.inc();
        tokio::spawn(attend(Socket::new(stream, timeout), http.clone(), service.clone(), stop.subscribe()));
    }
    drop(listener);
    stop.send_replace(());
    tokio::select! {
        () = stop.closed() => Ok(()),
        () = signals.next() => bail!("stopped by a second signal, with requests under way"),
        () = sleep(GRACE) => bail!("stopped after {} s, with requests under way", GRACE.as_secs()),
    }
}

/// Serves one connection. Shutdown waits for as long as it keeps `stop`.
async fn attend(
    mut socket: Socket,
    http: http1::Builder,
    service: Arc<Service>,
    mut stop: watch::Receiver<()>,
) {
    let respond =
        service_fn(|request| async { Ok::<_, Infallible>(service.respond(request).await.map(Full::new)) });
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
    service.metrics.connections.dec();
}

/// One write that never waits, so that a refused connection holds nothing.
fn turn_away(stream: TcpStream, most: i64) -> io::Result<()> {
    let (status, error) = (StatusCode::SERVICE_UNAVAILABLE, format!("over the limit of {most} connections"));
    let body = Reply::from(Refusal::new(status, error)).into_body();
    let head = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\nretry-after: 1\r\ncontent-type: {JSON}\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.into_std()?.write_all(&[head.as_bytes(), &body].concat())
}
