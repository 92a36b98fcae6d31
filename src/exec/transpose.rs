//! Turns columns into rows with AVX2's shuffles, which the compiler does not find by itself.

use super::block::Block;
use super::simd::{at_256_bits, prefetch};
use std::arch::x86_64::*;

/// Gathers a block whose columns are adjacent elements, unless it or the level is too small. Returns whether it did.
///
/// # Safety
/// As for [`Block::transfer`].
#[inline]
pub(super) unsafe fn gather<W>(block: Block, tile: *mut W) -> bool {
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
#[inline(always)]
unsafe fn gather_by<W, const HALF: usize>(block: Block, tile: *mut W) -> bool {
    let (rows, columns) = (block.rows.size, block.columns.size);
    rows >= HALF
        && columns >= 2 * HALF
        && at_256_bits(
            #[inline(always)]
            // SAFETY: the level has AVX2, and the block is as large as each call needs.
            move || unsafe {
                match rows.min(columns) >= 4 * HALF {
                    true => in_groups::<W, HALF, 4, 2>(block, tile),
                    false => in_groups::<W, HALF, 1, 1>(block, tile),
                }
            },
        )
        .is_some()
}

/// Reads `DOWN` by `ACROSS` pieces before it writes any. The last groups overlap their neighbours.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn in_groups<W, const HALF: usize, const DOWN: usize, const ACROSS: usize>(block: Block, tile: *mut W) {
    let (height, width) = (DOWN * HALF, ACROSS * 2 * HALF);
    let (last_top, last_left) = (block.rows.size - height, block.columns.size - width);
    for left in (0..block.columns.size.div_ceil(width)).map(|nth| last_left.min(nth * width)) {
        for top in (0..block.rows.size.div_ceil(height)).map(|nth| last_top.min(nth * height)) {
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

/// `HALF` rows of `2 * HALF` columns, which are `stride` bytes apart. Each round interleaves two halves of the list.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn piece<const HALF: usize>(corner: *const u8, stride: usize) -> [__m256i; HALF] {
    // SAFETY: the caller vouches for the level and the elements.
    unsafe {
        let mut lines = [_mm256_setzero_si256(); HALF];
        for nth in 0..HALF {
            lines[nth] = _mm256_loadu2_m128i(corner.add((HALF + nth) * stride).cast(), corner.add(nth * stride).cast());
        }
        for _ in 0..HALF.ilog2() {
            let before = lines;
            for nth in 0..HALF / 2 {
                let (a, b) = (before[nth], before[HALF / 2 + nth]);
                (lines[2 * nth], lines[2 * nth + 1]) = match HALF {
                    16 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
                    8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
                    4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
                    _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
                };
            }
        }
        lines
    }
}
