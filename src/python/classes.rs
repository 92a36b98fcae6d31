//! The classes.

use super::functions::Keywords;
use super::storage::PyStorage;
use super::tensor::PyTensor;
use super::wrapper::{self, unique};
use super::{codec, data};
use crate::element::DType;
use crate::file::{File, Kind};
use crate::memory::Storage;
use crate::random::Generator;
use crate::registry::{self, Style};
use crate::value::Value;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::type_object::PyTypeInfo;
use pyo3::types::{PyDict, PyTuple, PyType};

pub type Args<'a, 'py> = &'a Bound<'py, PyTuple>;
pub type Kwargs<'a, 'py> = Option<&'a Bound<'py, PyDict>>;

/// Calls one of the registry's constructors.
pub fn construct<'py>(
    class: &str,
    dtype: Option<DType>,
    args: Args<'_, 'py>,
    kwargs: Kwargs<'_, 'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let named = kwargs.map_or_else(Vec::new, |kwargs| kwargs.iter().collect());
    let mut keywords = Keywords::default();
    named.iter().try_for_each(|(name, value)| keywords.add(name, value))?;
    keywords.call(args.py(), registry::find(Style::Constructor, class), dtype.map(Value::Type), args.as_slice())
}

macro_rules! subclass {
    ($class:ident($base:ident), |$args:ident, $kwargs:ident| $build:expr) => {
        #[pyclass(extends = $base, frozen, module = "torch7rs")]
        struct $class;

        #[pymethods]
        impl $class {
            #[new]
            #[pyo3(signature = (*$args, **$kwargs))]
            fn new<'py>(
                $args: &Bound<'py, PyTuple>,
                $kwargs: Option<&Bound<'py, PyDict>>,
            ) -> PyResult<Bound<'py, Self>> {
                Ok($build?.cast_into()?)
            }
        }
    };
}

macro_rules! instance {
    ($py:expr, $base:expr, $class:expr) => {
        Bound::new($py, PyClassInitializer::from($base).add_subclass($class)).map(Bound::into_any)
    };
}

macro_rules! typed_classes {
    ($($dtype:ident $tensor:ident $storage:ident),*) => {
        $(
            subclass!($tensor(PyTensor), |args, kwargs| data::new_tensor(DType::$dtype, args, kwargs));
            subclass!($storage(PyStorage), |args, kwargs| data::new_storage(DType::$dtype, args, kwargs));
        )*

        #[inline]
        pub fn tensor_class(py: Python<'_>, dtype: DType) -> *mut ffi::PyTypeObject {
            match dtype { $(DType::$dtype => $tensor::type_object_raw(py),)* }
        }

        pub fn wrap_storage(py: Python<'_>, storage: Storage) -> PyResult<Bound<'_, PyAny>> {
            unique(py, storage.shared.link(), || match storage.dtype { $(DType::$dtype => instance!(py, PyStorage(storage), $storage),)* })
        }

        /// The element type of a tensor class; the default one for `Tensor` itself.
        pub fn tensor_type(class: &Bound<'_, PyType>) -> Option<DType> {
            $(if class.is(class.py().get_type::<$tensor>()) { return Some(DType::$dtype); })*
            class.is(class.py().get_type::<PyTensor>()).then(registry::default_type)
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

typed_classes!(
    Byte ByteTensor ByteStorage, Char CharTensor CharStorage, Short ShortTensor ShortStorage, Int IntTensor IntStorage,
    Long LongTensor LongStorage, Float FloatTensor FloatStorage, Double DoubleTensor DoubleStorage, Half HalfTensor HalfStorage
);

#[pyclass(name = "Generator", frozen, weakref, module = "torch7rs")]
pub struct PyGenerator(pub Generator);

#[pymethods]
impl PyGenerator {
    #[new]
    #[pyo3(signature = (*args, **kwargs))]
    fn new<'py>(args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> PyResult<Bound<'py, Self>> {
        Ok(construct("Generator", None, args, kwargs)?.cast_into()?)
    }
}

pub fn wrap_generator(py: Python<'_>, generator: Generator) -> PyResult<Bound<'_, PyAny>> {
    unique(py, generator.link(), || Bound::new(py, PyGenerator(generator)).map(Bound::into_any))
}

/// What DiskFile, MemoryFile and PipeFile have in common.
#[pyclass(name = "File", frozen, subclass, weakref, module = "torch7rs")]
pub struct PyFile(pub File);

#[pymethods]
impl PyFile {
    /// Reads one saved value. Objects that this file has already given come back as the same objects.
    #[pyo3(name = "readObject")]
    fn read_object<'py>(file: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        codec::read_object(file)
    }

    /// Saves one value. An object that this file has already been given is written as a reference.
    #[pyo3(name = "writeObject")]
    fn write_object(file: &Bound<'_, Self>, value: &Bound<'_, PyAny>) -> PyResult<()> {
        codec::write_object(file, value)
    }

    fn __enter__(file: Bound<'_, Self>) -> Bound<'_, Self> {
        file
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        let is_open = self.0.state()?.is_open();
        Ok(if is_open { self.0.close() } else { Ok(()) }?)
    }

    fn __repr__(&self) -> PyResult<String> {
        Ok(format!("<torch.{}, {}>", self.0.kind.class(), if self.0.state()?.is_open() { "open" } else { "closed" }))
    }
}

subclass!(DiskFile(PyFile), |args, kwargs| construct("DiskFile", None, args, kwargs));
subclass!(MemoryFile(PyFile), |args, kwargs| construct("MemoryFile", None, args, kwargs));
subclass!(PipeFile(PyFile), |args, kwargs| construct("PipeFile", None, args, kwargs));

pub fn wrap_file(py: Python<'_>, file: File) -> PyResult<Bound<'_, PyAny>> {
    unique(py, file.shared.link(), || match file.kind {
        Kind::Disk => instance!(py, PyFile(file), DiskFile),
        Kind::Memory => instance!(py, PyFile(file), MemoryFile),
        Kind::Pipe => instance!(py, PyFile(file), PipeFile),
        Kind::Stream => Bound::new(py, PyFile(file)).map(Bound::into_any),
    })
}

pub(super) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyTensor>()?;
    module.add_class::<PyStorage>()?;
    module.add_class::<PyGenerator>()?;
    module.add_class::<PyFile>()?;
    module.add_class::<DiskFile>()?;
    module.add_class::<MemoryFile>()?;
    module.add_class::<PipeFile>()?;
    add_typed(module)?;
    wrapper::adopt_classes(module.py());
    Ok(())
}
