//! Reads requests' bodies, in bounded time and within one budget of memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body as _, Bytes};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::reply::{Refusal, Reply};

/// What the bodies of all connections may hold together, past their own allowance.
const SHARED_BYTES: usize = 64 << 20;
/// Each connection's allowance, so that large requests cannot shut out small ones.
const OWN_BYTES: usize = 64 << 10;

pub(crate) struct Bodies {
    budget: Arc<Semaphore>,
    timeout: Duration,
}

/// Bytes, with the share of the budget that they hold until they are dropped.
pub(crate) struct Held<T> {
    pub bytes: T,
    share: Option<OwnedSemaphorePermit>,
}

impl Bodies {
    pub(crate) fn new(timeout: Duration) -> Self {
        Self { budget: Arc::new(Semaphore::new(SHARED_BYTES)), timeout }
    }

    pub(crate) async fn read(&self, body: Body, limit: usize) -> Result<Held<Vec<u8>>, Refusal> {
        tokio::time::timeout(self.timeout, self.collect(body, limit)).await.unwrap_or_else(|_| {
            let error = format!("the body did not arrive within {} s", self.timeout.as_secs());
            Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, error))
        })
    }

    /// The budget pays for what has arrived, since a length costs a client nothing to claim.
    async fn collect(&self, mut body: Body, limit: usize) -> Result<Held<Vec<u8>>, Refusal> {
        let mut held = Held { bytes: Vec::new(), share: None };
        loop {
            if body.size_hint().lower().saturating_add(held.bytes.len() as u64) > limit as u64 {
                let size = if limit < 1 << 20 {
                    format!("{} KiB", limit >> 10)
                } else {
                    format!("{} MiB", limit >> 20)
                };
                let error = format!("the body is over the size limit of {size}");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error));
            }
            let Some(frame) = body.frame().await else { return Ok(held) };
            let frame =
                frame.map_err(|_| Refusal::new(StatusCode::BAD_REQUEST, "the body is cut or malformed"))?;
            let data = frame.into_data().unwrap_or_default();
            self.pay(&mut held.share, held.bytes.len() + data.len()).ok_or_else(|| {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "too many large requests are under way; try again",
                )
            })?;
            held.bytes.extend_from_slice(&data);
        }
    }

    fn pay(&self, share: &mut Option<OwnedSemaphorePermit>, size: usize) -> Option<()> {
        let paid = OWN_BYTES + share.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if size > paid {
            let more = self.budget.clone().try_acquire_many_owned((size - paid).try_into().ok()?).ok()?;
            match share {
                Some(share) => share.merge(more),
                None => *share = Some(more),
            }
        }
        Some(())
    }
}

impl Held<Vec<u8>> {
    /// Hands the share on to the answer, which a slow client keeps in memory.
    pub(crate) fn answer(self, reply: Reply) -> Reply {
        match self.share {
            None => reply,
            share => reply.map(|bytes| Bytes::from_owner(Held { bytes, share })),
        }
    }
}

impl AsRef<[u8]> for Held<Bytes> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// JSON as an editor may have saved it.
pub(crate) fn without_padding(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start()
}
