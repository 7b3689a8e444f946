//! One request to the provider, and its answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::Request;
use axum::response::Response;
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::{HeaderMap, StatusCode};
use ravelin_runtime::Guard;
use serde_json::Value;
use tokio::sync::oneshot;

use super::api::{Api, Failure};
use super::budget::Reservation;
use super::history::Judge;
use super::screen::Screen;
use super::sessions::Conversation;
use super::{Gateway, calls, chat, messages, relay, request, responses};
use crate::http::bodies::without_padding;
use crate::http::{sse, upstream};
use crate::raw::{self, Object};
use crate::serve::routes::{BODY_BYTES, Service};

/// How long the provider is still read once the client has gone, in the hope of its usage.
pub(super) const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Reply,
    /// The provider only counts the prompt's tokens.
    Count,
}

/// What is needed to judge the provider's answer.
pub(super) struct Answer {
    pub api: Api,
    pub screen: Screen,
    /// The gateway asked for the usage, and the client did not.
    pub hides_usage: bool,
    is_streamed: bool,
    gateway: Arc<Gateway>,
    reservation: Option<Reservation>,
    /// The ids by which a later request can continue from this answer.
    ids: Vec<String>,
}

pub(super) async fn run(
    service: Arc<Service>,
    gateway: Arc<Gateway>,
    api: Api,
    purpose: Purpose,
    request: Request,
) -> Result<Response, Failure> {
    let (head, body) = request.into_parts();
    if is_compressed(&head.headers) {
        return Err(Failure::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Ravelin cannot judge a compressed request.",
        ));
    }
    let call = gateway.client.post(gateway.url(&head.uri)?).headers(forwarded(head.headers.clone()));
    let (body, guard) = (service.bodies.read(body, BODY_BYTES).await?, service.live.guard());
    let (size, shared, judge, start) = (body.bytes.len(), service.clone(), guard.clone(), Instant::now());
    let prepare = move || prepare(shared, gateway, judge, (api, purpose), &head.headers, &body.bytes);
    let (body, answer) = service.threads.run(&guard, size, prepare).await??;
    service.metrics.duration.observe(start.elapsed().as_secs_f64());

    // A task of its own outlives a client that hangs up.
    let (mut client, answered) = oneshot::channel();
    tokio::spawn(async move {
        let gone = async {
            client.closed().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            answer = ask(service, call.body(body), answer) => drop(client.send(answer)),
            () = gone => {}
        }
    });
    answered.await.unwrap_or_else(|_| Err(Failure::upstream("it could not be judged")))
}

/// Hands on a request that carries no prompt.
pub(super) async fn look_up(gateway: &Gateway, request: Request) -> Result<Response, Failure> {
    let (head, _) = request.into_parts();
    let call = gateway.client.request(head.method, gateway.url(&head.uri)?).headers(forwarded(head.headers));
    let mut upstream = call.send().await?;
    let (head, body) = (head_of(&upstream)?, read(&mut upstream).await?);
    Ok(head.map(|()| body.into()))
}

/// Judges the request and reserves its cost. Gives the body to send.
fn prepare(
    service: Arc<Service>,
    gateway: Arc<Gateway>,
    guard: Arc<Guard>,
    (api, purpose): (Api, Purpose),
    headers: &HeaderMap,
    body: &[u8],
) -> Result<(String, Answer), Failure> {
    let json = str::from_utf8(without_padding(body));
    let json = json.map_err(|_| Failure::invalid("Ravelin refused this request: it is not UTF-8."))?;
    let json = raw::without_lone_surrogates(json);
    let mut request = request::Request::read(&json)?;
    if request.body.get("background") == Some("true") {
        return Err(Failure::invalid(
            "Ravelin refused this request: it cannot judge a response made in the background.",
        ));
    }
    let count = |verdict: &_| service.metrics.count(verdict);
    let is_reply = purpose == Purpose::Reply;
    let conversation = if is_reply {
        gateway.sessions.find(&request, headers, guard.state())
    } else {
        Conversation::default()
    };
    let judge = Judge { guard: &guard, conversation: &conversation, count: is_reply.then_some(&count) };
    let edits = gateway.history.review(&request, &judge)?;
    let reservation =
        is_reply.then(|| Reservation::make(&guard, &request, headers, &conversation, count)).transpose()?;

    let is_streamed = request.body.get("stream") == Some("true");
    let hides_usage = api == Api::Chat && is_streamed && ask_for_usage(&mut request.body);
    let mut json = request.body.changed_with(edits).unwrap_or_else(|| json.clone());
    if let Some(answered) = with_denials(&json, &conversation) {
        json = answered;
    }
    let ids = Vec::from_iter(
        conversation.stored.clone().filter(|_| request.body.text("previous_response_id").is_none()),
    );
    let screen = Screen::new(service.clone(), guard.clone(), conversation);
    Ok((json, Answer { api, screen, hides_usage, is_streamed, gateway: gateway.clone(), reservation, ids }))
}

/// Tells whether the client had not asked itself.
fn ask_for_usage(body: &mut Object) -> bool {
    let Some(mut options) = body.get("stream_options").and_then(Object::new).or_else(|| Object::new("{}"))
    else {
        return false;
    };
    if options.get("include_usage") == Some("true") {
        return false;
    }
    options.set("include_usage", "true");
    body.set("stream_options", options.changed().unwrap_or_default());
    true
}

/// A provider that keeps the history still has the calls that were stopped, and wants an output for each.
fn with_denials(json: &str, conversation: &Conversation) -> Option<String> {
    let output =
        |(call, denial): &(Value, Option<String>)| Some(calls::refusal(call, denial.as_ref()?).to_string());
    let mut items = Vec::from_iter(conversation.calls.iter().filter_map(output));
    let mut body = (!items.is_empty()).then(|| Object::new(json))??;
    match body.get("input").filter(|&input| input != "null").map(|input| raw::items(input).ok_or(input)) {
        Some(Ok(given)) => items.extend(given.into_iter().map(String::from)),
        Some(Err(text)) => items.push(format!(r#"{{"role":"user","content":{text}}}"#)),
        None => {}
    }
    body.set("input", format!("[{}]", items.join(",")));
    body.changed()
}

async fn ask(
    service: Arc<Service>,
    call: reqwest::RequestBuilder,
    mut answer: Answer,
) -> Result<Response, Failure> {
    answer.reservation.iter_mut().for_each(Reservation::assume_the_most);
    let sent = call.send().await;
    if sent.as_ref().map_or_else(reqwest::Error::is_connect, |upstream| !upstream.status().is_success()) {
        answer.reservation.iter_mut().for_each(Reservation::assume_nothing);
    }
    let mut upstream = sent?;
    let head = head_of(&upstream)?;
    let is_reply = upstream.status().is_success() && answer.reservation.is_some();
    // Some providers name no media type for a stream.
    let is_untyped = answer.is_streamed && !head.headers().contains_key(CONTENT_TYPE);
    if is_reply && (sse::is_stream(head.headers()) || is_untyped) {
        answer.reservation.iter_mut().for_each(|reservation| reservation.assume_output(0));
        return Ok(head.map(|()| relay::start(service, upstream, answer)));
    }
    let (body, guard) = (read(&mut upstream).await?, answer.screen.guard.clone());
    let size = body.len();
    let body = service
        .threads
        .run(&guard, size, move || if is_reply { answer.whole(body) } else { Ok(body) })
        .await??;
    Ok(head.map(|()| body.into()))
}

impl Answer {
    /// Takes note of the usage and the id in a reply, or in one of its events.
    pub(super) fn observe(&mut self, event: &Value) {
        self.reservation.iter_mut().for_each(|reservation| reservation.observe(self.api, event));
        let id = event.get("response").unwrap_or(event)["id"].as_str().filter(|_| self.api == Api::Responses);
        self.ids.extend(id.map(String::from).filter(|id| self.ids.len() < 2 && !self.ids.contains(id)));
    }

    /// Settles the call, and remembers where the conversation stands.
    pub(super) fn settle(&mut self) {
        let Some(reservation) = self.reservation.take().filter(|_| !self.ids.is_empty()) else { return };
        let mut conversation = self.screen.conversation();
        conversation.stored_tokens = reservation.tokens();
        self.ids.drain(..).for_each(|id| self.gateway.sessions.store(&id, conversation.clone()));
    }

    fn whole(mut self, body: Bytes) -> Result<Bytes, Failure> {
        let json =
            str::from_utf8(without_padding(&body)).map(raw::without_lone_surrogates).unwrap_or_default();
        let original: Value = serde_json::from_str(&json).map_err(|_| Failure::upstream("it is not JSON"))?;
        self.reservation.iter_mut().for_each(|reservation| reservation.assume_output(body.len()));
        self.observe(&original);
        let mut reply = original.clone();
        match self.api {
            Api::Chat => chat::whole(&mut self.screen, &mut reply),
            Api::Responses => responses::whole(&mut self.screen, &mut reply),
            Api::Messages => messages::whole(&mut self.screen, &mut reply),
        }
        self.settle();
        Ok(if reply == original { body } else { raw::respelled(&json, &original, &reply).into() })
    }
}

/// The provider's status and headers, unless they would let its answer past the gateway.
fn head_of(upstream: &reqwest::Response) -> Result<Response<()>, Failure> {
    if upstream.status().is_redirection() {
        return Err(Failure::upstream("it is a redirect; give --upstream the final URL"));
    }
    if is_compressed(upstream.headers()) {
        return Err(Failure::upstream("it is compressed, which was not asked for"));
    }
    let mut head = Response::new(());
    (*head.status_mut(), *head.headers_mut()) =
        (upstream.status(), upstream::forwarded(upstream.headers().clone()));
    Ok(head)
}

async fn read(answer: &mut reqwest::Response) -> Result<Bytes, Failure> {
    upstream::read(answer, BODY_BYTES)
        .await?
        .ok_or_else(|| Failure::upstream("it is over the limit of 32 MiB"))
}

fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_ENCODING).iter().any(|coding| coding != "identity")
}

fn forwarded(headers: HeaderMap) -> HeaderMap {
    let mut headers = upstream::forwarded(headers);
    let own = Vec::from_iter(headers.keys().filter(|name| name.as_str().starts_with("x-ravelin-")).cloned());
    own.into_iter().for_each(|name| drop(headers.remove(name)));
    headers
}
