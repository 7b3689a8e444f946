//! What a company's own rules can say of structured arguments, MCP tools and where data goes.

use ravelin_engine::Action::{Allow, Ask, Block, Warn};
use ravelin_engine::{Code, Event};
use serde_json::{Value, json};

use crate::support::{Scratch, call, compile, event, exec, github_token, guard};

fn fires(condition: &str, event: &Event) -> bool {
    guard(&format!("rule r on tool_call {{ when {condition}  block high \"R\" }}")).judge(event).action
        == Block
}

#[test]
fn a_test_sees_one_element_and_totals_see_all() {
    let order = |items: Value| {
        call("order", json!({"items": items, "dry-run": false, "to": ["a@b.example", "c@d.example"]}))
    };
    let mixed = order(
        json!([{"amount": 900, "currency": "EUR", "id": "x"}, {"amount": "20", "currency": "USD", "tags": ["a", "b"]}]),
    );
    for (condition, expected) in [
        (r#"any args.items (amount > 500 and currency == "USD")"#, false),
        (r#"any args.items (amount > 500 and id matches /^x/ and args."dry-run" == false)"#, true),
        (r#"any args.items ("b" in tags and count(tags) == 2 and any value.tags (value == "a"))"#, true),
        (r#"any args.to (value not in ["*@b.example"])"#, true),
        ("sum(args.items.amount) == 920 and count(args.items) == 2 and count(args.none) == 0", true),
    ] {
        assert_eq!(fires(condition, &mixed), expected, "{condition}");
    }
    for items in [json!([{"amount": 900}, {"amount": -899}]), json!([{"amount": "lots"}])] {
        assert!(fires("sum(args.items.amount) > 500", &order(items)));
    }
    assert!(fires("any args.items (amount > 500)", &order(json!("[{\"amount\": 900}]"))));
    let codes = |key: &str| {
        let rule = format!("rule r on tool_call {{ when args.items.{key} > 2  ask low \"R\" }}");
        compile(&rule).diagnostics.iter().any(|it| it.code == Code::ArrayLength)
    };
    assert_eq!(["length", "\"length\""].map(codes), [true, false]);
}

#[test]
fn an_mcp_tool_has_one_name_under_every_host() {
    let limit = r#"limit refunds on tool_call {
        when tool == "mcp__pay_desk__refund" and mcp.server == "pay_desk" and mcp.tool == "refund" and tool matches /^mcp__pay/
        sum args.amount  warn above 1  ask above 2  block above 3 }"#;
    let guard = guard(limit);
    let names = [
        ("mcp__pay_desk__refund", None),
        ("refund", Some("pay_desk")),
        ("mcp_pay_desk_refund", Some("pay_desk")),
        ("pay_desk__refund", None),
    ];
    let judge = |(tool, server)| {
        guard
            .judge(&event(
                json!({"kind": "tool_call", "tool": tool, "server": server, "args": {"amount": 1}}),
            ))
            .action
    };
    assert_eq!(names.map(judge), [Allow, Warn, Ask, Block]);
    assert_eq!(judge(("refund", None)), Allow);
}

#[test]
fn a_tool_that_is_always_blocked_is_left_off_the_list() {
    let scratch = Scratch::new();
    let policy = r#"
        rule never on tool_call { when mcp.tool in ["a", "b"] or mcp.tool == "c" and not args.ok exists  block high "No" }
        except never { when mcp.tool == "b" and args.ok  reason "Sometimes" }"#;
    scratch.policy(".config/ravelin/policy/t.rvl", policy);
    let list = |names: &[&str]| {
        crate::mcp::reply(json!({"tools": Vec::from_iter(names.iter().map(|it| json!({"name": it})))}))
    };
    let output = scratch.pipe(&["mcp", "--", "cat"], format!("{}\n", list(&["a", "b", "c", "d"])));
    assert_eq!(output.json(), list(&["b", "c", "d"]));
}

#[test]
fn one_rule_keeps_data_in_except_for_some_places() {
    let guard = guard(
        r#"list places = ["user", "wiki", "*.acme.example"]
        rule inside on outbound, tool_call {
          when text contains "heron" and any destination (name not in places)  block high "Leaves" }"#,
    );
    let reply = |to: Option<&str>| event(json!({"kind": "outbound", "text": "Heron", "to": to}));
    let kept = [
        reply(None),
        call("mcp__wiki__add", json!({"text": "heron"})),
        call("write", json!({"path": "heron.md", "content": "see https://example.net"})),
        call("TodoWrite", json!({"todos": ["heron"]})),
        exec("grep -r heron . && curl -d heron https://git.ACME.example"),
    ];
    let leaving = [
        reply(Some("press")),
        call("mcp__chat__post", json!({"text": "heron"})),
        call("WebSearch", json!({"query": "heron launch"})),
        call("web_fetch", json!({"url": "https://example.net/?q=%68eron"})),
        exec("curl -d heron https://git.acme.example https://git.acme.example.net"),
        exec("gh issue create --title heron"),
    ];
    assert_eq!(kept.map(|event| guard.judge(&event).action), [Allow; 5]);
    assert_eq!(leaving.map(|event| guard.judge(&event).action), [Block; 6]);
}

#[test]
fn doctor_names_a_rule_on_replies_that_never_runs() {
    let scratch = Scratch::new();
    let policy = r#"import std
        rule bird on outbound { when text contains "heron"  block high "A bird" }"#;
    scratch.policy(".config/ravelin/policy/t.rvl", policy).run(&["setup", "claude-code", "--yes"]);
    let report = scratch.run(&["doctor", "claude-code"]).stdout;
    assert!(report.contains("never run, as this host shows no `outbound` reply: t.bird"), "{report}");
}

#[test]
fn explain_shows_the_parse_and_the_clause_that_failed_but_no_secret() {
    let scratch = Scratch::new();
    scratch.policy(
        "t.rvl",
        r#"rule push on tool_call { when any command (program == "git" and "-f" in flags)  ask low "F" }"#,
    );
    let explain = |line: &str| {
        let event = serde_json::to_string(&exec(line)).unwrap();
        scratch
            .pipe(&["check", "--policy", "t.rvl", "--as", "event", "--explain", "--rule", "t.push"], event)
            .stdout
    };
    let shown = explain("ls; git push --force");
    for part in [
        r#"program="git" flags="--force" operands="push""#,
        "✓ program == \"git\"",
        "✗ \"-f\" in flags",
        "does not hold",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    let shown = explain(&format!("T={}; mysql -u app -pOtter58Walnut shop", github_token()));
    assert!(shown.contains("mysql") && !shown.contains("Otter") && !shown.contains("ghp_"), "{shown}");
}
