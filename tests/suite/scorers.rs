//! Scorers: the arithmetic, the best window, and their place in review.

use crate::support::{Scratch, guard, marked, web};

const RULES: &str = r#"
    scorer birds = `
      -1
      # A word, a pair, and a pair with a token between.
      3 Kite
      6 red kite
      9 grey _ heron
      -12 toy
    `
    rule bird on inbound { when score(birds) > 0.5  warn low "Of birds"  hit "red kite"  miss "toy kite" }
"#;

#[test]
fn a_finding_is_the_best_window_of_any_view() {
    let guard = guard(RULES);
    let filler = "one two three four five six seven eight nine ten ".repeat(9);
    let text = format!("A toy. {filler}a RED kite {filler}");
    let verdict = guard.judge(&web(&text));
    let [window] = marked(&verdict, &text)[..] else { panic!("{verdict:?}") };
    assert!(window.contains("RED kite") && window.split(' ').count() == 24, "{window}");
    for (text, flags) in [
        ("grey old heron", true),
        ("grey heron", false),
        ("red toy kite", false),
        ("", false),
        ("cmVkIGtpdGUsIHJlZCBraXRl", true),
    ] {
        assert_eq!(!guard.judge(&web(text)).findings.is_empty(), flags, "{text}");
    }
}

#[test]
fn explain_shows_the_score_and_its_terms() {
    let scratch = Scratch::new();
    let shown = scratch
        .policy("p.rvl", RULES)
        .run(&["check", "--policy", "p.rvl", "--explain", "--text", "Look at the red kite"])
        .stdout;
    // Five tokens: 9 / √(5 + 4) - 1.
    assert!(shown.contains("(is 2)") && shown.contains("+6.00 red kite\n     +3.00 kite"), "{shown}");
}

#[test]
fn a_changed_weight_changes_the_digest_and_shows_in_a_diff() {
    let (scratch, changed) = (Scratch::new(), RULES.replace("6 red", "-6 red"));
    assert_ne!(guard(RULES).policy().digest(), guard(&changed).policy().digest());
    let diff = scratch
        .policy("old.rvl", RULES)
        .policy("new.rvl", &changed)
        .run(&["diff", "old.rvl", "new.rvl"])
        .stdout;
    assert!(diff.contains("t.bird") && diff.contains("loosens"), "{diff}");
}
