//! Runs the examples in the manual and in the pages at the root.
//!
//! An `rvl` block must lint and pass its tests; one that starts with `# NAME.rvl` is saved under that name.
//! In a `console` block, each `$ ` line must print the lines after it, where `...` stands for anything.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::{Output, Scratch, repository};

#[test]
fn every_example_does_what_its_page_says() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    let at_root = ["README.md", "ARCHITECTURE.md", "CONTRIBUTING.md", "SECURITY.md"];
    let fence = Regex::new(r"(?ms)^```(rvl|console)\n(.*?)^```").unwrap();
    let mut examples = 0;
    for page in pages.chain(at_root.map(|name| repository().join(name))) {
        let (scratch, text) = (Scratch::new(), fs::read_to_string(&page).unwrap());
        for (_, [language, block]) in fence.captures_iter(&text).map(|captures| captures.extract()) {
            if language == "rvl" {
                check_rules(&scratch, block)
            } else {
                check_commands(&scratch, block)
            }
            examples += 1;
        }
    }
    assert!(examples >= 10, "only {examples} examples were found");
}

fn check_rules(scratch: &Scratch, block: &str) {
    let name = block
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("# "))
        .filter(|name| name.ends_with(".rvl"))
        .unwrap_or("example.rvl");
    scratch.write(name, block);
    for run in [scratch.run(&["lint", "--deny-warnings", name]), scratch.run(&["test", name])] {
        assert_eq!(run.code, 0, "{block}\n{}{}", run.stdout, run.stderr);
    }
}

fn check_commands(scratch: &Scratch, block: &str) {
    let path =
        format!("{}:/usr/bin:/bin", Path::new(env!("CARGO_BIN_EXE_ravelin")).parent().unwrap().display());
    let lines = |text: &str| {
        text.lines()
            .map(str::trim_end)
            .filter(|line| !line.is_empty())
            .map(|line| format!("{line}\n"))
            .collect::<Vec<_>>()
    };
    for example in format!("\n{block}").split("\n$ ").skip(1) {
        let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
        let run = Output::of(scratch.program("/bin/sh").env("PATH", &path).args(["-c", command]));
        let shown = lines(&format!("{}\n{}", run.stdout, run.stderr)).concat();
        let pattern = |line: &String| {
            if line.trim() == "..." {
                r"(?:.*\n)*".to_owned()
            } else {
                regex::escape(line).replace(r"\.\.\.", ".*")
            }
        };
        let pattern: String = lines(expected).iter().map(pattern).collect();
        assert!(
            Regex::new(&format!("^{pattern}$")).unwrap().is_match(&shown),
            "$ {command}\nexpected:\n{expected}\ngot:\n{shown}"
        );
    }
}
