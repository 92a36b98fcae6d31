//! A recurrent layer's cell, sizes and weights, which both passes share.

use crate::error::Result;
use crate::memory::Slice;
use crate::ops::copy::{aligned, dense};
use crate::ops::nn::check_sizes;
use crate::tensor::View;

/// What a step computes from `sums`, which are its input's product plus the bias, and from the last output `h`.
#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    /// The positions of the input, forget and output gates and of the candidate. A second weight projects the output.
    Lstm([usize; 4]),
    /// Reset gate, update gate and candidate. The candidate takes `(reset * h) x second`.
    Gru,
    /// The same, but the candidate takes `reset * (h x second + second bias)`, as in cuDNN.
    GruResetAfter,
    Tanh,
    Relu,
}

impl Cell {
    pub fn lstm(order: &[usize]) -> Result<Self> {
        match <[usize; 4]>::try_from(order) {
            Ok(order) if (0..4).all(|gate| order.contains(&gate)) => Ok(Self::Lstm(order)),
            _ => fail!(Value, "an LSTM's order must name each of the gates 0 to 3, not {order:?}"),
        }
    }

    pub(super) fn gates(self) -> usize {
        match self {
            Self::Lstm(_) => 4,
            Self::Gru | Self::GruResetAfter => 3,
            Self::Tanh | Self::Relu => 1,
        }
    }

    pub(super) fn is_gru(self) -> bool {
        matches!(self, Self::Gru | Self::GruResetAfter)
    }

    /// The output, and an LSTM's cell.
    pub(super) fn states(self) -> usize {
        1 + usize::from(matches!(self, Self::Lstm(_)))
    }
}

/// A cell and its weights, checked against a sequence of gates.
pub struct Layer {
    pub(super) cell: Cell,
    pub(super) steps: usize,
    pub(super) batch: usize,
    /// The width of one gate.
    pub(super) units: usize,
    /// The width of the output, which only a projection changes.
    pub(super) outputs: usize,
    /// From the output to the gates, but for a GRU's candidate.
    pub(super) first: View,
    pub(super) second: Option<View>,
    /// Not zero for each step of a sample that is padding: its output and state are zeros.
    pub(super) mask: Option<Slice<u8>>,
}

impl Layer {
    pub fn new(cell: Cell, gates: &View, weights: &[View], mask: Option<&View>) -> Result<Self> {
        let (steps, batch, units) = match *gates.sizes() {
            [steps, batch, width] if width.is_multiple_of(cell.gates()) => (steps, batch, width / cell.gates()),
            _ => {
                fail!(Value, "it needs steps x batch x {} gates of one width, not size {}", cell.gates(), gates.shape())
            }
        };
        let (first, second) = match (cell, weights) {
            (Cell::Lstm(_) | Cell::Tanh | Cell::Relu, [first]) => (first, None),
            (Cell::Lstm(_) | Cell::Gru | Cell::GruResetAfter, [first, second]) => (first, Some(second)),
            _ => fail!(Value, "this cell does not take {} weights", weights.len()),
        };
        let projected = second.filter(|_| !cell.is_gru()).and_then(|second| second.sizes().get(1));
        let outputs = projected.copied().unwrap_or(units);
        check_sizes("the state's weight", first, &[outputs, (cell.gates() - usize::from(cell.is_gru())) * units])?;
        second.map_or(Ok(()), |second| check_sizes("the second weight", second, &[units, outputs]))?;
        mask.map_or(Ok(()), |mask| check_sizes("the mask", mask, &[steps, batch]))?;
        let matrix = |weight: &View| {
            ensure!(weight.dtype() == gates.dtype(), Type, "the weights and the gates differ in type");
            aligned(weight).map(|weight| weight.into_owned())
        };
        let (first, second) = (matrix(first)?, second.map(matrix).transpose()?);
        Ok(Self { cell, steps, batch, units, outputs, first, second, mask: mask.map(dense).transpose()? })
    }

    /// The width of all gates.
    pub(super) fn width(&self) -> usize {
        self.cell.gates() * self.units
    }

    pub(super) fn check_state(&self, state: &[View]) -> Result<()> {
        let count = self.cell.states();
        ensure!(state.len() == count, Value, "this cell's state is {count} tensors, not {}", state.len());
        let widths = [self.outputs, self.units];
        state.iter().zip(widths).try_for_each(|(part, width)| check_sizes("the state", part, &[self.batch, width]))
    }

    /// Zeroes the padding among `rows`, which are those of one step from the sample `first` on.
    pub(super) fn clear_padding<T: bytemuck::Pod>(&self, step: usize, first: usize, rows: &mut [T], width: usize) {
        let Some(mask) = &self.mask else { return };
        let rows = rows.chunks_mut(width).zip(&mask[step * self.batch + first..]);
        rows.filter(|(_, is_padding)| **is_padding != 0).for_each(|(row, _)| row.fill(T::zeroed()));
    }
}

/// The `N` gates of one sample's step.
pub(super) fn split_gates<T, const N: usize>(row: &mut [T]) -> [&mut [T]; N] {
    let mut gates = row.chunks_mut(row.len() / N);
    std::array::from_fn(|_| gates.next().expect("a row holds every gate"))
}
