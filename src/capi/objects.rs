//! From an object to its mirror, which is made the first time that C asks.

use super::mirror::Object;
use super::{storage, tensor};
use crate::memory::Observer;
use crate::random::Twister;
use crate::value::Value;

/// `THGenerator` is opaque.
impl Observer<Box<Twister>> for Object {
    fn update(&self, _: &Box<Twister>) {}

    fn address(&self) -> *const () {
        self.as_pointer()
    }
}

/// `None` unless the value is a tensor, a storage or a generator.
pub fn mirror_of(value: &Value) -> Option<&Object> {
    // SAFETY: a generator's mirror is freed with it. Every mirror is laid out as an `Object`, and lives as long as `value`.
    unsafe {
        let address = match value {
            Value::Tensor(object) => tensor::mirror(object),
            Value::Storage(object) => storage::mirror(object),
            Value::Generator(object) => {
                object.observe(|| Box::new(Object::new(Default::default(), value.clone()))).address()
            }
            _ => return None,
        };
        Some(&*address.cast())
    }
}
