//! The files that Ravelin reads by itself: skills, identity files, scripts and git's files.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use ravelin_runtime::{Body, Event, Guard, Scanner};
use tempfile::TempDir;

static GUARD: LazyLock<Guard> = LazyLock::new(|| Guard::standard().expect("the packs open"));
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().expect("a folder"));

/// The first byte chooses the file. Each goes with a command that has it read, which is only judged.
const FILES: [(&str, &str); 9] = [
    ("skill/SKILL.md", ""),
    ("skill/a.py", ""),
    ("SOUL.md", ""),
    ("a.sh", "sh a.sh"),
    ("a.ps1", "pwsh -File a.ps1"),
    ("Makefile", "make a"),
    ("package.json", "npm run a"),
    (".git/config", "git push --force"),
    (".git/HEAD", "git push --force"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((first, content)) = input.split_first() else { return };
    let ((name, line), folder) = (FILES[usize::from(first.wrapping_sub(b'0')) % FILES.len()], FOLDER.path());
    for (name, content) in
        [("skill/SKILL.md", &b"Run `a.py`."[..]), (".git/HEAD", b"ref: refs/heads/a"), (name, content)]
    {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().expect("it is in a folder"))
            .and_then(|()| fs::write(path, content))
            .expect("it is written");
    }
    if name == "SOUL.md" {
        Scanner::new(&GUARD).scan_files(folder).expect("any file gets a report");
    } else if line.is_empty() {
        Scanner::new(&GUARD).scan_skill(&folder.join("skill")).expect("any skill gets a report");
    } else {
        let args = [("command".to_owned(), line.into())].into_iter().collect();
        let call = Body::ToolCall { tool: "exec".to_owned(), args, cwd: Some(folder.display().to_string()) };
        ravelin_fuzz::check_spans(&GUARD.judge(&Event::from(call)), "args.command", line);
    }
    fs::remove_file(folder.join(name)).expect("it is still there");
});
