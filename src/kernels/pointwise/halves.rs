//! Conversion between Half and Float. `half` makes a call for each register, so on x86-64 it takes only what is left over.
#![allow(unsafe_code)]

use crate::element::f16;
use half::slice::HalfFloatSliceExt;

#[cfg(target_arch = "x86_64")]
mod registers {
    use super::f16;
    use bytemuck::cast;
    use std::arch::x86_64::{_MM_FROUND_TO_NEAREST_INT, _mm256_cvtph_ps, _mm256_cvtps_ph};

    /// Returns the elements that are left.
    #[inline(always)]
    fn each<'a, T: Copy, U>(out: &'a mut [U], from: &'a [T], f: impl Fn([T; 8]) -> [U; 8]) -> (&'a mut [U], &'a [T]) {
        let ((out, out_rest), (from, rest)) = (out.as_chunks_mut(), from.as_chunks());
        for (out, &from) in out.iter_mut().zip(from) {
            *out = f(from);
        }
        (out_rest, rest)
    }

    #[target_feature(enable = "f16c")]
    pub fn widen<'a>(out: &'a mut [f32], from: &'a [f16]) -> (&'a mut [f32], &'a [f16]) {
        each(out, from, |halves| cast(_mm256_cvtph_ps(cast(halves))))
    }

    #[target_feature(enable = "f16c")]
    pub fn narrow<'a>(out: &'a mut [f16], from: &'a [f32]) -> (&'a mut [f16], &'a [f32]) {
        each(out, from, |floats| cast(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(cast(floats))))
    }
}

pub fn widen(out: &mut [f32], from: &[f16]) {
    #[cfg(target_arch = "x86_64")]
    let (out, from) = match is_x86_feature_detected!("f16c") {
        // SAFETY: the CPU has the instructions.
        true => unsafe { registers::widen(out, from) },
        false => (out, from),
    };
    from.convert_to_f32_slice(out);
}

pub fn narrow(out: &mut [f16], from: &[f32]) {
    #[cfg(target_arch = "x86_64")]
    let (out, from) = match is_x86_feature_detected!("f16c") {
        // SAFETY: the CPU has the instructions.
        true => unsafe { registers::narrow(out, from) },
        false => (out, from),
    };
    out.convert_from_f32_slice(from);
}
