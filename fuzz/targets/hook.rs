//! The payloads of the coding agent that `FUZZ_HOST` names.

#![no_main]

use std::sync::LazyLock;

static HOST: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_HOST").expect("set FUZZ_HOST"));

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let is_stopped = ravelin_cli::fuzzing::hook(&HOST, payload, &ravelin_fuzz::GUARD).expect("a known host");
    let text = String::from_utf8_lossy(payload);
    let json =
        serde_json::from_str::<&serde_json::value::RawValue>(text.trim_start_matches('\u{feff}').trim());
    assert!(is_stopped || json.is_ok(), "a payload that is not JSON was let through");
});
