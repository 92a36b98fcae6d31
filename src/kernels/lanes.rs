//! The element-wise loops that every kernel's arithmetic is inlined into.

#[inline]
pub fn map1<A: Copy, U>(out: &mut [U], a: &[A], f: impl Fn(A) -> U + Copy) {
    #[inline(always)]
    fn run<A: Copy, U>(out: &mut [U], a: &[A], f: impl Fn(A) -> U) {
        for (out, &a) in out.iter_mut().zip(a) {
            *out = f(a);
        }
    }
    vectorised!(run(out, a, f));
}

#[inline]
pub fn map2<A: Copy, B: Copy, U>(out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U + Copy) {
    #[inline(always)]
    fn run<A: Copy, B: Copy, U>(out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = f(a, b);
        }
    }
    vectorised!(run(out, a, b, f));
}

#[inline]
pub fn map3<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T + Copy) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T) {
        for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
            *out = f(a, b, c);
        }
    }
    vectorised!(run(out, a, b, c, f));
}

/// `total[i] = f(total[i], a[i])`, for use inside a loop that is already `vectorised!`.
#[inline(always)]
pub fn update<A: Copy, U: Copy>(total: &mut [U], a: &[A], f: impl Fn(U, A) -> U) {
    for (total, &a) in total.iter_mut().zip(a) {
        *total = f(*total, a);
    }
}

/// Runs `fast` on every pair, then `exact` on the rare ones that `covers` rejects.
#[inline]
pub fn map_guarded<A: Copy, U>(
    out: &mut [U],
    (a, b): (&[A], &[A]),
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
    exact: impl Fn(A, A) -> U,
) {
    #[inline(always)]
    fn run<A: Copy, U>(
        out: &mut [U],
        a: &[A],
        b: &[A],
        fast: impl Fn(A, A) -> U,
        covers: impl Fn(A, A) -> bool,
    ) -> bool {
        let mut covered = true;
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = fast(a, b);
            covered &= covers(a, b);
        }
        covered
    }
    if !vectorised!(run(out, a, b, fast, covers)) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b).filter(|&((_, &a), &b)| !covers(a, b)) {
            *out = exact(a, b);
        }
    }
}

/// `out[i] = a[i * step]`, for use inside `vectorised!`. Small steps, as in pairs and pixels, compile to shuffles.
#[inline(always)]
pub fn take_strided<T: Copy>(out: &mut [T], a: &[T], step: usize) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], step: usize) {
        let Some((last, others)) = out.split_last_mut() else { return };
        *last = a[others.len() * step];
        others.iter_mut().zip(a.chunks_exact(step)).for_each(|(out, group)| *out = group[0]);
    }
    match step {
        1 => copy_short(out, &a[..out.len()]),
        2 => run(out, a, 2),
        3 => run(out, a, 3),
        4 => run(out, a, 4),
        _ => run(out, a, step),
    }
}

/// Copies a short row as two blocks that overlap, which costs less than a call to `memcpy`.
#[inline(always)]
fn copy_short<T: Copy>(out: &mut [T], a: &[T]) {
    #[inline(always)]
    fn ends<T: Copy, const N: usize>(out: &mut [T], a: &[T]) {
        let last = out.len() - N;
        out[..N].copy_from_slice(&a[..N]);
        out[last..][..N].copy_from_slice(&a[last..][..N]);
    }
    match out.len() {
        4..8 => ends::<T, 4>(out, a),
        8..16 => ends::<T, 8>(out, a),
        16..=32 => ends::<T, 16>(out, a),
        _ => out.copy_from_slice(a),
    }
}
