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
//! 5. A long stream forgets what has gone out, but for the `past` that could decide such a match.

mod past;
mod roles;
mod survey;

use std::ops::Range;
use std::sync::Arc;

use self::past::Past;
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
    is_pinned: bool,
    /// The matches since the last break.
    candidates: Vec<Candidate>,
    witnesses: Vec<Range<usize>>,
    past: Past,
}

impl Policy {
    /// Starts a reply that has the fields of `reply`, and whose text is to come.
    pub fn stream(&self, reply: &Event, context: &Context) -> Stream {
        let above = self.organisation().map(|it| it.watched(reply, &self.context_above(context)));
        let local = self.has_local_layer(context).then(|| self.watched(reply, context));
        let sets: Option<Vec<_>> = above.into_iter().chain(local).collect();
        let (text, sent, last_break, resume, due, candidates, witnesses, past) = Default::default();
        let (is_pinned, sets) = (sets.is_none(), sets.unwrap_or_default());
        Stream { sets, text, sent, last_break, resume, due, is_pinned, candidates, witnesses, past }
    }
}

impl Stream {
    /// Takes the next piece, and returns the text that no rule can still change.
    pub fn push(&mut self, piece: &str, judge: impl Fn(&str) -> Verdict) -> String {
        if !self.is_full() {
            self.text.push_str(piece);
        }
        if self.is_pinned || self.is_full() || self.text.len() < self.due {
            return String::new();
        }
        let output = self.step(judge);
        self.is_pinned |= output.is_none();
        let work = self.text.len() - self.resume + self.candidates.len();
        self.due = self.text.len() + work.saturating_sub(FREE_BYTES) / BYTES_READ_PER_BYTE;
        output.unwrap_or_default()
    }

    /// Whether it holds more than an event may. It then takes no more, and its verdict will block.
    pub fn is_full(&self) -> bool {
        self.text.len() > limits::EVENT_BYTES
    }

    /// The text that it holds, whether or not that has gone out.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Takes out the lines that have gone out, if they are at least `least` bytes. That keeps a long stream small.
    pub fn take_sent(&mut self, least: usize) -> Option<String> {
        // The line feed stays, so that the next line is not taken for the start of the text.
        let end = self.last_break.checked_sub(1).filter(|&end| end >= least)?;
        let taken = String::from_iter(self.text.drain(..end));
        let mut witnesses = Vec::from_iter(self.witnesses.extract_if(.., |witness| witness.start < end));
        witnesses.dedup_by_key(|witness| witness.start);
        for Range { start, end } in witnesses {
            self.past.add_lines(&taken[line_start(&taken, start)..line_end(&taken, end)]);
        }
        self.past.add_images(&taken);
        let spans =
            self.candidates.iter_mut().flat_map(|it| [&mut it.whole.start, &mut it.whole.end, &mut it.mark]);
        let witnesses = self.witnesses.iter_mut().flat_map(|it| [&mut it.start, &mut it.end]);
        let own = [&mut self.sent, &mut self.last_break, &mut self.resume, &mut self.due];
        spans.chain(witnesses).chain(own).for_each(|offset| *offset = offset.saturating_sub(end));
        Some(taken)
    }

    /// Ends the reply. Returns the rest of the output, and the verdict on all that was not taken out.
    pub fn finish(mut self, judge: impl FnOnce(&str) -> Verdict) -> (String, Verdict) {
        // The last line may hold a distant match that no survey has seen.
        let may_be_pinned = || {
            let survey = Survey::of(&format!("{}\n\n", &self.text[self.resume..]), &self.sets);
            survey.is_none_or(|it| !it.definitions.is_empty() || it.candidates.iter().any(is_distant))
        };
        let past = self.past.text();
        if !past.is_empty() && (self.is_pinned || may_be_pinned()) {
            self.text.insert_str(0, &past);
            self.sent += past.len();
        }
        let verdict = judge(&self.text);
        let rest = match &verdict.text {
            Some(text) if self.sent == 0 && verdict.action < Action::Ask => Some(text.clone()),
            _ => self.redacted(&verdict, 0, self.text.len()),
        };
        (rest.unwrap_or_default(), verdict)
    }

    /// `None` if only the whole text can be judged from here on.
    fn step(&mut self, judge: impl Fn(&str) -> Verdict) -> Option<String> {
        let (window, survey) = (self.resume, Survey::of(&self.text[self.resume..], &self.sets)?);
        let moved = |span: Range<usize>| window + span.start..window + span.end;
        let definitions =
            survey.definitions.iter().filter(|(_, image)| judge(image).action >= Action::Redact);
        let definitions =
            definitions.map(|&(at, _)| Candidate { role: Role::Distant, whole: at..at, mark: at });
        for Candidate { role, whole, mark } in survey.candidates.into_iter().chain(definitions) {
            self.is_pinned |= role == Role::Distant;
            // A match that can only be decided at the end leaves no break after its start.
            let whole = if role == Role::Distant { window + whole.start..usize::MAX } else { moved(whole) };
            add_candidate(&mut self.candidates, Candidate { role, whole, mark: window + mark });
        }
        self.witnesses.extend(survey.witnesses.into_iter().map(moved));
        self.resume = window + survey.resume;

        let mut output = String::new();
        if let Some(end) = self.next_break(window) {
            if self.candidates.extract_if(.., |it| it.whole.start < end).count() > 0 {
                let start = self.last_break.saturating_sub(1);
                output = self.redacted(&judge(&self.text[start..]), start, end)?;
                self.sent = self.sent.max(end);
            }
            self.last_break = end;
        }
        let held = self.candidates.iter().map(|it| it.mark).fold(window + survey.unsettled, usize::min);
        output.push_str(self.text.get(self.sent..held).unwrap_or_default());
        self.sent = self.sent.max(held);
        Some(output)
    }

    /// The latest break, if the survey that began at `window` has passed a line's end.
    fn next_break(&mut self, window: usize) -> Option<usize> {
        let mut end = window + self.text[window..self.resume].rfind('\n')? + 1;
        self.candidates.sort_by_key(|candidate| candidate.whole.start);
        // Redactions that touch share a marker, so a match that ends at a break crosses it too.
        for Candidate { whole, .. } in self.candidates.iter().rev() {
            if whole.start < end && end <= whole.end {
                end = line_start(&self.text, whole.start);
            }
        }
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

fn is_distant(candidate: &Candidate) -> bool {
    candidate.role == Role::Distant
}

fn line_start(text: &str, at: usize) -> usize {
    memchr::memrchr(b'\n', &text.as_bytes()[..at]).map_or(0, |newline| newline + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    let rest = text.as_bytes().get(at..).unwrap_or_default();
    memchr::memchr(b'\n', rest).map_or(text.len(), |newline| at + newline)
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
        outputs.push(stream.finish(judge).0);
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
