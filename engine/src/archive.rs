//! The bulky parts of a compiled policy, kept as bytes and decoded only when an event needs them.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::limits::Refusal;

/// Where a value of type `T` is in the archive.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Slot<T: ?Sized>(Range<usize>, PhantomData<T>);

impl<T: ?Sized> Clone for Slot<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Plain data always serialises; an empty slot would fail closed when read.
    postcard::to_stdvec(value).unwrap_or_default()
}

#[derive(Default)]
pub(crate) struct ArchiveWriter(Vec<u8>);

impl ArchiveWriter {
    pub(crate) fn put<T: Serialize>(&mut self, value: &T) -> Slot<T> {
        self.put_encoded(&encode(value))
    }

    /// `bytes` are a value of type `T`, from [`encode`], or any bytes if that type is `[u8]`.
    pub(crate) fn put_encoded<T: ?Sized>(&mut self, bytes: &[u8]) -> Slot<T> {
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
