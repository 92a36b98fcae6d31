//! Convolutions and transforms of signals.

pub mod conv;
pub mod stft;
