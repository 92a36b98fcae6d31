//! The containers of `tds`. Each call is atomic.
//!
//! Dropping a tensor can run the embedder's code, so values that leave are returned, to be dropped outside the lock.

use crate::element::Scalar;
use crate::error::Result;
use crate::memory::lock;
use crate::value::Value;
use rustc_hash::FxHashMap;
use std::sync::Mutex;

/// Compares as Lua's keys do: objects by identity, and all else by value.
struct Key(Value);

#[derive(Hash, PartialEq)]
enum Essence<'a> {
    Flag(bool),
    Whole(i64),
    Fraction(u64),
    Text(&'a [u8]),
    Object(Option<usize>),
}

impl Key {
    fn essence(&self) -> Essence<'_> {
        match self.0 {
            Value::Bool(flag) => Essence::Flag(flag),
            Value::Number(Scalar::Int(whole)) => Essence::Whole(whole),
            Value::Number(Scalar::Float(0.0)) => Essence::Whole(0),
            Value::Number(Scalar::Float(number)) => Essence::Fraction(number.to_bits().swap_bytes()),
            Value::Text(ref text) => Essence::Text(text),
            ref object => Essence::Object(object.identity()),
        }
    }
}

impl std::hash::Hash for Key {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.essence().hash(hasher);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.essence() == other.essence()
    }
}

impl Eq for Key {}

/// The hasher has no seed, so a script meets its strings and numbers in the same order on every run.
#[derive(Default)]
pub struct Hash(Mutex<FxHashMap<Key, Value>>);

impl Hash {
    pub fn size(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn get(&self, key: Value) -> Value {
        let key = Key(key);
        lock(&self.0).get(&key).cloned().unwrap_or_default()
    }

    /// Nil removes the key.
    pub fn set(&self, key: Value, value: Value) -> Result<Option<Value>> {
        let (key, mut entries) = (Key(key), lock(&self.0));
        if let Value::Nil = value {
            return Ok(entries.remove(&key));
        }
        ensure!(entries.try_reserve(1).is_ok(), Memory, "cannot grow a tds.Hash of {} keys", entries.len());
        Ok(entries.insert(key, value))
    }

    /// As they are now.
    pub fn keys(&self) -> Result<Vector> {
        let (entries, mut keys) = (lock(&self.0), Vec::new());
        reserve(&mut keys, entries.len())?;
        keys.extend(entries.keys().map(|key| key.0.clone()));
        Ok(Vector(Mutex::new(keys)))
    }

    pub(super) fn take(&self) -> impl Iterator<Item = Value> + use<> {
        std::mem::take(&mut *lock(&self.0)).into_iter().flat_map(|(key, value)| [key.0, value])
    }
}

fn reserve(items: &mut Vec<Value>, size: usize) -> Result<()> {
    let missing = size.saturating_sub(items.len());
    ensure!(items.try_reserve(missing).is_ok(), Memory, "cannot allocate a tds.Vec of {size} items");
    Ok(())
}

fn grow(items: &mut Vec<Value>, size: usize) -> Result<()> {
    reserve(items, size).map(|()| items.resize(size.max(items.len()), Value::Nil))
}

/// Writing past the end fills the gap with nils.
#[derive(Default)]
pub struct Vector(Mutex<Vec<Value>>);

impl Vector {
    pub fn size(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn get(&self, index: usize) -> Value {
        lock(&self.0).get(index).cloned().unwrap_or_default()
    }

    pub fn set(&self, index: usize, value: Value) -> Result<Value> {
        let mut items = lock(&self.0);
        grow(&mut items, index + 1)?;
        Ok(std::mem::replace(&mut items[index], value))
    }

    /// At the end, without an index.
    pub fn insert(&self, index: Option<usize>, value: Value) -> Result<()> {
        let mut items = lock(&self.0);
        let (size, index) = (items.len(), index.unwrap_or(items.len()));
        reserve(&mut items, size.max(index) + 1)?;
        grow(&mut items, index).map(|()| items.insert(index, value))
    }

    /// The last, without an index.
    pub fn remove(&self, index: Option<usize>) -> Option<Value> {
        let mut items = lock(&self.0);
        match index {
            Some(index) => (index < items.len()).then(|| items.remove(index)),
            None => items.pop(),
        }
    }

    pub fn resize(&self, size: usize) -> Result<Vec<Value>> {
        let mut items = lock(&self.0);
        grow(&mut items, size).map(|()| items.split_off(size))
    }

    pub(super) fn take(&self) -> impl Iterator<Item = Value> + use<> {
        std::mem::take(&mut *lock(&self.0)).into_iter()
    }
}
