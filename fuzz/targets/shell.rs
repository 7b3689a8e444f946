//! The shell view, and the standard rules on it.

#![no_main]

use std::sync::LazyLock;

use ravelin_engine::{Context, Event, Policy, Timestamp};

static POLICY: LazyLock<Policy> = LazyLock::new(|| ravelin_rules::policy().expect("the packs open"));

libfuzzer_sys::fuzz_target!(|line: &str| {
    let verdict = POLICY.judge(&Event::command(line), &Context::at(Timestamp::UNIX_EPOCH));
    ravelin_fuzz::check_spans(&verdict, "args.command", line);
});
