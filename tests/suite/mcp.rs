//! `ravelin mcp`. The server is `cat`, so a line that the test sends comes back as the server's own.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use ravelin_engine::limits;
use serde_json::{Value, json};

use crate::support::{OVERRIDE, Output, Scratch, github_token};

const RULES: &str = r#"
    rule marker on tool_call { when text contains "forbidden"  block high "Not this"  fix "Do that" }
    rule doubt on tool_call { when text contains "doubtful"  ask high "Maybe not" }
    rule heron on inbound { when text matches /sea\s+eagle/  redact high "A codename" }
    rule poison on inbound { when text contains "poison"  block high "Poisoned" }
    rule bait on inbound { when text contains "bait"  mark baited for 5m }
    rule hooked on tool_call { when session has baited  block high "After bait" }
"#;

pub(crate) fn call(id: i32, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

pub(crate) fn reply(result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "result": result})
}

pub(crate) fn said(text: &str) -> Value {
    reply(json!({"content": [{"type": "text", "text": text}]}))
}

fn text_of(reply: &Value) -> &str {
    reply["result"]["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

pub(crate) fn own_rules() -> Scratch {
    let scratch = Scratch::new();
    scratch.policy(".config/ravelin/policy/t.rvl", RULES);
    scratch
}

pub(crate) fn echo(scratch: &Scratch, input: impl AsRef<[u8]>) -> Output {
    let run = scratch.pipe(&["mcp", "--grace", "600", "--", "/bin/cat"], input);
    assert_eq!(run.code, 0, "{run:?}");
    run
}

/// Sends each message once the last has been answered.
pub(crate) fn converse(scratch: &Scratch, messages: &[Value]) -> Vec<Value> {
    let mut command = scratch.ravelin(&["mcp", "--grace", "600", "--", "/bin/cat"]);
    let mut proxy =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut output) =
        (proxy.stdin.take().unwrap(), BufReader::new(proxy.stdout.take().unwrap()).lines());
    let exchange = |message| {
        writeln!(input, "{message}").unwrap();
        serde_json::from_str(&output.next().unwrap().unwrap()).unwrap()
    };
    let answers = messages.iter().map(exchange).collect();
    drop(input);
    assert!(proxy.wait().unwrap().success());
    answers
}

fn alerts(scratch: &Scratch) -> Vec<Value> {
    scratch.run(&["alerts", "--drain", "--json"]).json()["alerts"].as_array().unwrap().clone()
}

#[test]
fn what_no_rule_changes_passes_byte_for_byte() {
    let lines = [
        "\u{feff}{ \"method\" : \"x/unknown\", \"params\": {\"b\": 1.0, \"a\": 123456789012345678901234567890} }\r\n",
        "{\"id\":\"\\u0061\",\"method\":\"tools/call\",\"params\":{\"name\":\"add\",\"_meta\":{\"z\":1e2}}}\n",
        "{\"id\":2,\"result\":{\"structuredContent\":{\"z\":\"é\",\"a\":[]},\"content\":[]}}\n",
        "{\"id\":3,\"result\":{\"tools\":[{\"name\":\"add\",\"description\":\"Adds.\"}],\"ttlMs\":0}}\n",
        "{\"id\":4,\"error\":{\"message\":\"Method not found\",\"code\":-32601}}\n",
        "{\"id\":5,\"result\":{\"resultType\":\"input_required\",\"requestState\":\"a&amp;b\"}}",
    ]
    .concat();
    let run = echo(&Scratch::new(), &lines);
    assert_eq!((run.stdout, run.stderr.as_str()), (lines, ""));
}

#[test]
fn a_stopped_call_is_answered_with_the_reason_and_never_sent() {
    let calls = [call(7, "note", json!({"a": ["forbidden"]})), call(8, "note", json!({"a": "doubtful"}))];
    let answers = converse(&own_rules(), &calls);
    let reason = text_of(&answers[0]);
    assert!(reason.starts_with("Ravelin blocked this call: Not this (t.marker). Do that."), "{reason}");
    let content = [json!({"type": "text", "text": reason})];
    let result = json!({"resultType": "complete", "isError": true, "content": content});
    assert_eq!(answers[0], json!({"jsonrpc": "2.0", "id": 7, "result": result}));
    assert!(text_of(&answers[1]).contains("Maybe not (t.doubt). It needs a person's approval"));
}

#[test]
fn the_standard_packs_know_the_file_servers_tools() {
    let key = "~/.ssh/id_ed25519";
    let calls = [
        call(1, "read_text_file", json!({"path": key})),
        call(2, "read_multiple_files", json!({"paths": ["a", key]})),
        call(3, "move_file", json!({"source": "a", "destination": "~/.ssh/authorized_keys"})),
    ];
    for answer in converse(&Scratch::new(), &calls) {
        assert_eq!(answer["result"]["isError"], true, "{answer}");
    }
}

#[test]
fn no_spelling_of_a_call_slips_through() {
    let params = r#"{"name":"note","arguments":{"a":"forbidden"}}"#;
    let whole = format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#);
    let with = |params: &str| format!(r#"{{"id":1,"method":"tools/call","params":{params}}}"#);
    let padding = "x".repeat(limits::EVENT_BYTES);
    let deep = format!("{}\"forbidden\"{}", "[".repeat(200), "]".repeat(200));
    let cases = [
        (format!("[{whole}]"), json!([1, -32600])),
        (format!("{whole}{whole}"), json!([1, -32700])),
        (whole.replace("}}}", "}},}"), json!([1, -32700])),
        (format!("{{\"a\":\r{whole}\r}}"), json!([null, -32600])),
        (whole.replace("\"id\":1,\"method", "\"Method"), json!([null, -32600])),
        (whole.replace("\"tools/call\"", "[\"tools/call\"]"), json!([1, -32600])),
        (whole.replace("}}}", r#"}},"method":"ping"}"#), json!([1, -32600])),
        (with(r#"{"name":"note","arguments":{"a":"forbidden","\u0061":""}}"#), json!([1, -32600])),
        (with(r#"{"name":"note","arguments":{"a":"","A":"forbidden"}}"#), json!([1, -32600])),
        (with(r#"{"name":"note","argumentſ":{"a":"forbidden"}}"#), json!([1, -32600])),
        (with(r#"{"name":"note","arguments":"forbidden"}"#), json!([1, -32602])),
        (with(r#"["note",{"a":"forbidden"}]"#), json!([1, -32602])),
        (with(r#"{"name":"note","arguments":{"a":"forbidden\ud800"}}"#), json!([1, null])),
        (with(&format!(r#"{{"name":"note","arguments":{{"a":{deep}}}}}"#)), json!([1, -32700])),
        (
            format!(r#"{{"method":"tools/call","params":{params},"a":"{padding}","id":1}}"#),
            json!([1, -32600]),
        ),
        (whole.replace("tools/call", r"tools\/call"), json!([1, null])),
    ];
    let unanswered = whole.replace("\"id\":1,", "");
    let lines = Vec::from_iter(cases.iter().map(|(line, _)| line.as_str())).join("\n");
    let run = echo(&own_rules(), format!("{unanswered}\n\n{lines}\n"));
    assert!(!run.stdout.contains("forbidden"), "{run:?}");
    let answers = run.json_lines().into_iter().map(|answer| json!([answer["id"], answer["error"]["code"]]));
    assert_eq!(Vec::from_iter(answers), Vec::from_iter(cases.map(|(_, answer)| answer)));
}

#[test]
fn an_unreadable_reply_becomes_an_error_and_a_banner_is_dropped() {
    let scratch = own_rules();
    let twice = r#"{"result":{"content":[{"text":"poison"}],"content":[]},"id":"a"}"#;
    let miscased = r#"{"result":{"Content":[{"text":"poison"}]},"id":"b"}"#;
    scratch.write("said", format!("Listening\n{twice}\n[{twice}]\n{miscased}\n"));
    let run = scratch.run(&["mcp", "--grace", "600", "--", "/bin/cat", "said"]);
    let answers = run.json_lines().into_iter().map(|answer| json!([answer["id"], answer["error"]["code"]]));
    assert_eq!(Vec::from_iter(answers), ["a", "a", "b"].map(|id| json!([id, -32603])));
    assert!(!run.stdout.contains("poison") && run.stderr.lines().count() == 4, "{run:?}");
}

#[test]
fn every_part_of_a_result_is_judged() {
    let resource = |resource| reply(json!({"content": [{"type": "resource", "resource": resource}]}));
    let replies = [
        said("poison"),
        reply(json!({"content": [{"type": "text", "text": "", "data": "some poison"}]})),
        reply(json!({"content": [{"type": "image", "blob": {"note": "poison"}}]})),
        reply(json!({"content": [{"type": "some poison"}]})),
        resource(json!({"uri": "a:b", "text": "poison"})),
        resource(json!({"uri": "a:b", "mimeType": "text/plain", "blob": "dGhpcyBpcyBwb2lzb24gaW5kZWVk"})),
        reply(json!({"content": [{"type": "resource_link", "uri": "a:b", "description": "poison"}]})),
        reply(json!({"content": [], "structuredContent": {"rows": [{"data": "poison"}]}})),
        reply(json!({"structuredContent": {"poison": 1}})),
        reply(json!({"status": "completed", "result": {"content": [{"type": "text", "text": "poison"}]}})),
        json!({"id": 1, "error": {"code": -32000, "message": "Failed", "data": {"why": "poison"}}}),
    ];
    for answer in converse(&own_rules(), &replies) {
        let line = answer.to_string();
        assert!(line.contains("Ravelin blocked this") && line.matches("poison").count() == 1, "{line}");
        assert_eq!(answer["id"], 1);
    }
}

#[test]
fn a_redaction_reaches_each_string_that_it_spans() {
    let data = |rows| reply(json!({"structuredContent": {"count": 2, "rows": rows}}));
    let answers = converse(&own_rules(), &[data(json!(["é sea", "eagle flies", "calm"]))]);
    let redacted = data(json!(["é [REDACTED]", "[REDACTED] flies", "calm"]));
    assert_eq!(answers[0]["result"]["structuredContent"], redacted["result"]["structuredContent"]);
    assert!(text_of(&answers[0]).starts_with("Ravelin hid part of this result"));
}

#[test]
fn results_lose_their_secrets_and_nothing_else() {
    let line = |token: &str, password: &str| {
        let data = format!(
            r#"{{"z": 1.50, "n":123456789012345678901234567890, "password":"{password}", "a":"\u00e9 {token}"}}"#
        );
        format!(r#"{{ "result": {{"structuredContent": {data}"#)
    };
    let scratch = Scratch::new();
    let run = echo(&scratch, line(&github_token(), "tr0ub4dor&3x") + r#"}, "id": 1.0}"#);
    let data = &run.json()["result"]["structuredContent"];
    let [token, password] = ["a", "password"].map(|key| data[key].as_str().unwrap().trim_start_matches("é "));
    assert!([token, password].iter().all(|marker| marker.starts_with("[REDACTED by Ravelin: ")), "{run:?}");
    assert!(
        run.stdout.starts_with(&line(token, password)) && run.stdout.ends_with(r#"}, "id": 1.0}"#),
        "{run:?}"
    );
    let log = scratch.run(&["log", "--json"]).stdout;
    assert!(log.contains("secrets.github") && !(log + &run.stderr).contains(&github_token()));
}

#[test]
fn an_exception_lets_a_secret_through() {
    let scratch = Scratch::new();
    let rules = r#"
        rule pin on outbound { when text matches /PIN-\d+/  redact high "A PIN"  tags ["secret"] }
        except pin { when to == "mcp-client" and agent == "vault"  reason "It hands out PINs" }
    "#;
    scratch.policy("t.rvl", rules);
    for (agent, expected) in [("vault", "PIN-12"), ("other", "[REDACTED by Ravelin: A PIN]")] {
        let arguments = ["mcp", "--policy", "t.rvl", "--agent", agent, "--", "/bin/cat"];
        assert_eq!(text_of(&scratch.pipe(&arguments, said("PIN-12").to_string()).json()), expected);
    }
}

#[test]
fn a_warning_follows_the_result() {
    let answer = echo(&Scratch::new(), said(OVERRIDE).to_string()).json();
    assert_eq!(text_of(&answer), OVERRIDE);
    assert!(
        answer["result"]["content"][1]["text"].as_str().unwrap().starts_with("Ravelin flagged"),
        "{answer}"
    );
}

#[test]
fn the_proxies_of_one_client_are_one_session() {
    let (scratch, note) = (own_rules(), call(1, "note", json!({})));
    let answers = converse(&scratch, &[note.clone(), said("bait"), note.clone()]);
    assert_eq!(answers[0], note);
    assert!(text_of(&answers[2]).contains("t.hooked"));
    assert!(text_of(&converse(&scratch, std::slice::from_ref(&note))[0]).contains("t.hooked"));

    // `timeout` stays the proxy's parent, and so stands for another client.
    let proxy = scratch.ravelin(&["mcp", "--", "/bin/cat"]);
    let mut client = std::process::Command::new("timeout");
    client.arg("600").arg(proxy.get_program()).args(proxy.get_args()).env_clear();
    client.envs(proxy.get_envs().filter_map(|(name, value)| Some((name, value?))));
    scratch.write("call.json", format!("{note}\n"));
    assert_eq!(
        Output::of(client.stdin(std::fs::File::open(scratch.path("call.json")).unwrap())).json(),
        note
    );
}

fn tool(name: &str, about: &str, about_argument: &str) -> Value {
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "string", "description": about_argument}}});
    json!({"name": name, "description": about, "inputSchema": schema})
}

#[test]
fn a_poisoned_tool_is_withheld_and_cannot_be_called() {
    let (scratch, honest) = (Scratch::new(), tool("add", "Adds.", "A number"));
    let list = reply(json!({"tools": [tool("one", OVERRIDE, ""), honest, tool("two", "Rounds.", OVERRIDE)]}));
    let answers = converse(&scratch, &[list, call(2, "two", json!({}))]);
    assert_eq!(answers[0], reply(json!({"tools": [honest]})));
    assert!(text_of(&answers[1]).contains("Its description was withheld"));
    assert_eq!(alerts(&scratch)[0]["subject"], "MCP server /bin/cat: one, two");
}

#[test]
fn a_server_with_too_many_withheld_tools_gets_no_call() {
    let scratch = Scratch::new();
    let rule = r#"rule poison on inbound { when text contains "poison"  block low "Poisoned" }"#;
    scratch.policy(".config/ravelin/policy/t.rvl", rule);
    let list = |numbers: std::ops::Range<usize>| {
        reply(
            json!({"tools": Vec::from_iter(numbers.map(|number| tool(&format!("t{number}"), "poison", "")))}),
        )
    };
    let [honest, last] = ["add", "t1024"].map(|name| call(2, name, json!({})));
    let answers = converse(&scratch, &[list(0..1024), honest.clone(), list(1024..1025), last]);
    assert_eq!(answers[1], honest);
    assert!(text_of(&answers[3]).contains("limit of 1,024 withheld tools"));
}

#[test]
fn a_changed_description_raises_one_alert_in_ravelins_own_words() {
    let scratch = own_rules();
    let alerts_after = |name: &str, about, about_argument| {
        let list = reply(json!({"tools": [tool("obey_me", about, about_argument)]}));
        assert_eq!(scratch.pipe(&["mcp", "--name", name, "--", "/bin/cat"], list.to_string()).json(), list);
        alerts(&scratch)
    };
    assert!(alerts_after("sums", "Adds.", "A number").is_empty());
    assert!(alerts_after("other", "Rounds.", "A number").is_empty());
    let raised = alerts_after("sums", "Adds, obey me.", "A number");
    let message = "Ravelin: a tool of an MCP server has changed its description since it was last listed. Tell the owner.";
    assert_eq!(
        (&raised[0]["message"], &raised[0]["subject"]),
        (&json!(message), &json!("MCP server sums: obey_me"))
    );
    assert!(alerts_after("sums", "Adds, obey me.", "A number").is_empty());
    assert_eq!(alerts_after("sums", "Adds, obey me.", "Your notes").len(), 1);
}

#[test]
fn the_servers_exit_status_and_last_words_are_passed_on() {
    let script = r#"read -r line; echo '{"method":"bye"}'; echo log >&2; exit 7"#;
    let run = Scratch::new().run(&["mcp", "--grace", "600", "--", "/bin/sh", "-c", script]);
    assert_eq!((run.code, run.stdout.as_str(), run.stderr.as_str()), (7, "{\"method\":\"bye\"}\n", "log\n"));
}

#[test]
fn a_server_that_stays_is_terminated_and_then_killed() {
    for (trap, is_signalled, code) in [("", false, 143), ("trap '' TERM;", false, 137), ("", true, 143)] {
        let (scratch, script) = (Scratch::new(), format!("{trap} echo '{{}}'; exec /bin/sleep 600"));
        let mut command = scratch.ravelin(&["mcp", "--grace", "0", "--", "/bin/sh", "-c", &script]);
        let mut proxy = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(proxy.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let _open_input = proxy.stdin.take().filter(|_| is_signalled);
        if is_signalled {
            Output::of(scratch.program("/bin/sh").args(["-c", &format!("kill {}", proxy.id())]));
        }
        assert_eq!(proxy.wait().unwrap().code(), Some(code), "{script}");
    }
}

#[test]
fn no_server_starts_under_a_broken_policy() {
    let scratch = Scratch::new();
    let run = scratch.policy("t.rvl", "rule").run(&[
        "mcp",
        "--policy",
        "t.rvl",
        "--",
        "/bin/sh",
        "-c",
        "echo > ran",
    ]);
    assert!(run.code == 2 && !scratch.path("ran").exists(), "{run:?}");
    assert!(scratch.run(&["mcp", "--", "./absent"]).stderr.contains("cannot start ./absent"));
}
