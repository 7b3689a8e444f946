//! A policy as bytes, which open without compiling anything.
//!
//! An image is [`MAGIC`], the length and checksum of its head, the head, and the pages of the archive. The head holds
//! what every event needs, and the length and checksum of each page.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;

use super::Policy;
use crate::archive::{Archive, encode};
use crate::limits::Refusal;

/// What it is, the version of its layout, and the engine that wrote it.
const MAGIC: &str = concat!("ravelin-policy 1 ", env!("RAVELIN_ENGINE_FINGERPRINT"), "\n");
const HEAD_START: usize = MAGIC.len() + 2 * size_of::<u32>();

impl Policy {
    /// The policy as bytes that [`from_image`](Self::from_image) opens without compiling anything.
    pub fn to_image(&self) -> Vec<u8> {
        let describe = |part: &[u8]| [part.len() as u32, crc32fast::hash(part)];
        let pages = Vec::from_iter(self.archive.pages().map(describe));
        let head = encode(&(&self.program, &self.matcher.tables, pages));
        let mut image =
            [MAGIC.as_bytes(), describe(&head).map(u32::to_le_bytes).as_flattened(), &head].concat();
        self.archive.pages().for_each(|page| image.extend_from_slice(page));
        image
    }

    /// Opens an image that this build of the engine wrote. Patterns are decoded when first needed.
    ///
    /// An image is as powerful as the rules it came from: keep it where only they could be kept.
    pub fn from_image(image: impl AsRef<[u8]> + Send + 'static) -> Result<Self, Refusal> {
        let image = Bytes::from_owner(image);
        let read = move |part: Range<usize>| image.get(part).map(|bytes| image.slice_ref(bytes));
        Self::open(read, |_, _| true, || None).ok_or(Refusal::DamagedPolicy)
    }

    /// Opens an image that lies elsewhere, and has `read` bring each part when an event first needs it. If one of those
    /// proves damaged, `rebuild` is asked for the whole image afresh.
    pub fn from_stored_image(
        read: impl Fn(Range<usize>) -> Option<Vec<u8>> + Send + Sync + 'static,
        rebuild: impl Fn() -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Result<Self, Refusal> {
        let is_whole = |bytes: &[u8], checksum| crc32fast::hash(bytes) == checksum;
        Self::open(move |part| read(part).map(Bytes::from), is_whole, rebuild).ok_or(Refusal::DamagedPolicy)
    }

    fn open(
        read: impl Fn(Range<usize>) -> Option<Bytes> + Send + Sync + 'static,
        is_whole: fn(&[u8], u32) -> bool,
        rebuild: impl Fn() -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Option<Self> {
        let start = read(0..HEAD_START)?;
        let [length, checksum] =
            start.strip_prefix(MAGIC.as_bytes())?.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
        let mut end = HEAD_START + length as usize;
        let head = read(HEAD_START..end).filter(|head| is_whole(head, checksum))?;
        let (program, tables, pages): (_, _, Vec<[u32; 2]>) = postcard::from_bytes(&head).ok()?;
        let pages = Vec::from_iter(pages.into_iter().map(|[length, checksum]| {
            end += length as usize;
            (end - length as usize..end, checksum)
        }));
        let rebuilt = OnceLock::new();
        let archive = Archive::new(pages.len(), move |number| {
            let (part, checksum) = pages.get(number)?;
            let afresh = || {
                let image = rebuilt.get_or_init(|| rebuild().map(Bytes::from)).as_ref()?;
                image
                    .get(part.clone())
                    .filter(|page| is_whole(page, *checksum))
                    .map(|page| image.slice_ref(page))
            };
            read(part.clone()).filter(|page| is_whole(page, *checksum)).or_else(afresh)
        });
        Some(Self::new(program, tables, archive))
    }
}
