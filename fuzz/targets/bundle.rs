//! An organisation's bundle. `RAVELIN_ORGANISATION` must name a scratch folder.

#![no_main]

use std::fs;

use ravelin_runtime::Organisation;

libfuzzer_sys::fuzz_target!(|bundle: &[u8]| {
    let (folder, organisation) =
        (std::env::var("RAVELIN_ORGANISATION").expect("set it"), Organisation::configured());
    assert_eq!(
        organisation.folder(),
        std::path::Path::new(&folder),
        "this machine has an organisation of its own"
    );
    // A seed is one line, so a tab stands for a line feed.
    let bundle = Vec::from_iter(bundle.iter().map(|&byte| if byte == b'\t' { b'\n' } else { byte }));
    fs::write(organisation.folder().join("policy.bundle"), bundle).expect("it is written");
    assert!(!matches!(organisation.policy(), Ok(None)), "a damaged bundle passed for none");
});
