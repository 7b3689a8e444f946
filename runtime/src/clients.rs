//! Follows a client from session to session. Its MCP proxies join the session that its hooks name.

use ravelin_engine::Timestamp;
use ravelin_engine::state::{IDLE_LIFETIME, Mark, Transaction, session_key};

use crate::records::Namespace;
use crate::{State, StateError};

const NAMESPACE: &str = "clients";

impl State {
    /// The session that a hook of this client last named.
    pub fn session_of(&self, client: &str) -> Result<Option<String>, StateError> {
        Namespace::new(self, NAMESPACE).get(client)
    }

    /// Starts the session `new` with the labels of `old`, as when two conversations part.
    pub fn fork_session(&self, old: &str, new: &str) -> Result<(), StateError> {
        let (now, mut transaction) = (Timestamp::now().as_millisecond(), Transaction::default());
        let labels = self.store().labels(&session_key(old), now)?;
        transaction.marks.extend(labels.into_iter().map(|label| Mark { session: session_key(new), label }));
        if transaction.is_empty() { Ok(()) } else { self.store().apply(&transaction, now).map(drop) }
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
