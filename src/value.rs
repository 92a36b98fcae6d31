//! What passes between the engine and a host language, as an argument, a result or part of a saved object.

use crate::element::{DType, Scalar};
use crate::file::File;
use crate::memory::Storage;
use crate::random::Generator;
use crate::tensor::Tensor;
use std::any::Any;
use std::sync::Arc;

/// Something of the host's that the engine can only hold and hand back.
pub trait Foreign: Any + Send + Sync {
    fn identity(&self) -> usize;
    fn type_name(&self) -> String;
}

#[derive(Clone, Default)]
// A whole word for the tag, as in `DType`.
#[repr(usize)]
pub enum Value {
    #[default]
    Nil,
    Bool(bool),
    Number(Scalar),
    Text(Arc<[u8]>),
    Tensor(Tensor),
    Storage(Storage),
    Generator(Generator),
    File(File),
    Type(DType),
    List(Vec<Value>),
    /// Several results of one call.
    Tuple(Vec<Value>),
    Foreign(Arc<dyn Foreign>),
}

impl Value {
    /// Room for a call's arguments. Writing each in its place is much cheaper than moving it there.
    #[inline(always)]
    pub fn blanks(count: usize) -> smallvec::SmallVec<[Self; 6]> {
        match count {
            ..=6 => smallvec::SmallVec::from_buf_and_len([const { Self::Nil }; 6], count),
            _ => vec![Self::Nil; count].into(),
        }
    }

    /// The same for two values exactly when they are one object.
    pub fn identity(&self) -> Option<usize> {
        match self {
            Self::Tensor(tensor) => Some(tensor.shared.identity()),
            Self::Storage(storage) => Some(storage.shared.identity()),
            Self::Generator(generator) => Some(generator.identity()),
            Self::File(file) => Some(file.shared.identity()),
            Self::Foreign(foreign) => Some(foreign.identity()),
            _ => None,
        }
    }

    pub fn type_name(&self) -> String {
        match self {
            Self::Nil => "nil".into(),
            Self::Bool(_) => "bool".into(),
            Self::Number(Scalar::Int(_)) => "int".into(),
            Self::Number(Scalar::Float(_)) => "float".into(),
            Self::Text(_) => "string".into(),
            Self::Tensor(tensor) => format!("{}Tensor", tensor.dtype),
            Self::Storage(storage) => format!("{}Storage", storage.dtype),
            Self::Generator(_) => "Generator".into(),
            Self::File(file) => file.kind.class().into(),
            Self::Type(dtype) => format!("the {dtype} type"),
            Self::List(_) | Self::Tuple(_) => "list".into(),
            Self::Foreign(foreign) => foreign.type_name(),
        }
    }
}

macro_rules! value_from {
    ($($t:ty: |$x:ident| $value:expr;)*) => {$(
        impl From<$t> for Value {
            #[inline]
            fn from($x: $t) -> Self { $value }
        }
    )*};
}

value_from! {
    bool: |flag| Self::Bool(flag);
    Scalar: |number| Self::Number(number);
    i64: |number| Self::Number(Scalar::Int(number));
    usize: |number| Self::Number(Scalar::Int(number as i64));
    f64: |number| Self::Number(Scalar::Float(number));
    &[u8]: |text| Self::Text(text.into());
    String: |text| Self::Text(text.as_bytes().into());
    Tensor: |tensor| Self::Tensor(tensor);
    Storage: |storage| Self::Storage(storage);
}
