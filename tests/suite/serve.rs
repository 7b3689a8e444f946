//! `ravelin serve`, over real sockets. tests/peers has LiteLLM and the browser.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::judge_mock::{Mock, Reply};
use crate::server::{Response, Server, command, wait_until};
use crate::support::{HEADER, OVERRIDE, Output, Scratch, github_token};

const CHECK: &str = "/v1/check";
const LITELLM: &str = "/beta/litellm_basic_guardrail_api";
const HELLO: &str = r#"{"kind": "outbound", "text": "Hello"}"#;
const BIRDS: &str = r#"rule birds on outbound { when judge "Is about birds"  block low "Birds" }"#;

fn head(length: usize) -> String {
    format!(
        "POST {CHECK} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n"
    )
}

#[test]
fn one_event_and_a_batch_get_the_answers_of_eval() {
    let deep = format!("{}{}", "[".repeat(200), "]".repeat(200));
    let events = [
        json!({"id": 1, "kind": "inbound", "text": OVERRIDE}).to_string(),
        json!({"id": [2], "kind": "outbound", "text": format!("use {}", github_token())}).to_string(),
        format!(r#"{{"id": 3, "kind": "tool_call", "tool": "x", "args": {{"a": {deep}}}}}"#),
        json!({"id": 4, "kind": "outbound"}).to_string(),
        json!({"kind": "outbound", "text": "Hi", github_token(): 1}).to_string(),
        "7".to_owned(),
    ];
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    let expected = scratch.pipe(&["eval"], events.join("\n")).stdout;
    let batch = server.post(CHECK, format!("\u{feff}\r\n[\r\n{}\r\n]\r\n", events.join(",\r\n")));
    let lines = Vec::from_iter(expected.lines());
    assert_eq!(batch.body, format!("[{}]", lines.join(",").replace("\"line ", "\"event ")));
    assert!(
        batch.status == 200 && batch.body.contains("limit.nesting") && !batch.body.contains(&github_token())
    );
    for (index, event) in events.iter().enumerate() {
        let single = server.post(CHECK, event);
        assert_eq!(single.body, lines[index].replace(&format!("line {}: ", index + 1), ""));
        assert_eq!(single.status, if index < 3 { 200 } else { 400 });
    }
    assert_eq!(server.post(CHECK, "[]").body, "[]");
    assert_eq!(scratch.run(&["log", "--json", "--rule", "secrets.github"]).json_lines().len(), 2);
}

#[test]
fn an_events_time_revives_no_exception() {
    let rule = r#"rule hello on outbound { when text contains "hello"  block low "A greeting" }
        except hello { when text contains "hello"  reason "For a while"  until 2020-01-01 }"#;
    let event = json!({"kind": "outbound", "text": "Hello", "time": "2019-06-01T00:00:00Z"}).to_string();
    let scratch = Scratch::new();
    let server = Server::start(scratch.policy("p.rvl", rule), &["--policy", "p.rvl"]);
    assert_eq!(scratch.pipe(&["eval", "--policy", "p.rvl"], &event).json()["action"], "allow");
    assert_eq!(server.post(CHECK, event).json()["action"], "block");
}

#[test]
fn an_oversize_name_from_litellm_blocks_before_any_text_is_judged() {
    let (scratch, name) = (Scratch::new(), "n".repeat(ravelin_engine::limits::NAME_BYTES + 1));
    let server = Server::start(&scratch, &[]);
    for request in [
        json!({"input_type": "request", "litellm_trace_id": name}),
        json!({"input_type": "request", "request_data": {"user_api_key_user_id": name}}),
    ] {
        let answer = server.post(LITELLM, request).json();
        assert_eq!(answer["action"], "BLOCKED");
        assert!(answer["blocked_reason"].as_str().unwrap().contains("4 KiB"), "{answer}");
    }
}

#[test]
fn litellm_is_told_to_hold_back_all_of_a_stream() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    let answer =
        server.post(LITELLM, json!({"input_type": "response", "texts": ["Thé key is ghp_V"]})).json();
    assert_eq!(answer, json!({"action": "NONE", "stream_holdback_chars": [16]}));
}

#[test]
fn what_is_no_request_is_refused_with_its_cause() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    server.post(CHECK, "").assert_refused(400, "EOF");
    server.post(CHECK, format!("{HELLO}\n{HELLO}")).assert_refused(400, "trailing characters");
    server.post(CHECK, format!("[{HELLO},")).assert_refused(400, "the batch is malformed");
    server.post(CHECK, json!(vec![0; 10_001])).assert_refused(413, "10000 events");
    server.post(LITELLM, json!({"texts": ["Hi"]})).assert_refused(400, "input_type");
    server.post(LITELLM, json!({"input_type": github_token()})).assert_refused(400, "[REDACTED]");
    server.post("/playground", HELLO).assert_refused(400, "`rules`");
    server.post("/v2/check", HELLO).assert_refused(404, CHECK);
    server.get(CHECK).assert_refused(405, "POST");
    Response::read(server.open([head(1).as_bytes(), b"\xff"].concat())).assert_refused(400, "expected value");
    assert_eq!(server.request("GET /healthz", &[&format!("X: {}", "a".repeat(200_000))], "").status, 431);
}

#[test]
fn sizes_are_bounded_however_a_body_is_sent() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--timeout", "120"]);
    let large =
        server.post(CHECK, format!(r#"{{"id": 9, "kind": "outbound", "text": "{}"}}"#, "a".repeat(16 << 20)));
    let verdict = large.json();
    assert_eq!((&verdict["id"], &verdict["findings"][0]["rule"]), (&json!(9), &json!("limit.event_size")));

    Response::read(server.open(head(1 << 40))).assert_refused(413, "32 MiB");
    server.post("/playground", " ".repeat(1 << 20)).assert_refused(413, "256 KiB");
    let chunks = format!("10000\r\n{}\r\n", " ".repeat(0x10000)).repeat(5);
    let chunked =
        format!("POST /playground HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n{chunks}");
    Response::read(server.open(chunked)).assert_refused(413, "256 KiB");
}

#[test]
fn large_bodies_share_a_budget_that_small_ones_do_not_need() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--timeout", "120"]);
    let unfinished = head(32 << 20) + &" ".repeat((32 << 20) - 1);
    let hogs = [server.open(&unfinished), server.open(&unfinished)];
    let padded = " ".repeat(256 << 10) + HELLO;
    // Once the server has read both, or else has refused one of them to make room for this.
    let is_refused = |hog: &TcpStream| hog.set_nonblocking(true).and_then(|()| hog.peek(&mut [0])).is_ok();
    wait_until(|| server.post(CHECK, &padded).status == 503 || hogs.iter().any(is_refused));
    assert_eq!(server.post(CHECK, HELLO).status, 200);
    drop(hogs);
    wait_until(|| server.post(CHECK, &padded).status == 200);
}

#[test]
fn connections_are_bounded() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--max-connections", "2", "--timeout", "120"]);
    let idle = [server.open(""), server.open("")];
    Response::read(server.open("")).assert_refused(503, "limit of 2 connections");
    drop(idle);
    wait_until(|| server.get("/healthz").status == 200);
}

#[test]
fn slow_clients_are_cut_off() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--timeout", "1"]);
    let (silent, headless, bodiless) =
        (server.open(""), server.open("POST /v1/ch"), server.open(head(9) + "{"));
    for mut stream in [silent, headless] {
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    }
    Response::read(bodiless).assert_refused(408, "within 1 s");
    // It asks for more than the sockets can hold, and reads none of it.
    let _deaf = server.open("GET /page.js HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(2_000));
    wait_until(|| server.has_metric("ravelin_connections 1"));
}

#[test]
fn other_sites_are_refused() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--allow-host", "Guard.internal"]);
    let check = |headers: &[&str]| server.request("POST /v1/check", headers, HELLO);
    for host in ["127.0.0.1:9", "LOCALHOST", "[::1]:7283", "guard.internal:443"] {
        assert_eq!(
            check(&[&format!("Host: {host}"), &format!("Origin: https://{host}")]).status,
            200,
            "{host}"
        );
    }
    for host in ["site.example", "localhost.site.example", "127.0.0.1.site.example", "192.0.2.1", ""] {
        check(&[&format!("Host: {host}")]).assert_refused(403, "Host");
    }
    check(&["Host: localhost", "Host: site.example"]).assert_refused(403, "Host");
    for origin in ["http://site.example", "null", "http://localhost:3000", "http://localhost.site.example"] {
        check(&[&format!("Origin: {origin}")]).assert_refused(403, "Origin");
    }
    server.request("GET /", &["Host: site.example"], "").assert_refused(403, "Host");
}

#[test]
fn a_token_guards_all_but_health_and_the_page() {
    let scratch = Scratch::new();
    scratch.write("token", "\u{feff}open-sesame\r\n");
    let from_file = Server::of(command(&scratch, &["--token-file", "token"]).env("RAVELIN_TOKEN", "other"));
    let from_variable = Server::of(command(&scratch, &[]).env("RAVELIN_TOKEN", "open-sesame"));
    for server in [from_file, from_variable] {
        let check = |header| server.request("POST /v1/check", &[header], HELLO);
        for right in [
            "Authorization: Bearer open-sesame",
            "authorization: bearer  open-sesame",
            "X-Api-Key: open-sesame",
        ] {
            assert_eq!(check(right).status, 200, "{right}");
        }
        for wrong in
            ["Authorization: Bearer open", "Authorization: open-sesame", "X-Api-Key: other", "X-Api-Key:"]
        {
            check(wrong).assert_refused(401, "token");
        }
        [CHECK, LITELLM, "/playground"]
            .iter()
            .for_each(|path| server.post(path, HELLO).assert_refused(401, "token"));
        assert!(server.get("/metrics").head.contains("www-authenticate: Bearer"));
        assert_eq!([server.get("/healthz").status, server.get("/").status], [200, 200]);
    }
}

#[test]
fn it_does_not_start_unguarded_or_broken() {
    let scratch = Scratch::new();
    scratch.write("empty", "\n").policy("broken.rvl", "rule");
    let running = Server::start(&scratch, &[]);
    for (arguments, cause) in [
        (["--listen", "0.0.0.0:0"], "needs a token"),
        (["--listen", "[::]:0"], "needs a token"),
        (["--listen", "7283"], "an address and a port"),
        (["--listen", &running.address.to_string()], "cannot listen on"),
        (["--token-file", "empty"], "one word"),
        (["--token-file", "absent"], "cannot read absent"),
        (["--allow-host", "*"], "one host name"),
        (["--policy", "broken.rvl"], "the policy has errors"),
    ] {
        let output = Output::of(scratch.ravelin(&["serve"]).args(arguments).env("RAVELIN_TOKEN", ""));
        assert!(output.code == 2 && output.stderr.contains(cause), "{output:?}");
    }
}

#[test]
fn metrics_count_requests_verdicts_and_rules() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    let leak = json!({"kind": "outbound", "text": format!("{0} and {0}", github_token())});
    let verdicts = server.post(CHECK, format!("[{HELLO}, {HELLO}, {leak}]")).json();
    server.get("/a-word-of-the-client");
    let metrics = server.get("/metrics").body;
    for line in [
        r#"ravelin_http_requests_total{route="check",status="200"} 1"#,
        r#"ravelin_http_requests_total{route="unknown",status="404"} 1"#,
        r#"ravelin_verdicts_total{action="allow"} 2"#,
        r#"ravelin_verdicts_total{action="redact"} 1"#,
        r#"ravelin_rule_hits_total{rule="secrets.github"} 1"#,
        "ravelin_check_duration_seconds_count 1",
        &format!("ravelin_policy_info{{digest={}}} 1", verdicts[0]["policy"]),
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line}\n{metrics}");
    }
}

/// A server whose judge says yes, once for each message on the channel.
fn with_held_judge(scratch: &Scratch) -> (Server, Mock, mpsc::Sender<()>) {
    let (release, held) = mpsc::channel();
    let held = Mutex::new(held);
    let judge =
        Mock::new(move |_| held.lock().unwrap().recv().map_or(Reply::Silence, |()| Reply::fits(true)));
    scratch
        .write("c.toml", judge.table("chat", ""))
        .policy("p.rvl", &format!("{BIRDS} hooks {{ timeout 60s }}"));
    (Server::start(scratch, &["--policy", "p.rvl", "--config", "c.toml", "--timeout", "120"]), judge, release)
}

#[test]
fn health_is_answered_while_every_thread_waits_for_a_judge() {
    let scratch = Scratch::new();
    let (server, judge, release) = with_held_judge(&scratch);
    let waiting = Vec::from_iter((0..40).map(|number| {
        server.begin("POST /v1/check", &[], &HELLO.replace("Hello", &format!("Wren {number}")))
    }));
    wait_until(|| judge.requests().len() == 32);
    assert_eq!(server.get("/healthz").json(), json!({"status": "ok"}));
    assert!(server.has_metric("ravelin_check_duration_seconds_count 0"));
    waiting.iter().for_each(|_| release.send(()).unwrap());
    waiting.into_iter().for_each(|stream| assert_eq!(Response::read(stream).json()["reason"], "Birds"));
}

#[cfg(unix)]
#[test]
fn a_signal_lets_requests_finish_and_a_second_does_not() {
    use rustix::process::Signal;
    for is_patient in [true, false] {
        let scratch = Scratch::new();
        let (mut server, judge, release) = with_held_judge(&scratch);
        let (_idle, under_way) = (server.open(""), server.begin("POST /v1/check", &[], HELLO));
        wait_until(|| !judge.requests().is_empty());
        server.signal(Signal::TERM);
        wait_until(|| TcpStream::connect(server.address).is_err());
        if is_patient {
            release.send(()).unwrap();
            assert_eq!(Response::read(under_way).json()["reason"], "Birds");
        } else {
            server.signal(Signal::INT);
        }
        assert_eq!(server.exit_code(), Some(if is_patient { 0 } else { 2 }));
    }
}

#[test]
fn a_client_may_stop_sending_before_it_reads() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    let mut stream = server.open(head(HELLO.len()));
    stream.write_all(HELLO.as_bytes()).and_then(|()| stream.shutdown(std::net::Shutdown::Write)).unwrap();
    assert_eq!(Response::read(stream).json()["action"], "allow");
}

fn try_rules(server: &Server, declarations: &str) -> Response {
    server.post("/playground", json!({"rules": format!("{HEADER}{declarations}"), "events": [HELLO]}))
}

#[test]
fn the_playground_leaves_no_trace() {
    let scratch = Scratch::new();
    let (server, judge, _release) = with_held_judge(&scratch);
    let rules = r#"rule hello on outbound { when text contains "hello" or judge "Greets"  block high "Hi" }
        rule rude on outbound { when text contains "oi" or judge "Is rude"  warn high "Rude" }"#;
    let tried = try_rules(&server, rules).json();
    let verdict = &tried["steps"][0]["verdict"];
    assert_eq!(verdict["findings"][0]["span"], json!([0, 5]), "{tried}");
    assert_eq!(tried["diagnostics"][0]["code"], "ravelin::missing_example");
    assert_eq!(try_rules(&server, "rule").json()["steps"], Value::Null);
    let metrics = server.get("/metrics").body;
    assert!(!metrics.contains("t.hello") && !metrics.contains(verdict["policy"].as_str().unwrap()));
    assert!(judge.requests().is_empty() && !scratch.path(".local").exists());
}

#[test]
fn the_playground_follows_a_run_past_a_step_that_is_no_event() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    let rules = format!("{HEADER}limit replies on outbound {{ count  per session  over 1m  block above 1 }}");
    let later = r#"{"kind": "outbound", "text": "hello", "time": "2999-01-01T00:00:00Z"}"#;
    let events = [HELLO, r#"{"kind": "outbound"}"#, HELLO, later, r#"{"kind": "inbound", "text": "hello"}"#];
    let tried = server.post("/playground", json!({"rules": rules, "events": events})).json();
    let each =
        |pointer| Vec::from_iter(tried["steps"].as_array().unwrap().iter().map(|it| it.pointer(pointer)));
    assert_eq!(json!(each("/verdict/action")), json!(["allow", null, "block", "allow", "allow"]));
    assert_eq!(json!(each("/limits/0/total")), json!(["1", null, "1", "1", null]));
    assert_eq!(json!(each("/is_judged")), json!([true, null, true, true, false]));
    assert!(tried["steps"][1]["error"].as_str().unwrap().contains("missing field `text`"));
}

#[test]
fn the_playground_cuts_off_rules_that_take_too_long() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &["--timeout", "1"]);
    let rule = |number| {
        format!("rule r{number} on outbound {{ when text matches /{number}\\pL{{900}}/u  warn low \"L\" }}\n")
    };
    try_rules(&server, &String::from_iter((0..2_000).map(rule))).assert_refused(422, "limits of 1 s");
    wait_until(|| try_rules(&server, "").json()["steps"][0]["verdict"]["action"] == "allow");
}
