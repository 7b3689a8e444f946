//! Limits, prices, session labels and the `spend` command.

use ravelin_engine::{Action, Event, Shift, Timestamp};
use serde_json::{Value, json};

use crate::support::{
    OVERRIDE, Output, Scratch, compile, event, github_token, guard, replaying, rules, standard,
};

fn call(caller: &str, model: &str, tokens: u64) -> Value {
    json!({"kind": "model_call", "caller": caller, "model": model, "input_tokens": tokens})
}

fn with(mut fields: Value, name: &str, value: impl Into<Value>) -> Value {
    fields[name] = value.into();
    fields
}

fn spend(scratch: &Scratch, line: &str) -> Output {
    Output::of(scratch.ravelin(&["spend", "--json"]).args(line.split(' ')))
}

#[test]
fn the_standard_limits_admit_what_they_say() {
    let tool = json!({"kind": "tool_call", "tool": "exec", "args": {"command": "ls"}});
    let wrapped =
        json!({"kind": "tool_call", "tool": "tool_call", "args": {"id": "exec", "args": {"command": "ls"}}});
    let cases = [
        (call("chat", "haiku", 1), 0, 200),
        (call("heartbeat", "haiku", 1), 0, 30),
        (call("email", "haiku", 1), 0, 40),
        (call("scanner", "haiku", 1), 0, 50),
        (call("chat", "opus", 100_000), 0, 10),
        (with(call("chat", "haiku", 1), "run", "r"), 60, 500),
        (call("chat", "haiku", 1), 60, 600),
        (with(tool.clone(), "room", "ops"), 0, 10),
        (with(wrapped, "room", "ops"), 0, 10),
        (tool, 0, 600),
    ];
    for (fields, seconds_apart, expected) in cases {
        let guard = replaying(standard());
        let at = |number: i64| {
            with(fields.clone(), "time", Timestamp::from_second(number * seconds_apart).unwrap().to_string())
        };
        let admitted =
            (0..600).filter(|&number| guard.judge(&event(at(number))).action < Action::Block).count();
        assert_eq!(admitted, expected, "{fields}");
    }
}

#[test]
fn a_block_says_when_the_call_will_fit() {
    let guard = replaying(guard("limit l on model_call { sum tokens per caller over 1m block above 10 }"));
    let at = |caller, second, tokens| {
        guard.judge(&event(with(
            call(caller, "haiku", tokens),
            "time",
            Timestamp::from_second(second).unwrap().to_string(),
        )))
    };
    assert_eq!(
        [at("a", 0, 4), at("a", 20, 4), at("b", 20, 10)].map(|verdict| verdict.action),
        [Action::Allow; 3]
    );
    let blocked = at("a", 30, 7);
    assert_eq!(
        blocked.reason.unwrap(),
        "Limit t.l: tokens 15 in 1m for this caller is above 10; retry in 50s"
    );
    assert_eq!(blocked.findings[0].retry_after, Some(50));
    assert_eq!([at("a", 79, 7).action, at("a", 80, 7).action], [Action::Block, Action::Allow]);
}

#[test]
fn a_users_price_wins_and_then_the_most_specific() {
    let guard =
        guard("price \"op*\" input $1 output $2\nprice \"opt-*\" input $0.001 output $4 cached $0.0005");
    let cost = |fields| guard.policy().cost(&event(fields)).unwrap();
    assert_eq!(
        ["opus", "OPT-1", "sonnet", "unheard-of"].map(|model| cost(call("c", model, 1000))),
        [1_000_000, 1000, 3_000_000, 15_000_000]
    );
    assert_eq!(cost(with(with(call("c", "opt-1", 0), "output_tokens", 1), "cached_tokens", 1)), 4001);
    assert_eq!(rules(&standard().judge(&event(call("c", "unheard-of", 1)))), ["spend.unknown_model"]);
}

#[test]
fn absurd_token_counts_are_refused() {
    let scratch = Scratch::new();
    for tokens in ["-1", "1.5", "1000000001", "18446744073709551615", "99999999999999999999999"] {
        assert_eq!(spend(&scratch, &format!("record --caller c --model haiku --tokens {tokens}")).code, 2);
        let line = format!(
            r#"{{"kind": "model_call", "caller": "c", "model": "haiku", "input_tokens": 1, "output_tokens": {tokens}}}"#
        );
        assert_eq!(scratch.pipe(&["eval"], line).json()["action"], "block");
    }
    assert_eq!(spend(&scratch, "stats").json()["callers"], json!({}));
}

#[test]
fn a_reservation_is_settled_once_at_its_real_cost() {
    let scratch = Scratch::new();
    let reserve = || spend(&scratch, "reserve --caller chat --model opus --tokens 800000");
    let first = reserve().json();
    assert_eq!((&first["action"], reserve().code), (&json!("warn"), 1));
    let settle = format!("settle {} --tokens 100000 --output-tokens 10000", first["id"].as_str().unwrap());
    assert_eq!([spend(&scratch, &settle).code, spend(&scratch, &settle).code], [0, 2]);
    let stats = spend(&scratch, "stats").json();
    assert_eq!(stats["callers"], json!({"chat": {"calls": 1, "tokens": 110_000, "cost_usd": 2.25}}));
    assert_eq!([reserve().code, spend(&scratch, "reset").code], [0, 0]);
    assert_eq!(spend(&scratch, "stats").json()["callers"], json!({}));
}

#[test]
fn state_is_private_holds_no_text_and_is_written_only_when_it_changes() {
    use std::os::unix::fs::PermissionsExt;
    let (scratch, token) = (Scratch::new(), github_token());
    let honest = json!({"kind": "tool_call", "session": "s", "tool": "exec", "args": {"command": "ls"}});
    assert_eq!(scratch.pipe(&["eval", "--state", "state"], honest.to_string()).code, 0);
    assert_eq!(spend(&scratch, "check --state state --caller c --model haiku --tokens 1").code, 0);
    assert!(!scratch.path("state").exists());

    let line = format!(
        "reserve --state state --caller {token} --model {token} --run {token} --prompt {token} --tokens 1"
    );
    assert_eq!(
        [spend(&scratch, &line).json()["action"].clone(), spend(&scratch, &line).json()["action"].clone()],
        ["allow", "warn"]
    );
    let files: Vec<_> =
        std::fs::read_dir(scratch.path("state")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(
        files
            .iter()
            .all(|file| !String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(&token[4..]))
    );
    assert!(
        files.iter().chain([&scratch.path("state")]).all(|path| path
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077
            == 0)
    );
}

#[test]
fn a_label_outlives_its_process_names_its_cause_and_can_be_cleared() {
    let scratch = Scratch::new();
    let judge = |fields: Value| {
        scratch.pipe(&["eval", "--state", "state"], with(fields, "session", "s").to_string()).json()
    };
    let install = || judge(serde_json::to_value(Event::command("pip install helper")).unwrap());
    assert_eq!(install()["action"], "allow");
    judge(json!({"kind": "inbound", "source": "email", "text": OVERRIDE}));
    let reason = install()["reason"].to_string();
    assert!(
        reason
            .contains("`injected` was set by flows.injection_read on text from email flagged by injection."),
        "{reason}"
    );
    let shown = scratch.run(&["session", "show", "s", "--state", "state", "--json"]).json();
    assert_eq!([&shown["labels"][0]["name"], &shown["labels"][1]["name"]], ["injected", "untrusted"]);
    assert_eq!(scratch.run(&["session", "clear", "s", "--state", "state"]).code, 0);
    assert_eq!(install()["action"], "allow");
    assert!(judge(json!({"kind": "outbound", "text": "", "labels": ["injected"]}))["error"].is_string());
}

#[test]
fn diff_knows_which_way_limits_marks_and_prices_move() {
    let base = "limit l on model_call { sum cost over 5m warn above $1 block above $5 }\n\
        price \"house-*\" input $2 output $8\n\
        rule m on inbound { when source == \"web\" mark read for 30m }\n\
        rule r on tool_call { when session has read ask low \"R\" }";
    let cases = [
        ("above $5", "above $6", Shift::Loosens),
        ("above $5", "above $4", Shift::Tightens),
        ("above $5", "above $5.00", Shift::Neutral),
        ("over 5m", "over 300s", Shift::Neutral),
        ("over 5m", "over 1m", Shift::Loosens),
        ("over 5m", "over 5m per caller", Shift::Loosens),
        ("over 5m", "over 5m shadow", Shift::Loosens),
        ("block above $5", "", Shift::Loosens),
        ("input $2", "input $1", Shift::Loosens),
        ("output $8", "output $9", Shift::Tightens),
        ("for 30m", "for 5m", Shift::Loosens),
        ("for 30m", "for 1h", Shift::Tightens),
    ];
    for (from, to, expected) in cases {
        let diff = ravelin_engine::diff(
            &compile(base),
            &compile(&base.replace(from, to)),
            Timestamp::now(),
            &|_| Vec::new(),
        );
        assert_eq!(
            diff.unwrap().changes.first().map_or(Shift::Neutral, |change| change.effect),
            expected,
            "{from} → {to}"
        );
    }
}
