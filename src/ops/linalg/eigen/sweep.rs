//! One of Francis's double steps on a diagonal block of a Hessenberg matrix.
//!
//! The bulge is chased through one small window at a time. The columns of a window get the earlier reflectors from the
//! left just before it, and the rows above it get its own from the right just after, so both are long chains on whole
//! registers. Entries above the block and to its right are left with no meaning.

use super::chain::{Reflector, STRIP, apply};
use crate::error::Result;
use crate::kernels::Real;
use crate::ops::linalg::matrix::Matrix;
use crate::strided::copy_matrix;
use faer::MatRef;
use std::ops::Range;

/// Rows that are transposed, reflected and transposed back while they are in the first-level cache.
const TRANSPOSED: usize = 64;

/// A matrix among zeros, with space for a window at its last column. Its columns are an odd number of strips.
pub(super) fn padded<T: Real>(from: MatRef<'_, T>) -> Result<Matrix<T>> {
    let order = from.nrows();
    let mut matrix = Matrix::zeroed(((order + 1).div_ceil(STRIP) | 1) * STRIP, order + STRIP + 2)?;
    matrix.edit().get_mut(..order, ..order).copy_from(from);
    Ok(matrix)
}

/// `lead` is the first column of the shifts' polynomial in the block. `chain` is replaced by the reflectors.
pub(super) fn sweep<T: Real>(
    matrix: &mut Matrix<T>,
    tile: &mut Matrix<T>,
    block: Range<usize>,
    lead: [T; 3],
    chain: &mut Vec<Reflector<T>>,
) {
    chain.clear();
    let (first, strips) = (block.start, matrix.rows / STRIP);
    for corner in (first / STRIP * STRIP..block.end - 1).step_by(STRIP) {
        if corner + 2 < block.end {
            for (part, top) in chain.chunks(TRANSPOSED).zip((first..).step_by(TRANSPOSED)) {
                let mut columns = matrix.edit().submatrix_mut(top, corner + 2, part.len() + 2, STRIP);
                copy_matrix(tile.edit().subcols_mut(0, part.len() + 2).transpose_mut(), columns.as_ref());
                apply(part, tile.elements.as_chunks_mut().0, 1);
                copy_matrix(columns.as_mut().transpose_mut(), tile.get().subcols(0, part.len() + 2));
            }
        }
        let earlier = chain.len();
        vectorised!(FUSED => chase::<T, FUSED>(matrix, &block, corner, lead, chain));
        let columns = &mut matrix.elements.as_chunks_mut().0[corner * strips..];
        (first / STRIP..corner / STRIP).for_each(|strip| apply(&chain[earlier..], &mut columns[strip..], strips));
    }
}

/// Scratch for [`sweep`] to transpose rows into.
pub(super) fn tile<T: Real>() -> Result<Matrix<T>> {
    Matrix::unfilled(STRIP, TRANSPOSED + 2)
}

/// Takes the steps whose first row is in the strip at `corner`, and changes nothing outside their window.
#[inline(always)]
fn chase<T: Real, const FUSED: bool>(
    matrix: &mut Matrix<T>,
    block: &Range<usize>,
    corner: usize,
    lead: [T; 3],
    chain: &mut Vec<Reflector<T>>,
) {
    let (stride, top, right) = (matrix.rows, corner.max(block.start), block.end.min(corner + STRIP + 2));
    let entries = &mut *matrix.elements;
    for step in top..(corner + STRIP).min(block.end - 1) {
        let reflector = if step == block.start {
            Reflector::of(lead).0
        } else {
            let bulge = entries[(step - 1) * stride + step..].first_chunk_mut().expect("padded");
            let (reflector, head) = Reflector::of(*bulge);
            (bulge[0], bulge[1], bulge[2]) = (head, T::ZERO, T::ZERO);
            reflector
        };
        chain.push(reflector);
        for column in step..right {
            let three = entries[column * stride + step..].first_chunk_mut().expect("padded");
            *three = reflector.reflect::<FUSED>(*three);
        }
        let (a, rest) = entries[step * stride..].split_at_mut(stride);
        let (b, c) = rest.split_at_mut(stride);
        // The lowest rows come first, since the next step waits for them.
        for row in (top..block.end.min(step + 4)).rev() {
            [a[row], b[row], c[row]] = reflector.reflect::<FUSED>([a[row], b[row], c[row]]);
        }
    }
}
