//! A LiteLLM request's way through the server, without a socket.

use ravelin_runtime::Guard;

use super::Metrics;

/// The body of the answer, unless the request is refused.
pub fn litellm(body: &[u8], guard: &Guard) -> Option<Vec<u8>> {
    super::litellm::respond(body, guard, &Metrics::new()).ok().map(|reply| reply.into_body().into())
}
