//! Files over what Python programs hold: paths, bytes and binary streams.

use super::exchange::buffer;
use super::wrapper::{Answer, wrap_file};
use crate::error::Result;
use crate::file::device::{BLOCK, Bytes, Device, Disk};
use crate::file::{Access, File, Kind};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::path::PathBuf;

/// The most that one call asks of a stream, which copies it.
const PIECE: usize = 4 << 20;

struct Stream {
    object: Py<PyAny>,
    /// Reading ahead is only for a stream that can be moved back afterwards.
    seekable: bool,
}

impl Device for Stream {
    fn read_at(&mut self, _: u64, out: &mut [u8]) -> Result<usize> {
        super::gil::attached(|py| {
            let given = self.object.bind(py).call_method1(pyo3::intern!(py, "read"), (out.len().min(PIECE),))?;
            ensure!(!given.is_instance_of::<PyString>(), Type, "the stream gives text: open it in binary mode");
            let bytes = given.extract::<std::borrow::Cow<'_, [u8]>>()?;
            let Some(filled) = out.get_mut(..bytes.len()) else {
                fail!(Value, "the stream gave more bytes than were asked for")
            };
            filled.copy_from_slice(&bytes);
            Ok(bytes.len())
        })
    }

    fn write_at(&mut self, _: u64, mut bytes: &[u8]) -> Result<()> {
        super::gil::attached(|py| {
            while !bytes.is_empty() {
                let piece = &bytes[..bytes.len().min(PIECE)];
                // A raw stream may take only part, and a hand-written one may not say.
                let taken = self
                    .object
                    .bind(py)
                    .call_method1("write", (super::values::bytes(py, piece)?,))?
                    .extract()
                    .unwrap_or(piece.len());
                ensure!(
                    (1..=piece.len()).contains(&taken),
                    Value,
                    "the stream says that it wrote {taken} of {} bytes",
                    piece.len()
                );
                bytes = &bytes[taken..];
            }
            Ok(())
        })
    }

    fn size(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn read_ahead(&self) -> usize {
        if self.seekable { BLOCK } else { 0 }
    }

    fn close(&mut self, unread: usize) -> Result<()> {
        if self.seekable && unread > 0 {
            super::gil::attached(|py| self.object.call_method1(py, "seek", (-(unread as i64), 1)))?;
        }
        Ok(())
    }
}

fn opened(py: Python<'_>, device: impl Device + 'static, access: Access) -> Answer<'_> {
    wrap_file(py, File::new(Kind::Stream, Some(Box::new(device)), access))
}

/// A file to read, over a path, bytes or a binary stream.
#[pyfunction]
pub fn open_source<'py>(source: &Bound<'py, PyAny>, mmap: bool) -> Answer<'py> {
    let py = source.py();
    if source.is_instance_of::<PyString>() || source.hasattr("__fspath__")? {
        let disk = Disk::open(&source.extract::<PathBuf>()?, Access::Read)?;
        return opened(py, if mmap { disk.mapped()? } else { disk }, Access::Read);
    }
    if buffer::is_exporter(source) {
        let bytes = buffer::read(source)?;
        ensure!(bytes.is_contiguous() && bytes.dtype().width() == 1, Type, "the data must be contiguous bytes");
        return opened(py, Bytes(bytes.into_parts().0), Access::Read);
    }
    ensure!(
        source.hasattr("read")?,
        Type,
        "it needs a path or a binary stream, not {}",
        super::values::type_name(source)
    );
    let seekable = source.hasattr("seekable")? && source.call_method0("seekable")?.is_truthy()?;
    opened(py, Stream { object: source.clone().unbind(), seekable }, Access::Read)
}

/// A file to write, over a binary stream.
#[pyfunction]
pub fn open_sink<'py>(stream: &Bound<'py, PyAny>) -> Answer<'py> {
    opened(stream.py(), Stream { object: stream.clone().unbind(), seekable: false }, Access::Write)
}
