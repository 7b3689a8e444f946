//! A tool's result as JSON, and the edits that go back into it.

#![no_main]

use ravelin_engine::{Action, Event, Json};
use ravelin_fuzz::GUARD;

libfuzzer_sys::fuzz_target!(|json: &str| {
    let Ok(result) = Json::parse(json) else { return };
    let has_secret = result.text().contains(" osprey ");
    let verdict = GUARD.preview(&Event::result_of(&Event::command("ls"), result));
    assert!(verdict.findings.iter().all(|finding| finding.rule != "limit.damaged_policy"));
    if has_secret && verdict.action < Action::Block {
        assert!(!verdict.result.expect("it was edited").text().contains(" osprey "));
    }
});
