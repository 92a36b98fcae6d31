//! What the format fixes: its tags, and the bodies of the classes that have a layout of their own.

use crate::element::Scalar;
use crate::value::Value;

pub mod tag {
    pub const NIL: i32 = 0;
    pub const NUMBER: i32 = 1;
    pub const TEXT: i32 = 2;
    pub const TABLE: i32 = 3;
    pub const OBJECT: i32 = 4;
    pub const BOOLEAN: i32 = 5;
    /// Has no index, so is never shared.
    pub const OLDEST_FUNCTION: i32 = 6;
    pub const FUNCTION: i32 = 8;
}

pub const GENERATOR_CLASS: &str = "torch.Generator";

/// The layout of an object's body.
#[derive(Clone, Copy)]
pub enum Body {
    /// This many tables, the last of them the fields.
    Tables(usize),
    /// A long count, then this many values for each.
    Counted(usize),
}

impl Body {
    pub fn of(class: &[u8], version: Scalar) -> Self {
        match class {
            b"tds.Vec" => Self::Counted(1),
            b"tds.Hash" => Self::Counted(2),
            b"torch.Timer" => Self::Tables(0),
            b"nn.GPU" => Self::Tables(2),
            b"nn.DataParallelTable" if version.to::<f64>() >= 2.0 => Self::Tables(2),
            _ => Self::Tables(1),
        }
    }
}

/// Whether the distinct keys of a table are 1 to n in some order, so that it would be read as a list.
pub fn is_sequence<'a>(mut keys: impl ExactSizeIterator<Item = &'a Value>) -> bool {
    let places = 1..=keys.len() as i64;
    !places.is_empty()
        && keys.all(|key| matches!(key, Value::Number(key) if key.exact_int().is_some_and(|key| places.contains(&key))))
}
