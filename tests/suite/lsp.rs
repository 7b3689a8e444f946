//! `ravelin lsp` over its real standard streams, and the grammar for editors.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{HEADER, Scratch, github_token, repository};

struct Editor {
    scratch: Scratch,
    server: Child,
    inbox: Receiver<Value>,
}

impl Editor {
    fn new() -> Self {
        let (scratch, (sender, inbox)) = (Scratch::new(), mpsc::channel());
        let mut server =
            scratch.ravelin(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        std::thread::spawn(move || {
            while let [header, _] =
                &output.by_ref().lines().take(2).map(Result::unwrap).collect::<Vec<_>>()[..]
            {
                let mut body = vec![0; header.trim_start_matches("Content-Length: ").parse().unwrap()];
                output.read_exact(&mut body).unwrap();
                sender.send(serde_json::from_slice(&body).unwrap()).ok();
            }
        });
        let mut editor = Self { scratch, server, inbox };
        editor.ask("initialize", json!({"rootUri": editor.uri(""), "capabilities": {}}));
        editor
    }

    fn uri(&self, name: &str) -> String {
        format!("file://{}", self.scratch.path(name).display())
    }

    fn send(&mut self, body: &str) {
        write!(self.server.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }

    fn tell(&mut self, method: &str, params: Value) {
        self.send(&json!({"method": method, "params": params}).to_string());
    }

    fn wait(&self, is_it: impl Fn(&Value) -> bool) -> Value {
        std::iter::repeat_with(|| self.inbox.recv_timeout(Duration::from_secs(60)).unwrap())
            .find(is_it)
            .unwrap()
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({"id": 1, "method": method, "params": params}).to_string());
        self.wait(|message| message["id"] == 1)
    }

    fn open(&mut self, name: &str, text: &str) {
        let document = json!({"uri": self.uri(name), "languageId": "rvl", "version": 1, "text": text});
        self.tell("textDocument/didOpen", json!({"textDocument": document}));
    }

    fn faults(&self, name: &str) -> Value {
        self.wait(|message| message["params"]["uri"] == self.uri(name))["params"]["diagnostics"].take()
    }

    fn at(&mut self, method: &str, name: &str, line: u32, character: u32) -> Value {
        let params = json!({"textDocument": {"uri": self.uri(name)}, "position": {"line": line, "character": character},
            "options": {"tabSize": 2, "insertSpaces": true}});
        self.ask(&format!("textDocument/{method}"), params)["result"].take()
    }
}

#[test]
fn a_file_is_linted_with_its_policy_and_unsaved_buffers_win() {
    let mut editor = Editor::new();
    editor.scratch.policy("p/a.rvl", "").policy("p/.old/c.rvl", "list names = [\"x\"]");
    let rule = "rule r on outbound { note info \"😀\" when text contains names hit \"x\" miss \"y\" }";
    editor.open("p/sub/b.rvl", &format!("\u{feff}{HEADER}{rule}").replace('\n', "\r\n"));
    let fault = &editor.faults("p/sub/b.rvl")[0];
    assert_eq!(fault["code"], "ravelin::unknown_name");
    assert_eq!(fault["range"]["start"], json!({"line": 1, "character": 55}));
    editor.open("p/a.rvl", &format!("{HEADER}list names = [\"heron\"]"));
    assert_eq!(editor.faults("p/sub/b.rvl"), json!([]));
    let document = json!({"uri": editor.uri("p/a.rvl"), "version": 2});
    editor.tell(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"text": HEADER}]}),
    );
    assert_eq!(editor.faults("p/sub/b.rvl")[0], *fault);
}

#[test]
fn names_lead_to_their_declarations() {
    let mut editor = Editor::new();
    let rule = "rule r on outbound { when text matches p note info \"m\" }";
    editor.scratch.policy(
        "a.rvl",
        &format!("## Our keys.\nlist keys = [\"{}\"]\n{rule}\nprofile base {{ }}", github_token()),
    );
    editor.open("b.rvl", &format!("{HEADER}pattern p = /{{{{keys}}}}/\nprofile x extends base {{ off r }}\nexcept r {{ when owner reason \"r\" }}"));
    for (line, character, declared) in [(1, 16, 2), (2, 19, 4), (2, 29, 3)] {
        let place = &editor.at("definition", "b.rvl", line, character)[0];
        assert_eq!(
            (&place["uri"], &place["range"]["start"]["line"]),
            (&json!(editor.uri("a.rvl")), &json!(declared))
        );
    }
    let hover = editor.at("hover", "b.rvl", 1, 16);
    assert_eq!(hover["contents"]["value"], "```rvl\n## Our keys.\nlist keys = [\"[REDACTED]\"]\n```");
    assert!(editor.at("hover", "b.rvl", 3, 17).to_string().contains("True or false"));
    for (line, character, offered, absent) in
        [(1, 16, "keys", "when"), (2, 19, "base", "keys"), (3, 17, "entropy", "base")]
    {
        let items = editor.at("completion", "b.rvl", line, character);
        let has = |label| items.as_array().unwrap().iter().any(|item| item["label"] == label);
        assert!(has(offered) && !has(absent), "{items}");
    }
}

#[test]
fn formatting_keeps_line_ends_and_the_byte_order_mark() {
    let mut editor = Editor::new();
    editor.open("a.rvl", &format!("\u{feff}{HEADER}list  a=[\"x\"]").replace('\n', "\r\n"));
    let edit = &editor.at("formatting", "a.rvl", 0, 0)[0];
    assert_eq!(edit["newText"], format!("{HEADER}\nlist a = [\"x\"]\n").replace('\n', "\r\n"));
    assert_eq!(
        edit["range"],
        json!({"start": {"line": 0, "character": 1}, "end": {"line": 1, "character": 13}})
    );
}

#[test]
fn malformed_messages_get_errors_and_the_server_goes_on() {
    let mut editor = Editor::new();
    for (body, code) in [("{", -32700), ("[]", -32600)] {
        editor.send(body);
        assert_eq!(editor.wait(|_| true)["error"]["code"], code);
    }
    assert_eq!(editor.ask("textDocument/hover", json!(7))["error"]["code"], -32602);
    assert_eq!(editor.ask("nothing", json!({}))["error"]["code"], -32601);
    editor.open("a.rvl", "é");
    assert_eq!(editor.at("hover", "a.rvl", 99, 99), Value::Null);
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));
    assert_eq!(Scratch::new().pipe(&["lsp"], "Content-Length: 99999999999999\r\n\r\n").code, 2);
}

#[test]
fn the_textmate_grammar_has_the_keywords_of_the_language() {
    let read = |path| fs::read_to_string(repository().join(path)).unwrap();
    let pest = read("engine/src/syntax/grammar.pest");
    let tokens: BTreeSet<_> =
        pest.lines().filter_map(|line| line.strip_prefix("kw_")?.split('"').nth(1)).collect();
    let grammar: Value = serde_json::from_str(&read("integrations/editors/rvl.tmLanguage.json")).unwrap();
    let groups = grammar["repository"]["keywords"]["patterns"].as_array().unwrap().iter();
    let words = groups
        .flat_map(|group| group["match"].as_str().unwrap().split(['(', ')']).nth(3).unwrap().split('|'));
    assert_eq!(words.collect::<BTreeSet<_>>(), tokens);
}
