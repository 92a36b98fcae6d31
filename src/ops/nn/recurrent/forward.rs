//! From the first step to the last. A sample's gates go through all their functions while they are in the cache.

use super::bands::{Factor, rows, rows_mut};
use super::layer::{Cell, Layer, split_gates};
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::{combine, combine3, transform, update, update2};
use crate::kernels::pointwise::elementary::{sigmoid, tanh};
use crate::memory::{Array, Slice};
use crate::ops::copy::{dense, modify};
use crate::ops::nn::check_sizes;
use crate::tensor::View;

/// Turns `gates` from the inputs' products into the gates' values. Returns the outputs, and what else the gradient needs:
/// an LSTM's cells, or what a GRU's reset gate gave or took. Both have one more step, which holds the first `state`.
pub fn forward(layer: &Layer, gates: &View, biases: &[View], state: &[View]) -> Result<[View; 2]> {
    let widths = &[layer.width(), layer.units][..1 + usize::from(layer.cell == Cell::GruResetAfter)];
    ensure!(biases.len() == widths.len(), Value, "this cell takes {} biases, not {}", widths.len(), biases.len());
    biases.iter().zip(widths).try_for_each(|(bias, &width)| check_sizes("the bias", bias, &[width]))?;
    layer.check_state(state)?;
    let mut read = biases.iter().chain([&layer.first]).chain(&layer.second);
    ensure!(!read.any(|other| other.overlaps(gates)), Value, "the gates share memory with a weight or a bias");
    with_real!(gates.dtype(), T => run::<T>(layer, gates, biases, state))
}

fn run<T: Real>(layer: &Layer, gates: &View, biases: &[View], state: &[View]) -> Result<[View; 2]> {
    let Layer { steps, batch, units, outputs, .. } = *layer;
    let sequence = |width: usize, start: Option<&View>| -> Result<Array<T>> {
        let len = (steps + 1).saturating_mul(batch).saturating_mul(width);
        let Some(start) = start else { return Array::zeroed(len) };
        let mut sequence = Array::unfilled(len)?;
        sequence[..batch * width].copy_from_slice(&dense::<T>(start)?);
        Ok(sequence)
    };
    let (mut hs, mut cs) = (sequence(outputs, state.first())?, sequence(units, state.get(1))?);
    let (first, second) = layer.factors(false)?;
    let step = Step { layer, first, second, biases: biases.iter().map(dense).collect::<Result<_>>()? };
    let read: Vec<_> = biases.iter().chain([&layer.first]).chain(&layer.second).collect();
    modify(gates, &read, |gates: &mut [T]| {
        layer.by_bands(
            [(gates, layer.width()), (&mut hs, outputs), (&mut cs, units)],
            |samples, [gates, mut hs, mut cs]| {
                let mut scratch = Array::unfilled(layer.width() + samples.len() * units)?;
                for (nth, gates) in gates.into_iter().enumerate() {
                    let ([last_h, h], [last_c, c]) = (neighbours(&mut hs, nth), neighbours(&mut cs, nth));
                    step.run(gates, [last_h, last_c], [h, c], &mut scratch)?;
                    layer.clear_padding(nth, samples.start, h, outputs);
                    layer.clear_padding(nth, samples.start, c, units);
                }
                Ok(())
            },
        )
    })?;
    Ok([View::of_array(hs, &[steps + 1, batch, outputs])?, View::of_array(cs, &[steps + 1, batch, units])?])
}

fn neighbours<'a, T>(steps: &'a mut [&mut [T]], nth: usize) -> [&'a mut [T]; 2] {
    steps.get_disjoint_mut([nth, nth + 1]).expect("one more step than the gates").map(|step| &mut **step)
}

struct Step<'a, T> {
    layer: &'a Layer,
    first: Factor<'a, T>,
    second: Option<Factor<'a, T>>,
    biases: Vec<Slice<T>>,
}

impl<T: Real> Step<'_, T> {
    /// `scratch` holds one sample's gates, and one gate of the whole band.
    fn run(
        &self,
        gates: &mut [T],
        [last_h, last_c]: [&[T]; 2],
        [h, c]: [&mut [T]; 2],
        scratch: &mut [T],
    ) -> Result<()> {
        let (Layer { cell, units, outputs, .. }, width) = (self.layer, self.layer.width());
        let (sums, hidden) = scratch.split_at_mut(width);
        let gated = if cell.is_gru() { 2 * units } else { width };
        self.first.multiply(rows_mut(gates, width).subcols_mut(0, gated), true, rows(last_h, *outputs))?;
        match (*cell, &self.second) {
            (Cell::Lstm(order), None) => self.lstm(order, gates, last_c, [h, c], sums),
            (Cell::Lstm(order), Some(projection)) => {
                let hidden = &mut hidden[..c.len()];
                self.lstm(order, gates, last_c, [hidden, c], sums);
                projection.multiply(rows_mut(h, *outputs), false, rows(hidden, *units))?;
            }
            (_, Some(second)) => self.gru(second, gates, last_h, [h, c], sums)?,
            (_, None) => self.plain(gates, h),
        }
        Ok(())
    }

    fn lstm(&self, order: [usize; 4], gates: &mut [T], last_c: &[T], [h, c]: [&mut [T]; 2], sums: &mut [T]) {
        let (units, bias) = (self.layer.units, &*self.biases[0]);
        let candidate = order[3] * units..(order[3] + 1) * units;
        let states = h.chunks_mut(units).zip(c.chunks_mut(units)).zip(last_c.chunks(units));
        vectorised!(for (row, ((h, c), last_c)) in gates.chunks_mut(4 * units).zip(states) {
            combine(sums, row, bias, T::plus);
            sigmoid(&mut row[..candidate.start], &sums[..candidate.start]);
            tanh(&mut row[candidate.clone()], &sums[candidate.clone()]);
            sigmoid(&mut row[candidate.end..], &sums[candidate.end..]);
            let [input, forget, output, candidate] = order.map(|gate| &row[gate * units..][..units]);
            combine(c, forget, last_c, T::times);
            update2(c, input, candidate, |kept, input, candidate| kept + input * candidate);
            tanh(h, c);
            update(h, output, T::times);
        });
    }

    fn gru(
        &self,
        second: &Factor<'_, T>,
        gates: &mut [T],
        last_h: &[T],
        [h, reset_side]: [&mut [T]; 2],
        sums: &mut [T],
    ) -> Result<()> {
        let units = self.layer.units;
        let ((gate_bias, candidate_bias), second_bias) = (self.biases[0].split_at(2 * units), self.biases.get(1));
        let sides = reset_side.chunks_mut(units).zip(last_h.chunks(units));
        vectorised!(for (row, (side, last_h)) in gates.chunks_mut(3 * units).zip(sides) {
            combine(sums, row, gate_bias, T::plus);
            sigmoid(&mut row[..2 * units], &sums[..2 * units]);
            match second_bias {
                Some(bias) => side.copy_from_slice(bias),
                None => combine(side, row, last_h, T::times),
            }
        });
        if second_bias.is_some() {
            second.multiply(rows_mut(reset_side, units), true, rows(last_h, units))?;
        } else {
            second.multiply(rows_mut(gates, 3 * units).subcols_mut(2 * units, units), true, rows(reset_side, units))?;
        }
        let (sums, states) = (&mut sums[..units], h.chunks_mut(units).zip(last_h.chunks(units)));
        vectorised!(for ((row, side), (h, last_h)) in
            gates.chunks_mut(3 * units).zip(reset_side.chunks(units)).zip(states)
        {
            let [reset, keep, candidate] = split_gates(row);
            combine(sums, candidate, candidate_bias, T::plus);
            if second_bias.is_some() {
                update2(sums, reset, side, |sum, reset, side| sum + reset * side);
            }
            tanh(candidate, sums);
            combine3(h, keep, last_h, candidate, |keep, last, new| new + keep * (last - new));
        });
        Ok(())
    }

    fn plain(&self, sums: &mut [T], h: &mut [T]) {
        let (units, bias) = (self.layer.units, &*self.biases[0]);
        vectorised!(for row in sums.chunks_mut(units) {
            update(row, bias, T::plus);
        });
        match self.layer.cell {
            Cell::Tanh => tanh(h, sums),
            _ => vectorised!(transform(h, sums, |sum| sum.larger(T::ZERO))),
        }
    }
}
