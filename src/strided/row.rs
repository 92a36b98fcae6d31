//! Copies of runs, adjacent or evenly spaced.

/// Where the blocks of `size` start that cover `0..len`, which is no shorter. The last overlaps its neighbour.
#[inline(always)]
pub fn block_starts(len: usize, size: usize) -> impl Iterator<Item = usize> + Clone {
    (0..len.div_ceil(size)).map(move |nth| (len - size).min(nth * size))
}

/// `out[i] = a[i * step]`, for use inside `vectorised!`. Small steps, as in pairs and pixels, compile to shuffles.
#[inline(always)]
pub fn take_strided<T: Copy>(out: &mut [T], a: &[T], step: usize) {
    #[inline(always)]
    fn shuffled<T: Copy, const STEP: usize>(out: &mut [T], a: &[T]) {
        let Some((last, others)) = out.split_last_mut() else { return };
        *last = a[others.len() * STEP];
        others.iter_mut().zip(a.as_chunks::<STEP>().0).for_each(|(out, group)| *out = group[0]);
    }
    match step {
        1 => copy_short(out, &a[..out.len()]),
        2 => shuffled::<T, 2>(out, a),
        3 => shuffled::<T, 3>(out, a),
        4 => shuffled::<T, 4>(out, a),
        _ => out.iter_mut().enumerate().for_each(|(nth, out)| *out = a[nth * step]),
    }
}

/// Copies a short row as two blocks that overlap, which costs less than a call to `memcpy`.
#[inline(always)]
fn copy_short<T: Copy>(out: &mut [T], a: &[T]) {
    #[inline(always)]
    fn ends<T: Copy, const FIRST: usize, const N: usize>(out: &mut [T], a: &[T]) {
        let last = out.len() - N;
        out[..FIRST].copy_from_slice(&a[..FIRST]);
        out[last..][..N].copy_from_slice(&a[last..][..N]);
    }
    match out.len() {
        4..8 => ends::<T, 4, 4>(out, a),
        8..=16 => ends::<T, 8, 8>(out, a),
        17..=24 => ends::<T, 16, 8>(out, a),
        25..=32 => ends::<T, 24, 8>(out, a),
        _ => out.copy_from_slice(a),
    }
}
