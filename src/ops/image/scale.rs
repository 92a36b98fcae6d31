//! Scaling, one axis at a time. Both passes combine whole vectors: down the picture these are its rows, and across it
//! they are the columns of a transposed band of rows.

use super::picture::{Extent, catmull_rom};
use crate::element::Element;
use crate::error::Result;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::parallel;
use crate::tensor::View;
use num_traits::{Float, Zero};

/// The rows that are scaled across together.
const BAND: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Simple,
    /// Aligns the corners when it enlarges, and averages areas when it shrinks.
    Bilinear,
    /// Aligns the corners, and extends the ends linearly.
    Bicubic,
}

trait Pixel: Element {
    type Sum: Element + Float;

    fn widened(self) -> Self::Sum;
    fn narrowed(sum: Self::Sum) -> Self;
}

impl Pixel for u8 {
    type Sum = f32;

    #[inline(always)]
    fn widened(self) -> f32 {
        self.into()
    }

    /// Adding 2^23 leaves a whole number in the low bits, which vectorises where a saturating cast does not.
    #[inline(always)]
    fn narrowed(sum: f32) -> Self {
        ((sum + 0.5).floor().clamp(0.0, 255.0) + 8_388_608.0).to_bits() as Self
    }
}

macro_rules! real_pixel {
    ($($t:ty),*) => {$(
        impl Pixel for $t {
            type Sum = Self;
            #[inline(always)]
            fn widened(self) -> Self { self }
            #[inline(always)]
            fn narrowed(sum: Self) -> Self { sum }
        }
    )*};
}
real_pixel!(f32, f64);

/// For each output pixel of an axis, the weights of a run of input pixels.
struct Axis<S> {
    /// For each output: its first input, and where its weights start and end.
    runs: Array<[usize; 3]>,
    weights: Array<S>,
    input: usize,
    /// Dividing by this last keeps an average of bytes exact where it is half way between two levels.
    total: S,
}

/// The first input and the weights for output `nth`, where `to` pixels are interpolated from `from`.
fn interpolating(nth: usize, from: usize, to: usize, mode: Mode) -> (usize, smallvec::SmallVec<[f64; 4]>) {
    let at = if to == 1 { (from - 1) as f64 } else { (nth * (from - 1)) as f64 / (to - 1) as f64 };
    let (left, t) = (at as usize, at.fract());
    if t == 0.0 {
        return (left, smallvec::smallvec![1.0]);
    }
    if mode == Mode::Bilinear {
        return (left, smallvec::smallvec![1.0 - t, t]);
    }
    let mut weights = catmull_rom(t);
    let (lacks_first, lacks_last) = (left == 0, left + 2 == from);
    for (is_missing, [missing, near, far]) in [(lacks_first, [0, 1, 2]), (lacks_last, [3, 2, 1])] {
        if is_missing {
            weights[near] += 2.0 * weights[missing];
            weights[far] -= weights[missing];
        }
    }
    (left.saturating_sub(1), weights[usize::from(lacks_first)..4 - usize::from(lacks_last)].into())
}

impl<S: Element + Float> Axis<S> {
    fn new(from: usize, to: usize, mode: Mode) -> Result<Self> {
        let averages = mode == Mode::Bilinear && to < from;
        let mut runs = Array::unfilled(to)?;
        let mut weights = Array::unfilled(if averages { from + to } else { 4 * to })?;
        let mut used = 0;
        for (nth, run) in runs.iter_mut().enumerate() {
            let start = used;
            let mut push = |weight: f64| {
                weights[used] = S::from_f64(weight);
                used += 1;
            };
            let first = if averages {
                // In units of which an input pixel has `to`, and an output pixel `from`.
                let (low, high) = (nth * from, (nth + 1) * from);
                for pixel in low / to..high.div_ceil(to) {
                    push((high.min((pixel + 1) * to) - low.max(pixel * to)) as f64 / to as f64);
                }
                low / to
            } else {
                let (first, weights) = interpolating(nth, from, to, mode);
                weights.into_iter().for_each(push);
                first
            };
            *run = [first, start, used];
        }
        let total = S::from_f64(if averages { from as f64 / to as f64 } else { 1.0 });
        Ok(Self { runs, weights, input: from, total })
    }

    #[inline(always)]
    fn run(&self, nth: usize) -> (usize, &[S]) {
        let [first, start, end] = self.runs[nth];
        (first, &self.weights[start..end])
    }

    #[inline(always)]
    fn mean(&self, sum: S) -> S {
        if self.total == S::one() { sum } else { sum / self.total }
    }
}

/// Scales at most [`BAND`] rows. `before` and `after` are scratch, with an item for each column.
#[inline(always)]
fn band_across<T: Pixel>(
    axis: &Axis<T::Sum>,
    rows: &[T],
    out: &mut [T],
    before: &mut [[T; BAND]],
    after: &mut [[T; BAND]],
) {
    let (from, last) = (before.len(), rows.len() / before.len() - 1);
    let lanes: [&[T]; BAND] = std::array::from_fn(|lane| &rows[lane.min(last) * from..][..from]);
    for (x, column) in before.iter_mut().enumerate() {
        for lane in 0..BAND {
            column[lane] = lanes[lane][x];
        }
    }
    for (x, column) in after.iter_mut().enumerate() {
        let (first, weights) = axis.run(x);
        let mut sums = [T::Sum::zero(); BAND];
        for (&weight, input) in weights.iter().zip(&before[first..]) {
            for lane in 0..BAND {
                sums[lane] = sums[lane] + weight * input[lane].widened();
            }
        }
        for lane in 0..BAND {
            column[lane] = T::narrowed(axis.mean(sums[lane]));
        }
    }
    for (lane, row) in out.chunks_exact_mut(after.len()).take(BAND).enumerate() {
        for (pixel, column) in row.iter_mut().zip(&*after) {
            *pixel = column[lane];
        }
    }
}

fn across<T: Pixel>(pixels: &[T], axis: &Axis<T::Sum>) -> Result<Array<T>> {
    let (from, to) = (axis.input, axis.runs.len());
    let rows = pixels.len() / from;
    let mut out = Array::unfilled(rows.saturating_mul(to))?;
    let step = BAND * parallel::items_per_task(rows.div_ceil(BAND), BAND * (from + to));
    parallel::each(out.chunks_mut(step * to).zip(pixels.chunks(step * from)), rows * (from + to), |(out, rows)| {
        let (mut before, mut after) = (Array::unfilled(from)?, Array::unfilled(to)?);
        for (out, rows) in out.chunks_mut(BAND * to).zip(rows.chunks(BAND * from)) {
            vectorised!(on crate::cpu::narrow_arch(), band_across(axis, rows, out, &mut before, &mut after));
        }
        Ok(())
    })?;
    Ok(out)
}

/// The weighted mean of the first of `rows`.
#[inline(always)]
fn row_down<T: Pixel>(axis: &Axis<T::Sum>, weights: &[T::Sum], rows: &[T], sums: &mut [T::Sum], out: &mut [T]) {
    sums.fill(T::Sum::zero());
    for (&weight, row) in weights.iter().zip(rows.chunks_exact(out.len())) {
        for (sum, pixel) in sums.iter_mut().zip(row) {
            *sum = *sum + weight * pixel.widened();
        }
    }
    for (pixel, &sum) in out.iter_mut().zip(&*sums) {
        *pixel = T::narrowed(axis.mean(sum));
    }
}

fn down<T: Pixel>(pixels: &[T], width: usize, axis: &Axis<T::Sum>) -> Result<Array<T>> {
    let (from, to) = (axis.input, axis.runs.len());
    let rows = pixels.len() / width / from * to;
    let mut out = Array::unfilled(rows.saturating_mul(width))?;
    let work = pixels.len() + out.len();
    let step = parallel::items_per_task(rows, work / rows);
    parallel::each(out.chunks_mut(step * width).enumerate(), work, |(task, out)| {
        let mut sums = Array::unfilled(width)?;
        for (row, out) in (task * step..).zip(out.chunks_exact_mut(width)) {
            let (first, weights) = axis.run(row % to);
            let rows = &pixels[(row / to * from + first) * width..];
            vectorised!(on crate::cpu::narrow_arch(), row_down(axis, weights, rows, &mut sums, out));
        }
        Ok(())
    })?;
    Ok(out)
}

fn picked<T: Pixel>(pixels: &[T], from: Extent, to: Extent) -> Result<Array<T>> {
    // In single precision, which decides the same pixels as Torch7.
    let sources = |from: usize, to: usize| {
        Array::from_fn(to, |nth| ((nth as f32 * (from as f32 / to as f32)) as usize).min(from - 1))
    };
    let (rows, columns) = (sources(from.height, to.height)?, sources(from.width, to.width)?);
    let mut out = Array::unfilled((pixels.len() / from.pixels()).saturating_mul(to.pixels()))?;
    let work = out.len();
    parallel::each(out.chunks_mut(to.pixels()).zip(pixels.chunks(from.pixels())), work, |(out, plane)| {
        for (out, &y) in out.chunks_exact_mut(to.width).zip(rows.iter()) {
            let row = &plane[y * from.width..][..from.width];
            out.iter_mut().zip(columns.iter()).for_each(|(pixel, &x)| *pixel = row[x]);
        }
        Ok(())
    })?;
    Ok(out)
}

fn scaled<T: Pixel>(pixels: &[T], from: Extent, to: Extent, mode: Mode) -> Result<Array<T>> {
    if from == to {
        return Array::copy_of(pixels);
    }
    if mode == Mode::Simple {
        return picked(pixels, from, to);
    }
    let (columns, rows) = (Axis::new(from.width, to.width, mode)?, Axis::new(from.height, to.height, mode)?);
    if from.height == to.height {
        across(pixels, &columns)
    } else if from.width == to.width {
        down(pixels, from.width, &rows)
    } else if to.height < from.height && !T::INTEGER {
        // Going across costs more, so it gets the fewer rows. Bytes are rounded between the passes, and keep their order.
        across(&down(pixels, from.width, &rows)?, &columns)
    } else {
        down(&across(pixels, &columns)?, to.width, &rows)
    }
}

pub fn scale(picture: &View, to: Extent, mode: Mode) -> Result<View> {
    let from = Extent::of(picture)?;
    with_type!(picture.dtype(), T => View::of_array(scaled::<T>(&dense(picture)?, from, to, mode)?, &to.like(picture));
        Byte u8, Float f32, Double f64; "cannot be scaled: convert it with .byte(), .float() or .double()")
}

/// `from` times a fraction.
pub fn times(from: Extent, numerator: f64, denominator: f64) -> Result<Extent> {
    Extent::truncated(from.height as f64 * numerator / denominator, from.width as f64 * numerator / denominator)
}

pub fn with_longer_side(from: Extent, side: f64) -> Result<Extent> {
    times(from, side, from.height.max(from.width) as f64)
}

/// The extent that a text asks for: `LONGER`, `WIDTHxHEIGHT`, `^SHORTER`, `*FACTOR` or `*NUMERATOR/DENOMINATOR`.
pub fn described(from: Extent, size: &str) -> Result<Extent> {
    let refused = || error!(Value, "{size:?} is not a size such as \"64\", \"64x48\", \"^48\", \"*2\" or \"*2/3\"");
    let number = |text: &str| text.trim().parse::<f64>().map_err(|_| refused());
    if let Some(side) = size.strip_prefix('^') {
        times(from, number(side)?.trunc(), from.height.min(from.width) as f64)
    } else if let Some(factor) = size.strip_prefix('*') {
        let (numerator, denominator) = factor.split_once('/').unwrap_or((factor, "1"));
        times(from, number(numerator)?, number(denominator)?)
    } else if let Some((width, height)) = size.split_once('x') {
        Extent::truncated(number(height)?, number(width)?)
    } else {
        with_longer_side(from, number(size)?)
    }
}
