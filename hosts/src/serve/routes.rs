//! Which path does what.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{self, MethodRouter};
use hyper::StatusCode;
use ravelin_engine::limits;
use ravelin_runtime::Guard;

use super::gateway::Gateway;
use super::metrics::Metrics;
use super::playground::{self, Playground};
use super::threads::Threads;
use super::{check, litellm};
use crate::http::access::Access;
use crate::http::bodies::{Bodies, without_padding};
use crate::http::reply::{self, Refusal, Reply};
use crate::live::Live;

/// LiteLLM sends each text twice, and an event just past its own limit should get that verdict.
pub(super) const BODY_BYTES: usize = 2 * limits::EVENT_BYTES;

pub(super) struct Service {
    pub access: Access,
    pub live: Arc<Live>,
    pub bodies: Bodies,
    pub metrics: Metrics,
    pub playground: Playground,
    pub threads: Threads,
}

type Shared = State<Arc<Service>>;
type Respond = fn(&[u8], &Guard, &Metrics) -> Result<Reply, Refusal>;

/// How a route is counted, and who may use it.
#[derive(Clone)]
struct Entrance {
    service: Arc<Service>,
    name: &'static str,
    needs_token: bool,
}

pub(super) fn router(service: &Arc<Service>, gateway: Option<Arc<Gateway>>) -> Router {
    let enter = |name, needs_token, route: MethodRouter<Arc<Service>>| -> MethodRouter<Arc<Service>> {
        route.layer(middleware::from_fn_with_state(
            Entrance { service: service.clone(), name, needs_token },
            admit,
        ))
    };
    let guarded = |name, route| enter(name, true, route);
    // A probe or a browser's address bar can send no token, and these routes tell nothing.
    let open = |name, route| enter(name, false, route);
    let not_post = async || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes POST");
    let not_get = async || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes GET, HEAD");
    let judging = |respond: Respond| {
        routing::post(move |State(service): Shared, body: Body| judge(service, body, respond))
            .fallback(not_post)
    };
    let pages = playground::FILES.iter().fold(Router::new(), |router, file| {
        let page = routing::get(move || async move { file.respond().map(Body::from) });
        router.route(file.path, open("page", page.fallback(not_get)))
    });
    let proxied = gateway.iter().flat_map(Gateway::routes);
    (proxied.fold(pages, |router, (path, route)| router.route(path, guarded("gateway", route))))
        .route("/v1/check", guarded("check", judging(check::respond)))
        .route("/beta/litellm_basic_guardrail_api", guarded("litellm", judging(litellm::respond)))
        .route(
            "/buffered/beta/litellm_basic_guardrail_api",
            guarded("litellm", judging(litellm::respond_buffered)),
        )
        .route("/playground", guarded("playground", routing::post(try_rules).fallback(not_post)))
        .route("/metrics", guarded("metrics", routing::get(metrics).fallback(not_get)))
        .route("/healthz", open("healthz", routing::get(health).fallback(not_get)))
        .route("/{*path}", guarded("unknown", routing::any(unknown)))
        .with_state(service.clone())
}

async fn admit(State(entrance): State<Entrance>, mut request: Request, next: Next) -> Response {
    let (Entrance { service, name, needs_token }, headers) = (entrance, request.headers_mut());
    let admitted = (service.access.check_site(headers))
        .and_then(|()| if needs_token { service.access.take_token(headers) } else { Ok(()) });
    let response = match admitted {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    service.metrics.count_request(name, response.status());
    response
}

/// Everything that grows with the body happens off the threads that serve connections.
async fn judge(service: Arc<Service>, body: Body, respond: Respond) -> Result<Response, Refusal> {
    let body = service.bodies.read(body, BODY_BYTES).await?;
    let (shared, guard, start) = (service.clone(), service.live.guard(), Instant::now());
    let (size, judge) = (body.bytes.len(), guard.clone());
    let judged = service.threads.run(&guard, size, move || {
        let reply = respond(without_padding(&body.bytes), &judge, &shared.metrics)?;
        shared.metrics.duration.observe(start.elapsed().as_secs_f64());
        Ok(body.answer(reply).map(Body::from))
    });
    judged.await?
}

async fn try_rules(State(service): Shared, body: Body) -> Result<Response, Refusal> {
    let body = service.bodies.read(body, playground::BODY_BYTES).await?;
    Ok(service.playground.respond(body).await?.map(Body::from))
}

async fn metrics(State(service): Shared) -> Result<Response, Refusal> {
    Ok(service.metrics.respond(&service.live)?.map(Body::from))
}

async fn health() -> Response {
    reply::new(StatusCode::OK, reply::JSON, r#"{"status":"ok"}"#).map(Body::from)
}

async fn unknown() -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, "there is no such path; events go to POST /v1/check")
}
