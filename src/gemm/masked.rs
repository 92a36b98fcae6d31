//! A narrow product's rows in one masked register each, which only AVX-512 loads and stores at full speed.
#![allow(unsafe_code)]

use super::Job;
use super::narrow::{Holder, in_groups};
use crate::cpu::arch;
use crate::kernels::Number;
use crate::kernels::vectors::most_lanes;
use pulp::{Arch, Simd};
use std::arch::x86_64::*;

/// A row in the first `words` of a register of this level. It is used only where the CPU has AVX-512.
#[derive(Clone, Copy)]
struct Masked<S> {
    level: S,
    words: u16,
}

impl<T: Number, S: Simd> Holder<T> for Masked<S> {
    type Row = T::Vector<S>;

    #[inline(always)]
    fn zero(self) -> Self::Row {
        T::ZERO.splat(self.level)
    }

    #[inline(always)]
    unsafe fn load(self, row: &mut Self::Row, from: *const T) {
        // SAFETY: the CPU has AVX-512, and only the row's own words are read.
        unsafe {
            *row = match size_of::<Self::Row>() {
                32 => bytemuck::cast(_mm256_maskz_loadu_epi32(self.words as u8, from.cast())),
                _ => bytemuck::cast(_mm512_maskz_loadu_epi32(self.words, from.cast())),
            }
        }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut T, row: &Self::Row) {
        // SAFETY: the CPU has AVX-512, and only the row's own words are written.
        unsafe {
            match size_of::<Self::Row>() {
                32 => _mm256_mask_storeu_epi32(to.cast(), self.words as u8, bytemuck::cast(*row)),
                _ => _mm512_mask_storeu_epi32(to.cast(), self.words, bytemuck::cast(*row)),
            }
        }
    }

    #[inline(always)]
    fn add_scaled(self, sum: &mut Self::Row, scale: T, row: &Self::Row) {
        *sum = T::multiply_add(self.level, scale.splat(self.level), *row, *sum);
    }
}

/// Returns whether the level has masks, and a row of floats fits one register.
#[inline]
pub(super) fn multiply<T: Number>(job: &mut Job<'_, T>) -> bool {
    #[inline(always)]
    fn run<T: Number>(job: &mut Job<'_, T>, level: impl Simd) {
        let (rows, words) = (job.a.nrows(), u16::MAX >> (16 - job.b.ncols() * size_of::<T>() / 4));
        // Eight sums hide the time that an addition takes.
        let in_eights = if rows % 8 > 4 { rows } else { rows / 8 * 8 };
        in_groups::<T, _, 8>(job, Masked { level, words }, 0, in_eights);
        in_groups::<T, _, 4>(job, Masked { level, words }, in_eights, rows);
    }
    let (Arch::V4(level), false, columns) = (arch(), T::INTEGER, job.b.ncols()) else { return false };
    if columns <= most_lanes::<T>() / 2 {
        level.vectorize(
            #[inline(always)]
            || run(job, *level),
        );
    } else if columns <= most_lanes::<T>() {
        level.vectorize(
            #[inline(always)]
            || run(job, level),
        );
    }
    columns <= most_lanes::<T>()
}
