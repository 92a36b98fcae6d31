//! The element-wise loops that every kernel's arithmetic is inlined into. Those that take no level serve only
//! arithmetic that is bound by memory.

use crate::exec::simd::narrow_arch;
use pulp::Arch;

#[inline(always)]
pub fn map1<A: Copy, U>(arch: Arch, out: &mut [U], a: &[A], f: impl Fn(A) -> U + Copy) {
    #[inline(always)]
    fn run<A: Copy, U>(out: &mut [U], a: &[A], f: impl Fn(A) -> U) {
        for (out, &a) in out.iter_mut().zip(a) {
            *out = f(a);
        }
    }
    vectorised!(on arch, run(out, a, f));
}

/// `out[i] = f(a[i], b[i])`, for use inside a loop that is already `vectorised!`.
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

#[inline]
pub fn map3<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T + Copy) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], b: &[T], c: &[T], f: impl Fn(T, T, T) -> T) {
        for (((out, &a), &b), &c) in out.iter_mut().zip(a).zip(b).zip(c) {
            *out = f(a, b, c);
        }
    }
    vectorised!(on narrow_arch(), run(out, a, b, c, f));
}

/// `total[i] = f(total[i], a[i])`, for use inside a loop that is already `vectorised!`.
#[inline(always)]
pub fn update<A: Copy, U: Copy>(total: &mut [U], a: &[A], f: impl Fn(U, A) -> U) {
    for (total, &a) in total.iter_mut().zip(a) {
        *total = f(*total, a);
    }
}

/// [`update`] as a loop of its own.
#[inline]
pub fn update1<T: Copy>(out: &mut [T], a: &[T], f: impl Fn(T, T) -> T + Copy) {
    vectorised!(on narrow_arch(), update(out, a, f));
}

#[inline]
pub fn update2<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T + Copy) {
    #[inline(always)]
    fn run<T: Copy>(out: &mut [T], a: &[T], b: &[T], f: impl Fn(T, T, T) -> T) {
        for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
            *out = f(*out, a, b);
        }
    }
    vectorised!(on narrow_arch(), run(out, a, b, f));
}
