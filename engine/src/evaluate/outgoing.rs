//! Makes the text or the result that is handed on: cut, cleaned, and held to its token limit, in that order.

use std::borrow::Cow;
use std::ops::Range;

use super::conditions::Evaluator;
use super::findings::Findings;
use super::{redaction, tokens};
use crate::json::Edit;
use crate::limits::Refusal;
use crate::{Body, Context, Effect, Finding, Inbound, Json, Mode, Verdict};

/// A string of a result that is no longer than this and has no space may give the result its shape.
const LONGEST_TAG: usize = 64;

enum Content<'a> {
    Text(Cow<'a, str>),
    Result(Cow<'a, Json>),
}

impl Content<'_> {
    fn text(&self) -> &str {
        match self {
            Self::Text(text) => text,
            Self::Result(result) => result.text(),
        }
    }

    /// The spans of the text that are cleaned and cut each on its own, so that nothing moves between fields.
    fn parts(&self) -> Vec<Range<usize>> {
        match self {
            Self::Text(text) => std::iter::once(0..text.len()).collect(),
            Self::Result(result) => result.values().map(|(_, span)| span).collect(),
        }
    }

    fn edit(&mut self, edits: &[Edit]) -> Result<(), Refusal> {
        match self {
            _ if edits.is_empty() => {}
            Self::Text(text) => *text = redaction::splice(text, edits).into(),
            Self::Result(result) => *result = Cow::Owned(result.edited(edits)?),
        }
        Ok(())
    }
}

impl Evaluator<'_> {
    pub(super) fn verdict(&self, Findings { mut verdict, cuts, .. }: Findings) -> Result<Verdict, Refusal> {
        verdict.stats = self.stats.get().map(|stats| stats.reported()).unwrap_or_default();
        verdict.source = self.layer.source.filter(|_| self.event.is_result());
        let mut content = match (self.event.result(), self.event.text()) {
            (Some(result), _) => Content::Result(Cow::Borrowed(result)),
            (_, Some(text)) => Content::Text(text.into()),
            _ => return Ok(verdict),
        };
        let is_stripped = cuts.iter().any(|(_, replacement)| replacement.is_empty());
        let cuts = redaction::merged(content.text(), cuts);
        content.edit(&cuts)?;
        if !matches!(self.mode, Some(Mode::Warn | Mode::Off)) {
            self.clean_content(&mut content, cuts.is_empty())?;
            verdict.add(is_stripped.then(|| self.left_after_stripping(&content)).flatten());
            self.truncate(&mut content, &mut verdict)?;
        }
        match content {
            Content::Text(Cow::Owned(text)) if Some(&*text) != self.event.text() => verdict.text = Some(text),
            Content::Result(Cow::Owned(result)) => verdict.result = Some(result),
            _ => {}
        }
        Ok(verdict)
    }

    fn clean_content(&self, content: &mut Content, is_as_given: bool) -> Result<(), Refusal> {
        // A result never changes without the model being told, so a cleaning rule that only notes leaves it alone.
        let is_result = self.event.is_result();
        let steps = self.steps.iter().filter(|&&(_, rule)| {
            !self.is_in_shadow(rule) && (!is_result || self.effect(rule) > Some(Effect::Note))
        });
        let steps = Vec::from_iter(steps.copied());
        let mut edits = Vec::new();
        for part in if steps.is_empty() { Vec::new() } else { content.parts() } {
            let view = match &self.cleaned {
                Some(cleaned) if is_as_given && steps.len() == self.steps.len() && !is_result => {
                    cleaned.view.clone()
                }
                _ => self.clean(content.text()[part.clone()].into(), &steps)?.0.view,
            };
            edits.extend((!view.is_original()).then(|| (part, view.text.to_string())));
        }
        content.edit(&edits)
    }

    /// Cutting can bring together the halves of another injection. That is no accident, so it blocks.
    fn left_after_stripping(&self, stripped: &Content) -> Option<Finding> {
        let (text, source) = (Some(stripped.text().to_owned()), self.layer.source);
        let tool = self.event.as_inbound()?.tool.clone();
        let rest = self.event.with_body(Body::Inbound(Inbound { text, source, tool, ..Inbound::default() }));
        let context = Context { mode: Some(Mode::Reject), ..self.context.clone() };
        let verdict =
            self.policy.decide_alone(&rest, &context, &[], &mut |_, _: &mut crate::Facts| Ok(())).verdict;
        let left = verdict
            .findings
            .into_iter()
            .find(|finding| finding.action == Effect::Block && !finding.shadow)?;
        Some(Finding { field: None, span: None, ..left }.reported_if(self.is_report_only))
    }

    fn truncate(&self, content: &mut Content, verdict: &mut Verdict) -> Result<(), Refusal> {
        let most = self.context.max_tokens.or(self.profile.and_then(|profile| profile.tokens));
        let Some(most) = most.filter(|_| self.mode.is_some()) else { return Ok(()) };
        let (text, is_json) = (content.text(), matches!(content, Content::Result(_)));
        let end = tokens::fitting(text, most);
        let is_tag = |part: &str| is_json && part.len() <= LONGEST_TAG && !part.contains(char::is_whitespace);
        let over = content.parts().into_iter().filter(|part| part.end > end && !is_tag(&text[part.clone()]));
        let edits = Vec::from_iter(over.map(|part| (part.start.max(end)..part.end, String::new())));
        let dropped: usize = edits.iter().map(|(span, _)| text[span.clone()].chars().count()).sum();
        verdict.stats.insert("tokens".to_owned(), tokens::estimate(text).into());
        verdict.stats.extend((dropped > 0).then(|| ("truncated".to_owned(), dropped.into())));
        content.edit(&edits)
    }
}
