//! Conversion between element types.
#![allow(unsafe_code)]

use super::guarded::map_guarded;
use super::lanes::map1;
use crate::element::{DType, Element, f16};
use crate::exec::simd::{arch_for, narrow_arch};
use bytemuck::{cast_slice, cast_slice_mut};
use half::slice::HalfFloatSliceExt;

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

pub fn convert<T: Element, U: Element>(out: &mut [U], from: &[T]) {
    if const { matches!((T::DTYPE, U::DTYPE), (DType::Half, DType::Float)) } {
        cast_slice::<T, f16>(from).convert_to_f32_slice(cast_slice_mut(out));
    } else if const { matches!((T::DTYPE, U::DTYPE), (DType::Float, DType::Half)) } {
        cast_slice_mut::<U, f16>(out).convert_from_f32_slice(cast_slice(from));
    } else if const { matches!(T::DTYPE, DType::Half) || matches!(U::DTYPE, DType::Half) } {
        out.iter_mut().zip(from).for_each(|(out, value)| *out = value.cast());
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
