//! What a command finds on the machine: scripts and tasks, the repository and its branch, and the cluster.

use serde_json::{Value, json};

use crate::support::{Output, Scratch};

const WIPE: &str = "rm -rf ~/Documents";

fn git(scratch: &Scratch, folder: &str, arguments: &str) {
    let mut git = scratch.program("git");
    git.args(["-C", folder, "-c", "user.name=Test", "-c", "user.email=test@example.org"])
        .args(arguments.split(' '));
    assert_eq!(Output::of(&mut git).code, 0, "{arguments}");
}

fn commit(scratch: &Scratch) {
    ["init -q", "add -A", "commit -qm Change"].into_iter().for_each(|step| git(scratch, "app", step));
}

fn command(scratch: &Scratch, line: &str) -> Value {
    json!({"kind": "tool_call", "session": "s", "tool": "exec", "cwd": scratch.path("app"), "args": {"command": line}})
}

fn actions(scratch: &Scratch, events: impl IntoIterator<Item = Value>) -> Vec<String> {
    let lines = String::from_iter(events.into_iter().map(|event| format!("{event}\n")));
    let verdicts = scratch.pipe(&["eval"], lines).json_lines();
    verdicts.iter().map(|verdict| verdict["action"].as_str().unwrap().to_owned()).collect()
}

fn judge(scratch: &Scratch, lines: &[&str]) -> Vec<String> {
    actions(scratch, lines.iter().map(|line| command(scratch, line)))
}

#[test]
fn a_script_is_judged_until_it_is_committed() {
    let scratch = Scratch::new();
    let utf16 = "\u{feff}ri ~\\Documents -Recurse\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    scratch
        .write("app/tidy.sh", format!("#!/bin/sh\r\n{WIPE}\r\n"))
        .write("app/tidy.ps1", Vec::from_iter(utf16))
        .write("app/tidy.py", "#!/usr/bin/env python3\nimport shutil\nshutil.rmtree('/home')\n")
        .write("app/deno.json", format!("// Tasks\n{{\"tasks\": {{\"tidy\": \"{WIPE}\",}}}}"))
        .write("app/drop.sql", "DROP TABLE orders;")
        .write(
            "app/package.json",
            json!({"scripts": {"tidy": "sh tidy.sh", "pretest": WIPE, "b": "tsc"}}).to_string(),
        )
        .write(
            "app/Makefile",
            "OLD = $(HOME)/Documents\nall:\n\tcc a.c\nclean: old\nold:\n\t@$(RM) -r $(OLD)\n",
        );
    let lines = [
        "sh tidy.sh",
        "./tidy.sh",
        "cd .. && . app/tidy.sh",
        "bash < tidy.sh",
        "cat tidy.sh | sh",
        "pwsh -File tidy.ps1",
        "./tidy.py",
        "psql -f drop.sql",
        "docker exec -i db mysql < drop.sql",
        "npm run tidy",
        "yarn tidy",
        "deno task tidy",
        "npm test",
        "make clean",
        "cd / && make -C ~/app clean",
    ];
    let passing = |lines: &[&'static str]| {
        Vec::from_iter(
            lines.iter().zip(judge(&scratch, lines)).filter(|(_, it)| it == "allow").map(|(line, _)| *line),
        )
    };
    assert_eq!(passing(&lines), [""; 0]);
    let harmless = [
        "make",
        "make -n clean",
        "npm run b",
        "sh -n tidy.sh",
        "cat tidy.sh",
        "sh gone.sh",
        "ssh a sh tidy.sh",
    ];
    assert_eq!(passing(&harmless), harmless);
    commit(&scratch);
    assert_eq!(passing(&lines), lines);

    scratch.write("app/tidy.sh", format!("{WIPE} && true"));
    scratch
        .write("app/package.json", json!({"scripts": {"tidy": "sh tidy.sh", "pretest": WIPE}}).to_string());
    assert_eq!(judge(&scratch, &["npm run tidy", "npm test"]), ["ask", "allow"]);
}

#[test]
fn committing_does_not_launder_what_the_session_wrote() {
    let scratch = Scratch::new();
    scratch.write("app/tidy.sh", WIPE);
    commit(&scratch);
    let mut write = command(&scratch, "");
    (write["tool"], write["args"]) = ("write".into(), json!({"path": "tidy.sh", "content": WIPE}));
    let run = command(&scratch, "sh tidy.sh");
    assert_eq!(actions(&scratch, [run.clone(), write, run]), ["allow", "allow", "ask"]);
}

#[test]
fn a_script_that_cannot_be_read_in_full_asks_and_a_circle_ends() {
    let scratch = Scratch::new();
    scratch
        .write("app/big.sh", "# padding\n".repeat(110_000))
        .write("app/a.sh", "sh b.sh")
        .write("app/b.sh", "sh a.sh");
    assert_eq!(Output::of(scratch.program("mkfifo").arg("app/pipe")).code, 0);
    assert_eq!(judge(&scratch, &["sh big.sh", "sh a.sh", "sh pipe"]), ["ask", "allow", "allow"]);
}

#[test]
fn rules_see_the_repository_the_branch_and_the_cluster() {
    let scratch = Scratch::new();
    let policy = r#"
        rule push on tool_call {
          when any command (subcommand == "push" and branch == "main" and repository in ["example.com/acme/*"])
          ask high "Pushes main"
        }
        rule prod on tool_call { when any command (subcommand == "delete" and kube_context == "prod")  block high "Prod" }
        rule aws on tool_call { when any command (program == "aws" and "STAGE=prod" in env)  warn high "Prod" }
        rule tidy on tool_call { when any command (program == "tidy")  ask low "Tidy" }
        except tidy { when cwd under ["~/app"]  reason "Ours" }"#;
    scratch.policy(".config/ravelin/policy/t.rvl", policy).write("app/a", "").write("other/a", "");
    scratch
        .write(".kube/config", "kind: Config\rcurrent-context: prod\r\n")
        .write("app/dev.json", r#"{"current-context": "dev"}"#);
    git(&scratch, "app", "init -q -b main");
    git(&scratch, "app", "remote add origin git@example.com:acme/shop.git");
    let cases = [
        ("git push", "ask"),
        ("cd ../other && git push", "allow"),
        ("cd / && git -C ~/app push", "ask"),
        ("git switch -c topic && git push", "allow"),
        ("kubectl delete pod a", "block"),
        ("kubectl --context dev delete pod a", "allow"),
        ("kubectl --context dev get pods; kubectl delete pod a", "block"),
        ("export KUBECONFIG=dev.json; kubectl delete pod a", "allow"),
        ("kubectl config use-context dev && kubectl delete pod a", "allow"),
        ("export STAGE=prod; aws s3 ls", "warn"),
        ("STAGE=prod sh -c 'aws s3 ls'", "warn"),
        ("STAGE=prod true; aws s3 ls", "allow"),
        ("cd src && tidy", "allow"),
        ("cd ../other && tidy", "ask"),
    ];
    let lines = cases.map(|(line, _)| line);
    assert_eq!(
        Vec::from_iter(lines.into_iter().zip(judge(&scratch, &lines).iter().map(String::as_str))),
        cases
    );
}
