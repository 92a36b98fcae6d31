//! `THStorage`, and storages whose memory is C's.

use super::mirror::Mirror;
use crate::element::DType;
use crate::error::Result;
use crate::memory::{Buffer, Contents, Counted, Observer, Storage};
use std::any::Any;
use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU8, AtomicUsize, Ordering::Relaxed};

const REFCOUNTED: u8 = 1;
const RESIZABLE: u8 = 2;
const FREEMEM: u8 = 4;

#[repr(C)]
struct Fields {
    data: AtomicPtr<u8>,
    size: AtomicUsize,
    refcount: AtomicI32,
    flag: AtomicU8,
    /// The allocator, its context, and `view`: only C uses them.
    rest: [AtomicPtr<()>; 3],
}

/// C's way to the allocator of the storage whose mirror it is given. Neither function raises.
#[repr(C)]
#[derive(Clone, Copy)]
struct Allocator {
    allocate: extern "C" fn(storage: *const (), bytes: usize) -> *mut u8,
    free: extern "C" fn(storage: *const (), block: *mut u8),
}

#[derive(Clone)]
struct Observed {
    /// Shared with C's blocks, which a view may keep after the storage has gone.
    mirror: Arc<Mirror<Fields>>,
    allocator: Option<Allocator>,
}

struct Block(Observed, AtomicPtr<u8>);

impl Drop for Block {
    fn drop(&mut self) {
        if let Some(allocator) = self.0.allocator.filter(|_| self.0.has(FREEMEM)) {
            (allocator.free)(self.0.address(), *self.1.get_mut());
        }
    }
}

impl Observed {
    fn new(storage: &Storage, allocator: Option<Allocator>) -> Self {
        let fields = Fields {
            data: Default::default(),
            size: 0.into(),
            refcount: 1.into(),
            flag: (REFCOUNTED | RESIZABLE | FREEMEM).into(),
            rest: Default::default(),
        };
        // SAFETY: C may use the address only while the storage lives. A block that outlives it reads just the fields.
        Self { mirror: Arc::new(unsafe { Mirror::new(fields, storage.clone().into()) }), allocator }
    }

    fn has(&self, flag: u8) -> bool {
        self.mirror.fields.flag.load(Relaxed) & flag != 0
    }
}

impl Observer<Contents> for Observed {
    fn update(&self, contents: &Contents) {
        let (start, len) = contents.span();
        self.mirror.fields.data.store(if len == 0 { null_mut() } else { start }, Relaxed);
        self.mirror.fields.size.store(len, Relaxed);
    }

    fn address(&self) -> *const () {
        self.mirror.as_pointer()
    }

    fn allocate(&self, bytes: usize) -> Result<Option<Counted<Buffer>>> {
        ensure!(self.has(RESIZABLE), Buffer, "this storage cannot grow, because C has made it not resizable");
        let Some(allocator) = self.allocator else { return Ok(None) };
        let start = (allocator.allocate)(self.address(), bytes);
        ensure!(!start.is_null(), Memory, "the storage's allocator gave no memory for {bytes} bytes");
        // SAFETY: the allocator's block is ours until we give it back.
        let buffer = unsafe { Buffer::borrowed(start, bytes, Box::new(Block(self.clone(), start.into()))) };
        buffer.clear(0, bytes);
        Ok(Some(buffer))
    }
}

pub(super) fn mirror(storage: &Storage) -> *const () {
    // Writes through the pointer would go unnoticed.
    storage.unmask();
    storage.shared.observe(|| Box::new(Observed::new(storage, None))).address()
}

/// A storage over `len` elements at `start`.
///
/// # Safety
/// They must stay readable and writable until `owner` is dropped.
pub unsafe fn borrowed(dtype: DType, start: *mut u8, len: usize, owner: impl Any + Send + Sync) -> Result<Storage> {
    if len == 0 && start.is_null() {
        return Storage::zeroed(dtype, 0);
    }
    let width = dtype.width();
    ensure!(len <= isize::MAX as usize / width, Value, "a storage cannot have {} elements", len as isize);
    ensure!(!start.is_null() && start.addr().is_multiple_of(width), Value, "{start:p} is no address of a {dtype}");
    // SAFETY: the caller's duty.
    Ok(Storage::over(dtype, unsafe { Buffer::borrowed(start, len * width, Box::new(owner)) }))
}

/// Takes over a block of `allocator`'s, and gives C a reference to the storage. Null if the address or size cannot be.
#[unsafe(export_name = "torch7rs_adopt")]
unsafe extern "C" fn adopt(dtype: DType, start: *mut u8, len: usize, allocator: &Allocator) -> *const () {
    let storage = Storage::over(dtype, Buffer::empty());
    let observed = Observed::new(&storage, Some(*allocator));
    let block = Block(observed.clone(), start.into());
    // SAFETY: C hands the block over.
    let Ok(filled) = (unsafe { borrowed(dtype, start, len, block) }) else { return std::ptr::null() };
    std::mem::swap(&mut *storage.shared.lock(), &mut *filled.shared.lock());
    let address = storage.shared.observe(|| Box::new(observed)).address();
    // SAFETY: the address is that of a mirror, whose object we hold.
    unsafe { &*address.cast::<super::mirror::Object>() }.retain();
    address
}
