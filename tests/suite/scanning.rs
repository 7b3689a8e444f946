//! What the tests of the scanners and of alerts share: a small policy, so that they do not move with the packs.

use std::fs;

use ravelin_runtime::{Edit, Guard, State};
use serde_json::Value;

use crate::support::{Output, Scratch, repository};

pub(crate) const RULES: &str = r#"import std.bindings
rule poison on file { when text contains "poison apple" block critical "Poison" fix "Take it out" tags ["fruit", "red"] }
rule doubt on file { when text contains "sour grape" ask high "Doubt" }
rule odd on file { when text contains "odd pear" warn low "Odd" }
rule soul on file { when role == "workspace" and path == "SOUL.md" and text contains "bad seed" block high "Seed" }
rule weed on file { when role == "skill" and text contains "bad weed" block high "Weed" }
rule wreck on tool_call { when any command (program == "wreck") block high "Wrecks" tags ["damage"] }
"#;

/// A home whose policy is `RULES` and the standard lists.
pub(crate) fn home() -> Scratch {
    let scratch = Scratch::new();
    for pack in ["files", "skills"] {
        let lists = fs::read(repository().join(format!("rules/packs/{pack}/lists.rvl"))).unwrap();
        scratch.write(&format!(".config/ravelin/policy/{pack}.rvl"), lists);
    }
    amend(&scratch, "");
    scratch
}

pub(crate) fn amend(scratch: &Scratch, declarations: &str) {
    scratch.policy(".config/ravelin/policy/t.rvl", &format!("{RULES}{declarations}"));
}

/// The policy and the state that the binary uses in this home.
pub(crate) fn guard_of(scratch: &Scratch) -> Guard {
    let policy = ravelin_runtime::compile(Some(&scratch.path(".config/ravelin/policy"))).unwrap().policy;
    Guard::from(policy.unwrap()).with_state(state_of(scratch))
}

pub(crate) fn state_of(scratch: &Scratch) -> State {
    State::at(scratch.path(".local/state/ravelin")).unwrap()
}

/// Changes what is remembered, which a later report shows only if nothing was judged again.
pub(crate) fn rewrite(scratch: &Scratch, namespace: &str, old: &str, new: &str) {
    let (state, now) = (state_of(scratch), ravelin_engine::Timestamp::now().as_millisecond());
    let records = state.store().records(namespace, now).unwrap();
    assert!(records.values().any(|text| text.contains(old)), "{records:?}");
    let edits = records.iter().map(|(key, text)| Edit::put(namespace, key, text.replace(old, new)));
    assert!(state.store().edit(&Vec::from_iter(edits), now).unwrap());
}

/// The member `key` of each object in `list`.
pub(crate) fn each<'v>(list: &'v Value, key: &str) -> Vec<&'v str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

pub(crate) fn alerts(scratch: &Scratch, options: &[&str]) -> Value {
    scratch.run(&[&["alerts", "--json"], options].concat()).json()["alerts"].take()
}

pub(crate) fn make_pipe(scratch: &Scratch, name: &str) {
    assert_eq!(Output::of(scratch.program("/usr/bin/mkfifo").arg(name)).code, 0);
}

/// The text as editors save it.
pub(crate) fn savings(text: &str) -> [Vec<u8>; 5] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect();
    [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
        windows.clone().into(),
    ]
}
