//! Judges the parts of a request. Each is judged once, and then rewritten the same way whenever it comes again.

use std::collections::HashMap;
use std::sync::Arc;

use ravelin_engine::{Body, Effect, Event, Hook, Inbound, Json, Origin, Verdict};
use ravelin_runtime::Guard;
use serde_json::Value;

use super::api::Failure;
use super::calls;
use super::request::{Author, Part, Request};
use super::sessions::Conversation;
use crate::fit::{Abilities, Outcome, fit};
use crate::memory::{self, Memory};

/// Takes the place of a stopped part's later texts. A provider may refuse an empty one.
const GAP: &str = "…";

#[derive(Clone)]
enum Revision {
    Keep,
    Replace(Arc<[String]>),
    Stop(Arc<str>),
}

#[derive(Default)]
pub(super) struct History(Memory<Revision>);

/// What judges one request.
pub(super) struct Judge<'r> {
    pub guard: &'r Guard,
    pub conversation: &'r Conversation,
    /// `None` for a request that no model will read. Nothing of it is then counted, logged or remembered.
    pub count: Option<&'r dyn Fn(&Verdict)>,
}

impl History {
    /// Gives each of the request's strings that changes, with the JSON that takes its place.
    pub(super) fn review<'j>(
        &self,
        request: &Request<'j>,
        judge: &Judge,
    ) -> Result<Vec<(&'j str, String)>, Failure> {
        let (policy, conversation) = (judge.guard.policy(), judge.conversation);
        let organisation = policy.organisation().unwrap_or(policy).digest();
        let stored = conversation.stored.as_deref().unwrap_or_default();
        let scope = memory::key([policy.digest(), organisation, &conversation.session, stored]);
        let last =
            request.parts.iter().rposition(|part| matches!(part.author, Author::User | Author::Tool(_)));
        let (mut edits, mut repeats) = (Vec::new(), HashMap::<_, u64>::new());
        for (number, part) in request.parts.iter().enumerate() {
            let author = match &part.author {
                Author::Application | Author::User => ["prompt", ""],
                Author::Model => ["model", ""],
                Author::Tool(call) => ["tool", call],
            };
            let content = memory::key(author.into_iter().chain(part.texts.iter().map(String::as_str)));
            // A prompt that the user types again is a new one.
            let repeat = repeats.entry(content).and_modify(|count| *count += 1).or_default();
            let key = memory::key([&scope[..], &content, &repeat.to_le_bytes()]);
            let known = self.0.get(&key);
            // A chat keeps a refused prompt in its history. To refuse that each time would end the chat for good.
            let is_new = number >= request.answered && (known.is_none() || Some(number) == last);
            let revision = known.unwrap_or_else(|| {
                let revision = judge.revise(part, request);
                if judge.count.is_some() {
                    self.0.insert(key, revision.clone(), revision.size());
                }
                revision
            });
            let texts: Vec<&str> = match (&revision, &part.author) {
                (Revision::Keep, _) => continue,
                (Revision::Replace(texts), _) => texts.iter().map(String::as_str).collect(),
                (Revision::Stop(denial), Author::Application) => return Err(Failure::invalid(&**denial)),
                (Revision::Stop(denial), Author::User) if is_new => return Err(Failure::invalid(&**denial)),
                (Revision::Stop(denial), _) => withheld(part, denial),
            };
            let changed =
                part.literals.iter().zip(&part.texts).zip(texts).filter(|((_, old), new)| old != new);
            edits.extend(changed.map(|((&literal, _), new)| (literal, Value::from(new).to_string())));
        }
        Ok(edits)
    }
}

/// The texts of a stopped part. A name or an address stays, since the provider may check its form.
fn withheld<'t>(part: &'t Part, denial: &'t str) -> Vec<&'t str> {
    let first = part.is_prose.iter().position(|&is_prose| is_prose);
    let text = |(number, (text, &is_prose)): (usize, (&'t String, &bool))| match first {
        Some(first) if number == first => denial,
        Some(_) if !is_prose => text,
        _ => GAP,
    };
    part.texts.iter().zip(&part.is_prose).enumerate().map(text).collect()
}

impl Revision {
    fn size(&self) -> usize {
        match self {
            Self::Keep => 0,
            Self::Replace(texts) => texts.iter().map(String::len).sum(),
            Self::Stop(denial) => denial.len(),
        }
    }
}

impl Judge<'_> {
    fn revise(&self, part: &Part, request: &Request) -> Revision {
        let revised = match &part.author {
            Author::Tool(call) => self.result(part, call, request),
            Author::Application | Author::User => part.texts.iter().map(|text| self.prompt(text)).collect(),
            Author::Model => part.texts.iter().map(|text| self.without_secrets(text, false)).collect(),
        };
        match revised {
            Ok(texts) if texts == part.texts => Revision::Keep,
            Ok(texts) => Revision::Replace(texts.into()),
            Err(denial) => Revision::Stop(denial.into()),
        }
    }

    /// The verdict's own text is not used, since cleaning would take the markup out of an honest prompt.
    fn prompt(&self, text: &str) -> Result<String, String> {
        let event = self.conversation.event(Hook::BeforePromptBuild, Event::inbound(Origin::User, text).body);
        let verdict = self.verdict(&event);
        let redactions = verdict.findings.iter().filter(|it| it.flags() && it.action == Effect::Redact);
        let spans = redactions.map(|it| it.span.map_or(0..text.len(), |[start, end]| start..end));
        let (redacted, is_flagged) = (ravelin_engine::redact(text, spans), verdict.decisive().is_some());
        self.outcome(&event, verdict)?;
        self.without_secrets(&redacted, is_flagged)
    }

    /// Changes a text as it would be changed in a result, which hides its secrets behind their marker.
    fn without_secrets(&self, text: &str, is_flagged: bool) -> Result<String, String> {
        let has_secret = !self.guard.policy().secrets(text).is_ok_and(|spans| spans.is_empty());
        if !has_secret && !is_flagged {
            return Ok(text.to_owned());
        }
        // Only a flagged prompt needs the user's inbound mode. As a file, other text vouches for no address.
        let source = Some(if is_flagged { Origin::User } else { Origin::File });
        let inbound = Inbound { result: Some(Json::from(&text.into())), source, ..Inbound::default() };
        let event = self.conversation.event(Hook::BeforePromptBuild, Body::Inbound(inbound));
        let verdict = if has_secret { self.verdict(&event) } else { self.guard.preview(&event) };
        Ok(match self.outcome(&event, verdict)? {
            Outcome::Rewrite { content, .. } => serde_json::from_str(content.as_str()).unwrap_or_default(),
            _ => text.to_owned(),
        })
    }

    fn result(&self, part: &Part, id: &str, request: &Request) -> Result<Vec<String>, String> {
        let texts = part.texts.as_slice();
        let stored = || {
            self.conversation.calls.iter().map(|(call, _)| call).find(|call| calls::id(call) == id).cloned()
        };
        let call = request.calls.get(id).and_then(|json| serde_json::from_str(json).ok()).or_else(stored);
        let result = Json::from(&if let [text] = texts { text.as_str().into() } else { Value::from(texts) });
        let mut inbound = Inbound { result: Some(result), ..Inbound::default() };
        if let Some(mut bodies) = call.and_then(|call| calls::bodies(&call))
            && let Some(Body::ToolCall { tool, mut args, .. }) = bodies.pop()
        {
            // The output of several commands is that of a script of them all.
            for body in bodies.iter().rev() {
                if let (Body::ToolCall { args: earlier, .. }, Some(Value::String(script))) =
                    (body, args.get_mut("command"))
                {
                    script.insert_str(0, &format!("{}\n", earlier["command"].as_str().unwrap_or_default()));
                }
            }
            (inbound.tool, inbound.args) = (Some(tool), Some(args));
        }
        let mut event = self.conversation.event(Hook::AfterToolCall, Body::Inbound(inbound));
        event.call = Some(id.to_owned()).filter(|id| !id.is_empty());
        let (mut texts, notice) = match self.outcome(&event, self.verdict(&event))? {
            Outcome::Rewrite { content, notice } => {
                let one = || serde_json::from_str(content.as_str()).map(|text| vec![text]);
                let new: Vec<String> =
                    serde_json::from_str(content.as_str()).or_else(|_| one()).unwrap_or_default();
                (Some(new).filter(|new| new.len() == texts.len()).ok_or(notice.clone())?, notice)
            }
            Outcome::Tell(notice) => (texts.to_vec(), notice),
            _ => return Ok(texts.to_vec()),
        };
        let first = texts.iter_mut().zip(&part.is_prose).find(|(_, is_prose)| **is_prose);
        first.into_iter().for_each(|(text, _)| text.extend(["\n\n", &notice]));
        Ok(texts)
    }

    fn verdict(&self, event: &Event) -> Verdict {
        let Some(count) = self.count else { return self.guard.preview(event) };
        let verdict = self.guard.judge(event);
        count(&verdict);
        verdict
    }

    /// An error is the denial.
    fn outcome(&self, event: &Event, verdict: Verdict) -> Result<Outcome, String> {
        match fit(self.guard, event, verdict, Abilities { ask: false, rewrite: true }) {
            Outcome::Ask(denial) | Outcome::Deny(denial) => Err(denial),
            outcome => Ok(outcome),
        }
    }
}
