//! The plan behind `nn.compile`, which `graph/_running/planning.py` puts together.

use super::gil::attached;
use super::wrapper::{Answer, tensor_in, wrap_tensor};
use crate::ops::copy::dense;
use crate::ops::nn::planes::padding::Padding;
use crate::ops::pointwise::functions::Unary;
use crate::plan::{self, Convolve, Margin, Nonlinearity, Pool};
use crate::tensor::{Tensor, View};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use std::sync::Arc;

fn view_of(object: &Bound<'_, PyAny>) -> PyResult<View> {
    let Some(tensor) = tensor_in(object) else { fail!(Type, "expected a tensor") };
    Ok(tensor.view()?)
}

fn floats(object: &Bound<'_, PyAny>) -> PyResult<Vec<f32>> {
    Ok(dense(&crate::ops::copy::converted(&view_of(object)?, crate::element::DType::Float)?)?.to_vec())
}

fn tensors(py: Python<'_>, views: impl IntoIterator<Item = View>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    views.into_iter().map(|view| wrap_tensor(py, Tensor::owning(view))).collect()
}

#[derive(FromPyObject)]
struct Terms<'py> {
    scale: Bound<'py, PyAny>,
    shift: Bound<'py, PyAny>,
    bounds: Option<(f32, f32)>,
    slopes: Option<Bound<'py, PyAny>>,
}

impl Terms<'_> {
    fn built(&self) -> PyResult<plan::Terms> {
        let nonlinearity = match (self.bounds, &self.slopes) {
            (Some((low, high)), _) => Nonlinearity::Clamp(low, high),
            (_, Some(slopes)) => Nonlinearity::Leaky(floats(slopes)?),
            _ => Nonlinearity::None,
        };
        Ok(plan::Terms::new(floats(&self.scale)?, floats(&self.shift)?, nonlinearity)?)
    }
}

#[pyclass(frozen, module = "torch7rs._engine")]
pub struct Weights(Arc<plan::Weights>);

#[pymethods]
impl Weights {
    #[new]
    fn new(weight: &Bound<'_, PyAny>, transposed: bool) -> PyResult<Self> {
        Ok(Self(Arc::new(plan::Weights::new(&view_of(weight)?, transposed)?)))
    }
}

#[pyclass(frozen, module = "torch7rs._engine")]
pub struct Step(Arc<plan::Step>);

impl From<plan::Step> for Step {
    fn from(step: plan::Step) -> Self {
        Self(Arc::new(step))
    }
}

#[pymethods]
impl Step {
    #[staticmethod]
    fn convolve(
        weights: &Weights,
        shapes: [[usize; 4]; 2],
        steps: [[usize; 2]; 2],
        margin: (String, [usize; 2]),
        groups: usize,
        terms: Terms<'_>,
    ) -> PyResult<Self> {
        let (mode, amounts) = margin;
        let padding = match &*mode {
            "constant" => Padding::Zero,
            "reflect" => Padding::Reflect,
            "replicate" => Padding::Replicate,
            "circular" => Padding::Circular,
            _ => fail!(Value, "{mode:?} is no kind of padding"),
        };
        let convolve =
            Convolve::new(weights.0.clone(), shapes, steps, Margin { padding, amounts }, groups, terms.built()?)?;
        Ok(plan::Step::Convolve(Box::new(convolve)).into())
    }

    #[staticmethod]
    fn affine(terms: Terms<'_>, eps: Option<f64>) -> PyResult<Self> {
        Ok(plan::Step::Affine(terms.built()?, eps).into())
    }

    #[staticmethod]
    fn pool(count_pad: Option<bool>, shapes: [[usize; 4]; 2], settings: [[usize; 2]; 3]) -> PyResult<Self> {
        Ok(plan::Step::Pool(Pool::new(count_pad, shapes, settings)?).into())
    }

    #[staticmethod]
    fn unary(name: &str) -> PyResult<Self> {
        let function = match name {
            "tanh" => Unary::Tanh,
            "sigmoid" => Unary::Sigmoid,
            _ => fail!(Value, "a plan has no step for {name:?}"),
        };
        Ok(plan::Step::Unary(function).into())
    }

    #[staticmethod]
    fn concatenate() -> Self {
        plan::Step::Concatenate.into()
    }

    #[staticmethod]
    fn upsample(factors: [usize; 2]) -> Self {
        plan::Step::Upsample(factors).into()
    }

    #[staticmethod]
    fn narrow(dim: usize, start: i64, len: i64) -> Self {
        plan::Step::Narrow(dim, start, len).into()
    }

    #[staticmethod]
    fn reshape(sizes: Vec<usize>) -> Self {
        plan::Step::Reshape(sizes.into()).into()
    }

    /// Calls a function from tensors to a list of tensors.
    #[staticmethod]
    fn host(function: Py<PyAny>) -> Self {
        let call = move |py: Python<'_>, inputs| {
            let outputs = function.bind(py).call1(PyTuple::new(py, tensors(py, inputs)?)?)?;
            outputs.try_iter()?.map(|output| view_of(&output?)).collect::<PyResult<_>>()
        };
        plan::Step::Host(Box::new(move |inputs| Ok(attached(|py| call(py, inputs))?))).into()
    }
}

#[pyclass(frozen, module = "torch7rs._engine")]
pub struct Plan(plan::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(inputs: usize, steps: Vec<(PyRef<'_, Step>, Vec<usize>, usize)>, outputs: Vec<usize>) -> PyResult<Self> {
        let steps = steps.into_iter().map(|(step, inputs, outputs)| (step.0.clone(), inputs, outputs)).collect();
        Ok(Self(plan::Plan::new(inputs, steps, outputs)?))
    }

    #[pyo3(signature = (*inputs))]
    fn run<'py>(&self, inputs: &Bound<'py, PyTuple>) -> Answer<'py> {
        let (py, inputs) = (inputs.py(), inputs.as_slice().iter().map(view_of).collect::<PyResult<Vec<_>>>()?);
        Ok(PyList::new(py, tensors(py, crate::parallel::host::detached(|| self.0.run(&inputs))?)?)?.into_any())
    }
}
