//! The bulky parts of a compiled policy, kept as bytes and decoded only when an event needs them.

use std::marker::PhantomData;
use std::ops::Range;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::limits::Refusal;

/// Where a value of type `T` is in the archive.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Slot<T: ?Sized>(Range<usize>, PhantomData<T>);

#[derive(Default)]
pub(crate) struct ArchiveWriter(Vec<u8>);

impl ArchiveWriter {
    pub(crate) fn put<T: Serialize>(&mut self, value: &T) -> Slot<T> {
        // Plain data always serialises; an empty slot would fail closed when read.
        Slot(self.put_bytes(&postcard::to_stdvec(value).unwrap_or_default()).0, PhantomData)
    }

    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) -> Slot<[u8]> {
        let start = self.0.len();
        self.0.extend_from_slice(bytes);
        Slot(start..self.0.len(), PhantomData)
    }

    pub(crate) fn finish(self) -> Archive {
        Archive(self.0.into())
    }
}

#[derive(Clone)]
pub(crate) struct Archive(pub Bytes);

impl Archive {
    pub(crate) fn get<T: DeserializeOwned>(&self, slot: &Slot<T>) -> Result<T, Refusal> {
        postcard::from_bytes(self.bytes(slot)?).map_err(|_| Refusal::DamagedPolicy)
    }

    pub(crate) fn bytes<T: ?Sized>(&self, slot: &Slot<T>) -> Result<&[u8], Refusal> {
        self.0.get(slot.0.clone()).ok_or(Refusal::DamagedPolicy)
    }
}
