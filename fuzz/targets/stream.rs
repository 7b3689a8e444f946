//! A reply in pieces, under the standard packs. The first character says how long each piece is, and the second whether
//! the reply begins with one that is large enough to be skimmed.

#![no_main]

use std::sync::{Arc, LazyLock};

use ravelin_runtime::{Action, Event, Guard, ReplyStream};

static GUARD: LazyLock<Arc<Guard>> = LazyLock::new(|| Guard::standard().expect("the packs open").into());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let byte = |at| text.as_bytes().get(at).map_or(0, |&byte| usize::from(byte));
    let (size, is_skimmed) = (1 + byte(0) % 32, byte(1) % 2 == 0);
    let [before, after] = [700, 24].map(|lines| "So it goes.\n".repeat(if is_skimmed { lines } else { 0 }));
    let text = [&before, text, &after].concat();
    let (mut stream, mut output, mut rest) =
        (ReplyStream::new(GUARD.clone(), Event::outbound("")), String::new(), text.as_str());
    let mut next = if is_skimmed { text.len() - 9 * size } else { size };
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.ceil_char_boundary(std::mem::replace(&mut next, size)));
        output += &stream.push_and_forget(piece, size - 1).0;
    }
    output += &stream.finish().0;
    let whole = GUARD.preview(&Event::outbound(&text));
    if whole.action < Action::Ask {
        assert_eq!(output, whole.text.unwrap_or(text));
    }
});
