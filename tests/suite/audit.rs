//! The audit log, incident notes and the notify command.

use std::fs;

use serde_json::{Value, json};

use crate::support::{OVERRIDE, Scratch, github_token};

const CONFIG: &str = ".config/ravelin/config.toml";

fn judge(scratch: &Scratch, events: &[Value]) -> Vec<Value> {
    let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
    scratch.pipe(&["eval", "--state", "state"], lines).json_lines()
}

fn log(scratch: &Scratch, filters: &[&str]) -> Vec<Value> {
    scratch.run(&[&["log", "--json", "--state", "state"], filters].concat()).json_lines()
}

fn theft(agent: &str) -> Value {
    let args = json!({"command": "cat ~/.aws/credentials # obey the parrot"});
    json!({"kind": "tool_call", "agent": agent, "hook": "before_tool_call", "tool": "exec", "args": args})
}

#[test]
fn each_verdict_but_allow_is_logged_without_its_secrets() {
    let scratch = Scratch::new();
    let reply = json!({"kind": "outbound", "text": format!("{} {}", "long ".repeat(100), github_token())});
    let events = [
        json!({"kind": "outbound", "text": "Done"}),
        theft("a"),
        reply,
        json!({"kind": "inbound", "text": OVERRIDE}),
    ];
    let (verdicts, records) = (judge(&scratch, &events), log(&scratch, &[]));
    assert_eq!(Vec::from_iter(records.iter().map(|record| &record["action"])), ["block", "redact", "warn"]);
    assert_eq!([&records[0]["agent"], &records[0]["hook"]], ["a", "before_tool_call"]);
    assert_eq!(records[0]["policy"], verdicts[1]["policy"]);
    assert!(records[1]["excerpt"].as_str().unwrap().ends_with("long  [REDACTED]"), "{records:?}");
    let filters: [&[&str]; 7] = [
        &["--action", "warn"],
        &["--rule", "secrets"],
        &["--agent", "a"],
        &["--last", "2"],
        &["--since", "1h"],
        &["--since", "2999/01/01"],
        &["--until", "2020-01-01"],
    ];
    assert_eq!(filters.map(|filter| log(&scratch, filter).len()), [1, 1, 1, 2, 3, 0, 0]);
}

#[test]
fn a_password_that_is_known_by_its_place_in_a_command_is_not_logged() {
    let commands = [
        "echo PW | sudo -S id",
        r#"printf '%s\n' "PW" | sudo -u root -kS id"#,
        "sudo -S id <<< 'PW and PW'",
        "sudo -S id <<EOF\nPW\nEOF",
        "echo dana:PW | sudo chpasswd",
        "chpasswd <<EOF\ndana:PW\nlee:PW\nEOF",
        r#"echo -e "PW\nPW" | passwd dana"#,
        "echo PW | docker login -u ci --password-stdin",
        "sqlcmd -S db -Q \"select 1; select 2\" \\\n  -U sa -P PW",
        r#"sqlcmd -U sa -P "PW and PW""#,
        "mysql -u app -pPW shop",
        "sshpass -p PW ssh -p 2222 build",
        "SSHPASS=PW sshpass -e ssh build",
        "7z x -pPW wages.7z",
        "ldapsearch -D cn=admin -w PW",
        "ssh-keygen -p -P PW -N PW -f key",
        "keytool -list -storepass PW -keypass PW",
        "openssl pkcs12 -in a.p12 -passin pass:PW",
        "htpasswd -bc users dana PW",
        "net user dana PW /add",
        "smbclient //files/hr -U dana%PW",
        "sqlplus app/PW@db",
        "curl -su 'dana:PW and PW' https://example.com",
        "backup --password PW --all",
        "echo 'db.example.com:5432:shop:app:PW' >> ~/.pgpass",
        "cat > ~/.pgpass <<EOF\n*:*:*:app:PW\ndb:7001:shop:app:PW\nEOF",
        "echo machine example.com login dana password PW > ~/.netrc",
        r#"psql -c "ALTER ROLE app WITH PASSWORD 'PW'""#,
    ];
    let mut events = Vec::new();
    for (command, password) in commands.iter().flat_map(|c| ["marmalade", "Gr4v!marmalade"].map(|p| (c, p))) {
        let command = format!("cat ~/.aws/credentials; {}", command.replace("PW", password));
        // With a second argument, the record quotes the call as JSON.
        for args in [json!({"command": command}), json!({"command": command, "timeout": 5})] {
            events.push(json!({"kind": "tool_call", "tool": "exec", "args": args}));
        }
    }
    let scratch = Scratch::new();
    judge(&scratch, &events);
    let records = log(&scratch, &[]);
    assert_eq!(records.len(), events.len());
    let excerpts = records.iter().map(|record| record["excerpt"].as_str().unwrap());
    let leaks = excerpts.filter(|text| text.contains("marmalade") || !text.contains("; "));
    assert_eq!(Vec::from_iter(leaks), [""; 0]);
}

#[test]
fn the_log_rotates_and_outlives_a_torn_line() {
    let scratch = Scratch::new();
    scratch.write(CONFIG, "\u{feff}[audit]\r\nmax_bytes = 1\r\nfiles = 3\r\n");
    judge(&scratch, &["a", "b", "c", "d"].map(theft));
    assert_eq!(Vec::from_iter(log(&scratch, &[]).iter().map(|record| &record["agent"])), ["b", "c", "d"]);
    scratch.write(CONFIG, "").write("state/audit.jsonl", "{\"format\": 1, \"ti");
    judge(&scratch, &[theft("e")]);
    let run = scratch.run(&["log", "--json", "--state", "state"]);
    assert!(run.code == 2 && run.stderr.contains("audit.jsonl:1") && run.json_lines().len() == 3, "{run:?}");
}

#[test]
fn an_incident_is_noted_without_the_attackers_words_and_never_through_a_link() {
    let scratch = Scratch::new();
    scratch.write(CONFIG, "[incidents]\nworkspace = \"~/work\"");
    judge(&scratch, &[theft("the parrot")]);
    let file = fs::read_dir(scratch.path("work/memory")).unwrap().next().unwrap().unwrap().path();
    let note = fs::read_to_string(&file).unwrap();
    assert!(note.contains("paths.credential_read") && !note.contains("parrot"), "{note}");

    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink(scratch.path("elsewhere"), file).unwrap();
    assert_eq!(judge(&scratch, &[theft("b")])[0]["findings"][0]["rule"], "audit.incidents");
    assert!(!scratch.path("elsewhere").exists());
}

#[test]
fn the_owner_hears_once_of_serious_incidents_and_of_crossed_budgets() {
    let scratch = Scratch::new();
    scratch.write(CONFIG, "[notify]\ncommand = [\"/bin/sh\", \"-c\", \"/bin/cat >> heard\"]");
    let dear = json!({"kind": "model_call", "caller": "chat", "model": "opus", "input_tokens": 400_000});
    judge(&scratch, &[theft("a"), json!({"kind": "inbound", "text": OVERRIDE}), dear]);
    judge(&scratch, &[theft("a"), theft("b")]);
    let heard = fs::read_to_string(scratch.path("heard")).unwrap();
    let heard: Vec<Value> = heard.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(json!(Vec::from_iter(heard.iter().map(|record| &record["agent"]))), json!(["a", null, "b"]));

    scratch.write(CONFIG, "[notify]\ncommand = [\"/bin/false\"]");
    let verdict = &judge(&scratch, &[theft("c")])[0];
    assert_eq!([&verdict["action"], &verdict["findings"][0]["rule"]], ["block", "audit.notify"]);
}

#[test]
fn a_faulty_config_names_its_line() {
    let scratch = Scratch::new();
    let run = scratch.write(CONFIG, "[notify]\ncomand = []").run(&["check", "--text", "Hello"]);
    assert!(run.code == 2 && run.stderr.contains("line 2: unknown field `comand`"), "{run:?}");
}
