//! Every method, on every geometry that it accepts, against the planar kernels.

use super::epilogue::{Activation, Epilogue};
use super::filter::Filter;
use super::forward::Convolution;
use super::image::Image;
use super::method::Method;
use super::output::Order;
use super::weight_gradient::Sums;
use crate::element::{DType, Scalar};
use crate::memory::Array;
use crate::ops::Dest;
use crate::ops::copy::dense;
use crate::ops::nn::Window;
use crate::ops::nn::conv::problem::Problem;
use crate::ops::nn::conv::{passes, planar};
use crate::ops::nn::planes::padding::Padding;
use crate::tensor::{Layout, View};

/// The input's sizes, the filters, and the kernel, stride, padding and dilation.
const CASES: [([usize; 4], usize, [[usize; 2]; 4]); 10] = [
    ([2, 5, 9, 7], 9, [[3, 3], [1, 1], [1, 1], [1, 1]]),
    ([1, 8, 37, 35], 8, [[3, 3], [1, 1], [0, 2], [1, 1]]),
    ([1, 40, 5, 4], 70, [[3, 3], [1, 1], [1, 1], [1, 1]]),
    ([3, 9, 10, 8], 17, [[4, 4], [2, 2], [1, 1], [1, 1]]),
    ([1, 8, 9, 10], 8, [[3, 3], [2, 2], [1, 1], [1, 1]]),
    ([1, 8, 8, 7], 8, [[5, 5], [1, 1], [2, 2], [1, 1]]),
    ([2, 8, 7, 8], 10, [[1, 1], [2, 2], [0, 0], [1, 1]]),
    ([2, 8, 4, 4], 12, [[4, 4], [1, 1], [0, 0], [1, 1]]),
    ([1, 8, 11, 9], 8, [[3, 2], [1, 3], [2, 0], [2, 3]]),
    ([1, 8, 12, 9], 8, [[5, 3], [2, 1], [3, 1], [1, 1]]),
];

fn noise(sizes: &[usize], with_nan: bool) -> View {
    let values = Array::from_fn(sizes.iter().product(), |nth| (nth * nth % 101) as f32 / 50.0 - 1.0).unwrap();
    let view = View::of_array(values, sizes).unwrap();
    if with_nan {
        view.set(view.count() / 3, Scalar::Float(f64::NAN));
    }
    view
}

fn assert_close(found: &[f32], wanted: &View, what: impl std::fmt::Debug) {
    for (found, wanted) in found.iter().zip(wanted.elements::<f32>()) {
        assert!((found - wanted).abs() < 2e-3 || found.is_nan() && wanted.is_nan(), "{found} for {wanted} in {what:?}");
    }
}

fn check_pass(problem: &Problem<'_>, weight: &View, with_nan: bool) {
    let (x, bias, geometry) =
        (noise(&problem.input, with_nan), noise(&[problem.output[1]], false), problem.geometry(DType::Float));
    let Some(geometry) = geometry else { return };
    let wanted = passes::planar_pass(Dest(None), problem, &x, weight, Some(&bias)).unwrap();
    let scale = vec![1.0; bias.count()];
    let epilogue = Epilogue { scale: &scale, shift: bias.elements(), residual: None, activation: Activation::None };
    let plain = Filter::new(weight.elements(), weight.sizes(), problem.is_transposed);
    let packed = plain.pack().unwrap();
    let packed = Filter::packed(&packed, weight.sizes(), problem.is_transposed);
    for tile in geometry.tiles() {
        for (is_prepared, filter, order) in
            [(true, plain, Order::ChannelsLast), (false, plain, Order::Planar), (false, packed, Order::Planar)]
        {
            let method = Method::new(&geometry, tile, is_prepared);
            let mut out = Array::zeroed(wanted.count()).unwrap();
            let convolution = Convolution::new(geometry.clone(), method, filter, []).unwrap();
            convolution.run(&mut out, order, Image::new(&x, Padding::Zero), filter, &epilogue).unwrap();
            let layout = Layout::new(wanted.sizes(), &order.strides(geometry.output_sizes()), 0).unwrap();
            let out = View::of_array(out, wanted.sizes()).unwrap().with(layout);
            assert_close(&dense(&out).unwrap(), &wanted, (&problem.input, problem.is_transposed, method));
        }
    }
}

#[test]
fn all_methods_agree_and_spread_a_nan_no_further() {
    for ((input, filters, [kernel, stride, pad, dilation]), with_nan) in
        CASES.into_iter().flat_map(|case| [(case, false), (case, true)])
    {
        let window = Window::new(&kernel, &stride, &pad, &dilation).unwrap();
        let problem = Problem::plain(&input, filters, &window, 1).unwrap();
        let weight = noise(&problem.weight_sizes(), false);
        check_pass(&problem, &weight, with_nan);
        check_pass(&Problem::transposed(&problem.output, &weight, &input[2..], &window, 1).unwrap(), &weight, with_nan);

        let (x, gradient, geometry) =
            (noise(&input, with_nan), noise(&problem.output, false), &problem.geometry(DType::Float).unwrap());
        let wanted = planar::weight_gradient(&problem, &x, &gradient).unwrap();
        let [x, gradient] = [&x, &gradient].map(|view| Image::new(view, Padding::Zero));
        for tile in geometry.tiles() {
            let mut total = vec![0.0; wanted.count()];
            Sums { geometry, scheme: geometry.scheme(tile), x, gradient, scale: 1.0 }.add_all(&mut total).unwrap();
            assert_close(&total, &wanted, (input, tile));
        }
    }
}
