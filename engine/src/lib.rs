//! Ravelin's rule language, compiler, matcher and evaluator.
//!
//! This crate is pure: it reads no file, socket, clock or environment variable. Most programs want
//! `ravelin_runtime::Guard`, which loads a policy and supplies those.
//!
//! ```
//! use ravelin_engine::{Action, Context, Event, Source, Timestamp, compile};
//!
//! let rules = Source::new("acme.rvl", r#"
//!     pack acme "1.0.0" language 1
//!     rule codename on outbound { when text contains "heron"  block high "Names a project" }
//! "#);
//! let now = Timestamp::UNIX_EPOCH;
//! let policy = compile(vec![rules], &[], now).policy.expect("the rules are valid");
//! let verdict = policy.judge(&Event::outbound("Heron ships in May"), &Context::at(now));
//! assert_eq!(verdict.action, Action::Block);
//! ```

#![cfg_attr(
    not(feature = "review"),
    allow(dead_code, unused_imports, reason = "`review` reads parts of the rest")
)]

/// Declares an enum that is one `snake_case` word in rule files, in JSON and on the command line.
macro_rules! words {
    ($(#[$attribute:meta])* pub enum $name:ident $variants:tt) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$attribute])*
        pub enum $name $variants

        impl $name {
            /// How each value is written.
            pub const WORDS: &[&str] = <Self as strum::VariantNames>::VARIANTS;
        }
    };
}

mod archive;
mod bits;
mod call;
mod compile;
mod context;
mod diagnostic;
mod evaluate;
mod event;
mod facts;
mod json;
pub mod limits;
mod matcher;
mod passages;
mod policy;
mod quote;
#[cfg(feature = "review")]
mod review;
mod runs;
pub mod scoring;
pub mod state;
mod stream;
mod syntax;
mod units;
mod verdict;
mod views;

/// Parts of the engine on their own, to be timed and compared with other engines. This is no stable interface.
#[doc(hidden)]
pub mod bench {
    pub use crate::evaluate::rule_by_rule;
    pub use crate::matcher::bare::{regexes, scan, sift};
}

pub use jiff::Timestamp;

pub use self::compile::{
    Compilation, Document, Source, Symbol, SymbolKind, Symbols, TestOutcome, compile, compile_under,
};
pub use self::context::Context;
pub use self::diagnostic::{Code, Diagnostic, Lines, Span};
pub use self::evaluate::{Clause, Decision, Explanation, Part, Reasoning, World, redact};
pub use self::event::{Body, Deed, Event, Hook, Inbound, Kind, Origin, Role};
pub use self::facts::{Facts, Machine, Need, Question, Repository, Script};
pub use self::json::Json;
pub use self::policy::{Limit, Link, Mode, OnError, Policy, Rule, Services};
#[cfg(feature = "review")]
pub use self::review::{Change, Diff, Gap, Shift, Untested, Witness, diff};
pub use self::stream::Stream;
pub use self::syntax::format;
pub use self::verdict::{Action, Effect, Finding, PolicyLayer, Severity, Verdict};
