//! The buffer protocol, in both directions.

use crate::element::DType;
use crate::memory::{Array, Buffer, Export, Storage};
use crate::ops::copy;
use crate::python::values::element_type;
use crate::python::wrapper::wrap_tensor;
use crate::tensor::{Dims, Layout, Tensor, View};
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::any::Any;
use std::ffi::{CStr, c_int};

/// What an exported buffer points into.
struct Exported {
    _hold: Export,
    shape: Vec<isize>,
    strides: Vec<isize>,
}

/// # Safety
/// `out` must be the structure that CPython passed to `bf_getbuffer`.
pub unsafe fn export(
    owner: Bound<'_, PyAny>,
    x: PyResult<View>,
    out: *mut ffi::Py_buffer,
    flags: c_int,
) -> PyResult<()> {
    // SAFETY: the caller vouches for `out`. A refusal must leave it with nothing to release.
    unsafe { (*out).obj = std::ptr::null_mut() };
    let x = x?;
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
    let filled = ffi::Py_buffer {
        buf: x.start().cast(),
        obj: owner.into_ptr(),
        len: (x.count() * width) as isize,
        itemsize: width as isize,
        readonly: 0,
        ndim: if asks(ffi::PyBUF_ND) { exported.shape.len() as c_int } else { 1 },
        format: given(ffi::PyBUF_FORMAT, format.as_ptr().cast_mut().cast()).cast(),
        shape: given(ffi::PyBUF_ND, exported.shape.as_mut_ptr()),
        strides: given(ffi::PyBUF_STRIDES, exported.strides.as_mut_ptr()),
        suboffsets: std::ptr::null_mut(),
        internal: std::ptr::from_mut(exported).cast(),
    };
    // SAFETY: the caller vouches for `out`.
    unsafe { out.write(filled) };
    Ok(())
}

/// # Safety
/// `view` must have been filled by [`export`], and is released only once.
pub unsafe fn release(view: *mut ffi::Py_buffer) {
    // SAFETY: `export` leaked this box.
    drop(unsafe { Box::from_raw((*view).internal.cast::<Exported>()) });
}

pub fn is_exporter(object: &Bound<'_, PyAny>) -> bool {
    // SAFETY: this only looks at the object's type.
    unsafe { ffi::PyObject_CheckBuffer(object.as_ptr()) == 1 }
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
    ensure!(!sizes.is_empty(), Value, "there are no scalar tensors: give the array one dimension");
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

/// A buffer that has been acquired. Boxed, since exporters may point into the structure itself.
struct Imported(Box<ffi::Py_buffer>);

// SAFETY: the structure is only read, and is released under the GIL.
unsafe impl Send for Imported {}
// SAFETY: as above.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: `new` acquired it. Once the interpreter is gone there is nothing to release.
        Python::try_attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.0) });
    }
}

impl Imported {
    fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut raw = Box::new(ffi::Py_buffer::new());
        // SAFETY: the structure is ours to fill.
        match unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *raw, ffi::PyBUF_RECORDS_RO) } {
            0 => Ok(Self(raw)),
            _ => Err(PyErr::fetch(object.py())),
        }
    }

    fn width(&self) -> usize {
        self.0.itemsize as usize
    }

    /// Sizes, and strides in bytes.
    fn dims(&self) -> PyResult<(Dims, SmallVec<[isize; 4]>)> {
        let listed = |numbers: *mut isize| {
            (!numbers.is_null()).then(|| {
                // SAFETY: an exporter's shape and strides, where present, have `ndim` entries.
                unsafe { std::slice::from_raw_parts(numbers, self.0.ndim as usize) }
            })
        };
        let sizes: Dims = listed(self.0.shape).unwrap_or_default().iter().map(|&size| size as usize).collect();
        let strides = match listed(self.0.strides) {
            Some(strides) => strides.into(),
            None => {
                Layout::contiguous(&sizes, 0)?.strides().iter().map(|stride| (stride * self.width()) as isize).collect()
            }
        };
        Ok((sizes, strides))
    }

    /// NumPy's letter for the kind of element, and whether its bytes are in the other order.
    fn kind(&self) -> PyResult<(char, bool)> {
        let format = if self.0.format.is_null() {
            c"B"
        } else {
            // SAFETY: an exporter's format, where present, is a C string.
            unsafe { CStr::from_ptr(self.0.format) }
        }
        .to_string_lossy();
        let kind = match format.trim_start_matches(['@', '=', '<', '>', '!', '^']) {
            "b" | "h" | "i" | "l" | "q" | "n" => 'i',
            "B" | "H" | "I" | "L" | "Q" | "N" | "c" => 'u',
            "e" | "f" | "d" => 'f',
            "?" => 'b',
            _ => fail!(Type, "no tensor type holds elements of format {format:?}"),
        };
        let other_order: &[char] = if cfg!(target_endian = "big") { &['<'] } else { &['>', '!'] };
        Ok((kind, self.width() > 1 && format.starts_with(other_order)))
    }

    fn into_view(self, dtype: DType) -> PyResult<View> {
        let (sizes, strides) = self.dims()?;
        // SAFETY: the exporter keeps this memory valid until the buffer is released.
        unsafe { borrow(dtype, self.0.buf.cast(), &sizes, &strides, Box::new(self)) }
    }

    fn contiguous_copy(&self, py: Python<'_>, dtype: DType, swapped: bool) -> PyResult<View> {
        let mut bytes = Array::<u8>::unfilled(self.0.len as usize)?;
        // SAFETY: the array has the buffer's length.
        if unsafe {
            ffi::PyBuffer_ToContiguous(
                bytes.as_mut_ptr().cast(),
                (&raw const *self.0).cast_mut(),
                self.0.len,
                b'C' as _,
            )
        } != 0
        {
            return Err(PyErr::fetch(py));
        }
        bytes.chunks_exact_mut(self.width()).filter(|_| swapped).for_each(<[u8]>::reverse);
        Ok(View::new(dtype, bytes.into_parts().0, Layout::contiguous(&self.dims()?.0, 0)?))
    }
}

/// Any buffer's values, to be read and never written: where they are if possible.
pub fn read(object: &Bound<'_, PyAny>) -> PyResult<View> {
    let imported = Imported::new(object)?;
    let ((kind, swapped), (sizes, strides), width) = (imported.kind()?, imported.dims()?, imported.width());
    let widens = kind == 'u' && width > 1;
    let stored = stored_type(if widens { 'i' } else { kind }, width);
    let Some(dtype) = stored else { fail!(Type, "no tensor type holds elements of {width} bytes") };
    let view = match swapped || !is_shareable(&sizes, &strides, width) {
        true => imported.contiguous_copy(object.py(), dtype, swapped)?,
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
    let dtype = element_type(kind, imported.width())?;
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
    let Some(dtype) = stored_type(kind, imported.width()) else {
        fail!(
            Type,
            "no tensor type shares memory with {kind}{} elements: copy them with tensor(array)",
            imported.width()
        )
    };
    ensure!(
        imported.0.readonly == 0,
        Value,
        "the array is read-only, and tensors are writable: copy it with tensor(array)"
    );
    ensure!(!swapped, Value, "the array's byte order is not this machine's: copy it with tensor(array)");
    shared_tensor(object.py(), imported.into_view(dtype)?.masked(kind == 'b'))
}
