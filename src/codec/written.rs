//! What one file has been given, so that an object met again is written as a reference.

use crate::error::Result;
use crate::memory::Storage;
use crate::random::Generator;
use crate::tensor::Tensor;
use crate::value::{Foreign, Value};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, Hasher};
use std::sync::Arc;

/// Neighbours in memory are written one after another, so they get neighbouring places in the table.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only addresses are hashed")
    }

    fn write_usize(&mut self, address: usize) {
        let (page, within) = (FxBuildHasher.hash_one(address >> 12), address as u64 >> 4 & 0xff);
        self.0 = page.wrapping_add(within | within.wrapping_mul(37) << 57);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub tag: i32,
    pub index: i32,
}

#[derive(Default)]
pub struct Written {
    by_identity: HashMap<usize, Entry, BuildHasherDefault<AddressHasher>>,
    /// What has an entry is kept, so that its identity cannot be reused.
    foreign: Vec<Arc<dyn Foreign>>,
    tensors: Vec<Tensor>,
    generators: Vec<Generator>,
    /// In the order of their indices, and with the sizes that were written.
    storages: Vec<(i32, Storage, usize)>,
    /// What the host's values were saved as, so that one met twice is still one object.
    pub replacements: FxHashMap<usize, (Value, Value)>,
    last_index: i32,
    /// What is being written now, when nothing is referenced.
    pub open: FxHashSet<usize>,
    pub depth: usize,
    /// How many values have been written.
    pub steps: usize,
}

impl Written {
    /// About what its tables could grow by at once, in bytes.
    pub fn growth(&self) -> usize {
        64 * (self.by_identity.len() + self.open.len()) + 128 * self.replacements.len()
    }

    pub fn next_index(&mut self) -> Result<i32> {
        ensure!(self.last_index < i32::MAX, Value, "the format limits a file to {} objects", i32::MAX);
        self.last_index += 1;
        Ok(self.last_index)
    }

    #[inline]
    pub fn entry(&self, identity: usize) -> Option<Entry> {
        self.by_identity.get(&identity).copied()
    }

    pub fn note(&mut self, value: &Value, entry: Entry) {
        match value {
            Value::Foreign(foreign) => self.foreign.push(foreign.clone()),
            Value::Tensor(tensor) => self.tensors.push(tensor.clone()),
            Value::Generator(generator) => self.generators.push(generator.clone()),
            Value::Storage(storage) => self.storages.push((entry.index, storage.clone(), 0)),
            _ => unreachable!("nothing else is saved by reference"),
        }
        self.by_identity.extend(value.identity().map(|identity| (identity, entry)));
    }

    /// Of the storage that was noted last.
    pub fn note_size(&mut self, size: usize) {
        self.storages.last_mut().expect("just noted").2 = size;
    }

    pub fn size_of(&self, entry: Entry) -> Option<usize> {
        self.storages.binary_search_by_key(&entry.index, |stored| stored.0).ok().map(|place| self.storages[place].2)
    }
}
