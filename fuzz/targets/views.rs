//! The normaliser, the decoders, and the map from each view back to the original bytes.

#![no_main]

use ravelin_engine::{Action, Event, Origin};
use ravelin_fuzz::{GUARD, check_spans};

libfuzzer_sys::fuzz_target!(|text: &str| {
    check_spans(&GUARD.preview(&Event::inbound(Origin::Web, text)), "text", text);

    // Whatever comes before a word must not move its span.
    let message = format!("{text} \n osprey .");
    let verdict = GUARD.preview(&Event::outbound(&message));
    check_spans(&verdict, "text", &message);
    if !verdict.findings.iter().any(|finding| finding.rule.starts_with("limit.")) {
        let word = [text.len() + 3, text.len() + 9];
        assert!(verdict.findings.iter().any(|finding| finding.span == Some(word)), "{verdict:?}");
        assert!(verdict.action >= Action::Redact && !verdict.text.unwrap_or_default().ends_with("osprey ."));
    }
});
