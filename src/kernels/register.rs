//! The few operations on one register of elements that products are written in.

use bytemuck::Pod;
use pulp::Simd;

pub trait Register: Sized {
    type Vector<S: Simd>: Pod;

    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn multiply_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, sum: Self::Vector<S>) -> Self::Vector<S>;
    /// The bitwise and.
    fn masked<S: Simd>(simd: S, a: Self::Vector<S>, mask: Self::Vector<S>) -> Self::Vector<S>;
    fn total<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
}

macro_rules! real_vectors {
    ($($t:ty, $vector:ident, $splat:ident, $multiply_add:ident, $and:ident, $total:ident);*) => {$(
        impl Register for $t {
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
        impl Register for $t {
            type Vector<S: Simd> = [Self; integer_lanes::<$t>()];
            #[inline(always)]
            fn splat<S: Simd>(self, _: S) -> Self::Vector<S> { [self; integer_lanes::<$t>()] }
            #[inline(always)]
            fn multiply_add<S: Simd>(_: S, a: Self::Vector<S>, b: Self::Vector<S>, mut sum: Self::Vector<S>) -> Self::Vector<S> {
                for lane in 0..sum.len() {
                    sum[lane] = sum[lane].wrapping_add(a[lane].wrapping_mul(b[lane]));
                }
                sum
            }
            #[inline(always)]
            fn masked<S: Simd>(_: S, a: Self::Vector<S>, mask: Self::Vector<S>) -> Self::Vector<S> { std::array::from_fn(|lane| a[lane] & mask[lane]) }
            #[inline(always)]
            fn total<S: Simd>(_: S, a: Self::Vector<S>) -> Self { a.into_iter().fold(0, Self::wrapping_add) }
        }
    )*};
}
integer_vectors!(u8, i8, i16, i32, i64);

/// The compiler finds the instructions for integers, from an array of this length.
#[inline(always)]
pub const fn integer_lanes<T>() -> usize {
    if size_of::<T>() <= 2 { 16 } else { 8 }
}
