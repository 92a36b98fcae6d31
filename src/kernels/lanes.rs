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

#[inline(always)]
pub fn update2<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = f(*out, a, b);
    }
}
