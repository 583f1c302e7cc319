//! Fourier transforms over the last one, two or three axes.

use wootz_ir::{FftKind, Op, Tensor};

use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("FFT(input) -> output", |cx| complex(cx, FftKind::Forward, 1)),
    one("FFT2D(input) -> output", |cx| complex(cx, FftKind::Forward, 2)),
    one("FFT3D(input) -> output", |cx| complex(cx, FftKind::Forward, 3)),
    one("IFFT(input) -> output", |cx| complex(cx, FftKind::Inverse, 1)),
    one("IFFT2D(input) -> output", |cx| complex(cx, FftKind::Inverse, 2)),
    one("IFFT3D(input) -> output", |cx| complex(cx, FftKind::Inverse, 3)),
    one("RFFT(input, const fft_length) -> output", |cx| real(cx, FftKind::RealForward, 1)),
    one("RFFT2D(input, const fft_length) -> output", |cx| real(cx, FftKind::RealForward, 2)),
    one("RFFT3D(input, const fft_length) -> output", |cx| real(cx, FftKind::RealForward, 3)),
    one("IRFFT(input, const fft_length) -> output", |cx| real(cx, FftKind::RealInverse, 1)),
    one("IRFFT2D(input, const fft_length) -> output", |cx| real(cx, FftKind::RealInverse, 2)),
    one("IRFFT3D(input, const fft_length) -> output", |cx| real(cx, FftKind::RealInverse, 3)),
];

fn first_axis(x: Tensor, axes: usize) -> Result<usize> {
    x.rank().checked_sub(axes).ok_or_else(|| invalid!("cannot transform {axes} axes of a {}", x.ty()))
}

fn complex(cx: Context<'_>, kind: FftKind, axes: usize) -> Result<Tensor<'_>> {
    let x = cx.input(0);
    Ok(x.apply(Op::Fft { kind, lengths: x.dims()[first_axis(x, axes)?..].into() }))
}

/// An axis that is longer than the transform needs is cropped, and an empty one stands for zeros.
fn real(cx: Context<'_>, kind: FftKind, axes: usize) -> Result<Tensor<'_>> {
    let (mut x, dims, lengths) = (cx.input(0), cx.input(0).dims(), cx.sizes(1)?);
    ensure!(lengths.len() == axes, "fft_length must have {axes} elements, but is {lengths:?}");
    for (axis, &length) in (first_axis(x, axes)?..).zip(&lengths) {
        let is_halved = kind == FftKind::RealInverse && axis == dims.len() - 1 && length > 0;
        let (size, needed) = (dims[axis], if is_halved { length / 2 + 1 } else { length });
        ensure!(size >= needed || size == 0, "axis {axis} has size {size}, but the transform needs {needed}");
        x = x.pad_axis(x.scalar_like(0.0), axis, 0, needed as i64 - size as i64);
    }
    Ok(x.apply(Op::Fft { kind, lengths }))
}
