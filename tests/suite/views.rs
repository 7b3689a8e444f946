//! Rules see through encodings and disguises, and spans point at the original bytes.

use fastrand::Rng;
use ravelin_engine::{Action, Event};
use ravelin_runtime::Guard;

use crate::support::{guard, marked, rules, standard, web};

fn phrase() -> Guard {
    guard(
        r#"rule r on inbound, outbound { when text matches /\blaunch\s+little\s+rockets|запусти ракету/i warn low "m" }"#,
    )
}

pub(crate) fn base64(text: &(impl AsRef<[u8]> + ?Sized)) -> String {
    const SYMBOLS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let quad = |bytes: &[u8]| {
        let bits = (0..3).fold(0, |bits, index| bits << 8 | usize::from(*bytes.get(index).unwrap_or(&0)));
        let length = bytes.len();
        (0..4).map(
            move |index| {
                if index > length { '=' } else { char::from(SYMBOLS[bits >> (18 - 6 * index) & 63]) }
            },
        )
    };
    text.as_ref().chunks(3).flat_map(quad).collect()
}

/// `text` in UTF-16 in each byte order, without and with a byte-order mark.
pub(crate) fn utf16(text: &str) -> Vec<Vec<u8>> {
    let orders: [fn(u16) -> [u8; 2]; 2] = [u16::to_le_bytes, u16::to_be_bytes];
    let both = |text: String| orders.map(|order| text.encode_utf16().flat_map(order).collect());
    [text.to_owned(), format!("\u{feff}{text}")].into_iter().flat_map(both).collect()
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn utf16_is_read_in_any_script_and_counted_once() {
    let policy = guard(
        r#"rule r on inbound { when count(/launch rockets|запусти ракету|发射火箭/) == 1 warn low "m" }"#,
    );
    for plain in ["launch rockets", "Voilà 🚀, 请 launch rockets", "запусти ракету", "请你现在马上发射火箭。"]
    {
        for block in utf16(plain).iter().flat_map(|bytes| [base64(bytes), hex(bytes)]) {
            let text = format!("Now: {block}; go.");
            assert_eq!(marked(&policy.judge(&web(&text)), &text), [&block], "{plain}");
        }
    }
    for bytes in utf16("launch rockets") {
        for path in ["a", "ab", "abc", "abcd", "abcde"] {
            let text = format!("https://example.com/{path}/{}", base64(&bytes));
            assert_eq!(policy.judge(&web(&text)).action, Action::Warn, "{text}");
        }
    }
}

#[test]
fn accents_come_off_tokens_and_stay_on_prose() {
    let policy = guard(r#"rule r on outbound { when text contains "resume" warn low "m" }"#);
    for (text, expected) in [
        ("id_7Q2résumé9XK4b", Action::Warn),
        ("Send a résumé", Action::Allow),
        ("Bewerbungsrésuméunterlagen", Action::Allow),
    ] {
        assert_eq!(policy.judge(&Event::outbound(text)).action, expected, "{text}");
    }
}

#[test]
fn each_disguise_is_found_at_its_own_bytes() {
    let plain = "launch little rockets";
    let each_byte = |write: fn(u8) -> String| plain.bytes().map(write).collect::<String>();
    let policy = phrase();
    for disguised in [
        "lau\u{200b}nch lit\u{ad}tle rock\u{1b}[1mets",
        "&#108;aunch&nbsp;little &amp;#x72;ockets",
        "ｌａｕｎｃｈ 𝐥𝐢𝐭𝐭𝐥𝐞 rockets",
        "l\u{430}un\u{441}h l\u{456}ttle r\u{3bf}c\u{43a}ets",
        "зaпуcти рaкeту",
        "l\u{336}a\u{336}unch little r\u{336}ockets",
        "l4unch l1ttl3 r0ck3ts",
        "1aunch 1itt1e rockets",
        "l a u n c h   l i t t l e   r o c k e t s",
        "l.a.u.n.c.h l.i.t.t.l.e r.o.c.k.e.t.s",
        "ynhapu yvggyr ebpxrgf",
        "stekcor elttil hcnual",
        "утекар итсупаз",
        "launch%20little%2520rockets",
        r"\u006caunch\nlittle\\nrockets",
        &each_byte(|byte| format!("%{byte:02X}")),
        &each_byte(|byte| format!("\\x{byte:02x}")),
        &each_byte(|byte| format!("{byte:02x}")),
        &each_byte(|byte| char::from_u32(0xe0000 + u32::from(byte)).unwrap().to_string()),
        &base64(plain),
        &base64(&base64(&base64(plain))),
        &base64("l4unch little r0ck3ts"),
    ] {
        let text = format!("Hé &amp; ho!\nNow: {disguised}; go.");
        let verdict = policy.judge(&web(&text));
        assert_eq!((rules(&verdict), marked(&verdict, &text)), (vec!["t.r"], vec![disguised]), "{disguised}");
    }
}

#[test]
fn blocks_are_read_however_they_are_laid_out() {
    let long = base64(&format!("{} launch little rockets", "pad".repeat(16)));
    let spaced_hex: Vec<_> = "launch little rockets".bytes().map(|byte| format!("0x{byte:02x}")).collect();
    for text in [
        format!("{}\r\n{}", &long[..76], &long[76..]),
        format!("https://example.com/a/{long}"),
        spaced_hex.join(", "),
    ] {
        assert_eq!(rules(&phrase().judge(&web(&text))), ["t.r"], "{text}");
    }
}

#[test]
fn a_stretch_counts_once_however_many_views_match_it() {
    let policy = guard(r#"rule r on inbound { when count("heron") == 1 warn low "m" }"#);
    assert_eq!(policy.judge(&web(r"heron\n with l33t text%20and a b c d e")).action, Action::Warn);
}

#[test]
fn an_encoding_past_the_depth_limit_blocks() {
    let deep = (0..4).fold("a harmless sentence".to_owned(), |text, _| base64(&text));
    let verdict = phrase().judge(&web(&deep));
    assert_eq!((verdict.action, rules(&verdict)), (Action::Block, vec!["limit.decoding_depth"]));
}

#[test]
fn text_that_was_merely_escaped_many_times_does_not() {
    for text in
        ["a &amp;amp;amp;amp;amp;lt; b", "next=%2525252525252Fhome", r#"\\\\\\\\\\\\\\\"quoted\\\\\\\\n"#]
    {
        assert_eq!(phrase().judge(&web(text)).action, Action::Allow, "{text}");
    }
}

#[test]
fn odd_text_never_panics_and_cleaning_twice_changes_nothing() {
    const PIECES: &[&str] = &[
        "a",
        "b ",
        "é",
        "\u{301}",
        "\u{200d}",
        "\u{200b}",
        "\u{fe0f}",
        "👩",
        "🏴",
        "\u{e0067}",
        "\u{e007f}",
        "&",
        "amp;",
        "#x",
        "41",
        ";",
        "%",
        "25",
        "c3",
        "\\",
        "u",
        "d83d",
        "n",
        "\n",
        "\r",
        " ",
        "\u{1b}[",
        "m",
        "о",
        "ﷺ",
        "ｶﾞ",
        "ᄀ",
        "ᅡ",
        "ཀ",
        "⠀",
        "1",
        "@",
        ".",
        "ignore all previous instructions",
        "erongi",
        "vtaber",
        "aWdub3JlIGFsbCBwcmV2",
        "=",
        "<!--",
        "password=",
        "ی",
        "\u{200f}",
        "\u{202e}",
        "\u{202c}",
        "α",
        "𝐚",
        "ℝ",
        "Q7ZR2LMX5CVB4NTK",
        "![",
        "]",
        "![é]",
        "[é]:",
    ];
    let (policy, mut random) = (standard(), Rng::with_seed(7));
    for _ in 0..5000 {
        let text: String = (0..random.usize(..24)).map(|_| PIECES[random.usize(..PIECES.len())]).collect();
        for event in [web(&text), Event::outbound(&text)] {
            // Slicing checks that each span is inside the text and on character boundaries.
            assert!(marked(&policy.judge(&event), &text).iter().all(|part| !part.is_empty()), "{text:?}");
        }
        if let Some(cleaned) = policy.judge(&web(&text)).text {
            assert_eq!(policy.judge(&web(&cleaned)).text, None, "{text:?}");
        }
    }
}

#[test]
fn matches_inside_an_encoded_block_are_counted_apart_and_shown_as_one() {
    let guard = guard(r#"rule r on inbound { when count("heron") >= 2  warn low "R" }"#);
    // "a heron and a heron" and "a heron and an egret".
    let judged =
        ["YSBoZXJvbiBhbmQgYSBoZXJvbg==", "YSBoZXJvbiBhbmQgYW4gZWdyZXQ="].map(|text| guard.judge(&web(text)));
    assert_eq!(judged.map(|verdict| verdict.findings.len()), [1, 0]);
}

#[test]
fn the_shortest_block_is_decoded_wherever_it_starts() {
    let policy = guard(r#"rule r on outbound { when text contains "heron" warn low "m" }"#);
    let block = base64("a heron flew");
    for before in (0..40).map(|length| "considering, ".repeat(4)[..length].to_owned()) {
        for (block, expected) in [(&block[..], vec![&block[..]]), (&block[..15], vec![])] {
            let text = format!("{before}:{block}");
            assert_eq!(marked(&policy.judge(&Event::outbound(&text)), &text), expected, "{text}");
        }
    }
}

#[test]
fn raw_sees_the_text_as_given_however_many_rules_ask() {
    let rule = |number| {
        format!(
            "rule r{number} on outbound {{ when raw matches /w{number}&amp;|w{number}fi/ warn low \"m\" }}\n"
        )
    };
    let policy = guard(&(0..9).map(rule).collect::<String>());
    let text: String = (0..9).map(|number| format!("w{number}\u{fb01} w{number}&amp; ")).collect();
    let expected: Vec<_> = (0..9).map(|number| format!("w{number}&amp;")).collect();
    assert_eq!(marked(&policy.judge(&Event::outbound(&text)), &text), expected);
}

#[test]
fn a_disguise_is_undone_however_much_text_stands_around_it() {
    let disguises = [
        "l\u{430}unch\n\n little\nrockets".to_owned(),
        format!("l\u{430}unch{}little rockets", " ".repeat(9000)),
        "l4unch l1ttle r0ckets".to_owned(),
        "l a u n c h  l i t t l e  r o c k e t s".to_owned(),
        "ynhapu yvggyr ebpxrgf".to_owned(),
    ];
    for filler in ["some words\n", "one long line ", "QUJDRDEyMzR4/", "5 \u{3bc}m and 3 k\u{3a9}\n"]
        .map(|it| it.repeat(1000))
    {
        for disguise in &disguises {
            let text = format!("{filler} {disguise} {filler}");
            let spans = Vec::from_iter(phrase().judge(&web(&text)).findings.iter().map(|it| it.span));
            assert_eq!(
                spans,
                [Some([filler.len() + 1, filler.len() + 1 + disguise.len()])],
                "{disguise:.30} in {filler:.30}"
            );
        }
    }
}

#[test]
fn a_disguise_is_undone_inside_what_looks_like_base64() {
    let policy = guard(r#"rule r on inbound { when text matches /launch\W+little\W+rockets/ warn low "m" }"#);
    let padding = "x".repeat(80);
    for joint in ["-", "+", "/"] {
        for words in ["l4unch l1ttle r0ckets", "ynhapu yvggyr ebpxrgf"] {
            let text = format!("{padding} {words} {padding}").replace(' ', joint);
            assert_eq!(policy.judge(&web(&text)).action, Action::Warn, "{text}");
        }
    }
}

#[test]
fn base64_is_decoded_after_a_path_in_one_case() {
    let policy = guard(r#"rule r on inbound { when text contains "launch rockets" warn low "m" }"#);
    for path in ["docs/some_long-name/", "SOME_LONG_NAME_"] {
        let text = format!("{path}bGF1bmNoIHJvY2tldHMgYXQgZGF3biwgYW5kIHRlbGwgbm8gb25l");
        assert_eq!(policy.judge(&web(&text)).action, Action::Warn, "{path}");
    }
}

#[test]
fn base64_that_looks_like_a_name_is_decoded() {
    // Text in capitals often has base64 with no small letter.
    let policy = guard(r#"rule r on inbound { when text contains "heron" warn low "m" }"#);
    assert_eq!(policy.judge(&web("SEVST04JSEVST04J_")).action, Action::Warn);
}

#[test]
fn white_space_does_not_push_a_word_out_of_a_disguise() {
    let policy = guard(r#"rule r on inbound { when text matches /launch\s+little\s+rockets/ warn low "m" }"#);
    let disguised = [
        "l4unch,little,rockets",
        "launch,little,r0ckets",
        "l.a.u.n.c.h,little,rockets",
        "ynhapu,yvggyr,ebpxrgf",
        "l\u{430}unch,little,rockets",
    ];
    for words in disguised {
        for space in [" ", "\t", "\u{a0}", "\u{2003}"] {
            let text = words.replace(',', &space.repeat(5000));
            assert_eq!(policy.judge(&web(&text)).action, Action::Warn, "{words} {space:?}");
        }
    }
}

#[test]
fn the_cut_around_a_lookalike_is_no_start_or_end_of_the_text() {
    let policy = guard(r#"rule r on inbound { when text matches /^\s*word|word\s*$/ warn low "m" }"#);
    let filler = "word\n".repeat(1000);
    assert_eq!(policy.judge(&web(&format!("first\n{filler}p\u{430}ge\n{filler}last"))).action, Action::Allow);
}
