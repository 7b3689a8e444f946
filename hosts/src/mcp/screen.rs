//! Puts one part of a message to the policy.

use std::io::Write;

use ravelin_engine::{Action, Body, Event, Finding, Hook, Inbound, Json, Verdict};
use ravelin_runtime::{Approvals, Guard};
use serde_json::json;

use crate::escape;
use crate::fit::{self, Abilities, Outcome};

/// The `to` of every result, for exceptions to name.
const RECIPIENT: &str = "mcp-client";
const LONGEST_SHOWN: usize = 8 << 10;

/// Why something is stopped, in the policy's words and none of the message's.
pub(super) type Stop = String;

/// What to do with a part that may go on.
#[derive(Default)]
pub(super) struct Revision {
    /// What takes its place.
    pub json: Option<String>,
    /// What to tell the model.
    pub notice: Option<String>,
}

pub(super) struct Screen<'p> {
    pub guard: &'p Guard,
    pub session: String,
    pub server: &'p str,
}

impl Screen<'_> {
    pub(super) fn event(&self, hook: Hook, body: Body) -> Event {
        let mut event = Event::from(body);
        (event.hook, event.session, event.server) =
            (Some(hook), Some(self.session.clone()), Some(self.server.into()));
        event
    }

    /// Gives the question to put to a person, if there is one and the client `can_ask`.
    pub(super) fn call(&self, call: &Event, can_ask: bool) -> Result<Option<String>, Stop> {
        let verdict = self.judge("a call", call);
        if Approvals::new(self.guard).take_over(call, &verdict).unwrap_or(false) {
            return Ok(None);
        }
        // A person must see all that they approve. `ravelin allow` has more room than a form.
        let shown = || escape::line(&self.guard.mask().apply(&json!(call.body).to_string()));
        let shown = (can_ask && verdict.action == Action::Ask).then(shown);
        let shown = shown.filter(|shown| shown.len() <= LONGEST_SHOWN);
        match fit::fit(self.guard, call, verdict, Abilities { ask: shown.is_some(), rewrite: false }) {
            Outcome::Ask(question) => Ok(shown.map(|shown| format!("{question}\n\n{shown}"))),
            Outcome::Deny(stop) => Err(stop),
            _ => Ok(None),
        }
    }

    /// `definition` is an item of the server's list of tools.
    pub(super) fn always_blocks(&self, definition: &str) -> bool {
        let name = crate::raw::Object::new(definition).and_then(|it| it.text("name"));
        let call =
            |tool| self.event(Hook::BeforeToolCall, Body::ToolCall { tool, args: <_>::default(), cwd: None });
        name.is_some_and(|tool| self.guard.always_blocks(&call(tool)))
    }

    pub(super) fn result(&self, json: &str, call: Option<&Event>) -> Result<Revision, Stop> {
        let mut event = self.inbound(Hook::AfterToolCall, json, call)?;
        event.call = call.and_then(|call| call.call.clone());
        self.revision(&event, self.judge("a result", &event))
    }

    /// A description stands in every prompt, so there a warning of injection stops it. It has no session, as what is
    /// withheld has not been read.
    pub(super) fn description(&self, json: &str) -> Result<Option<String>, Stop> {
        let mut event = self.inbound(Hook::BeforePromptBuild, json, None)?;
        event.session = None;
        let (verdict, policy) = (self.judge("a description", &event), self.guard.policy());
        let is_injection = |finding: &&Finding| {
            finding.flags() && policy.rule_named(&finding.rule).is_some_and(|rule| rule.is_injection())
        };
        match verdict.findings.iter().find(is_injection) {
            Some(finding) if !policy.services(&event).is_report_only => {
                Err(format!("Ravelin flagged this description: {}", fit::describe(finding)))
            }
            _ => Ok(self.revision(&event, verdict)?.json),
        }
    }

    /// Says it on standard error, which clients keep as the server's log.
    pub(super) fn log(&self, news: &str) {
        writeln!(std::io::stderr(), "ravelin: {}", escape::line(&self.guard.mask().apply(news))).ok();
    }

    fn inbound(&self, hook: Hook, json: &str, call: Option<&Event>) -> Result<Event, Stop> {
        let result = Json::parse(json).map_err(|_| "Ravelin could not read this result.")?;
        let mut inbound = Inbound { result: Some(result), to: Some(RECIPIENT.into()), ..Inbound::default() };
        if let Some(Body::ToolCall { tool, args, .. }) = call.map(|call| call.body.clone()) {
            (inbound.tool, inbound.args) = (Some(tool), Some(args));
        }
        Ok(self.event(hook, Body::Inbound(inbound)))
    }

    fn judge(&self, what: &str, event: &Event) -> Verdict {
        let verdict = self.guard.judge(event);
        if let Some(finding) = verdict.decisive().filter(|_| verdict.action > Action::Allow) {
            self.log(&format!("{} on {what}: {}", verdict.action, fit::describe(finding)));
        }
        verdict
    }

    fn revision(&self, event: &Event, verdict: Verdict) -> Result<Revision, Stop> {
        match fit::fit(self.guard, event, verdict, Abilities { ask: false, rewrite: true }) {
            Outcome::Pass => Ok(Revision::default()),
            Outcome::Tell(notice) => Ok(Revision { json: None, notice: Some(notice) }),
            Outcome::Rewrite { content, notice } => {
                Ok(Revision { json: Some(content.as_str().to_owned()), notice: Some(notice) })
            }
            Outcome::Ask(stop) | Outcome::Deny(stop) => Err(stop),
        }
    }
}
