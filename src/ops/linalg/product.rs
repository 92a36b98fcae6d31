//! Matrix products in all of Torch7's forms.

use crate::element::{Element, Scalar};
use crate::error::Result;
use crate::kernels::Number;
use crate::kernels::lanes::combine;
use crate::kernels::reduce::fold::sum_by;
use crate::ops::copy::{aligned, copy, dense, modify};
use crate::ops::pointwise::arithmetic::{Binary, binary};
use crate::ops::{Dest, Term};
use crate::tensor::{Dims, View};
use crate::{gemm, parallel};
use faer::MatMut;
use smallvec::smallvec;
use std::borrow::Cow;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    MatrixVector,
    Matrices,
    Outer,
    Batches,
    SummedBatches,
}

/// What the product is added to: `beta * base`.
pub struct Addend<'a> {
    pub beta: Scalar,
    pub base: &'a View,
}

#[inline]
fn result_sizes(form: Form, x: &View, y: &View) -> Result<Dims> {
    Ok(match (form, x.sizes(), y.sizes()) {
        (Form::MatrixVector, &[m, k], &[depth]) if k == depth => smallvec![m],
        (Form::Matrices, &[m, k], &[depth, n]) if k == depth => smallvec![m, n],
        (Form::Outer, &[m], &[n]) => smallvec![m, n],
        (Form::Batches, &[b, m, k], &[count, depth, n]) if (b, k) == (count, depth) => smallvec![b, m, n],
        (Form::SummedBatches, &[b, m, k], &[count, depth, n]) if (b, k) == (count, depth) => smallvec![m, n],
        _ => {
            let wanted = ["MxK and K", "MxK and KxN", "M and N", "BxMxK and BxKxN", "BxMxK and BxKxN"][form as usize];
            fail!(Value, "the factors must have sizes {wanted}, not {} and {}", x.shape(), y.shape())
        }
    })
}

/// `x` as an aligned matrix or batch; a vector gains a dimension at `lift`.
#[inline]
fn factor(x: &View, lift: usize) -> Result<Cow<'_, View>> {
    let x = aligned(x)?;
    Ok(if x.ndim() == 1 { Cow::Owned(x.with(x.unsqueeze(lift)?)) } else { x })
}

fn multiply<T: Number>(out: &mut [T], accumulate: bool, x: &View, y: &View, alpha: T) -> Result<()> {
    let (first, columns) = (gemm::matrix::<T>(x, 0), gemm::matrix::<T>(y, 0).ncols());
    let (batches, size) = (if x.ndim() == 3 { x.sizes()[0] } else { 1 }, first.nrows() * columns);
    let (summed, each_work) = (out.len() == size, gemm::work::<T>(first.nrows(), first.ncols(), columns));
    let one = |out: &mut [T], nth: usize, accumulate: bool, shared: bool| {
        let (out, x, y) =
            (MatMut::from_row_major_slice_mut(out, first.nrows(), columns), gemm::matrix(x, nth), gemm::matrix(y, nth));
        if shared { gemm::parallel(out, accumulate, x, y, alpha) } else { gemm::serial(out, accumulate, x, y, alpha) }
    };
    if summed {
        return (0..batches).try_for_each(|nth| one(out, nth, accumulate || nth > 0, true));
    }
    // Large products that would leave cores idle are each shared out instead.
    let apart = batches - if parallel::is_parallel(each_work / 2) { batches % parallel::cores_in_use() } else { 0 };
    let (out, shared) = out.split_at_mut(apart * size);
    let per_task = parallel::items_per_task(apart, each_work + 256);
    parallel::each(
        out.chunks_mut(per_task * size).enumerate(),
        apart.saturating_mul(each_work + 256),
        |(task, out)| {
            out.chunks_exact_mut(size)
                .zip(task * per_task..)
                .try_for_each(|(out, nth)| one(out, nth, accumulate, false))
        },
    )?;
    shared.chunks_exact_mut(size).zip(apart..).try_for_each(|(out, nth)| one(out, nth, accumulate, true))
}

/// `beta * base + alpha * x * y`. As in BLAS, a `beta` of 0 ignores the values of `base`.
pub fn product(dest: Dest, form: Form, addend: Option<Addend<'_>>, alpha: Scalar, x: &View, y: &View) -> Result<View> {
    let sizes = result_sizes(form, x, y)?;
    if let Some(Addend { base, .. }) = &addend {
        ensure!(
            *base.sizes() == *sizes,
            Value,
            "a product of size {} cannot be added to size {}",
            crate::tensor::Shape(&sizes),
            base.shape()
        );
    }
    let addend = addend.filter(|addend| addend.beta.to::<f64>() != 0.0);
    with_number!(x.dtype(), T => {
        let out = dest.apart(T::DTYPE, &sizes, &[x, y])?;
        let (x, y) = (factor(x, 1)?, factor(y, usize::from(form != Form::Outer))?);
        match &addend {
            Some(Addend { beta, base }) if beta.to::<f64>() == 1.0 => copy(&out, base)?,
            Some(Addend { beta, base }) => {
                binary(Dest(Some(out.clone())), Binary::Multiply, &Term::Tensor((*base).clone()), &Term::Number(*beta))?;
            }
            None => {}
        }
        modify(&out, &[&x, &y], |out: &mut [T]| multiply(out, addend.is_some(), &x, &y, alpha.to()))?;
        Ok(out)
    })
}

/// The product that two tensors' dimensions imply: Python's `@` and Lua's `*`. `None` for two vectors, which have a dot product.
pub fn implied(x: &View, y: &View) -> Result<Option<View>> {
    let run = |form, x: &View, y: &View| product(Dest(None), form, None, Scalar::Int(1), x, y);
    Ok(Some(match (x.ndim(), y.ndim()) {
        (1, 1) => return Ok(None),
        (2, 1) => run(Form::MatrixVector, x, y)?,
        (1, 2) if x.sizes()[0] == y.sizes()[0] => run(Form::MatrixVector, &y.with(y.transpose(0, 1)), x)?,
        (..=2, ..=2) | (0, _) | (_, 0) => run(Form::Matrices, x, y)?,
        _ => return broadcast_batches(x, y).map(Some),
    }))
}

/// NumPy's rule for more than two dimensions: the leading ones broadcast, and count as one batch.
fn broadcast_batches(x: &View, y: &View) -> Result<View> {
    let (left, right) = (factor(x, 0)?, factor(y, 1)?);
    let leading = |x: &View| -> Dims { [1].iter().chain(&x.sizes()[..x.ndim() - 2]).copied().collect() };
    let batch = crate::ops::pointwise::operators::common_sizes(&leading(&left), &leading(&right))?;
    let flattened = |x: &View| {
        let matrix = &x.sizes()[x.ndim() - 2..];
        let all = x.with(x.broadcast(&[&batch, matrix].concat())?);
        match batch.len() {
            2 => Ok(all.with(all.select(0, 0))),
            _ => crate::ops::copy::reshaped(Dest(None), &all, &[batch.iter().product(), matrix[0], matrix[1]]),
        }
    };
    let out = product(Dest(None), Form::Batches, None, Scalar::Int(1), &flattened(&left)?, &flattened(&right)?)?;
    let kept = [(x.ndim() > 1).then_some(out.sizes()[1]), (y.ndim() > 1).then_some(out.sizes()[2])];
    let sizes: Dims = batch[1..].iter().copied().chain(kept.into_iter().flatten()).collect();
    Ok(out.with(crate::tensor::Layout::contiguous(&sizes, 0)?))
}

/// Takes blocks of three rows of `inner` elements, each column of which is a vector.
fn cross_blocks<T: Number>(out: &mut [T], xs: &[T], ys: &[T], inner: usize) {
    let product =
        |x: [T; 3], y: [T; 3]| [(1, 2), (2, 0), (0, 1)].map(|(i, j)| x[i].times(y[j]).minus(x[j].times(y[i])));
    if inner == 1 {
        return combine(out.as_chunks_mut().0, xs.as_chunks().0, ys.as_chunks().0, product);
    }
    for start in (0..out.len()).step_by(3 * inner) {
        for [a, b, c] in (start..start + inner).map(|at| [at, at + inner, at + 2 * inner]) {
            [out[a], out[b], out[c]] = product([xs[a], xs[b], xs[c]], [ys[a], ys[b], ys[c]]);
        }
    }
}

/// Cross products along `dim`, by default the first of size 3.
pub fn cross(dest: Dest, x: &View, y: &View, dim: Option<usize>) -> Result<View> {
    ensure!(x.sizes() == y.sizes(), Value, "sizes {} and {} differ", x.shape(), y.shape());
    let dim = dim.or_else(|| x.sizes().iter().position(|&size| size == 3)).filter(|&dim| x.sizes()[dim] == 3);
    let Some(dim) = dim else { fail!(Value, "it needs a dimension of size 3, but the size is {}", x.shape()) };
    let inner = x.around(dim).2;
    with_number!(x.dtype(), T => {
        let (left, right) = (dense::<T>(x)?, dense::<T>(y)?);
        dest.fill(x.sizes(), &[x, y], |out: &mut [T]| {
            let per_task = 3 * inner * parallel::items_per_task(out.len() / (3 * inner), 12 * inner);
            parallel::each(out.chunks_mut(per_task).enumerate(), 4 * left.len(), |(task, out)| {
                cross_blocks(out, &left[task * per_task..], &right[task * per_task..], inner);
                Ok(())
            })
        })
    })
}

/// `gain` times the squared distance from each row of `x` to each row of `y`.
pub fn distances(dest: Dest, x: &View, y: &View, gain: Scalar) -> Result<View> {
    ensure!(x.ndim() > 0 && y.ndim() > 0, Value, "a tensor is empty");
    let (rows, columns, width) = (x.sizes()[0], y.sizes()[0], x.around(0).2);
    ensure!(width == y.around(0).2, Value, "the rows of sizes {} and {} differ in length", x.shape(), y.shape());
    with_number!(x.dtype(), T => {
        let (left, right) = (dense::<T>(x)?, dense::<T>(y)?);
        dest.fill(&[rows, columns], &[x, y], |out: &mut [T]| {
            parallel::each(out.chunks_mut(columns).zip(left.chunks(width)), rows.saturating_mul(right.len()), |(out, x)| {
                vectorised!(for (out, y) in out.iter_mut().zip(right.chunks_exact(width)) {
                    *out = gain.to::<T>().times(sum_by(x, y, |x, y| x.minus(y).times(x.minus(y))));
                });
                Ok(())
            })
        })
    })
}
