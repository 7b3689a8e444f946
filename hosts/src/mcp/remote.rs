//! A client on standard input and output, and a server over Streamable HTTP. Ravelin is that server's HTTP client.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::header::{ACCEPT, HeaderName, HeaderValue};
use hyper::{HeaderMap, Method, StatusCode};
use ravelin_runtime::STACK_BYTES;
use reqwest::{Client, RequestBuilder, Url};
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::task::{JoinHandle, block_in_place};
use tokio::time::{sleep, timeout};

use super::answers::Answers;
use super::headers::{self, LAST_EVENT, SESSION, VERSION};
use super::lines::{self, Line};
use super::message::{self, id_of};
use super::proxy::{Proxy, Routed};
use super::stdio::{MOST_WAITING, tell_client};
use crate::UpstreamUrl;
use crate::http::{sse, upstream};
use crate::live::{Live, Loader};

/// A tool may work for long, and a stream of news may have none. The client has its own time-outs.
const PATIENCE: Duration = Duration::from_secs(3600);
/// How long to wait before a stream is opened again, unless the server says.
const RETRY: Duration = Duration::from_secs(1);
/// For a message that needs no answer, and that later ones wait behind.
const DELIVERY: Duration = Duration::from_secs(30);
const SHORTEST_RETRY: Duration = Duration::from_millis(100);
/// How often in a row a stream may fail to open or break before it is given up.
const MOST_FAILURES: usize = 3;
const MOST_SCHEMAS: usize = 4096;

/// A server over Streamable HTTP.
pub struct Remote {
    pub(super) url: Url,
    pub(super) client: Client,
    /// Sent with every request.
    pub(super) headers: HeaderMap,
    pub(super) live: Arc<Live>,
    pub(super) proxy: Proxy,
}

impl Remote {
    /// Each of `headers` is written `Name: value`.
    pub fn new(
        loader: &impl Loader,
        name: Option<String>,
        url: UpstreamUrl,
        headers: &[String],
    ) -> Result<Self> {
        let header = |line: &String| {
            let (name, value) = line.split_once(':')?;
            HeaderName::try_from(name.trim()).ok().zip(HeaderValue::try_from(value.trim()).ok())
        };
        let headers = headers
            .iter()
            .map(header)
            .collect::<Option<_>>()
            .context("write each header as `Name: value`")?;
        let (client, live, UpstreamUrl(url)) = (url.client(PATIENCE)?, Live::start(loader)?, url);
        let address = [url.host_str().unwrap_or_default().to_owned(), url.to_string()];
        Ok(Self { proxy: Proxy::new(live.clone(), name, &address), url, client, headers, live })
    }

    /// Serves the client on standard input until that ends. Requests under way then have `grace` to finish.
    pub fn serve_standard_input(self, grace: Duration) -> Result<()> {
        self.live.finish_on_signal()?;
        let (runtime, link) =
            (runtime()?, Arc::new(Link { remote: self, state: Mutex::default(), reopening: <_>::default() }));
        let (to_server, lines) = mpsc::sync_channel(MOST_WAITING);
        thread::Builder::new().stack_size(STACK_BYTES).spawn({
            let link = link.clone();
            move || link.remote.proxy.relay_client(io::stdin().lock(), &to_server)
        })?;
        let mut requests = HashMap::new();
        for line in lines.into_iter().map_while(|line| line) {
            requests.retain(|_, request: &mut JoinHandle<()>| !request.is_finished());
            runtime.block_on(link.send(line, &mut requests));
        }
        runtime.block_on(async {
            timeout(grace, futures_util::future::join_all(requests.into_values())).await.ok();
            if link.state().session.contains_key(SESSION) {
                timeout(RETRY, link.request(Method::DELETE).send()).await.ok();
            }
        });
        runtime.shutdown_background();
        link.remote.live.finish();
        Ok(())
    }
}

pub(super) fn runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().max_blocking_threads(32).thread_stack_size(STACK_BYTES).build()
}

struct Link {
    remote: Remote,
    state: Mutex<State>,
    reopening: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The headers that `initialize` settled, or the revision that the last request named.
    session: HeaderMap,
    is_stateless: bool,
    /// The request that opened the session, to open another if the server forgets it.
    opening: Option<String>,
    /// The input schemas of the tools whose arguments go in headers too.
    schemas: HashMap<String, Value>,
}

/// How far a stream has been read.
#[derive(Default)]
struct Progress {
    last_event: Option<String>,
    retry: Option<Duration>,
    is_answered: bool,
    failures: usize,
    /// The session that the server said it does not know.
    expired: Option<HeaderValue>,
}

impl Progress {
    /// Waits until the stream may be opened again, and tells whether that is worth it.
    async fn pause(&mut self, outcome: &Result<(), String>) -> bool {
        self.failures = if outcome.is_ok() { 0 } else { self.failures + 1 };
        let goes_on = self.failures <= MOST_FAILURES && self.expired.is_none();
        if goes_on {
            sleep(self.retry.unwrap_or(RETRY).max(SHORTEST_RETRY)).await;
        }
        goes_on
    }
}

impl Link {
    /// Starts a request, or delivers another message, whose order matters.
    async fn send(self: &Arc<Self>, line: String, requests: &mut HashMap<String, JoinHandle<()>>) {
        let message: Value = serde_json::from_str(line.trim_start_matches('\u{feff}')).unwrap_or_default();
        if let Some(version) = headers::own_version(&message).and_then(|it| HeaderValue::try_from(it).ok()) {
            let mut state = self.state();
            state.session.insert(VERSION, version);
            state.is_stateless = true;
        }
        match (message["method"].as_str(), message.get("id")) {
            (Some("initialize"), Some(_)) => {
                *self.state() = State { opening: Some(line.clone()), ..State::default() };
                drop(tokio::spawn(self.clone().ask(message, line)).await);
            }
            (Some(_), Some(id)) => {
                drop(requests.insert(id.to_string(), tokio::spawn(self.clone().ask(message, line))))
            }
            (method, _) => {
                if method == Some("notifications/cancelled") {
                    requests
                        .remove(&message["params"]["requestId"].to_string())
                        .inspect(|request| request.abort());
                    // Since 2026, closing its stream is what cancels a request.
                    if self.state().is_stateless {
                        return;
                    }
                }
                self.deliver(&message, line).await;
                if method == Some("notifications/initialized") {
                    tokio::spawn(self.clone().listen());
                }
            }
        }
    }

    /// Sends a request, and sees that the client gets an answer to it.
    async fn ask(self: Arc<Self>, message: Value, line: String) {
        let (id, mut progress) = (id_of(&line).map(String::from), Progress::default());
        let mut outcome = self.follow(self.post(&message, line.clone()), id.as_deref(), &mut progress).await;
        if let Some(expired) = progress.expired.take() {
            self.reopen(&expired).await;
            outcome = self.follow(self.post(&message, line), id.as_deref(), &mut progress).await;
        }
        // A stream whose events have ids can be taken up where it ended.
        while !progress.is_answered && progress.last_event.is_some() && progress.pause(&outcome).await {
            outcome = self.follow(self.get(&progress), id.as_deref(), &mut progress).await;
        }
        if !progress.is_answered {
            let why = outcome.err().unwrap_or_else(|| "its stream ended".to_owned());
            block_in_place(|| tell_client(&[message::no_answer(id.as_deref(), &why)]).ok());
        }
    }

    /// Follows the stream on which a server of before 2026 speaks unasked, for as long as it offers one.
    async fn listen(self: Arc<Self>) {
        let mut progress = Progress::default();
        loop {
            let outcome = self.follow(self.get(&progress), None, &mut progress).await;
            if !progress.pause(&outcome).await {
                return;
            }
        }
    }

    /// Opens a session in place of one that has expired. A client on standard input does not know that it must.
    async fn reopen(self: &Arc<Self>, expired: &HeaderValue) {
        let _alone = self.reopening.lock().await;
        let opening = {
            let state = self.state();
            state.opening.clone().filter(|_| state.session.get(SESSION) == Some(expired))
        };
        let Some(Ok(mut request)) =
            opening.map(|line| self.post(&Value::Null, line).timeout(DELIVERY).build())
        else {
            return;
        };
        request.headers_mut().remove(SESSION);
        let Ok(response) = self.remote.client.execute(request).await else { return };
        let Some(session) = response.headers().get(SESSION).cloned() else { return };
        Answers::new(response).next().await.ok();
        self.state().session.insert(SESSION, session);
        let opened = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
        self.deliver(&Value::Null, opened.to_owned()).await;
        tokio::spawn(self.clone().listen());
    }

    /// Hands the client each message in the answer to `request`, up to the reply with this `id`.
    async fn follow(
        &self,
        request: RequestBuilder,
        id: Option<&str>,
        progress: &mut Progress,
    ) -> Result<(), String> {
        let request = request.build().map_err(upstream::cause)?;
        let session = request.headers().get(SESSION).cloned();
        let response = self.remote.client.execute(request).await.map_err(upstream::cause)?;
        let status = response.status();
        let refusal = || match status {
            StatusCode::UNAUTHORIZED => format!("it answered {status}; --header gives it a token"),
            _ => format!("it answered {status}"),
        };
        if let Some(session) = response.headers().get(SESSION) {
            self.state().session.entry(SESSION).or_insert(session.clone());
        }
        progress.expired = session.filter(|_| status == StatusCode::NOT_FOUND);
        if progress.expired.is_some() {
            return Err(refusal());
        }
        if id.is_none() && !sse::is_stream(response.headers()) {
            // The server offers no such stream.
            progress.failures = MOST_FAILURES;
            return Err(refusal());
        }
        let mut answers = Answers::new(response);
        while !progress.is_answered
            && let Some(frame) = answers.next().await?
        {
            progress.last_event = frame.field("id").map(String::from).or(progress.last_event.take());
            progress.retry = frame
                .field("retry")
                .and_then(|it| it.parse().ok())
                .map(Duration::from_millis)
                .or(progress.retry);
            let Some(data) = frame.data() else { continue };
            let line = match lines::of_body(data.as_bytes()) {
                line if status.is_success() => line,
                // An error that the transport raises has no id, and the client waits for one.
                Line::Message(error, _) if error.get("error").is_some_and(|it| it["code"].is_i64()) => {
                    lines::of_body(message::reply(id, ("error", error["error"].to_string())).as_bytes())
                }
                _ => break,
            };
            let Routed { to_server, to_client } =
                block_in_place(|| self.remote.proxy.route_from_server(line));
            to_client.iter().for_each(|line| progress.is_answered |= self.note(line, id));
            block_in_place(|| tell_client(&to_client)).map_err(|error| error.to_string())?;
            for line in to_server {
                self.deliver(&Value::Null, line).await;
            }
        }
        if status.is_success() { Ok(()) } else { Err(refusal()) }
    }

    /// Learns from a reply what later requests need, and tells whether it is the one with this `id`.
    fn note(&self, line: &str, id: Option<&str>) -> bool {
        let reply: Value = serde_json::from_str(line).unwrap_or_default();
        let id = id.and_then(|id| serde_json::from_str::<Value>(id).ok());
        if !reply["method"].is_null() || id.is_none_or(|id| id != reply["id"]) {
            return false;
        }
        let (mut state, result) = (self.state(), &reply["result"]);
        if let Some(version) =
            result["protocolVersion"].as_str().and_then(|it| HeaderValue::try_from(it).ok())
        {
            state.session.insert(VERSION, version);
        }
        for tool in result["tools"].as_array().into_iter().flatten() {
            let name = tool["name"].as_str().unwrap_or_default();
            state.schemas.remove(name);
            if state.schemas.len() < MOST_SCHEMAS && tool["inputSchema"].to_string().contains("x-mcp-header")
            {
                state.schemas.insert(name.to_owned(), tool["inputSchema"].clone());
            }
        }
        true
    }

    /// Sends a message that gets no answer.
    async fn deliver(&self, message: &Value, line: String) {
        self.post(message, line).timeout(DELIVERY).send().await.ok();
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let Remote { client, url, headers, .. } = &self.remote;
        client.request(method, url.clone()).headers(headers.clone()).headers(self.state().session.clone())
    }

    fn post(&self, message: &Value, line: String) -> RequestBuilder {
        let request = self.request(Method::POST).headers(headers::of_post());
        let state = self.state();
        let schema = message["params"]["name"].as_str().and_then(|tool| state.schemas.get(tool));
        let repeated =
            if state.is_stateless { headers::repeating(message, schema) } else { HeaderMap::new() };
        request.headers(repeated).body(line.trim_start_matches('\u{feff}').to_owned())
    }

    fn get(&self, progress: &Progress) -> RequestBuilder {
        let request = self.request(Method::GET).header(ACCEPT, sse::MEDIA_TYPE);
        progress.last_event.iter().fold(request, |request, id| request.header(LAST_EVENT, id))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
