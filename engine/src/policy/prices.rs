//! What a model call costs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::glob_matches;
use crate::limits::Refusal;
use crate::units::LARGEST_AMOUNT;
use crate::{Body, Event, Policy};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Price {
    /// In lower case.
    pub glob: String,
    /// Billionths of a dollar for a million tokens of input, of output and from the cache.
    pub rates: [u64; 3],
}

impl Price {
    /// Whether it names a model, and is not just the price of any other.
    pub(crate) fn is_specific(&self) -> bool {
        self.glob.contains(|c| c != '*')
    }
}

impl Policy {
    /// The first price that fits, as they are in order of precedence.
    pub(crate) fn price(&self, model: &str) -> Option<&Price> {
        let model = model.trim().to_lowercase();
        self.program.prices.get(&self.archive).ok()?.iter().find(|price| glob_matches(&price.glob, &model))
    }

    /// What a model call adds to a limit, by the field that the limit sums.
    pub fn measures(&self, event: &Event) -> Result<BTreeMap<&'static str, u64>, Refusal> {
        event.measure()?;
        let [input, output, cached] = event.tokens();
        let cost = self.cost(event).unwrap_or(0);
        let tokens = input + output + cached;
        Ok([
            ("cost", cost),
            ("tokens", tokens),
            ("input_tokens", input),
            ("output_tokens", output),
            ("cached_tokens", cached),
        ]
        .into())
    }

    /// What a model call costs in billionths of a dollar, rounded up. A model with no price is never free: it costs
    /// more than any limit allows.
    pub fn cost(&self, event: &Event) -> Option<u64> {
        let Body::ModelCall { model, .. } = &event.body else { return None };
        let tokens = event.tokens().map(|tokens| u128::from(tokens.min(LARGEST_AMOUNT)));
        let cost = |price: &Price| {
            price
                .rates
                .iter()
                .zip(tokens)
                .map(|(&rate, tokens)| u128::from(rate) * tokens)
                .sum::<u128>()
                .div_ceil(1_000_000)
        };
        let own = self.price(model).and_then(|price| u64::try_from(cost(price)).ok()).unwrap_or(u64::MAX);
        // A local price must not win back what the organisation's limits have counted.
        Some(own.min(LARGEST_AMOUNT)).max(self.above().and_then(|organisation| organisation.cost(event)))
    }
}
