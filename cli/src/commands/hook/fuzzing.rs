//! A payload's way through `hook`, without a process around it.

use std::sync::Arc;

use clap::ValueEnum;
use ravelin_runtime::Guard;

use super::{DEFAULT_SECONDS, Hook, Host, Payload, Ruling};

/// Says whether `host` is told to stop, or gives `None` if there is no such host.
pub fn hook(host: &str, payload: &[u8], guard: &Arc<Guard>) -> Option<bool> {
    let hook = Hook {
        host: Host::from_str(host, false).ok()?,
        event: None,
        deadline: DEFAULT_SECONDS,
        paired: false,
    };
    let (payload, guard) = (payload.to_vec(), guard.clone());
    let reply = hook
        .reply(|| Payload::parse(payload), move |point, payload| Ruling::on(point, payload, &guard, false));
    Some(reply.complaint.is_some())
}
