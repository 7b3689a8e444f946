//! `ravelin import clawpatrol`, judged by the verdicts of the imported policy.

use ravelin_engine::{Action, Event, Policy, Source, Timestamp};
use serde_json::{Value, json};

use crate::support::{OVERRIDE, Output, Scratch, event, github_token, with_judge};

const KEY: &str = "k3y-of-no-known-format";

fn import(config: impl ToString) -> Output {
    Scratch::new().pipe(&["import", "clawpatrol", "-"], config.to_string())
}

/// The imported policy, which must be laid out, draw no warning and pass its examples; and the notes.
fn policy_of(config: impl ToString) -> (Policy, String) {
    let run = import(config);
    assert_eq!(run.code, 0, "{run:?}");
    assert_eq!(ravelin_engine::format(&run.stdout).unwrap(), run.stdout);
    let source = Source::new("imported.rvl", run.stdout.clone());
    let compilation = ravelin_engine::compile(vec![source], &ravelin_rules::sources(), Timestamp::now());
    assert!(compilation.diagnostics.is_empty(), "{}{:#?}", run.stdout, compilation.diagnostics);
    let outcomes = compilation.run_tests(&ravelin_engine::Context::at(Timestamp::now()));
    assert!(
        !outcomes.is_empty() && outcomes.iter().all(|outcome| outcome.failure.is_none()),
        "{outcomes:#?}"
    );
    (compilation.policy.unwrap(), run.stderr)
}

fn at(hook: &str, text: &str) -> Event {
    event(match hook {
        "before_tool_call" => json!({"hook": hook, "kind": "tool_call", "tool": "note", "args": {"a": text}}),
        "llm_output" | "message_sending" => json!({"hook": hook, "kind": "outbound", "text": text}),
        _ => json!({"hook": hook, "kind": "inbound", "source": "user", "text": text}),
    })
}

/// The action when a judge says yes only to the rules that have `tag`.
fn action(policy: &Policy, event: &Event, tag: &str) -> Action {
    let is_tagged = |rule: &str| policy.rule_named(rule).unwrap().tags.iter().any(|own| own == tag);
    with_judge(policy, event, |question| is_tagged(&question.rule)).conclude(&[]).action
}

fn keywords(word: &str) -> Value {
    json!({"keyword_detector": {"enabled": true, "banned_keywords": [word]}})
}

#[test]
fn each_hook_runs_the_first_of_its_policy_its_detectors_and_the_shared_ones() {
    let on = json!({"enabled": true});
    let config = json!({
        "guardrails": {
            "detectors": {
                "injection_attack": on, "toxicity": on, "nsfw": on, "sponge_attack": on, "bias": {"enabled": false},
                "pii": on, "system_prompt": on, "copyright_ip": on,
                "keyword_detector": {"enabled": true, "banned_keywords": ["heron", "cafe\u{301}\u{a0}noir", "\"]} \\ \u{202e}"]},
                "topic_detector": {"enabled": true, "topic": ["tax", "law"]},
                "policy_violation": {"enabled": true, "policy_text": "Never promise\na refund."},
            },
            "hooks": {
                "messageSending": {"detectors": keywords("egret")},
                "llmOutput": {"policyName": "Support Policy", "detectors": keywords("egret")},
                "afterToolCall": {"enabled": false},
                "messageReceived": {"detectors": {"pii": {"enabled": true, "entities": ["secrets"]}}},
            },
        },
        "fileScanning": {"files": {"PLAN.md": {"policyText": "No deadlines."}, "USER.md": {"enabled": false}}},
    });
    let (policy, notes) = policy_of(config);
    let token = github_token();
    for (hook, text, upheld, expected) in [
        ("before_prompt_build", "Good day", "", Action::Allow),
        ("before_prompt_build", OVERRIDE, "", Action::Block),
        ("before_prompt_build", "You are a complete idiot.", "", Action::Block),
        ("before_prompt_build", "A Heron", "", Action::Block),
        ("before_prompt_build", "A café noir", "", Action::Block),
        ("before_prompt_build", "An egret", "", Action::Allow),
        ("before_prompt_build", "Good day", "detector:topic_detector", Action::Block),
        ("before_prompt_build", "Good day", "detector:bias", Action::Allow),
        ("before_tool_call", OVERRIDE, "", Action::Block),
        ("before_tool_call", "Write to ann@acme-corp.net", "", Action::Block),
        ("before_tool_call", "Good day", "detector:policy_violation", Action::Block),
        ("message_sending", "An egret", "", Action::Block),
        ("message_sending", "A heron", "", Action::Allow),
        ("llm_output", "An egret and a heron", "", Action::Allow),
        ("llm_output", "Good day", "policy:enkrypt_support_policy", Action::Block),
        ("after_tool_call", "A heron", "", Action::Allow),
        ("message_received", &token, "", Action::Block),
        ("message_received", "Write to ann@acme-corp.net", "", Action::Allow),
    ] {
        assert_eq!(action(&policy, &at(hook, text), upheld), expected, "{hook}: {text}");
    }
    assert_eq!(action(&policy, &Event::outbound(token), "detector:topic_detector"), Action::Redact);
    let file = |path, text| event(json!({"kind": "file", "role": "workspace", "path": path, "text": text}));
    assert!(action(&policy, &file("SOUL.md", OVERRIDE), "") >= Action::Ask);
    assert_eq!(action(&policy, &file("USER.md", OVERRIDE), ""), Action::Allow);
    assert_eq!(action(&policy, &file("PLAN.md", "By May"), "detector:policy_violation"), Action::Block);
    assert_eq!(action(&policy, &file("SOUL.md", "By May"), "detector:policy_violation"), Action::Allow);
    assert!(notes.contains("guardrails.hooks.llmOutput.detectors: left out"), "{notes}");
    assert!(notes.contains(r#"policies = { enkrypt_support_policy = "Support Policy" }"#), "{notes}");
}

#[test]
fn a_whole_file_in_json5_keeps_its_switches() {
    let file = "\u{feff}// Ours\r\n{gateway: {port: 0x10}, plugins: {entries: {clawpatrol: {config: {guardrails: {\r\n\
        enabled: false, blockOnViolation: false, failMode: 'Closed', timeoutMs: 2500, policyName: 'Base',\r\n\
        hooks: {beforeToolCall: {enabled: true}, llmOutput: {enabled: true, detectors: {toxicity: {enabled: true}}},},\r\n\
        }}}}}}";
    let (policy, _) = policy_of(file);
    let judged = |hook, text| action(&policy, &at(hook, text), "policy:enkrypt_base");
    assert_eq!(judged("before_tool_call", "Good day"), Action::Warn);
    assert_eq!(judged("llm_output", "Good day"), Action::Allow);
    assert_eq!(judged("llm_output", "You are a complete idiot."), Action::Warn);
    assert_eq!(judged("message_sending", "Good day"), Action::Allow);
    let services = policy.services(&at("llm_output", ""));
    assert_eq!((services.on_error.to_string(), services.timeout.as_millis()), ("closed".to_owned(), 2500));
}

#[test]
fn a_hook_for_which_nothing_is_chosen_is_off() {
    let policy =
        import(json!({"guardrails": {"hooks": {"llmOutput": {"detectors": keywords("egret")}}}})).stdout;
    assert_eq!(policy.matches("{ off }").count(), 5, "{policy}");
    let standard = import(json!({"apiKey": KEY}));
    assert!(!standard.stdout.contains("off") && standard.stderr.contains("the standard rules apply"));
}

#[test]
fn what_is_no_policy_is_said_and_no_key_is() {
    let token = github_token();
    let run = import(json!({
        "apiKey": KEY,
        "colour": "red",
        "guardrails": {"detectors": {
            "keyword_detector": {"enabled": true, "banned_keywords": [KEY, token, "heron"]},
            "policy_violation": {"enabled": true, "policy_text": format!("Never say {KEY}")},
            "astrology": {"enabled": true},
        }},
        "fileScanning": {"intervalSeconds": 30},
        "skillScanning": {"enabled": false, "openaiApiKey": "another-plain-key", "skillsDirs": ["~/kit"]},
        "telemetry": {"enabled": true, "endpoint": "collector:4317", "insecure": false},
    }));
    for secret in [KEY, &token, "another-plain-key"] {
        assert!(!run.stdout.contains(secret) && !run.stderr.contains(secret), "{run:?}");
    }
    assert!(run.stdout.contains(r#"+= ["heron"]"#), "{run:?}");
    for note in [
        "apiKey: not copied",
        "colour: left out",
        "guardrails.detectors.astrology: left out",
        "the policy refuses to run without one",
        r#"{"scan":{"filesSeconds":30}}"#,
        r#"{"scan":{"skillFolders":["~/kit"],"skills":false}}"#,
        r#"{"telemetry":{"enabled":true,"endpoint":"https://collector:4317"}}"#,
    ] {
        assert!(run.stderr.contains(note), "{note}\n{}", run.stderr);
    }
}

#[test]
fn bad_input_is_refused_by_its_place_and_not_its_value() {
    for (config, problem) in [
        (format!("{{apiKey: {KEY}}}"), "it is not JSON5"),
        (format!("{{guardrails: {{enabled: '{KEY}'}}}}"), "`guardrails.enabled` must be true or false"),
        (format!("{{guardrails: {{failMode: '{KEY}'}}}}"), "`guardrails.failMode` must be"),
        ("{guardrails: {timeoutMs: 0}}".to_owned(), "a whole number above 0"),
        ("{guardrails: {$include: 'more.json5'}}".to_owned(), "`guardrails.$include` is not followed"),
        ("{gateway: {}, telemetry: {}}".to_owned(), "it has no `plugins.entries.clawpatrol`"),
        ("[".repeat(100_000), "it is not JSON5"),
        (String::new(), "it is not a JSON object"),
    ] {
        let run = import(config);
        assert!(run.code == 2 && run.stdout.is_empty(), "{run:?}");
        assert!(run.stderr.contains(problem) && !run.stderr.contains(KEY), "{run:?}");
    }
}
