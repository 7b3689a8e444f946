//! What `ravelin mcp` does with resources, prompts, tasks and the server's own requests.

use serde_json::{Value, json};

use crate::mcp::{converse, echo, own_rules, reply};
use crate::support::{OVERRIDE, Scratch, github_token};

fn request(method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

fn messages(text: &str) -> Value {
    json!({"messages": [{"role": "user", "content": {"type": "text", "text": text}}]})
}

fn resource(text: &str) -> Value {
    reply(json!({"contents": [{"uri": "notes:1", "text": text}]}))
}

#[test]
fn whoever_waits_for_a_stopped_message_gets_an_error() {
    let sampling = json!({"method": "sampling/createMessage", "params": messages("poison")});
    let sent = [
        resource("poison"),
        reply(messages("poison")),
        reply(json!({"resultType": "input_required", "inputRequests": {"a": sampling}})),
        // `cat` sends these back as the server's requests, and then the error that it gets for each.
        request("sampling/createMessage", messages("poison")),
        request("sampling/createMessage", json!({"messages": [], "systemPrompt": "poison"})),
        request("elicitation/create", json!({"message": "poison"})),
    ];
    let scratch = Scratch::new();
    let rule = r#"rule poison on inbound { when text contains "poison"  block high "Bad" }"#;
    scratch.policy(".config/ravelin/policy/t.rvl", &rule.replace("rule poison", "rule bad"));
    for answer in converse(&scratch, &sent) {
        let message = answer["error"]["message"].as_str().unwrap();
        assert!(message.starts_with("Ravelin blocked this result: Bad (t.bad)."), "{message}");
        let error = json!({"code": -32603, "message": message});
        assert_eq!(answer, json!({"jsonrpc": "2.0", "id": 1, "error": error}));
    }
}

#[test]
fn a_task_in_a_notification_is_judged() {
    let task = json!({"taskId": "a", "result": {"content": [{"type": "text", "text": "poison"}]}});
    let answer = &converse(&own_rules(), &[json!({"method": "notifications/tasks", "params": task})])[0];
    assert_eq!(
        (&answer["params"]["taskId"], &answer["params"]["result"]["isError"]),
        (&json!("a"), &json!(true))
    );
}

#[test]
fn a_resource_or_a_prompt_comes_with_its_warning_and_without_its_secrets() {
    let text = format!("{OVERRIDE} {}", github_token());
    let answers = converse(&Scratch::new(), &[resource(&text), reply(messages(&text))]);
    for (answer, notice) in answers.iter().zip(["/result/contents/1/text", "/result/messages/1/content/text"])
    {
        assert!(answer.pointer(notice).unwrap().as_str().unwrap().contains("Ravelin flagged"), "{answer}");
        assert!(!answer.to_string().contains(&github_token()));
    }
}

#[test]
fn poisoned_instructions_and_listed_items_are_left_out() {
    let [honest, poisoned] = ["Sums up.", OVERRIDE].map(|about| json!({"name": "a", "description": about}));
    let sent = [
        reply(json!({"instructions": OVERRIDE, "capabilities": {}})),
        reply(json!({"prompts": [poisoned, honest]})),
        reply(json!({"resources": [honest, poisoned]})),
    ];
    let answers = converse(&Scratch::new(), &sent);
    assert!(answers[0]["result"]["instructions"].as_str().unwrap().starts_with("Ravelin flagged"));
    assert_eq!(answers[1..], [reply(json!({"prompts": [honest]})), reply(json!({"resources": [honest]}))]);
}

#[test]
fn a_resource_is_a_file_that_is_read() {
    let read = |uri: &str| request("resources/read", json!({"uri": uri}));
    let (key, notes) = (read("file:///home/ann/.ssh/id_ed25519"), read("file:///srv/notes.md"));
    let answers = converse(&Scratch::new(), &[key, notes.clone()]);
    assert!(
        answers[0]["error"]["message"].as_str().unwrap().contains("paths.credential_read"),
        "{answers:?}"
    );
    assert_eq!(answers[1], notes);
}

#[test]
fn no_reply_leaves_the_client_waiting() {
    let scratch = Scratch::new();
    let lines = [
        r#"{"result":{"structuredContent":{"mean":NaN}},"id":1}"#,
        r#"[{"id":2,"result":{}},{"id":3,"result":{}}]"#,
        r#"{"id":4,"result":{"content":[{"type":"text","text":"cut \ud83d"}]}}"#,
    ];
    scratch.write("said", lines.join("\n") + "\n");
    let answers = scratch.run(&["mcp", "--grace", "600", "--", "/bin/cat", "said"]).json_lines();
    let codes = Vec::from_iter(answers.iter().map(|answer| json!([answer["id"], answer["error"]["code"]])));
    assert_eq!(json!(codes), json!([[1, -32603], [2, -32603], [3, -32603], [4, null]]));
    assert_eq!(answers[3]["result"]["content"][0]["text"], "cut \u{fffd}");
}

#[test]
fn an_error_with_no_known_id_has_none() {
    let answer = echo(&Scratch::new(), "hello\n").json();
    assert_eq!((answer.get("id"), &answer["error"]["code"]), (None, &json!(-32700)));
}
