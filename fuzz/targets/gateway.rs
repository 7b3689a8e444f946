//! The gateway, between a client and a provider of this target's own, on loopback.
//!
//! An input is a digit that chooses the API, a request, a tab, and the provider's answer, where a tab ends a line.

#![no_main]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use ravelin_hosts::live::Loader;
use ravelin_hosts::serve::Server;
use ravelin_runtime::{Error, Guard, Mask, Settings};

const PATHS: [&str; 3] = ["chat/completions", "responses", "messages"];
const PATIENCE: Duration = Duration::from_secs(20);

static ANSWER: Mutex<Vec<u8>> = Mutex::new(Vec::new());
static ADDRESS: LazyLock<String> = LazyLock::new(start);

#[derive(Clone)]
struct Fixed;

impl Loader for Fixed {
    fn policy(&self) -> Option<PathBuf> {
        None
    }

    fn settings(&self) -> Result<Settings, Error> {
        Ok(Settings::default())
    }

    fn stateful_guard(&self) -> Result<Guard, Error> {
        Ok(ravelin_fuzz::guard(include_str!("../src/streamed.rvl")))
    }

    fn report(&self, _: &anyhow::Error, _: Mask) {}
}

fn start() -> String {
    let provider = TcpListener::bind("127.0.0.1:0").expect("a port");
    let upstream = format!("http://{}", provider.local_addr().expect("it has one")).parse().expect("a URL");
    thread::spawn(move || provider.incoming().flatten().for_each(|client| drop(provide(client))));
    let (listen, upstream) = (([127, 0, 0, 1], 0).into(), Some((upstream, PATIENCE)));
    let server = Server {
        listen,
        token_file: None,
        host_names: Vec::new(),
        max_connections: 64,
        timeout: PATIENCE,
        upstream,
    };
    let (sender, url) = mpsc::channel();
    thread::spawn(move || server.run(&Fixed, |url| Ok(sender.send(url.to_owned())?)));
    url.recv().expect("it starts").trim_start_matches("http://").to_owned()
}

fn provide(mut client: TcpStream) -> std::io::Result<()> {
    let mut reader = BufReader::new(client.try_clone()?);
    let head =
        Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    let body = ANSWER.lock().expect("no thread has panicked").clone();
    let media_type = if body.starts_with(b"{") { "application/json" } else { "text/event-stream" };
    let head = format!("HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\nconnection: close\r\n\r\n");
    client.write_all(&[head.as_bytes(), &body].concat())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((api, rest)) = input.split_first() else { return };
    let mut lines = rest.split(|&byte| byte == b'\t');
    let request = lines.next().unwrap_or_default();
    *ANSWER.lock().expect("no thread has panicked") = Vec::from_iter(lines).join(&b'\n');
    let (path, address, length) = (PATHS[usize::from(*api) % PATHS.len()], &*ADDRESS, request.len());
    let head = format!(
        "POST /v1/{path} HTTP/1.1\r\nhost: {address}\r\ncontent-type: application/json\r\nconnection: close\r\n\
         content-length: {length}\r\n\r\n"
    );
    let (mut gateway, mut reply) = (TcpStream::connect(address).expect("it listens"), Vec::new());
    gateway.write_all(&[head.as_bytes(), request].concat()).expect("it reads");
    gateway.read_to_end(&mut reply).expect("it answers");
    assert!(reply.starts_with(b"HTTP/1.1 ") && !reply.starts_with(b"HTTP/1.1 500"));
});
