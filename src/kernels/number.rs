//! The arithmetic of one element. Integers wrap, and nothing here can panic.

use super::register::Register;
use crate::element::Element;
use num_traits::{Float, FloatConst, PrimInt, WrappingAdd, WrappingSub};

pub trait Number: Element + Register {
    /// What sums accumulate in.
    type Wide: Number;
    const ZERO: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Integers truncate. Callers refuse a zero divisor first, so it merely has to be harmless.
    fn over(self, other: Self) -> Self;
    fn negated(self) -> Self;
    fn magnitude(self) -> Self;
    fn shifted_left(self, count: Self) -> Self;
    fn shifted_right(self, count: Self) -> Self;
    /// A number that sorts as the element does: NaN last, and the two zeros equal.
    fn sort_key(self) -> u64;

    /// `self * factor + addend`, rounded once if `FUSED`.
    #[inline(always)]
    fn times_plus<const FUSED: bool>(self, factor: Self, addend: Self) -> Self {
        self.times(factor).plus(addend)
    }

    /// NaN if either is.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if (other > self) | other.is_unordered() { other } else { self }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if (other < self) | other.is_unordered() { other } else { self }
    }
}

macro_rules! integer {
    ($($t:ty),*) => {$(
        impl Number for $t {
            type Wide = i64;
            const ZERO: Self = 0;
            const ONE: Self = 1;
            const LOWEST: Self = Self::MIN;
            const HIGHEST: Self = Self::MAX;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)]
            fn over(self, other: Self) -> Self {
                match Self::BITS {
                    ..=16 => whole_quotient(self as f32, other as f32) as Self,
                    32 => whole_quotient(self as f64, other as f64) as Self,
                    _ => if other == 0 { 0 } else { self.wrapping_div(other) },
                }
            }
            #[inline(always)]
            fn negated(self) -> Self { self.wrapping_neg() }
            #[inline(always)]
            fn magnitude(self) -> Self { if self < Self::ZERO { self.wrapping_neg() } else { self } }
            #[inline(always)]
            fn shifted_left(self, count: Self) -> Self { if (count as u64) < Self::BITS.into() { self << count } else { 0 } }
            #[inline(always)]
            fn shifted_right(self, count: Self) -> Self { self.unbounded_shr((count as u64).min(64) as u32) }
            #[inline(always)]
            fn sort_key(self) -> u64 { (self as i64).wrapping_sub(Self::MIN as i64) as u64 }
        }
    )*};
}
integer!(u8, i8, i16, i32, i64);

pub trait Real: Number<Wide = f64> + Float + FloatConst + faer::traits::RealField + realfft::FftNum {
    type Bits: PrimInt + WrappingAdd + WrappingSub;
    const FRACTION_BITS: usize;
    const BIAS: f64;

    fn bits(self) -> Self::Bits;
    fn of_bits(bits: Self::Bits) -> Self;

    /// Adding this rounds to an integer and leaves it, plus `bias`, in the low bits.
    #[inline(always)]
    fn rounder(bias: f64) -> Self {
        (1.5 * (1u64 << Self::FRACTION_BITS) as f64 + bias).cast()
    }

    /// Picks the constant made for this precision.
    #[inline(always)]
    fn by_precision<V>(single: V, double: V) -> V {
        if size_of::<Self>() == 4 { single } else { double }
    }
}

macro_rules! real {
    ($($t:ty, $bits:ty);*) => {$(
        impl Number for $t {
            type Wide = f64;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const LOWEST: Self = Self::NEG_INFINITY;
            const HIGHEST: Self = Self::INFINITY;
            #[inline(always)]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self - other }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self * other }
            #[inline(always)]
            fn times_plus<const FUSED: bool>(self, factor: Self, addend: Self) -> Self {
                if FUSED { self.mul_add(factor, addend) } else { self * factor + addend }
            }
            #[inline(always)]
            fn over(self, other: Self) -> Self { self / other }
            #[inline(always)]
            fn negated(self) -> Self { -self }
            #[inline(always)]
            fn magnitude(self) -> Self { self.abs() }
            #[inline(always)]
            fn shifted_left(self, count: Self) -> Self { self * count.exp2() }
            #[inline(always)]
            fn shifted_right(self, count: Self) -> Self { self / count.exp2() }
            #[inline(always)]
            fn sort_key(self) -> u64 {
                let (bits, sign) = ((self + 0.0).to_bits(), 1 << (<$bits>::BITS - 1));
                let flips = (bits.cast_signed() >> (<$bits>::BITS - 1)).cast_unsigned() | sign;
                (if self.is_nan() { <$bits>::MAX } else { bits ^ flips }) as u64
            }
        }

        impl Real for $t {
            type Bits = $bits;
            const FRACTION_BITS: usize = Self::MANTISSA_DIGITS as usize - 1;
            const BIAS: f64 = (Self::MAX_EXP - 1) as f64;
            #[inline(always)]
            fn bits(self) -> $bits { self.to_bits() }
            #[inline(always)]
            fn of_bits(bits: $bits) -> Self { Self::from_bits(bits) }
        }
    )*};
}
real!(f32, u32; f64, u64);

/// The truncated quotient, in the low bits, of integers at least two bits narrower than `T`'s fraction. The half keeps
/// rounding from taking an exact quotient below its value, and a constant divisor is inverted only once.
#[inline(always)]
pub(super) fn whole_quotient<T: Real>(x: T, y: T) -> T::Bits {
    let half: T = 0.5.cast();
    (((x + half.copysign(x)) * (T::ONE / y)).trunc() + T::rounder(0.0)).bits()
}
