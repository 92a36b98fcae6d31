//! One register of elements, for kernels that must say what stays in registers.

use super::Number;
use super::lanes::update;
use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pulp::Simd;

pub trait Vectors: Sized {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn multiply_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, sum: Self::Vector<S>) -> Self::Vector<S>;
    /// The bitwise and.
    fn masked<S: Simd>(simd: S, a: Self::Vector<S>, mask: Self::Vector<S>) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
}

macro_rules! real_vectors {
    ($($t:ty, $vector:ident, $splat:ident, $multiply_add:ident, $and:ident, $total:ident);*) => {$(
        impl Vectors for $t {
            type Vector<S: Simd> = S::$vector;
            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector { simd.$splat(self) }
            #[inline(always)]
            fn multiply_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, sum: S::$vector) -> S::$vector { simd.$multiply_add(a, b, sum) }
            #[inline(always)]
            fn masked<S: Simd>(simd: S, a: S::$vector, mask: S::$vector) -> S::$vector { simd.$and(a, mask) }
            #[inline(always)]
            fn total<S: Simd>(simd: S, a: S::$vector) -> Self { simd.$total(a) }
        }
    )*};
}
real_vectors!(
    f32, f32s, splat_f32s, mul_add_e_f32s, and_f32s, reduce_sum_f32s;
    f64, f64s, splat_f64s, mul_add_e_f64s, and_f64s, reduce_sum_f64s
);

macro_rules! integer_vectors {
    ($($t:ty),*) => {$(
        impl Vectors for $t {
            type Vector<S: Simd> = [Self; most_lanes::<$t>()];
            #[inline(always)]
            fn splat<S: Simd>(self, _: S) -> Self::Vector<S> { [self; most_lanes::<$t>()] }
            #[inline(always)]
            fn multiply_add<S: Simd>(_: S, a: Self::Vector<S>, b: Self::Vector<S>, mut sum: Self::Vector<S>) -> Self::Vector<S> {
                for lane in 0..sum.len() {
                    sum[lane] = sum[lane].plus(a[lane].times(b[lane]));
                }
                sum
            }
            #[inline(always)]
            fn masked<S: Simd>(_: S, a: Self::Vector<S>, mask: Self::Vector<S>) -> Self::Vector<S> { std::array::from_fn(|lane| a[lane] & mask[lane]) }
            #[inline(always)]
            fn total<S: Simd>(_: S, a: Self::Vector<S>) -> Self { a.into_iter().fold(0, Self::plus) }
        }
    )*};
}
integer_vectors!(u8, i8, i16, i32, i64);

/// Elements in a register of this level.
pub const fn lanes<T: Number, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

/// Elements in the widest register of any level.
pub const fn most_lanes<T: Number>() -> usize {
    match size_of::<T>() {
        width if !T::INTEGER => 64 / width,
        ..=2 => 16,
        _ => 8,
    }
}

/// Room for `len` elements in an odd number of registers, which spreads a copy's rows over the cache's sets.
pub fn odd_lines<T: Number>(len: usize) -> usize {
    (len.div_ceil(most_lanes::<T>()) | 1) * most_lanes::<T>()
}

/// Zeros in the first `cleared` lanes, and all ones in the others.
#[inline(always)]
pub fn mask<T: Number, S: Simd>(cleared: usize) -> T::Vector<S> {
    static BYTES: [[u8; 64]; 2] = [[0; 64], [u8::MAX; 64]];
    bytemuck::pod_read_unaligned(&BYTES.as_flattened()[64 - cleared * size_of::<T>()..][..size_of::<T::Vector<S>>()])
}

/// The total of each register. Adding them up side by side takes fewer shuffles than one by one.
#[inline(always)]
pub fn totals<T: Number, S: Simd>(simd: S, [a, b, c, d]: [T::Vector<S>; 4]) -> [T; 4] {
    /// Adds lanes that are `apart`. The first of each two gets the sum from `a`, and the second that from `b`.
    #[inline(always)]
    fn merged<T: Number, S: Simd>(simd: S, a: T::Vector<S>, b: T::Vector<S>, apart: usize) -> T::Vector<S> {
        let (from, mut to) = ([a, b], [a, b]);
        let (old, new, lanes) = (cast_slice::<_, T>(&from), cast_slice_mut(&mut to), lanes::<T, S>());
        for lane in 0..lanes {
            let start = if lane & apart == 0 { 0 } else { lanes };
            (new[lane], new[lanes + lane]) = (old[start + (lane & !apart)], old[start + (lane | apart)]);
        }
        T::multiply_add(simd, T::ONE.splat(simd), to[0], to[1])
    }
    if lanes::<T, S>() < 4 {
        return [T::total(simd, a), T::total(simd, b), T::total(simd, c), T::total(simd, d)];
    }
    let all = [merged::<T, S>(simd, merged::<T, S>(simd, a, b, 1), merged::<T, S>(simd, c, d, 1), 2)];
    let (fours, _) = cast_slice::<_, T>(&all).as_chunks();
    let mut totals = fours[0];
    for four in &fours[1..] {
        update(&mut totals, four, T::plus);
    }
    totals
}

/// `count` registers from row `top` down, of each of the `N` aligned columns that make up `group`.
#[inline(always)]
pub fn registers<T: Number, S: Simd, const N: usize>(
    group: &mut [T],
    top: usize,
    count: usize,
) -> [&mut [T::Vector<S>]; N] {
    let (len, mut rest) = (group.len() / N, group);
    let mut columns = std::array::from_fn(|_| &mut [][..]);
    for column in &mut columns {
        *column = &mut cast_slice_mut(&mut rest.split_off_mut(..len).expect("a group")[top..])[..count];
    }
    columns
}
