//! Turns columns into rows with AVX2's shuffles, which the compiler does not find by itself.

use super::block::Block;
use super::block_starts;
use crate::cpu::{at_256_bits, prefetch};
use std::arch::x86_64::*;

/// Gathers a block whose columns are adjacent elements, unless it or the level is too small. Returns whether it did.
///
/// # Safety
/// As for [`Block::transfer`].
#[inline]
pub(super) unsafe fn gather<W: Copy>(block: Block, tile: *mut W) -> bool {
    // SAFETY: the caller vouches for both.
    unsafe {
        match size_of::<W>() {
            1 => gather_by::<W, 16>(block, tile),
            2 => gather_by::<W, 8>(block, tile),
            4 => gather_by::<W, 4>(block, tile),
            _ => gather_by::<W, 2>(block, tile),
        }
    }
}

/// `HALF` elements fill half a register. Squares of whole cache lines touch each line once, whatever the strides.
/// Pixels of exactly four are left to the compiler, which does find their shuffles.
#[inline(always)]
unsafe fn gather_by<W: Copy, const HALF: usize>(block: Block, tile: *mut W) -> bool {
    let (rows, columns) = (block.rows.size, block.columns.size);
    // SAFETY: the level has AVX2, and the block is as large as each call needs.
    let done = unsafe {
        if rows >= HALF && columns >= 2 * HALF {
            at_256_bits(
                #[inline(always)]
                move || match rows.min(columns) >= 4 * HALF {
                    true => in_groups::<W, HALF, 4, 2>(block, tile),
                    false => in_groups::<W, HALF, 1, 1>(block, tile),
                },
            )
        } else if HALF < 4 || rows.min(columns) < 4 {
            None
        } else if rows >= 2 * HALF && block.pitch > 4 {
            at_256_bits(
                #[inline(always)]
                move || by_four_columns::<W, HALF>(block, tile),
            )
        } else if HALF > 4 && columns >= 2 * HALF && block.columns.stride > 4 * size_of::<W>() {
            at_256_bits(
                #[inline(always)]
                move || by_four_rows::<W, HALF>(block, tile),
            )
        } else {
            None
        }
    };
    done.is_some()
}

/// Reads `DOWN` by `ACROSS` pieces before it writes any.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn in_groups<W, const HALF: usize, const DOWN: usize, const ACROSS: usize>(block: Block, tile: *mut W) {
    for left in block_starts(block.columns.size, ACROSS * 2 * HALF) {
        for top in block_starts(block.rows.size, DOWN * HALF) {
            // SAFETY: the group is inside the block and the tile.
            unsafe {
                let mut pieces = [[[_mm256_setzero_si256(); HALF]; DOWN]; ACROSS];
                for across in 0..ACROSS {
                    for down in 0..DOWN {
                        let corner = block.at::<W>(0, left + across * 2 * HALF).wrapping_add(top + down * HALF);
                        pieces[across][down] = piece(corner.cast(), block.columns.stride);
                    }
                }
                for down in 0..DOWN {
                    for row in 0..HALF {
                        let slots = tile.add((top + down * HALF + row) * block.pitch + left).cast::<__m256i>();
                        // Stores wait for their lines one at a time, so the row's next line is asked for now.
                        if ACROSS > 1 {
                            prefetch(slots.wrapping_add(2 * ACROSS).wrapping_byte_sub(1));
                        }
                        for across in 0..ACROSS {
                            slots.add(across).write_unaligned(pieces[across][down][row]);
                        }
                    }
                }
            }
        }
    }
}

/// `HALF` rows of `2 * HALF` columns, which are `stride` bytes apart.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn piece<const HALF: usize>(corner: *const u8, stride: usize) -> [__m256i; HALF] {
    // SAFETY: the caller vouches for the level and the elements.
    unsafe {
        let mut lines = [_mm256_setzero_si256(); HALF];
        for nth in 0..HALF {
            lines[nth] = _mm256_loadu2_m128i(corner.add((HALF + nth) * stride).cast(), corner.add(nth * stride).cast());
        }
        interleaved::<HALF, HALF>(lines, HALF.ilog2())
    }
}

/// For too few columns to fill a register: reads a register of each of four, and writes them as short rows.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn by_four_columns<W: Copy, const HALF: usize>(block: Block, tile: *mut W) {
    for top in block_starts(block.rows.size, 2 * HALF) {
        for left in block_starts(block.columns.size, 4) {
            // SAFETY: the group is inside the block and the tile.
            unsafe {
                let mut lines = [_mm256_setzero_si256(); 4];
                for nth in 0..4 {
                    lines[nth] = _mm256_loadu_si256(block.at(top, left + nth));
                }
                let fours = interleaved::<HALF, 4>(lines, 2);
                for row in 0..2 * HALF {
                    let four = fours.as_ptr().cast::<[W; 4]>().add(place_of_four::<HALF>(row)).read();
                    tile.add((top + row) * block.pitch + left).cast::<[W; 4]>().write(four);
                }
            }
        }
    }
}

/// The reverse, for too few rows.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn by_four_rows<W: Copy, const HALF: usize>(block: Block, tile: *mut W) {
    for left in block_starts(block.columns.size, 2 * HALF) {
        for top in block_starts(block.rows.size, 4) {
            // SAFETY: the group is inside the block and the tile.
            unsafe {
                let mut fours = [_mm256_setzero_si256(); 4];
                for column in 0..2 * HALF {
                    let four = block.at::<[W; 4]>(top, left + column).read_unaligned();
                    fours.as_mut_ptr().cast::<[W; 4]>().add(place_of_four::<HALF>(column)).write(four);
                }
                let lines = interleaved::<HALF, 4>(fours, HALF.ilog2());
                for nth in 0..4 {
                    _mm256_storeu_si256(tile.add((top + nth) * block.pitch + left).cast(), lines[nth]);
                }
            }
        }
    }
}

/// Where the `nth` four elements lie among four registers, whose lower halves come before all of the upper ones.
#[inline(always)]
fn place_of_four<const HALF: usize>(nth: usize) -> usize {
    let (in_a_half, half, nth) = (HALF / 4, nth / HALF, nth % HALF);
    (nth / in_a_half * 2 + half) * in_a_half + nth % in_a_half
}

/// Each round interleaves two halves of the list, which moves the highest bit of an element's position to the lowest.
#[inline(always)]
unsafe fn interleaved<const HALF: usize, const N: usize>(mut lines: [__m256i; N], rounds: u32) -> [__m256i; N] {
    for _ in 0..rounds {
        let before = lines;
        for nth in 0..N / 2 {
            let (a, b) = (before[nth], before[N / 2 + nth]);
            // SAFETY: the caller vouches for the level.
            (lines[2 * nth], lines[2 * nth + 1]) = unsafe {
                match HALF {
                    16 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                    8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                    4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                    _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
                }
            };
        }
    }
    lines
}
