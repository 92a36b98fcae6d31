//! C as a host of the engine: what TH's functions, which are written in C in `c/`, need from Rust.
//!
//! That is one [call](call) into the overload table, a [mirror](mirror) of each object that C sees, and storages over
//! [C's memory](storage). Nothing here raises: an error is returned, and C raises it once Rust's frames are gone.
//! `c/engine.h` declares the same functions.
#![allow(unsafe_code)]

mod mirror;
mod storage;
mod tensor;

mod objects;

mod call;

pub use mirror::Object;
pub use objects::mirror_of;
pub use storage::borrowed;

use crate::element::f16;

/// `THHalf` is a struct of one 16-bit field, which is passed as that field would be.
#[unsafe(export_name = "TH_float2half")]
extern "C" fn float_to_half(number: f32) -> u16 {
    f16::from_f32(number).to_bits()
}

#[unsafe(export_name = "TH_half2float")]
extern "C" fn half_to_float(bits: u16) -> f32 {
    f16::from_bits(bits).to_f32()
}
