//! A reply in pieces, under the standard packs. The first character says how long each piece is.

#![no_main]

use std::sync::{Arc, LazyLock};

use ravelin_runtime::{Action, Event, Guard, ReplyStream};

static GUARD: LazyLock<Arc<Guard>> = LazyLock::new(|| Guard::standard().expect("the packs open").into());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let size = 1 + text.bytes().next().map_or(0, usize::from) % 32;
    let (mut stream, mut output, mut rest) =
        (ReplyStream::new(GUARD.clone(), Event::outbound("")), String::new(), text);
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.ceil_char_boundary(size));
        output += &stream.push(piece);
    }
    output += &stream.finish().0;
    let whole = GUARD.preview(&Event::outbound(text));
    if whole.action < Action::Ask {
        assert_eq!(output, whole.text.as_deref().unwrap_or(text));
    }
});
