//! Clients and a server that all speak Streamable HTTP. Headers and statuses pass, so the two ends agree on the
//! revision, the session and the authorisation between themselves.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use hyper::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HeaderName, HeaderValue, ORIGIN};
use hyper::{HeaderMap, Method, StatusCode};
use ravelin_engine::limits::EVENT_BYTES;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;

use super::answers::Answers;
use super::headers::{self, SESSION};
use super::lines::{self, Line};
use super::message::{self, id_of};
use super::proxy::{Proxy, Routed};
use super::remote::{self, Remote};
use crate::http::access::Access;
use crate::http::bodies::Bodies;
use crate::http::connections::Listener;
use crate::http::reply::{self, JSON, Refusal};
use crate::http::sse::{self, Frame};
use crate::http::upstream;
use crate::memory::{self, Memory};
use crate::raw::Object;

const MOST_CONNECTIONS: u16 = 512;
const TIMEOUT: Duration = Duration::from_secs(10);
const OWN_SESSION: &str = "x-ravelin-session";
const BYTES_A_CLIENT: usize = 4 << 10;

struct Front {
    remote: Remote,
    access: Access,
    bodies: Bodies,
    /// The clients that have a session, by its id.
    clients: Memory<Arc<Client>>,
}

struct Client {
    proxy: Proxy,
    /// The requests that wait for a person's answer, which comes in another POST. Each gets what follows from it.
    waiting: Mutex<HashMap<String, oneshot::Sender<Routed>>>,
}

/// One request of a client's.
#[derive(Clone)]
struct Exchange {
    front: Arc<Front>,
    client: Arc<Client>,
    headers: HeaderMap,
}

impl Remote {
    /// Serves clients at `address` until a signal comes. It calls `announce` with its URL once it is listening.
    pub fn listen(
        self,
        address: SocketAddr,
        host_names: Vec<String>,
        announce: impl FnOnce(&str) -> Result<()>,
    ) -> Result<()> {
        let (access, live) = (Access::new(address.ip(), None, host_names)?, self.live.clone());
        let front = Front { remote: self, access, bodies: Bodies::new(TIMEOUT), clients: Memory::default() };
        let router = Router::new().fallback(respond).with_state(Arc::new(front));
        let listener = Listener {
            address,
            most_connections: MOST_CONNECTIONS,
            timeout: TIMEOUT,
            cancels: true,
            counts: <_>::default(),
        };
        let runtime = remote::runtime()?;
        let served = runtime.block_on(listener.serve(router, |url| announce(&format!("{url}/mcp"))));
        runtime.shutdown_background();
        live.finish();
        served
    }
}

async fn respond(State(front): State<Arc<Front>>, request: Request) -> Response {
    receive(front, request).await.unwrap_or_else(|Refusal(status, error)| {
        let error = message::error(message::INTERNAL_ERROR, &format!("Ravelin refused the message: {error}"));
        json(status, message::reply(None, error))
    })
}

async fn receive(front: Arc<Front>, request: Request) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    front.access.check_site(&head.headers)?;
    front.access.take_token(&mut head.headers)?;
    if !["/", "/mcp", front.remote.url.path()].contains(&head.uri.path()) {
        return Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such path; use /mcp"));
    }
    if [Method::GET, Method::DELETE].contains(&head.method) {
        return Exchange::new(front, head.headers, false).forward(head.method, None).await;
    } else if head.method != Method::POST {
        return Ok(reply::with(
            reply::new(StatusCode::METHOD_NOT_ALLOWED, JSON, ""),
            ALLOW,
            "GET, POST, DELETE",
        )
        .map(Body::from));
    }
    let body = front.bodies.read(body, EVENT_BYTES).await?;
    let (exchange, id, Routed { mut to_server, mut to_client }) = judged(move || {
        let line = lines::of_body(&body.bytes);
        let (is_first, id) = match &line {
            Line::Message(message, text) => (
                message.get("method").is_some_and(|it| it == "initialize"),
                request_id(text).map(String::from),
            ),
            Line::Unreadable(..) => (false, None),
        };
        let exchange = Exchange::new(front, head.headers, is_first);
        let routed = exchange.client.resume(exchange.client.proxy.route_from_client(line), id.as_deref());
        (exchange, id, routed)
    })
    .await?;
    match (to_server.pop(), to_client.pop(), id) {
        (Some(line), ..) => exchange.forward(Method::POST, Some(line)).await,
        (_, Some(question), Some(id)) if request_id(&question).is_some() => Ok(exchange.ask(id, question)),
        (_, Some(reply), Some(_)) => Ok(json(StatusCode::OK, reply)),
        (_, Some(error), None) => Ok(json(StatusCode::BAD_REQUEST, error)),
        (None, None, _) => Ok(reply::new(StatusCode::ACCEPTED, JSON, "").map(Body::from)),
    }
}

impl Client {
    /// Sends each line about a request that waits to that request, and gives the others. `own` is the present one.
    fn resume(&self, mut routed: Routed, own: Option<&str>) -> Routed {
        let mut waiting = self.waiting();
        waiting.retain(|_, request| !request.is_closed());
        let mut take = |id: Option<&str>| waiting.remove(id.filter(|&id| Some(id) != own)?);
        routed.to_server.retain(|line| {
            take(request_id(line))
                .map(|it| it.send(Routed { to_server: vec![line.clone()], ..<_>::default() }))
                .is_none()
        });
        routed.to_client.retain(|line| {
            take(id_of(line))
                .map(|it| it.send(Routed { to_client: vec![line.clone()], ..<_>::default() }))
                .is_none()
        });
        routed
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<String, oneshot::Sender<Routed>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Exchange {
    /// `is_first` is for `initialize`, whose answer may give the client a session.
    fn new(front: Arc<Front>, headers: HeaderMap, is_first: bool) -> Self {
        let session = headers.get(SESSION).map(|id| memory::key([id]));
        let client = session.and_then(|id| front.clients.get(&id)).unwrap_or_else(|| {
            let own = headers.get(OWN_SESSION).and_then(|name| name.to_str().ok()).map(String::from);
            let name =
                own.or_else(|| Some(memory::name("mcp-", &memory::key([headers.get(AUTHORIZATION)?]))));
            let proxy = front.remote.proxy.for_client(name, is_first || session.is_some());
            Arc::new(Client { proxy, waiting: Mutex::default() })
        });
        session.into_iter().for_each(|id| front.clients.insert(id, client.clone(), BYTES_A_CLIENT));
        let mut headers = upstream::forwarded(headers);
        // The origin has been checked, and the server would take it for another site.
        [ORIGIN.as_str(), OWN_SESSION].into_iter().for_each(|name| drop(headers.remove(name)));
        Self { front, client, headers }
    }

    async fn send(&self, method: Method, line: Option<String>) -> Result<reqwest::Response, String> {
        let Remote { client, url, headers, .. } = &self.front.remote;
        let request =
            client.request(method, url.clone()).headers(self.headers.clone()).headers(headers.clone());
        let response = line.into_iter().fold(request, |request, line| request.body(line)).send().await;
        // A client would follow a redirect past the proxy.
        let is_direct = |response: &reqwest::Response| !response.status().is_redirection();
        Some(response.map_err(upstream::cause)?)
            .filter(is_direct)
            .ok_or("it redirects; give --upstream the final URL".into())
    }

    async fn forward(self, method: Method, line: Option<String>) -> Result<Response, Refusal> {
        let failed = |why| Refusal::new(StatusCode::BAD_GATEWAY, format!("the server gave no answer: {why}"));
        let id = line.as_deref().and_then(request_id).map(String::from);
        let response = self.send(method, line).await.map_err(failed)?;
        let (mut status, mut headers) = (response.status(), upstream::forwarded(response.headers().clone()));
        if let Some(session) = headers.get(SESSION).filter(|_| !self.headers.contains_key(SESSION)) {
            self.front.clients.insert(memory::key([session]), self.client.clone(), BYTES_A_CLIENT);
        }
        let mut answers = Answers::new(response);
        let body = if sse::is_stream(&headers) {
            stream(|client| async move { self.relay(answers, id, &client).await })
        } else {
            let frame = answers.next().await.map_err(failed)?;
            let frame = if let Some(frame) = frame { self.screened(frame).await } else { None };
            match frame.and_then(|frame| frame.data().map(String::from)) {
                None if id.is_some() => {
                    status = if status.is_success() { StatusCode::BAD_GATEWAY } else { status };
                    headers.insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
                    message::no_answer(id.as_deref(), "its answer was no JSON-RPC message").into()
                }
                body => body.unwrap_or_default().into(),
            }
        };
        let mut answer = Response::new(body);
        (*answer.status_mut(), *answer.headers_mut()) = (status, headers);
        Ok(answer)
    }

    /// Puts a question on the request's own stream, and then the request's answer.
    fn ask(self, id: String, question: String) -> Response {
        let (resume, resumed) = oneshot::channel();
        self.client.waiting().insert(id.clone(), resume);
        let body = stream(|client| async move {
            client.send(Frame::new(None, &question).into()).await.ok();
            let Routed { to_server, to_client } = resumed.await.unwrap_or_default();
            for line in to_client {
                client.send(Frame::new(None, &line).into()).await.ok();
            }
            for line in to_server {
                match self.send(Method::POST, Some(line)).await {
                    Ok(answer) if answer.status().is_success() => {
                        self.relay(Answers::new(answer), Some(id.clone()), &client).await
                    }
                    Ok(answer) => {
                        drop(client.send(no_answer(&id, &format!("it answered {}", answer.status()))).await)
                    }
                    Err(why) => drop(client.send(no_answer(&id, &why)).await),
                }
            }
        });
        let head = reply::new(StatusCode::OK, sse::MEDIA_TYPE, "");
        reply::with(head, HeaderName::from_static("x-accel-buffering"), "no").map(|_| body)
    }

    async fn relay(&self, mut answers: Answers, id: Option<String>, client: &mpsc::Sender<String>) {
        loop {
            let frame = match answers.next().await {
                Ok(Some(frame)) => self.screened(frame).await,
                Ok(None) => return,
                Err(why) if let Some(id) = id => return drop(client.send(no_answer(&id, &why)).await),
                Err(_) => return,
            };
            if let Some(frame) = frame {
                client.send(frame.into()).await.ok();
            }
        }
    }

    /// What the client gets of one event.
    async fn screened(&self, frame: Frame) -> Option<Frame> {
        let Some(data) = frame.data().map(String::from) else {
            return Some(frame);
        };
        let client = self.client.clone();
        let routed =
            judged(move || client.proxy.route_from_server(lines::of_body(data.as_bytes()))).await.ok()?;
        for line in routed.to_server {
            let mut exchange = self.clone();
            exchange.headers.extend(headers::of_post());
            exchange.send(Method::POST, Some(line)).await.ok();
        }
        routed.to_client.first().map(|line| frame.with_data(line))
    }
}

/// A body of the events that `fill` sends. It is stopped when the client hangs up, which cancels the server's request.
fn stream<F: Future<Output = ()> + Send + 'static>(fill: impl FnOnce(mpsc::Sender<String>) -> F) -> Body {
    let (client, body) = sse::channel();
    let filling = fill(client.clone());
    tokio::spawn(async move {
        tokio::select! {
            () = filling => {}
            () = client.closed() => {}
        }
    });
    body
}

/// Judging may take long or wait, so it stays off the threads that serve connections.
async fn judged<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    spawn_blocking(work).await.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "judging failed"))
}

/// The id of a line that is a request.
fn request_id(line: &str) -> Option<&str> {
    Object::new(line).filter(|message| message.get("method").is_some())?.get("id")
}

fn no_answer(id: &str, why: &str) -> String {
    Frame::new(None, &message::no_answer(Some(id), why)).into()
}

fn json(status: StatusCode, line: String) -> Response {
    reply::new(status, JSON, line).map(Body::from)
}
