//! What the codec asks of a language.

use crate::element::Scalar;
use crate::error::Result;
use crate::value::{Foreign, Value};
use std::sync::Arc;

/// What a value with contents is, apart from them.
#[derive(Clone)]
pub enum Head {
    /// A table with exactly the keys 1 to n. Its contents are the values alone.
    List,
    /// Its contents are keys and values in turn.
    Table,
    /// A table that is no list even with the keys 1 to n. A file says so with the entry `[0] = nil`, which Lua drops.
    Mapping,
    Object {
        class: Arc<[u8]>,
        version: Scalar,
    },
    Function {
        tag: i32,
        code: Arc<[u8]>,
    },
}

pub enum Description {
    /// Save this instead.
    Replaced(Value),
    /// Without contents, an object writes its own.
    Composite(Head, Option<Vec<Value>>),
}

/// How the codec makes and takes apart one language's tables, objects and functions.
pub trait Host {
    fn create(&mut self, head: &Head) -> Result<Value>;
    /// Objects and functions are filled after all tables.
    fn fill(&mut self, target: &Value, head: &Head, contents: Vec<Value>) -> Result<()>;
    fn describe(&mut self, value: &Arc<dyn Foreign>) -> Result<Description>;

    /// Whether CUDA's classes are kept, as a tag. Otherwise their host twins stand for them.
    fn has_cuda(&self) -> bool {
        false
    }

    fn has_reader(&mut self, _class: &[u8]) -> Result<bool> {
        Ok(false)
    }

    /// For a class that has a reader. Called with the file unlocked, as is `write_body`.
    fn read_body(&mut self, _object: &Value, _version: Scalar) -> Result<()> {
        fail!(Type, "no class reads its own body")
    }

    /// For an object that was described without contents.
    fn write_body(&mut self, _object: &Value) -> Result<()> {
        fail!(Type, "no class writes its own body")
    }
}

/// Makes nothing, for reading a file only to check it.
pub struct Discard;

impl Host for Discard {
    fn create(&mut self, _: &Head) -> Result<Value> {
        Ok(Value::Nil)
    }

    fn fill(&mut self, _: &Value, _: &Head, _: Vec<Value>) -> Result<()> {
        Ok(())
    }

    fn describe(&mut self, _: &Arc<dyn Foreign>) -> Result<Description> {
        Ok(Description::Replaced(Value::Nil))
    }
}
