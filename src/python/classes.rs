//! The classes. Their methods are in other files, which can then all name every class.

use crate::context::default_type;
use crate::element::DType;
use crate::file::{File, Kind};
use crate::memory::Storage;
use crate::random::Generator;
use crate::tensor::Tensor;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::type_object::PyTypeInfo;
use pyo3::types::PyType;

#[pyclass(name = "Tensor", frozen, subclass, weakref, module = "torch7rs")]
pub struct PyTensor(pub Tensor);

#[pyclass(name = "Storage", frozen, subclass, weakref, module = "torch7rs")]
pub struct PyStorage(pub Storage);

#[pyclass(name = "Generator", frozen, weakref, module = "torch7rs")]
pub struct PyGenerator(pub Generator);

/// What DiskFile, MemoryFile and PipeFile have in common.
#[pyclass(name = "File", frozen, subclass, weakref, module = "torch7rs")]
pub struct PyFile(pub File);

macro_rules! subclasses {
    ($base:ident: $($class:ident)*) => {$(
        #[pyclass(extends = $base, frozen, module = "torch7rs")]
        pub struct $class;
    )*};
}

subclasses!(PyFile: DiskFile MemoryFile PipeFile);

macro_rules! instance {
    ($py:expr, $base:expr, $class:expr) => {
        Bound::new($py, PyClassInitializer::from($base).add_subclass($class)).map(Bound::into_any)
    };
}

/// Gives a macro each element type, with its tensor class and its storage class.
macro_rules! with_typed_classes {
    ($define:ident) => {
        $define!(
            Byte ByteTensor ByteStorage, Char CharTensor CharStorage, Short ShortTensor ShortStorage,
            Int IntTensor IntStorage, Long LongTensor LongStorage, Float FloatTensor FloatStorage,
            Double DoubleTensor DoubleStorage, Half HalfTensor HalfStorage
        );
    };
}
pub(super) use with_typed_classes;

macro_rules! typed_classes {
    ($($dtype:ident $tensor:ident $storage:ident),*) => {
        subclasses!(PyTensor: $($tensor)*);
        subclasses!(PyStorage: $($storage)*);

        #[inline]
        pub fn tensor_class(py: Python<'_>, dtype: DType) -> *mut ffi::PyTypeObject {
            match dtype { $(DType::$dtype => $tensor::type_object_raw(py),)* }
        }

        pub fn storage_instance(py: Python<'_>, storage: Storage) -> PyResult<Bound<'_, PyAny>> {
            match storage.dtype { $(DType::$dtype => instance!(py, PyStorage(storage), $storage),)* }
        }

        /// The element type of a tensor class; the default one for `Tensor` itself.
        pub fn tensor_type(class: &Bound<'_, PyType>) -> Option<DType> {
            $(if class.is(class.py().get_type::<$tensor>()) { return Some(DType::$dtype); })*
            class.is(class.py().get_type::<PyTensor>()).then(default_type)
        }

        fn add_typed(module: &Bound<'_, PyModule>) -> PyResult<()> {
            $(
                module.add_class::<$tensor>()?;
                module.add_class::<$storage>()?;
            )*
            Ok(())
        }
    };
}

with_typed_classes!(typed_classes);

pub fn file_instance(py: Python<'_>, file: File) -> PyResult<Bound<'_, PyAny>> {
    match file.kind {
        Kind::Disk => instance!(py, PyFile(file), DiskFile),
        Kind::Memory => instance!(py, PyFile(file), MemoryFile),
        Kind::Pipe => instance!(py, PyFile(file), PipeFile),
        Kind::Stream => Bound::new(py, PyFile(file)).map(Bound::into_any),
    }
}

pub(super) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyTensor>()?;
    module.add_class::<PyStorage>()?;
    module.add_class::<PyGenerator>()?;
    module.add_class::<PyFile>()?;
    module.add_class::<DiskFile>()?;
    module.add_class::<MemoryFile>()?;
    module.add_class::<PipeFile>()?;
    add_typed(module)
}
