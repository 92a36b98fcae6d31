//! `exp`, `log` and their kin, branch-free so that they vectorise, and written once for both precisions.
//!
//! Each reduces its argument to a small interval and evaluates a polynomial fit there. Arguments outside a function's
//! fast domain, and every argument on a CPU without fused multiply-add, go to the C library in double precision.
//! The fits are our own, so that one body serves both. Zeros and NaN, which real data is full of, stay in the fast loop.
//! The error is at most 2 ULP for `exp` and `log`, and 4 ULP for the others.

use super::guarded::{in_whole_registers, map_guarded, map_while, update_guarded};
use crate::cpu::has_fma;
use crate::element::{DType, Element};
use crate::kernels::Real;
use crate::kernels::lanes::{combine, update};
use num_traits::{Float, One, WrappingAdd, WrappingSub, Zero};

/// Coefficients from the highest power down, for Float and for Double.
type Fit = (&'static [f64], &'static [f64]);

/// (exp(r) - 1 - r) / r² for |r| ≤ ln(2) / 2.
#[rustfmt::skip]
const EXP: Fit = (
    &[0.001392625, 0.008363233, 0.041666552, 0.16666576, 0.5],
    &[2.510038549551032e-08, 2.7620088445409746e-07, 2.7557268459997064e-06, 2.4801521295954376e-05, 0.00019841269863053618,
      0.0013888888917213717, 0.008333333333330062, 0.04166666666662413, 0.16666666666666669, 0.5000000000000001],
);
/// (2 atanh(s) - 2s - 2s³/3) / s⁵ in s², for |s| ≤ 3 - 2√2.
#[rustfmt::skip]
const ATANH: Fit = (
    &[0.23049964, 0.28562197, 0.40000015],
    &[0.11725771221853913, 0.11705988156496179, 0.13334813971292214, 0.15384594791762346, 0.1818181833699257,
      0.2222222222164882, 0.2857142857142938, 0.4],
);
/// For Float, (log(1 + f) - f) / f² with 1 + f between √½ and √2. For Double that would take longer than the division
/// that it saves, so its fit is (2 atanh(s) - 2s) / s³ in s², for |s| ≤ 3 - 2√2.
#[rustfmt::skip]
const LOG: Fit = (
    &[-0.07621761, 0.12904425, -0.1324299, 0.14181827, -0.16609083, 0.20001973, -0.25001583, 0.33333325, -0.49999988],
    &[0.1479595022294881, 0.15314050495786896, 0.18183564328532595, 0.22222198573132546, 0.28571428742388205,
      0.39999999999414676, 0.6666666666666734],
);
/// (sin(r) - r) / r³ in r², for |r| ≤ π/4.
#[rustfmt::skip]
const SIN: Fit = (
    &[-0.00019577722, 0.0083327005, -0.16666664],
    &[1.5912461499839467e-10, -2.505105158684691e-08, 2.7557315709635293e-06, -0.00019841269835985584,
      0.008333333333330428, -0.16666666666666663],
);
/// (cos(r) - 1) / r² in r², for |r| ≤ π/4.
#[rustfmt::skip]
const COS: Fit = (
    &[2.453775e-05, -0.0013888255, 0.041666664, -0.5],
    &[-1.1379086634729478e-11, 2.0876096058995368e-09, -2.755731702592346e-07, 2.4801587298282115e-05,
      -0.001388888888888707, 0.041666666666666664, -0.5],
);
/// (atan(t) - t) / t³ in t², for |t| ≤ 1/2.
#[rustfmt::skip]
const ATAN: Fit = (
    &[0.04225686, -0.08235506, 0.110068806, -0.142798, 0.19999875, -0.33333334],
    &[-0.009215792047089858, 0.025006503566489507, -0.03806653672057366, 0.04628024868570153, -0.05240099507994713,
      0.05879578429582425, -0.06666435677235948, 0.07692294712540285, -0.09090908620322523, 0.11111111100917376,
      -0.14285714285599188, 0.19999999999999488, -0.3333333333333333],
);
/// (asin(r) - r) / r³ in r², for |r| ≤ 1/2.
#[rustfmt::skip]
const ASIN: Fit = (
    &[0.038085025, 0.026554542, 0.04500138, 0.07498855, 0.16666673],
    &[0.028169218060881414, -0.010749050339697808, 0.01603551434914882, 0.0078029494773533175, 0.011875494382636922,
      0.013929652902326633, 0.017355259955786323, 0.02237204763174451, 0.03038194736709848, 0.044642857103423646,
      0.07500000000020764, 0.1666666666666665],
);

// What is left of each constant after rounding it to Float or to Double.
const LN_2_REST: (f64, f64) = (-1.9046542e-09, 2.3190468138462996e-17);
const TWO_THIRDS_REST: (f64, f64) = (-1.9868216e-08, 3.700743415417188e-17);
const HALF_PI_REST: [(f64, f64); 2] =
    [(-4.371139e-08, 6.123233995736766e-17), (-1.7151245e-15, -1.4973849048591698e-33)];

#[inline(always)]
fn real<T: Real>(value: f64) -> T {
    <T as Element>::from_f64(value)
}

#[inline(always)]
fn constant<T: Real>((single, double): (f64, f64)) -> T {
    real(T::by_precision(single, double))
}

#[inline(always)]
fn polynomial<T: Real>(x: T, fit: Fit) -> T {
    let coefficients = T::by_precision(fit.0, fit.1);
    let mut sum: T = real(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, real(coefficient));
    }
    sum
}

#[inline(always)]
fn power_of_two<T: Real>(biased: T::Bits) -> T {
    T::of_bits(biased << T::FRACTION_BITS)
}

/// `n`, `n + bias` in the low bits of a word, and `r`, with x = n ln(2) + r but for the rounding of ln(2).
#[inline(always)]
fn split_exp<T: Real>(x: T, bias: f64) -> (T, T::Bits, T) {
    let rounded = x.mul_add(T::LOG2_E(), T::rounder(bias));
    let n = rounded - T::rounder(bias);
    (n, rounded.bits(), n.mul_add(-T::LN_2(), x))
}

#[inline(always)]
fn small_expm1<T: Real>(r: T) -> T {
    (r * r).mul_add(polynomial(r, EXP), r)
}

/// From this magnitude on, `exp` is 0 or infinite.
#[inline(always)]
fn exp_limit<T: Real>() -> T {
    constant((110.0, 750.0))
}

/// Up to this magnitude, `exp` is a normal number.
#[inline(always)]
fn is_moderate<T: Real>(x: T) -> bool {
    Float::abs(x) < constant((87.0, 708.0))
}

/// `n + bias` in the low bits of a word, and `q`, with exp(x + tail) = 2ⁿ (1 + q).
#[inline(always)]
fn exp_parts<T: Real>(x: T, tail: T, bias: f64) -> (T::Bits, T) {
    let (n, biased, r) = split_exp(x, bias);
    (biased, small_expm1(n.mul_add(-constant::<T>(LN_2_REST), r) + tail))
}

/// exp(x + tail).
#[inline(always)]
fn exp_with_tail<T: Real>(x: T, tail: T) -> T {
    let limit = exp_limit::<T>();
    let x = if x > limit { limit } else { x };
    let (biased, q) = exp_parts(if x < -limit { -limit } else { x }, tail, 2.0 * T::BIAS);
    // Scaling in two halves reaches both the subnormals and infinity.
    let half: T = power_of_two(biased >> 1);
    q.mul_add(half, half) * power_of_two::<T>(biased - (biased >> 1))
}

#[inline(always)]
fn fast_exp<T: Real>(x: T) -> T {
    exp_with_tail(x, -T::ZERO)
}

/// The same bits as [`fast_exp`] in two thirds of the steps.
#[inline(always)]
fn moderate_exp<T: Real>(x: T) -> T {
    let (biased, q) = exp_parts(x, -T::ZERO, T::BIAS);
    q.mul_add(power_of_two(biased), power_of_two(biased))
}

/// `e` and `f` with x = 2ᵉ (1 + f) and 1 + f between √½ and √2, for a positive normal `x`.
#[inline(always)]
fn split_log<T: Real>(x: T) -> (T, T) {
    let (root_half, unit) = (T::FRAC_1_SQRT_2().bits(), real::<T>((1u64 << T::FRACTION_BITS) as f64));
    let moved = x.bits().wrapping_add(&(T::ONE.bits() - root_half));
    let exponent = T::of_bits(moved >> T::FRACTION_BITS | unit.bits()) - (unit + real::<T>(T::BIAS));
    let fraction = moved & ((T::Bits::one() << T::FRACTION_BITS) - T::Bits::one());
    (exponent, T::of_bits(fraction + root_half) - T::ONE)
}

#[inline(always)]
fn is_positive_normal<T: Real>(x: T) -> bool {
    let least = <T as Float>::min_positive_value().bits();
    x.bits().wrapping_sub(&least) < T::HIGHEST.bits() - least
}

#[inline(always)]
fn log_plus<T: Real>(x: T, correction: T) -> T {
    let (e, f) = split_log(x);
    if T::DTYPE == DType::Float {
        return e.mul_add(T::LN_2(), (f * f).mul_add(polynomial(f, LOG), correction) + f);
    }
    let s = f / (f + real::<T>(2.0));
    let (z, low) = (s * s, e.mul_add(constant(LN_2_REST), correction));
    e.mul_add(T::LN_2(), f + s.mul_add(z.mul_add(polynomial(z, LOG), -f), low))
}

/// [`log_plus`] for any `x` but a positive subnormal one.
#[inline(always)]
fn any_log_plus<T: Real>(x: T, correction: T) -> T {
    let degenerate = if x == T::ZERO {
        T::LOWEST
    } else if x < T::ZERO {
        <T as Float>::nan()
    } else {
        x
    };
    if is_positive_normal(x) { log_plus(x, correction) } else { degenerate }
}

#[inline(always)]
fn fast_log1p<T: Real, const ANY: bool>(x: T) -> T {
    let sum = x + T::ONE;
    let correction = (x - (sum - T::ONE)) / sum;
    let log = if ANY { any_log_plus(sum, correction) } else { log_plus(sum, correction) };
    if sum == T::ONE { x } else { log }
}

#[inline(always)]
fn exact_product<T: Real>(a: T, b: T) -> (T, T) {
    (a * b, a.mul_add(b, -(a * b)))
}

/// Needs |a| ≥ |b|, or a = 0.
#[inline(always)]
fn exact_sum<T: Real>(a: T, b: T) -> (T, T) {
    (a + b, a - (a + b) + b)
}

/// y ln(x) in two parts, since `y` multiplies the logarithm's error by up to 750.
#[inline(always)]
fn scaled_log<T: Real>(x: T, y: T) -> (T, T) {
    let (e, f) = split_log(x);
    let (divisor, divisor_low) = exact_sum(real(2.0), f);
    let inverse = T::ONE / divisor;
    let s = f * inverse;
    let s_low = (-s).mul_add(divisor_low, (-s).mul_add(divisor, f)) * inverse;
    let (z, z_low) = exact_product(s, s);
    let (cube, cube_low) = exact_product(z, s);
    let (cubic, cubic_low) = exact_product(cube, real(2.0 / 3.0));
    let (whole, whole_low) = exact_product(e, T::LN_2());
    let (sum, first_low) = exact_sum(whole, s + s);
    let (sum, second_low) = exact_sum(sum, cubic);
    let low = cube.mul_add(z.mul_add(polynomial(z, ATANH), constant(TWO_THIRDS_REST)), cubic_low);
    let low = z_low.mul_add(s, cube_low).mul_add(real(2.0 / 3.0), low);
    let low = (s_low + s_low).mul_add(z + T::ONE, e.mul_add(constant(LN_2_REST), low));
    let (log, log_low) = exact_sum(sum, low + (whole_low + first_low + second_low));
    let (product, product_low) = exact_product(y, log);
    (product, if Float::abs(product) < exp_limit() { y.mul_add(log_low, product_low) } else { -T::ZERO })
}

#[inline(always)]
fn is_plain_exponent<T: Real>(y: T) -> bool {
    Float::abs(y) < real::<T>(1e18)
}

/// |x|ʸ for a normal `x`, and otherwise 1. Returns whether that is every power. As one loop, its chain of steps would be
/// too long for a core to overlap with the next.
#[inline(always)]
fn power_magnitudes<T: Real>(out: &mut [T], xs: &[T], ys: &[T]) -> bool {
    const BLOCK: usize = 128;
    let (mut tails, mut is_done) = ([T::ZERO; BLOCK], true);
    for ((out, xs), ys) in out.chunks_mut(BLOCK).zip(xs.chunks(BLOCK)).zip(ys.chunks(BLOCK)) {
        for (((out, tail), &x), &y) in out.iter_mut().zip(&mut tails).zip(xs).zip(ys) {
            let is_normal = is_positive_normal(Float::abs(x));
            (*out, *tail) = scaled_log(Float::abs(x), if is_normal { y } else { T::ZERO });
            is_done &= is_normal & (x > T::ZERO) & is_plain_exponent(y);
        }
        update(
            out,
            &tails,
            #[inline(always)]
            |product, tail| exp_with_tail(product, tail),
        );
    }
    is_done
}

/// Whether the power has the magnitude of `x`, as a positive one of zero or NaN has.
#[inline(always)]
fn keeps_magnitude<T: Real>(x: T, y: T) -> bool {
    ((x == T::ZERO) | x.is_unordered()) & (y > T::ZERO)
}

/// Where [`signed_power`] is right.
#[inline(always)]
fn has_plain_power<T: Real>(x: T, y: T) -> bool {
    let is_real = is_positive_normal(Float::abs(x)) & ((x > T::ZERO) | (y.floor() == y));
    (is_real | keeps_magnitude(x, y)) & is_plain_exponent(y)
}

#[inline(always)]
fn signed_power<T: Real>(magnitude: T, x: T, y: T) -> T {
    let (magnitude, half) = (if keeps_magnitude(x, y) { Float::abs(x) } else { magnitude }, y * real::<T>(0.5));
    if (y.floor() == y) & (half.floor() != half) { magnitude.copysign(x) } else { magnitude }
}

pub fn pow<T: Real>(out: &mut [T], xs: &[T], ys: &[T]) {
    let exact = |x: T, y: T| real::<T>(x.cast::<f64>().powf(y.cast()));
    if !has_fma() {
        return combine(out, xs, ys, exact);
    }
    if !in_whole_registers(out, (xs, ys), |out, xs, ys| vectorised!(power_magnitudes(out, xs, ys))) {
        update_guarded(out, (xs, ys), signed_power, has_plain_power, exact);
    }
}

/// Where `exp` is a normal number, or NaN.
#[inline(always)]
fn has_plain_exp<T: Real>(x: T) -> bool {
    is_moderate(x) | x.is_unordered()
}

/// 2ⁿ (1 + q) - 1, which stays accurate near 0.
#[inline(always)]
fn expm1_from<T: Real>(biased: T::Bits, q: T) -> T {
    let scale: T = power_of_two(biased);
    scale.mul_add(q, scale - T::ONE)
}

#[inline(always)]
fn fast_sinh<T: Real>(x: T) -> T {
    let (biased, q) = exp_parts(Float::abs(x), -T::ZERO, T::BIAS);
    let expm1 = expm1_from(biased, q);
    (real::<T>(0.5) * (expm1 + expm1 / (expm1 + T::ONE))).copysign(x)
}

#[inline(always)]
fn fast_cosh<T: Real>(x: T) -> T {
    let exp = moderate_exp(Float::abs(x));
    real::<T>(0.5) * (exp + T::ONE / exp)
}

#[inline(always)]
fn fast_tanh<T: Real>(x: T) -> T {
    let (twice, limit) = (Float::abs(x + x), real::<T>(40.0));
    // The rounding of ln(2) matters only where the result is nearly 1.
    let (_, biased, r) = split_exp(if twice > limit { limit } else { twice }, T::BIAS);
    let expm1 = expm1_from(biased, small_expm1(r));
    (expm1 / (expm1 + real::<T>(2.0))).copysign(x)
}

/// `small` is exp(-|x|).
#[inline(always)]
fn sigmoid_from<T: Real>(x: T, small: T) -> T {
    (if x < T::ZERO { small } else { T::ONE }) / (small + T::ONE)
}

#[inline(always)]
fn is_huge_angle<T: Real>(x: T) -> bool {
    Float::abs(x) >= constant::<T>((1e5, 1e9))
}

#[inline(always)]
fn sin_cos<T: Real>(x: T) -> (T, T) {
    let quadrant = x.mul_add(T::FRAC_2_PI(), T::rounder(0.0));
    let n = T::rounder(0.0) - quadrant;
    let r = n.mul_add(constant(HALF_PI_REST[1]), n.mul_add(constant(HALF_PI_REST[0]), n.mul_add(T::FRAC_PI_2(), x)));
    let z = r * r;
    let (sin, cos) = ((r * z).mul_add(polynomial(z, SIN), r), z.mul_add(polynomial(z, COS), T::ONE));
    let has_bit = |bit: usize| !(quadrant.bits() & T::Bits::one() << bit).is_zero();
    let (sin, cos) = if has_bit(0) { (cos, -sin) } else { (sin, cos) };
    let (sin, cos) = if has_bit(1) { (-sin, -cos) } else { (sin, cos) };
    (if x == T::ZERO { x } else { sin }, cos)
}

#[inline(always)]
fn fast_atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run) = (Float::abs(y), Float::abs(x));
    let (low, high) = if rise > run { (run, rise) } else { (rise, run) };
    let high = if high == T::ZERO { T::ONE } else { high };
    let near_diagonal = low + low > high;
    let t = if near_diagonal { low - high } else { low } / if near_diagonal { low + high } else { high };
    let rest: T = constant(HALF_PI_REST[0]);
    let angle = (t * t * t).mul_add(polynomial(t * t, ATAN), t);
    let angle = if near_diagonal { T::FRAC_PI_4() + rest.mul_add(real(0.5), angle) } else { angle };
    let angle = if rise > run { T::FRAC_PI_2() - (angle - rest) } else { angle };
    (if x.is_sign_negative() { T::PI() - angle } else { angle }).copysign(y)
}

/// Whether |x| is over 1/2, and then half of acos(|x|), or otherwise asin(|x|).
#[inline(always)]
fn small_arc<T: Real>(x: T) -> (bool, T) {
    let (size, half) = (Float::abs(x), real::<T>(0.5));
    let square_of_half_chord = size.mul_add(-half, half);
    let (r, z) =
        if size > half { (Float::sqrt(square_of_half_chord), square_of_half_chord) } else { (size, size * size) };
    (size > half, (r * z).mul_add(polynomial(z, ASIN), r))
}

#[inline(always)]
fn fast_asin<T: Real>(x: T) -> T {
    let (is_halved, arc) = small_arc(x);
    (if is_halved { arc.mul_add(real(-2.0), T::FRAC_PI_2()) + constant::<T>(HALF_PI_REST[0]) } else { arc }).copysign(x)
}

#[inline(always)]
fn fast_acos<T: Real>(x: T) -> T {
    let (is_halved, arc) = small_arc(x);
    let steep = if x < T::ZERO { T::PI() - (arc + arc) } else { arc + arc };
    if is_halved { steep } else { T::FRAC_PI_2() - (arc.copysign(x) - constant::<T>(HALF_PI_REST[0])) }
}

/// Defines a function of slices from its fast form, that form's domain, and its form in the C library. A still faster
/// form with the same bits is used until the first argument outside its narrower domain.
macro_rules! function {
    ($name:ident($($slice:ident),*) on $pair:expr => |$x:ident, $y:tt| $fast:expr, $covers:expr, $exact:expr
        $(, usually: $faster:expr, $is_usual:expr)?) => {
        pub fn $name<T: Real>(out: &mut [T], $($slice: &[T]),*) {
            let (xs, ys) = $pair;
            let exact = |$x: f64, $y: f64| $exact;
            let exact = |x: T, y: T| real::<T>(exact(x.cast(), y.cast()));
            if !has_fma() {
                return combine(out, xs, ys, exact);
            }
            $(
                let done = map_while(out, (xs, ys), #[inline(always)] |$x: T, $y: T| $faster, #[inline(always)] |$x: T, $y: T| $is_usual);
                let Some(done) = done else { return };
                let (out, xs, ys) = (&mut out[done..], &xs[done..], &ys[done..]);
            )?
            #[allow(unused_variables)]
            map_guarded(out, (xs, ys), #[inline(always)] |$x: T, $y: T| $fast, #[inline(always)] |$x: T, $y: T| $covers, exact);
        }
    };
    ($name:ident: |$x:ident| $($forms:tt)*) => {
        function!($name(values) on (values, values) => |$x, _| $($forms)*);
    };
}

// Several need no guard, but the compiler interleaves a loop that has one, which hides the polynomial's latency.
function!(log: |x| any_log_plus(x, -T::ZERO), !((x > T::ZERO) & (x < <T as Float>::min_positive_value())), x.ln(),
    usually: log_plus(x, -T::ZERO), is_positive_normal(x));
function!(log1p: |x| fast_log1p::<T, true>(x), x != T::HIGHEST, x.ln_1p(),
    usually: fast_log1p::<T, false>(x), is_positive_normal(x + T::ONE));
function!(exp: |x| fast_exp(x), x != T::HIGHEST, x.exp(), usually: moderate_exp(x), is_moderate(x));
function!(sinh: |x| fast_sinh(x), has_plain_exp(x), x.sinh());
function!(cosh: |x| fast_cosh(x), has_plain_exp(x), x.cosh());
function!(tanh: |x| fast_tanh(x), x != T::HIGHEST, x.tanh());
function!(sigmoid: |x| sigmoid_from(x, fast_exp(-Float::abs(x))), true, x.min(0.0).exp() / (1.0 + (-x.abs()).exp()),
    usually: sigmoid_from(x, moderate_exp(-Float::abs(x))), is_moderate(x));
function!(sin: |x| sin_cos(x).0, !is_huge_angle(x), x.sin());
function!(cos: |x| sin_cos(x).1, !is_huge_angle(x), x.cos());
function!(tan: |x| { let (sin, cos) = sin_cos(x); sin / cos }, !is_huge_angle(x), x.tan());
function!(asin: |x| fast_asin(x), x != T::HIGHEST, x.asin());
function!(acos: |x| fast_acos(x), x != T::HIGHEST, x.acos());
function!(atan: |x| fast_atan2(x, T::ONE), x != T::HIGHEST, x.atan());
function!(atan2(rises, runs) on (rises, runs) => |y, x| fast_atan2(y, x), Float::abs(y) + Float::abs(x) != T::HIGHEST,
    y.atan2(x));
