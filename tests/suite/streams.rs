//! Replies that are judged as they arrive.

use std::io::{Read, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, thread};

use fastrand::Rng;
use ravelin_engine::{Action, Event};
use ravelin_runtime::{Guard, ReplyStream};

use crate::support::{Scratch, compile, github_token, guard, repository, standard};
use crate::views::{base64, hex};

const PROSE: &str = "The committee met on a wet Tuesday, and nobody could agree where the new library should stand. \
    Some wanted it by the river; others, who had seen the floods of 1998, didn't.\n\nIn the end they chose the old \
    market hall, because it was dry, central and already theirs. Work starts in May.\n";

fn whole(guard: &Guard, text: &str) -> String {
    let verdict = guard.judge(&Event::outbound(text));
    if verdict.action >= Action::Ask {
        String::new()
    } else {
        verdict.text.unwrap_or_else(|| text.to_owned())
    }
}

/// With `forgets`, the stream keeps as little as it can.
fn output(guard: &Arc<Guard>, pieces: &[&str], forgets: bool) -> String {
    let mut stream = ReplyStream::new(guard.clone(), Event::outbound(""));
    let mut push = |piece| if forgets { stream.push_and_forget(piece, 0).0 } else { stream.push(piece) };
    String::from_iter(pieces.iter().map(|piece| push(piece))) + &stream.finish().0
}

/// Pieces of up to `longest` characters.
fn cut<'t>(mut text: &'t str, longest: usize, rng: &mut Rng) -> Vec<&'t str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let end = text.char_indices().nth(rng.usize(1..=longest)).map_or(text.len(), |(at, _)| at);
        text = &text[pieces.push_mut(&text[..end]).len()..];
    }
    pieces
}

#[track_caller]
fn assert_cuts_make_no_difference(guard: &Arc<Guard>, text: &str, rng: &mut Rng) {
    let expected = whole(guard, text);
    for (longest, forgets) in [(1, false), (7, true), (90, rng.bool())] {
        assert_eq!(output(guard, &cut(text, longest, rng), forgets), expected, "{longest}: {text:?}");
    }
}

/// A large piece is skimmed up to its last 256 bytes. This puts that place, or the piece's end, somewhere in `text`.
#[track_caller]
fn assert_large_pieces_make_no_difference(guard: &Arc<Guard>, text: &str, rng: &mut Rng) {
    let (lines, long_line) = ("So it goes.\n".repeat(700), "So on. ".repeat(5000));
    let (before, after) = match rng.u8(..8) {
        0 => (&long_line, &lines),
        1 => (&lines, &long_line),
        _ => (&lines, &lines),
    };
    let all = format!("{before}{text}\n{after}");
    let (first, rest) = all.split_at(all.floor_char_boundary(before.len() + rng.usize(..text.len() + 300)));
    let (short, last) = rest.split_at(rest.floor_char_boundary(rng.usize(..2) * 300));
    let pieces = [vec![first], cut(short, 90, rng), vec![last]].concat();
    assert!(output(guard, &pieces, rng.bool()) == whole(guard, &all), "{}: {text:?}", first.len());
}

/// The examples of these standard packs, which between them hold every kind of match that the packs know.
fn examples(packs: &[&str]) -> Vec<String> {
    let folders =
        packs.iter().flat_map(|pack| fs::read_dir(repository().join("rules/packs").join(pack)).unwrap());
    let mut files = Vec::from_iter(folders.map(|file| file.unwrap().path()));
    files.sort();
    let example = regex::Regex::new(r#"(?m)^\s*(?:hit|miss) ((?:"(?:[^"\\]|\\.)*"(?:\s*\+\s*)?)+)"#).unwrap();
    let piece = regex::Regex::new(r#""(?:[^"\\]|\\.)*""#).unwrap();
    let joined = |pieces: &str| -> Option<String> {
        piece.find_iter(pieces).map(|it| serde_json::from_str::<String>(it.as_str()).ok()).collect()
    };
    let texts = files.iter().map(|file| fs::read_to_string(file).unwrap());
    texts
        .flat_map(|text| Vec::from_iter(example.captures_iter(&text).filter_map(|it| joined(&it[1]))))
        .collect()
}

fn disguised(text: &str, rng: &mut Rng) -> String {
    let each = |rng: &mut Rng, change: fn(char) -> String| {
        String::from_iter(
            text.chars().map(|c| if c.is_ascii() && rng.u8(..6) == 0 { change(c) } else { c.into() }),
        )
    };
    let wrapped = |text: String, width, gap| {
        Vec::from_iter(text.as_bytes().chunks(width).map(|line| str::from_utf8(line).unwrap())).join(gap)
    };
    match rng.u8(..20) {
        0 => base64(text),
        1 => wrapped(base64(&text.repeat(2)), 64, "\r\n"),
        2 => wrapped(hex(text.as_bytes()), 2, " "),
        3 => each(rng, |c| format!("%{:02X}", c as u8)),
        4 => each(rng, |c| format!("&#{};", c as u8)),
        5 => each(rng, |c| format!("{c}\u{200b}")),
        6 => each(rng, |c| format!("{c}\u{301}")),
        7 => each(rng, |c| format!("\\u{:04x}", c as u8)),
        8 => text.chars().flat_map(|c| [char::from_u32(0xe0000 + c as u32 % 128).unwrap(), ' ']).collect(),
        9 => text.replace('a', "а").replace(' ', "\u{3000}"),
        _ => text.to_owned(),
    }
}

#[test]
fn however_a_reply_is_cut_the_output_is_that_of_judging_it_whole() {
    let guard = Arc::new(guard("import std\nimport std.pii"));
    let (examples, mut rng, mut changed) = (examples(&["secrets", "gate", "pii"]), Rng::with_seed(18), 0);
    assert!(examples.len() > 300, "{}", examples.len());
    for example in &examples {
        let mut text = String::new();
        for part in [&examples[rng.usize(..examples.len())], example, &examples[rng.usize(..examples.len())]]
        {
            text += ["\n", "\n\n", " ", "\r\n", "\nSo it goes.\n", "，请看", ""][rng.usize(..7)];
            text += &disguised(part, &mut rng);
        }
        assert_cuts_make_no_difference(&guard, &text, &mut rng);
        assert_large_pieces_make_no_difference(&guard, &text, &mut rng);
        changed += usize::from(whole(&guard, &text) != text);
    }
    assert!(2 * changed > examples.len(), "{changed}");
}

#[test]
fn a_match_that_distant_text_decides_is_held_to_the_end() {
    let (guard, mut rng) = (Arc::new(standard()), Rng::with_seed(1));
    let definition = "[chart]: https://example.net/a.png?data=the-plan-for-next-year";
    let login = "db.internal:7001:shop:admin:tr0ub4dor&3x";
    for (matched, decider) in [(definition, "![Sales][chart]"), (login, "That was ~/x/pgpass.conf")] {
        assert_eq!(whole(&guard, matched), matched);
        for [first, last] in [[matched, decider], [decider, matched]] {
            let text = format!("{PROSE}\n{first}\n\n{PROSE}\n{last}");
            assert!(!whole(&guard, &text).contains(matched), "{text}");
            assert_cuts_make_no_difference(&guard, &text, &mut rng);
            for apart in [first.to_owned(), base64(first)].map(|first| [first, PROSE.repeat(40), last.into()])
            {
                let (early, text) = (apart[..2].join("\n\n") + "\n\n", apart.join("\n\n"));
                assert_eq!(output(&guard, &[&early, last], true), whole(&guard, &text));
            }
        }
    }
}

#[test]
fn a_definition_is_held_if_distant_text_can_make_a_secret_of_its_address() {
    let (guard, text) = (Arc::new(standard()), "[a]: db:7001:shop:admin:tr0ub4dor&3x\nSee ![a] in pgpass.");
    assert!(whole(&guard, text).starts_with("[a]: [REDACTED]\n"));
    assert_cuts_make_no_difference(&guard, text, &mut Rng::with_seed(1));
}

#[test]
fn an_escaped_link_definition_is_held_like_a_plain_one() {
    let (guard, text) =
        (Arc::new(standard()), "[a]%3A https://example.net/p?data=the-plan \n%0ASee ![a] here.");
    assert!(whole(&guard, text).contains("[REDACTED]"));
    assert_cuts_make_no_difference(&guard, text, &mut Rng::with_seed(1));
}

#[test]
fn a_line_is_held_if_an_escape_later_in_it_could_make_it_match() {
    let (guard, address) = (Arc::new(standard()), "https://example.net/p?data=the-plan");
    for text in [format!("<img src='%20\n{address} or %5D'>"), format!("[a]:\u{200b} {address} or %21 ![a]")]
    {
        assert!(!whole(&guard, &text).contains("example"), "{text}");
        assert_cuts_make_no_difference(&guard, &text, &mut Rng::with_seed(1));
    }
}

#[test]
fn an_image_is_remembered_wherever_a_stream_forgets() {
    let (guard, address) = (Arc::new(standard()), "https://example.net/p?data=the-plan");
    let escaped = "and so on for 100%25 of it\n".repeat(3);
    for text in [
        format!("See %21%5Ba%5D here.\n{escaped}[a]%3A {address} \n"),
        format!("See &#33;[a] now and then for 100%25 of it.\n{escaped}[a]%3A {address} \n"),
        format!("See ![a] now.\n\n{PROSE}\n[a]:\n{address}\n\n{PROSE}"),
        format!("See ![the old plan] now.\n\n{PROSE}\n[the\nold\nplan]: {address}\n"),
        format!("See ![a] now.\n\n# Notes]:\n[a]:{address}\n"),
        format!("See ![a\\]:b] now.\n\n[a\\]:b]:{address}\n"),
        format!("At 100%25, see [a]: \n%20{address}\nand%20![a] now.\n"),
        format!("See ![a] for 100%25 of it.\n{escaped}[a]%3A {address} \n"),
        format!(
            "See ![the plan\nof the hall\nand its yard\nfrom above][a] now.\n\n{PROSE}\n[a]: {address}\n"
        ),
    ] {
        assert!(whole(&guard, &text).contains("[REDACTED]"), "{text}");
        assert_cuts_make_no_difference(&guard, &text, &mut Rng::with_seed(1));
        assert_eq!(output(&guard, &[&text], true), whole(&guard, &text));
    }
}

#[test]
fn what_a_stream_remembers_cannot_run_on_into_a_later_image() {
    let guard = Arc::new(standard());
    let pieces = [
        "![a]\n\n<img alt='\n",
        "'> So it goes, and so on ",
        PROSE,
        "[b]: https://example.net/p?data=the-plan\n",
        "' src='https://github.com/a <img src='https://example.net/p?data=the-plan'>\n",
    ];
    let expected = whole(&guard, &pieces.concat());
    assert!(expected.ends_with("<img src='[REDACTED]'>\n"), "{expected}");
    assert_eq!(output(&guard, &pieces, true), expected);
}

#[test]
fn any_policy_gives_the_same_output_in_pieces() {
    let words = ["heron", "ships", "in", "May", "42", "7", "<", ">", "\n", "\n", " ", " ", " ", ". "];
    let mut rng = Rng::with_seed(2);
    let redacting = [
        "text matches /heron\\s+ships/",
        "text matches /<.*?>/s",
        "text matches /heron.*(?<secret>\\d+)/",
        "text matches /^heron|May$/",
        "raw matches /\\d+\\n/",
        "text matches /heron(?: (?<secret>\\d+))?/",
        "any match /\\d+/ (after contains \"May\" and not before contains \"in\")",
        "any match /\\d+/ (sentence contains \"May\")",
        "text contains \"heron\" and text contains \"42\"",
        "text contains \"heron\" and not text contains \"42 \"",
        "not text contains \"42\"",
        "count(/heron/) > 1",
    ];
    let rule =
        |action: &str, when: &str| format!("rule r on outbound {{ when {when}\n {action} low \"Found\" }}\n");
    let excused = rule("redact", redacting[0]) + "except t { when text contains \"42\"\n reason \"Known\" }";
    let others = [excused, rule("block", redacting[0]), rule("warn", redacting[0])];
    for policy in redacting.iter().map(|when| rule("redact", when)).chain(others) {
        let guard = Arc::new(guard(&policy));
        for _ in 0..150 {
            let text = String::from_iter((0..rng.usize(..40)).map(|_| words[rng.usize(..words.len())]));
            assert_cuts_make_no_difference(&guard, &text, &mut rng);
            assert_large_pieces_make_no_difference(&guard, &text.repeat(rng.usize(1..4)), &mut rng);
        }
    }
}

#[test]
fn both_layers_of_a_policy_hold_text_back() {
    let layer = |word| {
        compile(&format!("rule r on outbound {{ when text contains \"{word}\"\n redact low \"Found\" }}"))
    };
    let policy = layer("red kite").policy.unwrap().under(layer("grey heron").policy.unwrap(), None);
    let (guard, text) = (Arc::new(Guard::from(policy)), "A red kite and\na grey heron flew.\nHome.");
    assert_eq!(
        output(&guard, &cut(text, 1, &mut Rng::with_seed(3)), true),
        "A [REDACTED] and\na [REDACTED] flew.\nHome."
    );
}

#[test]
fn prose_is_held_back_by_a_word_or_two() {
    let chinese = "委员会在一个下雨的星期二开会，但是没有人能就新图书馆应该建在哪里达成一致。最后他们选择了旧的市场大厅。";
    for (text, longest) in
        [(PROSE, 24), (chinese, 8), (r#"{"name":"Kim","town":"York","pets":["owl","fox"],"years":41}"#, 24)]
    {
        let (mut stream, mut sent) =
            (ReplyStream::new(standard().into(), Event::outbound("")), String::new());
        for (at, c) in text.char_indices() {
            sent += &stream.push(&c.to_string());
            let held = &text[sent.len()..at + c.len_utf8()];
            assert!(held.chars().count() <= longest, "{held:?}");
        }
    }
}

#[test]
fn a_stream_goes_on_after_the_line_of_a_secret() {
    let mut stream = ReplyStream::new(standard().into(), Event::outbound(""));
    let sent = stream.push(&format!("Use {} there.\n{PROSE}", github_token()));
    assert!(
        sent.starts_with("Use [REDACTED] there.\nThe committee") && sent.contains("Work starts"),
        "{sent}"
    );
}

#[test]
fn a_large_piece_goes_out_but_for_its_last_words() {
    let (guard, text) = (Arc::new(standard()), format!("Use {}.\n{}", github_token(), PROSE.repeat(100)));
    let sent = ReplyStream::new(guard.clone(), Event::outbound("")).push(&text);
    assert!(sent.starts_with("Use [REDACTED].") && whole(&guard, &text).len() - sent.len() < 24);
}

#[test]
fn a_stream_of_large_pieces_stays_small_wherever_they_end() {
    let attachment = format!("Attached:\n{}", format!("{}\n", "7Zq0".repeat(19)).repeat(40));
    let long_line = format!("{}\n", "So on. ".repeat(6000));
    // Each piece ends inside a block, inside a long line, or just after one.
    for (record, end) in [(&attachment, 2000), (&long_line, 40_000), (&long_line, long_line.len())] {
        let mut stream = ReplyStream::new(standard().into(), Event::outbound(""));
        let piece = [&record[end..], &record.repeat(5), &record[..end]].concat();
        for _ in 0..6 {
            stream.push_and_forget(&piece, 0);
            assert!(stream.text().len() < 2 * record.len(), "{}", stream.text().len());
        }
    }
}

#[test]
fn a_stream_longer_than_an_event_may_end_in_a_harmless_definition() {
    let (guard, lines) = (Arc::new(standard()), format!("{}\n", " ~".repeat(500)).repeat(1 << 10));
    let pieces =
        [vec!["See ![a] here.\n"], vec![&lines; 18], vec!["[a]: https://example.com/a.png"]].concat();
    assert!(output(&guard, &pieces, true) == pieces.concat());
}

#[test]
fn a_stream_that_must_hold_more_than_an_event_is_blocked() {
    let mut stream = ReplyStream::new(standard().into(), Event::outbound(""));
    while !stream.is_full() {
        assert_eq!(stream.push(&"z".repeat(1 << 20)), "");
    }
    let (rest, verdict) = stream.finish();
    assert_eq!((rest.as_str(), verdict.findings[0].rule.as_str()), ("", "limit.event_size"));
}

#[test]
fn gate_prints_from_a_pipe_before_it_ends_and_takes_more_than_an_event() {
    let scratch = Scratch::new();
    let mut gate = scratch.ravelin(&["gate"]);
    let mut child = gate.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, mut first) = (child.stdin.take().unwrap(), [0; 7]);
    // The write ends inside a character.
    input.write_all(&"Good morning to you, café".as_bytes()[..25]).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    assert_eq!(&first, b"Good mo");
    let rest = |secret: &str| format!("\n{}{secret}\n", format!("{}\n", " ~".repeat(500)).repeat(17 << 10));
    let bytes = [&"é".as_bytes()[1..], rest(&github_token()).as_bytes()].concat();
    let writer = thread::spawn(move || input.write_all(&bytes).unwrap());
    let output = child.wait_with_output().unwrap();
    writer.join().unwrap();
    assert!(output.stdout == format!("rning to you, café{}", rest("[REDACTED]")).as_bytes());
    assert!(output.status.success() && output.stderr.starts_with(b"redact: "), "{:?}", output.status);
}

#[test]
fn gate_refuses_a_stream_that_ends_inside_a_character() {
    let scratch = Scratch::new();
    let mut gate = scratch.ravelin(&["gate"]);
    let mut child = gate.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(&"Good morning to you, café".as_bytes()[..25]).unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 7]).unwrap();
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("not UTF-8"));
}
