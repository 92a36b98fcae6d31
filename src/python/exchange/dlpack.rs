//! DLPack 1.0 and its unversioned predecessor, for memory on the CPU.

use super::buffer;
use crate::element::DType;
use crate::memory::Export;
use crate::ops::copy;
use crate::python::values;
use crate::python::wrapper::fresh;
use crate::tensor::{Dims, Layout, MAX_DIMS, View};
use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;
use std::ffi::{CStr, c_void};

pub const CPU: (i32, i32) = (1, 0);
const READ_ONLY: u64 = 1;
const COPIED: u64 = 2;
/// DLPack's type codes, with NumPy's letter for each.
const KINDS: [(u8, char); 4] = [(INT, 'i'), (UNSIGNED, 'u'), (FLOAT, 'f'), (BOOL, 'b')];
const INT: u8 = 0;
const UNSIGNED: u8 = 1;
const FLOAT: u8 = 2;
const BOOL: u8 = 6;

#[repr(C)]
struct DlTensor {
    data: *mut u8,
    device: [i32; 2],
    ndim: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

#[repr(C)]
struct Legacy {
    tensor: DlTensor,
    context: *mut c_void,
    deleter: Deleter<Self>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter<Self>,
    flags: u64,
    tensor: DlTensor,
}

trait Managed: Sized + 'static {
    /// The capsule's name before and after it is consumed.
    const NAMES: [&CStr; 2];
    fn new(tensor: DlTensor, flags: u64) -> Self;
    fn deleter(&self) -> Deleter<Self>;
    fn tensor(&self, to_write: bool) -> PyResult<&DlTensor>;
}

impl Managed for Legacy {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: DlTensor, _: u64) -> Self {
        Self { tensor, context: std::ptr::null_mut(), deleter: Some(delete::<Self>) }
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn tensor(&self, _: bool) -> PyResult<&DlTensor> {
        Ok(&self.tensor)
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: DlTensor, flags: u64) -> Self {
        Self { version: [1, 0], context: std::ptr::null_mut(), deleter: Some(delete::<Self>), flags, tensor }
    }

    fn deleter(&self) -> Deleter<Self> {
        self.deleter
    }

    fn tensor(&self, to_write: bool) -> PyResult<&DlTensor> {
        ensure!(self.version[0] == 1, Buffer, "DLPack version {} is not supported", self.version[0]);
        ensure!(
            !to_write || self.flags & READ_ONLY == 0,
            Value,
            "the array is read-only, and tensors are writable: pass copy=True"
        );
        Ok(&self.tensor)
    }
}

/// Starts with the structure that the consumer sees, so that one pointer serves both.
#[repr(C)]
struct Exported<M> {
    managed: M,
    numbers: Vec<i64>,
    hold: Export,
}

unsafe extern "C" fn delete<M>(managed: *mut M) {
    // SAFETY: `capsule` made this pointer from a box, and a consumer calls the deleter once.
    drop(unsafe { Box::from_raw(managed.cast::<Exported<M>>()) });
}

unsafe extern "C" fn delete_unconsumed<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: a capsule that still has its first name still owns the structure.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAMES[0].as_ptr()) == 1 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, M::NAMES[0].as_ptr()).cast());
        }
    }
}

fn capsule<'py, M: Managed>(py: Python<'py>, x: &View, flags: u64) -> PyResult<Bound<'py, PyAny>> {
    let (sizes, strides) = if x.ndim() == 0 { (&[0][..], &[1][..]) } else { (x.sizes(), x.strides()) };
    let numbers: Vec<_> = sizes.iter().chain(strides).map(|&number| number as i64).collect();
    let tensor = DlTensor {
        data: x.start(),
        device: CPU.into(),
        ndim: sizes.len() as i32,
        code: match x.dtype() {
            DType::Byte if x.is_mask() => BOOL,
            DType::Byte => UNSIGNED,
            dtype if dtype.is_integer() => INT,
            _ => FLOAT,
        },
        bits: 8 * x.dtype().width() as u8,
        lanes: 1,
        shape: numbers.as_ptr(),
        strides: numbers[sizes.len()..].as_ptr(),
        byte_offset: 0,
    };
    let exported =
        Box::into_raw(Box::new(Exported { managed: M::new(tensor, flags), numbers, hold: Export::new(x.buffer()) }));
    // SAFETY: the name is static, and the call returns a new reference or sets an error.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(exported.cast(), M::NAMES[0].as_ptr(), Some(delete_unconsumed::<M>)),
        )
    }
}

pub fn export<'py>(py: Python<'py>, x: View, versioned: bool, copied: bool) -> PyResult<Bound<'py, PyAny>> {
    let x = if copied { copy::duplicate(&x)? } else { x };
    ensure!(
        x.is_aligned(),
        Buffer,
        "DLPack needs aligned memory, which a mapped file's tensors may lack: export a clone()"
    );
    if versioned { capsule::<Versioned>(py, &x, if copied { COPIED } else { 0 }) } else { capsule::<Legacy>(py, &x, 0) }
}

struct Consumed<M: Managed>(*mut M);

// SAFETY: the structure is only read, and its deleter runs under the GIL.
unsafe impl<M: Managed> Send for Consumed<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Consumed<M> {}

impl<M: Managed> Drop for Consumed<M> {
    fn drop(&mut self) {
        // SAFETY: consuming the capsule made this call ours to make, once.
        Python::try_attach(|_| unsafe { (*self.0).deleter().map(|deleter| deleter(self.0)) });
    }
}

/// `None` if the object is not this kind of capsule.
fn consume<M: Managed>(capsule: &Bound<'_, PyAny>, to_write: bool) -> PyResult<Option<View>> {
    // SAFETY: a capsule of this name holds an `M`, which describes memory that is valid until its deleter runs.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule.as_ptr(), M::NAMES[0].as_ptr()) != 1 {
            return Ok(None);
        }
        let managed = ffi::PyCapsule_GetPointer(capsule.as_ptr(), M::NAMES[0].as_ptr()).cast::<M>();
        let tensor = (*managed).tensor(to_write)?;
        ensure!(tensor.device[0] == CPU.0, Buffer, "the array is not in the CPU's memory");
        ensure!(
            (1..=MAX_DIMS as i32).contains(&tensor.ndim),
            Value,
            "a tensor has 1 to {MAX_DIMS} dimensions, not {}",
            tensor.ndim
        );
        let kind =
            KINDS.iter().find(|(code, _)| *code == tensor.code).filter(|_| tensor.lanes == 1 && tensor.bits % 8 == 0);
        let Some(dtype) = kind.and_then(|&(_, kind)| buffer::stored_type(kind, usize::from(tensor.bits / 8))) else {
            fail!(
                Type,
                "no tensor type has DLPack's type code {} with {} bits: convert the array first",
                tensor.code,
                tensor.bits
            )
        };
        let listed = |numbers| std::slice::from_raw_parts::<i64>(numbers, tensor.ndim as usize).iter();
        let sizes: Dims = listed(tensor.shape).map(|&size| size as usize).collect();
        let strides: Vec<_> = match tensor.strides.is_null() || sizes.contains(&0) {
            true => (0..sizes.len())
                .map(|dim| Ok(Layout::contiguous(&sizes, 0)?.strides().get(dim).map_or(1, |&stride| stride as isize)))
                .collect::<PyResult<_>>()?,
            false => listed(tensor.strides).map(|&stride| stride as isize).collect(),
        };
        let strides: Vec<_> = strides.iter().map(|stride| stride.saturating_mul(dtype.width() as isize)).collect();
        let is_mask = tensor.code == BOOL;
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        buffer::borrow(
            dtype,
            tensor.data.wrapping_add(tensor.byte_offset as usize),
            &sizes,
            &strides,
            Box::new(Consumed(managed)),
        )
        .map(|view| Some(view.masked(is_mask)))
    }
}

/// A tensor that shares the memory of anything with `__dlpack__`, or of a DLPack capsule. With `copy=True` it has its own.
/// With `device="cpu"`, an array elsewhere is asked to come to the CPU.
#[pyfunction]
#[pyo3(signature = (array, *, device = None, copy = None))]
pub fn from_dlpack<'py>(
    array: &Bound<'py, PyAny>,
    device: Option<&Bound<'py, PyAny>>,
    copy: Option<bool>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, shares) = (array.py(), copy != Some(true));
    let request = [("max_version", (1, 0))].into_py_dict(py)?;
    if let Some(device) = device {
        ensure!(device.str()? == "cpu", Value, "tensors live on the device \"cpu\", not on {device:?}");
        request.set_item("dl_device", CPU)?;
    }
    copy.map(|copy| request.set_item("copy", copy)).transpose()?;
    let capsule = match array.getattr_opt("__dlpack__")? {
        None => array.clone(),
        Some(export) => match export.call((), Some(&request)) {
            // Producers from before version 1 take no such keywords.
            Err(error) if error.is_instance_of::<PyTypeError>(py) => export.call0()?,
            capsule => capsule?,
        },
    };
    let Some(view) = consume::<Versioned>(&capsule, shares)?
        .map_or_else(|| consume::<Legacy>(&capsule, shares), |view| Ok(Some(view)))?
    else {
        fail!(
            Type,
            "from_dlpack needs an object with __dlpack__ or an unused capsule, not {}",
            values::type_name(array)
        )
    };
    if shares { buffer::shared_tensor(py, view) } else { fresh(py, copy::duplicate(&view)) }
}
