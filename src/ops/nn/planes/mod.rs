//! The kernels that pool, pad or resize each plane by itself.

mod maxima;
pub mod padding;
pub mod pool;
pub mod resample;
mod stencil;
