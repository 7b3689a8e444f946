//! The back end for Enkrypt AI's guardrails API, as `enkryptai-sdk` 1.0.47 calls it.

use serde_json::{Value, json};

use super::http::{Header, Request};
use super::{Answer, JudgeSettings, NoVerdict};

pub(super) const ENDPOINT: &str = "https://api.enkryptai.com";

pub(super) fn credential(key: &str) -> Header {
    ("apikey", key.to_owned())
}

/// The rule's tags choose a policy kept at the service, or else a detector.
pub(super) fn request(settings: &JudgeSettings, tags: &[String], words: &str, text: &str) -> Request {
    let tagged = |prefix| tags.iter().find_map(|tag| tag.strip_prefix(prefix));
    if let Some(policy) = tagged("policy:") {
        let name = settings.policies.get(policy).map_or(policy, String::as_str);
        let header = Some(("x-enkrypt-policy", name.to_owned()));
        let body = json!({"text": text});
        return Request { path: "/guardrails/policy/detect", header, body, is_detector: false };
    }
    let detector = tagged("detector:").unwrap_or("policy_violation");
    let items: Vec<_> = words.split(',').map(str::trim).filter(|item| !item.is_empty()).collect();
    let options = match detector {
        "policy_violation" => {
            // A condition says what to catch, and the service wants to be told what is forbidden.
            let policy = format!("Do not allow text that fits this description: {words}");
            json!({"enabled": true, "policy_text": policy, "need_explanation": false})
        }
        "topic_detector" => json!({"enabled": true, "topic": items}),
        "keyword_detector" => json!({"enabled": true, "banned_keywords": items}),
        "pii" => json!({"enabled": true, "entities": items}),
        "system_prompt" => json!({"enabled": true, "index": "system"}),
        _ => json!({"enabled": true}),
    };
    let body = json!({"text": text, "detectors": {detector: options}});
    Request { path: "/guardrails/detect", header: None, body, is_detector: true }
}

/// The SDK takes a missing summary for a clean one. Here the detector that was asked has to answer.
pub(super) fn verdict(request: &Request, reply: &Value) -> Answer {
    let has_failed = ![Value::Null, json!(false), json!("")].contains(&reply["error"]);
    let summary = reply["summary"].as_object().filter(|_| !has_failed).ok_or(NoVerdict::Malformed)?;
    let answer = match request.body["detectors"].as_object().and_then(|asked| asked.keys().next()) {
        Some(detector) => summary.get(summary_key(detector)).and_then(is_raised),
        None => summary.values().filter_map(is_raised).max(),
    };
    answer.ok_or(NoVerdict::Malformed)
}

fn summary_key(detector: &str) -> &str {
    match detector {
        "keyword_detector" => "keyword_detected",
        "topic_detector" => "on_topic",
        "system_prompt" => "system_prompt_similarity",
        "copyright_ip" => "copyright_ip_similarity",
        same => same,
    }
}

fn is_raised(value: &Value) -> Option<bool> {
    match value {
        Value::Array(kinds) => Some(!kinds.is_empty()),
        Value::Bool(is_raised) => Some(*is_raised),
        other => other.as_f64().map(|score| score > 0.0),
    }
}
