//! Tells which conversation a request continues.

use std::sync::Arc;

use hyper::HeaderMap;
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
    /// The work since the user last spoke.
    pub run: String,
    /// The provider's id for a history that it keeps, and that the request leaves out.
    pub stored: Option<String>,
    /// The calls of the last reply in such a history, each with its denial if it was stopped.
    pub calls: Arc<Vec<(Value, Option<String>)>>,
}

#[derive(Default)]
pub(super) struct Sessions {
    /// For a session that was told by its history, the hash of all of that so far.
    heads: Memory<Key>,
    stored: Memory<Conversation>,
}

impl Sessions {
    pub(super) fn find(&self, request: &Request, headers: &HeaderMap) -> Conversation {
        let body = &request.body;
        let conversation =
            || body.text("conversation").or_else(|| Object::new(body.get("conversation")?)?.text("id"));
        let stored = body.text("previous_response_id").or_else(conversation);
        let earlier = stored.as_ref().map(|id| {
            let unknown =
                || Conversation { session: memory::name(PREFIX, &memory::key([id])), ..<_>::default() };
            self.stored.get(&memory::key([id])).unwrap_or_else(unknown)
        });
        let named =
            HEADERS.iter().find_map(|&name| headers.get(name)?.to_str().ok().filter(|it| !it.is_empty()));
        let (chain, last_prompt) = chain(request, headers);
        let session = named.map(String::from).or(earlier.as_ref().map(|it| it.session.clone()));
        let session = session.unwrap_or_else(|| memory::name(PREFIX, &self.claim(&chain)));
        let Conversation { run, calls, .. } = earlier.unwrap_or_default();
        let run_from = |prompt: Key| {
            memory::name(
                PREFIX,
                &memory::key([session.as_bytes(), stored.as_deref().unwrap_or_default().as_bytes(), &prompt]),
            )
        };
        let run =
            last_prompt.map(run_from).or(Some(run).filter(|run| !run.is_empty())).unwrap_or(session.clone());
        Conversation { session, run, stored, calls }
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
        let own = std::collections::HashSet::<&Key>::from_iter(chain);
        let Some(&start) =
            chain.iter().find(|start| self.heads.get(start).is_none_or(|head| own.contains(&head)))
        else {
            return memory::key([last]);
        };
        self.heads.insert(start, last, 0);
        start
    }
}

/// The hash of the history up to each of its prompts and results, and which of those is for the last prompt.
fn chain(request: &Request, headers: &HeaderMap) -> (Vec<Key>, Option<Key>) {
    let keys = KEY_HEADERS.map(|name| headers.get(name).map(|key| key.as_bytes()).unwrap_or_default());
    let metadata = request.body.get("metadata").and_then(Object::new).and_then(|it| it.get("user_id"));
    let users = USER_KEYS.map(|key| request.body.get(key)).into_iter().chain([metadata]);
    let mut hash = memory::key(keys.into_iter().chain(users.map(|user| user.unwrap_or_default().as_bytes())));
    let (mut chain, mut last_prompt) = (Vec::new(), None);
    // An application's instructions often hold the time, and so change from turn to turn.
    for part in request.parts.iter().filter(|part| matches!(part.author, Author::User | Author::Tool(_))) {
        hash = memory::key([&hash[..]].into_iter().chain(part.texts.iter().map(String::as_bytes)));
        chain.push(hash);
        last_prompt = if part.author == Author::User { Some(hash) } else { last_prompt };
    }
    chain.extend(chain.is_empty().then_some(hash));
    (chain, last_prompt)
}
