//! A convolution's checked sizes, and the choice of its route.

use super::channels_last::{Geometry, Method, Weights};
use crate::cpu::tuning::{FEWEST_FILTERS_IN_LANES, LARGE_PLANE, WIDEST_KERNEL, WIDEST_STEP};
use crate::element::DType;
use crate::error::Result;
use crate::ops::nn::{Axis, Window, check_sizes, joined, split};
use crate::tensor::{Dims, View, element_count};

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and never stored")]
pub enum Route {
    /// Float images with enough filters to fill registers, by the direct method or Winograd's.
    ChannelsLast(Geometry, Method),
    /// All others, by the direct method.
    Planar,
}

pub struct Problem<'a> {
    pub input: Dims,
    pub output: Dims,
    pub window: &'a Window,
    pub groups: usize,
    pub is_transposed: bool,
}

impl<'a> Problem<'a> {
    /// `input` is `batch x channels x` the window's dimensions.
    pub fn plain(input: &[usize], filters: usize, window: &'a Window, groups: usize) -> Result<Self> {
        let [batch, channels, ref spatial @ ..] = *input else { fail!(Value, "it needs a batch of planes") };
        let divides = groups > 0 && channels.is_multiple_of(groups) && filters.is_multiple_of(groups);
        ensure!(divides, Value, "{groups} groups do not divide {channels} input and {filters} output planes");
        let output = joined(batch, filters, &window.output(spatial, false)?);
        ensure!(element_count(input)?.min(element_count(&output)?) > 0, Value, "a size is 0");
        Ok(Self { input: input.into(), output, window, groups, is_transposed: false })
    }

    /// The transpose of the convolution that takes planes of this `size` to `input`.
    pub fn transposed(
        input: &[usize],
        weight: &View,
        size: &[usize],
        window: &'a Window,
        groups: usize,
    ) -> Result<Self> {
        let ((filters, channels, _), batch) = (split(weight)?, input.first().copied().unwrap_or(0));
        let plain = Self::plain(&joined(batch, channels.saturating_mul(groups), size), filters, window, groups)?;
        let (wanted, given) = (crate::tensor::Shape(&plain.output), crate::tensor::Shape(input));
        ensure!(*plain.output == *input, Value, "the gradient must have size {wanted}, not {given}");
        Ok(Self { input: input.into(), output: plain.input, is_transposed: true, ..plain })
    }

    pub fn weight_sizes(&self) -> Dims {
        let (from, to) = if self.is_transposed { (&self.output, &self.input) } else { (&self.input, &self.output) };
        joined(to[1], from[1] / self.groups, &self.window.kernel())
    }

    pub fn check(&self, weight: &View, bias: Option<&View>) -> Result<()> {
        check_sizes("the weight", weight, &self.weight_sizes())?;
        bias.map_or(Ok(()), |bias| check_sizes("the bias", bias, &[self.output[1]]))
    }

    /// If the channels-last kernels can compute it.
    pub fn geometry(&self, dtype: DType) -> Option<Geometry> {
        let suits =
            |axis: &Axis| axis.stride.max(axis.dilation) <= WIDEST_STEP && axis.kernel.max(axis.pad) <= WIDEST_KERNEL;
        let (axes, plane) = (self.window.moving(), self.output[2..].iter().product::<usize>());
        // The planar kernels leave lanes empty too if the planes are tiny, and have no phases.
        let has_phases = self.is_transposed && axes.iter().any(|axis| axis.stride > 1);
        let fills_lanes = self.output[1] >= FEWEST_FILTERS_IN_LANES || plane < FEWEST_FILTERS_IN_LANES || has_phases;
        (dtype == DType::Float && self.groups == 1 && axes.len() == 2 && axes.iter().all(suits) && fills_lanes)
            .then(|| Geometry::new(&self.input, &self.output, axes, self.is_transposed))
    }

    /// Constant weights belong to a plan, whose other layers are channels-last too. A lone call pays for two transpositions.
    pub fn route(&self, dtype: DType, weights: Weights) -> Route {
        let Some(geometry) = self.geometry(dtype) else { return Route::Planar };
        let method = Method::fastest(&geometry, weights);
        let is_large = geometry.phases() == 1 && self.output[2] * self.output[3] >= LARGE_PLANE;
        let is_light = geometry.kernel_len() == 1 || geometry.channels < FEWEST_FILTERS_IN_LANES;
        match weights == Weights::ForOneCall && method.is_direct() && is_large && is_light {
            true => Route::Planar,
            false => Route::ChannelsLast(geometry, method),
        }
    }
}
