//! `fmt`.

use std::fs;

use ravelin_engine::{Source, Timestamp, format};
use regex::Regex;

use crate::support::{HEADER, Scratch};

const SAMPLE: &str = r#"# Above the header.
pack t "1.0.0" language 1
import std.pii
## Birds.
list birds = [ "heron" , "osprey", ]
pattern door = /door \s+ # a remark in a regex
   code/x
tool "a" , "b" { read args.path }
program "c" { text "-x" , from 2 with [ "-y" ] without [ "-z" ] matching door
wraps all }
## One rule.
rule r on outbound , file { when 2 of ( text contains birds , count ( door in raw ) >= 2 , not ( owner or agent exists ) , )
and any match door ( length > 3 ) or finds pii without pii.url in text warn low "R" + "!" tags [ ] shadow
hit "a" { "agent" : "b" , "id" : [ 1 , { } ] , } miss "b" }
except r { when agent in [ "a" ] reason "Because" until 2999-01-01 }
profile p for agent "p" { off r , pii.url list birds += [ "kite" ] }
profile q { }
test "T" { { "kind" : "outbound" , "text" : "a" } => allow }
"#;

fn digest(text: &str) -> String {
    let compilation = ravelin_engine::compile(
        vec![Source::new("t", text.to_owned())],
        &ravelin_rules::sources(),
        Timestamp::now(),
    );
    compilation.policy.unwrap_or_else(|| panic!("{text}\n{:#?}", compilation.diagnostics)).digest().to_owned()
}

#[test]
fn the_canonical_layout() {
    insta::assert_snapshot!(format(SAMPLE).unwrap());
}

#[test]
fn any_spacing_and_comments_keep_the_digest_and_settle_at_once() {
    let token = Regex::new(r#"(?s)#[^\n]*\n|"[^"]*"|/[^/]*/x|\S+"#).unwrap();
    let tokens: Vec<_> = token.find_iter(SAMPLE).map(|token| token.as_str()).collect();
    let (mut random, expected) = (fastrand::Rng::with_seed(3), digest(SAMPLE));
    let unspaced = |text: String| text.replace("\n\n", "\n");
    let note = Regex::new(r"# note (\d+);").unwrap();
    for round in 0..300 {
        let (mut text, mut comments) = (String::new(), 0);
        for token in &tokens {
            let gap = *random
                .choice(
                    &[" ", " ", " ", "\t ", "\n", "\n\n\n", "\r\n", " #", "\n#"]
                        [..if round % 3 == 0 { 7 } else { 9 }],
                )
                .unwrap();
            text.extend([if token.starts_with('#') { "\n" } else { "" }, token, gap]);
            if gap.ends_with('#') {
                comments += 1;
                text += &format!(" note {comments}; }}, \"\n");
            }
        }
        let once = format(&text).unwrap();
        assert_eq!(format(&once).unwrap(), once, "{text}");
        let kept: Vec<usize> = note.captures_iter(&once).map(|each| each[1].parse().unwrap()).collect();
        assert!(kept.into_iter().eq(1..=comments), "{text}");
        if comments == 0 {
            assert_eq!(unspaced(once.clone()), unspaced(format(SAMPLE).unwrap()));
        }
        if round < 30 {
            assert_eq!(digest(&once), expected, "{text}");
        }
    }
}

#[test]
fn the_standard_packs_are_formatted() {
    let stale: Vec<_> = ravelin_rules::sources()
        .into_iter()
        .filter(|source| format(&source.text).unwrap() != source.text)
        .map(|source| source.name)
        .collect();
    assert!(stale.is_empty(), "{stale:?}");
}

#[test]
fn the_command_checks_rewrites_and_leaves_a_broken_file_alone() {
    let scratch = Scratch::new();
    let broken = format!("{HEADER}list   a = [");
    scratch.write("p/good.rvl", SAMPLE).write("p/broken.rvl", &broken);
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    assert_eq!(
        (scratch.run(&["fmt", "--check", "p/good.rvl"]).code, read("p/good.rvl")),
        (1, SAMPLE.to_owned())
    );
    let run = scratch.run(&["fmt", "p"]);
    assert!(run.code == 2 && run.stderr.contains("p/broken.rvl:2"), "{run:?}");
    assert_eq!([read("p/good.rvl"), read("p/broken.rvl")], [format(SAMPLE).unwrap(), broken]);
    scratch.write("windows.rvl", format!("\u{feff}{}", read("p/good.rvl").replace('\n', "\r\n")));
    assert_eq!(scratch.run(&["fmt", "--check", "p/good.rvl", "windows.rvl"]).code, 0);
    assert_eq!(fs::read_dir(scratch.path("p")).unwrap().count(), 2);
}
