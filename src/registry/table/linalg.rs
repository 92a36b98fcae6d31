//! Products, convolutions, the Fourier transform and linear algebra.

use crate::element::Scalar;
use crate::error::Result;
use crate::ops::linalg::product::{self, Addend, Form};
use crate::ops::linalg::{eigen, qr, singular, solve, symmetric};
use crate::ops::nn::planes::padding::Padding;
use crate::ops::signal::conv::convolve;
use crate::ops::signal::stft::Stft;
use crate::registry::call::Call;
use crate::registry::entry::Style::{InPlace, Shared};
use crate::registry::entry::{Entry, entry};
use crate::value::Value;

fn plain(c: &Call<'_>, form: Form) -> Result<Value> {
    c.give(product::product(c.dest(), form, None, Scalar::Int(1), &c.view(0)?, &c.view(1)?))
}

/// `at` is the position of the tensor that is added to.
fn added(c: &Call<'_>, form: Form, beta: Scalar, at: usize) -> Result<Value> {
    let addend = Addend { beta, base: &c.view(at)? };
    c.give(product::product(c.dest(), form, Some(addend), c.element(at + 1)?, &c.view(at + 2)?, &c.view(at + 3)?))
}

fn stft(c: &Call<'_>) -> Result<Value> {
    let n_fft = c.count(1)?;
    let padding = [Padding::Reflect, Padding::Zero, Padding::Replicate, Padding::Circular][c.choice(6)?];
    let stft = Stft {
        n_fft,
        hop_length: c.optional(2, Call::count)?.unwrap_or(n_fft / 4),
        win_length: c.optional(3, Call::count)?.unwrap_or(n_fft),
        window: c.optional(4, Call::view)?,
        center: c.flag(5).then_some(padding),
        normalized: c.flag(7),
        onesided: c.flag(8),
    };
    c.give(stft.run(&c.view(0)?))
}

macro_rules! added {
    ($name:literal, $form:ident, $doc:literal) => {
        entry(
            InPlace,
            $name,
            $doc,
            &[
                ("m, alpha:element=1, x, y -> tensor", |c| added(c, Form::$form, Scalar::Int(1), 0)),
                ("beta:element, m, alpha:element=1, x, y -> tensor", |c| added(c, Form::$form, c.element(0)?, 1)),
            ],
        )
    };
}

macro_rules! convolution {
    ($name:literal, $spatial:literal, $flip:literal, $doc:literal) => {
        entry(
            Shared,
            $name,
            $doc,
            &[("x, kernel, mode:V|F=V -> tensor", |c| {
                c.give(convolve(&c.view(0)?, &c.view(1)?, $spatial, $flip, !c.is_first_choice(2)?))
            })],
        )
    };
}

pub static TABLE: &[Entry] = &[
    entry(Shared, "mv", "A matrix times a vector.", &[("x, y -> tensor", |c| plain(c, Form::MatrixVector))]),
    entry(Shared, "mm", "A matrix times a matrix.", &[("x, y -> tensor", |c| plain(c, Form::Matrices))]),
    entry(
        Shared,
        "bmm",
        "The products of two batches of matrices.",
        &[("x, y -> tensor", |c| plain(c, Form::Batches))],
    ),
    entry(Shared, "ger", "The outer product of two vectors.", &[("x, y -> tensor", |c| plain(c, Form::Outer))]),
    added!("addmv", MatrixVector, "beta * m + alpha * mv(x, y)."),
    added!("addmm", Matrices, "beta * m + alpha * mm(x, y)."),
    added!("addr", Outer, "beta * m + alpha * ger(x, y)."),
    added!("baddbmm", Batches, "beta * m + alpha * bmm(x, y)."),
    added!("addbmm", SummedBatches, "beta * m + alpha * the sum of the matrices of bmm(x, y)."),
    entry(
        Shared,
        "cross",
        "Cross products along dim, by default the first of size 3.",
        &[("x, other, dim:position? -> tensor", |c| {
            let x = c.view(0)?;
            c.give(product::cross(c.dest(), &x, &c.view(1)?, c.optional(2, |c, nth| c.dim(nth, &x))?))
        })],
    ),
    entry(
        Shared,
        "match",
        "gain times the squared distance from each row of x to each row of other.",
        &[("x, other, gain:element=1 -> tensor", |c| {
            c.give(product::distances(c.dest(), &c.view(0)?, &c.view(1)?, c.element(2)?))
        })],
    ),
    convolution!(
        "conv2",
        2,
        true,
        "2-D convolution, valid or full, of a plane, of planes in pairs, or with a bank of kernels."
    ),
    convolution!("xcorr2", 2, false, "conv2 without flipping the kernel."),
    convolution!(
        "conv3",
        3,
        true,
        "3-D convolution, valid or full, of a volume, of volumes in pairs, or with a bank of kernels."
    ),
    convolution!("xcorr3", 3, false, "conv3 without flipping the kernel."),
    entry(
        Shared,
        "stft",
        "The short-time Fourier transform: [batch x] frequencies x frames x (real, imaginary).",
        &[(
            "x, n_fft:count, hop_length:count?, win_length:count?, window?, center:flag=true, \
         pad_mode:reflect|constant|replicate|circular=reflect, normalized:flag=false, onesided:flag=true -> tensor",
            stft,
        )],
    ),
    entry(
        Shared,
        "gesv",
        "Solves a X = b; also gives the LU factors.",
        &[("b, a -> tensor, tensor", |c| c.give_all(solve::gesv(&c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Shared,
        "gels",
        "The least-squares or least-norm solution of a X = b; also gives the packed factors.",
        &[("b, a -> tensor, tensor", |c| c.give_all(qr::gels(&c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Shared,
        "trtrs",
        "Solves a X = b for a triangular a, transposed with T, with a unit diagonal with U.",
        &[("b, a, uplo:U|L=U, trans:T|N=N, diag:U|N=N -> tensor, tensor", |c| {
            c.give_all(solve::trtrs(
                &c.view(0)?,
                &c.view(1)?,
                c.is_first_choice(2)?,
                c.is_first_choice(3)?,
                c.is_first_choice(4)?,
            ))
        })],
    ),
    entry(
        Shared,
        "inverse",
        "The inverse of a square matrix.",
        &[("a -> tensor", |c| c.give(solve::inverse(&c.view(0)?)))],
    ),
    entry(
        Shared,
        "potrf",
        "The upper or lower Cholesky factor.",
        &[("a, uplo:U|L=U -> tensor", |c| c.give(solve::potrf(&c.view(0)?, c.is_first_choice(1)?)))],
    ),
    entry(
        Shared,
        "potrs",
        "Solves a X = b from the Cholesky factor of a.",
        &[("b, factor, uplo:U|L=U -> tensor", |c| {
            c.give(solve::potrs(&c.view(0)?, &c.view(1)?, c.is_first_choice(2)?))
        })],
    ),
    entry(
        Shared,
        "potri",
        "The inverse of a matrix from its Cholesky factor.",
        &[("factor, uplo:U|L=U -> tensor", |c| c.give(solve::potri(&c.view(0)?, c.is_first_choice(1)?)))],
    ),
    entry(
        Shared,
        "pstrf",
        "The Cholesky factor with pivoting, and the pivots. A negative tol means the default.",
        &[("a, uplo:U|L=U, tol:number=-1 -> tensor, pivots", |c| {
            c.give_all(solve::pstrf(
                &c.view(0)?,
                c.is_first_choice(1)?,
                Some(c.real(2)).filter(|&tolerance| tolerance >= 0.0),
            ))
        })],
    ),
    entry(
        Shared,
        "symeig",
        "The ascending eigenvalues of a symmetric matrix, and with V its eigenvectors as columns.",
        &[("a, jobz:V|N=N, uplo:U|L=U -> tensor, tensor", |c| {
            c.give_all(symmetric::symeig(&c.view(0)?, c.is_first_choice(1)?, c.is_first_choice(2)?))
        })],
    ),
    entry(
        Shared,
        "eig",
        "The eigenvalues as rows of (real, imaginary), and with V the right eigenvectors as columns.",
        &[("a, jobvr:V|N=N -> tensor, tensor", |c| c.give_all(eigen::eig(&c.view(0)?, c.is_first_choice(1)?)))],
    ),
    entry(
        Shared,
        "svd",
        "U, S and V with a = U diag(S) V'. Thin, or square with A.",
        &[("a, jobu:A|S=S -> tensor, tensor, tensor", |c| {
            c.give_all(singular::svd(&c.view(0)?, c.is_first_choice(1)?))
        })],
    ),
    entry(Shared, "qr", "The thin Q and R.", &[("a -> tensor, tensor", |c| c.give_all(qr::qr(&c.view(0)?)))]),
    entry(
        Shared,
        "geqrf",
        "R with the Householder reflectors below it, and their factors tau.",
        &[("a -> tensor, tensor", |c| c.give_all(qr::geqrf(&c.view(0)?)))],
    ),
    entry(
        Shared,
        "orgqr",
        "Q from the results of geqrf.",
        &[("packed, tau -> tensor", |c| c.give(qr::orgqr(&c.view(0)?, &c.view(1)?)))],
    ),
    entry(
        Shared,
        "ormqr",
        "Multiplies other by the Q of geqrf, from the left or the right, transposed with T.",
        &[("packed, tau, other, side:L|R=L, trans:T|N=N -> tensor", |c| {
            c.give(qr::ormqr(&c.view(0)?, &c.view(1)?, &c.view(2)?, c.is_first_choice(3)?, c.is_first_choice(4)?))
        })],
    ),
];
