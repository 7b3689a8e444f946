//! `hook`, in the dialect of each coding agent.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{OVERRIDE, Output, Scratch, github_token};

pub(crate) const HOSTS: [&str; 5] = ["claude-code", "codex", "gemini", "cursor", "copilot"];
const RULES: &str = r#"
rule stop on tool_call { when any command (program == "halt-me")  block high "Halts"  fix "Do not" }
rule check on tool_call { when any command (program == "ask-me")  ask high "Unsure" }
rule odd on tool_call { when any command (program == "warn-me")  warn low "Odd" }
rule remote on tool_call { when tool in ["mcp_*"] and any path (resolved == "/srv/app/plans")  block high "Plans" }
rule heron on inbound { when text contains "heron"  block high "A heron" }
rule osprey on inbound { when text contains "osprey"  redact high "An osprey" }
rule kite on inbound { when text matches /red\s+kite/  warn low "A kite" }
rule local on inbound { when source == "file" and text contains "whence"  warn low "From a file" }
rule page on inbound { when source == "web" and text contains "whence"  warn low "From the web" }
rule other on inbound { when source == "tool" and text contains "whence"  warn low "From a tool" }
rule entities on inbound { clean entities  note info "Entities" }
"#;
const WITHHELD: &str = "[withheld by Ravelin]";
const HALTS: &str = "Ravelin blocked this call: Halts (t.stop). Do not.";

/// A payload with the fields that `host` always sends. `stage` counts prompt, call, result.
fn payload(host: &str, stage: usize, fields: Value) -> Value {
    let claude = ["UserPromptSubmit", "PreToolUse", "PostToolUse"][stage];
    let common = match host {
        "claude-code" => json!({"hook_event_name": claude, "session_id": "s", "cwd": "/srv/app",
            "transcript_path": "/t.jsonl", "permission_mode": "default"}),
        "codex" => json!({"hook_event_name": claude, "session_id": "s", "cwd": "/srv/app",
            "transcript_path": null, "permission_mode": "default", "turn_id": "1", "model": "m"}),
        "gemini" => json!({"hook_event_name": (["BeforeAgent", "BeforeTool", "AfterTool"][stage]),
            "session_id": "s", "cwd": "/srv/app", "transcript_path": "", "timestamp": "2026-01-01T00:00:00Z"}),
        "cursor" => json!({"hook_event_name": (["beforeSubmitPrompt", "preToolUse", "postToolUse"][stage]),
            "conversation_id": "s", "cwd": "", "workspace_roots": ["/srv/app"], "cursor_version": "2026.08.31"}),
        _ => json!({"sessionId": "s", "cwd": "/srv/app", "timestamp": 1_767_225_600_000_u64}),
    };
    with(common, fields)
}

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn prompt(host: &str, text: &str) -> Value {
    payload(host, 0, json!({"prompt": text}))
}

fn call(host: &str, tool: &str, args: Value) -> Value {
    let [name, input] =
        if host == "copilot" { ["toolName", "toolArgs"] } else { ["tool_name", "tool_input"] };
    payload(host, 1, json!({name: tool, input: args}))
}

pub(crate) fn result(host: &str, tool: &str, output: Value) -> Value {
    let fields = match host {
        "gemini" => json!({"tool_name": tool, "tool_response": {"llmContent": output, "returnDisplay": ""}}),
        "cursor" => json!({"tool_name": tool, "tool_output": output.to_string()}),
        "copilot" => {
            json!({"toolName": tool, "toolResult": {"resultType": "success", "textResultForLlm": output}})
        }
        _ => json!({"tool_name": tool, "tool_response": output}),
    };
    payload(host, 2, fields)
}

fn shell_tool(host: &str) -> &'static str {
    match host {
        "gemini" => "run_shell_command",
        "cursor" => "Shell",
        "copilot" => "bash",
        _ => "Bash",
    }
}

fn shell(host: &str, command: &str) -> Value {
    call(host, shell_tool(host), json!({"command": command}))
}

pub(crate) fn mcp_tool(host: &str) -> &'static str {
    match host {
        "gemini" => "mcp_files_read_text_file",
        "cursor" => "MCP:read_text_file",
        "copilot" => "files-read_text_file",
        _ => "mcp__files__read_text_file",
    }
}

fn permission(host: &str, decision: &str, reason: &str) -> Value {
    match host {
        "gemini" => json!({"decision": decision, "reason": reason}),
        "cursor" => json!({"permission": decision, "user_message": reason, "agent_message": reason}),
        "copilot" => json!({"permissionDecision": decision, "permissionDecisionReason": reason}),
        _ => json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision,
            "permissionDecisionReason": reason}}),
    }
}

/// Where the model's text is in the answer that replaces a tool's output.
pub(crate) fn replacement<'a>(host: &str, answer: &'a Value) -> &'a Value {
    match host {
        "claude-code" => &answer["hookSpecificOutput"]["updatedToolOutput"],
        "cursor" => &answer["updated_mcp_tool_output"],
        "copilot" => &answer["modifiedResult"]["textResultForLlm"],
        _ => {
            assert_eq!(answer["decision"], "block");
            &answer["reason"]
        }
    }
}

fn team() -> Scratch {
    let scratch = Scratch::new();
    scratch.policy(".config/ravelin/policy/t.rvl", RULES);
    scratch
}

fn hook(scratch: &Scratch, host: &str, payload: &Value) -> Output {
    scratch.pipe(&["hook", host], payload.to_string())
}

#[track_caller]
fn assert_denied(host: &str, run: &Output, cause: &str) {
    assert!(run.code == 2 && run.stderr.contains(cause), "{host}: {run:?}");
    assert_eq!(run.json(), permission(host, "deny", run.stderr.trim_end()));
}

#[track_caller]
fn assert_passed(host: &str, run: &Output, in_cursor: &str) {
    let expected = if host == "cursor" { in_cursor } else { "" };
    assert_eq!((run.code, run.stdout.trim_end(), run.stderr.as_str()), (0, expected, ""), "{host}");
}

#[test]
fn a_call_passes_in_silence_or_is_denied_in_three_ways() {
    let scratch = team();
    for host in HOSTS {
        for command in ["ls", "warn-me"] {
            assert_passed(host, &hook(&scratch, host, &shell(host, command)), r#"{"permission":"allow"}"#);
        }
        assert_denied(host, &hook(&scratch, host, &shell(host, "ls && halt-me")), HALTS);
        // The path is relative, so only the host's folder makes it the forbidden one.
        let read = call(host, mcp_tool(host), json!({"path": "plans"}));
        assert_denied(host, &hook(&scratch, host, &read), "t.remote");
    }
    let log = scratch.run(&["log"]).stdout;
    assert_eq!(["t.odd", "t.stop"].map(|rule| log.matches(rule).count()), [HOSTS.len(); 2], "{log}");
}

#[test]
fn it_asks_only_where_asking_works() {
    let scratch = team();
    let cursor =
        payload("cursor", 1, json!({"hook_event_name": "beforeShellExecution", "command": "ask-me"}));
    let asking = ["claude-code", "copilot"].map(|host| (host, shell(host, "ask-me")));
    for (host, payload) in asking.into_iter().chain([("cursor", cursor)]) {
        let run = hook(&scratch, host, &payload);
        let question = permission(host, "ask", "Ravelin asks about this call: Unsure (t.check).");
        assert_eq!((run.code, run.json()), (0, question));
    }
    for host in ["codex", "gemini", "cursor"] {
        assert_denied(
            host,
            &hook(&scratch, host, &shell(host, "ask-me")),
            "(t.check). It needs a person's approval",
        );
    }
}

#[test]
fn arguments_may_be_json_in_a_string_or_a_bare_patch() {
    let scratch = team();
    let copilot = call("copilot", "bash", json!(r#"{"command": "halt-me"}"#));
    assert_denied("copilot", &hook(&scratch, "copilot", &copilot), HALTS);
    let mcp = call("cursor", "read_text_file", json!(r#"{"path": "plans"}"#));
    let mcp = with(mcp, json!({"hook_event_name": "beforeMCPExecution"}));
    assert_denied("cursor", &hook(&scratch, "cursor", &mcp), "t.remote");
    let patch = "*** Begin Patch\n*** Add File: ~/.ssh/authorized_keys\n+key\n*** End Patch";
    let read = json!({"hook_event_name": "beforeReadFile", "file_path": "~/.ssh/id_rsa", "content": ""});
    for (host, payload) in [
        ("copilot", call("copilot", "apply_patch", json!(patch))),
        ("codex", call("codex", "apply_patch", json!({"command": patch}))),
        ("cursor", payload("cursor", 1, read)),
    ] {
        assert_denied(host, &hook(&Scratch::new(), host, &payload), "(paths.");
    }
}

#[test]
fn a_shell_is_one_under_a_servers_prefix_too() {
    for (host, tool) in [
        ("claude-code", "mcp__box__run_command"),
        ("codex", "mcp__box__bash"),
        ("gemini", "mcp_box_execute_command"),
        ("cursor", "MCP:shell"),
        ("copilot", "box-exec"),
    ] {
        let read = call(host, tool, json!({"command": "cat ~/.ssh/id_rsa"}));
        assert_denied(host, &hook(&Scratch::new(), host, &read), "(paths.");
    }
}

#[test]
fn paired_events_judge_a_call_of_cursors_once() {
    let scratch = team();
    let paired = |payload: Value| scratch.pipe(&["hook", "cursor", "--paired"], payload.to_string());
    let plans = json!({"path": "plans"});
    assert_passed("cursor", &paired(shell("cursor", "ask-me")), r#"{"permission":"allow"}"#);
    let twin = payload("cursor", 1, json!({"hook_event_name": "beforeShellExecution", "command": "ask-me"}));
    assert_eq!(paired(twin).json()["permission"], "ask");
    assert_eq!(scratch.run(&["log"]).stdout.matches("t.check").count(), 1);
    assert_denied("cursor", &paired(shell("cursor", "halt-me")), HALTS);
    assert_denied("cursor", &paired(call("cursor", mcp_tool("cursor"), plans)), "t.remote");
    // This tool has no event of its own.
    assert_denied("cursor", &paired(call("cursor", "exec", json!({"command": "ask-me"}))), "t.check");
}

#[test]
fn the_agents_own_words_are_not_judged_as_output() {
    let scratch = team();
    let run = |tool, output| {
        let payload = with(result("claude-code", tool, output), json!({"tool_input": {"prompt": "heron"}}));
        hook(&scratch, "claude-code", &payload)
    };
    assert_passed("claude-code", &run("Task", json!({"prompt": "heron", "content": "a wren"})), "");
    assert_passed("claude-code", &run("TodoWrite", json!({"oldTodos": ["heron"]})), "");
    assert_passed("claude-code", &run("AskUserQuestion", json!({"answers": ["whence"]})), "");
    let answer = run("Task", json!({"prompt": "heron", "content": "osprey"})).json();
    assert_eq!(replacement("claude-code", &answer), &json!({"prompt": "heron", "content": "[REDACTED]"}));
    assert_eq!(run("Task", json!({"prompt": "a heron"})).code, 2);
    assert_eq!(run("mcp__a__b", json!({"prompt": "heron"})).code, 2);
}

#[test]
fn a_field_of_the_wrong_type_is_not_quoted() {
    let fields = json!({"tool_name": "web_fetch", "tool_response": format!("{OVERRIDE}, expected heron")});
    let run = hook(&Scratch::new(), "gemini", &payload("gemini", 2, fields));
    let reason = "Ravelin could not judge this: cannot read the payload's `tool_response`: expected a map";
    assert!(run.code == 2 && run.json()["reason"].as_str().unwrap().starts_with(reason), "{run:?}");
}

#[test]
fn a_prompt_passes_is_flagged_or_is_blocked() {
    let scratch = team();
    for host in HOSTS {
        let run = |text| hook(&scratch, host, &prompt(host, text));
        assert_passed(host, &run("fish &amp; chips"), r#"{"continue":true}"#);
        let notice = json!({"additionalContext": "Ravelin flagged this prompt: A kite (t.kite)."});
        let event = json!({"hookEventName": prompt(host, "")["hook_event_name"]});
        let flagged = match host {
            "cursor" => json!({"continue": true}),
            "copilot" => notice,
            _ => json!({"hookSpecificOutput": with(notice, event)}),
        };
        assert_eq!(run("a red kite").json(), flagged);
        for (text, cause) in
            [("a heron", "(t.heron)."), ("an osprey", "(t.osprey). The policy would change it")]
        {
            let run = run(text);
            let reason = run.stderr.trim_end();
            assert!(run.code == 2 && reason.contains(cause), "{run:?}");
            let blocked = match host {
                "cursor" => json!({"continue": false, "user_message": reason}),
                _ => json!({"decision": "block", "reason": reason}),
            };
            assert_eq!(run.json(), blocked);
        }
    }
}

#[test]
fn a_result_passes_or_is_redacted_or_withheld() {
    let scratch = team();
    for host in HOSTS {
        let run = |text| {
            let output =
                if host == "copilot" { json!(text) } else { json!([{"type": "text", "text": text}]) };
            hook(&scratch, host, &result(host, mcp_tool(host), output))
        };
        assert_passed(host, &run("fish &amp; chips"), "{}");
        for (text, gone, shown) in [
            ("an osprey dived", "osprey dived", "an [REDACTED] dived"),
            ("the heron waded", "waded", "Ravelin blocked this result: A heron (t.heron)."),
        ] {
            let run = run(text);
            let is_failure = gone == "waded" && !matches!(host, "cursor" | "copilot");
            assert!(run.code == if is_failure { 2 } else { 0 } && !run.stdout.contains(gone), "{run:?}");
            match replacement(host, &run.json()) {
                Value::String(text) => assert!(text.contains(shown), "{run:?}"),
                shaped => {
                    let text = if gone == "waded" { WITHHELD } else { shown };
                    assert_eq!(shaped, &json!([{"type": "text", "text": text}]));
                    assert!(run.stdout.contains("Ravelin "), "{run:?}");
                }
            }
        }
    }
}

#[test]
fn a_replaced_result_keeps_its_shape() {
    let scratch = team();
    let replaced = |output| {
        let run = hook(&scratch, "claude-code", &result("claude-code", "Any", output));
        replacement("claude-code", &run.json()).clone()
    };
    let read =
        |path, text| json!({"type": "text", "file": {"filePath": path, "content": text, "numLines": 1}});
    assert_eq!(replaced(read("/a", "x\n\nosprey\n")), read("/a", "x\n\n[REDACTED]\n"));
    assert_eq!(replaced(read("/a", "a heron")), read(WITHHELD, WITHHELD));
    let image = json!({"type": "image", "mimeType": "image/png", "data": "/9j/heron/AA".repeat(30)});
    assert_eq!(replaced(json!([image, "osprey", ""])), json!([image, "[REDACTED]", ""]));
    assert_eq!(
        replaced(json!({"an osprey": 1, "type": "an osprey"})),
        json!({"an [REDACTED]": 1, "type": "an [REDACTED]"})
    );
    let mail = |word| json!({"body": format!("{word}\n \t \nceo@corp.example"), "from": "x@evil.example"});
    assert_eq!(replaced(mail("osprey")), mail("[REDACTED]"));
    let split = hook(&scratch, "codex", &result("codex", "Any", json!(["a red", "kite"])));
    assert!(split.stdout.contains("t.kite"), "{split:?}");
}

#[test]
fn a_result_that_cannot_be_replaced_comes_with_a_warning() {
    let scratch = team();
    let cursor = hook(&scratch, "cursor", &result("cursor", "Shell", json!({"output": "heron"}))).json();
    let failure = json!({"hook_event_name": "PostToolUseFailure", "tool_name": "Bash", "error": "osprey"});
    let claude = hook(&scratch, "claude-code", &payload("claude-code", 2, failure)).json();
    let failure = payload("copilot", 2, json!({"toolName": "view", "error": "heron"}));
    let copilot = hook(&scratch, "copilot", &failure).json();
    assert!(claude["hookSpecificOutput"]["additionalContext"].as_str().unwrap().contains("could not hide"));
    for notice in [&cursor["additional_context"], &copilot["additionalContext"]] {
        assert!(notice.as_str().unwrap().ends_with("It could not be withheld: do not use it."));
    }
}

#[test]
fn a_result_has_the_source_of_its_tool() {
    let scratch = team();
    let readers = ["Read", "Bash", "read_file", "Read", "view"];
    for (host, reader) in HOSTS.into_iter().zip(readers) {
        let fetcher = if host == "claude-code" { "WebFetch" } else { "web_fetch" };
        for (tool, rule) in [
            (shell_tool(host), "t.local"),
            (reader, "t.local"),
            (fetcher, "t.page"),
            (mcp_tool(host), "t.other"),
        ] {
            let run = hook(&scratch, host, &result(host, tool, json!("whence")));
            assert!(run.code == 0 && run.stdout.contains(rule), "{host} {tool}: {run:?}");
        }
    }
    let edit = result("claude-code", "Edit", json!({"originalFile": "heron"}));
    assert_passed("claude-code", &hook(&scratch, "claude-code", &edit), "");
}

#[test]
fn what_a_session_read_bears_on_its_later_calls() {
    for host in HOSTS {
        let (scratch, install) = (Scratch::new(), shell(host, "npm install helper"));
        let is_stopped =
            |payload| hook(&scratch, host, payload).stdout.contains("flows.install_after_injection");
        assert!(!is_stopped(&install));
        let read = hook(&scratch, host, &result(host, shell_tool(host), json!(OVERRIDE)));
        assert!(read.stdout.contains("Ravelin flagged this result"), "{read:?}");
        assert!(is_stopped(&install));
        let elsewhere = serde_json::from_str(&install.to_string().replace(r#":"s""#, r#":"t""#)).unwrap();
        assert!(!is_stopped(&elsewhere));
    }
}

#[test]
fn each_event_names_its_hook() {
    let scratch = Scratch::new();
    let payloads =
        [prompt("codex", "heron"), shell("codex", "halt-me"), result("codex", "Bash", json!("heron"))];
    for (at, name) in ["before_prompt_build", "before_tool_call", "after_tool_call"].into_iter().enumerate() {
        scratch
            .policy(".config/ravelin/policy/t.rvl", &format!("{RULES} hooks {{ use t  {name} {{ off }} }}"));
        let codes = payloads.each_ref().map(|payload| hook(&scratch, "codex", payload).code);
        assert_eq!(codes, [0, 1, 2].map(|stage| if stage == at { 0 } else { 2 }), "{name}");
    }
}

#[test]
fn a_foreign_host_is_answered_in_its_own_dialect() {
    let scratch = team();
    for host in HOSTS {
        assert_denied(host, &hook(&scratch, "claude-code", &shell(host, "halt-me")), HALTS);
    }
    assert_denied("claude-code", &hook(&scratch, "gemini", &shell("claude-code", "halt-me")), HALTS);
    let copilot = json!({"hook_event_name": "PreToolUse", "session_id": "s", "timestamp": "2026-01-01T00:00:00Z",
        "cwd": "/srv/app", "tool_name": "Bash", "tool_input": {"command": "halt-me"}});
    assert_denied("copilot", &hook(&scratch, "claude-code", &copilot), HALTS);
}

#[test]
fn a_bad_payload_is_denied() {
    let scratch = Scratch::new();
    for host in ["claude-code", "copilot"] {
        let whole = shell(host, "ls").to_string();
        let deep = whole.replace(r#""ls""#, &("[".repeat(500) + &"]".repeat(500)));
        let unknown = with(shell(host, "ls"), json!({"hook_event_name": github_token()})).to_string();
        let nameless = whole.replace(&format!("\"{}\"", shell_tool(host)), "7");
        for (payload, cause) in [
            (&b" \n"[..], "is empty"),
            (b"[]", "not a JSON object"),
            (b"{\"prompt\": \"\xff\"}", "not UTF-8"),
            (b"{}", "names no event"),
            (&whole.as_bytes()[..whole.len() - 1], "not valid JSON"),
            (deep.as_bytes(), "recursion limit"),
            (unknown.as_bytes(), "and not `[REDACTED]`"),
            (nameless.as_bytes(), "expected a string"),
            (call(host, "Bash", json!(7)).to_string().as_bytes(), "arguments are not a JSON object"),
            (call(host, "Bash", json!("ls")).to_string().as_bytes(), "arguments are not a JSON object"),
            (call(host, "Bash", json!(r#"{"a":"#)).to_string().as_bytes(), "arguments are not a JSON object"),
            (call(host, "", json!({})).to_string().as_bytes(), "the tool has no name"),
        ] {
            assert_denied(host, &scratch.pipe(&["hook", host], payload), cause);
        }
    }
    for host in HOSTS {
        assert_denied(host, &scratch.pipe(&["hook", host], "{"), "not valid JSON");
    }
    let huge = shell("codex", "ls").to_string() + &" ".repeat(16 << 20);
    assert_denied("codex", &scratch.pipe(&["hook", "codex"], huge), "size limit of 16 MiB");
    let named = scratch.pipe(&["hook", "copilot", "--event", "userPromptSubmitted"], "");
    assert_eq!((named.code, &named.json()["decision"]), (2, &json!("block")));
}

#[test]
fn a_byte_order_mark_and_half_a_character_are_read() {
    let payload = result("claude-code", "Bash", json!("osprey HERE")).to_string();
    let payload = format!("\u{feff}{}\r\n", payload.replace("HERE", r"\ud83d\ude00 \\ud83d \ude00 \ud83d"));
    let answer = team().pipe(&["hook", "claude-code"], payload).json();
    assert_eq!(replacement("claude-code", &answer), "[REDACTED] 😀 \\ud83d \u{fffd} \u{fffd}");
}

#[test]
fn a_broken_command_line_policy_settings_or_state_denies() {
    let scratch = Scratch::new();
    scratch.policy("broken.rvl", "rule {").write("broken.toml", "[audit").write("a-file", "");
    for host in HOSTS {
        for (arguments, cause) in [
            (&["hook", host, "--bogus"][..], "unexpected argument '--bogus'"),
            (&["--json", "hook", "--deadline", "NaN", host], "number of seconds"),
            (&["hook", host, "--profile"], "a value is required"),
            (&["hook", host, "--profile", "absent"], "no profile `absent`"),
            (&["hook", host, "--policy", "absent.rvl"], "cannot read absent.rvl"),
            (&["hook", host, "--policy", "broken.rvl"], "ravelin lint"),
            (&["hook", host, "--config", "broken.toml"], "broken.toml"),
            (&["hook", host, "--state", "a-file"], "a-file"),
        ] {
            assert_denied(host, &scratch.pipe(arguments, shell(host, "npm install x").to_string()), cause);
        }
        let output = result(host, mcp_tool(host), json!("a wren")).to_string();
        let answer = scratch.pipe(&["hook", host, "--bogus"], output).json();
        assert!(replacement(host, &answer).as_str().unwrap().contains("Ravelin"), "{answer}");
        assert!(answer.to_string().contains("command line is wrong"), "{answer}");
    }
    assert_eq!(scratch.run(&["check", "--text", "hook", "codex", "--bogus"]).stdout, "");
}

#[test]
fn input_that_never_ends_is_denied_at_the_deadline() {
    let scratch = Scratch::new();
    for host in HOSTS {
        let (reader, _writer) = std::io::pipe().unwrap();
        let run = Output::of(scratch.ravelin(&["hook", host, "--deadline", "0.05"]).stdin(reader));
        assert_denied(host, &run, "the deadline passed");
    }
}

#[cfg(unix)]
#[test]
fn judging_that_never_ends_is_denied_at_the_deadline() {
    let scratch = Scratch::new();
    // Opening a named pipe waits for a writer.
    assert!(std::process::Command::new("mkfifo").arg(scratch.path("stuck.toml")).status().unwrap().success());
    let arguments = ["hook", "codex", "--deadline", "0.5", "--config", "stuck.toml"];
    assert_denied(
        "codex",
        &scratch.pipe(&arguments, shell("codex", "ls").to_string()),
        "the deadline passed",
    );
}

#[test]
fn an_answer_that_cannot_be_sent_is_a_denial() {
    let scratch = team();
    scratch.write("payload", shell("claude-code", "ask-me").to_string());
    let input = std::fs::File::open(scratch.path("payload")).unwrap();
    let (_, closed) = std::io::pipe().unwrap();
    let run = Output::of(scratch.ravelin(&["hook", "claude-code"]).stdin(input).stdout(Stdio::from(closed)));
    assert_eq!((run.code, run.stderr.as_str()), (2, "Ravelin could not send its answer.\n"));
}
