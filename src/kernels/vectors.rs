//! Registers of elements, for kernels that must say what stays in registers.

use super::lanes::update;
use super::number::Number;
use super::register::integer_lanes;
use bytemuck::{cast_slice, cast_slice_mut};
use pulp::Simd;

/// Elements in a register of this level.
#[inline(always)]
pub const fn lanes<T: Number, S: Simd>() -> usize {
    size_of::<T::Vector<S>>() / size_of::<T>()
}

/// Elements in the widest register of any level.
#[inline(always)]
pub const fn most_lanes<T: Number>() -> usize {
    if T::INTEGER { integer_lanes::<T>() } else { 64 / size_of::<T>() }
}

/// `len` elements rounded up to an odd number of registers, which spreads a copy's rows over the cache's sets.
#[inline(always)]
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
