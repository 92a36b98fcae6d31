//! Square roots. With AVX-512, the unit that takes those of Doubles leaves the multipliers idle for so long that they can
//! take as many again by Newton's method, with the same bits.

use super::Real;
use super::lanes::map1;
use crate::element::DType;
use crate::exec::simd::{at_512_bits, narrow_arch};
use bytemuck::{cast_slice, cast_slice_mut};

/// Elements that are taken again if one of them is in doubt.
const BLOCK: usize = 128;

/// The root, and whether it is sure to be the correctly rounded one.
#[inline(always)]
fn by_newton(x: f64) -> (f64, bool) {
    // Halving the exponent gives 1/√x to 4 bits, the binomial series to 21, and a step of Goldschmidt's to 41.
    let guess = f64::from_bits(0x5fe6_eb50_c7b5_37a9_u64.wrapping_sub(x.to_bits() >> 1));
    let miss = (x * guess).mul_add(-guess, 1.0);
    let series = (miss * miss).mul_add(miss.mul_add(35.0 / 128.0, 5.0 / 16.0), miss.mul_add(3.0 / 8.0, 0.5));
    let inverse = (guess * miss).mul_add(series, guess);
    let (root, half) = (x * inverse, 0.5 * inverse);
    let step = root.mul_add(-half, 0.5);
    let (root, half) = (root.mul_add(step, root), half.mul_add(step, half));
    // Unless it underflows, `rest` is good to 40 bits, so the true root lies between these two before they are rounded.
    let rest = root.mul_add(-root, x) * half;
    let (nearer, further) = (rest.mul_add(1.0 - 1e-10, root), rest.mul_add(1.0 + 1e-10, root));
    (nearer, (nearer == further) & ((x > 1e-270) | (x == 0.0)))
}

#[inline(always)]
fn by_both(out: &mut [[f64; BLOCK]], xs: &[[f64; BLOCK]]) {
    let ((out, later_out), (xs, later_xs)) = (out.split_at_mut(xs.len() / 2), xs.split_at(xs.len() / 2));
    for ((out, xs), (later_out, later_xs)) in out.iter_mut().zip(xs).zip(later_out.iter_mut().zip(later_xs)) {
        let mut is_sure = true;
        for nth in 0..BLOCK {
            let (root, is_rounded) = by_newton(xs[nth]);
            (out[nth], later_out[nth]) = (root, later_xs[nth].sqrt());
            is_sure &= is_rounded;
        }
        if !is_sure {
            for nth in 0..BLOCK {
                out[nth] = xs[nth].sqrt();
            }
        }
    }
}

pub fn sqrt<T: Real>(out: &mut [T], xs: &[T]) {
    let mut done = 0;
    if T::DTYPE == DType::Double && xs.len() >= 2 * BLOCK {
        let (out, blocks) = (cast_slice_mut(out).as_chunks_mut().0, cast_slice(xs).as_chunks().0);
        let shared = at_512_bits(
            #[inline(always)]
            move || by_both(out, blocks),
        );
        done = shared.map_or(0, |()| blocks.len() / 2 * 2 * BLOCK);
    }
    map1(narrow_arch(), &mut out[done..], &xs[done..], num_traits::Float::sqrt);
}
