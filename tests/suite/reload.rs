//! How a long-lived command follows its policy's files, seen through `serve`.

use std::fs;

use serde_json::{Value, json};

use crate::server::{Server, wait_until};
use crate::support::Scratch;

fn blocking(word: &str) -> String {
    format!(r#"rule {word} on outbound {{ when text contains "{word}"  block high "A bird" }}"#)
}

/// The actions for a heron and an osprey, in one batch.
fn actions(server: &Server) -> [Value; 2] {
    let batch = ["heron", "osprey"].map(|text| json!({"kind": "outbound", "text": text}));
    let verdicts = server.post("/v1/check", json!(batch)).json();
    assert_eq!(verdicts[0]["policy"], verdicts[1]["policy"]);
    [0, 1].map(|index| verdicts[index]["action"].clone())
}

#[test]
fn a_change_takes_effect_whole_and_a_broken_one_leaves_the_last_in_force() {
    let scratch = Scratch::new();
    scratch.policy("policy/birds.rvl", &blocking("heron"));
    let mut server = Server::start(&scratch, &["--policy", "policy"]);
    assert_eq!(actions(&server), ["block", "allow"]);

    scratch.policy("policy/birds.rvl", &blocking("osprey").replace("text", "txet"));
    wait_until(|| server.has_metric("ravelin_policy_stale 1"));
    assert_eq!(actions(&server), ["block", "allow"]);
    let said = server.stderr().map(Result::unwrap).take_while(|line| !line.contains("was not reloaded"));
    assert!(String::from_iter(said).contains("birds.rvl:2:"));

    scratch.policy("policy/birds.rvl", &blocking("osprey"));
    wait_until(|| {
        let now = actions(&server);
        assert_ne!(now[0], now[1]);
        now == ["allow", "block"]
    });
    assert!(server.has_metric("ravelin_policy_stale 0"));
}

#[test]
fn a_policy_that_appears_is_taken_and_one_that_vanishes_is_kept() {
    let scratch = Scratch::new();
    let server = Server::start(&scratch, &[]);
    assert_eq!(actions(&server), ["allow", "allow"]);
    scratch.policy(".config/ravelin/policy/birds.rvl", &blocking("heron"));
    wait_until(|| actions(&server) == ["block", "allow"]);

    fs::remove_dir_all(scratch.path(".config/ravelin/policy")).unwrap();
    wait_until(|| server.has_metric("ravelin_policy_stale 1"));
    assert_eq!(actions(&server), ["block", "allow"]);
}

#[test]
fn counts_outlast_a_reload() {
    let limit = "limit replies on outbound { count  over 1h  block above 1 }\n";
    let scratch = Scratch::new();
    let server = Server::start(scratch.policy("p.rvl", limit), &["--policy", "p.rvl"]);
    let reply = || server.post("/v1/check", json!({"kind": "outbound", "text": "Done"})).json();
    let first = reply();
    assert_eq!(first["action"], "allow");
    scratch.policy("p.rvl", &(limit.to_owned() + &blocking("heron")));
    wait_until(|| !server.get("/metrics").body.contains(first["policy"].as_str().unwrap()));
    assert_eq!(reply()["action"], "block");
}
