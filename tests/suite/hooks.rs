//! Which rules each hook runs.

use ravelin_engine::{Action, Code, Context, Event, Hook, OnError, Shift, Timestamp};
use ravelin_runtime::{Guard, GuardOptions};

use crate::support::{Scratch, compile, guard, rules, with_judge};

/// Each rule fires on every reply, and each profile has the rule of its name, so a verdict tells which link won.
const RULES: &str = r#"
rule hook_profile on outbound { when true  block low "a" }
rule hook_use on outbound { when true  block low "b" }
rule block_profile on outbound { when true  block low "c" }
rule block_use on outbound { when true  block low "d" }
rule usual on outbound { when true  ask low "e" }
rule agents on outbound { when true  block low "f" }
profile hook_profile { use hook_profile }
profile block_profile { use block_profile }
profile default { use usual }
profile agents for agent "bot" { use agents }
"#;

fn at(hook: Hook) -> Event {
    let mut event = Event::outbound("hello");
    event.hook = Some(hook);
    event
}

fn hooked(block: &str) -> Guard {
    guard(&format!("{RULES} hooks {{ {block} }}"))
}

#[test]
fn the_first_link_that_exists_applies_alone() {
    let event = at(Hook::MessageSending);
    let both = "profile block_profile  use block_use";
    for (block, own, fired, link) in [
        (both, "use hook_use  profile hook_profile", "t.hook_profile", "the hook's profile"),
        (both, "use hook_use", "t.hook_use", "the hook's use"),
        (both, "", "t.block_profile", "the block's profile"),
        ("use block_use", "on", "t.block_use", "the block's use"),
        ("llm_output { use hook_use }", "", "", "the hook is skipped"),
        ("timeout 1s", "", "t.usual", "the default"),
        ("off", "use hook_use", "", "`off`"),
        ("off", "on  use hook_use", "t.hook_use", "the hook's use"),
        (both, "off", "", "`off`"),
    ] {
        let guard = hooked(&format!("{block} message_sending {{ {own} }}"));
        assert_eq!(rules(&guard.judge(&event)).concat(), fired, "{block} / {own}");
        let winners = guard.explain(&event).chain.into_iter().filter(|link| link.wins);
        assert_eq!(Vec::from_iter(winners.map(|link| link.name)), [link]);
        assert_eq!(rules(&guard.judge(&Event::outbound("hello"))), ["t.usual"], "it names no hook");
    }
}

#[test]
fn a_named_profile_and_an_agents_beat_the_block_but_not_off() {
    let block = "message_sending { use hook_use } llm_output { off }";
    let of_bot = |profile: Option<&str>| GuardOptions {
        agent: Some("bot".into()),
        profile: profile.map(String::from),
        ..<_>::default()
    };
    for (guard, fired) in [
        (hooked(block).with_options(of_bot(None)).unwrap(), "t.agents"),
        (hooked(block).with_options(of_bot(Some("default"))).unwrap(), "t.usual"),
    ] {
        let judged =
            [Hook::MessageSending, Hook::MessageReceived, Hook::LlmOutput].map(|hook| guard.judge(&at(hook)));
        assert_eq!(judged.each_ref().map(|verdict| rules(verdict).concat()), [fired, fired, ""]);
    }
    assert!(hooked(block).with_options(of_bot(Some("no rules"))).is_err());
}

#[test]
fn report_only_warns_in_place_of_stopping_and_still_redacts() {
    let guard = guard(
        r#"rule stop on outbound { when text contains "hello"  block low "a" }
        rule hide on outbound { when text contains "heron"  redact low "b" }
        limit few on outbound { count  over 1h  block above 1 }
        hooks { llm_output { report_only } }"#,
    );
    assert_eq!([(); 2].map(|()| guard.judge(&at(Hook::LlmOutput)).action), [Action::Warn; 2]);
    assert_eq!(guard.judge(&at(Hook::MessageSending)).action, Action::Block);
    let mut event = Event::outbound("hello heron");
    event.hook = Some(Hook::LlmOutput);
    assert_eq!(guard.judge(&event).text.unwrap(), "hello [REDACTED]");
}

#[test]
fn a_hook_overrides_the_blocks_services() {
    let guard = hooked("on_error closed  timeout 2s  llm_output { on_error open  timeout 300ms }");
    let services = |guard: &Guard, event| {
        let services = guard.policy().services(&event);
        (services.on_error, services.timeout.as_millis())
    };
    assert_eq!(services(&guard, at(Hook::LlmOutput)), (OnError::Open, 300));
    assert_eq!(services(&guard, at(Hook::MessageSending)), (OnError::Closed, 2000));
    assert_eq!(services(&guard, Event::outbound("")), (OnError::Closed, 2000));
    assert_eq!(services(&hooked(""), at(Hook::LlmOutput)), (OnError::Open, 5000));
}

#[test]
fn check_and_rules_print_the_chain() {
    let scratch = Scratch::new();
    scratch.policy(
        "p.rvl",
        &format!("{RULES} hooks {{ use block_use  llm_output {{ profile hook_profile }} }}"),
    );
    let won = "✗ the agent's profile  ✓ the hook's profile: hook_profile  (overrules the block's use: use block_use)";
    let check = [
        "check",
        "--policy",
        "p.rvl",
        "--as",
        "outbound",
        "--hook",
        "llm_output",
        "--explain",
        "--text",
        "x",
    ];
    assert!(scratch.run(&check).stdout.contains(won));
    assert!(scratch.run(&["rules", "--policy", "p.rvl"]).stdout.contains(won));
    let listed = scratch.run(&["rules", "--policy", "p.rvl", "--hook", "message_sending", "--json"]).json();
    let enabled = listed["rules"].as_array().unwrap().iter().filter(|rule| rule["enabled"] == true);
    assert_eq!(Vec::from_iter(enabled.map(|rule| &rule["id"])), ["t.block_use"]);
}

#[test]
fn diff_says_what_a_hook_stops_doing() {
    let rules = r#"rule a on outbound { when text contains "heron"  block low "a"  hit "heron" }
        rule b on outbound { when text contains "egret"  block low "b"  hit "egret" }"#;
    for (old, new, name, effect, witness) in [
        ("", "llm_output { off }", "hook llm_output", Shift::Loosens, Some("heron")),
        ("", "llm_output { report_only }", "hook llm_output", Shift::Loosens, Some("heron")),
        ("use a", "use a  llm_output { use a, b }", "hook llm_output", Shift::Tightens, Some("egret")),
        ("use a", "use a  llm_output { use b }", "hook llm_output", Shift::Both, Some("heron")),
        ("use t", "use t  llm_output { use a, b }", "hook llm_output", Shift::Neutral, None),
        ("on_error closed", "", "hooks", Shift::Loosens, None),
        ("", "timeout 9s", "hooks", Shift::Tightens, None),
    ] {
        let [old, new] = [old, new].map(|block| compile(&format!("{rules} hooks {{ {block} }}")));
        let changes = ravelin_engine::diff(&old, &new, Timestamp::now(), &|_| Vec::new()).unwrap().changes;
        let found =
            changes.iter().map(|change| (change.rule.as_str(), change.effect, change.witness.as_deref()));
        assert_eq!(Vec::from_iter(found), [(name, effect, witness)]);
    }
}

#[test]
fn a_judge_is_asked_only_what_the_rest_leaves_open() {
    let guard = guard(
        r#"rule either on outbound { when text contains "heron" or judge "birds"  warn low "a" }
        rule both on outbound { when judge "plans" and text contains "ship"  ask low "b" }
        rule follower on outbound { when not finds both and text contains "ship"  note low "c" }
        rule stop on outbound { when text contains "halt"  block low "d" }
        except both { when to == "team"  reason "They know" }"#,
    );
    let asked = |event: Event| with_judge(guard.policy(), &event, |_| false).questions;
    let words = |event| Vec::from_iter(asked(event).into_iter().map(|question| question.policy));
    assert_eq!(words(Event::outbound("hello")), ["birds"]);
    assert_eq!(words(Event::outbound("heron ships")), ["plans"]);
    assert_eq!(words(Event::outbound("ship, halt")), [""; 0]);
    let to_team = serde_json::json!({"kind": "outbound", "text": "heron ships", "to": "team"});
    assert_eq!(words(crate::support::event(to_team)), [""; 0]);

    let decision = with_judge(guard.policy(), &Event::outbound("heron ships"), |_| true);
    assert_eq!((decision.verdict.action, decision.questions.len()), (Action::Ask, 0));
    assert!(rules(&decision.verdict).contains(&"t.follower"), "a yes takes no finding away");
}

#[test]
fn a_rule_that_needs_a_judge_is_never_passed_over() {
    let rule = |when: &str| {
        format!("rule r on outbound {{ when {when}  warn low \"a\"  hit \"heron\"  miss \"x\" }}")
    };
    for (when, rest, is_needed) in [
        (r#"judge "birds""#, "", true),
        (r#"text contains "heron" and judge "birds""#, "", true),
        (r#"text contains "heron" or judge "birds""#, "", false),
        (r#"judge exists and judge "birds""#, "", false),
        (r#"judge "birds""#, "profile default { off r }", false),
    ] {
        let policy = format!("{} {rest}", rule(when));
        let guard = guard(&policy);
        assert_eq!(guard.policy().judge_only_rule(None).is_some(), is_needed, "{when}");
        assert_eq!(rules(&guard.judge(&Event::outbound("x"))) == ["judge.missing"], is_needed, "{when}");
        let outcomes = compile(&policy).run_tests(&Context::at(Timestamp::now()));
        assert!(outcomes.iter().all(|outcome| outcome.failure.is_none()), "{when}");
    }
    let at_one_hook = format!("{} profile default {{ off r }} hooks {{ use r }}", rule(r#"judge "birds""#));
    assert!(guard(&at_one_hook).policy().judge_only_rule(None).is_some());
    assert!(guard(&at_one_hook).policy().judge_only_rule(Some("default")).is_none());
    assert_eq!(compile(&rule(r#"not judge "birds""#)).diagnostics[0].code, Code::TypeMismatch);
}
