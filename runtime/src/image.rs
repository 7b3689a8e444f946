//! A compiled policy in a file, of which a process reads only the parts that its events need.
//!
//! The file is the policy's image, and then a key that says what it was made from.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use ravelin_engine::Policy;

use crate::regular;

pub(crate) fn with_key(policy: &Policy, key: u32) -> Vec<u8> {
    let mut image = policy.to_image();
    image.extend(key.to_le_bytes());
    image
}

/// `None` unless the file has this key and a sound head. `compile` stands in for a part that proves damaged later.
pub(crate) fn open(
    path: &Path,
    key: u32,
    compile: impl Fn() -> Option<Policy> + Send + Sync + 'static,
) -> Option<Policy> {
    let file = regular::open(path, File::options().read(true)).ok()?;
    let length = usize::try_from(file.metadata().ok()?.len()).ok()?;
    let read = reader(file, length)?;
    read(length.checked_sub(size_of_val(&key))?..length).filter(|found| *found == key.to_le_bytes())?;
    Policy::from_stored_image(read, move || Some(compile()?.to_image())).ok()
}

#[cfg(unix)]
fn reader(file: File, length: usize) -> Option<impl Fn(Range<usize>) -> Option<Vec<u8>>> {
    Some(move |part: Range<usize>| {
        let mut bytes = (part.end <= length).then(|| vec![0; part.len()])?;
        std::os::unix::fs::FileExt::read_exact_at(&file, &mut bytes, part.start as u64).ok().map(|()| bytes)
    })
}

/// Windows cannot replace a file that is open, so there it is read whole.
#[cfg(not(unix))]
fn reader(mut file: File, length: usize) -> Option<impl Fn(Range<usize>) -> Option<Vec<u8>>> {
    let mut bytes = Vec::with_capacity(length);
    std::io::Read::read_to_end(&mut file, &mut bytes).ok()?;
    Some(move |part: Range<usize>| bytes.get(part).map(<[u8]>::to_vec))
}
