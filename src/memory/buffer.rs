//! A run of bytes that stays where it is for as long as anything holds it.
//!
//! Views, threads and other libraries write to the same buffer, so its values may race. Nothing that decides an
//! address is ever read from one without being checked or clamped after it is read.

use super::block::Block;
use super::counted::Counted;
use super::loans::Loan;
use crate::element::Element;
use crate::error::Result;
use bytemuck::Pod;
use memmap2::{MmapMut, MmapOptions};
use std::any::Any;
use std::cell::{RefCell, UnsafeCell};
use std::fs::File;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

const INLINE_WORDS: usize = 8;

pub struct Buffer {
    start: *mut u8,
    len: usize,
    /// Why a storage may not move to a larger buffer, if something else relies on this one.
    anchor: Option<&'static str>,
    exports: AtomicUsize,
    is_mask: AtomicBool,
    owner: Owner,
}

#[expect(dead_code, reason = "held only to be dropped")]
enum Owner {
    /// A tiny tensor's elements, which are not worth an allocation of their own.
    Inline(UnsafeCell<[u64; INLINE_WORDS]>),
    Block(Block),
    Mapping(MmapMut),
    Other(Box<dyn Any + Send + Sync>),
}

// SAFETY: the bytes are plain numbers, valid in any bit pattern, and the owner is only ever dropped.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    #[inline(always)]
    fn over(start: *mut u8, len: usize, anchor: Option<&'static str>, owner: Owner) -> Counted<Self> {
        Counted::new(|| Self {
            start,
            len,
            anchor,
            exports: AtomicUsize::new(0),
            is_mask: AtomicBool::new(false),
            owner,
        })
    }

    /// Unless `zeroed`, the caller overwrites every byte before anyone sees it.
    #[inline(always)]
    pub(super) fn allocate(count: usize, width: usize, zeroed: bool) -> Result<Counted<Self>> {
        let Some(len) = count.checked_mul(width) else { fail!(Memory, "cannot allocate {count} elements") };
        if len <= 8 * INLINE_WORDS {
            return Ok(Self::inline(len));
        }
        Self::in_block(len, zeroed)
    }

    fn inline(len: usize) -> Counted<Self> {
        let (start, owner) = (std::ptr::null_mut(), Owner::Inline(UnsafeCell::default()));
        Counted::finished(
            || Self { start, len, anchor: None, exports: AtomicUsize::new(0), is_mask: AtomicBool::new(false), owner },
            |buffer| {
                if let Owner::Inline(words) = &buffer.owner {
                    buffer.start = words.get().cast();
                }
            },
        )
    }

    fn in_block(len: usize, zeroed: bool) -> Result<Counted<Self>> {
        let (block, start) = Block::new(len, zeroed)?;
        Ok(Self::over(start, len, None, Owner::Block(block)))
    }

    /// The caller writes every element.
    #[inline(always)]
    pub fn unfilled(count: usize, width: usize) -> Result<Counted<Self>> {
        Self::allocate(count, width, false)
    }

    pub fn zeroed(count: usize, width: usize) -> Result<Counted<Self>> {
        Self::allocate(count, width, true)
    }

    pub fn empty() -> Counted<Self> {
        static EMPTY: LazyLock<Counted<Buffer>> =
            LazyLock::new(|| Buffer::over(std::ptr::dangling_mut::<u64>().cast(), 0, None, Owner::Other(Box::new(()))));
        EMPTY.clone()
    }

    /// The first `len` bytes of a file: written through when `shared`, otherwise copied on write.
    pub fn map(file: &File, len: usize, shared: bool) -> std::io::Result<Counted<Self>> {
        if len == 0 {
            return Ok(Self::empty());
        }
        let mut options = MmapOptions::new();
        options.len(len).no_reserve_swap();
        // SAFETY: a change to the file from outside is one more racing write. Truncating it is a documented limit.
        let mut mapping = unsafe { if shared { options.map_mut(file) } else { options.map_copy(file) } }?;
        let anchor = shared.then_some("it is a shared mapping of a file");
        Ok(Self::over(mapping.as_mut_ptr(), len, anchor, Owner::Mapping(mapping)))
    }

    /// # Safety
    /// `start..start + len` must stay readable and writable until `owner` is dropped.
    pub unsafe fn borrowed(start: *mut u8, len: usize, owner: Box<dyn Any + Send + Sync>) -> Counted<Self> {
        let owner = Box::new((owner, Loan::new(start.addr(), len)));
        Self::over(start, len, Some("its memory belongs to another library"), Owner::Other(owner))
    }

    /// All of `whole`, and something to drop after it.
    pub(super) fn keeping(whole: Counted<Self>, companion: impl Any + Send + Sync) -> Counted<Self> {
        Self::over(whole.start, whole.len, whole.anchor, Owner::Other(Box::new((whole, companion))))
    }

    pub fn window(whole: &Counted<Self>, offset: usize, len: usize, anchor: Option<&'static str>) -> Counted<Self> {
        Self::over(whole.range(offset, len), len, anchor, Owner::Other(Box::new(whole.clone())))
    }

    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len
    }

    /// Whether the bytes are the 0s and 1s of a comparison, which other libraries see as booleans.
    #[inline]
    pub fn is_mask(&self) -> bool {
        self.is_mask.load(Relaxed)
    }

    /// Whatever writes a program's bytes for another reason than a comparison sets this to false.
    #[inline]
    pub fn set_mask(&self, is_mask: bool) {
        // All empty tensors share one buffer.
        self.is_mask.store(is_mask && self.len > 0, Relaxed);
    }

    /// Whether the memory is another library's, a file's or another storage's, which the engine cannot see being used.
    pub fn is_anchored(&self) -> bool {
        self.anchor.is_some()
    }

    /// The address of `len` bytes at `offset`, which must be inside the buffer.
    #[inline]
    pub fn range(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(len <= self.len && offset <= self.len - len, "access outside a buffer");
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub fn start(&self) -> *mut u8 {
        self.start
    }

    /// `len` elements at `offset`, which must be inside the buffer and aligned.
    #[inline(always)]
    pub(crate) fn typed<T: Pod>(&self, offset: usize, len: usize) -> *mut [T] {
        let start = self.range(offset * size_of::<T>(), len.saturating_mul(size_of::<T>())).cast::<T>();
        assert!(start.is_aligned());
        std::ptr::slice_from_raw_parts_mut(start, len)
    }

    #[inline(always)]
    pub fn elements<T: Pod>(&self, offset: usize, len: usize) -> &[T] {
        // SAFETY: `typed` checks bounds and alignment, and the borrow keeps the owner alive.
        unsafe { &*self.typed(offset, len) }
    }

    #[inline]
    pub fn get<T: Element>(&self, index: usize) -> T {
        bytemuck::pod_read_unaligned(self.bytes(index * size_of::<T>(), size_of::<T>()))
    }

    #[inline]
    pub fn set<T: Element>(&self, index: usize, value: T) {
        self.write(index * size_of::<T>(), bytemuck::bytes_of(&value));
    }

    #[inline(always)]
    pub fn bytes(&self, offset: usize, len: usize) -> &[u8] {
        self.elements(offset, len)
    }

    #[inline(always)]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `range` checks the bounds, and `copy_from` allows overlap.
        unsafe { self.range(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) }
    }

    pub(crate) fn clear(&self, offset: usize, len: usize) {
        // SAFETY: `range` checks the bounds.
        unsafe { self.range(offset, len).write_bytes(0, len) }
    }

    pub(super) fn check_movable(&self) -> Result<()> {
        match self.anchor {
            Some(reason) => Err(error!(Buffer, "this storage cannot grow, because {reason}")),
            None => self.check_unexported(),
        }
    }

    pub(super) fn check_unexported(&self) -> Result<()> {
        let exported = self.len > 0 && self.exports.load(Relaxed) > 0;
        ensure!(!exported, Buffer, "this storage cannot grow, because an array or memoryview still shares its memory");
        Ok(())
    }
}

impl Drop for Buffer {
    /// An owner may hold another buffer, and that one another, so owners are dropped in a loop instead of recursively.
    #[inline]
    fn drop(&mut self) {
        thread_local!(static WAITING: RefCell<Option<Vec<Box<dyn Any + Send + Sync>>>> = const { RefCell::new(None) });
        let Owner::Other(owner) = &mut self.owner else { return };
        let mut next = Some(std::mem::replace(owner, Box::new(())));
        let is_outermost = WAITING.try_with(|waiting| {
            let mut waiting = waiting.borrow_mut();
            let was_idle = waiting.is_none();
            waiting.get_or_insert_default().extend(next.take_if(|_| !was_idle));
            was_idle
        });
        if is_outermost == Ok(true) {
            while let Some(owner) = next {
                drop(owner);
                next = WAITING.with_borrow_mut(|waiting| waiting.as_mut().and_then(Vec::pop));
            }
            WAITING.set(None);
        }
    }
}

/// Another library's hold on a buffer. While one exists, a storage refuses to move away from it.
pub struct Export(Counted<Buffer>);

impl Export {
    pub fn new(buffer: &Counted<Buffer>) -> Self {
        buffer.exports.fetch_add(1, Relaxed);
        Self(buffer.clone())
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        self.0.exports.fetch_sub(1, Relaxed);
    }
}
