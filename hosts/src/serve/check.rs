//! `POST /v1/check`: one event, or an array of them.

use hyper::StatusCode;
use ravelin_runtime::{Guard, Line, Verdict};
use serde::Serialize;
use serde_json::value::RawValue;

use super::metrics::Metrics;
use crate::http::reply::{self, Refusal, Reply};
use crate::rejection::{self, Rejection};

const MOST_EVENTS: usize = 10_000;

#[derive(Serialize)]
#[serde(untagged)]
enum Answer {
    Verdict(Box<Verdict>),
    Rejection(Rejection),
}

pub(super) fn respond(body: &[u8], guard: &Guard, metrics: &Metrics) -> Result<Reply, Refusal> {
    let answer = |json| rejection::answer(guard, Line::parse(json)).inspect(|verdict| metrics.count(verdict));
    if !body.starts_with(b"[") {
        return Ok(match answer(body) {
            Ok(verdict) => reply::json(StatusCode::OK, &verdict),
            Err(rejection) => reply::json(StatusCode::BAD_REQUEST, &rejection),
        });
    }
    let events: Vec<&RawValue> = serde_json::from_slice(body)
        .map_err(|error| Refusal::new(StatusCode::BAD_REQUEST, format!("the batch is malformed: {error}")))?;
    check_count(events.len())?;
    let answers = events.iter().zip(1..).map(|(event, number)| match answer(event.get().as_bytes()) {
        Ok(verdict) => Answer::Verdict(verdict.into()),
        Err(rejection) => Answer::Rejection(rejection.at("event", number)),
    });
    Ok(reply::json(StatusCode::OK, &Vec::from_iter(answers)))
}

pub(super) fn check_count(events: usize) -> Result<(), Refusal> {
    if events <= MOST_EVENTS {
        return Ok(());
    }
    let error = format!("the request is over the limit of {MOST_EVENTS} events");
    Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error))
}
