//! The parsers of bash, PowerShell, cmd and SQL, and the standard rules on what they give.

#![no_main]

use std::sync::LazyLock;

use ravelin_engine::{Body, Context, Event, Policy, Timestamp};

static POLICY: LazyLock<Policy> = LazyLock::new(|| ravelin_rules::policy().expect("the packs open"));

libfuzzer_sys::fuzz_target!(|line: &str| {
    for (tool, key) in
        [("exec", "command"), ("powershell", "command"), ("cmd", "command"), ("run_sql", "sql")]
    {
        let args = [(key.to_owned(), line.into())].into_iter().collect();
        let event = Event::from(Body::ToolCall { tool: tool.to_owned(), args, cwd: None });
        let verdict = POLICY.judge(&event, &Context::at(Timestamp::UNIX_EPOCH));
        ravelin_fuzz::check_spans(&verdict, &format!("args.{key}"), line);
    }
});
