//! Stopping cleanly, before memory or the stack runs out and when the user asks.

use crate::error::Result;
use crate::memory::probe;
use crate::parallel::host::check_interrupt;

/// How deep classes with their own `read` or `write` may nest. Each level takes two of the 1,000 that Python allows.
pub const DEEPEST_CUSTOM_BODY: usize = 400;
/// The bytes of a file, and the values, between two checkpoints.
pub const BYTES_APART: u64 = 32 << 10;
const VALUES_APART: usize = 4096;
/// More than the small allocations between two checkpoints add up to. Each of them would abort if it failed.
const HEADROOM: usize = 8 << 20;

/// Fails after Ctrl-C, or unless there is memory to reach the next checkpoint while tables grow by `growth` bytes.
pub fn checkpoint(growth: usize) -> Result<()> {
    ensure!(probe(HEADROOM + growth).is_ok(), Memory, "there is not enough memory for this many values");
    check_interrupt()
}

/// Whether a checkpoint is due before the `nth` value of a loop.
#[inline]
pub fn is_due(nth: usize) -> bool {
    nth % VALUES_APART == VALUES_APART - 1
}

/// For each value of a loop that may be long.
#[inline]
pub fn pace(nth: usize) -> Result<()> {
    if is_due(nth) { checkpoint(0) } else { Ok(()) }
}

/// Runs a class's own method, on more stack if the thread's is nearly used up, so that the limit is the same on any thread.
pub fn with_stack(method: impl FnOnce() -> Result<()>) -> Result<()> {
    const NEEDED: usize = 192 << 10;
    const SEGMENT: usize = 4 << 20;
    if stacker::remaining_stack().is_none_or(|left| left >= NEEDED) {
        return method();
    }
    checkpoint(SEGMENT)?;
    stacker::grow(SEGMENT, method)
}
