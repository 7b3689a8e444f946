//! Names the program that started this process. All the hooks and MCP proxies of one agent get the same name.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// A client may start its hooks and servers through one of these.
const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "fish", "cmd.exe", "powershell.exe", "pwsh.exe"];
const COMMAND_FLAGS: [&str; 4] = ["-c", "-lc", "/c", "-command"];
const MOST_SHELLS: usize = 4;

/// Machines may share a store, and a process id is used again, so the name has the host and the time of the start.
pub(crate) fn name() -> Option<String> {
    let mut system = System::new().ok()?;
    let mut describe = |pid: Pid| {
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = system.process(pid)?;
        let is_shell = SHELLS.iter().any(|shell| process.name().eq_ignore_ascii_case(shell))
            && process
                .cmd()
                .iter()
                .any(|word| COMMAND_FLAGS.iter().any(|flag| word.eq_ignore_ascii_case(flag)));
        Some((process.parent(), process.start_time(), is_shell))
    };
    let mut pid = describe(sysinfo::get_current_pid().ok()?)?.0?;
    for _ in 0..=MOST_SHELLS {
        match describe(pid)? {
            (Some(parent), _, true) => pid = parent,
            (_, started, _) => return Some(format!("client-{}-{pid}-{started}", System::host_name().ok()?)),
        }
    }
    None
}
