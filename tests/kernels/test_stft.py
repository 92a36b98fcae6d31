"""The short-time Fourier transform, against NumPy's FFT of each frame."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import torch7rs as t7
from support.operands import FLOATS, assert_same, epsilon, lay_out, like, operands, sample, values

NUMPY_PADDING = {"reflect": "reflect", "constant": "constant", "replicate": "edge", "circular": "wrap"}
OPTIONS = {
    "center": st.booleans(),
    "pad_mode": st.sampled_from(list(NUMPY_PADDING)),
    "normalized": st.booleans(),
    "onesided": st.booleans(),
}


def reference(a, n_fft, hop, window, center=True, pad_mode="reflect", normalized=False, onesided=True):
    if center:
        a = np.pad(a, [(0, 0)] * (a.ndim - 1) + [(n_fft // 2,) * 2], NUMPY_PADDING[pad_mode])
    left = (n_fft - len(window)) // 2
    window = np.pad(window.astype(np.float64), (left, n_fft - len(window) - left))
    frames = sliding_window_view(a, n_fft, -1)[..., ::hop, :] * window
    spectra = (np.fft.rfft if onesided else np.fft.fft)(frames, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return np.stack([spectra.real, spectra.imag], -1).astype(a.dtype)


@given(
    n_fft=st.integers(2, 40) | st.sampled_from([64, 127, 400]),
    extra=st.integers(0, 300),
    batch=st.lists(st.integers(1, 3), max_size=1),
    hop=st.integers(1, 50),
    options=st.fixed_dictionaries(OPTIONS),
    data=st.data(),
)
def test_every_option(n_fft, extra, batch, hop, options, data):
    x = data.draw(operands(FLOATS, (*batch, n_fft + extra), "real"))
    window = data.draw(like(x, "real", (data.draw(st.integers(1, n_fft)),)))
    got = t7.stft(x, n_fft, hop_length=hop, win_length=len(window), window=window, **options)
    assert_same(got, reference(values(x), n_fft, hop, values(window), **options), atol=8 * n_fft * epsilon(x))


def test_a_batch_whose_signals_are_each_shared_between_tasks():
    t7.setnumthreads(3)
    a = sample("float32", (3, 9001), "real")
    for n_fft, onesided in [(1, True), (33, False), (64, True)]:
        expected = reference(a, n_fft, 7, np.ones(n_fft), onesided=onesided)
        assert_same(t7.stft(lay_out(a), n_fft, 7, onesided=onesided), expected, atol=1e-4)


def test_defaults_on_a_long_signal():
    a = sample("float64", (2, 50_001), "real")
    assert_same(t7.stft(lay_out(a), 512), reference(a, 512, 128, np.ones(512)), atol=1e-11)
    assert_same(t7.stft(lay_out(a), 512, 200, 300), reference(a, 512, 200, np.ones(300)), atol=1e-11)
