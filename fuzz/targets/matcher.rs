//! The matcher beside the regex crate. An input is a pattern, a tab, and a text.

#![no_main]

use ravelin_engine::{Kind, Source, Timestamp, bench, compile};

libfuzzer_sys::fuzz_target!(|input: &str| {
    // A slash would end the pattern, and double braces would splice in another.
    let is_plain = |pattern: &str| pattern.len() < 100 && !pattern.contains('/') && !pattern.contains("{{");
    let Some((pattern, text)) = input.split_once('\t').filter(|(pattern, _)| is_plain(pattern)) else {
        return;
    };
    let Ok(regex) = regex::RegexBuilder::new(pattern).crlf(true).build() else { return };
    let rule = format!(
        "pack a \"1.0.0\" language 1\nrule b on outbound {{ when raw matches /{pattern}/u warn low \"c\" }}"
    );
    let Some(policy) = compile(vec![Source::new("a.rvl", rule)], &[], Timestamp::UNIX_EPOCH).policy else {
        return;
    };
    let Ok(found) = bench::scan(&policy, Kind::Outbound, text) else { return };
    let expected = Vec::from_iter(regex.find_iter(text).map(|each| each.range()));
    assert_eq!(Vec::from_iter(found.into_iter().map(|(_, span)| span)), expected);
});
