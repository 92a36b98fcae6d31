//! The allocator. Touching fresh pages costs more than most kernels, so large blocks get huge pages and are reused.

use crate::error::Result;
use memmap2::MmapMut;
use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const CACHE_LINE: usize = 64;
const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;
/// Intel's cores take a load for one that must wait for a store if their physical addresses agree in the last 20 bits, as
/// those of two blocks that start huge pages do. So blocks take turns to start up to this many small pages earlier.
const MOST_LEAD: usize = 32;
const SLACK: usize = HUGE_PAGE + MOST_LEAD * PAGE;
/// A smaller block costs no more than the object that holds it, which a collector does see.
const SMALLEST_COUNTED: usize = 256;
const SMALLEST_CACHED: usize = 64 << 10;
const CACHE_BYTES: usize = 256 << 20;
const CACHE_BLOCKS: usize = 128;
/// A cached block goes once so many requests have found none of their size: the program has moved on to other sizes.
const PATIENCE: usize = 64;
/// Spares are under 32 KiB each, and so under 64 KiB together.
const SPARE_SIZES: usize = 15;

/// Oldest first, each with the misses that it has seen. Only ever tried, never waited for, so a fork while it is held cannot
/// hang the child.
static CACHE: Mutex<Vec<(Memory, usize)>> = Mutex::new(Vec::new());
static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// For each power of two, the last small block that this thread freed. Reusing one needs no atomic step.
    static SPARES: [Cell<Option<Live>>; SPARE_SIZES] = const { [const { Cell::new(None) }; SPARE_SIZES] };
}

enum Memory {
    Heap(NonNull<u8>, Layout),
    /// With the block's offset in the mapping.
    Pages(MmapMut, usize),
}

// SAFETY: a heap block is owned like a `Box<[u8]>`.
unsafe impl Send for Memory {}

/// A loop is slower if it writes just ahead of where it reads, counted within a page. So blocks all start one, from the size
/// at which that wastes little.
#[inline(always)]
fn alignment(capacity: usize) -> usize {
    if capacity < 64 * PAGE { CACHE_LINE } else { PAGE }
}

impl Memory {
    /// Over-allocates and aligns by hand, which is several times faster than an aligned `malloc`.
    fn new(capacity: usize, zeroed: bool) -> Option<Self> {
        if capacity >= HUGE_PAGE {
            return Self::in_huge_pages(capacity);
        }
        let layout = Layout::from_size_align(capacity + alignment(capacity), 1).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        Some(Self::Heap(NonNull::new(start)?, layout))
    }

    fn in_huge_pages(capacity: usize) -> Option<Self> {
        static TURN: AtomicUsize = AtomicUsize::new(0);
        let pages = MmapMut::map_anon(capacity + SLACK).ok()?;
        let (mapped, lead) = (pages.as_ptr().addr(), (TURN.fetch_add(1, Relaxed) % MOST_LEAD + 1) * PAGE);
        let first_huge = (mapped + lead).next_multiple_of(HUGE_PAGE) - mapped;
        #[cfg(target_os = "linux")]
        {
            // A huge page for the last part would be resident beyond the block's end, so it must be mostly used.
            let huge = (capacity - lead + HUGE_PAGE / 4) / HUGE_PAGE * HUGE_PAGE;
            pages.advise(memmap2::Advice::NoHugePage).ok();
            pages.advise_range(memmap2::Advice::HugePage, first_huge, huge.min(pages.len() - first_huge)).ok();
        }
        Some(Self::Pages(pages, first_huge - lead))
    }

    #[inline(always)]
    fn capacity(&self) -> usize {
        match self {
            Self::Heap(_, layout) => layout.size() - alignment(layout.size() - CACHE_LINE),
            Self::Pages(pages, _) => pages.len() - SLACK,
        }
    }

    #[inline(always)]
    fn start(&mut self) -> *mut u8 {
        match self {
            Self::Heap(start, layout) => {
                let alignment = alignment(layout.size() - CACHE_LINE);
                start.as_ptr().map_addr(|address| (address + alignment - 1) & !(alignment - 1))
            }
            Self::Pages(pages, offset) => pages.as_mut_ptr().wrapping_add(*offset),
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Self::Heap(start, layout) = *self {
            // SAFETY: `new` allocated this block with this layout.
            unsafe { alloc::dealloc(start.as_ptr(), layout) }
        }
    }
}

pub(super) struct Block(Option<Live>);

/// `None` if blocks of this size are not kept, or the thread is ending.
#[inline(always)]
fn with_spare<R>(bytes: usize, change: impl FnOnce(&Cell<Option<Live>>) -> R) -> Option<R> {
    let nth = bytes.checked_ilog2().filter(|&nth| nth < SPARE_SIZES as u32)?;
    SPARES.try_with(|spares| change(&spares[nth as usize])).ok()
}

impl Block {
    /// The block and its first byte, aligned to a cache line.
    #[inline]
    pub fn new(bytes: usize, zeroed: bool) -> Result<(Self, *mut u8)> {
        let spare = if zeroed { None } else { with_spare(bytes, Cell::take).flatten() };
        let mut live = spare.filter(|spare| spare.capacity() == bytes).map_or_else(|| Live::new(bytes, zeroed), Ok)?;
        let start = live.0.as_mut().expect("not yet dropped").start();
        Ok((Self(Some(live)), start))
    }
}

impl Drop for Block {
    #[inline]
    fn drop(&mut self) {
        with_spare(self.0.as_ref().map_or(0, Live::capacity), |spare| spare.set(self.0.take()));
    }
}

/// Memory that counts towards [`live_bytes`], and goes to the cache when it is dropped.
struct Live(Option<Memory>);

impl Live {
    #[inline(always)]
    fn capacity(&self) -> usize {
        self.0.as_ref().map_or(0, Memory::capacity)
    }

    fn new(bytes: usize, zeroed: bool) -> Result<Self> {
        let refused = || error!(Memory, "cannot allocate {bytes} bytes");
        if bytes > isize::MAX as usize / 2 {
            return Err(refused());
        }
        let capacity = size_class(bytes);
        let memory = match reuse(capacity) {
            Some(mut memory) => {
                if zeroed {
                    // SAFETY: the block is ours alone and holds at least `bytes`.
                    unsafe { memory.start().write_bytes(0, bytes) }
                }
                memory
            }
            None => Memory::new(capacity, zeroed)
                .or_else(|| {
                    empty_cache();
                    Memory::new(capacity, zeroed)
                })
                .ok_or_else(refused)?,
        };
        if capacity >= SMALLEST_COUNTED {
            LIVE_BYTES.fetch_add(capacity, Relaxed);
        }
        Ok(Self(Some(memory)))
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let Some(memory) = self.0.take_if(|memory| memory.capacity() >= SMALLEST_COUNTED) else { return };
        LIVE_BYTES.fetch_sub(memory.capacity(), Relaxed);
        if (SMALLEST_CACHED..=CACHE_BYTES).contains(&memory.capacity())
            && let Ok(mut cache) = CACHE.try_lock()
        {
            cache.push((memory, 0));
            while cache.len() > CACHE_BLOCKS
                || cache.iter().map(|(memory, _)| memory.capacity()).sum::<usize>() > CACHE_BYTES
            {
                cache.remove(0);
            }
        }
    }
}

/// Rounds up by at most a sixteenth, so that similar sizes share blocks.
fn size_class(bytes: usize) -> usize {
    if bytes < SMALLEST_CACHED { bytes } else { bytes.next_multiple_of(1 << (bytes.ilog2() - 4)) }
}

fn reuse(capacity: usize) -> Option<Memory> {
    if capacity < SMALLEST_CACHED {
        return None;
    }
    let mut cache = CACHE.try_lock().ok()?;
    let newest = cache.iter().rposition(|(memory, _)| memory.capacity() == capacity);
    if newest.is_none() {
        cache.iter_mut().for_each(|(_, misses)| *misses += 1);
        cache.retain(|&(_, misses)| misses < PATIENCE);
    }
    newest.map(|newest| cache.remove(newest).0)
}

/// Gives the freed blocks kept for reuse back to the system.
pub fn empty_cache() {
    SPARES.try_with(|spares| spares.iter().for_each(|spare| spare.set(None))).ok();
    if let Ok(mut cache) = CACHE.try_lock() {
        cache.clear();
    }
}

/// Bytes held by buffers, for a garbage collector that cannot see them.
pub fn live_bytes() -> usize {
    LIVE_BYTES.load(Relaxed)
}

/// Fails unless `bytes` could be allocated now: the check before code that aborts when it cannot.
/// Small amounts are not worth two system calls.
#[inline]
pub fn probe(bytes: usize) -> Result<()> {
    ensure!(
        bytes < 1 << 18 || MmapMut::map_anon(bytes).is_ok(),
        Memory,
        "cannot allocate {bytes} bytes of working memory"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::memory::Array;

    #[test]
    fn a_reused_block_is_zeroed_on_request() {
        let bytes = 3 * SMALLEST_CACHED;
        Array::<u8>::unfilled(bytes).unwrap().fill(7);
        let clean = Array::<u8>::zeroed(bytes).unwrap();
        assert!(clean.as_ptr().addr().is_multiple_of(CACHE_LINE) && clean.iter().all(|&byte| byte == 0));
    }

    #[test]
    fn a_spare_serves_only_its_own_size_and_never_for_zeros() {
        let is_kept = || with_spare(1000, |spare| spare.take().map(|live| spare.set(Some(live)))).flatten().is_some();
        let (dirty, first) = Block::new(1000, false).unwrap();
        drop(dirty);
        let (zeros, other) = Block::new(1000, true).unwrap();
        assert!(other != first && is_kept());
        assert_eq!(Block::new(1000, false).unwrap().1, first);
        assert_eq!(Block::new(1001, false).unwrap().0.0.as_ref().map(Live::capacity), Some(1001));
        drop(zeros);
        empty_cache();
        assert!(!is_kept());
    }

    #[test]
    fn large_blocks_fit_their_mappings_and_start_at_different_pages() {
        let mut places = std::collections::BTreeSet::new();
        for _ in 0..4 * MOST_LEAD {
            let mut memory = Memory::new(HUGE_PAGE, false).unwrap();
            assert!(matches!(&memory, Memory::Pages(pages, offset) if offset + HUGE_PAGE <= pages.len()));
            assert_eq!((memory.capacity(), memory.start().addr() % PAGE), (HUGE_PAGE, 0));
            places.insert(memory.start().addr() % (1 << 20));
        }
        assert!(places.len() > MOST_LEAD / 2);
    }

    #[test]
    fn an_impossible_size_is_an_error() {
        assert!(Block::new(usize::MAX, false).is_err_and(|error| matches!(*error, Error::Memory(_))));
    }
}
