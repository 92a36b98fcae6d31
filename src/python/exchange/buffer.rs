//! The buffer protocol, in both directions.

use crate::element::DType;
use crate::memory::{Buffer, Export, Storage};
use crate::ops::copy;
use crate::python::values::{element_type, has_slot};
use crate::python::wrapper::wrap_tensor;
use crate::tensor::{Dims, Layout, Tensor, View};
use pyo3::buffer::PyUntypedBuffer;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyMemoryView};
use smallvec::SmallVec;
use std::any::Any;
use std::ffi::c_int;

const NO_SCALARS: &str = "there are no scalar tensors: give the array one dimension";

/// What an exported buffer points into.
pub struct Exported {
    _hold: Export,
    shape: Vec<isize>,
    strides: Vec<isize>,
}

/// Writes the one `#[pymethods]` block of a class that has a `view`, with the two methods that export it.
macro_rules! exporter {
    (impl $class:ident { $($methods:tt)* }) => {
        #[pymethods]
        impl $class {
            $($methods)*

            unsafe fn __getbuffer__(x: Bound<'_, Self>, out: *mut pyo3::ffi::Py_buffer, flags: std::ffi::c_int) -> PyResult<()> {
                // A refusal must leave nothing to release.
                let mut filled = pyo3::ffi::Py_buffer::new();
                let outcome = x.get().view().and_then(|view| buffer::export(x.as_any(), &view, flags)).map(|all| filled = all);
                // SAFETY: CPython gives the structure to fill.
                unsafe { out.write(filled) };
                outcome
            }

            unsafe fn __releasebuffer__(&self, view: *mut pyo3::ffi::Py_buffer) {
                // SAFETY: `export` leaked this box, and CPython releases each buffer once.
                drop(unsafe { Box::from_raw((*view).internal.cast::<buffer::Exported>()) });
            }
        }
    };
}
pub(crate) use exporter;

/// The structure holds `owner`, and an [`Exported`] as its `internal`.
pub fn export(owner: &Bound<'_, PyAny>, x: &View, flags: c_int) -> PyResult<ffi::Py_buffer> {
    let (width, asks) = (x.dtype().width(), |flag| flags & flag == flag);
    let column_major = || x.permute(&(0..x.ndim()).rev().collect::<Dims>()).is_contiguous();
    let fits = match () {
        _ if !asks(ffi::PyBUF_STRIDES) || asks(ffi::PyBUF_C_CONTIGUOUS) => x.is_contiguous(),
        _ if asks(ffi::PyBUF_F_CONTIGUOUS) => column_major(),
        _ => !asks(ffi::PyBUF_ANY_CONTIGUOUS) || x.is_contiguous() || column_major(),
    };
    ensure!(fits, Buffer, "the tensor is not contiguous: call contiguous() first");
    let (shape, strides) = x
        .dims()
        .chain([(0, 1)])
        .take(x.ndim().max(1))
        .map(|(size, stride)| (size as isize, (stride * width) as isize))
        .unzip();
    let exported = Box::leak(Box::new(Exported { _hold: Export::new(x.buffer()), shape, strides }));
    // NumPy's int64 is C's `long` wherever that has 64 bits.
    let long = if size_of::<std::ffi::c_long>() == 8 { c"l" } else { c"q" };
    let format = if x.is_mask() { c"?" } else { [c"B", c"b", c"h", c"i", long, c"f", c"d", c"e"][x.dtype() as usize] };
    let given = |flag, pointer: *mut isize| if asks(flag) { pointer } else { std::ptr::null_mut() };
    Ok(ffi::Py_buffer {
        buf: x.start().cast(),
        obj: owner.clone().into_ptr(),
        len: (x.count() * width) as isize,
        itemsize: width as isize,
        readonly: 0,
        ndim: if asks(ffi::PyBUF_ND) { exported.shape.len() as c_int } else { 1 },
        format: given(ffi::PyBUF_FORMAT, format.as_ptr().cast_mut().cast()).cast(),
        shape: given(ffi::PyBUF_ND, exported.shape.as_mut_ptr()),
        strides: given(ffi::PyBUF_STRIDES, exported.strides.as_mut_ptr()),
        suboffsets: std::ptr::null_mut(),
        internal: std::ptr::from_mut(exported).cast(),
    })
}

pub fn is_exporter(object: &Bound<'_, PyAny>) -> bool {
    has_slot(object, ffi::Py_bf_getbuffer)
}

/// [`element_type`], with booleans as bytes.
pub fn stored_type(kind: char, width: usize) -> Option<DType> {
    element_type(if kind == 'b' { 'u' } else { kind }, width)
}

/// Another library's memory as a view. Strides are in bytes.
///
/// # Safety
/// Every element that the sizes and strides reach from `start` must stay valid until `owner` is dropped.
pub unsafe fn borrow(
    dtype: DType,
    start: *mut u8,
    sizes: &[usize],
    strides: &[isize],
    owner: Box<dyn Any + Send + Sync>,
) -> PyResult<View> {
    let width = dtype.width();
    ensure!(
        sizes.contains(&0) || is_shareable(sizes, strides, width),
        Value,
        "a tensor's strides are whole elements and not negative, unlike {strides:?} bytes: pass a copy"
    );
    let layout = Layout::new(sizes, &strides.iter().map(|stride| stride.unsigned_abs() / width).collect::<Dims>(), 0)?;
    if layout.count() == 0 {
        return Ok(View::empty(dtype));
    }
    // SAFETY: the extent is the span that the caller vouches for.
    Ok(View::new(dtype, unsafe { Buffer::borrowed(start, layout.extent() * width, owner) }, layout))
}

fn is_shareable(sizes: &[usize], strides: &[isize], width: usize) -> bool {
    sizes.iter().zip(strides).all(|(&size, &stride)| size == 1 || stride >= 0 && stride % width as isize == 0)
}

/// A buffer that has been acquired.
struct Imported(PyUntypedBuffer);

impl Imported {
    fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        // pyo3 insists on strides, which ctypes leaves out and a memoryview works out.
        let buffer = PyUntypedBuffer::get(object).or_else(|_| {
            let complete = PyMemoryView::from(object)?;
            ensure!(complete.getattr("ndim")?.gt(0)?, Value, "{NO_SCALARS}");
            PyUntypedBuffer::get(&complete)
        })?;
        ensure!(buffer.dimensions() > 0, Value, "{NO_SCALARS}");
        ensure!(buffer.suboffsets().is_none(), Buffer, "a tensor cannot follow the buffer's suboffsets: pass a copy");
        Ok(Self(buffer))
    }

    /// NumPy's letter for the kind of element, and whether its bytes are in the other order.
    fn kind(&self) -> PyResult<(char, bool)> {
        let format = self.0.format().to_string_lossy();
        let kind = match format.trim_start_matches(['@', '=', '<', '>', '!', '^']) {
            "b" | "h" | "i" | "l" | "q" | "n" => 'i',
            "B" | "H" | "I" | "L" | "Q" | "N" | "c" => 'u',
            "e" | "f" | "d" => 'f',
            "?" => 'b',
            _ => fail!(Type, "no tensor type holds elements of format {format:?}"),
        };
        let other_order: &[char] = if cfg!(target_endian = "big") { &['<'] } else { &['>', '!'] };
        Ok((kind, self.0.item_size() > 1 && format.starts_with(other_order)))
    }

    fn into_view(self, dtype: DType) -> PyResult<View> {
        let (sizes, strides) = (Dims::from(self.0.shape()), SmallVec::<[_; 4]>::from(self.0.strides()));
        // SAFETY: the exporter keeps this memory valid until the buffer is released.
        unsafe { borrow(dtype, self.0.buf_ptr().cast(), &sizes, &strides, Box::new(self)) }
    }
}

fn contiguous_copy(object: &Bound<'_, PyAny>, dtype: DType, sizes: &[usize], swapped: bool) -> PyResult<View> {
    let copied = PyByteArray::from(PyMemoryView::from(object)?.as_any())?;
    let (bytes, layout) = (Imported::new(&copied)?.into_view(DType::Byte)?, Layout::contiguous(sizes, 0)?);
    ensure!(bytes.count() == layout.count() * dtype.width(), Buffer, "the buffer changed its size while it was read");
    if swapped && bytes.count() > 0 {
        copy::modify(&bytes, &[], |bytes: &mut [u8]| {
            bytes.chunks_exact_mut(dtype.width()).for_each(<[u8]>::reverse);
            Ok(())
        })?;
    }
    Ok(View::new(dtype, bytes.into_parts().0, layout))
}

/// Any buffer's values, to be read and never written: where they are if possible.
pub fn read(object: &Bound<'_, PyAny>) -> PyResult<View> {
    let imported = Imported::new(object)?;
    let ((kind, swapped), sizes, width) = (imported.kind()?, imported.0.shape(), imported.0.item_size());
    let widens = kind == 'u' && width > 1;
    let stored = stored_type(if widens { 'i' } else { kind }, width);
    let Some(dtype) = stored else { fail!(Type, "no tensor type holds elements of {width} bytes") };
    let view = match swapped || !is_shareable(sizes, imported.0.strides(), width) {
        true => contiguous_copy(object, dtype, sizes, swapped)?,
        false => imported.into_view(dtype)?,
    };
    if !widens || view.count() == 0 {
        return Ok(view);
    }
    let wide = copy::converted(&view, DType::Long)?;
    copy::modify(&wide, &[], |values: &mut [i64]| {
        values.iter_mut().for_each(|value| *value &= (u64::MAX >> (64 - 8 * width)) as i64);
        ensure!(values.iter().all(|&value| value >= 0), Value, "the data has values that no tensor type holds exactly");
        Ok(())
    })?;
    Ok(wide)
}

/// A buffer's values, to be read and never written, if a tensor could view them where they are.
pub fn as_it_is(object: &Bound<'_, PyAny>) -> Option<View> {
    let imported = Imported::new(object).ok()?;
    let (kind, false) = imported.kind().ok()? else { return None };
    let dtype = element_type(kind, imported.0.item_size())?;
    imported.into_view(dtype).ok()
}

/// A shared view as a tensor, with a storage over the memory that it spans.
pub fn shared_tensor(py: Python<'_>, view: View) -> PyResult<Bound<'_, PyAny>> {
    let (dtype, (buffer, layout)) = (view.dtype(), view.into_parts());
    let tensor =
        if layout.count() == 0 { Tensor::empty(dtype) } else { Tensor::over(Storage::over(dtype, buffer), layout) };
    wrap_tensor(py, tensor)
}

/// A tensor that shares a writable buffer's memory.
#[pyfunction]
pub fn from_buffer<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let imported = Imported::new(object)?;
    let (kind, swapped) = imported.kind()?;
    let Some(dtype) = stored_type(kind, imported.0.item_size()) else {
        fail!(
            Type,
            "no tensor type shares memory with {kind}{} elements: copy them with tensor(array)",
            imported.0.item_size()
        )
    };
    ensure!(
        !imported.0.readonly(),
        Value,
        "the array is read-only, and tensors are writable: copy it with tensor(array)"
    );
    ensure!(!swapped, Value, "the array's byte order is not this machine's: copy it with tensor(array)");
    shared_tensor(object.py(), imported.into_view(dtype)?.masked(kind == 'b'))
}
