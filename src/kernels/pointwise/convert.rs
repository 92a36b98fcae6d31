//! Conversion between element types.
#![allow(unsafe_code)]

use super::guarded::map_guarded;
use super::halves;
use crate::cpu::{arch_for, narrow_arch};
use crate::element::{DType, Element};
use crate::kernels::lanes::map1;
use bytemuck::{cast_slice, cast_slice_mut};

/// Compared in the value's own precision, where a register holds twice as many Floats.
#[inline(always)]
fn fits_int<T: Element>(value: T) -> bool {
    if T::DTYPE == DType::Float {
        value.cast::<f32>().abs() < i32::MAX as f32
    } else {
        value.to_f64().abs() < i32::MAX as f64
    }
}

/// Rust's own cast saturates, which keeps it from being vectorised.
#[inline(always)]
fn truncated<T: Element>(value: T) -> i32 {
    let value = if fits_int(value) { value } else { T::default() };
    // SAFETY: the value is finite and within the range of `i32`.
    unsafe {
        if T::DTYPE == DType::Float {
            value.cast::<f32>().to_int_unchecked()
        } else {
            value.to_f64().to_int_unchecked()
        }
    }
}

/// Converts what `make` writes as another type, `N` elements at a time. It is told where each block starts.
#[inline(always)]
pub fn convert_blocks<T: Element, U: Element, const N: usize>(out: &mut [U], mut make: impl FnMut(usize, &mut [T])) {
    let mut block = [T::default(); N];
    for (nth, out) in out.chunks_mut(N).enumerate() {
        make(nth * N, &mut block[..out.len()]);
        convert(out, &block[..out.len()]);
    }
}

pub fn convert<T: Element, U: Element>(out: &mut [U], from: &[T]) {
    if const { matches!((T::DTYPE, U::DTYPE), (DType::Half, DType::Float)) } {
        halves::widen(cast_slice_mut(out), cast_slice(from));
    } else if const { matches!((T::DTYPE, U::DTYPE), (DType::Float, DType::Half)) } {
        halves::narrow(cast_slice_mut(out), cast_slice(from));
    } else if const { matches!(T::DTYPE, DType::Half) || matches!(U::DTYPE, DType::Half) } {
        // Through Float, as in Torch7, so a Double is rounded twice on its way to Half.
        convert_blocks::<f32, U, 256>(out, |at, floats| convert(floats, &from[at..][..floats.len()]));
    } else if const { U::INTEGER && !T::INTEGER } {
        let fast = |value: T, _| truncated(value).cast();
        map_guarded(out, (from, from), fast, |value, _| fits_int(value), |value, _| value.cast());
    } else {
        // Below AVX-512, no instruction narrows a register or converts a Long.
        let is_hard = size_of::<U>() < size_of::<T>() || T::DTYPE == DType::Long;
        let level = if is_hard { arch_for(out.len()) } else { narrow_arch() };
        map1(level, out, from, |value| value.cast());
    }
}
