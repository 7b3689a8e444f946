//! Server-sent events. A proxy hands most of them on as they came, so each keeps its own text.

use std::borrow::Cow;
use std::convert::Infallible;

use axum::body::Body;
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use tokio::sync::mpsc;

pub(crate) const MEDIA_TYPE: &str = "text/event-stream";

pub(crate) fn is_stream(headers: &HeaderMap) -> bool {
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.as_bytes().get(..MEDIA_TYPE.len()));
    media_type.is_some_and(|it| it.eq_ignore_ascii_case(MEDIA_TYPE.as_bytes()))
}

/// A body of all that is sent. It has room for one piece, so its source is read only as fast as its client reads.
pub(crate) fn channel() -> (mpsc::Sender<String>, Body) {
    let (sender, mut pieces) = mpsc::channel(1);
    let next =
        move |cx: &mut std::task::Context| pieces.poll_recv(cx).map(|piece| piece.map(Ok::<_, Infallible>));
    (sender, Body::from_stream(futures_util::stream::poll_fn(next)))
}

/// One event or comment: its lines, each ended by a line feed, and then an empty one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Frame(String);

impl Frame {
    pub(crate) fn new(name: Option<&str>, data: &str) -> Self {
        Self(name.map(|name| format!("event: {name}\n")).unwrap_or_default()).with_data(data)
    }

    /// The same event with other data.
    pub(crate) fn with_data(&self, data: &str) -> Self {
        let others = self.0.lines().filter(|line| !line.is_empty() && value(line, "data").is_none());
        let data = data.lines().flat_map(|line| ["data: ", line, "\n"]);
        Self(others.flat_map(|line| [line, "\n"]).chain(data).chain(["\n"]).collect())
    }

    /// `None` for a comment, or another frame whose data is missing or blank.
    pub(crate) fn data(&self) -> Option<Cow<'_, str>> {
        let lines = self.0.lines().filter_map(|line| value(line, "data")).map(Cow::from);
        lines
            .reduce(|all, line| (all.into_owned() + "\n" + &line).into())
            .filter(|data| !data.trim().is_empty())
    }

    /// The last value of a field such as `event` or `id`.
    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().rev().find_map(|line| value(line, name))
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Frame> for String {
    fn from(frame: Frame) -> Self {
        frame.0
    }
}

fn value<'l>(line: &'l str, field: &str) -> Option<&'l str> {
    let (name, value) = line.split_once(':').unwrap_or((line, ""));
    (name == field).then(|| value.strip_prefix(' ').unwrap_or(value))
}

/// A frame is past the size limit.
#[derive(Debug, PartialEq)]
pub(crate) struct TooLarge;

/// Cuts a body into frames, wherever its pieces end.
pub(crate) struct Splitter {
    open: Vec<u8>,
    /// The last byte was a carriage return, so a line feed after it ends no further line.
    is_after_return: bool,
    limit: usize,
}

impl Splitter {
    pub(crate) fn new(limit: usize) -> Self {
        Self { open: Vec::new(), is_after_return: false, limit }
    }

    /// The frames that `piece` completes.
    pub(crate) fn push(&mut self, piece: &[u8]) -> Result<Vec<Frame>, TooLarge> {
        let mut frames = Vec::new();
        for line in piece.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            if std::mem::replace(&mut self.is_after_return, line.ends_with(b"\r")) && line == b"\n" {
                continue;
            }
            if self.open.len() + line.len() > self.limit {
                return Err(TooLarge);
            }
            match line {
                [b'\r' | b'\n'] if self.open.last().is_none_or(|&last| last == b'\n') => {
                    frames.extend(self.finish());
                }
                [text @ .., b'\r'] => self.open.extend(text.iter().chain(b"\n")),
                _ => self.open.extend_from_slice(line),
            }
        }
        Ok(frames)
    }

    /// The frame under way. Some servers end the last one with the body, and some clients accept that.
    pub(crate) fn finish(&mut self) -> Option<Frame> {
        let open = std::mem::take(&mut self.open);
        let text = String::from_utf8_lossy(&open);
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\n');
        (!text.is_empty()).then(|| Frame(format!("{text}\n\n")))
    }
}

#[cfg(test)]
mod tests {
    use super::{Frame, Splitter, TooLarge};

    #[test]
    fn frames_are_the_same_whatever_ends_the_lines_and_wherever_the_body_is_cut() {
        for ending in ["\n", "\r\n", "\r"] {
            let body = "\u{feff}event: a\ndata: é\ndata:2\n\n\n: alive\n\ndata: last".replace('\n', ending);
            for size in 1..=body.len() {
                let mut splitter = Splitter::new(64);
                let pieces = body.as_bytes().chunks(size);
                let mut frames = Vec::from_iter(pieces.flat_map(|piece| splitter.push(piece).unwrap()));
                frames.extend(splitter.finish());
                let data = Vec::from_iter(frames.iter().map(Frame::data));
                assert_eq!(data, [Some("é\n2".into()), None, Some("last".into())]);
                assert_eq!(frames[0].field("event"), Some("a"));
                assert_eq!(frames[0].with_data("x").as_str(), "event: a\ndata: x\n\n");
            }
        }
    }

    #[test]
    fn a_frame_past_the_limit_is_refused() {
        assert_eq!(Splitter::new(8).push(b"data: 12345"), Err(TooLarge));
    }
}
