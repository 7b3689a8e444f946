//! Remembers which session a client is in, so that its MCP proxies can join the session that its hooks name.

use ravelin_engine::state::IDLE_LIFETIME;

use crate::records::Namespace;
use crate::{State, StateError};

const NAMESPACE: &str = "clients";

impl State {
    /// The session that a hook of this client last named.
    pub fn session_of(&self, client: &str) -> Result<Option<String>, StateError> {
        Namespace::new(self, NAMESPACE).get(client)
    }

    /// Says that the client is now in this session.
    pub fn set_session_of(&self, client: &str, session: &str) -> Result<(), StateError> {
        if self.session_of(client)?.as_deref() == Some(session) {
            return Ok(());
        }
        let clients = Namespace::new(self, NAMESPACE);
        clients.commit(&[clients.put(client, &session).lasting(IDLE_LIFETIME)])
    }
}
