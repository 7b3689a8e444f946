//! Keeps the repository's generated files current.

use std::{env, fs};

use crate::support::repository;

pub(crate) fn read(name: &str) -> String {
    fs::read_to_string(repository().join(name)).unwrap().replace("\r\n", "\n")
}

/// Under `INSTA_UPDATE=always` it writes the file first, as insta does with snapshots.
pub(crate) fn assert_current(name: &str, text: &str) {
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(repository().join(name), text).unwrap();
    }
    assert!(read(name) == text, "{name} is stale; run this test with INSTA_UPDATE=always to rewrite it");
}
