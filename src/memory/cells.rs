//! Each thread keeps a few freed cells of each small size, which cost a quarter of what `malloc`'s do.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

const WORD: usize = size_of::<usize>();
const MOST_WORDS: usize = 16;
const KEPT: usize = 7;

struct Stack {
    len: Cell<usize>,
    cells: [Cell<NonNull<u8>>; KEPT],
}

/// One stack for each size in words, from 1 up.
struct Spares([Stack; MOST_WORDS]);

thread_local! {
    static SPARES: Spares = const {
        Spares([const { Stack { len: Cell::new(0), cells: [const { Cell::new(NonNull::dangling()) }; KEPT] } }; MOST_WORDS])
    };
}

impl Stack {
    #[inline(always)]
    fn pop(&self) -> Option<NonNull<u8>> {
        let cell = self.cells.get(self.len.get().wrapping_sub(1))?;
        self.len.set(self.len.get() - 1);
        Some(cell.get())
    }

    #[inline(always)]
    fn push(&self, cell: NonNull<u8>) -> Option<()> {
        self.cells.get(self.len.get())?.set(cell);
        self.len.set(self.len.get() + 1);
        Some(())
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        for (stack, words) in self.0.iter().zip(1..) {
            while let Some(cell) = stack.pop() {
                // SAFETY: a stack holds only unused cells of its own size.
                unsafe { alloc::dealloc(cell.as_ptr(), Layout::from_size_align_unchecked(words * WORD, WORD)) }
            }
        }
    }
}

/// `None` if cells of this layout are not kept, or the thread is ending.
#[inline(always)]
fn with_stack<R>(layout: Layout, change: impl FnOnce(&Stack) -> Option<R>) -> Option<R> {
    (layout.align() == WORD && layout.size() <= MOST_WORDS * WORD).then_some(())?;
    SPARES.try_with(|spares| change(&spares.0[layout.size() / WORD - 1])).ok()?
}

/// Memory for a type that is not empty.
#[inline(always)]
pub(super) fn take(layout: Layout) -> NonNull<u8> {
    assert!(layout.size() > 0 && layout == layout.pad_to_align());
    with_stack(layout, Stack::pop).unwrap_or_else(|| {
        // SAFETY: the size is not zero.
        NonNull::new(unsafe { alloc::alloc(layout) }).unwrap_or_else(|| alloc::handle_alloc_error(layout))
    })
}

/// # Safety
/// The cell must come from [`take`] with this layout, on any thread, and must not be used again.
#[inline(always)]
pub(super) unsafe fn give(cell: NonNull<u8>, layout: Layout) {
    if with_stack(layout, |stack| stack.push(cell)).is_none() {
        // SAFETY: the caller vouches for it.
        unsafe { alloc::dealloc(cell.as_ptr(), layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_cells_are_reused_and_only_for_their_own_size() {
        let (small, large) = (Layout::new::<[usize; 2]>(), Layout::new::<[usize; 3]>());
        let cells: Vec<_> = (0..2 * KEPT).map(|_| take(small)).collect();
        // SAFETY: each was taken with this layout.
        cells.iter().for_each(|&cell| unsafe { give(cell, small) });
        assert_eq!(with_stack(small, |stack| Some(stack.len.get())), Some(KEPT));
        assert!(!cells[..KEPT].contains(&take(large)));
        assert_eq!(take(small), cells[KEPT - 1]);
    }
}
