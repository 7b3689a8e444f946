//! A user's compiled policy is kept, privately, and never trusted when it is stale or damaged.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use crate::commands::HERON;
use crate::support::Scratch;

fn check(scratch: &Scratch) -> i32 {
    scratch.run(&["check", "--policy", "p.rvl", "--text", "heron ships"]).code
}

fn entries(scratch: &Scratch) -> Vec<PathBuf> {
    fs::read_dir(scratch.path(".cache/ravelin")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn an_entry_is_owner_only_and_reused_until_the_rules_change() {
    let scratch = Scratch::new();
    assert_eq!(check(scratch.policy("p.rvl", HERON)), 1);
    let entry = entries(&scratch).remove(0);
    let written = entry.metadata().unwrap();
    assert_eq!(
        (written.mode() & 0o777, entry.parent().unwrap().metadata().unwrap().mode() & 0o777),
        (0o600, 0o700)
    );
    assert_eq!((check(&scratch), entry.metadata().unwrap().ino()), (1, written.ino()));
    assert_eq!(check(scratch.policy("p.rvl", &HERON.replace("block", "warn"))), 0);
}

#[test]
fn a_damaged_or_exposed_entry_is_rebuilt() {
    let scratch = Scratch::new();
    check(scratch.policy("p.rvl", HERON));
    let entry = entries(&scratch).remove(0);
    let whole = fs::read(&entry).unwrap();
    let flipped = |part: std::ops::Range<usize>| {
        Vec::from_iter(whole.iter().enumerate().map(|(at, byte)| byte ^ u8::from(part.contains(&at))))
    };
    // Pages are read only once an event needs them, which is after the entry has opened.
    let (in_head, in_pages) = (flipped(80..81), flipped(2000..whole.len() - 4));
    for damaged in [&[][..], &whole[..whole.len() / 2], &in_head, &in_pages] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(check(&scratch), 1);
        assert!(fs::read(&entry).unwrap() == whole);
    }
    fs::set_permissions(&entry, fs::Permissions::from_mode(0o666)).unwrap();
    assert_eq!((check(&scratch), entry.metadata().unwrap().mode() & 0o777), (1, 0o600));
}

#[test]
fn an_image_from_another_build_is_refused() {
    let mut image = crate::support::guard(HERON).policy().to_image();
    image["ravelin-policy 1 ".len()] ^= 1;
    assert!(ravelin_engine::Policy::from_image(image).is_err());
}

#[test]
fn the_cache_stays_small_and_is_not_required() {
    let scratch = Scratch::new();
    (0..20).for_each(|version| assert_eq!(check(scratch.policy("p.rvl", &format!("{HERON}# {version}"))), 1));
    assert_eq!(entries(&scratch).len(), 16);
    assert_eq!(check(Scratch::new().write(".cache", "a file in the way").policy("p.rvl", HERON)), 1);
}
