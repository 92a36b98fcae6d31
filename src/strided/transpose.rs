//! Transposition by shuffles, which the compiler does not find by itself. The loops are written once, over a register of
//! two 128-bit halves: one register of AVX2, or two of NEON.

use super::row::block_starts;
use crate::cpu::{narrow_arch, prefetch};
use pulp::Arch;
use register::{Register, join, zip};

#[cfg(target_arch = "x86_64")]
mod register {
    use bytemuck::cast;
    use std::arch::x86_64::*;

    pub type Register = __m256i;

    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn join(low: [u64; 2], high: [u64; 2]) -> Register {
        _mm256_set_m128i(cast(high), cast(low))
    }

    /// Interleaves the first elements of each half of `a` and `b`, and then the last.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub fn zip<W>(a: Register, b: Register) -> [Register; 2] {
        match size_of::<W>() {
            1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
            2 => [_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)],
            4 => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
            _ => [_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)],
        }
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod register {
    pub type Register = [[u64; 2]; 2];

    #[inline(always)]
    pub fn join(low: [u64; 2], high: [u64; 2]) -> Register {
        [low, high]
    }

    #[cfg(target_arch = "aarch64")]
    #[inline]
    #[target_feature(enable = "neon")]
    pub fn zip<W>(a: Register, b: Register) -> [Register; 2] {
        use bytemuck::cast;
        use std::arch::aarch64::*;
        let half = |a: [u64; 2], b: [u64; 2]| -> Register {
            match size_of::<W>() {
                1 => cast([vzip1q_u8(cast(a), cast(b)), vzip2q_u8(cast(a), cast(b))]),
                2 => cast([vzip1q_u16(cast(a), cast(b)), vzip2q_u16(cast(a), cast(b))]),
                4 => cast([vzip1q_u32(cast(a), cast(b)), vzip2q_u32(cast(a), cast(b))]),
                _ => cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]),
            }
        };
        let (low, high) = (half(a[0], b[0]), half(a[1], b[1]));
        [[low[0], high[0]], [low[1], high[1]]]
    }

    #[cfg(not(target_arch = "aarch64"))]
    pub fn zip<W>(_: Register, _: Register) -> [Register; 2] {
        unreachable!("other architectures have only the baseline level")
    }
}

/// Whether the level has the shuffles, and the rectangle fills a register's worth of them.
#[inline(always)]
pub(super) fn accepts<W>(rows: usize, columns: usize) -> bool {
    rows * size_of::<W>() >= 16 && columns * size_of::<W>() >= 32 && !matches!(narrow_arch(), Arch::Scalar)
}

/// Copies contiguous columns into contiguous rows. Each side is a start, and the stride between its columns or rows.
///
/// # Safety
/// Both sides must be valid memory for the whole rectangle, and apart. It must be one that this file [`accepts`].
pub(super) unsafe fn copy<W>(to: (*mut W, usize), from: (*mut W, usize), rows: usize, columns: usize) {
    // Squares of whole cache lines touch each line once, whatever the strides.
    let has_squares = rows.min(columns) * size_of::<W>() >= 64;
    // SAFETY: the caller vouches for the level and the rectangle, which is no smaller than a group.
    unsafe {
        vectorised!(on narrow_arch(), match (size_of::<W>(), has_squares) {
            (1, true) => in_groups::<W, 16, 4, 2>(to, from, rows, columns),
            (2, true) => in_groups::<W, 8, 4, 2>(to, from, rows, columns),
            (4, true) => in_groups::<W, 4, 4, 2>(to, from, rows, columns),
            (_, true) => in_groups::<W, 2, 4, 2>(to, from, rows, columns),
            (1, false) => in_groups::<W, 16, 1, 1>(to, from, rows, columns),
            (2, false) => in_groups::<W, 8, 1, 1>(to, from, rows, columns),
            (4, false) => in_groups::<W, 4, 1, 1>(to, from, rows, columns),
            (_, false) => in_groups::<W, 2, 1, 1>(to, from, rows, columns),
        })
    }
}

/// `HALF` elements fill half a register, and a piece is `HALF` rows of `2 * HALF` columns. Reads `DOWN` by `ACROSS` pieces
/// before it writes any.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "indexed loops of constant length are unrolled into registers")]
unsafe fn in_groups<W, const HALF: usize, const DOWN: usize, const ACROSS: usize>(
    (to, pitch): (*mut W, usize),
    (from, stride): (*mut W, usize),
    rows: usize,
    columns: usize,
) {
    for left in block_starts(columns, ACROSS * 2 * HALF) {
        for top in block_starts(rows, DOWN * HALF) {
            // SAFETY: the caller vouches for the level, and the group is inside the rectangle.
            unsafe {
                let mut pieces = [[[join([0; 2], [0; 2]); HALF]; DOWN]; ACROSS];
                for across in 0..ACROSS {
                    for down in 0..DOWN {
                        let corner = from.add((left + across * 2 * HALF) * stride + top + down * HALF);
                        let half = |column: usize| corner.add(column * stride).cast::<[u64; 2]>().read_unaligned();
                        let mut lines = pieces[across][down];
                        for nth in 0..HALF {
                            lines[nth] = join(half(nth), half(HALF + nth));
                        }
                        // Each round moves the highest bit of an element's position to the lowest.
                        for _ in 0..HALF.ilog2() {
                            let before = lines;
                            for nth in 0..HALF / 2 {
                                [lines[2 * nth], lines[2 * nth + 1]] = zip::<W>(before[nth], before[HALF / 2 + nth]);
                            }
                        }
                        pieces[across][down] = lines;
                    }
                }
                for down in 0..DOWN {
                    for row in 0..HALF {
                        let slots = to.add((top + down * HALF + row) * pitch + left).cast::<Register>();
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
