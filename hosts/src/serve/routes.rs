//! Which path does what.

use std::sync::Arc;
use std::time::Instant;

use hyper::body::Incoming;
use hyper::header::ALLOW;
use hyper::{Method, Request, StatusCode};
use ravelin_engine::limits;
use ravelin_runtime::Guard;

use super::access::Access;
use super::bodies::{Bodies, without_padding};
use super::metrics::Metrics;
use super::playground::{self, Playground};
use super::reply::{self, Refusal, Reply};
use super::threads::Threads;
use super::{check, litellm};
use crate::live::Live;

/// LiteLLM sends each text twice, and an event just past its own limit should get that verdict.
const BODY_BYTES: usize = 2 * limits::EVENT_BYTES;

pub(super) struct Service {
    pub access: Access,
    pub live: Arc<Live>,
    pub bodies: Bodies,
    pub metrics: Metrics,
    pub playground: Playground,
    pub threads: Threads,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
enum Route {
    Check,
    LiteLlm { is_buffered: bool },
    Playground,
    Metrics,
    Healthz,
    Page(&'static playground::File),
    Unknown,
}

impl Route {
    fn of(path: &str) -> Self {
        match path {
            "/v1/check" => Self::Check,
            "/beta/litellm_basic_guardrail_api" => Self::LiteLlm { is_buffered: false },
            "/buffered/beta/litellm_basic_guardrail_api" => Self::LiteLlm { is_buffered: true },
            "/playground" => Self::Playground,
            "/metrics" => Self::Metrics,
            "/healthz" => Self::Healthz,
            _ => playground::file(path).map_or(Self::Unknown, Self::Page),
        }
    }

    /// The methods that it takes, unless `method` is one of them.
    fn other_methods(self, method: &Method) -> Option<&'static str> {
        match self {
            Self::Check | Self::LiteLlm { .. } | Self::Playground => {
                (method != Method::POST).then_some("POST")
            }
            Self::Metrics | Self::Healthz | Self::Page(_) => {
                (method != Method::GET && method != Method::HEAD).then_some("GET, HEAD")
            }
            Self::Unknown => None,
        }
    }
}

impl Service {
    pub(super) async fn respond(self: &Arc<Self>, request: Request<Incoming>) -> Reply {
        let route = Route::of(request.uri().path());
        let reply = self.follow(route, request).await.unwrap_or_else(Reply::from);
        self.metrics.count_request(route.into(), reply.status());
        reply
    }

    async fn follow(self: &Arc<Self>, route: Route, request: Request<Incoming>) -> Result<Reply, Refusal> {
        self.access.check_site(request.headers())?;
        // A probe or a browser's address bar can send no token, and these tell nothing.
        if !matches!(route, Route::Healthz | Route::Page(_)) {
            self.access.check_token(request.headers())?;
        }
        if let Some(methods) = route.other_methods(request.method()) {
            let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes {methods}"));
            return Ok(reply::with(refusal.into(), ALLOW, methods));
        }
        match route {
            Route::Check => self.judge(request.into_body(), check::respond).await,
            Route::LiteLlm { is_buffered } => {
                let respond = if is_buffered { litellm::respond_buffered } else { litellm::respond };
                self.judge(request.into_body(), respond).await
            }
            Route::Playground => {
                let body = self.bodies.read(request.into_body(), playground::BODY_BYTES).await?;
                self.playground.respond(body).await
            }
            Route::Metrics => self.metrics.respond(&self.live),
            Route::Healthz => Ok(reply::new(StatusCode::OK, reply::JSON, r#"{"status":"ok"}"#)),
            Route::Page(file) => Ok(file.respond()),
            Route::Unknown => {
                Err(Refusal::new(StatusCode::NOT_FOUND, "there is no such path; events go to POST /v1/check"))
            }
        }
    }

    /// Everything that grows with the body happens off the threads that serve connections.
    async fn judge(
        self: &Arc<Self>,
        body: Incoming,
        respond: fn(&[u8], &Guard, &Metrics) -> Result<Reply, Refusal>,
    ) -> Result<Reply, Refusal> {
        let body = self.bodies.read(body, BODY_BYTES).await?;
        let (service, guard, start) = (self.clone(), self.live.guard(), Instant::now());
        let judged = self.threads.choose(&guard, &body.bytes).spawn_blocking(move || {
            let reply = respond(without_padding(&body.bytes), &guard, &service.metrics)?;
            service.metrics.duration.observe(start.elapsed().as_secs_f64());
            Ok(body.answer(reply))
        });
        judged.await.map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "judging failed"))?
    }
}
