//! The parser, the compiler and the formatter.

#![no_main]

use ravelin_engine::{Compilation, Source, Timestamp, compile, format};

fn compiled(text: &str) -> Compilation {
    compile(vec![Source::new("fuzz.rvl", text.to_owned())], &[], Timestamp::UNIX_EPOCH)
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let before = compiled(text);
    for diagnostic in &before.diagnostics {
        let span = diagnostic.span;
        assert!(before.sources[span.file].text.get(span.start..span.end).is_some(), "{diagnostic:?}");
    }
    let Ok(once) = format(text) else { return assert!(before.policy.is_none()) };
    assert_eq!(format(&once).as_ref(), Ok(&once));
    if let Some(policy) = before.policy {
        assert_eq!(compiled(&once).policy.expect("the layout broke it").digest(), policy.digest());
    }
});
