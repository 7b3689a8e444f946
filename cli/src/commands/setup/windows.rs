//! A hook's command as each host wants it on Windows.

use ravelin_hosts::agents::{Agent, OnWindows};
use serde_json::Value;

use super::invocation::OR_DENY;

/// Ends a command for PowerShell. `$?` is also false when the program is not found.
const OR_EXIT: &str = "; if (-not $?) { exit 2 }";

/// Adds the field for Windows. Where that is the one field for all systems, it is replaced only if this `is_windows`.
pub(super) fn add(handler: &mut Value, agent: &Agent, program: &str, arguments: &[String], is_windows: bool) {
    let words = |quote: fn(&str) -> String| {
        Vec::from_iter([program].into_iter().chain(arguments.iter().map(String::as_str)).map(quote)).join(" ")
    };
    match agent.on_windows {
        OnWindows::Directly if is_windows => {
            (handler["command"], handler["args"]) = (program.into(), arguments.into())
        }
        OnWindows::PowerShell(key) if is_windows || key != agent.command_key => {
            handler[key] = format!("& {}{OR_EXIT}", words(for_powershell)).into();
        }
        OnWindows::Cmd(key) => handler[key] = (words(for_cmd) + OR_DENY).into(),
        _ => {}
    }
}

/// A handler's command, in whichever of these forms, as a POSIX shell would take it.
pub(super) fn posix_command(handler: &Value, agent: &Agent) -> Option<String> {
    let command = handler[agent.command_key].as_str()?;
    let words = match (
        handler["args"].as_array(),
        command.strip_prefix("& ").and_then(|it| it.strip_suffix(OR_EXIT)),
    ) {
        (Some(arguments), _) => [command]
            .into_iter()
            .chain(arguments.iter().filter_map(Value::as_str))
            .map(String::from)
            .collect(),
        (_, Some(quoted)) => shell_words::split(&quoted.replace("''", r"'\''")).ok()?,
        _ => return Some(command.to_owned()),
    };
    Some(shell_words::join::<Vec<String>, _>(words) + OR_DENY)
}

/// PowerShell takes typographic quotes for plain ones, and any of them doubled for itself.
fn for_powershell(word: &str) -> String {
    let doubled = word.chars().flat_map(|c| std::iter::repeat_n(c, 1 + usize::from("'‘’‚‛".contains(c))));
    format!("'{}'", String::from_iter(doubled))
}

/// Inside quotes `cmd` still replaces variables, so a `%` is escaped outside them.
fn for_cmd(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || r"\/:._-".contains(c)) {
        return word.to_owned();
    }
    let backslashes = &word[word.trim_end_matches('\\').len()..];
    format!("\"{}{backslashes}\"", word.replace('"', "\"\"").replace('%', "\"^%\""))
}

#[cfg(test)]
mod tests {
    use ravelin_hosts::agents::Host;
    use serde_json::json;

    use super::*;

    const PROGRAM: &str = r"C:\O'Neil & Co\ravelin.exe";

    #[test]
    fn each_host_gets_its_form_and_it_is_read_back() {
        let posix = shell_words::join([PROGRAM, "hook"]) + OR_DENY;
        let powershell = r"& 'C:\O''Neil & Co\ravelin.exe' 'hook'; if (-not $?) { exit 2 }";
        for (host, expected) in [
            (Host::ClaudeCode, json!({"command": PROGRAM, "args": ["hook"]})),
            (
                Host::Codex,
                json!({"command": posix, "commandWindows": format!("\"{PROGRAM}\" hook || exit 2")}),
            ),
            (Host::Copilot, json!({"bash": posix, "powershell": powershell})),
            (Host::Gemini, json!({"command": powershell})),
            (Host::Cursor, json!({"command": powershell})),
        ] {
            let mut handler = json!({host.agent().command_key: posix});
            add(&mut handler, host.agent(), PROGRAM, &["hook".to_owned()], true);
            assert_eq!(handler, expected);
            assert_eq!(posix_command(&handler, host.agent()), Some(posix.clone()));
        }
    }
}
