//! One bit for each sort of value that parameters tell apart.

use super::language::Language;
use crate::element::{DType, Scalar};
use crate::value::Value;

pub const BYTES: u32 = 1;
pub const LONGS: u32 = 1 << 1;
const OTHER_TENSOR: u32 = 1 << 2;
pub const INT: u32 = 1 << 3;
pub const FRACTION: u32 = 1 << 4;
pub const FLAG: u32 = 1 << 5;
/// Python's flags are also 0 and 1.
const NUMERIC_FLAG: u32 = 1 << 6;
pub const LONG_STORAGE: u32 = 1 << 7;
pub const OTHER_STORAGE: u32 = 1 << 8;
pub const INT_LIST: u32 = 1 << 9;
pub const ELEMENT_LIST: u32 = 1 << 10;
pub const TENSOR_LIST: u32 = 1 << 11;
pub const TEXT: u32 = 1 << 12;
pub const TYPE: u32 = 1 << 13;
pub const GENERATOR: u32 = 1 << 14;
pub const FILE: u32 = 1 << 15;

pub const TENSORS: u32 = BYTES | LONGS | OTHER_TENSOR;
pub const ELEMENTS: u32 = INT | FRACTION | NUMERIC_FLAG;

#[inline(always)]
pub fn form(value: &Value, language: Language) -> u32 {
    match value {
        Value::Tensor(tensor) if tensor.dtype == DType::Byte => BYTES,
        Value::Tensor(tensor) if tensor.dtype == DType::Long => LONGS,
        Value::Tensor(_) => OTHER_TENSOR,
        Value::Number(number) if is_int(*number, language) => INT,
        Value::Number(_) => FRACTION,
        _ => rarer_form(value, language),
    }
}

#[inline(never)]
fn rarer_form(value: &Value, language: Language) -> u32 {
    match value {
        Value::Bool(_) if language == Language::Python => FLAG | NUMERIC_FLAG,
        Value::Bool(_) => FLAG,
        Value::Storage(storage) if storage.dtype == DType::Long => LONG_STORAGE,
        Value::Storage(_) => OTHER_STORAGE,
        Value::List(items) => items.iter().fold(INT_LIST | ELEMENT_LIST | TENSOR_LIST, |forms, item| {
            forms
                & match form(item, language) {
                    INT => INT_LIST | ELEMENT_LIST,
                    other if other & ELEMENTS != 0 => ELEMENT_LIST,
                    other if other & TENSORS != 0 => TENSOR_LIST,
                    _ => 0,
                }
        }),
        Value::Text(_) => TEXT,
        Value::Type(_) => TYPE,
        Value::Generator(_) => GENERATOR,
        Value::File(_) => FILE,
        _ => 0,
    }
}

/// A Python int too large for 64 bits arrives as a float, and is then out of range rather than of the wrong type.
#[inline]
fn is_int(number: Scalar, language: Language) -> bool {
    !matches!(number, Scalar::Float(float) if language == Language::Python && !(float.is_finite() && float.abs() >= i64::MAX as f64))
}
