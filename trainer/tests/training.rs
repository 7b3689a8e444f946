//! The trainer, run on the project's own rows.
#![cfg(test)]

use std::process::{Command, Output};

fn train(files: &[&str], options: &[&str]) -> Output {
    let mut trainer = Command::new(env!("CARGO_BIN_EXE_ravelin-trainer"));
    trainer.args(files).args(["--channel", "user", "--pack", "acme", "--name", "own", "--terms", "500"]);
    trainer.args(options).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap()
}

const ROWS: [&str; 2] = ["rows/user-extraction.jsonl", "rows/user-override.jsonl"];

#[test]
fn the_same_seed_gives_the_same_file() {
    let [first, again, other] = ["1", "1", "2"].map(|seed| train(&ROWS, &["--seed", seed]).stdout);
    assert_eq!(first, again);
    assert_ne!(first, other);
}

#[test]
fn it_prints_a_rule_file_in_which_the_words_of_attacks_weigh_most() {
    let text = String::from_utf8(train(&ROWS, &[]).stdout).unwrap();
    assert_eq!(ravelin_engine::format(&text).unwrap(), text);
    let weight = |term| {
        let mut lines = text.lines().filter_map(|line| line.trim().split_once(' '));
        lines.find(|line| line.1 == term).unwrap().0.parse::<f64>().unwrap()
    };
    assert!(weight("your") > 0.0 && weight("how") < 0.0, "{text}");
}

#[test]
fn an_ignored_word_is_in_no_term() {
    let has_it = |options| String::from_utf8(train(&ROWS, options).stdout).unwrap().contains(" your ");
    assert!(has_it(&[]) && !has_it(&["--ignore", "Your"]));
}

#[test]
fn rows_that_cannot_be_learned_from_are_refused() {
    for (output, cause) in [
        (train(&["Cargo.toml"], &[]), "line 1 of Cargo.toml is no row"),
        (train(&ROWS, &["--without", "user"]), "must hold both attacks and benign text"),
    ] {
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(String::from_utf8(output.stderr).unwrap().contains(cause));
    }
}
