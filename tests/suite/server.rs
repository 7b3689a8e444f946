//! `ravelin serve` as a child, and a client that can send what a well-behaved one would not.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::support::Scratch;

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Server {
    child: Child,
    pub address: SocketAddr,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

pub(crate) fn command(scratch: &Scratch, arguments: &[&str]) -> Command {
    scratch.ravelin(&[&["serve", "--listen", "127.0.0.1:0"], arguments].concat())
}

#[track_caller]
pub(crate) fn wait_until(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came to hold");
        thread::sleep(Duration::from_millis(20));
    }
}

impl Server {
    pub(crate) fn start(scratch: &Scratch, arguments: &[&str]) -> Self {
        Self::of(&mut command(scratch, arguments))
    }

    pub(crate) fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let Some(address) = line.trim().strip_prefix("listening on http://") else {
            panic!("{:?}", child.wait_with_output());
        };
        let port = address.parse::<SocketAddr>().unwrap().port();
        Self { child, address: (Ipv4Addr::LOCALHOST, port).into() }
    }

    /// Connects and sends these bytes.
    pub(crate) fn open(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_ref()).unwrap();
        stream
    }

    /// Sends a request, such as `GET /`, and reads nothing.
    pub(crate) fn begin(&self, target: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some("Host: localhost");
        let headers = Vec::from_iter(headers.iter().copied().chain(host)).join("\r\n");
        let length = body.len();
        self.open(format!(
            "{target} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        ))
    }

    pub(crate) fn request(&self, target: &str, headers: &[&str], body: &str) -> Response {
        Response::read(self.begin(target, headers, body))
    }

    pub(crate) fn get(&self, path: &str) -> Response {
        self.request(&format!("GET {path}"), &[], "")
    }

    pub(crate) fn post(&self, path: &str, body: impl ToString) -> Response {
        self.request(&format!("POST {path}"), &[], &body.to_string())
    }

    pub(crate) fn has_metric(&self, line: &str) -> bool {
        self.get("/metrics").body.lines().any(|found| found == line)
    }

    pub(crate) fn stderr(&mut self) -> Lines<BufReader<ChildStderr>> {
        BufReader::new(self.child.stderr.take().unwrap()).lines()
    }

    #[cfg(unix)]
    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        wait_until(|| self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

impl Response {
    /// All that comes before the server closes the connection.
    pub(crate) fn read(mut stream: TcpStream) -> Self {
        let mut text = String::new();
        let ending = stream.read_to_string(&mut text);
        let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(|| panic!("{ending:?}: {text}"));
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, cause: &str) {
        let json = self.json();
        assert_eq!((self.status, json["action"].as_str()), (status, Some("block")), "{self:?}");
        assert!(json["error"].as_str().unwrap().contains(cause), "{self:?}");
    }
}
