//! The engine's errors as Python's exceptions, and back.

use crate::error::{Error, reason};
use pyo3::create_exception;
use pyo3::exceptions::{
    PyBufferError, PyEOFError, PyException, PyIndexError, PyMemoryError, PyOSError, PyTypeError, PyValueError,
    PyZeroDivisionError,
};
use pyo3::prelude::*;
use std::path::PathBuf;

create_exception!(
    torch7rs,
    LinAlgError,
    PyValueError,
    "A matrix is singular, indefinite or not finite, or an iteration did not converge."
);
create_exception!(torch7rs, FormatError, PyValueError, "A file is not Torch7's, or is truncated or corrupt.");
create_exception!(torch7rs, LuaError, PyException, "An error in Lua code, with its traceback.");

pub(super) fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("LinAlgError", module.py().get_type::<LinAlgError>())?;
    module.add("FormatError", module.py().get_type::<FormatError>())?;
    module.add("LuaError", module.py().get_type::<LuaError>())
}

impl From<Box<Error>> for PyErr {
    #[cold]
    fn from(error: Box<Error>) -> Self {
        let text = error.to_string();
        match *error {
            Error::Type(_) => PyTypeError::new_err(text),
            Error::Value(_) => PyValueError::new_err(text),
            Error::Index(_) | Error::OutOfRange { .. } => PyIndexError::new_err(text),
            Error::ZeroDivision => PyZeroDivisionError::new_err(text),
            Error::LinAlg(_) => LinAlgError::new_err(text),
            Error::Format(_) => FormatError::new_err(text),
            Error::Eof(_) => PyEOFError::new_err(text),
            Error::Memory(_) => PyMemoryError::new_err(text),
            Error::Buffer(_) => PyBufferError::new_err(text),
            Error::Io { source, path } => match (source.raw_os_error(), path.map(PathBuf::into_os_string)) {
                // Given Windows's own number, Python finds the errno and the subclass.
                (Some(code), path) if cfg!(windows) => PyOSError::new_err((0, reason(&source), path, code)),
                (Some(code), path) => PyOSError::new_err((code, reason(&source), path)),
                (None, _) => std::io::Error::new(source.kind(), text).into(),
            },
            Error::Host(inner) => {
                inner.downcast::<Self>().map_or_else(|_| LuaError::new_err(text), |original| *original)
            }
        }
    }
}

impl From<PyErr> for Box<Error> {
    fn from(error: PyErr) -> Self {
        Error::Host(Box::new(error)).into()
    }
}
