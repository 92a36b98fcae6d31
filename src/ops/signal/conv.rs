//! Torch7's `conv2`, `xcorr2`, `conv3` and `xcorr3`, as cases of the layers' convolution.

use crate::error::Result;
use crate::ops::copy::{converted, modify, plain};
use crate::ops::nn::{Window, conv};
use crate::tensor::{Layout, View};

/// `spatial` is 2 or 3. `flip` makes it a convolution; `full` keeps every overlap.
pub fn convolve(x: &View, kernel: &View, spatial: usize, flip: bool, full: bool) -> Result<View> {
    let refused = || format!("an input of size {} does not go with a kernel of size {}", x.shape(), kernel.shape());
    ensure!(x.ndim() >= spatial && kernel.ndim() >= spatial, Value, "{}", refused());
    let ((planes, image), (bank, extents)) =
        (x.sizes().split_at(x.ndim() - spatial), kernel.sizes().split_at(kernel.ndim() - spatial));
    let (inputs, outputs, groups) = match (planes, bank) {
        ([], []) => (1, 1, 1),
        (&[inputs], &[kernels]) if inputs == kernels => (inputs, inputs, inputs),
        (&[inputs], &[outputs, kernels]) if inputs == kernels => (inputs, outputs, 1),
        _ => fail!(Value, "{}", refused()),
    };
    let weight = if flip { converted(kernel, kernel.dtype())? } else { plain(kernel)?.into_owned() };
    if flip {
        with_number!(weight.dtype(), T => modify(&weight, &[], |weights: &mut [T]| {
            weights.chunks_mut(extents.iter().product()).for_each(<[T]>::reverse);
            Ok(())
        })?);
    }
    let pad: Vec<_> = extents.iter().map(|&size| if full { size - 1 } else { 0 }).collect();
    let ones = &[1; 3][..spatial];
    let weight = weight.with(Layout::contiguous(&[&[outputs, inputs / groups], extents].concat(), weight.offset())?);
    let batch = x.with(x.broadcast(&[&[1, inputs], image].concat())?);
    let out = conv::by_definition(&batch, &weight, &Window::new(extents, ones, &pad, ones)?, groups)?;
    Ok(out.with(Layout::contiguous(&out.sizes()[2 - planes.len()..], 0)?))
}
