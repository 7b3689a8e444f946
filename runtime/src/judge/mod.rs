//! Puts the engine's open questions about an event to a model or a service.

mod cache;
mod chat;
mod enkrypt;
mod http;
mod settings;
mod text;

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use ravelin_engine::{Event, Question};

use self::cache::Cache;
use self::http::{Client, Request};
use self::settings::Backend;
pub(crate) use self::settings::JudgeSettings;
use crate::{Guard, Telemetry};

/// How many of one event's requests are under way together.
const AT_ONCE: usize = 8;

/// Whether the text fits the question's words.
pub(crate) type Answer = Result<bool, NoVerdict>;

/// Why a judge gave no answer. It holds nothing that the judge wrote, as that could be an attacker's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum NoVerdict {
    #[error("the text does not fit in {most} parts of `judge.max_bytes`, which is {0}", most = text::MOST_PARTS)]
    TooLong(usize),
    #[error("the text could not be searched for secrets, so it was not sent")]
    Unmasked,
    #[error("the rule's tag names a policy that cannot be sent in a header")]
    BadTag,
    #[error("it could not be reached")]
    Unreachable,
    #[error("no secure connection could be made; check its certificate")]
    Insecure,
    #[error("it did not answer within the `timeout`")]
    Late,
    #[error("it answered with HTTP status {0}")]
    Status(u16),
    #[error("its reply is longer than {} bytes", http::REPLY_BYTES)]
    LongReply,
    #[error("it refused, or was cut short")]
    Unfinished,
    #[error("its reply holds no verdict")]
    Malformed,
}

impl NoVerdict {
    /// Whether the text itself kept the judge from being asked. Its author could arrange that, so it counts as a yes.
    pub(crate) fn is_caused_by_text(self) -> bool {
        matches!(self, Self::TooLong(_) | Self::Unmasked)
    }
}

/// A yes for any part of a text is a yes. A no needs an answer for every part.
fn of_whole(parts: &[Answer]) -> Answer {
    if parts.contains(&Ok(true)) {
        Ok(true)
    } else {
        parts.iter().copied().find(Result::is_err).unwrap_or(Ok(false))
    }
}

#[derive(Debug)]
pub(crate) struct Judge {
    settings: JudgeSettings,
    client: Client,
}

impl Judge {
    /// Reads the key from the environment, and connects to nothing yet.
    pub(crate) fn new(settings: &JudgeSettings) -> Result<Self, &'static str> {
        let key = settings.key()?;
        let (endpoint, credential) = match settings.backend {
            Backend::Chat if settings.model.trim().is_empty() => return Err("`judge.model` is missing"),
            Backend::Chat => (settings.endpoint.as_deref(), key.as_deref().map(chat::credential)),
            Backend::Enkrypt => (
                settings.endpoint.as_deref().or(Some(enkrypt::ENDPOINT)),
                key.as_deref().map(enkrypt::credential),
            ),
        };
        let client = Client::new(endpoint.ok_or("`judge.endpoint` is missing")?, credential)?;
        Ok(Self { settings: settings.clone(), client })
    }

    /// One answer for each question, all within `timeout`.
    pub(crate) fn answer(
        &self,
        guard: &Guard,
        event: &Event,
        questions: &[Question],
        timeout: Duration,
    ) -> Vec<Answer> {
        let parts = match text::parts(event, guard.mask(), self.settings.max_bytes) {
            Ok(parts) if parts.iter().all(|part| part.trim().is_empty()) => {
                return vec![Ok(false); questions.len()];
            }
            Ok(parts) => parts,
            Err(why) => return vec![Err(why); questions.len()],
        };
        // Rules that ask the same thing share one request.
        let (mut requests, mut hashes) = (BTreeMap::new(), Vec::new());
        for (question, part) in questions.iter().flat_map(|it| parts.iter().map(move |part| (it, part))) {
            let request = self.request(guard, question, part);
            let hash = cache::hash(&self.client.url(request.path), &request);
            requests.insert(hash.clone(), request);
            hashes.push(hash);
        }
        let mut cache = Cache::new(guard.state().store(), self.settings.cache_seconds);
        let known: BTreeMap<_, _> = hashes.iter().flat_map(|hash| Some((hash, cache.read(hash)?))).collect();
        requests.retain(|hash, _| !known.contains_key(hash));
        let answers = self.call_all(&Vec::from_iter(requests.values()), timeout, guard.telemetry());
        let fresh: BTreeMap<_, _> = requests.keys().zip(answers).collect();
        cache.write(fresh.iter().flat_map(|(hash, answer)| Some((hash.as_str(), answer.ok()?))));
        let answer = |hash| known.get(hash).copied().map(Ok).or_else(|| fresh.get(hash).copied());
        let answers =
            Vec::from_iter(hashes.iter().map(|hash| answer(hash).unwrap_or(Err(NoVerdict::Unreachable))));
        answers.chunks(parts.len()).map(of_whole).collect()
    }

    fn request(&self, guard: &Guard, question: &Question, text: &str) -> Request {
        let words = guard.mask().apply(&question.policy);
        match self.settings.backend {
            Backend::Chat => chat::request(&self.settings, &words, text),
            Backend::Enkrypt => {
                let tags = guard.policy().rule_named(&question.rule).map_or(&[][..], |rule| &rule.tags);
                enkrypt::request(&self.settings, tags, &words, text)
            }
        }
    }

    fn call_all(&self, requests: &[&Request], timeout: Duration, telemetry: &Telemetry) -> Vec<Answer> {
        let (start, parent) = (Instant::now(), telemetry.parent());
        let call = |request: &Request| {
            let (_inside, time_left) = (parent.enter(), timeout.saturating_sub(start.elapsed()));
            telemetry.judge_call(&self.client.endpoint, request.is_detector, || self.call(request, time_left))
        };
        let together = |requests: &[&Request]| {
            thread::scope(|scope| {
                let spawn = |&request| thread::Builder::new().spawn_scoped(scope, move || call(request));
                let calls: Vec<_> = requests.iter().map(spawn).collect();
                let ends = calls.into_iter().map(|call| call.ok()?.join().ok());
                Vec::from_iter(ends.map(|end| end.unwrap_or(Err(NoVerdict::Unreachable))))
            })
        };
        requests.chunks(AT_ONCE).flat_map(together).collect()
    }

    /// One exchange with the judge.
    fn call(&self, request: &Request, time_left: Duration) -> Answer {
        let reply = self.client.post(request, time_left)?;
        match self.settings.backend {
            Backend::Chat => chat::verdict(&reply),
            Backend::Enkrypt => enkrypt::verdict(request, &reply),
        }
    }
}
