//! Finds long runs in bytes that mostly have none. Unlike `bits`, it takes a test that may branch or use a table.

use std::ops::Range;

/// The runs of at least `least` offsets below `length` that are all `members`. Where it can, it tests one in `least`.
pub(crate) fn long(
    length: usize,
    least: usize,
    is_member: impl Fn(usize) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(outsider) =
            (start + least <= length).then_some(start..start + least)?.rfind(|&at| !is_member(at))
        {
            start = outsider + 1;
        }
        let run = start..(start + least..length).find(|&at| !is_member(at)).unwrap_or(length);
        start = run.end;
        Some(run)
    })
}
