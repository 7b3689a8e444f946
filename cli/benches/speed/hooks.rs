//! A whole hook process, beside `/bin/true`.

use std::fs;

use serde_json::{Value, json};

use crate::Result;
use crate::inputs::Inputs;
use crate::process::{BINARY, at_home, run};
use crate::timing::Times;

const STARTS: usize = 500;
const LONG_PAGE: &str = include_str!("../../../docs/language.md");

pub(crate) fn compare(inputs: &Inputs) -> Result<()> {
    let (home, project) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (policy, payload) = (home.path().join("own.rvl"), home.path().join("payload.json"));
    fs::write(&policy, "pack own \"1.0.0\" language 1\nimport std\n")?;
    // The commands are strings to judge. Nothing runs them.
    let call = |line: &str| json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}});
    let prompt = |text: &str| json!({"hook_event_name": "UserPromptSubmit", "prompt": text});
    let result = |text: &str| {
        let (input, output) = (json!({"command": "make"}), json!({"stdout": text, "stderr": ""}));
        json!({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": input, "tool_response": output})
    };
    let long_page = [LONG_PAGE.to_owned()];
    type Payload<'a> = &'a dyn Fn(&str) -> Value;
    let cases: [(_, Payload, &[String], _); 8] = [
        ("a command", &call, &inputs.commands, None),
        ("the same, own policy", &call, &inputs.commands, Some(&policy)),
        ("a result", &result, &inputs.results, None),
        ("the same, own policy", &result, &inputs.results, Some(&policy)),
        ("docs/language.md", &result, &long_page, None),
        ("a prompt", &prompt, &inputs.prompts, None),
        ("a dangerous command", &call, &inputs.dangerous_commands, None),
        ("an injection", &prompt, &inputs.injections, None),
    ];
    let (mut least, mut bare, mut all) = (Vec::new(), Vec::new(), cases.map(|_| Vec::new()));
    for number in 0..=STARTS {
        least.push(run(&mut at_home("/bin/true", home.path()), &[0])?);
        bare.push(run(at_home(BINARY, home.path()).arg("--version"), &[0])?);
        for (case, ((_, fields, texts, policy), times)) in cases.iter().zip(&mut all).enumerate() {
            let mut fields = fields(&texts[number % texts.len()]);
            (fields["session_id"], fields["cwd"]) = (format!("session-{case}").into(), json!(project.path()));
            fs::write(&payload, fields.to_string())?;
            let mut hook = at_home(BINARY, home.path());
            hook.args(["hook", "claude-code"]).envs(policy.map(|path| ("RAVELIN_POLICY", path)));
            let took = run(hook.stdin(fs::File::open(&payload)?), &[0, 2])?;
            // The first round compiles the policy and makes the database.
            times.extend((number > 0).then_some(took));
        }
    }
    let least = Times::of(least).median;
    println!(
        "a hook with its state on disk, {STARTS} times: ms, and times /bin/true's median of {:.2}",
        least / 1e3
    );
    let rows = cases.iter().map(|(name, ..)| *name).zip(all).chain([("only `--version`", bare)]);
    for (name, Times { median, p99, .. }) in rows.map(|(name, times)| (name, Times::of(times))) {
        let [median, p99] = [median, p99].map(|took| format!("{:6.1}{:6.1}", took / 1e3, took / least));
        println!("  {name:24} median {median}   p99 {p99}");
    }
    Ok(())
}
