//! Whole quotients and exact remainders, by floating-point division or a reciprocal. No vector instruction divides
//! integers, and the C library finds a float's remainder one bit at a time.

use super::guarded::map_guarded;
use crate::cpu::has_fma;
use crate::element::Element;
use crate::kernels::lanes::combine;
use crate::kernels::number::whole_quotient;
use crate::kernels::{Number, Real};
use num_traits::Float;
use std::ops::BitXor;

#[inline(always)]
fn fit_doubles(x: i64, y: i64) -> bool {
    const LIMIT: i64 = 1 << 50;
    (x.wrapping_add(LIMIT) | y.wrapping_add(LIMIT)) & -(2 * LIMIT) == 0
}

/// AVX2 cannot convert a Long, so each goes through the low bits of a Double.
#[inline(always)]
fn long_quotient(x: i64, y: i64) -> i64 {
    let rounder = f64::rounder(0.0);
    let double = |long| f64::of_bits(rounder.bits().wrapping_add_signed(long)) - rounder;
    whole_quotient(double(x), double(y)).wrapping_sub(rounder.bits()) as i64
}

/// `finish` of each Long dividend, its divisor and their truncated quotient.
#[inline]
pub fn map_long_quotients<T: Number>(out: &mut [T], xs: &[T], ys: &[T], finish: impl Fn(T, T, T) -> T + Copy) {
    map_guarded(
        out,
        (xs, ys),
        #[inline(always)]
        |x, y| finish(x, y, long_quotient(x.cast(), y.cast()).cast()),
        |x, y| fit_doubles(x.cast(), y.cast()),
        |x, y| finish(x, y, x.over(y)),
    );
}

/// Where the rounded quotient is at most one too large.
#[inline(always)]
fn has_small_quotient<T: Real>(x: T, y: T) -> bool {
    let is_huge = Float::abs(x) / Float::abs(y) >= T::ONE / <T as Float>::epsilon();
    !is_huge & (Float::abs(y) != T::HIGHEST)
}

#[inline(always)]
fn fused_fmod<T: Real>(x: T, y: T) -> T {
    let (dividend, divisor) = (Float::abs(x), Float::abs(y));
    let rest = (dividend / divisor).floor().mul_add(-divisor, dividend);
    (if rest < T::ZERO { rest + divisor } else { rest }).copysign(x)
}

/// `finish` of each dividend, its divisor and the remainder that has the dividend's sign.
#[inline]
pub fn map_remainders<T: Real>(out: &mut [T], xs: &[T], ys: &[T], finish: impl Fn(T, T, T) -> T + Copy) {
    let exact = |x: T, y| finish(x, y, x % y);
    if has_fma() {
        map_guarded(
            out,
            (xs, ys),
            #[inline(always)]
            |x, y| finish(x, y, fused_fmod(x, y)),
            has_small_quotient,
            exact,
        );
    } else {
        combine(out, xs, ys, exact);
    }
}

/// What the `quotient` of two integers leaves.
#[inline(always)]
pub fn rest_of<T: Number>(x: T, y: T, quotient: T) -> T {
    x.minus(quotient.times(y))
}

/// Whether the truncated quotient that leaves `rest` is one above the floor.
#[inline(always)]
fn was_rounded_up<T: Number>(y: T, rest: T) -> bool {
    (rest != T::ZERO) & ((rest < T::ZERO) != (y < T::ZERO))
}

/// Python's `divmod` of integers, from their truncated `quotient`.
#[inline(always)]
pub fn integer_divmod<T: Number>(x: T, y: T, quotient: T) -> (T, T) {
    let rest = rest_of(x, y, quotient);
    if was_rounded_up(y, rest) { (quotient.minus(T::ONE), rest.plus(y)) } else { (quotient, rest) }
}

/// Python's `divmod` of floats, from the `rest` that has the dividend's sign.
#[inline(always)]
pub fn real_divmod<T: Real>(x: T, y: T, rest: T) -> (T, T) {
    let (borrow, rest_up) = if was_rounded_up(y, rest) { (T::ONE, rest + y) } else { (T::ZERO, rest.copysign(y)) };
    let nearly_whole = (x - rest) / y - borrow;
    let quotient =
        if nearly_whole - nearly_whole.floor() > 0.5.cast() { nearly_whole.ceil() } else { nearly_whole.floor() };
    let quotient = if quotient == T::ZERO { quotient.copysign(x / y) } else { quotient };
    (if y == T::ZERO { x / y } else { quotient }, rest_up)
}

/// Torch7's `remainder` of floats, which rounds differently from Python's.
#[inline(always)]
pub fn real_remainder<T: Real>(x: T, y: T) -> T {
    (x.cast::<f64>() - y.cast::<f64>() * (x / y).floor().cast::<f64>()).cast()
}

/// Divides integers of up to 32 bits by a number above 1, as the high half of a product, after Granlund and Montgomery.
#[derive(Clone, Copy)]
pub struct Reciprocal {
    factor: u32,
    shift: u32,
}

impl Reciprocal {
    /// The factor is 2^(bits + shift) / divisor, rounded up. Its excess changes no quotient up to that of 2^(bits - 1).
    pub fn of<T: Number>(divisor: T) -> Option<Self> {
        let (bits, divisor) = (if size_of::<T>() < 4 { 16 } else { 32 }, u64::try_from(divisor.to_i64()).ok()?);
        let shift = divisor.checked_sub(1)?.checked_ilog2()?;
        Some(Self { factor: (1u64 << (bits + shift)).div_ceil(divisor) as u32, shift })
    }

    /// The least value of a signed type stands for its magnitude.
    #[inline(always)]
    fn of_magnitude<T: Number>(self, x: T) -> T {
        let high_half = |x: u16| ((u32::from(x) * u32::from(self.factor as u16)) >> 16) as u16 >> (self.shift & 15);
        match size_of::<T>() {
            1 => (high_half(x.cast::<u8>().into()) as u8).cast(),
            2 => (high_half(x.cast::<i16>() as u16) as i16).cast(),
            _ => ((((u64::from(x.cast::<i32>() as u32) * u64::from(self.factor)) >> 32) as u32 >> self.shift) as i32)
                .cast(),
        }
    }

    #[inline(always)]
    pub fn truncated<T: Number>(self, x: T) -> T {
        let quotient = self.of_magnitude(x.magnitude());
        if x < T::ZERO { quotient.negated() } else { quotient }
    }

    #[inline(always)]
    pub fn floored<T: Number + BitXor<Output = T>>(self, x: T) -> T {
        let sign = if x < T::ZERO { T::ONE.negated() } else { T::ZERO };
        self.of_magnitude(x ^ sign) ^ sign
    }
}
