//! A judge on loopback, which answers as a test tells it to and keeps what it was sent.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use ravelin_runtime::{Guard, Settings};
use serde_json::{Value, json};

use crate::support::Scratch;

#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

#[derive(Clone)]
pub(crate) enum Reply {
    Http(u16, String),
    /// These bytes, and then it hangs up.
    Raw(String),
    /// Nothing, until the client gives up.
    Silence,
    /// A body that comes a byte at a time, and never ends.
    Drip,
}

pub(crate) struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Reply {
    pub(crate) fn json(body: Value) -> Self {
        Self::Http(200, body.to_string())
    }

    pub(crate) fn completion(message: Value, finish_reason: &str) -> Self {
        let choice = json!({"index": 0, "message": message, "finish_reason": finish_reason});
        Self::json(json!({"object": "chat.completion", "choices": [choice]}))
    }

    pub(crate) fn saying(content: &str) -> Self {
        Self::completion(json!({"role": "assistant", "content": content, "refusal": null}), "stop")
    }

    pub(crate) fn fits(fits: bool) -> Self {
        Self::saying(&json!({"fits": fits}).to_string())
    }

    pub(crate) fn summary(summary: Value) -> Self {
        Self::json(json!({"summary": summary, "details": {}, "result_message": ""}))
    }
}

impl Request {
    /// The content of a chat message.
    pub(crate) fn message(&self, index: usize) -> &str {
        self.body["messages"][index]["content"].as_str().unwrap()
    }

    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let path = lines.next()?.strip_prefix("POST ")?.strip_suffix(" HTTP/1.1")?.to_owned();
        let header =
            |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let body = serde_json::from_reader(reader.take(headers.get("content-length")?.parse().ok()?)).ok()?;
        Some(Self { path, headers, body })
    }
}

impl Mock {
    pub(crate) fn always(reply: Reply) -> Self {
        Self::new(move |_| reply.clone())
    }

    pub(crate) fn new(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: <_>::default() };
        let (requests, answer) = (mock.requests.clone(), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (requests.clone(), answer.clone());
                thread::spawn(move || {
                    let request = Request::read(&stream)?;
                    requests.lock().unwrap().push(request.clone());
                    send(stream, answer(&request)).ok()
                });
            }
        });
        mock
    }

    pub(crate) fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The `[judge]` table for this server as `backend`, with `more` lines.
    pub(crate) fn table(&self, backend: &str, more: &str) -> String {
        let base = if backend == "chat" { "/v1" } else { "" };
        format!("[judge]\nbackend = '{backend}'\nendpoint = '{}{base}'\nmodel = 'small'\n{more}\n", self.url)
    }

    pub(crate) fn judging(&self, backend: &str, guard: Guard) -> Guard {
        guard.with_judge(&settings(&self.table(backend, ""))).unwrap()
    }
}

pub(crate) fn settings(text: &str) -> Settings {
    let scratch = Scratch::new();
    Settings::read(Some(&scratch.write("config.toml", text).path("config.toml"))).unwrap()
}

fn send(mut stream: TcpStream, reply: Reply) -> std::io::Result<()> {
    let head = |status: u16, length: usize| {
        format!(
            "HTTP/1.1 {status} Mock\r\nContent-Type: application/json\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
        )
    };
    match reply {
        Reply::Http(status, body) => stream.write_all((head(status, body.len()) + &body).as_bytes()),
        Reply::Raw(bytes) => stream.write_all(bytes.as_bytes()),
        Reply::Silence => stream.read(&mut [0]).map(drop),
        Reply::Drip => {
            stream.write_all(head(200, 500_000).as_bytes())?;
            loop {
                stream.write_all(b" ")?;
                thread::sleep(Duration::from_millis(20));
            }
        }
    }
}
