//! Keeps secrets out of what Ravelin itself shows.

use std::ops::Range;
use std::sync::LazyLock;

use ravelin_engine::limits::Refusal;
use ravelin_engine::{Effect, Finding, Policy};

static STANDARD: LazyLock<Result<Policy, Refusal>> = LazyLock::new(ravelin_rules::policy);

pub(crate) fn standard_policy() -> Result<&'static Policy, Refusal> {
    STANDARD.as_ref().map_err(|&refusal| refusal)
}

/// Finds secrets with the built-in `secrets` pack, whatever the policy, and with a policy's own rules tagged `secret`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mask<'p>(Option<&'p Policy>);

impl<'p> Mask<'p> {
    /// A mask that also knows the secrets of `policy`.
    pub fn new(policy: Option<&'p Policy>) -> Self {
        Self(
            policy
                .filter(|policy| policy.organisation().is_some() || policy.digest() != ravelin_rules::DIGEST),
        )
    }

    /// The stretches of `text` that must not be shown: all of it, if it cannot be scanned.
    pub fn spans(self, text: &str) -> Vec<Range<usize>> {
        self.search(text).unwrap_or_else(|_| std::iter::once(0..text.len()).collect())
    }

    pub(crate) fn search(self, text: &str) -> Result<Vec<Range<usize>>, Refusal> {
        let own = self.0.map_or(Ok(Vec::new()), |own| own.secrets(text))?;
        Ok([standard_policy()?.secrets(text)?, own].concat())
    }

    /// Whether the finding's rule redacts as written, whatever a profile made of it.
    pub(crate) fn hides(self, finding: &Finding) -> bool {
        let rule = self.0.or(standard_policy().ok()).and_then(|policy| policy.rule_named(&finding.rule));
        finding.action == Effect::Redact || rule.is_some_and(|rule| rule.action == Effect::Redact)
    }

    /// At most `bytes` of `text`. It is masked before it is cut, as half a secret would not be seen.
    pub(crate) fn shortened(self, text: &str, bytes: usize) -> String {
        let mut text = self.apply(text);
        text.truncate(text.floor_char_boundary(bytes));
        text
    }

    /// `text` with each secret replaced by `[REDACTED]`.
    pub fn apply(self, text: &str) -> String {
        ravelin_engine::redact(text, self.spans(text))
    }
}
