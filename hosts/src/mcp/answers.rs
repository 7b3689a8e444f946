//! Reads the messages in a server's answer over HTTP, which is one JSON body or a stream of events.

use std::collections::VecDeque;

use ravelin_engine::limits::EVENT_BYTES;

use crate::http::sse::{self, Frame, Splitter};
use crate::http::upstream;

const TOO_LARGE: &str = "a message is over the size limit of 16 MiB";

pub(super) struct Answers {
    /// `None` once the body has ended.
    response: Option<reqwest::Response>,
    splitter: Splitter,
    ready: VecDeque<Frame>,
}

impl Answers {
    pub(super) fn new(response: reqwest::Response) -> Self {
        Self { response: Some(response), splitter: Splitter::new(EVENT_BYTES), ready: VecDeque::new() }
    }

    /// A JSON body counts as one event. An error says why there are no more.
    pub(super) async fn next(&mut self) -> Result<Option<Frame>, String> {
        while self.ready.is_empty()
            && let Some(response) = &mut self.response
        {
            if !sse::is_stream(response.headers()) {
                let body =
                    upstream::read(response, EVENT_BYTES).await.map_err(upstream::cause)?.ok_or(TOO_LARGE)?;
                self.ready.push_back(Frame::new(None, &String::from_utf8_lossy(&body)));
                self.response = None;
            } else if let Some(piece) = response.chunk().await.map_err(upstream::cause)? {
                self.ready.extend(self.splitter.push(&piece).or(Err(TOO_LARGE))?);
            } else {
                self.ready.extend(self.splitter.finish());
                self.response = None;
            }
        }
        Ok(self.ready.pop_front())
    }
}
