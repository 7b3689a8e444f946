//! The payloads of the coding agent that `FUZZ_HOST` names.

#![no_main]

use std::sync::LazyLock;
use std::time::Duration;

use ravelin_hosts::hook::Hook;

static HOST: LazyLock<String> = LazyLock::new(|| std::env::var("FUZZ_HOST").expect("set FUZZ_HOST"));

libfuzzer_sys::fuzz_target!(|payload: &[u8]| {
    let host = HOST.parse().expect("a known host");
    let hook = Hook { host, event: None, deadline: Duration::from_secs(10), is_paired: false };
    let is_stopped = hook.stops(payload.to_vec(), &ravelin_fuzz::GUARD);
    let text = String::from_utf8_lossy(payload);
    let json =
        serde_json::from_str::<&serde_json::value::RawValue>(text.trim_start_matches('\u{feff}').trim());
    assert!(is_stopped || json.is_ok(), "a payload that is not JSON was let through");
});
