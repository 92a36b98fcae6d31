//! The short-time Fourier transform, with PyTorch's arguments.

use super::copy::{converted, dense};
use super::dest::fresh;
use super::nn::resample::Padding;
use crate::error::Result;
use crate::exec;
use crate::exec::simd::narrow_arch;
use crate::kernels::Real;
use crate::memory::Array;
use crate::tensor::View;
use realfft::RealFftPlanner;
use realfft::num_complex::Complex;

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
        let margin = (n_fft / 2) as i64;
        let signals = match self.center {
            Some(padding) => padding.along(x, x.ndim() - 1, margin, margin)?,
            None => x.clone(),
        };
        let len = signals.sizes()[x.ndim() - 1];
        ensure!(n_fft <= len, Value, "n_fft is {n_fft}, but the signal has only {len} samples");
        let spectra = with_real!(x.dtype(), T => self.frames::<T>(&signals, len)?);
        let spectra = spectra.with(spectra.transpose(1, 2));
        converted(&if x.ndim() == 1 { spectra.with(spectra.select(0, 0)) } else { spectra }, x.dtype())
    }

    fn frames<T: Real>(&self, signals: &View, len: usize) -> Result<View> {
        let (n_fft, samples) = (self.n_fft, dense::<T>(signals)?);
        let frames = (len - n_fft) / self.hop_length + 1;
        let bins = if self.onesided { n_fft / 2 + 1 } else { n_fft };
        let mut window = Array::<T>::zeroed(n_fft)?;
        let inside = &mut window[(n_fft - self.win_length) / 2..][..self.win_length];
        match &self.window {
            Some(given) => inside.copy_from_slice(&dense(given)?),
            None => inside.fill(T::ONE),
        }
        let scale: T = crate::element::Element::cast(if self.normalized { (n_fft as f64).sqrt().recip() } else { 1.0 });
        crate::memory::probe(n_fft.saturating_mul(768))?;
        let fft = RealFftPlanner::<T>::new().plan_fft_forward(n_fft);
        fresh(&[samples.len() / len, frames, bins, 2], |out: &mut [T]| {
            let (per_task, work) = (exec::items_per_task(out.len() / (2 * bins), n_fft * 16), out.len() * 16);
            exec::each(out.chunks_mut(per_task * 2 * bins).enumerate(), work, |(task, out)| {
                let mut frame = Array::<T>::unfilled(n_fft)?;
                let mut spectrum = Array::<Complex<T>>::zeroed(fft.complex_len())?;
                let mut scratch = Array::<Complex<T>>::zeroed(fft.get_scratch_len())?;
                for (out, nth) in out.chunks_exact_mut(2 * bins).zip(task * per_task..) {
                    let start = nth / frames * len + nth % frames * self.hop_length;
                    crate::kernels::lanes::map2(
                        narrow_arch(),
                        &mut frame,
                        &samples[start..],
                        &window,
                        |sample, weight| sample * weight,
                    );
                    fft.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                        .expect("the plan made these buffers");
                    for (bin, out) in out.chunks_exact_mut(2).enumerate() {
                        let value = spectrum.get(bin).copied().unwrap_or_else(|| spectrum[n_fft - bin].conj());
                        out.copy_from_slice(&[value.re * scale, value.im * scale]);
                    }
                }
                Ok(())
            })
        })
    }
}
