//! The one table of cache sizes, block sizes and thresholds, each with its reason. None changes a result's bits, except
//! where its reason says so. Work is counted in vectorised additions of floats.

use super::level::level;
use std::time::Duration;

// Caches.

/// The bytes in a cache line.
pub const LINE: usize = 64;
/// The first-level data cache.
pub const L1_BYTES: usize = 32 << 10;

/// The second-level cache that blocks are sized for. Most cores that stop at AVX2 have no more than half a megabyte.
#[inline]
pub fn l2_bytes() -> usize {
    if level() == "avx2" { 512 << 10 } else { 1 << 20 }
}

// Threads.

/// Less work than this is not worth a second core.
pub const PARALLEL_WORK: usize = 5 << 13;
/// Less work than this is over before a sleeping worker would arrive.
pub const WAKING_WORK: usize = 1 << 18;
/// Less work than this is not worth releasing the host's lock for.
pub const DETACHED_WORK: usize = 1 << 19;
/// A task repays the atomic that hands it out, and is short enough for the threads to finish together.
pub const TASK_WORK: std::ops::RangeInclusive<usize> = 1 << 16..=1 << 20;
/// How long a worker spins for the next job before it sleeps: a few times what waking it costs.
pub const SPIN_TIME: Duration = Duration::from_micros(150);

// Layers.

// Recurrent layers.

/// A thread's band of the batch has at least so many samples, or it would spend its time reading the weights.
pub const FEWEST_RECURRENT_ROWS: usize = 4;
