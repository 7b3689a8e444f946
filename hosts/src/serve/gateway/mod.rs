//! `serve --upstream`: a proxy in front of a model provider.
//!
//! On the way up, `request` finds the texts in a body, `sessions` tells which conversation it continues, `history`
//! judges what is new in it, and `budget` reserves its cost. On the way back, `chat`, `responses` and `messages` each
//! know where one API has its text and its calls, and `screen` judges those. `relay` drives that over a stream.

mod api;
mod budget;
mod calls;
mod chat;
mod exchange;
mod history;
mod json;
mod messages;
mod queue;
mod relay;
mod request;
mod responses;
mod screen;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::{self, MethodRouter};
use hyper::StatusCode;
use reqwest::{Client, Url};

use self::api::{Api, Failure};
use self::exchange::Purpose;
use self::history::History;
use self::sessions::Sessions;
use super::routes::Service;
use crate::UpstreamUrl;

pub(super) struct Gateway {
    base: Url,
    client: Client,
    sessions: Sessions,
    history: History,
}

impl Gateway {
    /// It gives up on a provider that is silent for `patience`.
    pub(super) fn new(upstream: UpstreamUrl, patience: Duration) -> anyhow::Result<Arc<Self>> {
        let (client, sessions, history) =
            (upstream.client(patience)?, Sessions::default(), History::default());
        Ok(Arc::new(Self { base: upstream.0, client, sessions, history }))
    }

    /// Each path, with what it does.
    pub(super) fn routes(self: &Arc<Self>) -> Vec<(&'static str, MethodRouter<Arc<Service>>)> {
        let judged = |api: Api, purpose| {
            let gateway = self.clone();
            let handler = async move |State(service): State<Arc<Service>>, request: Request| {
                let answer = exchange::run(service, gateway, api, purpose, request).await;
                answer.unwrap_or_else(|failure| failure.answer(api))
            };
            routing::post(handler).fallback(refuse)
        };
        let gateway = self.clone();
        let models = routing::get(async move |request: Request| {
            let api = Api::of_client(request.headers());
            exchange::look_up(&gateway, request).await.unwrap_or_else(|failure| failure.answer(api))
        });
        vec![
            ("/v1/chat/completions", judged(Api::Chat, Purpose::Reply)),
            ("/v1/responses", judged(Api::Responses, Purpose::Reply)),
            ("/v1/responses/compact", judged(Api::Responses, Purpose::Reply)),
            ("/v1/responses/input_tokens", judged(Api::Responses, Purpose::Count)),
            ("/v1/messages", judged(Api::Messages, Purpose::Reply)),
            ("/v1/messages/count_tokens", judged(Api::Messages, Purpose::Count)),
            ("/v1/models", models.clone().fallback(refuse)),
            ("/v1/models/{*name}", models.fallback(refuse)),
            ("/v1/{*path}", routing::any(refuse)),
        ]
    }

    /// The same path under the provider's URL. OpenAI's clients write that URL with its `/v1`.
    fn url(&self, uri: &hyper::Uri) -> Result<Url, Failure> {
        let (mut url, base) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        let path = [base.strip_suffix("/v1").unwrap_or(base), uri.path()].concat();
        url.set_path(&path);
        let queries = Vec::from_iter(self.base.query().into_iter().chain(uri.query()));
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        // Dots could lead from a harmless route to another.
        if url.path() == path && !path.contains("..") { Ok(url) } else { Err(unjudged()) }
    }
}

async fn refuse(request: Request) -> Response {
    let mut failure = unjudged();
    if request.headers().contains_key(hyper::header::UPGRADE) {
        // This status makes Codex fall back from WebSocket to HTTP.
        failure.status = StatusCode::UPGRADE_REQUIRED;
    }
    failure.answer(Api::of_client(request.headers()))
}

fn unjudged() -> Failure {
    Failure::new(StatusCode::FORBIDDEN, "Ravelin refused this request: the gateway cannot judge this route.")
}
