//! The requests of LiteLLM's guardrail API.

#![no_main]

use serde_json::Value;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let Some(answer) = ravelin_hosts::serve::answer_litellm(body, &ravelin_fuzz::GUARD) else { return };
    let answer: Value = serde_json::from_slice(&answer).expect("the answer is JSON");
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let texts = request["texts"].as_array().map_or(&[][..], Vec::as_slice);
    if request["input_type"] == "response" && texts.iter().any(|text| text == "heron") {
        assert_eq!(answer["action"], "BLOCKED");
    }
    assert!(
        answer["texts"].as_array().is_none_or(|changed| texts.is_empty() || changed.len() == texts.len())
    );
});
