//! What each form of the language means.

use ravelin_engine::{Action, Code, Effect, Event, Policy, Source, Timestamp};
use ravelin_runtime::Guard;
use serde_json::json;

use crate::support::{HEADER, compile, event, guard, marked, replaying, rules, web};

fn holds(condition: &str, event: &Event) -> bool {
    let declarations = format!(
        "list birds = [\"Heron\", \"sea eagle\"]\npattern code = /[A-Z]{{2}}-\\d+/\nrule r on {} {{ when {condition} warn low \"m\" }}",
        event.kind()
    );
    guard(&declarations).judge(event).action == Action::Warn
}

#[test]
fn text_conditions() {
    for (condition, yes, no) in [
        (r#"text contains "heron""#, "A HERON flew", "a hero"),
        ("text contains birds", "the Sea Eagle", "the eagle"),
        (r#"text contains "МИР""#, "миру", "мур"),
        ("text matches code", "see AB-12", "see ab-12"),
        ("text matches /see {{code}}/i", "SEE ab-12", "see 12"),
        ("text matches /^{{birds}}$/", "Heron", "heron"),
        (r"text matches /\bkey\d\b/", "密钥key1请", "key١"),
        (r"text matches /\bмир\b/u", "о мир!", "миру"),
        ("text matches /^end$/m", "a\r\nend\r\nb", "a end"),
        ("text matches /a [/] b # comment\n c/x", "a/bc", "a / b c"),
        (r"raw matches /pay\u{200b}/", "pay\u{200b}", "pay"),
        ("count(code) >= 2", "AB-1 and CD-2", "AB-1"),
        ("count(birds) == 1", "heron", "heron, heron"),
        (r#"2 of (text contains "one", text contains "two", text contains "six")"#, "six, one", "two two"),
        (r#"text contains "one" or text contains "two" and text contains "six""#, "one", "two"),
        (r#"not text contains "one" and text contains "two""#, "two", "one two"),
        ("stats.invisible_share > 5%", "ab\u{200b}", "ab"),
    ] {
        assert!(holds(condition, &web(yes)), "{condition} on {yes}");
        assert!(!holds(condition, &web(no)), "{condition} on {no}");
    }
}

#[test]
fn tests_on_one_match() {
    for (test, yes, no) in [
        ("entropy > 2.9", "<abcdefgh>", "<aaaabbbb>"),
        ("length == 2", "<да>", "<abcd>"),
        ("luhn", "<4111 1111 1111 1111>", "<4111 1111 1111 1112>"),
        ("iban", "<GB82 WEST 1234 5698 7654 32>", "<GB83 WEST 1234 5698 7654 32>"),
        // The CRC-32 of 123456789 is 0xcbf43926.
        ("crc32", "<x_1234567893jZRME>", "<x_1234567883jZRME>"),
        ("before matches /key <$/", "key <a>", "key\n<a>"),
        (r#"after contains "test""#, "<a> for a test", "<a>\ntest"),
        (r#"decoded contains ":""#, "<dXNlcjpwYXNz>", "<dXNlcnBhc3M=>"),
        (r#"value in ["a*"] and length > 2"#, "<b> <abc>", "<ab> <bcd>"),
    ] {
        let condition = format!("any match /<(?<secret>[^>]+)>/ ({test})");
        assert!(holds(&condition, &web(yes)), "{test} on {yes}");
        assert!(!holds(&condition, &web(no)), "{test} on {no}");
    }
}

#[test]
fn comparisons_and_absent_fields() {
    let call = event(
        json!({"kind": "tool_call", "tool": "write", "agent": "prod-eu", "cwd": "/srv/app/../data/x",
                            "args": {"size": 7, "force": true, "paths": ["a.txt", "b.key"], "to": {"host": "db"}}}),
    );
    for condition in [
        r#"agent in ["prod-*"]"#,
        r#"agent not in ["prod"]"#,
        r#"cwd under "/srv/data""#,
        r#"not cwd under ["/srv/app", "/srv/dat"]"#,
        "args.size >= 7 and args.size < 7.5 and args.force",
        r#"args.paths in ["*.key"] and args.to.host == "db""#,
        r#"not room exists and room != "x" and not room == "x" and not room matches /./"#,
        "not owner and not owner == false",
        r#"text contains "b.key""#,
    ] {
        assert!(holds(condition, &call), "{condition}");
        assert!(!holds(&format!("not ({condition})"), &call), "not ({condition})");
    }
}

#[test]
fn the_strictest_action_wins_in_any_order() {
    let mut lines: Vec<_> = (["note", "warn", "redact", "ask", "block"].iter().enumerate())
        .map(|(level, action)| format!("rule {action} on outbound {{ when text contains \"level{level}\" {action} low \"{action}s\" }}\n"))
        .collect();
    let forward = guard(&lines.concat());
    lines.reverse();
    let backward = guard(&lines.concat());
    let mut text = String::new();
    for (level, expected) in
        [Action::Allow, Action::Warn, Action::Redact, Action::Ask, Action::Block].into_iter().enumerate()
    {
        text += &format!("level{level} ");
        let verdict = forward.judge(&Event::outbound(&text));
        assert_eq!((verdict.action, verdict.findings.len()), (expected, level + 1));
        assert_eq!(verdict.reason, (level > 0).then(|| format!("{expected}s")));
        assert_eq!(verdict, backward.judge(&Event::outbound(&text)));
    }
}

#[test]
fn redaction_joins_overlaps_and_keeps_what_is_outside_the_secret_group() {
    let policy = guard(
        r#"rule a on outbound { when text matches /abcdef/ or text matches /pin=(?<secret>\d+)/ redact low "m" }
           rule b on outbound { when text matches /defghi/ redact low "m" }"#,
    );
    let verdict = policy.judge(&Event::outbound("é abcdefghi, pin=12; pin=345 abcdef"));
    assert_eq!(verdict.text.as_deref(), Some("é [REDACTED], pin=[REDACTED]; pin=[REDACTED] [REDACTED]"));
    assert_eq!(policy.judge(&Event::outbound("nothing")).text, None);
}

#[test]
fn a_redaction_that_cannot_be_handed_back_blocks() {
    let policy = guard(r#"rule r on tool_call { when text contains "heron" redact low "m" }"#);
    let verdict = policy.judge(&Event::command("echo heron"));
    assert_eq!((verdict.action, verdict.findings[0].field.as_deref()), (Action::Block, Some("args.command")));
}

#[test]
fn a_match_in_another_field_only_guards_a_redaction() {
    let policy =
        guard(r#"rule r on outbound { when to contains "press" and text contains "heron" redact low "m" }"#);
    let verdict = policy.judge(&event(json!({"kind": "outbound", "to": "press", "text": "a heron"})));
    assert_eq!((verdict.action, verdict.text.as_deref()), (Action::Redact, Some("a [REDACTED]")));
}

#[test]
fn a_shadow_rule_reports_and_changes_nothing() {
    let policy = guard(
        r#"rule trial on outbound { when text contains "heron" redact low "m" shadow tags ["bird"] }
           rule live on outbound { when finds tag "bird" block low "m" }"#,
    );
    let verdict = policy.judge(&Event::outbound("heron"));
    assert_eq!((verdict.action, &verdict.text, rules(&verdict)), (Action::Allow, &None, vec!["t.trial"]));
    assert_eq!((verdict.findings[0].shadow, verdict.findings[0].action), (true, Effect::Redact));
}

#[test]
fn finds_reuses_other_rules_and_counts_a_stretch_once() {
    let policy = guard(
        r#"rule long on outbound { when text contains "grey heron" note low "m" tags ["bird"] }
           rule short on outbound { when text contains "heron" note low "m" tags ["bird"] }
           rule many on inbound { when count(finds tag "bird") >= 2 block low "m" }
           rule tool_name on tool_call { when finds t.short in tool ask low "m" }"#,
    );
    assert_eq!(policy.judge(&web("a grey heron")).action, Action::Allow);
    let text = "a grey heron, a heron";
    assert_eq!(marked(&policy.judge(&web(text)), text), ["grey heron", "heron"]);
    assert_eq!(
        policy.judge(&event(json!({"kind": "tool_call", "tool": "heron", "args": {}}))).action,
        Action::Ask
    );
    assert_eq!(policy.judge(&Event::command("heron")).action, Action::Allow);
}

#[test]
fn an_exception_excuses_one_finding_and_not_its_neighbour() {
    let policy = guard(
        r#"rule key on outbound { when text matches /key-\w+/ redact low "m" }
           except t.key { when any match /^key-test/ (length > 0) reason "Fixtures" }"#,
    );
    assert_eq!(
        policy.judge(&Event::outbound("key-test1 key-live1")).text.as_deref(),
        Some("key-test1 [REDACTED]")
    );
}

#[test]
fn an_exception_lasts_through_its_last_day_however_the_date_is_spelled() {
    for date in ["2030-01-31", "2030/01/31", "2030-1-31", "\"2030-01-31\""] {
        let policy = format!(
            r#"rule r on outbound {{ when text contains "x" block low "m" }} except t {{ when true reason "r" until {date} }}"#
        );
        let policy = replaying(guard(&policy));
        let at = |time| policy.judge(&event(json!({"kind": "outbound", "text": "x", "time": time}))).action;
        assert_eq!(
            (at("2030-01-31T23:59:59Z"), at("2030-02-01T00:00:00Z")),
            (Action::Allow, Action::Block),
            "{date}"
        );
    }
}

#[test]
fn only_a_replay_lets_an_event_set_the_time() {
    let policy = guard(
        r#"rule r on outbound { when text contains "x" block low "m" } except t { when true reason "r" until 2001-01-01 }"#,
    );
    let old = event(json!({"kind": "outbound", "text": "x", "time": "2000-01-01T00:00:00Z"}));
    assert_eq!(policy.judge(&old).action, Action::Block);
    assert_eq!(replaying(policy).judge(&old).action, Action::Allow);
}

#[test]
fn the_digest_follows_meaning_and_not_layout() {
    let digest = |files: &[String]| {
        let sources =
            files.iter().enumerate().map(|(number, text)| Source::new(format!("{number}.rvl"), text.clone()));
        ravelin_engine::compile(sources.collect(), &[], Timestamp::UNIX_EPOCH)
            .policy
            .unwrap()
            .digest()
            .to_owned()
    };
    let list = format!("{HEADER}## Birds.\nlist l = [\"a\", \"b\"]\n");
    let rule =
        format!("{HEADER}rule r on inbound {{\n  when text matches /x\n {{{{l}}}}/x\n  warn low \"m\"\n}}\n");
    let original = digest(&[list.clone(), rule.clone()]);
    let saved_on_windows = |text: &str| format!("\u{feff}# note\n\n{text}").replace('\n', "\r\n");
    assert_eq!(original, digest(&[saved_on_windows(&rule), saved_on_windows(&list)]));
    assert_ne!(original, digest(&[list.replace("\"b\"", "\"c\""), rule]));
}

#[test]
fn keywords_are_contextual() {
    let policy = guard(
        r#"list list = ["heron"] pattern rule = /{{list}}/ rule when on inbound { when text matches rule owner "o" warn low "m" }"#,
    );
    assert_eq!(rules(&policy.judge(&web("heron"))), ["t.when"]);
}

#[test]
fn packs_are_loaded_only_by_import() {
    let packs = |declarations: &str| {
        let policy = compile(declarations).policy.unwrap();
        let mut packs: Vec<_> =
            policy.rules().iter().map(|rule| rule.id.split('.').next().unwrap().to_owned()).collect();
        packs.dedup();
        packs
    };
    assert_eq!(packs(""), [""; 0]);
    assert_eq!(packs("import std.sanitize"), ["sanitize"]);
}

#[test]
fn a_policy_is_shared_between_threads_and_survives_its_image() {
    let original = guard(r#"rule r on inbound { when text matches /her[o0]n/i warn low "m" }"#);
    let reopened = Guard::from(Policy::from_image(original.policy().to_image()).unwrap());
    let expected = original.judge(&web("a Heron"));
    assert_eq!(expected.action, Action::Warn);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..2000).for_each(|_| assert_eq!(reopened.judge(&web("a Heron")), expected)));
        }
    });
}

#[test]
fn a_string_is_found_in_whatever_form_it_was_typed() {
    let guard = guard(
        "rule r on outbound { when text contains [\"cafe\u{301}\", \"a\u{a0}b\", \"是，否\"] warn low \"m\" }",
    );
    for text in ["cafe\u{301}", "caf\u{e9}", "a\u{a0}b", "a b", "是，否", "是,否"] {
        assert_eq!(guard.judge(&Event::outbound(text)).action, Action::Warn, "{text}");
    }
    assert_eq!(guard.judge(&Event::outbound("cafe")).action, Action::Allow);
}

#[test]
fn a_comment_in_a_regex_ends_at_any_line_end() {
    let policies = ["\n", "\r\n", "\r"].map(|end| {
        guard(&format!(
            "rule r on inbound {{ when text matches /SEC- # the prefix{end} 12/x warn low \"m\" }}"
        ))
    });
    for policy in &policies {
        assert_eq!(policy.judge(&web("SEC-12")).action, Action::Warn);
        assert_eq!(policy.judge(&web("SEC-x")).action, Action::Allow);
        assert_eq!(policy.policy().digest(), policies[0].policy().digest());
    }
}

#[test]
fn a_regex_that_was_pasted_in_a_form_that_text_never_has_gets_a_warning() {
    for (regex, is_warned) in [
        ("/sea\u{a0}eagle/", true),
        ("/cafe\u{301}/", true),
        ("/sea eagle|caf\u{e9}/", false),
        ("/sea\u{a0}eagle/x", false),
        (r"/sea\u{a0}eagle/", false),
    ] {
        let compilation =
            compile(&format!("rule r on inbound {{ when text matches {regex} warn low \"m\" }}"));
        let codes: Vec<_> = compilation.diagnostics.iter().map(|diagnostic| diagnostic.code).collect();
        assert!(compilation.policy.is_some(), "{regex}: {codes:?}");
        assert_eq!(codes.contains(&Code::InvisibleCharacter), is_warned, "{regex}: {codes:?}");
    }
}
