//! The three APIs, and the errors that their clients expect.

use axum::body::Body;
use axum::response::Response;
use hyper::header::{HeaderValue, RETRY_AFTER};
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::http::reply::{self, Refusal};
use crate::http::sse::Frame;
use crate::http::upstream;

/// The official SDKs wait no longer than this before they try again, which would only be refused again.
const LONGEST_RETRY_SECONDS: u64 = 60;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Api {
    Chat,
    Responses,
    Messages,
}

impl Api {
    /// For a route that several providers have.
    pub(super) fn of_client(headers: &HeaderMap) -> Self {
        if headers.contains_key("anthropic-version") { Self::Messages } else { Self::Chat }
    }
}

/// Why the client does not get the provider's answer.
pub(super) struct Failure {
    pub status: StatusCode,
    message: String,
    /// In seconds.
    pub retry_after: Option<u64>,
}

impl Failure {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), retry_after: None }
    }

    pub(super) fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn upstream(problem: &str) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, format!("Ravelin withheld the provider's answer: {problem}."))
    }

    pub(super) fn answer(self, api: Api) -> Response {
        let mut answer = reply::json(self.status, &self.body(api));
        if let Some(seconds) = self.retry_after {
            answer.headers_mut().insert(RETRY_AFTER, seconds.into());
            if seconds > LONGEST_RETRY_SECONDS {
                answer.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
            }
        }
        answer.map(Body::from)
    }

    /// The event that ends a stream, once it is too late for a status.
    pub(super) fn event(self, api: Api) -> Frame {
        let mut body = self.body(api);
        if api == Api::Responses {
            // The SDKs raise on `error`, and Codex reads the error of a failed response.
            let response =
                json!({"object": "response", "status": "failed", "output": [], "error": body["error"]});
            body = json!({"type": "response.failed", "response": response, "error": body["error"]});
        }
        Frame::new(body["type"].as_str(), &body.to_string())
    }

    fn body(&self, api: Api) -> Value {
        let (anthropic, openai, code) = match self.status.as_u16() {
            403 => ("permission_error", "invalid_request_error", "ravelin_refused"),
            413 => ("request_too_large", "invalid_request_error", "ravelin_refused"),
            429 => ("rate_limit_error", "rate_limit_error", "rate_limit_exceeded"),
            500.. => ("api_error", "server_error", "server_error"),
            _ => ("invalid_request_error", "invalid_request_error", "ravelin_refused"),
        };
        match api {
            Api::Messages => json!({"type": "error", "error": {"type": anthropic, "message": self.message}}),
            _ => json!({"error": {"message": self.message, "type": openai, "param": null, "code": code}}),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal(status, error): Refusal) -> Self {
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1);
        Self { status, message: format!("Ravelin refused this request: {error}."), retry_after }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let status = if error.is_timeout() { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::BAD_GATEWAY };
        Self::new(
            status,
            format!("Ravelin got no whole answer from the provider: {}.", upstream::cause(error)),
        )
    }
}
