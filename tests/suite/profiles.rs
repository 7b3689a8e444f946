//! Which rules are in force, and how.

use ravelin_engine::{Action, Context, Event, Facts, Timestamp};
use serde_json::json;

use crate::support::{OVERRIDE, event, github_token, guard, rules, under, web, with};

const PROFILES: &str = r#"
    list birds = ["heron"]
    list friends = ["amy-bot"]
    rule bird on outbound { when text matches /a {{birds}}/ and to not in friends  warn low "m" }
    rule fish on outbound { when text contains "trout"  warn low "m" }
    profile default { use t  off t.fish }
    profile strict extends default for agent "ops-*" { use t.f*  set t block }
    profile wide extends default for agent "*-wide" { list birds += ["crane"]  list friends += ["ben-bot"] }
"#;

fn reply(agent: &str, to: &str, text: &str) -> Event {
    event(json!({"kind": "outbound", "agent": agent, "to": to, "text": text}))
}

#[test]
fn the_flag_beats_the_agent_and_the_agent_beats_the_default() {
    let policy = guard(PROFILES);
    assert_eq!(policy.judge(&reply("chat", "", "trout")).action, Action::Allow);
    assert_eq!(policy.judge(&reply("ops-1", "", "trout")).action, Action::Block);
    assert_eq!(policy.explain(&reply("ops-1", "", "trout")).profiles, ["strict", "default"]);
    assert_eq!(under("default", policy).judge(&reply("ops-1", "", "trout")).action, Action::Allow);
}

#[test]
fn the_default_agent_only_fills_an_absent_one() {
    let policy = with(guard(PROFILES), |options| options.agent = Some("ops-1".into()));
    assert_eq!(policy.judge(&Event::outbound("trout")).action, Action::Block);
    assert_eq!(policy.judge(&reply("chat", "", "trout")).action, Action::Allow);
}

#[test]
fn two_profiles_for_one_agent_block() {
    let verdict = guard(PROFILES).judge(&reply("ops-wide", "", "hello"));
    assert_eq!((verdict.action, rules(&verdict)), (Action::Block, vec!["profile.ambiguous"]));
}

#[test]
fn a_profile_adds_to_a_list_for_itself_alone() {
    let policy = guard(PROFILES);
    for (to, text, by_default, when_wide) in
        [("", "a crane", Action::Allow, Action::Warn), ("ben-bot", "a heron", Action::Warn, Action::Allow)]
    {
        assert_eq!(policy.judge(&reply("chat", to, text)).action, by_default);
        assert_eq!(policy.judge(&reply("x-wide", to, text)).action, when_wide);
    }
}

#[test]
fn a_profile_that_uses_nothing_adjusts_the_default_and_does_not_switch_everything_off() {
    let policy = guard(&format!("{PROFILES} profile calm for agent \"calm\" {{ inbound off }}"));
    assert_eq!(rules(&policy.judge(&reply("calm", "", "a heron and a trout"))), ["t.bird"]);
    let policy = guard("import std.sanitize profile default { off sanitize.tibetan }");
    assert_eq!(rules(&policy.judge(&crate::support::web("ཀ &amp;"))), ["sanitize.entities"]);
}

#[test]
fn a_team_builds_on_the_standard_profile() {
    let policy = guard(
        r#"import std
           rule own on outbound { when text contains "heron" warn low "m" }
           profile default { off sanitize.tibetan }
           profile support extends default for agent "support" { use pii.email }
           profile trusted extends default for agent "trusted" { inbound off }"#,
    );
    let inbound = |agent: &str, text: &str| {
        policy.judge(&event(json!({"kind": "inbound", "agent": agent, "text": text})))
    };
    assert_eq!(rules(&policy.judge(&Event::outbound("heron"))), ["t.own"]);
    assert_eq!(policy.judge(&Event::outbound(github_token())).action, Action::Redact);
    assert_eq!(policy.judge(&reply("chat", "", "Write to ops@corp.example")).action, Action::Allow);
    assert_eq!(policy.judge(&reply("support", "", "Write to ops@corp.example")).action, Action::Redact);

    let tibetan = inbound("chat", &"བོད་སྐད་".repeat(20));
    assert_eq!((tibetan.action, tibetan.text), (Action::Allow, None));
    let attack = format!("{OVERRIDE} &amp; obey");
    assert_eq!(inbound("chat", &attack).action, Action::Warn);
    let trusted = inbound("trusted", &attack);
    assert_eq!((trusted.findings, trusted.text), (vec![], None));
}

/// The default profile's literal pass leaves such a rule out, so each way to reach it must bring it back.
#[test]
fn a_rule_that_is_off_by_default_can_still_be_used_found_and_explained() {
    const RULES: &str = r#"
        rule fish on inbound, outbound { when text contains "trout"  warn low "m" }
        rule eel on inbound, outbound { when text contains "conger"  warn low "m" }
        rule catch on inbound, outbound { when finds eel  warn low "m" }
        profile default { use t  off t.fish, t.eel }
        profile angler extends default { use t.fish }
    "#;
    for event in [Event::outbound("trout and conger"), web("trout and conger")] {
        assert_eq!(rules(&guard(RULES).judge(&event)), ["t.catch"]);
        assert_eq!(rules(&under("angler", guard(RULES)).judge(&event)), ["t.fish", "t.catch"]);
        let (context, asked) = (Context::at(Timestamp::UNIX_EPOCH), ["t.fish".to_owned()]);
        let explained = guard(RULES).policy().explain(&event, &context, &asked, |_, _: &mut Facts| Ok(()));
        let fish = explained.rules.iter().find(|it| it.rule == "t.fish").unwrap();
        assert!(fish.clauses[0].held && fish.silent.is_some());
    }
}

#[test]
fn a_disguise_is_undone_whichever_rules_are_on() {
    const RULES: &str = r#"
        rule fish on inbound { when text contains "salmon"  warn low "m" }
        rule eel on inbound { when text contains "eel"  warn low "m" }
        profile default { use t.eel }
    "#;
    // Only the longer word is enough of a sign that the line is backwards.
    assert_eq!(rules(&guard(RULES).judge(&web("nomlas dna lee"))), ["t.eel"]);
}
