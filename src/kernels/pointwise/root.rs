//! Square roots. With AVX-512, the unit for them leaves the multipliers idle for so long that they can take twice as
//! many by Newton's method, with the same bits.

use crate::cpu::{at_512_bits, narrow_arch};
use crate::element::{DType, Element};
use crate::kernels::Real;
use crate::kernels::lanes::map1;
use num_traits::{Float, WrappingSub};

/// A third of the elements that are taken again if one of them is in doubt.
const THIRD: usize = 64;
const BLOCK: usize = 3 * THIRD;

/// The root, and whether it is sure to be the correctly rounded one.
#[inline(always)]
fn by_newton<T: Real>(x: T) -> (T, bool) {
    let of = |value: f64| value.cast::<T>();
    // Halving the exponent gives 1/√x to 4 bits, the binomial series to 21, and a step of Goldschmidt's to 41.
    let offset = of(T::by_precision(f32::from_bits(0x5f37_5a86).into(), f64::from_bits(0x5fe6_eb50_c7b5_37a9)));
    let guess = T::of_bits(offset.bits().wrapping_sub(&(x.bits() >> 1)));
    let miss = (x * guess).mul_add(-guess, T::ONE);
    let series =
        (miss * miss).mul_add(miss.mul_add(of(35.0 / 128.0), of(5.0 / 16.0)), miss.mul_add(of(0.375), of(0.5)));
    let inverse = (guess * miss).mul_add(series, guess);
    let (mut root, mut half) = (x * inverse, of(0.5) * inverse);
    if T::DTYPE == DType::Double {
        let step = root.mul_add(-half, of(0.5));
        (root, half) = (root.mul_add(step, root), half.mul_add(step, half));
    }
    // Unless it underflows, `rest` is good to 20 bits or 40, so the true root lies between these two before they are rounded.
    let (rest, (doubt, least)) = (root.mul_add(-root, x) * half, T::by_precision((4e-6, 1e-20), (1e-10, 1e-270)));
    let (nearer, further) = (rest.mul_add(of(1.0 - doubt), root), rest.mul_add(of(1.0 + doubt), root));
    (nearer, (nearer == further) & ((x > of(least)) | (x == T::ZERO)))
}

#[inline(always)]
fn by_both<T: Real>(out: &mut [[T; BLOCK]], xs: &[[T; BLOCK]]) {
    for (out, xs) in out.iter_mut().zip(xs) {
        let mut is_sure = true;
        for nth in 0..THIRD {
            let (first, second) = (by_newton(xs[nth]), by_newton(xs[THIRD + nth]));
            (out[nth], out[THIRD + nth], out[2 * THIRD + nth]) = (first.0, second.0, Float::sqrt(xs[2 * THIRD + nth]));
            is_sure &= first.1 & second.1;
        }
        if !is_sure {
            for nth in 0..2 * THIRD {
                out[nth] = Float::sqrt(xs[nth]);
            }
        }
    }
}

pub fn sqrt<T: Real>(out: &mut [T], xs: &[T]) {
    let mut done = 0;
    if xs.len() >= 2 * BLOCK {
        let (out, blocks) = (out.as_chunks_mut().0, xs.as_chunks().0);
        let shared = at_512_bits(
            #[inline(always)]
            move || by_both(out, blocks),
        );
        done = shared.map_or(0, |()| blocks.len() * BLOCK);
    }
    map1(narrow_arch(), &mut out[done..], &xs[done..], Float::sqrt);
}
