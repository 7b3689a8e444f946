//! Puts the parts of one message to the policy, and carries out its verdicts.

use std::io::Write;
use std::ops::Range;

use ravelin_engine::{Action, Body, Effect, Event, Finding, Hook, Origin, Verdict};
use ravelin_runtime::Guard;
use serde_json::{Map, Value};

use super::strings::Strings;
use crate::escape;
use crate::render::cause;

/// The `to` of the event that a result with a secret in it is, for exceptions to name.
const RECIPIENT: &str = "mcp-client";

/// Why something is stopped, in the policy's words and none of the message's.
pub(super) type Stop = String;

pub(super) struct Screen<'p> {
    pub guard: &'p Guard,
    pub session: &'p str,
}

impl Screen<'_> {
    pub(super) fn call(&self, tool: String, args: Map<String, Value>) -> Result<(), Stop> {
        let event = self.event(Hook::BeforeToolCall, Body::ToolCall { tool, args, cwd: None }.into());
        self.judge("a call", &event).map(drop)
    }

    /// Cleans and redacts one part of a result, and gives any warning about it.
    pub(super) fn result(&self, strings: &mut Strings) -> Result<Option<String>, Stop> {
        if strings.is_empty() {
            return Ok(None);
        }
        let verdict = self.read("a result", strings, |text| {
            self.event(Hook::AfterToolCall, Event::inbound(Origin::Tool, text))
        })?;
        self.hide_secrets(strings)?;
        Ok(verdict
            .findings
            .iter()
            .find(|finding| finding.flags() && finding.action == Effect::Warn)
            .map(describe))
    }

    /// A description stands in every prompt, so there a warning of injection stops it. It has no session, as what is
    /// withheld has not been read.
    pub(super) fn description(&self, strings: &mut Strings) -> Result<(), Stop> {
        let event = |text: &str| {
            let mut event = Event::inbound(Origin::Tool, text);
            event.hook = Some(Hook::BeforePromptBuild);
            event
        };
        let verdict = self.read("a description", strings, event)?;
        let is_enforced = !self.guard.policy().services(&event("")).is_report_only;
        let mut flagging = verdict.findings.iter().filter(|finding| is_enforced && finding.flags());
        flagging
            .find(|finding| self.is_tagged(finding, "injection"))
            .map_or(Ok(()), |finding| Err(describe(finding)))
    }

    /// Says it on standard error, which clients keep as the server's log.
    pub(super) fn log(&self, news: &str) {
        writeln!(anstream::stderr(), "ravelin: {}", escape::line(&self.guard.mask().apply(news))).ok();
    }

    fn read(
        &self,
        what: &str,
        strings: &mut Strings,
        event: impl Fn(&str) -> Event,
    ) -> Result<Verdict, Stop> {
        let joined = strings.joined();
        let verdict = self.judge(what, &event(&joined.text))?;
        if verdict.text.is_some() {
            let spans = redactions(&verdict, &joined.text, |_| true);
            strings.redact(&joined, &spans).then_some(()).ok_or_else(|| cause(&verdict))?;
            strings
                .rewrite(|text| proceeding(self.guard.preview(&event(text))).map(|verdict| verdict.text))?;
        }
        Ok(verdict)
    }

    /// The rules for secrets are on outbound text, and a result is about to leave for the model's provider.
    fn hide_secrets(&self, strings: &mut Strings) -> Result<(), Stop> {
        let joined = strings.labelled();
        if self.guard.mask().spans(&joined.text).is_empty() {
            return Ok(());
        }
        let body = Body::Outbound { text: joined.text.clone(), to: Some(RECIPIENT.to_owned()) };
        let verdict = self.judge("a result", &self.event(Hook::AfterToolCall, body.into()))?;
        let spans = redactions(&verdict, &joined.text, |finding| self.is_tagged(finding, "secret"));
        strings.redact(&joined, &spans).then_some(()).ok_or_else(|| cause(&verdict))
    }

    fn judge(&self, what: &str, event: &Event) -> Result<Verdict, Stop> {
        let verdict = self.guard.judge(event);
        if verdict.action > Action::Allow {
            self.log(&format!("{} on {what}: {}", verdict.action, cause(&verdict)));
        }
        proceeding(verdict)
    }

    fn event(&self, hook: Hook, mut event: Event) -> Event {
        (event.hook, event.session) = (Some(hook), Some(self.session.to_owned()));
        event
    }

    fn is_tagged(&self, finding: &Finding, tag: &str) -> bool {
        self.guard
            .policy()
            .rule_named(&finding.rule)
            .is_some_and(|rule| rule.tags.iter().any(|own| own == tag))
    }
}

fn proceeding(verdict: Verdict) -> Result<Verdict, Stop> {
    match verdict.action {
        Action::Block => Err(cause(&verdict)),
        Action::Ask => {
            Err(cause(&verdict) + " It needs a person's approval, which cannot be asked for here.")
        }
        _ => Ok(verdict),
    }
}

/// A finding that points nowhere redacts all of the text.
fn redactions(verdict: &Verdict, text: &str, is_wanted: impl Fn(&Finding) -> bool) -> Vec<Range<usize>> {
    let redacting =
        verdict.findings.iter().filter(|finding| finding.flags() && finding.action == Effect::Redact);
    redacting
        .filter(|finding| is_wanted(finding))
        .map(|finding| finding.span.map_or(0..text.len(), |[start, end]| start..end))
        .collect()
}

fn describe(finding: &Finding) -> String {
    format!("{} ({}).", finding.message, finding.rule)
}
