//! The short-time Fourier transform, with PyTorch's arguments.

use crate::cpu::narrow_arch;
use crate::error::Result;
use crate::kernels::Real;
use crate::kernels::lanes::map2;
use crate::memory::Array;
use crate::ops::copy::dense;
use crate::ops::dest::fresh;
use crate::ops::nn::planes::padding::Padding;
use crate::parallel;
use crate::tensor::View;
use faer::MatMut;
use realfft::num_complex::Complex;
use realfft::{RealFftPlanner, RealToComplex};

/// Frames whose spectra are transposed into columns at once, so that whole cache lines are written.
const TOGETHER: usize = 32;

pub struct Stft {
    pub n_fft: usize,
    pub hop_length: usize,
    pub win_length: usize,
    pub window: Option<View>,
    /// How the signal is extended so that frames are centred, if they are.
    pub center: Option<Padding>,
    pub normalized: bool,
    pub onesided: bool,
}

impl Stft {
    /// Gives `[batch x] frequencies x frames x 2`.
    pub fn run(&self, x: &View) -> Result<View> {
        let Self { n_fft, hop_length, win_length, .. } = *self;
        ensure!(matches!(x.ndim(), 1 | 2), Value, "it needs a signal or a batch of them, not size {}", x.shape());
        ensure!(
            n_fft > 0 && hop_length > 0,
            Value,
            "n_fft and hop_length must be positive, not {n_fft} and {hop_length}"
        );
        ensure!((1..=n_fft).contains(&win_length), Value, "win_length must be 1 to {n_fft}, not {win_length}");
        if let Some(window) = &self.window {
            ensure!(
                window.sizes() == [win_length],
                Value,
                "the window must have size {win_length}, not {}",
                window.shape()
            );
        }
        let (margin, last) = ((n_fft / 2) as i64, x.ndim() - 1);
        let signals = match self.center.filter(|_| margin > 0) {
            Some(padding) => padding.last(x, &[margin], &[margin])?,
            None => x.clone(),
        };
        let len = signals.sizes()[last];
        ensure!(n_fft <= len, Value, "n_fft is {n_fft}, but the signal has only {len} samples");
        let spectra = with_real!(x.dtype(), T => self.spectra::<T>(&signals, len)?);
        Ok(if x.ndim() == 1 { spectra.with(spectra.select(0, 0)) } else { spectra })
    }

    fn spectra<T: Real>(&self, signals: &View, len: usize) -> Result<View> {
        let (n_fft, samples) = (self.n_fft, dense::<T>(signals)?);
        let frames = (len - n_fft) / self.hop_length + 1;
        let bins = if self.onesided { n_fft / 2 + 1 } else { n_fft };
        let mut window = Array::<T>::zeroed(n_fft)?;
        let inside = &mut window[(n_fft - self.win_length) / 2..][..self.win_length];
        match &self.window {
            Some(given) => inside.copy_from_slice(&dense(given)?),
            None => inside.fill(T::ONE),
        }
        crate::memory::probe(n_fft.saturating_mul(768))?;
        let fft = RealFftPlanner::<T>::new().plan_fft_forward(n_fft);
        let signals = samples.len() / len;
        fresh(&[signals, bins, frames, 2], |out: &mut [T]| {
            let per_task =
                parallel::items_per_task(signals * frames, n_fft * 16).next_multiple_of(TOGETHER).min(frames);
            let (each, mut pairs) =
                (frames.div_ceil(per_task), out.as_chunks_mut::<2>().0.chunks_exact_mut(bins * frames));
            let mut rest = None;
            let tasks = (0..signals * each).map(|task| {
                let next = || MatMut::from_row_major_slice_mut(pairs.next().expect("counted"), bins, frames);
                let (out, first) = (rest.take().unwrap_or_else(next), task % each * per_task);
                let (own, later) = out.split_at_col_mut(per_task.min(frames - first));
                rest = Some(later).filter(|later| later.ncols() > 0);
                (own, &samples[task / each * len + first * self.hop_length..])
            });
            let work = (signals * frames).saturating_mul(n_fft * 16);
            parallel::each(tasks, work, |(out, samples)| self.transform(out, samples, &window, &*fft))
        })
    }

    /// Fills each column of `out` with the spectrum of one frame.
    fn transform<T: Real>(
        &self,
        mut out: MatMut<'_, [T; 2]>,
        samples: &[T],
        window: &[T],
        fft: &dyn RealToComplex<T>,
    ) -> Result<()> {
        let (n_fft, half) = (self.n_fft, fft.complex_len());
        let scale: T = crate::element::Element::cast(if self.normalized { (n_fft as f64).sqrt().recip() } else { 1.0 });
        let mut frame = Array::<T>::unfilled(n_fft)?;
        let mut spectra = Array::<Complex<T>>::unfilled(TOGETHER.min(out.ncols()) * half)?;
        let mut scratch = Array::<Complex<T>>::zeroed(fft.get_scratch_len())?;
        for first in (0..out.ncols()).step_by(TOGETHER) {
            let count = TOGETHER.min(out.ncols() - first);
            for (spectrum, nth) in spectra.chunks_exact_mut(half).zip(first..first + count) {
                let samples = &samples[nth * self.hop_length..];
                map2(narrow_arch(), &mut frame, samples, window, |sample, weight| sample * weight);
                fft.process_with_scratch(&mut frame, spectrum, &mut scratch).expect("the plan made these buffers");
            }
            for (bin, row) in out.as_mut().subcols_mut(first, count).row_iter_mut().enumerate() {
                let (from, sign) = if bin < half { (bin, scale) } else { (n_fft - bin, -scale) };
                let row = row.try_as_row_major_mut().expect("adjacent").as_slice_mut();
                for (out, value) in row.iter_mut().zip(spectra[from..].iter().step_by(half)) {
                    *out = [value.re * scale, value.im * sign];
                }
            }
        }
        Ok(())
    }
}
