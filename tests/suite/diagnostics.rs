//! Each file in tests/diagnostics is a faulty policy, named after the code that it must give.

use std::fs;

use ravelin_engine::Code;
use strum::VariantArray;

use crate::support::{Scratch, repository};

#[test]
fn each_fault_is_reported_in_the_authors_words() {
    let mut seen = Vec::new();
    for entry in fs::read_dir(repository().join("tests/diagnostics")).unwrap() {
        let path = entry.unwrap().path();
        let (name, text) = (path.file_stem().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        let code = name.split('-').next().unwrap();
        let lint = |text: &str| {
            Scratch::new().write("policy.rvl", text).run(&["lint", "--deny-warnings", "policy.rvl"])
        };
        let run = lint(&text);
        assert!(run.code == 1 && run.stdout.contains(&format!("ravelin::{code}\n")), "{name}: {run:?}");
        assert!(
            !run.stdout.contains("kw_") && !run.stdout.contains("report this as a bug"),
            "{name}: {run:?}"
        );
        assert_eq!(
            lint(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).stdout,
            run.stdout,
            "{name} saved on Windows"
        );
        insta::with_settings!({ snapshot_path => "snapshots/diagnostics", prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(name, run.stdout);
        });
        seen.push(code.to_owned());
    }
    let reference = fs::read_to_string(repository().join("docs/language.md")).unwrap();
    for code in Code::VARIANTS {
        assert!(seen.contains(&code.to_string()), "no file gives {code}");
        assert!(reference.contains(&format!("`ravelin::{code}`")), "the reference lacks {code}");
    }
}

#[test]
fn warnings_fail_only_when_denied() {
    let scratch = Scratch::new();
    let run = scratch.policy("p.rvl", "list spare = []").run(&["lint", "--format", "json", "p.rvl"]);
    let fault = &run.json()["diagnostics"][0];
    assert_eq!(run.code, 0);
    assert_eq!(
        serde_json::json!([fault["severity"], fault["line"], fault["column"]]),
        serde_json::json!(["warning", 2, 6])
    );
}
