//! The page at `/`, and the child process that tries its rules.
//!
//! Compiling cannot be interrupted, and a few lines can ask for much of it. In a child, it can be cut off, and it
//! has no way to the live policy, state, log or judge.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::http::bodies::{Held, without_padding};
use crate::http::reply::{self, Refusal, Reply};

/// The memory that the child may use.
pub const MEMORY_BYTES: u64 = 1 << 30;
pub(super) const BODY_BYTES: usize = 256 << 10;

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
    img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

/// What the page sends, and the child reads as one line.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// The text of a rule file.
    pub rules: String,
    /// The events to judge with it, in order. Each is JSON as it was typed, so that a bad one costs only its own verdict.
    #[serde(default)]
    pub events: Vec<String>,
    /// Asks instead what has changed since these rules.
    pub base: Option<String>,
}

pub(super) struct File {
    pub path: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! script {
    ($path:literal) => {
        File {
            path: $path,
            media_type: "text/javascript; charset=utf-8",
            text: include_str!(concat!("page", $path)),
        }
    };
}

pub(super) static FILES: &[File] = &[
    File { path: "/", media_type: "text/html; charset=utf-8", text: include_str!("page/page.html") },
    File { path: "/page.css", media_type: "text/css; charset=utf-8", text: include_str!("page/page.css") },
    script!("/page.js"),
    script!("/dom.js"),
    script!("/editor.js"),
    script!("/examples.js"),
    script!("/kinds.js"),
    script!("/rules.js"),
    script!("/server.js"),
    script!("/step.js"),
    script!("/store.js"),
];

impl File {
    pub(super) fn respond(&self) -> Reply {
        [
            (CONTENT_SECURITY_POLICY, PAGE_POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ]
        .into_iter()
        .fold(reply::new(StatusCode::OK, self.media_type, self.text), |page, (name, value)| {
            reply::with(page, name, value)
        })
    }
}

pub(super) struct Playground {
    /// Started when first needed, and again after it has run into a limit.
    worker: Arc<Mutex<Option<Worker>>>,
    timeout: Duration,
}

impl Playground {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { worker: Arc::default(), timeout }
    }

    pub(super) async fn respond(&self, body: Held<Vec<u8>>) -> Result<Reply, Refusal> {
        let timeout = self.timeout;
        let mut slot =
            tokio::time::timeout(timeout, self.worker.clone().lock_owned()).await.map_err(|_| {
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the playground is busy; try again")
            })?;
        let tried = tokio::task::spawn_blocking(move || {
            let request = serde_json::from_slice(without_padding(&body.bytes)).map_err(|_| {
                Refusal::new(
                    StatusCode::BAD_REQUEST,
                    "send a JSON object with the string `rules` and a list of `events`",
                )
            })?;
            let mut worker = slot.take().map_or_else(|| Worker::start(timeout), Ok).map_err(failure)?;
            let outcome = worker.ask(&request).map_err(|_| {
                let (seconds, gibibytes) = (timeout.as_secs(), MEMORY_BYTES >> 30);
                let error = format!(
                    "these rules are past the playground's limits of {seconds} s and {gibibytes} GiB"
                );
                Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, error)
            })?;
            *slot = Some(worker);
            Ok(body.answer(reply::new(StatusCode::OK, reply::JSON, outcome)))
        });
        tried.await.map_err(failure)?
    }
}

fn failure(error: impl std::error::Error) -> Refusal {
    Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the playground cannot run: {error}"))
}

struct Worker(Child);

impl Worker {
    fn start(timeout: Duration) -> io::Result<Self> {
        Command::new(std::env::current_exe()?)
            .args(["serve", "--playground-worker", "--timeout", &timeout.as_secs().to_string()])
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// One line each way. The child ends itself at a limit, which ends the wait.
    fn ask(&mut self, request: &Request) -> io::Result<String> {
        let (input, output) =
            self.0.stdin.as_mut().zip(self.0.stdout.as_mut()).ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all((serde_json::to_string(request)? + "\n").as_bytes())?;
        let mut outcome = String::new();
        BufReader::new(output).read_line(&mut outcome)?;
        if outcome.ends_with('\n') { Ok(outcome) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
