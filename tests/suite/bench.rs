//! `bench`. Nothing here depends on how long anything takes.

use std::collections::BTreeSet;

use ravelin_engine::{Context, Timestamp};

use crate::support::{Scratch, guard, web};

const RULES: &str = r#"
rule heron on inbound { when text contains "heron" warn low "A heron" }
rule kite on inbound { when text matches /red\s+kite/ warn low "A kite" }
rule osprey on outbound { when text contains "osprey" warn low "An osprey" }
rule stop on tool_call { when any command (program == "halt-me") block high "Halts" }
"#;

fn named(report: &serde_json::Value) -> BTreeSet<&str> {
    report["rules"].as_array().unwrap().iter().map(|rule| rule["id"].as_str().unwrap()).collect()
}

#[test]
fn it_reports_on_the_rules_that_ran_and_leaves_no_state() {
    let scratch = Scratch::new();
    scratch.policy("p.rvl", RULES);
    let events: String =
        (0..600).map(|n| format!("{{\"kind\":\"inbound\",\"text\":\"red kite {n}\"}}\r\n")).collect();
    let run = scratch.pipe(&["bench", "--policy", "p.rvl", "--state", "state", "--json"], &events);
    let report = run.json();
    assert_eq!((run.code, &report["events"], &report["warm_up_events"]), (0, &450.into(), &150.into()));
    assert_eq!(named(&report), BTreeSet::from(["t.heron", "t.kite"]));
    assert!(["p50_us", "p99_us", "slowest_us"].map(|name| report[name].as_f64().unwrap()).is_sorted());
    let shares: Vec<_> =
        report["rules"].as_array().unwrap().iter().map(|rule| rule["share"].as_f64().unwrap()).collect();
    assert!(shares[0] >= shares[1]);
    assert!((shares.iter().sum::<f64>() + report["shared"]["share"].as_f64().unwrap() - 1.0).abs() < 1e-6);
    assert!(!scratch.path("state").exists());

    let shown = scratch.pipe(&["bench", "--policy", "p.rvl", "--top", "1"], &events).stdout;
    assert!(
        shown.starts_with("450 events, after 150 to warm up: ") && shown.matches(" t.").count() == 1,
        "{shown}"
    );
}

#[test]
fn it_reads_text_too() {
    let scratch = Scratch::new();
    scratch.policy("p.rvl", RULES).write("a.txt", "\u{feff}halt-me\r\n\r\nls\r\n").write("b.txt", "pwd");
    for (kind, events, rule) in [("command", 3, "t.stop"), ("outbound", 2, "t.osprey")] {
        let report =
            scratch.run(&["bench", "--policy", "p.rvl", "--json", "--as", kind, "a.txt", "b.txt"]).json();
        assert_eq!((&report["events"], named(&report)), (&events.into(), BTreeSet::from([rule])));
    }
}

#[test]
fn input_that_is_no_events_is_an_error() {
    for (input, problem) in [("\n", "no events"), ("\nHello", "line 2: "), ("Hello", "use --as")] {
        let run = Scratch::new().pipe(&["bench"], input);
        assert!(run.code == 2 && run.stderr.contains(problem), "{}", run.stderr);
    }
}

#[test]
fn a_rule_that_runs_others_is_timed_after_them() {
    let finders = r#"
rule all on inbound { when "bird" in flagged mark seen for 1m }
rule any on inbound { when source == "web" and finds t.heron warn low "Some" }
rule few on inbound { when count(finds t.kite) < 2 warn low "Few" }
"#;
    let (guard, mut order) = (guard(&format!("{RULES}{finders}")), Vec::new());
    let context = Context::at(Timestamp::now());
    ravelin_engine::bench::rule_by_rule(guard.policy(), &web("a heron"), &context, |rule| {
        order.extend(rule.map(|rule| rule.id.as_str()))
    });
    assert_eq!(order, ["t.heron", "t.kite", "t.any", "t.few", "t.all"]);
}
