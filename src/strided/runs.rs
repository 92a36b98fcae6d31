//! A loop's operands and kernel, and what that gets from the driver: runs of elements, so many at once that a short one costs no call.

use crate::element::{DType, Scalar};
use crate::tensor::View;
use bytemuck::Pod;
use std::slice::{from_raw_parts, from_raw_parts_mut};

pub(super) const MAX_OPERANDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Operand<'a> {
    View(&'a View),
    /// The same value for every element.
    Constant(DType, Scalar),
}

impl<'a> From<&'a View> for Operand<'a> {
    #[inline]
    fn from(view: &'a View) -> Self {
        Self::View(view)
    }
}

impl<'a> Operand<'a> {
    #[inline]
    pub(super) fn view(&self) -> Option<&'a View> {
        if let Self::View(view) = self { Some(view) } else { None }
    }

    #[inline]
    pub(super) fn width(&self) -> usize {
        match self {
            Self::View(view) => view.dtype().width(),
            Self::Constant(dtype, _) => dtype.width(),
        }
    }
}

#[inline]
pub(super) fn check_counts(count: usize, inputs: &[Operand<'_>]) {
    assert!(inputs.len() < MAX_OPERANDS);
    assert!(inputs.iter().all(|input| !matches!(input, Operand::View(view) if view.count() != count)));
}

pub struct Kernel<'a> {
    pub(super) run: &'a (dyn Fn(&mut Runs) + Sync),
    /// The work for one element.
    pub(super) cost: usize,
    pub(super) reads_output: bool,
    pub(super) is_inlined: bool,
}

impl<'a> Kernel<'a> {
    #[inline(always)]
    pub fn new(cost: usize, run: &'a (dyn Fn(&mut Runs) + Sync)) -> Self {
        Self { run, cost, reads_output: false, is_inlined: false }
    }

    /// For one that must find the output's elements as they were.
    #[inline(always)]
    pub fn updating(self) -> Self {
        Self { reads_output: true, ..self }
    }

    /// For one that starts on a run in less time than a short row takes to copy.
    #[inline(always)]
    pub fn inlined(self) -> Self {
        Self { is_inlined: true, ..self }
    }
}

/// An [inlined](Kernel::inlined) kernel of plain arithmetic on inputs of type `$t`. It steps from run to run without
/// leaving its instruction set.
macro_rules! inlined_kernel {
    ($cost:expr, $t:ty, |$out:ident, $inputs:pat_param| $body:expr) => {
        $crate::strided::Kernel::new($cost, &|runs| {
            let run = std::convert::identity(#[inline(always)] move |_, $out: &mut [_], $inputs: [&[$t]; _]| $body);
            vectorised!(on $crate::cpu::narrow_arch(), runs.each(run))
        })
        .inlined()
    };
}
pub(crate) use inlined_kernel;

/// One operand's part of the runs, measured in bytes.
#[derive(Clone, Copy)]
pub(super) struct StridedPtr {
    pub start: *mut u8,
    pub width: usize,
    /// From one run to the next.
    pub pitch: usize,
}

impl StridedPtr {
    /// An operand that is not there.
    pub const NONE: Self = Self::single(std::ptr::null_mut(), 0);

    #[inline(always)]
    pub const fn single(start: *mut u8, width: usize) -> Self {
        Self { start, width, pitch: 0 }
    }

    #[inline(always)]
    fn cursor<T>(&self) -> (*mut T, usize) {
        assert!(self.width == size_of::<T>());
        (self.start.cast(), self.pitch)
    }
}

/// Runs of one length that follow each other in row-major order. They are aligned, and no input overlaps the output.
pub struct Runs {
    first: usize,
    len: usize,
    count: usize,
    /// The output comes first.
    operands: [StridedPtr; MAX_OPERANDS],
}

impl Runs {
    /// # Safety
    /// While the result is used, each operand must point to `count` aligned runs of `len` elements, and the output's must be
    /// apart from the others'.
    #[inline(always)]
    pub(super) unsafe fn new(first: usize, len: usize, count: usize, operands: [StridedPtr; MAX_OPERANDS]) -> Self {
        Self { first, len, count, operands }
    }

    /// Shows `visit` the position of each run's first element, the output and the first `N` inputs.
    #[inline(always)]
    pub fn each<U: Pod, T: Pod, const N: usize>(&mut self, mut visit: impl FnMut(usize, &mut [U], [&[T]; N])) {
        // Field by field: a wider load would wait for the stores that have just made them.
        let (mut first, len, mut output) = (self.first, self.len, self.operands[0].cursor::<U>());
        let mut inputs = [(std::ptr::null_mut(), 0); N];
        inputs.iter_mut().zip(&self.operands[1..]).for_each(|(input, operand)| *input = operand.cursor::<T>());
        for _ in 0..self.count {
            let mut slices = [&[][..]; N];
            // SAFETY: whoever made the runs vouches for them, and elements of their widths are aligned.
            unsafe {
                for (slice, (start, pitch)) in slices.iter_mut().zip(&mut inputs) {
                    (*slice, *start) = (from_raw_parts(*start, len), start.wrapping_byte_add(*pitch));
                }
                visit(first, from_raw_parts_mut(output.0, len), slices);
            }
            (first, output.0) = (first + len, output.0.wrapping_byte_add(output.1));
        }
    }

    /// Shows `visit` the bytes of each run of so many `inputs`.
    pub(super) fn each_input(&self, inputs: usize, visit: &mut dyn FnMut(&[&[u8]])) {
        let slices = &mut [&[][..]; MAX_OPERANDS][..inputs];
        for nth in 0..self.count {
            for (slice, input) in slices.iter_mut().zip(&self.operands[1..]) {
                assert!(input.width > 0);
                // SAFETY: as above.
                *slice = unsafe { from_raw_parts(input.start.add(nth * input.pitch), self.len * input.width) };
            }
            visit(slices);
        }
    }
}
