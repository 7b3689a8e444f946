//! What the targets share: a small policy that can give every action, and what must hold of any verdict.

use std::sync::{Arc, LazyLock};

use ravelin_engine::{Source, Timestamp, Verdict, compile};
use ravelin_runtime::Guard;

pub static GUARD: LazyLock<Arc<Guard>> = LazyLock::new(|| guard(include_str!("policy.rvl")).into());

pub fn guard(rules: &'static str) -> Guard {
    let compilation =
        compile(vec![Source::new("policy.rvl", rules)], &ravelin_rules::sources(), Timestamp::UNIX_EPOCH);
    compilation.policy.unwrap_or_else(|| panic!("{:?}", compilation.diagnostics)).into()
}

/// Every span in `field` is a stretch of `original`, and the engine never lost its way in the policy.
pub fn check_spans(verdict: &Verdict, field: &str, original: &str) {
    for finding in &verdict.findings {
        assert_ne!(finding.rule, "limit.damaged_policy");
        if let Some([start, end]) = finding.span.filter(|_| finding.field.as_deref() == Some(field)) {
            assert!(original.get(start..end).is_some(), "{finding:?}");
        }
    }
}
