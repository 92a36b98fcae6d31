//! Batches of Float images in either order.

use crate::element::DType;
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::copy;
use crate::ops::nn::conv::channels_last::Order;
use crate::tensor::{Layout, View};

pub fn sizes_of(x: &View) -> Result<[usize; 4]> {
    match *x.sizes() {
        [batch, channels, height, width] if x.dtype() == DType::Float => Ok([batch, channels, height, width]),
        _ => fail!(Value, "it needs a batch of Float images, not size {} of {}", x.shape(), x.dtype()),
    }
}

/// The order that `x` is in, or is nearest to.
pub fn order_of(x: &View) -> Order {
    match (x.sizes(), x.strides()) {
        (&[_, channels, _, _], &[_, 1, _, _]) if channels > 1 => Order::ChannelsLast,
        (&[_, _, 1, 1], _) => Order::ChannelsLast,
        _ => Order::Planar,
    }
}

/// New images, all of which `fill` writes.
pub fn filled(sizes: [usize; 4], order: Order, fill: impl FnOnce(&mut [f32]) -> Result<()>) -> Result<View> {
    let layout = Layout::new(&sizes, &order.strides(sizes), 0)?;
    let mut elements = Array::unfilled(layout.count())?;
    fill(&mut elements)?;
    Ok(View::new(DType::Float, elements.into_parts().0, layout))
}

/// The caller writes every element.
pub fn unfilled(sizes: [usize; 4], order: Order) -> Result<View> {
    filled(sizes, order, |_| Ok(()))
}

/// `x` or a copy of it, whose [span](View::span) is its elements in this order.
pub fn dense_in(x: &View, order: Order) -> Result<View> {
    let sizes = sizes_of(x)?;
    if x.is_aligned()
        && x.dims().zip(order.strides(sizes)).all(|((size, stride), wanted)| size == 1 || stride == wanted)
    {
        return Ok(x.with(Layout::new(&sizes, &order.strides(sizes), x.offset())?));
    }
    let out = unfilled(sizes, order)?;
    copy(&out, x).map(|()| out)
}
