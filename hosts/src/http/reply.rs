//! What the server answers with.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use serde::Serialize;

use crate::rejection::Rejection;

pub(crate) const JSON: &str = "application/json";

pub(crate) type Reply = hyper::Response<Bytes>;

pub(crate) fn new(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Reply::new(body.into());
    *reply.status_mut() = status;
    with(reply, header::CONTENT_TYPE, media_type)
}

pub(crate) fn json(status: StatusCode, value: &impl Serialize) -> Reply {
    match serde_json::to_vec(value) {
        Ok(json) => new(status, JSON, json),
        Err(_) => new(StatusCode::INTERNAL_SERVER_ERROR, JSON, Bytes::new()),
    }
}

pub(crate) fn with(mut reply: Reply, name: HeaderName, value: &'static str) -> Reply {
    reply.headers_mut().insert(name, HeaderValue::from_static(value));
    reply
}

/// Why a request was not served. Its body says `block`, for clients that overlook the status.
pub(crate) struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub(crate) fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self(status, error.into())
    }
}

impl From<Refusal> for Reply {
    fn from(Refusal(status, error): Refusal) -> Self {
        let reply = json(status, &Rejection::new(None, error));
        match status {
            StatusCode::UNAUTHORIZED => with(reply, header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => with(reply, header::RETRY_AFTER, "1"),
            _ => reply,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        Reply::from(self).map(Body::from)
    }
}
