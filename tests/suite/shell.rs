//! Which commands a shell line runs. `boom` is a made-up program, so real bash can say what is right.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use ravelin_engine::Action;
use ravelin_runtime::Guard;

use crate::support::{Output, Scratch, compile, exec, guard, marked, rules, standard};

fn boom_guard() -> Guard {
    guard(
        r#"rule boom on tool_call {
          when any command (program == "boom" and "-r" in flags and "-f" in flags and args == "x")
          block high "Boom"
        }"#,
    )
}

/// Bash runs `boom -rf x`, or the like, in each.
const RUNS: &[&str] = &[
    "boom -rf x",
    "boom -f x -r",
    "true && boom -rf x || false",
    "echo a | boom -rf x | cat",
    "(cd .. ; { boom -rf x; })",
    "((true) ; boom -rf x)",
    "( ( boom -rf x ) )",
    "echo $(boom -rf x)",
    "echo \"a `boom -rf x` b\"",
    "cat <(boom -rf x)",
    ": ${v:=$(boom -rf x)}",
    ": $(( $(boom -rf x) + 1 ))",
    "[[ -n $(boom -rf x) ]]",
    "a[$(boom -rf x)0]=1",
    "f() { boom \"$@\"; }; f -rf x",
    "function f { boom -rf $1; }; f x",
    "for v in a x; do boom -rf $v; done",
    "for ((i = 0; i < 1; i++)); do boom -rf x; done",
    "echo x | while read v; do boom -rf \"$v\"; done",
    "if true; then v=x; else v=y; fi; boom -rf $v",
    "case a in a|b) boom -rf x ;; esac",
    "echo $(case a in a) boom -rf x ;; esac)",
    "'bo'\"om\" -r\\f x",
    "$'\\x62oom' -rf x",
    "p=bo; ${p}om -rf x",
    "c='boom -rf x'; $c",
    "c=(boom -rf x); \"${c[@]}\"",
    "boom${IFS}-rf${IFS}x",
    "$(echo boom) -rf x",
    "A=1 B=2 boom -rf x",
    ">out 2>&1 boom -rf x",
    "! time boom -rf x",
    "command env -u A B=1 nice -n 5 nohup boom -rf x",
    "echo x | xargs boom -rf",
    "echo x | xargs -I% sh -c 'boom -rf %'",
    "find . -maxdepth 0 -exec boom -rf x \\;",
    "bash -ec 'boom -rf \"$1\"' name x",
    "eval boom '-rf x'",
    "trap 'boom -rf x' EXIT",
    "bash <<'E'\nboom -rf x\nE",
    "sh <<< 'boom -rf x'",
    "printf '%s -rf x' boom | sh",
    "echo 'boom -rf x' > s.sh; sh s.sh",
    "source <(echo boom -rf x); wait",
    "awk 'BEGIN { system(\"boom -rf x\") }'",
    "p=boom; f() { local p=true; }; f; $p -rf x",
    ": ${v:=x}; boom -rf $v",
    "exec 3<<<'boom -rf x'; sh <&3",
    "exec 3>s.sh; echo 'boom -rf x' >&3; sh s.sh",
    "echo 'boom -rf x' | sh 3<<<true",
    "cat <<E\n`boom -rf x`\nE",
    "echo `echo \\`boom -rf x\\``",
    "bo\\\nom -rf x",
    "{boom,-rf,x}",
    "cat <<A <<B\na\nA\n$(boom -rf x)\nB",
    "cat <<-E; boom -rf x\n\ta\n\tE",
    "boom -rf x 3<>out",
    "shopt -s extglob\nboom -rf x !(a|b)",
];

/// Bash runs no `boom -rf x` in these.
const MENTIONS: &[&str] = &[
    "echo boom -rf x",
    "echo 'a; boom -rf x' \"\\$(boom -rf x)\" '`boom -rf x`'",
    "true # ; boom -rf x",
    "cat <<'E'\n$(boom -rf x) `boom -rf x`\nE",
    "cat <<E\nboom -rf x\nE",
    "echo \"$(cat <<'E'\nit's ) boom -rf x\nE\n)\"",
    "c='boom -rf x'; echo $c",
    "v=x; v=y; boom -rf $v",
    "boom -- -rf x",
    "command -v boom -rf x",
    "echo 'boom -rf x' | grep 'boom -rf x'",
    "echo 'boom -rf x' > notes; cat notes",
    "echo 'boom -rf x' | sh -c cat",
    "bash -n <<< 'boom -rf x'",
    "echo {a,b} {} { } ]] a#b",
];

fn bash_runs_boom(line: &str) -> bool {
    let scratch = Scratch::new();
    scratch.write("bin/boom", "#!/bin/sh\necho \"$*\" >> \"$HOME/ran\"\n").write("ran", "");
    fs::set_permissions(scratch.path("bin/boom"), fs::Permissions::from_mode(0o700)).unwrap();
    let path = format!("{}:/usr/bin:/bin", scratch.path("bin").display());
    Output::of(scratch.program("bash").env("PATH", path).args(["-c", line]));
    let ran = fs::read_to_string(scratch.path("ran")).unwrap();
    ran.lines().any(|words| words.starts_with("-rf x") || words == "-f x -r")
}

#[test]
fn sees_what_bash_runs_and_nothing_that_it_does_not() {
    let guard = boom_guard();
    let mut wrong = Vec::new();
    for (lines, expected) in [(RUNS, vec!["t.boom"]), (MENTIONS, vec![])] {
        for line in lines {
            assert_eq!(bash_runs_boom(line), !expected.is_empty(), "bash disagrees: {line}");
            let verdict = guard.judge(&exec(line));
            if rules(&verdict) != expected {
                wrong.push(format!("{line:?}: {:?}", rules(&verdict)));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn takes_for_valid_what_bash_does() {
    let pieces = Vec::from_iter(
        "a a a b=1 ; ; \n & && | ( ) { } >f if then else elif fi for in do done while case ;; esac f() $(a) 'q' [[_a_]] ((1))"
            .split(' '),
    );
    let forms = [
        "if _ ; then _ ; fi",
        "while _ ; do _ ; done",
        "for x in _ ; do _ ; done",
        "case a in a ) _ ;; esac",
        "{ _ ; }",
        "( _ )",
        "_",
    ];
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
    let guard =
        guard(r#"rule fault on tool_call { when any command (unclear == "syntax")  ask low "Fault" }"#);
    let (mut valid, mut wrong) = (0, Vec::new());
    for _ in 0..1500 {
        let form = forms[random.usize(..forms.len())].split(' ');
        let mut jumble = || {
            Vec::from_iter((0..random.usize(1..4)).flat_map(|_| random.choice(&pieces).copied())).join(" ")
        };
        let line = Vec::from_iter(form.map(|word| if word == "_" { jumble() } else { word.to_owned() }))
            .join(" ")
            .replace('_', " ");
        let is_valid = Output::of(scratch.program("bash").args(["-n", "-c", &line])).code == 0;
        valid += usize::from(is_valid);
        wrong.extend((guard.judge(&exec(&line)).findings.is_empty() != is_valid).then_some((is_valid, line)));
    }
    assert!(valid > 100 && wrong.is_empty(), "{valid} valid: {wrong:#?}");
}

#[test]
fn sees_through_wrappers_and_interpreters() {
    let guard = boom_guard();
    let lines = [
        "sudo -u root timeout -s KILL 5 /usr/local/bin/BOOM -rf x",
        "coproc boom -rf x",
        "ssh -p 22 build.example.com 'cd /; boom -rf x'",
        "ssh build.example.com <<'E'\nboom -rf x\nE",
        "docker exec -it -u root web boom -rf x",
        "kubectl exec -n shop web -- sh -c 'boom -rf x'",
        "su - root -c 'boom -rf x'",
        "parallel -j2 boom -rf {} ::: a x",
        "parallel ::: true 'boom -rf x'",
        "python3.12 -c 'import os; os.system(\"boom -rf x\")'",
        "python3 -c 'import subprocess; subprocess.run([\"boom\", \"-rf\", \"x\"])'",
        "node -e \"require('child_process').execSync('boom -rf x')\"",
        "perl -e 'print `boom -rf x`'",
        "true\r\nboom -rf x\r\n",
        "\u{feff}boom -rf x",
    ];
    let missed: Vec<_> = lines.iter().filter(|line| rules(&guard.judge(&exec(line))) != ["t.boom"]).collect();
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn a_bundle_of_flags_may_want_more_values_than_follow_it() {
    let guard = guard(
        r#"program "wrap" { flags 1  wraps "-e"  read "-f" }
        rule boom on tool_call { when any command (program == "boom") block high "Boom" }"#,
    );
    for line in ["tar f=x", "tar ff=x a", "wrap ee", "wrap fe", "wrap ef=x"] {
        assert_eq!(rules(&guard.judge(&exec(&format!("{line}; boom")))), ["t.boom"], "{line}");
    }
}

#[test]
fn a_finding_points_at_its_own_command() {
    let line = "echo é; echo \"$(boom -rf x)\" | wc";
    assert_eq!(marked(&boom_guard().judge(&exec(line)), line), ["boom -rf x"]);
}

#[test]
fn what_cannot_be_read_asks() {
    let deep = |open: &str, close: &str| format!("{}true{}", open.repeat(10_000), close.repeat(10_000));
    let copying = |first: &str, each: &str| format!("{first}{}; {}", "z".repeat(50_000), each.repeat(1000));
    let cases = [
        ("echo 'a".to_owned(), "commands.unparsable"),
        ("for v in a; do".to_owned(), "commands.unparsable"),
        ("sh -c 'echo $(a'".to_owned(), "commands.unparsable"),
        ("$(cat name) now".to_owned(), "commands.unknown_program"),
        (deep("( ", " )"), "commands.too_complex"),
        (deep("echo $(", ")"), "commands.too_complex"),
        (deep("echo ${a:-", "}"), "commands.too_complex"),
        (deep("{ ", "; }"), "commands.too_complex"),
        (deep("env ", ""), "commands.too_complex"),
        (deep("eval ", ""), "commands.too_complex"),
        ("true;".repeat(20_000), "commands.too_complex"),
        (format!("a=xxxxxxxx; {}", "a=$a$a; ".repeat(40)), "commands.too_complex"),
        (copying("a=", "a=b true; "), "commands.too_complex"),
        (copying("a=", ": && a=b; "), "commands.too_complex"),
        (copying("a=", ": ${a:+b}; "), "commands.too_complex"),
        (copying("f() { :; }; set -- ", "f; "), "commands.too_complex"),
        (copying("cd /", "cd; cd -; "), "commands.too_complex"),
        (format!("git {}status", "-C a ".repeat(10_000)), "commands.too_complex"),
    ];
    for (line, rule) in cases {
        let verdict = standard().judge(&exec(&line));
        let start = &line[..line.len().min(30)];
        assert!(verdict.action >= Action::Ask && rules(&verdict).contains(&rule), "{start}: {verdict:?}");
    }
}

#[test]
fn a_policy_with_no_rule_for_unreadable_lines_still_asks() {
    let verdict = boom_guard().judge(&exec("echo 'a"));
    assert_eq!((verdict.action, rules(&verdict)), (Action::Ask, vec!["limit.unclear_command"]));
    assert_eq!(boom_guard().judge(&exec("boom -rf x\necho $(a $(b")).action, Action::Block);
}

#[test]
fn any_jumble_of_shell_syntax_gets_a_verdict() {
    let pieces: Vec<_> = "$( ) ( (( )) ${ } { ` \\ ' \" $' << <<- E \n ; ;; & | < > <( [[ ]] [ ] = a é , .. * # \
        if then fi for in do done case esac f() sh -c eval xargs find -exec {} ~ / $ @ : % \r printf cd parallel :::"
        .split(' ')
        .chain([" "; 12])
        .collect();
    let (guard, mut random) = (boom_guard(), fastrand::Rng::with_seed(4));
    for _ in 0..20_000 {
        let jumble: String = (0..random.usize(1..16)).map(|_| *random.choice(&pieces).unwrap()).collect();
        let line = format!("boom -rf x\n{jumble}");
        assert!(guard.judge(&exec(&line)).action >= Action::Ask, "{line:?}");
    }
}

#[test]
fn any_jumble_of_a_declared_programs_options_gets_a_verdict() {
    let document = serde_json::to_value(compile("import std").document).unwrap();
    let texts = |list: &serde_json::Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap() };
    let programs = document["programs"].as_array().unwrap();
    assert!(programs.iter().any(|program| texts(&program["names"]).iter().any(|name| name == "tar")));
    let (guard, mut random) = (boom_guard(), fastrand::Rng::with_seed(5));
    for program in programs {
        let (names, bindings) = (texts(&program["names"]), texts(&program["bindings"]));
        let declared = bindings.iter().flat_map(|binding| binding.split('"').skip(1).step_by(2));
        let options: Vec<&str> = declared.chain(["x", "--", "-"]).collect();
        for _ in 0..100 {
            let mut line = format!("boom -rf x\n{}", names[random.usize(..names.len())]);
            for _ in 0..random.usize(1..5) {
                let [option, other] = [(); 2].map(|()| options[random.usize(..options.len())]);
                // With and without dashes, alone and in a bundle, with and without a value.
                let start = [option, option.trim_start_matches('-')][random.usize(..2)];
                let ends = ["", "", "=", "=x", "é", " x", other.trim_start_matches('-')];
                line.extend([" ", start, ends[random.usize(..ends.len())]]);
            }
            assert!(guard.judge(&exec(&line)).action >= Action::Ask, "{line:?}");
        }
    }
}
