//! The loop over time of recurrent layers. The caller multiplies all steps' inputs at once, before it, and takes the
//! gradients of the weights at once, after it. Sequences are `steps x batch x units`.

mod backward;
mod bands;
mod forward;
mod layer;

pub use backward::backward;
pub use forward::forward;
pub use layer::{Cell, Layer};
