//! Tells which conversation a request continues.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hyper::HeaderMap;
use ravelin_engine::{Body, Event, Hook, Timestamp};
use ravelin_runtime::State;
use serde_json::Value;

use super::request::{Author, Request};
use crate::memory::{self, Key, Memory};
use crate::raw::Object;

const PREFIX: &str = "gateway-";
/// Ravelin's own, and those that Claude Code and Codex send.
const HEADERS: [&str; 4] = ["x-ravelin-session", "x-claude-code-session-id", "session-id", "session_id"];
/// Two conversations that begin alike are apart if these differ.
const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
const USER_KEYS: [&str; 2] = ["user", "safety_identifier"];

#[derive(Clone, Default)]
pub(super) struct Conversation {
    pub session: String,
    /// Whether the session is named by its history alone, which another conversation may have too.
    is_shared: bool,
    /// The work since the user last spoke.
    pub run: String,
    /// The provider's id for a history that it keeps, and that the request leaves out.
    pub stored: Option<String>,
    /// The size of that history.
    pub stored_tokens: u64,
    /// The calls of the last reply in it, each with its denial if it was stopped.
    pub calls: Arc<Vec<(Value, Option<String>)>>,
}

impl Conversation {
    pub(super) fn event(&self, hook: Hook, body: Body) -> Event {
        let mut event = Event::from(body);
        (event.hook, event.session) = (Some(hook), Some(self.session.clone()));
        event
    }
}

#[derive(Default)]
pub(super) struct Sessions {
    /// For a session that was told by its history, the hash of all of that so far.
    heads: Memory<Key>,
    /// The latest run of each session.
    runs: Memory<String>,
    started: AtomicU64,
    stored: Memory<Conversation>,
}

impl Sessions {
    pub(super) fn find(&self, request: &Request, headers: &HeaderMap, state: &State) -> Conversation {
        let body = &request.body;
        let named =
            || body.text("conversation").or_else(|| Object::new(body.get("conversation")?)?.text("id"));
        let stored = body.text("previous_response_id").or_else(named);
        let earlier = stored.as_ref().and_then(|id| self.stored.get(&memory::key([id])));
        let mut found = Conversation { stored, ..earlier.unwrap_or_default() };
        let named =
            HEADERS.iter().find_map(|&name| headers.get(name)?.to_str().ok().filter(|it| !it.is_empty()));
        match (named, &found.stored) {
            (Some(name), _) => (found.session, found.is_shared) = (name.to_owned(), false),
            (None, None) => {
                found.session = memory::name(PREFIX, &self.claim(&chain(request, headers)));
                found.is_shared = true;
            }
            (None, Some(id)) => {
                // From here on the history cannot tell conversations apart, so this one gets a session of its own.
                let own = memory::name(PREFIX, &memory::key([id]));
                if found.session.is_empty()
                    || found.is_shared && state.fork_session(&found.session, &own).is_ok()
                {
                    (found.session, found.is_shared) = (own, false);
                }
            }
        }
        found.run = self.run(&found, request.has_new_result);
        found
    }

    /// A result goes on with the run of its call. Anything else starts one, even if the same words were sent before.
    fn run(&self, conversation: &Conversation, is_continued: bool) -> String {
        let session = memory::key([&conversation.session]);
        let earlier =
            Some(conversation.run.clone()).filter(|run| !run.is_empty()).or_else(|| self.runs.get(&session));
        let run = earlier.filter(|_| is_continued).unwrap_or_else(|| {
            let (time, number) =
                (Timestamp::now().as_nanosecond(), self.started.fetch_add(1, Ordering::Relaxed));
            memory::name(PREFIX, &memory::key([&session[..], &time.to_le_bytes(), &number.to_le_bytes()]))
        });
        self.runs.insert(session, run.clone(), run.len());
        run
    }

    /// Lets a later request continue this conversation by a provider's `id`.
    pub(super) fn store(&self, id: &str, conversation: Conversation) {
        let size = conversation.calls.iter().map(|(call, _)| call.to_string().len()).sum::<usize>();
        self.stored.insert(memory::key([id]), conversation.clone(), size + conversation.session.len());
    }

    /// A session is named by the shortest start of its history that no other conversation has gone on from. So two that
    /// begin with the same words part as soon as they differ.
    fn claim(&self, chain: &[Key]) -> Key {
        let last = chain.last().copied().unwrap_or_default();
        let own = HashSet::<&Key>::from_iter(chain);
        let Some(&start) =
            chain.iter().find(|start| self.heads.get(start).is_none_or(|head| own.contains(&head)))
        else {
            return memory::key([last]);
        };
        self.heads.insert(start, last, 0);
        start
    }
}

/// The hash of the history up to each of its prompts and results.
fn chain(request: &Request, headers: &HeaderMap) -> Vec<Key> {
    let keys = KEY_HEADERS.map(|name| headers.get(name).map(|key| key.as_bytes()).unwrap_or_default());
    let metadata = request.body.get("metadata").and_then(Object::new).and_then(|it| it.get("user_id"));
    let users = USER_KEYS.map(|key| request.body.get(key)).into_iter().chain([metadata]);
    let mut hash = memory::key(keys.into_iter().chain(users.map(|user| user.unwrap_or_default().as_bytes())));
    let mut chain = Vec::new();
    // An application's instructions often hold the time, and so change from turn to turn.
    for part in request.parts.iter().filter(|part| matches!(part.author, Author::User | Author::Tool(_))) {
        hash = memory::key([&hash[..]].into_iter().chain(part.texts.iter().map(String::as_bytes)));
        chain.push(hash);
    }
    chain.extend(chain.is_empty().then_some(hash));
    chain
}
