//! The one table of cache sizes, block sizes and thresholds, each with its reason. Nothing depends on the CPU's
//! vendor. Work is counted in vectorised additions of floats.

use super::level::{arch, level, narrow_arch};
use pulp::Arch;
use std::ops::{Range, RangeInclusive};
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

/// The widest registers only for a long loop. On Skylake, one wider instruction makes a small call take a third longer.
#[inline]
pub fn arch_for(len: usize) -> Arch {
    if len < 512 { narrow_arch() } else { arch() }
}

// Threads.

/// Less work than this is not worth a second core.
pub const PARALLEL_WORK: usize = 5 << 13;
/// Less work than this is over before a sleeping worker would arrive.
pub const WAKING_WORK: usize = 1 << 18;
/// Less work than this is not worth releasing the host's lock for.
pub const DETACHED_WORK: usize = 1 << 19;
/// A task repays the atomic that hands it out, and is short enough for the threads to finish together.
pub const TASK_WORK: RangeInclusive<usize> = 1 << 16..=1 << 20;
/// How long a worker spins for the next job before it sleeps: a few times what waking it costs.
pub const SPIN_TIME: Duration = Duration::from_micros(150);

// The loop driver.

/// Elements in a tile: all operands' tiles fit the first-level cache together.
pub const TILE: usize = 1024;
/// So few elements are copied aside in less time than a plan takes.
pub const UNPLANNED: usize = 128;
/// Fewer elements are over sooner than their views are permuted.
pub const FEWEST_REORDERED: usize = 256;
/// A kernel that costs no more than this for an element is bound by moving its bytes.
pub const MEMORY_BOUND_COST: usize = 2;
/// Fewer Floats cost less to copy than to call a kernel for.
pub const IN_PLACE_CALL: usize = 256;
/// A shorter row costs less to copy than even an inlined kernel takes to start on it.
pub const IN_PLACE_ROW: usize = 5;
/// The most elements of a transposed operand that are buffered at once, which bounds a thread's scratch.
pub const LARGEST_PANEL: usize = 1 << 19;

// Copies.

/// Transposed rows of Floats that are copied at once, so that each column gives two whole cache lines.
pub const TRANSPOSED_ROWS: usize = 32;
/// Elements in a block, which stays in the nearest caches while it is transposed.
pub const COPY_BLOCK: usize = 8192;
/// Fewer elements are moved in less time than it takes to find them.
pub const SMALLEST_COPY_BLOCK: usize = 96;
/// A shorter strided row is over before a loop of shuffles has started.
pub const SHUFFLED_ROW: usize = 16;
/// Indexed rows of a larger tensor are beyond a core's own caches, and worth fetching ahead.
pub const DISTANT_BYTES: usize = 4 << 20;
/// A narrower indexed slice is written in less time than it takes to find out which thread owns it.
pub const OWNED_SLICE: usize = 64;

// Reductions. These set the order of the additions, and so the last bits of a sum.

/// Elements in a part: few enough that a reducer's second pass finds them in the cache.
pub const CACHED_PART: usize = 1 << 14;
/// Elements in a part that is read only once, and so need not fit the cache.
pub const STREAMED_PART: usize = 1 << 18;
/// Lanes whose totals stay in the first-level cache together.
pub const REDUCED_COLUMNS: usize = 2048;
/// Rows in a band that is read only once. Its totals go from one core to another, which costs as much as several rows.
pub const BAND_ROWS: usize = 256;
/// Fewer columns than this do not fill a register.
pub const NARROW_BLOCK: usize = 16;
/// A shorter row is over before a search in registers has paid for its setting up.
pub const SHORT_ROW_BYTES: usize = 256;
/// Rows of these lengths are folded four at a time. Shorter ones do not fill the lanes, and longer ones repay their own.
pub const GROUPED_ROWS: Range<usize> = 16..4096;

// Products. These set the order of the additions too.

/// Up to this many rows, dot products cost less than transposing the other factor's columns.
pub const DOT_ROWS: usize = 12;
/// Each further row needs sums this much longer, to repay totalling its registers.
pub const DOT_DEPTH_PER_ROW: usize = 10;
/// The length of a row of `a` in one pass. The micro-kernel's rows stay in the first-level cache.
pub const PANEL_DEPTH_BYTES: usize = 2560;
/// Rows of `a` that are packed at once, which bounds a thread's scratch to about 2 MB.
pub const PACKED_A_ROWS: usize = 768;
/// Rows of `a` that meet a panel at once otherwise, which bounds the wait for Ctrl-C.
pub const PANEL_ROWS: usize = 3072;
/// A factor that spans more than this is too far to read column by column, even once.
pub const FAR_BYTES: usize = 256 << 10;
/// A factor that meets this many rows or columns is packed as soon as it leaves the first-level cache.
pub const PACKING_REUSE: usize = 96;
/// With so few rows of `a`, packing `b` would cost more than it saves.
pub const UNPACKED_ROWS: usize = 12;
/// So many distant rows or columns can be read side by side where they lie, as streams that the hardware fetches.
pub const STREAMED_DEPTH: usize = 16;
/// A sum of this many terms lasts long enough for the output to be fetched meanwhile.
pub const PREFETCHED_DEPTH: usize = 64;
/// Rows of the output this long are too far apart for the hardware to fetch, however short the sum.
pub const PREFETCHED_ROW_BYTES: usize = 1 << 10;
/// The micro-kernel reads packed strips faster than the hardware fetches them from the second-level cache.
pub const STRIP_AHEAD_BYTES: usize = 320;
/// How many cache lines ahead it fetches a transposed `a`.
pub const TERMS_AHEAD: isize = 8;
/// A thread's stretch of a long sum has at least this many terms, to repay adding up the threads' outputs.
pub const SPLIT_DEPTH: usize = 128;
/// The most elements in an output of which each thread may have a copy.
pub const SPLIT_DEPTH_OUTPUT: usize = 1 << 16;

// Sorting and factorisations.

/// A top-k of up to this many is kept in order by insertion.
pub const INSERTED_UP_TO: usize = 32;
/// Below this length, a comparison sort beats counting.
pub const RADIX_FROM: usize = 192;
/// A shorter run stays in one core's cache, which is worth more than a second core.
pub const SHARED_SORT: usize = 1 << 16;
/// A longer part of a run would keep Ctrl-C waiting.
pub const LONGEST_SORTED_PART: usize = 1 << 22;
/// To select this many, counting digits beats partitioning a copy.
pub const COUNTED_SELECTION: usize = 1 << 16;
/// Elements in a task, where one long lane is shared between threads.
pub const SHARED_LANE_PART: usize = 1 << 15;
/// Up to this order, the QR iteration beats dividing a tridiagonal matrix.
pub const SYMEIG_LEAF: usize = 24;
/// From this order, dividing a bidiagonal matrix beats faer's QR iteration.
pub const SVD_DIVIDED_FROM: usize = 32;
/// Up to this many columns, LU, Cholesky and QR take plain loops, which cost less than products.
pub const UNBLOCKED_COLUMNS: usize = 8;
/// The same for the rows of LU and Cholesky.
pub const UNBLOCKED_ROWS: usize = 24;
/// Reflectors that are applied as one product: deep enough for full speed, while their triangle stays cheap.
pub const QR_BLOCK: usize = 48;
/// Up to this order, a triangular system is solved by substitution instead of being halved into products.
pub const SUBSTITUTED_ORDER: usize = 32;
/// A thread that has this many right-hand sides takes them all the way, and so waits for no other.
pub const OWN_RIGHT_SIDES: usize = 48;

/// Columns in a panel of LU or Cholesky: wide enough for products to run at full speed, and narrow
/// enough to leave each thread several.
pub fn panel_width(order: usize) -> usize {
    (order / 12).next_multiple_of(16).clamp(32, 192)
}

// Recurrent layers.

/// A thread's band of the batch has at least so many samples, or it would spend its time reading the weights.
pub const FEWEST_RECURRENT_ROWS: usize = 4;

// Channels-last convolutions. These choose between methods whose results agree within rounding.

/// Fewer filters leave most of a register's lanes empty, so the pixels go in the lanes instead.
pub const FEWEST_FILTERS_IN_LANES: usize = 8;
/// With a larger stride, dilation or kernel, a block's patch of the input is mostly margin.
pub const WIDEST_STEP: usize = 4;
pub const WIDEST_KERNEL: usize = 16;
/// From this many pixels in a plane, a direct convolution gains less from channels-last than its transpositions cost.
pub const LARGE_PLANE: usize = 512;
/// The tiles in a block of Winograd's method. Fewer fit the cache beside light weights; more repay reading heavy ones.
pub const BLOCK_TILES: std::ops::RangeInclusive<usize> = 24..=64;
/// The same for the pixels of a direct convolution.
pub const BLOCK_PIXELS: std::ops::RangeInclusive<usize> = 48..=256;
/// A sum of this many terms repays loading and storing its total, and its weights fit the second-level cache.
pub const CHUNK_TERMS: usize = 576;
/// Weights that would be larger than this when transformed are not kept for the length of one call.
pub const LARGEST_TRANSFORMED: usize = 4 << 20;

/// Beside activations of this many bytes, a plan gives freed memory back at once: its peak then matters more than page faults.
pub const HUGE_ACTIVATION: usize = 192 << 20;

/// Times as multiples of one multiply-add of registers, from which a convolution's method is chosen.
pub mod cost {
    /// A multiply-add of Winograd's method, whose operands lie further out in the caches.
    pub const TILE_PRODUCT: f32 = 1.3;
    /// Loading and storing a total.
    pub const TOTAL: f32 = 4.0;
    /// One register that Winograd's transform of the input makes, or that of the output takes.
    pub const TILE_TRANSFORM: f32 = 10.0;
    /// One register of weights, transformed or reordered.
    pub const WEIGHT_TRANSFORM: f32 = 12.0;
    /// One Float of weights from main memory, and from the last-level cache, beyond what the products hide.
    pub const MEMORY: f32 = 0.8;
    pub const LAST_CACHE: f32 = 0.25;
}

// Lua.

/// Tensor memory that may pile up before Lua's collector is told.
pub const LUA_GARBAGE_BYTES: usize = 32 << 20;
/// And more for each byte of Lua's own heap: marking one costs about as much as allocating and filling this many.
pub const LUA_GARBAGE_PER_HEAP_BYTE: usize = 4;
/// And one for so many that are kept: a loop that drops a batch at each step adds little to a large model's memory.
pub const LUA_KEPT_PER_GARBAGE_BYTE: usize = 16;
/// How long a thread that waits in Lua may take to notice Ctrl-C.
pub const LUA_WAKING_TIME: Duration = Duration::from_millis(50);
