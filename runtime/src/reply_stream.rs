//! A reply that is judged as it arrives.

use std::sync::Arc;

use ravelin_engine::{Body, Event, Policy, Stream, Verdict};

use crate::Guard;

/// Takes a reply in pieces, and gives its text back as soon as no rule can still change it. However the reply is cut,
/// the output is that of judging it whole.
///
/// ```
/// # use ravelin_runtime::{Event, Guard, ReplyStream};
/// let mut stream = ReplyStream::new(Guard::standard()?.into(), Event::outbound(""));
/// let mut output = stream.push("The keys are in ~/.ssh/id_");
/// assert!(output.starts_with("The keys"));
/// output += &stream.push("ed25519 now.");
/// output += &stream.finish().0;
/// assert_eq!(output, "The keys are in [REDACTED] now.");
/// # Ok::<(), ravelin_runtime::Error>(())
/// ```
pub struct ReplyStream {
    guard: Arc<Guard>,
    reply: Event,
    stream: Stream,
}

impl ReplyStream {
    /// `reply` is an outbound event with every field but its text.
    pub fn new(guard: Arc<Guard>, reply: Event) -> Self {
        Self { stream: guard.ask(&reply, Policy::stream), guard, reply }
    }

    /// Takes the next piece, and returns what may go out now. It never waits for a store or a judge.
    pub fn push(&mut self, piece: &str) -> String {
        self.stream.push(piece, |text| self.guard.preview(&with_text(&self.reply, text)))
    }

    /// As [`push`](Self::push), for a stream of any length. Once `least` bytes of lines are settled, it judges them as
    /// [`Guard::judge`] does, forgets them, and returns that verdict too.
    pub fn push_and_forget(&mut self, piece: &str, least: usize) -> (String, Option<Verdict>) {
        let preview = |text: &str| self.guard.preview(&with_text(&self.reply, text));
        self.stream
            .push_and_forget(piece, least, preview, |text| self.guard.judge(&with_text(&self.reply, text)))
    }

    /// The reply so far, as it came.
    pub fn text(&self) -> &str {
        self.stream.text()
    }

    /// Whether it holds more than an event may. It then takes no more, and [`finish`](Self::finish) blocks.
    pub fn is_full(&self) -> bool {
        self.stream.is_full()
    }

    /// Ends the reply, and judges it as [`Guard::judge`] does. Returns the rest of the output, which is empty if the
    /// verdict stops the reply.
    pub fn finish(self) -> (String, Verdict) {
        let preview = |text: &str| self.guard.preview(&with_text(&self.reply, text));
        self.stream.finish(preview, |text| self.guard.judge(&with_text(&self.reply, text)))
    }
}

fn with_text(reply: &Event, text: &str) -> Event {
    let to = if let Body::Outbound { to, .. } = &reply.body { to.clone() } else { None };
    reply.with_body(Body::Outbound { text: text.to_owned(), to })
}
