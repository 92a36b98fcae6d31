//! Loops for a function whose fast form does not cover every argument.

/// Runs `fast` on every pair, and returns whether `covers` accepted them all.
#[inline]
fn try_map<A: Copy, U>(
    out: &mut [U],
    (a, b): (&[A], &[A]),
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
) -> bool {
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
    // One more register, overlapping the others, costs less than a few elements one by one.
    const WIDEST: usize = 16;
    let (len, mut covered) = (out.len().min(a.len()).min(b.len()), true);
    let whole = if len < WIDEST || len % WIDEST < 2 { len } else { len / WIDEST * WIDEST };
    for part in [0..whole, len.wrapping_sub(WIDEST)..len].into_iter().take(1 + usize::from(whole < len)) {
        let (out, a, b) = (&mut out[part.clone()], &a[part.clone()], &b[part]);
        covered &= vectorised!(run(out, a, b, fast, covers));
    }
    covered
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
    if !try_map(out, (a, b), fast, covers) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b).filter(|&((_, &a), &b)| !covers(a, b)) {
            *out = exact(a, b);
        }
    }
}

/// Runs `fast` a block at a time, until `covers` rejects a pair. Returns where that pair's block starts.
#[inline]
pub fn map_while<A: Copy, U>(
    out: &mut [U],
    (a, b): (&[A], &[A]),
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
) -> Option<usize> {
    const BLOCK: usize = 4096;
    let mut blocks = out.chunks_mut(BLOCK).zip(a.chunks(BLOCK).zip(b.chunks(BLOCK)));
    blocks.position(|(out, pairs)| !try_map(out, pairs, fast, covers)).map(|nth| nth * BLOCK)
}
