//! Objects outside any state's heap, which the states of several threads can hold at once.

mod collections;
mod waiting;

pub use collections::{Hash, Vector};
pub use waiting::{Condition, Lock, Queue};

use crate::memory::lock;
use crate::value::{Foreign, Value};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// In the order of [`Body`].
pub const CLASSES: [&str; 6] =
    ["tds.Hash", "tds.Vec", "tds.AtomicCounter", "threads.Mutex", "threads.Condition", "threads.Queue"];

pub enum Body {
    Hash(Hash),
    Vector(Vector),
    Counter(AtomicI64),
    Lock(Lock),
    Condition(Condition),
    Queue(Queue),
}

pub struct Object {
    pub body: Body,
    id: OnceLock<usize>,
}

static BY_ID: Mutex<BTreeMap<usize, Weak<dyn Foreign>>> = Mutex::new(BTreeMap::new());

pub fn as_shared(value: &Value) -> Option<&Object> {
    if let Value::Foreign(foreign) = value { (&**foreign as &dyn Any).downcast_ref() } else { None }
}

/// A number with which any thread can [`find`] the object while it lives. None is used twice, and none is small.
pub fn id_of(value: &Value) -> Option<usize> {
    static NEXT: AtomicUsize = AtomicUsize::new(1 << 32);
    let (Value::Foreign(foreign), Some(object)) = (value, as_shared(value)) else { return None };
    Some(*object.id.get_or_init(|| {
        let id = NEXT.fetch_add(1, Relaxed);
        lock(&BY_ID).insert(id, Arc::downgrade(foreign));
        id
    }))
}

pub fn find(id: usize) -> Option<Value> {
    lock(&BY_ID).get(&id)?.upgrade().map(Value::Foreign)
}

impl From<Body> for Value {
    fn from(body: Body) -> Self {
        Self::Foreign(Arc::new(Object { body, id: OnceLock::new() }))
    }
}

impl Object {
    /// An index into [`CLASSES`].
    pub fn class(&self) -> usize {
        match self.body {
            Body::Hash(_) => 0,
            Body::Vector(_) => 1,
            Body::Counter(_) => 2,
            Body::Lock(_) => 3,
            Body::Condition(_) => 4,
            Body::Queue(_) => 5,
        }
    }

    fn empty_into(&mut self, orphans: &mut Vec<Value>) {
        let is_object = |value: &Value| matches!(value, Value::Foreign(_));
        match &mut self.body {
            Body::Hash(hash) => orphans.extend(hash.take().filter(is_object)),
            Body::Vector(vector) => orphans.extend(vector.take().filter(is_object)),
            _ => {}
        }
    }
}

impl Foreign for Object {
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn type_name(&self) -> String {
        CLASSES[self.class()].into()
    }
}

impl Drop for Object {
    /// Collections nest to any depth, so they are freed in a loop instead of recursively.
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            lock(&BY_ID).remove(id);
        }
        let mut orphans = Vec::new();
        self.empty_into(&mut orphans);
        while let Some(Value::Foreign(mut orphan)) = orphans.pop() {
            let unshared = Arc::get_mut(&mut orphan).and_then(|only| (only as &mut dyn Any).downcast_mut::<Self>());
            if let Some(object) = unshared {
                object.empty_into(&mut orphans);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_finds_its_object_only_while_it_lives() {
        let object = Value::from(Body::Lock(Lock::default()));
        let id = id_of(&object).unwrap();
        assert_eq!((id_of(&object), find(id).unwrap().identity()), (Some(id), object.identity()));
        drop(object);
        assert!(find(id).is_none());
    }

    #[test]
    fn deep_nesting_is_freed_without_recursion() {
        let nest = |inner, _| {
            let vector = Vector::default();
            vector.set(0, inner).unwrap();
            Value::from(Body::Vector(vector))
        };
        let innermost = Value::from(Body::Lock(Lock::default()));
        let id = id_of(&innermost).unwrap();
        drop((0..100_000).fold(innermost, nest));
        assert!(find(id).is_none());
    }
}
