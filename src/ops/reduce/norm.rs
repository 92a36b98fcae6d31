//! Norms and distances, which accumulate in double.

use super::driver::{along, whole, zipped};
use crate::element::Element;
use crate::error::Result;
use crate::kernels::reduce::fold::fold2;
use crate::kernels::reduce::powers::Powers;
use crate::kernels::reduce::reducer::{Fold, Reducer};
use crate::kernels::{Number, Real};
use crate::ops::copy::reshaped;
use crate::ops::pointwise::arithmetic::{Binary, binary};
use crate::ops::pointwise::elementwise::each1;
use crate::ops::term::same_count;
use crate::ops::{Dest, Term};
use crate::tensor::{Dims, Layout, View};
use bytemuck::cast_slice;

/// Runs `$body` with the `$term` and the `$merge` of a `$p`-norm that takes no power, or else runs `$other`.
macro_rules! with_fold {
    ($p:expr, |$term:ident, $merge:ident| $body:expr, $other:expr) => {
        match $p {
            0.0 => {
                let ($term, $merge) = (|x: f64| f64::from(x != 0.0), f64::plus);
                $body
            }
            1.0 => {
                let ($term, $merge) = (f64::abs, f64::plus);
                $body
            }
            f64::INFINITY => {
                let ($term, $merge) = (f64::abs, f64::larger);
                $body
            }
            _ => $other,
        }
    };
}

fn norm_fold<T: Real>(
    term: impl Fn(f64) -> f64 + Sync,
    merge: impl Fn(f64, f64) -> f64 + Sync,
) -> impl Reducer<T, Partial = f64> {
    Fold { start: 0.0, term: move |x: T| term(x.cast()), merge }
}

pub fn norm(x: &View, p: f64) -> Result<f64> {
    let norm = with_real!(x.dtype(), T => with_fold!(p, |term, merge| whole(x, &norm_fold::<T>(term, merge))?, match p {
        2.0 => whole(x, &norm_fold::<T>(|x| x * x, f64::plus))?.map(f64::sqrt),
        _ => whole::<T, _>(x, &Powers(p))?.map(|total| total.powf(1.0 / p)),
    }));
    Ok(norm.unwrap_or(0.0))
}

pub fn norm_along(dest: Dest, x: &View, p: f64, dim: usize) -> Result<View> {
    with_real!(x.dtype(), T => with_fold!(p, |term, merge| along::<T, _, T>(dest, x, dim, &norm_fold(term, merge), f64::cast::<T>), match p {
        2.0 => along::<T, _, T>(dest, x, dim, &norm_fold(|x| x * x, f64::plus), |total| total.sqrt().cast()),
        _ => along::<T, _, T>(dest, x, dim, &Powers(p), move |total| total.powf(1.0 / p).cast()),
    }))
}

fn fold_differences<T: Real>(
    x: &View,
    y: &View,
    term: impl Fn(f64) -> f64 + Sync,
    merge: impl Fn(f64, f64) -> f64 + Copy + Sync,
) -> Result<Option<f64>> {
    let step = |total, x: T, y: T| merge(total, term((x - y).cast()));
    let run = |slices: &[&[u8]]| vectorised!(fold2(cast_slice(slices[0]), cast_slice(slices[1]), 0.0, step, merge));
    zipped(&[x.into(), y.into()], 1, &run, &merge)
}

pub fn dist(x: &View, y: &View, p: f64) -> Result<f64> {
    same_count(x, y)?;
    let distance = with_real!(x.dtype(), T => with_fold!(p, |term, merge| fold_differences::<T>(x, y, term, merge)?, match p {
        2.0 => fold_differences::<T>(x, y, |x| x * x, f64::plus)?.map(f64::sqrt),
        _ => {
            let run = |slices: &[&[u8]]| vectorised!(Powers(p).sum(cast_slice(slices[0]), cast_slice(slices[1]), T::minus));
            zipped(&[x.into(), y.into()], 1, &run, &f64::plus)?.map(|total| total.powf(1.0 / p))
        }
    }));
    Ok(distance.unwrap_or(0.0))
}

/// Scales down each slice along `dim` whose `p`-norm exceeds `limit`.
pub fn renorm(dest: Dest, x: &View, p: f64, dim: usize, limit: f64) -> Result<View> {
    ensure!(x.ndim() > 1, Value, "it needs at least 2 dimensions, not size {}", x.shape());
    ensure!(p > 0.0, Value, "p must be positive, not {p}");
    let (outer, len, inner) = x.around(dim);
    let (slices, across) = match x.ndim() {
        2 => (x.clone(), 1 - dim),
        _ if outer == 1 && x.is_contiguous() => (x.with(Layout::contiguous(&[len, inner], x.offset())?), 1),
        _ => (reshaped(Dest(None), &x.with(x.transpose(0, dim)), &[len, outer * inner])?, 1),
    };
    let norms = norm_along(Dest(None), &slices, p, across)?;
    let scale = move |norm: f64| if norm > limit { limit / (norm + 1e-7) } else { 1.0 };
    with_real!(x.dtype(), T => each1(&norms, &norms, 4, move |norm: T| scale(norm.cast()).cast())?);
    let sizes: Dims = (0..x.ndim()).map(|nth| if nth == dim { len } else { 1 }).collect();
    let scales = norms.with(Layout::contiguous(&sizes, 0)?);
    binary(dest, Binary::Multiply, &Term::Tensor(x.clone()), &Term::Tensor(scales.with(scales.broadcast(x.sizes())?)))
}
