//! Backpropagation through time, from the last step to the first.

use super::bands::{Factor, rows, rows_mut};
use super::layer::{Cell, Layer, split_gates};
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::{combine, combine3, update, update2};
use crate::kernels::pointwise::elementary::tanh;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::nn::check_sizes;
use crate::tensor::View;

/// From the gradients of the outputs and of the `last` state, and what [`super::forward`] `left` (gates, outputs and
/// cells): the gradients of the gates' sums, of the product by the second weight where that is no part of them, and of
/// the first output and cell.
pub fn backward(layer: &Layer, gradient: &View, left: [&View; 3], last: &[View]) -> Result<[View; 4]> {
    let Layer { steps, batch, units, outputs, .. } = *layer;
    check_sizes("the gradient", gradient, &[steps, batch, outputs])?;
    check_sizes("the outputs", left[1], &[steps + 1, batch, outputs])?;
    check_sizes("the cells", left[2], &[steps + 1, batch, units])?;
    layer.check_state(last)?;
    with_real!(gradient.dtype(), T => run::<T>(layer, gradient, left, last))
}

fn run<T: Real>(layer: &Layer, gradient: &View, left: [&View; 3], last: &[View]) -> Result<[View; 4]> {
    let (Layer { steps, batch, units, outputs, .. }, width) = (layer, layer.width());
    let (steps, batch, units, outputs) = (*steps, *batch, *units, *outputs);
    let (gradient, gates, hs, cs) =
        (dense::<T>(gradient)?, dense::<T>(left[0])?, dense::<T>(left[1])?, dense::<T>(left[2])?);
    let carried =
        |state: Option<&View>| state.map_or(Array::zeroed(batch * units), |x| Array::copy_of(&dense::<T>(x)?));
    let (mut d_h, mut d_c) = (carried(last.first())?, carried(last.get(1))?);
    let second_steps = if layer.second.is_some() && layer.cell != Cell::Gru { steps } else { 0 };
    let (mut d_sums, mut d_second) = (Array::unfilled(gates.len())?, Array::unfilled(second_steps * batch * outputs)?);
    let (first, second) = layer.factors(true)?;
    let step = Step { layer, first, second };
    let written = [(&mut *d_sums, width), (&mut d_second, outputs), (&mut d_h, outputs), (&mut d_c, units)];
    layer.by_bands(written, |samples, [d_sums, mut d_second, mut d_h, mut d_c]| {
        let mut scratch = Array::unfilled((samples.len() + 1) * units)?;
        let part =
            |step: usize, width: usize| (step * batch + samples.start) * width..(step * batch + samples.end) * width;
        for (nth, d_sums) in d_sums.into_iter().enumerate().rev() {
            let (d_h, d_c) = (&mut *d_h[0], &mut *d_c[0]);
            vectorised!(update(d_h, &gradient[part(nth, outputs)], T::plus));
            layer.clear_padding(nth, samples.start, d_h, outputs);
            layer.clear_padding(nth, samples.start, d_c, units);
            let [last_h, h] = [nth, nth + 1].map(|nth| &hs[part(nth, outputs)]);
            let [last_c, c] = [nth, nth + 1].map(|nth| &cs[part(nth, units)]);
            let values = Values { gates: &gates[part(nth, width)], last_h, h, last_c, c };
            step.run(values, [d_h, d_c], [d_sums, d_second.pop().unwrap_or_default()], &mut scratch)?;
        }
        Ok(())
    })?;
    Ok([
        View::of_array(d_sums, &[steps, batch, width])?,
        View::of_array(d_second, &[second_steps, batch, outputs])?,
        View::of_array(d_h, &[batch, outputs])?,
        View::of_array(d_c, &[batch, units])?,
    ])
}

/// What the forward pass computed for a band at one step.
#[derive(Clone, Copy)]
struct Values<'a, T> {
    gates: &'a [T],
    last_h: &'a [T],
    h: &'a [T],
    last_c: &'a [T],
    c: &'a [T],
}

/// The factors are the weights' transposes.
struct Step<'a, T> {
    layer: &'a Layer,
    first: Factor<'a, T>,
    second: Option<Factor<'a, T>>,
}

/// The derivative of the sigmoid whose value is `y`.
#[inline(always)]
fn sigmoid_slope<T: Real>(y: T) -> T {
    y * (T::ONE - y)
}

#[inline(always)]
fn tanh_slope<T: Real>(y: T) -> T {
    T::ONE - y * y
}

impl<T: Real> Step<'_, T> {
    /// Moves `d_h` and `d_c` a step back. `scratch` holds one gate of one sample, and of the whole band.
    fn run(
        &self,
        values: Values<'_, T>,
        [d_h, d_c]: [&mut [T]; 2],
        [d_sums, d_second]: [&mut [T]; 2],
        scratch: &mut [T],
    ) -> Result<()> {
        let Layer { cell, units, outputs, .. } = *self.layer;
        let (row, band) = scratch.split_at_mut(units);
        match (cell, &self.second) {
            (Cell::Lstm(order), None) => self.lstm(order, values, d_h, [d_c, d_sums], row),
            (Cell::Lstm(order), Some(projection)) => {
                d_second.copy_from_slice(d_h);
                projection.multiply(rows_mut(band, units), false, rows(d_h, outputs))?;
                self.lstm(order, values, band, [d_c, d_sums], row);
            }
            (_, Some(second)) => self.gru(second, values, d_h, [d_sums, d_second], band)?,
            (Cell::Tanh, None) => vectorised!(combine(d_sums, d_h, values.h, |d_h, h| d_h * tanh_slope(h))),
            (_, None) => vectorised!(combine(d_sums, d_h, values.h, |d_h, h| if h > T::ZERO { d_h } else { T::ZERO })),
        }
        let gated = if cell.is_gru() { 2 * units } else { self.layer.width() };
        self.first.multiply(rows_mut(d_h, outputs), cell.is_gru(), rows(d_sums, self.layer.width()).subcols(0, gated))
    }

    fn lstm(
        &self,
        order: [usize; 4],
        values: Values<'_, T>,
        d_h: &[T],
        [d_c, d_sums]: [&mut [T]; 2],
        tanh_c: &mut [T],
    ) {
        let units = self.layer.units;
        vectorised!(for (nth, (d_row, d_c)) in d_sums.chunks_mut(4 * units).zip(d_c.chunks_mut(units)).enumerate() {
            let [input, forget, output, candidate] =
                order.map(|gate| &values.gates[(4 * nth + gate) * units..][..units]);
            let [d_h, last_c, c] = [d_h, values.last_c, values.c].map(|all| &all[nth * units..][..units]);
            let mut d_gates = split_gates::<T, 4>(d_row);
            let [d_input, d_forget, d_output, d_candidate] = order.map(|gate| std::mem::take(&mut d_gates[gate]));
            tanh(tanh_c, c);
            combine3(d_output, d_h, tanh_c, output, |d_h, tanh_c, output| d_h * tanh_c * sigmoid_slope(output));
            update(tanh_c, output, |tanh_c, output| output * tanh_slope(tanh_c));
            update2(d_c, d_h, tanh_c, |d_c, d_h, slope| d_c + d_h * slope);
            combine3(d_input, d_c, candidate, input, |d_c, candidate, input| d_c * candidate * sigmoid_slope(input));
            combine3(d_forget, d_c, last_c, forget, |d_c, last_c, forget| d_c * last_c * sigmoid_slope(forget));
            combine3(d_candidate, d_c, input, candidate, |d_c, input, candidate| d_c * input * tanh_slope(candidate));
            update(d_c, forget, T::times);
        });
    }

    /// Leaves in `d_h` all of the last output's gradient but what comes through the reset and update gates.
    fn gru(
        &self,
        second: &Factor<'_, T>,
        values: Values<'_, T>,
        d_h: &mut [T],
        [d_sums, d_second]: [&mut [T]; 2],
        d_side: &mut [T],
    ) -> Result<()> {
        let (units, resets_after) = (self.layer.units, self.layer.cell == Cell::GruResetAfter);
        let gate = |nth: usize, gate: usize| &values.gates[(3 * nth + gate) * units..][..units];
        vectorised!(for (nth, (d_row, d_h)) in d_sums.chunks_mut(3 * units).zip(d_h.chunks_mut(units)).enumerate() {
            let ([d_reset, d_keep, d_candidate], at) = (split_gates(d_row), nth * units..(nth + 1) * units);
            let (reset, keep, candidate) = (gate(nth, 0), gate(nth, 1), gate(nth, 2));
            combine3(d_candidate, d_h, keep, candidate, |d_h, keep, new| d_h * (T::ONE - keep) * tanh_slope(new));
            combine3(d_keep, d_h, &values.last_h[at.clone()], candidate, |d_h, last, new| d_h * (last - new));
            update(d_keep, keep, |d_keep, keep| d_keep * sigmoid_slope(keep));
            update(d_h, keep, T::times);
            if resets_after {
                combine(&mut d_second[at.clone()], d_candidate, reset, T::times);
                combine3(d_reset, d_candidate, &values.c[at], reset, |d, side, reset| d * side * sigmoid_slope(reset));
            }
        });
        if resets_after {
            return second.multiply(rows_mut(d_h, units), true, rows(d_second, units));
        }
        second.multiply(rows_mut(d_side, units), false, rows(d_sums, 3 * units).subcols(2 * units, units))?;
        let sides = d_side.chunks(units).zip(values.last_h.chunks(units));
        let samples = d_sums.chunks_mut(3 * units).zip(d_h.chunks_mut(units)).zip(sides).enumerate();
        vectorised!(for (nth, ((d_row, d_h), (d_side, last_h))) in samples {
            combine3(d_row, d_side, last_h, gate(nth, 0), |d_side, last, reset| d_side * last * sigmoid_slope(reset));
            update2(d_h, d_side, gate(nth, 0), |d_h, d_side, reset| d_h + d_side * reset);
        });
        Ok(())
    }
}
