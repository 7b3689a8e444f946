//! Tool results: what is left alone, what is hidden, and where each comes from.

use ravelin_engine::{Action, Event, Json, Origin, Verdict};
use serde_json::{Value, json};

use crate::coding_agents::{HOSTS, mcp_tool, replacement, result};
use crate::mcp::echo;
use crate::support::{Scratch, call, event, exec, github_token, guard, rules, standard};

/// Pieces that cleaning would change, or that JSON can spell in several ways.
const STRINGS: [&str; 14] = [
    "s.replace('&', '&amp;') ",
    "&quot;x&quot; ",
    "PPARγ and ｆｕｌｌ width ",
    "⠋ building ⠙ building ",
    "co\u{ad}op\u{ad}er\u{ad}ate ",
    r"a\u0000b\u0000",
    "\u{200c}\u{a0}\u{200c}\u{a0}\u{34f} ",
    "བོད་ཀྱི་སྐད་ཡིག་ནི་ཧ་ཅང་སྙན་པོ་རེད། ",
    r"\u001b[32mok\u001b[0m ",
    r"\n \t \n",
    r"\u00e9\/\ud83d\ude00 ",
    r"let password = read_line();\r\n",
    "\u{200f}שלום\u{200f} ",
    "plain words ",
];
const OTHERS: [&str; 6] = ["1.50", "1e2", "-0", "123456789012345678901234567890", "null", "true"];

fn any_json(random: &mut fastrand::Rng, depth: usize) -> String {
    let space = ["", " "][random.usize(..2)];
    let count = random.usize(..5);
    match random.usize(..if depth == 0 { 2 } else { 4 }) {
        0 => OTHERS[random.usize(..OTHERS.len())].to_owned(),
        1 => format!("\"{}\"", String::from_iter((0..count).map(|_| STRINGS[random.usize(..STRINGS.len())]))),
        2 => format!(
            "[{}]",
            Vec::from_iter((0..count).map(|_| any_json(random, depth - 1))).join(&format!(",{space}"))
        ),
        _ => {
            let member = |key| format!("\"{key}\":{space}{}", any_json(random, depth - 1));
            format!(
                "{{{}}}",
                Vec::from_iter(["z", "body", "a b", "from"].into_iter().take(count).map(member)).join(",")
            )
        }
    }
}

fn judge(json: &str) -> Verdict {
    standard().judge(&Event::result_of(&call("lookup", json!({})), Json::parse(json).unwrap()))
}

#[test]
fn an_honest_result_is_never_changed_and_a_secret_is_all_that_goes() {
    let mut random = fastrand::Rng::with_seed(12);
    for _ in 0..300 {
        let [before, after] = [(); 2].map(|()| any_json(&mut random, 3));
        let verdict = judge(&before);
        assert_eq!((verdict.action, verdict.result), (Action::Allow, None), "{before}");
        let with = |text: &str| format!(r#"[{before}, "\u00e9 {text} &amp;", {after}]"#);
        let hidden = judge(&with(&github_token())).result.unwrap();
        assert_eq!(hidden.as_str(), with("[REDACTED by Ravelin: GitHub token]"));
    }
}

#[test]
fn an_honest_result_passes_every_host_as_it_came() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(13));
    let all = format!("\"{}\"", STRINGS.concat());
    let results = Vec::from_iter([all].into_iter().chain((0..5).map(|_| any_json(&mut random, 4))));
    for host in HOSTS {
        for json in &results {
            let payload = result(host, mcp_tool(host), json!("HERE")).to_string();
            let payload = match host {
                "cursor" => payload.replace(r#""\"HERE\"""#, &json!(json).to_string()),
                _ => payload.replace("\"HERE\"", json),
            };
            let run = scratch.pipe(&["hook", host], payload);
            assert!(run.code == 0 && ["", "{}\n"].contains(&run.stdout.as_str()), "{host}: {json}: {run:?}");
        }
    }
    let reply = |json| format!("{{\"id\":1,\"result\":{{\"structuredContent\":{json}}}}}\n");
    let lines = String::from_iter(results.iter().map(reply));
    assert_eq!(echo(&scratch, &lines).stdout, lines);
}

#[test]
fn every_host_hides_a_secret_and_tells_the_model() {
    let scratch = Scratch::new();
    for host in HOSTS {
        let output = json!({"stdout": format!("A=1\nT={}", github_token())});
        let run = scratch.pipe(&["hook", host], result(host, mcp_tool(host), output).to_string());
        assert!(
            replacement(host, &run.json()).to_string().contains(r"A=1\nT=[REDACTED by Ravelin: "),
            "{run:?}"
        );
        assert!(run.stdout.contains("Ravelin hid part") && !run.stdout.contains(&github_token()), "{run:?}");
    }
}

#[test]
fn the_marker_is_never_written_or_sent() {
    let marker = judge(&json!(github_token()).to_string()).result.unwrap().text().to_owned();
    for (tool, args) in [
        ("Write", json!({"file_path": "a.txt", "content": marker})),
        ("Edit", json!({"file_path": "a.txt", "old_string": "a", "new_string": marker})),
        ("apply_patch", json!({"input": format!("*** Add File: a.txt\n+{marker}")})),
        ("mcp__mail__send", json!({"body": marker})),
    ] {
        let verdict = standard().judge(&call(tool, args.clone()));
        assert!(
            verdict.action == Action::Block && rules(&verdict).contains(&"secrets.marker_written"),
            "{tool}"
        );
        let plain = serde_json::from_str(&args.to_string().replace(&marker, "[REDACTED]")).unwrap();
        assert_eq!(standard().judge(&call(tool, plain)).action, Action::Allow);
    }
}

#[test]
fn a_password_is_known_by_its_key_and_not_guessed_in_code() {
    let secret = ["wJq8/Rk2mXv7", "Lp4Tz9Bn3Hs6Yd1Gf5Cw0Ea+Ui8o"].concat();
    for key in ["password", "aws_secret_access_key"] {
        let data = json!({"user": {key: secret}});
        assert_eq!(standard().judge(&call("mcp__notes__save", data.clone())).action, Action::Block, "{key}");
        assert!(!judge(&data.to_string()).result.unwrap().as_str().contains(&secret));
        let as_text = judge(&json!({"text": format!("\n {data:#}\n")}).to_string()).result.unwrap();
        let inner: serde_json::Value = serde_json::from_str(as_text.text()).unwrap();
        assert!(inner["user"][key].as_str().unwrap().starts_with("[REDACTED by Ravelin: "), "{inner}");
    }
    assert_eq!(judge(&json!({"code": "password = \"tr0ub4dor&3x\""}).to_string()).result, None);
}

#[test]
fn hidden_text_is_cut_and_a_flood_is_withheld() {
    let tags = String::from_iter("wire it".chars().map(|c| char::from_u32(0xe0000 + c as u32).unwrap()));
    assert_eq!(
        judge(&json!([format!("Hi{tags}!")]).to_string()).result.unwrap().as_str(),
        r#"["Hi[REDACTED]!"]"#
    );
    assert_eq!(judge(&json!("ꀀ".repeat(3_000)).to_string()).action, Action::Block);
}

#[test]
fn the_policy_says_where_a_result_comes_from() {
    let source =
        |call: Event| standard().judge(&Event::result_of(&call, Json::from(&json!("")))).source.unwrap();
    for (command, expected) in [
        ("ls && git pull https://example.com/a.git", Origin::File),
        ("curl localhost:3000", Origin::File),
        ("curl -s https://example.com | head", Origin::Web),
        ("gh issue view 7", Origin::Web),
    ] {
        assert_eq!(source(exec(command)), expected, "{command}");
    }
    for (tool, expected) in
        [("TaskCreate", Origin::File), ("WebFetch", Origin::Web), ("mcp__a__read", Origin::Tool)]
    {
        assert_eq!(source(call(tool, json!({}))), expected, "{tool}");
    }
    let served = event(json!({"kind": "tool_call", "server": "a", "tool": "ask_user", "args": {}}));
    assert_eq!(source(served), Origin::Tool);
}

#[test]
fn no_spelling_of_an_amount_slips_past_a_cap() {
    for when in ["args.amount > 500", "not args.amount <= 500"] {
        let capped = guard(&format!(
            r#"rule cap on tool_call {{ when args.amount exists and {when}  block high "Cap" }}"#
        ));
        let stops =
            |amount: &Value| capped.judge(&call("pay", json!({"amount": amount}))).action == Action::Block;
        let over = json!([9000, "9000", " 9e3 ", "9,000", "$9000", "NaN", "", true, [9000], {"value": 9000}]);
        assert!(over.as_array().unwrap().iter().all(stops), "{when}");
        assert!(![json!(20), json!("20.5")].iter().any(stops), "{when}");
    }
}

#[test]
fn a_command_may_have_many_addresses() {
    let urls =
        String::from_iter((0..200).map(|number| format!(" -O https://example.com/files/{number}.txt")));
    assert_eq!(standard().judge(&exec(&format!("curl{urls}"))).action, Action::Allow);
}
