//! The first largest element of each window of a plane, or its first NaN.

use crate::cpu::narrow_arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::reduce::reducer::Extreme;
use crate::memory::Array;
use crate::strided::block_starts;
use std::hint::select_unpredictable;
use std::ops::Range;

/// The positions that a window covers along one dimension, a step apart. It is not empty.
pub(super) type Span = (Range<usize>, usize);

/// Windows that are compared side by side, or half as many.
const LANES: usize = 8;

#[inline(always)]
fn each_position((span, step): &Span, mut visit: impl FnMut(usize)) {
    let mut at = span.start;
    while at < span.end {
        visit(at);
        at += step;
    }
}

/// The largest so far in each of `N` lanes, and the place of the element that found it.
struct Best<T, const N: usize> {
    values: [T; N],
    places: [u32; N],
}

impl<T: Real, const N: usize> Best<T, N> {
    #[inline(always)]
    fn new(first_place: u32) -> Self {
        Self { values: [T::LOWEST; N], places: [first_place; N] }
    }

    /// Each lane meets one of the elements from the start of `xs`, `STRIDE` apart.
    #[inline(always)]
    fn meet<const STRIDE: usize>(&mut self, xs: &[T], place: u32) {
        let xs = &xs[..(N - 1) * STRIDE + 1];
        for lane in 0..N {
            let beats = Extreme::<true>::beats(xs[lane * STRIDE], self.values[lane]);
            self.values[lane] = select_unpredictable(beats, xs[lane * STRIDE], self.values[lane]);
            self.places[lane] = select_unpredictable(beats, place, self.places[lane]);
        }
    }
}

/// The windows along each of a plane's three dimensions.
pub(super) struct Windows<'a> {
    spans: &'a [Vec<Span>; 3],
    sizes: [usize; 3],
    /// The windows of a row that are alike and a stride of 1 or 2 apart, and that stride, if they are most of it.
    alike: Option<(Range<usize>, usize)>,
}

impl<'a> Windows<'a> {
    /// A plane of these `sizes` must have no more rows than a `u32` counts.
    pub fn new(spans: &'a [Vec<Span>; 3], sizes: [usize; 3]) -> Self {
        let (columns, middle) = (&spans[2], spans[2].len() / 2);
        let alike = [1, 2].into_iter().find_map(|stride| {
            let follows = |&nth: &usize| {
                let (earlier, later) = (&columns[nth - 1].0, &columns[nth].0);
                *later == (earlier.start + stride..earlier.end + stride)
            };
            let before = (1..=middle).rev().take_while(follows).count();
            let alike = middle - before..middle + 1 + (middle + 1..columns.len()).take_while(follows).count();
            (alike.len() >= (LANES / 2).max(middle)).then_some((alike, stride))
        });
        Self { spans, sizes, alike: alike.filter(|_| u32::try_from(sizes.iter().product::<usize>()).is_ok()) }
    }

    /// Indices are flat within a plane.
    pub fn find<T: Real>(&self, planes: &[T], values: &mut [T], indices: &mut [i64]) -> Result<()> {
        let ([slices, rows, columns], [depth, height, width]) = (self.spans, self.sizes);
        let most_elements =
            |spans: &[Span]| spans.iter().map(|(span, step)| span.len().div_ceil(*step)).max().unwrap_or(0);
        let mut covered = Array::<u32>::unfilled(most_elements(slices) * most_elements(rows))?;
        let (mut best, mut best_rows) = (Array::<T>::unfilled(width)?, Array::<u32>::unfilled(width)?);
        let (covered, best, best_rows) = (&mut *covered, &mut *best, &mut *best_rows);
        let mut out = values.chunks_mut(columns.len()).zip(indices.chunks_mut(columns.len()));
        let cost = covered.len().saturating_mul(most_elements(columns) * columns.len());
        let planes = planes.chunks(depth * height * width);
        let count = planes.len() * slices.len() * rows.len();
        let windows = slices.iter().flat_map(|slices| rows.iter().map(move |rows| (slices, rows)));
        let mut windows = planes.flat_map(|plane| windows.clone().map(move |spans| (plane, spans)));
        crate::parallel::in_order(count, cost, |stretch| {
            vectorised!(on narrow_arch(), for ((plane, (slices, rows)), (values, indices)) in windows.by_ref().zip(&mut out).take(stretch.len()) {
                let mut count = 0;
                each_position(slices, #[inline(always)] |slice| {
                    each_position(rows, |row| (covered[count], count) = ((slice * height + row) as u32, count + 1));
                });
                let mut row = Row { plane, width, rows: &covered[..count], columns, values, indices };
                match self.alike.clone() {
                    Some((alike, 1)) => row.by_offsets::<1>(alike),
                    Some((alike, _)) => row.by_offsets::<2>(alike),
                    None if width >= LANES => row.down_then_across::<LANES>(best, best_rows),
                    None => row.down_then_across::<1>(best, best_rows),
                }
            });
            Ok(())
        })
    }
}

/// One row of the output, whose windows all cover these `rows` of the plane.
struct Row<'a, T> {
    plane: &'a [T],
    width: usize,
    rows: &'a [u32],
    columns: &'a [Span],
    values: &'a mut [T],
    indices: &'a mut [i64],
}

impl<T: Real> Row<'_, T> {
    #[inline(always)]
    fn by_offsets<const STRIDE: usize>(&mut self, alike: Range<usize>) {
        for edge in (0..alike.start).chain(alike.end..self.columns.len()) {
            self.side_by_side::<1, 1>(edge);
        }
        if alike.len() >= LANES {
            for first in block_starts(alike.len(), LANES) {
                self.side_by_side::<LANES, STRIDE>(alike.start + first);
            }
        } else {
            for first in block_starts(alike.len(), LANES / 2) {
                self.side_by_side::<{ LANES / 2 }, STRIDE>(alike.start + first);
            }
        }
    }

    /// Takes `N` windows from the `first` on through each of their elements.
    #[inline(always)]
    fn side_by_side<const N: usize, const STRIDE: usize>(&mut self, first: usize) {
        let (span, step) = self.columns[first].clone();
        let mut best = Best::<T, N>::new((self.rows[0] as usize * self.width + span.start) as u32);
        for start in self.rows.iter().map(|&row| row as usize * self.width) {
            each_position(
                &(start + span.start..start + span.end, step),
                #[inline(always)]
                |at| best.meet::<STRIDE>(&self.plane[at..], at as u32),
            );
        }
        self.values[first..][..N].copy_from_slice(&best.values);
        let indices: [i64; N] = std::array::from_fn(|lane| i64::from(best.places[lane]) + (lane * STRIDE) as i64);
        self.indices[first..][..N].copy_from_slice(&indices);
    }

    /// First down the windows' rows, `N` columns at once; then across, where ties go to the earlier row.
    #[inline(always)]
    fn down_then_across<const N: usize>(&mut self, best: &mut [T], best_rows: &mut [u32]) {
        for left in block_starts(self.width, N) {
            let mut down = Best::<T, N>::new(self.rows[0]);
            for &row in self.rows {
                down.meet::<1>(&self.plane[row as usize * self.width + left..], row);
            }
            best[left..][..N].copy_from_slice(&down.values);
            best_rows[left..][..N].copy_from_slice(&down.places);
        }
        let beats = |new: usize, old: usize| Extreme::<true>::beats(best[new], best[old]);
        for (((span, step), value), index) in self.columns.iter().zip(&mut *self.values).zip(&mut *self.indices) {
            let mut at = span.start;
            each_position(&(span.start + step..span.end, *step), |column| {
                let is_earlier_tie = !beats(at, column) & (best_rows[column] < best_rows[at]);
                at = select_unpredictable(beats(column, at) | is_earlier_tie, column, at);
            });
            (*value, *index) = (best[at], (best_rows[at] as usize * self.width + at) as i64);
        }
    }
}
