//! The typed face of the loop driver, shared by all element-wise functions. An operand that is the result, or one number,
//! gets a loop of its own. How the others reach the kernel is the driver's choice.

use crate::element::Element;
use crate::error::Result;
use crate::kernels::lanes::{combine, combine3, transform, update, update2};
use crate::strided::{self, Kernel, Operand, inlined_kernel};
use crate::tensor::View;

pub fn slices1<T: Element, U: Element>(
    out: &View,
    x: &View,
    cost: usize,
    kernel: impl Fn(&mut [U], &[T]) + Sync,
) -> Result<()> {
    strided::map(out, &[x.into()], &Kernel::new(cost, &|runs| runs.each(|_, out, [x]| kernel(out, x))))
}

pub fn slices2<T: Element, U: Element>(
    out: &View,
    inputs: [Operand<'_>; 2],
    cost: usize,
    kernel: impl Fn(&mut [U], &[T], &[T]) + Sync,
) -> Result<()> {
    strided::map(out, &inputs, &Kernel::new(cost, &|runs| runs.each(|_, out, [x, y]| kernel(out, x, y))))
}

pub fn each1<T: Element>(out: &View, x: &View, cost: usize, f: impl Fn(T) -> T + Copy + Sync) -> Result<()> {
    if is_in_place(out, x.into()) {
        return strided::map(
            out,
            &[],
            &inlined_kernel!(cost, T, |out, []| out.iter_mut().for_each(|x| *x = f(*x))).updating(),
        );
    }
    strided::map(out, &[x.into()], &inlined_kernel!(cost, T, |out, [x]| transform(out, x, f)))
}

/// Whether `x` is `out` itself, so that a kernel can update it where it lies instead of reading a copy.
#[inline(always)]
fn is_in_place(out: &View, x: Operand<'_>) -> bool {
    matches!(x, Operand::View(x) if x.coincides(out))
}

pub fn each2<T: Element>(
    out: &View,
    inputs: [Operand<'_>; 2],
    cost: usize,
    f: impl Fn(T, T) -> T + Copy + Sync,
) -> Result<()> {
    if let [Operand::View(x), Operand::Constant(_, value)] = inputs {
        let value = value.to();
        return each1(
            out,
            x,
            cost,
            #[inline(always)]
            move |x| f(x, value),
        );
    }
    if is_in_place(out, inputs[0]) {
        return strided::map(out, &inputs[1..], &inlined_kernel!(cost, T, |out, [y]| update(out, y, f)).updating());
    }
    strided::map(out, &inputs, &inlined_kernel!(cost, T, |out, [x, y]| combine(out, x, y, f)))
}

pub fn each3<T: Element>(
    out: &View,
    inputs: [Operand<'_>; 3],
    cost: usize,
    f: impl Fn(T, T, T) -> T + Copy + Sync,
) -> Result<()> {
    if is_in_place(out, inputs[0]) {
        return strided::map(
            out,
            &inputs[1..],
            &inlined_kernel!(cost, T, |out, [y, z]| update2(out, y, z, f)).updating(),
        );
    }
    strided::map(out, &inputs, &inlined_kernel!(cost, T, |out, [x, y, z]| combine3(out, x, y, z, f)))
}
