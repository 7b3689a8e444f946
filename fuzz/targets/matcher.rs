//! The matcher beside the regex crate. An input is a pattern, a tab, and a text.

#![no_main]

use ravelin_engine::{Kind, Source, Timestamp, bench, compile};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((pattern, text)) = input.split_once('\t').filter(|(pattern, _)| pattern.len() < 100) else {
        return;
    };
    let rule = format!(
        "pack a \"1.0.0\" language 1\nrule b on outbound {{ when raw matches /{pattern}/ warn low \"c\" }}"
    );
    let Some(policy) = compile(vec![Source::new("a.rvl", rule)], &[], Timestamp::UNIX_EPOCH).policy else {
        return;
    };
    let Ok(found) = bench::scan(&policy, Kind::Outbound, text) else { return };
    let mut expected = Vec::new();
    for (number, source) in bench::regexes(&policy, Kind::Outbound).expect("the policy is whole") {
        let Ok(regex) = regex::Regex::new(&source) else { return };
        expected.extend(regex.find_iter(text).map(|each| (number, each.range())));
    }
    assert_eq!(found, expected);
});
