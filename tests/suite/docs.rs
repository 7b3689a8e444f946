//! Runs the examples in the manual and in the pages at the root, and follows their links.
//!
//! An `rvl` block must lint and pass its tests; one that starts with `# NAME.rvl` is saved under that name.
//! In a `console` block, each `$ ` line must print the lines after it, where `...` stands for anything.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::support::{Output, Scratch, repository};

/// Its commands need `ssh-keygen`, and write to `/etc`.
const AS_ROOT: &str = "organisation.md";
/// Gives a command an `/etc` of its own, which lasts as long as the scratch home.
const PRIVATE_ETC: &str = "mkdir -p .etc/upper .etc/work && mount -t overlay overlay /etc \
    -o \"lowerdir=/etc,upperdir=$HOME/.etc/upper,workdir=$HOME/.etc/work\" && exec sh -c \"$0\"";

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (code, link) =
        (Regex::new(r"(?ms)^```.*?^```|`[^`\n]*`").unwrap(), Regex::new(r"\]\(([^):]+)\)").unwrap());
    let mut links = 0;
    for page in pages().filter(|page| !page.ends_with("rules.md")) {
        let text = fs::read_to_string(&page).unwrap();
        for (_, [target]) in link.captures_iter(&code.replace_all(&text, "")).map(|it| it.extract()) {
            let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            let is_there =
                file.exists() && (anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor));
            assert!(is_there, "{} has a dead link: {target}", page.display());
            links += 1;
        }
    }
    assert!(links >= 100, "only {links} links were found");
}

/// As GitHub makes them from the headings.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings =
        text.lines().filter_map(|line| line.strip_prefix("##")).map(|it| it.trim_matches(['#', ' ']));
    headings
        .map(|it| it.replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), ""))
        .collect()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    let files = ["docs", "."].into_iter().flat_map(|folder| fs::read_dir(repository().join(folder)).unwrap());
    files.map(|entry| entry.unwrap().path()).filter(|page| page.extension().is_some_and(|it| it == "md"))
}

#[test]
fn every_example_does_what_its_page_says() {
    let pages = pages().filter(|page| !page.ends_with(AS_ROOT));
    let examples: usize = pages.map(|page| check_page(&page, &["/bin/sh", "-c"])).sum();
    assert!(examples >= 10, "only {examples} examples were found");
}

#[test]
#[ignore = "needs OpenSSH and a mount namespace; tests/peers/run runs it"]
fn a_team_gets_from_init_to_enforcement() {
    let shell = ["/usr/bin/unshare", "--map-root-user", "--mount", "sh", "-c", PRIVATE_ETC];
    assert!(check_page(&repository().join("docs").join(AS_ROOT), &shell) >= 6);
}

/// Returns how many blocks it has.
fn check_page(page: &Path, shell: &[&str]) -> usize {
    let (scratch, text) = (Scratch::new(), fs::read_to_string(page).unwrap());
    let fence = Regex::new(r"(?ms)^```(rvl|console)\n(.*?)^```").unwrap();
    for (_, [language, block]) in fence.captures_iter(&text).map(|captures| captures.extract()) {
        if language == "rvl" { check_rules(&scratch, block) } else { check_commands(&scratch, shell, block) }
    }
    fence.find_iter(&text).count()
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

fn check_commands(scratch: &Scratch, shell: &[&str], block: &str) {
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
        let run = Output::of(scratch.program(shell[0]).env("PATH", &path).args(&shell[1..]).arg(command));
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
