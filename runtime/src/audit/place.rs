//! Who an event belongs to, and where it happened.

use std::path::Path;

use ravelin_engine::{Body, Event, Inbound, Timestamp};

use crate::{git, links};

pub(super) struct Place {
    /// Names the event in both journals.
    pub id: String,
    pub user: Option<String>,
    pub machine: Option<String>,
    pub folder: Option<String>,
}

impl Place {
    pub(super) fn of(event: &Event) -> Self {
        let cwd = match &event.body {
            Body::ToolCall { cwd, .. } | Body::Inbound(Inbound { cwd, .. }) => cwd.clone(),
            _ => None,
        };
        let random = fastrand::u64(..) ^ u64::from(std::process::id());
        Self {
            id: format!("{:x}-{random:016x}", Timestamp::now().as_millisecond()),
            // The account of the process, which no variable changes.
            user: whoami::username().ok(),
            machine: gethostname::gethostname().into_string().ok(),
            folder: cwd.or_else(|| Some(links::text(&std::env::current_dir().ok()?))),
        }
    }

    pub(super) fn repository(&self) -> Option<String> {
        git::origin(git::root(Path::new(self.folder.as_ref()?))?)
    }
}
