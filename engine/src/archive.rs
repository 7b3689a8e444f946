//! The bulky parts of a compiled policy, kept as bytes. Each is read, and decoded, only when an event needs it.

use std::any::type_name;
use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::limits::Refusal;

/// Values share a page up to this size. A larger one has a page to itself.
const PAGE_BYTES: usize = 8 << 10;

/// Where a value of type `T` is in the archive: its page, and its bytes there.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Slot<T: ?Sized>(u32, Range<u32>, PhantomData<T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        Self(self.0, self.1.clone(), PhantomData)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Plain data always serialises; an empty slot would fail closed when read.
    postcard::to_stdvec(value).unwrap_or_default()
}

#[derive(Default)]
pub(crate) struct ArchiveWriter {
    pages: Vec<Vec<u8>>,
    /// The page being filled with each type. Judging reads many conditions and no rule's source, so those are kept apart.
    open: HashMap<&'static str, usize>,
}

impl ArchiveWriter {
    pub(crate) fn put<T: Serialize>(&mut self, value: &T) -> Slot<T> {
        self.put_encoded(&encode(value))
    }

    /// `bytes` are a value of type `T`, from [`encode`], or any bytes if that type is `[u8]`.
    pub(crate) fn put_encoded<T: ?Sized>(&mut self, bytes: &[u8]) -> Slot<T> {
        let has_room = |&number: &usize| self.pages[number].len() + bytes.len() <= PAGE_BYTES;
        let number = self.open.get(type_name::<T>()).copied().filter(has_room).unwrap_or_else(|| {
            self.pages.push(Vec::new());
            self.pages.len() - 1
        });
        self.open.insert(type_name::<T>(), number);
        let start = self.pages[number].len();
        self.pages[number].extend_from_slice(bytes);
        Slot(number as u32, start as u32..(start + bytes.len()) as u32, PhantomData)
    }

    pub(crate) fn finish(self) -> Archive {
        let pages = Vec::from_iter(self.pages.into_iter().map(Bytes::from));
        Archive::new(pages.len(), move |page| pages.get(page).cloned())
    }
}

#[derive(Clone)]
pub(crate) struct Archive {
    pages: Arc<[OnceLock<Option<Bytes>>]>,
    read: Arc<dyn Fn(usize) -> Option<Bytes> + Send + Sync>,
}

impl Archive {
    /// `read` gives a page by its number, unless that is damaged.
    pub(crate) fn new(pages: usize, read: impl Fn(usize) -> Option<Bytes> + Send + Sync + 'static) -> Self {
        Self { pages: (0..pages).map(|_| OnceLock::new()).collect(), read: Arc::new(read) }
    }

    pub(crate) fn get<T: DeserializeOwned>(&self, slot: &Slot<T>) -> Result<T, Refusal> {
        postcard::from_bytes(self.bytes(slot)?).map_err(|_| Refusal::DamagedPolicy)
    }

    #[inline]
    pub(crate) fn bytes<T: ?Sized>(&self, Slot(page, part, _): &Slot<T>) -> Result<&[u8], Refusal> {
        self.page(*page as usize)
            .and_then(|page| page.get(part.start as usize..part.end as usize))
            .ok_or(Refusal::DamagedPolicy)
    }

    /// A damaged one is empty, so that what it held fails closed.
    pub(crate) fn pages(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.pages.len()).map(|number| self.page(number).unwrap_or_default())
    }

    #[inline]
    fn page(&self, number: usize) -> Option<&[u8]> {
        self.pages.get(number)?.get_or_init(|| (self.read)(number)).as_deref()
    }
}

/// A value that is decoded when first needed, and then kept.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Lazy<T> {
    slot: Slot<T>,
    #[serde(skip)]
    value: OnceLock<Result<Box<T>, Refusal>>,
}

impl<T: Serialize + DeserializeOwned> Lazy<T> {
    pub(crate) fn new(value: T, archive: &mut ArchiveWriter) -> Self {
        Self { slot: archive.put(&value), value: Ok(Box::new(value)).into() }
    }

    pub(crate) fn get(&self, archive: &Archive) -> Result<&T, Refusal> {
        self.value
            .get_or_init(|| archive.get(&self.slot).map(Box::new))
            .as_deref()
            .map_err(|&refusal| refusal)
    }

    /// The value, which a policy that was compiled in this process always has.
    pub(crate) fn built(&self) -> Option<&T> {
        self.value.get()?.as_deref().ok()
    }
}
