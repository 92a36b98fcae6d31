//! Moving pixels without changing them: cropping, translating and flipping.

use super::picture::{Extent, paste, region};
use crate::element::Element;
use crate::error::Result;
use crate::ops::copy::{converted, modify};
use crate::tensor::View;

/// A view of the part that starts at a row and a column.
pub fn crop(picture: &View, [top, left]: [i64; 2], [height, width]: [i64; 2]) -> Result<View> {
    let whole = Extent::of(picture)?;
    let fits = |start: i64, len: i64, size: usize| start >= 0 && len > 0 && start.saturating_add(len) <= size as i64;
    ensure!(
        fits(top, height, whole.height) && fits(left, width, whole.width),
        Value,
        "a crop {width} wide and {height} high at x = {left}, y = {top} is not inside a picture {} wide and {} high",
        whole.width,
        whole.height
    );
    region(picture, [top as usize, left as usize], Extent { height: height as usize, width: width as usize })
}

/// The same, where `halves` says how much of the spare rows and columns comes before the part: 0, 1 or 2 halves.
pub fn crop_aligned(picture: &View, halves: [i64; 2], sizes: [i64; 2]) -> Result<View> {
    let whole = Extent::of(picture)?;
    let start = |axis: usize, size: usize| (size as i64).saturating_sub(sizes[axis]).saturating_mul(halves[axis]) / 2;
    crop(picture, [start(0, whole.height), start(1, whole.width)], sizes)
}

pub fn translate(picture: &View, [down, right]: [i64; 2]) -> Result<View> {
    let whole = Extent::of(picture)?;
    let moved = View::zeroed(picture.dtype(), picture.sizes())?;
    let left_of = |size: usize, shift: i64| size.saturating_sub(shift.unsigned_abs() as usize);
    let kept = Extent { height: left_of(whole.height, down), width: left_of(whole.width, right) };
    if kept.pixels() > 0 {
        let corner = |sign: i64| [down, right].map(|shift| (sign * shift).max(0) as usize);
        paste(&moved, corner(1), &region(picture, corner(-1), kept)?)?;
    }
    Ok(moved)
}

/// Reverses the order of the runs of `inner` elements within each block of `size` runs.
fn reverse<T: Element>(elements: &mut [T], size: usize, inner: usize) -> Result<()> {
    for block in elements.chunks_exact_mut(size * inner) {
        if inner == 1 {
            block.reverse();
        } else {
            let (front, back) = block.split_at_mut(size / 2 * inner);
            front.chunks_exact_mut(inner).zip(back.rchunks_exact_mut(inner)).for_each(|(a, b)| a.swap_with_slice(b));
        }
    }
    Ok(())
}

pub fn flip(x: &View, dim: usize) -> Result<View> {
    let (flipped, (_, size, inner)) = (converted(x, x.dtype())?, x.around(dim));
    with_element!(x.dtype(), T => modify(&flipped, &[], |elements: &mut [T]| reverse(elements, size, inner)))?;
    Ok(flipped)
}
