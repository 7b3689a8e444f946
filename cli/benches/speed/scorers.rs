//! What a scorer adds to a judgement.

use ravelin_runtime::{Event, Guard, Origin};

use crate::Result;
use crate::timing::{time, warm};

pub(crate) const SCORER: &str = include_str!("../../../rules/packs/injection/content_scorer.rvl");

pub(crate) fn compare(messages: &[String]) -> Result<()> {
    let guard = |condition: &str| -> Result<Guard> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("scorer.rvl");
        std::fs::write(
            &path,
            format!("{SCORER}\nrule r on inbound {{ when {condition}  warn low \"Found\" }}"),
        )?;
        Ok(Guard::open(&path)?)
    };
    let (scoring, plain) = (guard("score(content_scorer) > 99")?, guard("text contains \"\\u0007\"")?);
    let judge = |guard: &Guard, text: &str| time(|| guard.judge(&Event::inbound(Origin::Web, text)));
    let [with, without] = warm(messages, [&|text| judge(&scoring, text), &|text| judge(&plain, text)]);
    println!(
        "One rule on 4 KiB: {:.0} µs with a scorer, {:.0} µs with a literal ({:.1})",
        with.mean,
        without.mean,
        with.mean / without.mean
    );
    Ok(())
}
