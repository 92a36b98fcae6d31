//! The element-wise loops that every kernel's arithmetic is inlined into. Those that take no level are for use inside
//! `vectorised!`.

use pulp::Arch;

/// `out[i] = f(a[i])`.
#[inline(always)]
pub fn transform<A: Copy, U>(out: &mut [U], a: &[A], f: impl Fn(A) -> U) {
    for (out, &a) in out.iter_mut().zip(a) {
        *out = f(a);
    }
}

/// [`transform`] as a loop of its own.
#[inline(always)]
pub fn map1<A: Copy, U>(arch: Arch, out: &mut [U], a: &[A], f: impl Fn(A) -> U + Copy) {
    vectorised!(on arch, transform(out, a, f));
}

/// `out[i] = f(a[i], b[i])`.
#[inline(always)]
pub fn combine<A: Copy, B: Copy, U>(out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = f(a, b);
    }
}

/// [`combine`] as a loop of its own.
#[inline(always)]
pub fn map2<A: Copy, B: Copy, U>(arch: Arch, out: &mut [U], a: &[A], b: &[B], f: impl Fn(A, B) -> U + Copy) {
    vectorised!(on arch, combine(out, a, b, f));
}

#[inline(always)]
pub fn combine3<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T) {
    for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
        *out = f(a, b, c);
    }
}

/// `total[i] = f(total[i], a[i])`.
#[inline(always)]
pub fn update<A: Copy, U: Copy>(total: &mut [U], a: &[A], f: impl Fn(U, A) -> U) {
    for (total, &a) in total.iter_mut().zip(a) {
        *total = f(*total, a);
    }
}

pub const SHORT_BLOCK: usize = 8;

/// [`update`] for a run that may be short, which the compiler's own unrolled loop would leave to scalars. `a` must be
/// as long as `total`, or longer.
#[inline(always)]
pub fn update_short<T: Copy>(total: &mut [T], a: &[T], f: impl Fn(T, T) -> T + Copy) {
    #[inline(always)]
    fn blocks<T: Copy, const N: usize>(total: &mut [[T; N]], a: &[[T; N]], f: impl Fn(T, T) -> T + Copy) {
        for (total, &a) in total.iter_mut().zip(a) {
            let mut new = *total;
            update(&mut new, &a, f);
            *total = new;
            // Without this, the optimiser puts the blocks in the lanes.
            std::hint::black_box(());
        }
    }
    let (a, (whole, rest)) = (a[..total.len()].as_chunks(), total.as_chunks_mut::<SHORT_BLOCK>());
    blocks(whole, a.0, f);
    let (a, (half, rest)) = (a.1.as_chunks(), rest.as_chunks_mut::<{ SHORT_BLOCK / 2 }>());
    blocks(half, a.0, f);
    update(rest, a.1, f);
}

#[inline(always)]
pub fn update2<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = f(*out, a, b);
    }
}
