//! A convolution or a linear layer, with its weights packed once and the layers around it fused in.

use super::affine::Terms;
use super::images::{dense_in, filled, sizes_of};
use crate::element::DType;
use crate::error::Result;
use crate::memory::{Array, lock};
use crate::ops::Dest;
use crate::ops::copy::plain;
use crate::ops::nn::Window;
use crate::ops::nn::conv::channels_last::{self, Convolution, Filter, Image, Order};
use crate::ops::nn::conv::{Problem, Route, planar_pass};
use crate::ops::nn::planes::padding::Padding;
use crate::tensor::View;
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// A layer's weight, which must not change. The plans for all sizes share what is made of it.
pub struct Weights {
    view: View,
    is_transposed: bool,
    packed: OnceLock<Array<f32>>,
    users: Mutex<Vec<Weak<Convolution>>>,
}

impl Weights {
    pub fn new(view: &View, is_transposed: bool) -> Result<Self> {
        sizes_of(view)?;
        Ok(Self { view: plain(view)?.into_owned(), is_transposed, packed: OnceLock::new(), users: Mutex::default() })
    }

    fn filter(&self) -> Result<Filter<'_>> {
        let packed = match self.packed.get() {
            Some(packed) => packed,
            None => {
                let packed = Filter::new(self.view.elements(), self.view.sizes(), self.is_transposed).pack()?;
                self.packed.get_or_init(|| packed)
            }
        };
        Ok(Filter::packed(packed, self.view.sizes(), self.is_transposed))
    }
}

/// What a convolution's padding shows, and its amounts.
pub struct Margin {
    pub padding: Padding,
    pub amounts: [usize; 2],
}

pub struct Convolve {
    weights: Arc<Weights>,
    input: [usize; 4],
    output: [usize; 4],
    /// Zeros are part of it. Other padding is copied in, by the planar route.
    window: Window,
    margin: Margin,
    groups: usize,
    terms: Terms,
    channels_last: Option<Arc<Convolution>>,
}

impl Convolve {
    /// `steps` are the stride and the dilation.
    pub fn new(
        weights: Arc<Weights>,
        [input, output]: [[usize; 4]; 2],
        steps: [[usize; 2]; 2],
        margin: Margin,
        groups: usize,
        terms: Terms,
    ) -> Result<Self> {
        let window = |pad: &[usize]| Window::new(&weights.view.sizes()[2..], &steps[0], pad, &steps[1]);
        let mut step = Self {
            window: window(&margin.amounts)?,
            weights: weights.clone(),
            input,
            output,
            margin,
            groups,
            terms,
            channels_last: None,
        };
        match step.problem(&input)?.route(DType::Float, channels_last::Weights::Constant) {
            Route::ChannelsLast(geometry, method) => {
                let earlier: Vec<_> = lock(&weights.users).iter().filter_map(Weak::upgrade).collect();
                let convolution =
                    Arc::new(Convolution::new(geometry, method, weights.filter()?, earlier.iter().map(Arc::as_ref))?);
                *lock(&weights.users) = earlier.iter().chain([&convolution]).map(Arc::downgrade).collect();
                step.channels_last = Some(convolution);
            }
            Route::Planar if step.margin.padding != Padding::Zero => step.window = window(&[0, 0])?,
            Route::Planar => {}
        }
        Ok(step)
    }

    fn problem(&self, input: &[usize]) -> Result<Problem<'_>> {
        let (weight, window) = (&self.weights.view, &self.window);
        let problem = match self.weights.is_transposed {
            true => Problem::transposed(input, weight, &self.output[2..], window, self.groups),
            false => Problem::plain(input, self.output[1], window, self.groups),
        }?;
        ensure!(*problem.output == self.output, Value, "a convolution does not give size {:?}", self.output);
        problem.check(weight, None).map(|()| problem)
    }

    pub(super) fn reads(&self) -> Order {
        if self.channels_last.is_some() { Order::ChannelsLast } else { Order::Planar }
    }

    pub(super) fn run(&self, x: &View, residual: Option<&View>, order: Order) -> Result<View> {
        ensure!(sizes_of(x)? == self.input, Value, "this step is for size {:?}, not {}", self.input, x.shape());
        let Margin { padding, amounts } = self.margin;
        let Some(convolution) = &self.channels_last else {
            let amounts = amounts.map(|amount| amount as i64);
            let x = if padding == Padding::Zero { x.clone() } else { padding.spatial(x, &amounts, &amounts, false)? };
            let sums = planar_pass(Dest(None), &self.problem(x.sizes())?, &x, &self.weights.view, None)?;
            return self.terms.apply(sums, residual, None);
        };
        let (x, residual) =
            (Image::readable(x)?, residual.map(|residual| dense_in(residual, Order::ChannelsLast)).transpose()?);
        let (epilogue, filter) = (self.terms.epilogue(self.output, residual.as_ref())?, self.weights.filter()?);
        filled(self.output, order, |out| convolution.run(out, order, Image::new(&x, padding), filter, &epilogue))
    }
}
