//! Results too large to stay in the cache, on x86-64. An ordinary store first reads its line from memory, which is a quarter
//! of an addition's traffic and a third of a copy's, so they are written past the cache. On Skylake's server cores such
//! stores are slower still, and it pays to fetch the output's lines ahead instead.

use super::driver::{MAX_OPERANDS, Operand, check_counts};
use super::plan::repeat;
use super::runs::{Kernel, Runs, Strand};
use crate::cpu::{LINE, is_skylake_server, prefetch};
use crate::error::Result;
use crate::parallel::{each, items_per_task};
use crate::tensor::View;
use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
use std::ops::Range;

/// A smaller result may still be in the last-level cache when it is next used.
const FROM_BYTES: usize = 32 << 20;
/// Elements in a tile. Longer bursts of stores would leave the reads idle.
const TILE: usize = 256;

#[repr(align(64))]
struct Tile([u64; TILE]);

/// Whether the output is that large, the work is bound by reading, and all operands are plain and apart. Bursts of
/// stores would hold up a kernel that has more to compute.
#[inline(always)]
pub(super) fn gains(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> bool {
    let width = output.dtype().width();
    let views = || inputs.iter().filter_map(Operand::view);
    output.count() * width >= FROM_BYTES
        && kernel.is_light()
        && output.is_plain()
        && (is_skylake_server() || !kernel.reads_output && views().any(|view| view.dtype().width() >= width))
        && views().all(|view| view.is_plain() && !view.overlaps(output))
}

pub(super) fn map(output: &View, inputs: &[Operand<'_>], kernel: &Kernel<'_>) -> Result<()> {
    let (count, cost) = (output.count(), kernel.cost);
    check_counts(count, inputs);
    assert!(gains(output, inputs, kernel));
    let per_task = items_per_task(count, cost).next_multiple_of(TILE);
    each((0..count).step_by(per_task), count.saturating_mul(cost), |first| {
        // SAFETY: checked above, and tasks cover disjoint ranges.
        unsafe { fill(output, inputs, first..count.min(first + per_task), kernel) };
        Ok(())
    })
}

/// Has `kernel` compute a tile at a time, while the next one's lines are fetched.
///
/// # Safety
/// Every view must be plain and hold the elements in `range`, and no input may overlap the output.
unsafe fn fill(output: &View, inputs: &[Operand<'_>], range: Range<usize>, kernel: &Kernel<'_>) {
    let [tile, constants @ ..] = &mut [const { Tile([0; TILE]) }; MAX_OPERANDS];
    let (start, width) = (output.start(), output.dtype().width());
    let (is_fetched, widest) = (is_skylake_server(), inputs.iter().map(Operand::width).fold(width, usize::max));
    // A call of the kernel for every few lines of narrow elements would cost more than fetching saves.
    let len = if is_fetched { TILE * size_of::<f32>().div_ceil(widest) } else { TILE };
    // Here a pitch is how far an input moves with each element.
    let mut sources = [Strand::NONE; MAX_OPERANDS - 1];
    for ((source, input), constant) in sources.iter_mut().zip(inputs).zip(constants) {
        *source = Strand::single(constant.0.as_mut_ptr().cast(), input.width());
        match *input {
            Operand::View(view) => (source.start, source.pitch) = (view.start(), source.width),
            // SAFETY: a tile is aligned and holds this many of the widest elements.
            Operand::Constant(dtype, value) => unsafe { repeat(source.start, len, dtype, value) },
        }
    }
    let (tile, mut first) = (&mut tile.0[..TILE * width / size_of::<u64>()], range.start);
    let fetch_inputs = |first: usize, line: usize| {
        for source in sources[..inputs.len()].iter().filter(|source| line * LINE < len * source.pitch) {
            prefetch(source.start.wrapping_add((first + len) * source.pitch + line * LINE));
        }
    };
    while first < range.end {
        let to = start.wrapping_add(first * width);
        let to_line = to.addr().wrapping_neg() % LINE / width;
        let count = (if to_line > 0 { to_line } else { len }).min(range.end - first);
        let is_streamed = count == len && !is_fetched;
        for line in 0..if is_fetched { len * width / LINE } else { 0 } {
            fetch_inputs(first, line);
            prefetch(to.wrapping_add(len * width + line * LINE));
        }
        // SAFETY: the caller vouches for these elements. A whole tile is whole lines of the output, which are not touched
        // again before the fence.
        unsafe {
            let mut runs = Runs::new(first, count);
            runs.strands[0] = Strand::single(if is_streamed { tile.as_mut_ptr().cast() } else { to }, width);
            for (strand, source) in runs.strands[1..].iter_mut().zip(&sources) {
                *strand = Strand::single(source.start.add(first * source.pitch), source.width);
            }
            (kernel.run)(&mut runs);
            if is_streamed {
                for (line, words) in bytemuck::cast_slice::<_, [__m128i; 4]>(tile).iter().enumerate() {
                    fetch_inputs(first, line);
                    for (nth, &word) in words.iter().enumerate() {
                        _mm_stream_si128(to.add(line * LINE).cast::<__m128i>().add(nth), word);
                    }
                }
            }
        }
        first += count;
    }
    // SAFETY: every x86-64 has SSE.
    unsafe { _mm_sfence() }
}
