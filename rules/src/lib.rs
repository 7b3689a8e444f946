//! Ravelin's standard packs: the `.rvl` files in `packs/`, and the policy compiled from them at build time.

use ravelin_engine::limits::Refusal;
use ravelin_engine::{Policy, Source};

/// The digest of [`policy`].
pub const DIGEST: &str = env!("RAVELIN_STANDARD_DIGEST");

/// Text for a system prompt that tells a model whose orders to follow.
pub const HARDENING_PROMPT: &str = include_str!("../prompt.txt");

/// The standard packs, ready to judge. Opening them parses no rule file and builds no automaton.
pub fn policy() -> Result<Policy, Refusal> {
    static IMAGE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/standard.policy"));
    Policy::from_image(IMAGE)
}

/// The files that `import std` loads.
pub fn sources() -> Vec<Source> {
    include!(concat!(env!("OUT_DIR"), "/sources.rs"))
        .into_iter()
        .map(|(name, text)| Source::new(name, text))
        .collect()
}
