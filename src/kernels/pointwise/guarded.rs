//! Loops for a function whose fast form does not cover every argument.

type Pairs<'a, A> = (&'a [A], &'a [A]);

/// Runs `fast` on every result and its pair, and returns whether `covers` accepted them all.
#[inline(always)]
fn try_update<A: Copy, U: Copy>(
    out: &mut [U],
    a: &[A],
    b: &[A],
    fast: impl Fn(U, A, A) -> U,
    covers: impl Fn(A, A) -> bool,
) -> bool {
    // A count as wide as the elements costs one instruction, where a flag is narrowed first. One that wraps only errs
    // towards `false`.
    let (mut narrow, mut wide) = (0u32, 0);
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = fast(*out, a, b);
        let is_covered = covers(a, b);
        (narrow, wide) = (narrow.wrapping_add(is_covered.into()), wide + usize::from(is_covered));
    }
    out.len().min(a.len()).min(b.len()) == if size_of::<A>() <= size_of::<u32>() { narrow as usize } else { wide }
}

/// Gives `run` the whole registers and then one more, overlapping the others, which costs less than a few elements one
/// by one. Returns whether it accepted both.
#[inline]
pub fn in_whole_registers<A, U>(
    out: &mut [U],
    (a, b): Pairs<'_, A>,
    run: impl Fn(&mut [U], &[A], &[A]) -> bool,
) -> bool {
    const WIDEST: usize = 16;
    let (len, mut accepted) = (out.len().min(a.len()).min(b.len()), true);
    let whole = if len < WIDEST || len % WIDEST < 2 { len } else { len / WIDEST * WIDEST };
    for part in [0..whole, len.wrapping_sub(WIDEST)..len].into_iter().take(1 + usize::from(whole < len)) {
        accepted &= run(&mut out[part.clone()], &a[part.clone()], &b[part]);
    }
    accepted
}

#[inline]
fn try_map<A: Copy, U: Copy>(
    out: &mut [U],
    pairs: Pairs<'_, A>,
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
) -> bool {
    in_whole_registers(out, pairs, |out, a, b| {
        vectorised!(try_update(
            out,
            a,
            b,
            #[inline(always)]
            |_, a, b| fast(a, b),
            covers
        ))
    })
}

fn redo<A: Copy, U>(out: &mut [U], (a, b): Pairs<'_, A>, covers: impl Fn(A, A) -> bool, exact: impl Fn(A, A) -> U) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b).filter(|&((_, &a), &b)| !covers(a, b)) {
        *out = exact(a, b);
    }
}

/// Runs `fast` on every pair, then `exact` on the rare ones that `covers` rejects.
#[inline]
pub fn map_guarded<A: Copy, U: Copy>(
    out: &mut [U],
    pairs: Pairs<'_, A>,
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
    exact: impl Fn(A, A) -> U,
) {
    if !try_map(out, pairs, fast, covers) {
        redo(out, pairs, covers, exact);
    }
}

/// [`map_guarded`] for a `fast` form that also takes the result so far.
#[inline]
pub fn update_guarded<A: Copy, U: Copy>(
    out: &mut [U],
    pairs: Pairs<'_, A>,
    fast: impl Fn(U, A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
    exact: impl Fn(A, A) -> U,
) {
    if !vectorised!(try_update(out, pairs.0, pairs.1, fast, covers)) {
        redo(out, pairs, covers, exact);
    }
}

/// Runs `fast` a block at a time, until `covers` rejects a pair. Returns where that pair's block starts.
#[inline]
pub fn map_while<A: Copy, U: Copy>(
    out: &mut [U],
    (a, b): Pairs<'_, A>,
    fast: impl Fn(A, A) -> U + Copy,
    covers: impl Fn(A, A) -> bool + Copy,
) -> Option<usize> {
    const BLOCK: usize = 4096;
    let mut blocks = out.chunks_mut(BLOCK).zip(a.chunks(BLOCK).zip(b.chunks(BLOCK)));
    blocks.position(|(out, pairs)| !try_map(out, pairs, fast, covers)).map(|nth| nth * BLOCK)
}
