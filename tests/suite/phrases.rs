//! Phrases: what each form matches, and that the tools for review understand them.

use ravelin_engine::format;

use crate::support::{HEADER, Scratch, guard, marked, web};

fn found<'t>(phrases: &str, text: &'t str) -> Vec<&'t str> {
    let rule = format!(
        r#"list birds = ["heron", "sea eagle"]  pattern number = /\d+/  pattern verbs = `fly | soar`
        rule r on inbound {{ when text matches `{phrases}`  warn low "Found" }}"#
    );
    marked(&guard(&rule).judge(&web(text)), text)
}

#[test]
fn each_form_matches_what_the_manual_says() {
    for (phrases, text, expected) in [
        ("red kite", "A RED,\n  Kite. Bored kite, red kites, redkite", &["RED,\n  Kite"][..]),
        ("(red|black) kite[s]", "black kites, blue kite", &["black kites"]),
        (
            "[the] [old] kite [flew off]",
            "the kite flew off; old kite flew",
            &["the kite flew off", "old kite"],
        ),
        ("see ... kite", "see kite; see a big red kite", &["see kite", "see a big red kite"]),
        ("see ...2 kite", "see a big red kite. I see. A kite. see a.b kite", &["see a.b kite"]),
        ("{birds} {verbs}[ing] {number}", "Sea Eagle soaring 12, heron fly 3x", &["Sea Eagle soaring 12"]),
        ("say [\"] kite", "saykite, say \"kite, say kite", &["say \"kite", "say kite"]),
        ("migrat* bird", "migratory bird, emigrating bird", &["migratory bird"]),
        ("don't re-nest", "dont renest, don’t re nest", &["dont renest", "don’t re nest"]),
        ("^ note : \\[ kite \\] $", "a note: [kite]\nNote: [kite]", &["Note: [kite]"]),
        ("héron âgé", "HERON age, héron âgé", &["HERON age", "héron âgé"]),
        ("сер* цапля", "Серая цапля, несерая цапля, серая цапляа", &["Серая цапля"]),
        ("看见 ... 苍鹭", "AI看见了一只苍鹭吗。看见。苍鹭", &["看见了一只苍鹭"]),
        ("(kite|风筝|#) flies", "skite flies x风筝flies", &["风筝flies"]),
        ("\n  kite\n  # heron\n\n  owl | wren\n", "kite heron wren", &["kite", "wren"]),
    ] {
        assert_eq!(found(phrases, text), expected, "{phrases}");
    }
}

#[test]
fn layout_and_comments_do_not_reach_the_digest() {
    let rule = |phrases: &str| {
        format!("rule r on inbound {{\n  when text matches `{phrases}`\n  warn low \"Found\"\n}}\n")
    };
    let (untidy, tidy) =
        (rule("red   kite \r\n# Also\r\n\t owl"), rule("\n    red kite\n    # Also\n    owl\n  "));
    assert_eq!(format(&format!("{HEADER}{untidy}")).unwrap(), format!("{HEADER}\n{tidy}"));
    assert_eq!(guard(&untidy).policy().digest(), guard(&rule("red kite\nowl")).policy().digest());
}

#[test]
fn diff_gives_a_witness_and_coverage_names_an_untested_phrase() {
    let rule = |phrases| {
        format!(
            r#"rule r on outbound {{ when text matches `{phrases}`  block low "A bird"  hit "red kite"  miss "x" }}"#
        )
    };
    let scratch = Scratch::new();
    scratch.policy("old.rvl", &rule("red kite\n grey ... heron")).policy("new.rvl", &rule("red kite"));
    let diff = scratch.run(&["diff", "old.rvl", "new.rvl"]).stdout.to_lowercase();
    assert!(diff.contains("loosens") && diff.contains("heron"), "{diff}");
    let coverage = scratch.run(&["test", "old.rvl", "--coverage"]).stdout;
    assert!(coverage.contains("grey ... heron") && !coverage.contains("red kite"), "{coverage}");
}
