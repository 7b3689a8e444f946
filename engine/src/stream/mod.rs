//! A reply that is judged as it arrives. However it is cut into pieces, the output is that of judging it whole.
//!
//! 1. `roles` lists the patterns that can lead to a redaction. If a rule in force can stop or clean the reply, or reads
//!    it in a way that no pattern shows, nothing goes out before the end.
//! 2. After each piece, a `survey` of the newest text says where a redaction could still begin. Text before that goes
//!    out with no rule run, which is all that ordinary prose needs.
//! 3. A match is held until a *break*: the start of a line that no match crosses, whole or under way. Conditions on a
//!    match look no further than its own lines, so the rules give the same answer on the text between two breaks as on
//!    all of it.
//! 4. A match that text anywhere can decide *pins* the stream: the rest waits for the end.
//! 5. `skimming` takes most of a large piece for one match, since judging it is quicker than looking for each.
//! 6. A long stream forgets what has gone out, until it sees something that could decide a match far ahead.

mod breaks;
mod roles;
mod skimming;
mod survey;

use std::ops::Range;
use std::sync::Arc;

use self::breaks::{last_break, line_end};
use self::survey::{Survey, add_candidate};
use crate::matcher::partial::{Candidate, PartialSet, Role};
use crate::{Action, Context, Effect, Event, Policy, Verdict, limits, redact};

/// A step may read this many bytes for free. Beyond that, new text must pay for it, so that time stays linear.
const FREE_BYTES: usize = 2048;
const BYTES_READ_PER_BYTE: usize = 8;

/// A reply under way. Where a method takes `judge`, that gives the verdict on the reply if it were this text.
pub struct Stream {
    /// For each layer of the policy.
    sets: Vec<Arc<PartialSet>>,
    text: String,
    /// How much of `text` has gone out.
    sent: usize,
    last_break: usize,
    /// Where the next survey begins, and how long the text must be by then.
    resume: usize,
    due: usize,
    /// No survey is due until a long line has ended, since only then can it be skimmed.
    is_in_long_line: bool,
    is_pinned: bool,
    /// The matches since the last break.
    candidates: Vec<Candidate>,
    /// What was taken out of `text` since the first witness. It has no gaps, since a match could run across one and hide
    /// a real match. Once it is larger than an event it takes no more, and a stream that needs it is blocked.
    past: Option<String>,
}

impl Policy {
    /// Starts a reply that has the fields of `reply`, and whose text is to come.
    pub fn stream(&self, reply: &Event, context: &Context) -> Stream {
        let above = self.organisation().map(|it| it.watched(reply, &self.context_above(context)));
        let local = self.has_local_layer(context).then(|| self.watched(reply, context));
        let sets: Option<Vec<_>> = above.into_iter().chain(local).collect();
        let (text, sent, last_break, resume, due, is_in_long_line, candidates, past) = Default::default();
        let (is_pinned, sets) = (sets.is_none(), sets.unwrap_or_default());
        Stream { sets, text, sent, last_break, resume, due, is_in_long_line, is_pinned, candidates, past }
    }
}

impl Stream {
    /// Takes the next piece, and returns the text that no rule can still change.
    pub fn push(&mut self, piece: &str, judge: impl Fn(&str) -> Verdict) -> String {
        self.push_and_forget(piece, usize::MAX, &judge, &judge).0
    }

    /// As [`push`](Self::push), but it keeps a long stream small. Once `least` bytes of lines are settled, it forgets them,
    /// and returns the verdict that `record` gives on them.
    pub fn push_and_forget(
        &mut self,
        piece: &str,
        least: usize,
        judge: impl Fn(&str) -> Verdict,
        record: impl FnOnce(&str) -> Verdict,
    ) -> (String, Option<Verdict>) {
        if !self.is_full() {
            self.text.push_str(piece);
        }
        self.is_in_long_line &= !piece.contains('\n');
        if self.is_pinned || self.is_full() || self.is_in_long_line || self.text.len() < self.due {
            return Default::default();
        }
        let released = self.step(least, judge, record);
        self.is_pinned |= released.is_none();
        released.unwrap_or_default()
    }

    /// Whether it holds more than an event may. It then takes no more, and its verdict will block.
    pub fn is_full(&self) -> bool {
        self.text.len() > limits::EVENT_BYTES
    }

    /// The text that it holds, whether or not that has gone out.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Ends the reply. Returns the rest of the output, and the verdict that `record` gives on all that it has not forgotten.
    pub fn finish(
        mut self,
        judge: impl Fn(&str) -> Verdict,
        record: impl FnOnce(&str) -> Verdict,
    ) -> (String, Verdict) {
        // The last line may hold a distant match that no survey has seen.
        let may_be_pinned = || {
            let survey = Survey::of(&format!("{}\n\n", &self.text[self.resume..]), &self.sets);
            survey.is_none_or(|it| {
                it.candidates.iter().any(is_distant) || first_redacted(it.definitions, &judge).is_some()
            })
        };
        if let Some(past) =
            self.past.as_ref().filter(|it| !it.is_empty() && (self.is_pinned || may_be_pinned()))
        {
            self.text.insert_str(0, past);
            self.sent += past.len();
        }
        let verdict = record(&self.text);
        let rest = match &verdict.text {
            Some(text) if self.sent == 0 && verdict.action < Action::Ask => Some(text.clone()),
            _ => self.redacted(&verdict, 0, self.text.len()),
        };
        (rest.unwrap_or_default(), verdict)
    }

    /// `None` if only the whole text can be judged from here on.
    fn step(
        &mut self,
        least: usize,
        judge: impl Fn(&str) -> Verdict,
        record: impl FnOnce(&str) -> Verdict,
    ) -> Option<(String, Option<Verdict>)> {
        let (window, length) = (self.resume, self.text.len());
        let mut surveyed = skimming::in_long_line(&self.text[window..]).map_or(length, |end| window + end);
        let mut unsettled = self.survey(surveyed, &judge)?;
        if line_end(&self.text, surveyed) < length {
            (unsettled, surveyed) = (self.survey(length, &judge)?, length);
        }
        self.is_in_long_line = surveyed < length;
        let (mut output, mut recorded) = (String::new(), None);
        if let Some(end) = self.next_break(window) {
            let has_match = self.candidates.extract_if(.., |it| it.whole.start < end).count() > 0;
            if end > least {
                output = self.redacted(recorded.insert(record(&self.text[..end])), 0, end)?;
                self.sent = self.sent.max(end);
            } else if has_match {
                let start = self.last_break.saturating_sub(1);
                output = self.redacted(&judge(&self.text[start..]), start, end)?;
                self.sent = self.sent.max(end);
            }
            self.last_break = end;
        }
        let held = self.candidates.iter().map(|it| it.mark).fold(unsettled, usize::min);
        output.push_str(self.text.get(self.sent..held).unwrap_or_default());
        self.sent = self.sent.max(held);
        let work = surveyed - self.resume + self.candidates.len();
        self.due = length + work.saturating_sub(FREE_BYTES) / BYTES_READ_PER_BYTE;
        if recorded.is_some() {
            // The line feed stays, so that the next line is not taken for the start of the text.
            self.forget(self.last_break - 1);
        }
        Some((output, recorded))
    }

    /// Notes what the newest text holds up to `end`, and returns where the part that may yet be redacted begins.
    fn survey(&mut self, end: usize, judge: impl Fn(&str) -> Verdict) -> Option<usize> {
        let (window, survey) = (self.resume, Survey::of(&self.text[self.resume..end], &self.sets)?);
        let moved = |span: Range<usize>| window + span.start..window + span.end;
        let definition = first_redacted(survey.definitions, judge);
        for Candidate { role, whole, mark } in survey.candidates.into_iter().chain(definition) {
            self.is_pinned |= role == Role::Distant;
            // A match that can only be decided at the end leaves no break after its start.
            let whole = if role == Role::Distant { window + whole.start..usize::MAX } else { moved(whole) };
            add_candidate(&mut self.candidates, Candidate { role, whole, mark: window + mark });
        }
        if survey.has_witness {
            self.past.get_or_insert_default();
        }
        self.resume = window + survey.resume;
        Some(window + survey.unsettled)
    }

    /// Takes out the text up to `end`.
    fn forget(&mut self, end: usize) {
        if let Some(past) = self.past.as_mut().filter(|past| past.len() <= limits::EVENT_BYTES) {
            past.push_str(&self.text[..end]);
        }
        self.text.drain(..end);
        let spans =
            self.candidates.iter_mut().flat_map(|it| [&mut it.whole.start, &mut it.whole.end, &mut it.mark]);
        let own = [&mut self.sent, &mut self.last_break, &mut self.resume, &mut self.due];
        spans.chain(own).for_each(|offset| *offset = offset.saturating_sub(end));
    }

    /// The latest break, if the survey that began at `window` has passed a line's end.
    fn next_break(&mut self, window: usize) -> Option<usize> {
        let line = window + self.text[window..self.resume].rfind('\n')? + 1;
        let end = last_break(&self.text, line, &mut self.candidates);
        (end > self.last_break).then_some(end)
    }

    /// The unsent text up to `end`, as a verdict on the text from `start` leaves it. `None` if that verdict stops it.
    fn redacted(&self, verdict: &Verdict, start: usize, end: usize) -> Option<String> {
        let unsent = self.text.get(self.sent..end).unwrap_or_default();
        let redactions = verdict.findings.iter().filter(|it| it.flags() && it.action == Effect::Redact);
        let spans = redactions.map(|finding| finding.span.unwrap_or([0, self.text.len()]));
        let within = |offset: usize| (start + offset).saturating_sub(self.sent).min(unsent.len());
        let spans = spans.map(|[from, to]| within(from)..within(to)).filter(|span| !span.is_empty());
        (verdict.action < Action::Ask).then(|| redact(unsent, spans))
    }
}

/// The first link definition that a rule would redact if an image used it. It pins the stream, so no later one matters.
fn first_redacted(
    definitions: Vec<(Candidate, String)>,
    judge: impl Fn(&str) -> Verdict,
) -> Option<Candidate> {
    definitions.into_iter().find(|(_, image)| judge(image).action >= Action::Redact).map(|it| it.0)
}

fn is_distant(candidate: &Candidate) -> bool {
    candidate.role == Role::Distant
}

#[cfg(test)]
mod tests {
    use crate::{Context, Event, Source, Timestamp, compile};

    /// What goes out after each piece, and at the end.
    fn outputs(rule: &str, pieces: &[&str]) -> Vec<String> {
        let rules = format!("pack t \"1.0.0\" language 1 rule r on outbound {{ {rule} low \"m\" }}");
        let policy = compile(vec![Source::new("t.rvl", rules)], &[], Timestamp::UNIX_EPOCH).policy.unwrap();
        let context = Context::at(Timestamp::UNIX_EPOCH);
        let judge = |text: &str| policy.judge(&Event::outbound(text), &context);
        let mut stream = policy.stream(&Event::outbound(""), &context);
        let mut outputs = Vec::from_iter(pieces.iter().map(|piece| stream.push(piece, judge)));
        outputs.push(stream.finish(judge, judge).0);
        outputs
    }

    #[test]
    fn a_match_is_held_until_a_break_that_it_does_not_cross() {
        let pieces = ["we saw a red\n", "kite up there\n", "and then we left "];
        let outputs = outputs(r"when text matches /red\s+kite/ redact", &pieces);
        assert_eq!(outputs[0], "we saw a ");
        assert!(outputs[..3].concat().starts_with("we saw a [REDACTED] up there\nand then"), "{outputs:?}");
    }

    #[test]
    fn a_match_that_later_text_can_excuse_pins_the_stream() {
        let rule = r#"when text contains "kite" and not text contains "toy" redact"#;
        let outputs = outputs(rule, &["a kite up there\n", "and more\nand more ", "is a toy"]);
        assert_eq!(outputs, ["a ", "", "", "kite up there\nand more\nand more is a toy"]);
    }

    #[test]
    fn a_rule_that_can_block_holds_everything() {
        assert_eq!(outputs(r#"when text contains "kite" block"#, &["one two\n", "a kite"]), ["", "", ""]);
    }
}
