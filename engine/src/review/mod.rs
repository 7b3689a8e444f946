//! What a reviewer wants to know about a policy: what a change does, and what its examples leave untested.

mod coverage;
mod diff;
mod disguises;
mod evasion;
mod prover;
mod redundancy;
mod regexes;
mod seeds;
mod stance;
mod terms;

pub use self::coverage::{Gap, Untested};
pub use self::diff::{Change, Diff, Shift, Witness, diff};
