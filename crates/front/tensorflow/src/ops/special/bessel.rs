//! Bessel functions of orders 0 and 1. Each is a series about zero, and one about infinity beyond a point.

use std::f64::consts::{FRAC_2_PI, PI};

use wootz_ir::{Tensor, UnaryOp};

use super::Series;
use super::coefficients::*;

pub(super) fn i0e(x: Tensor<'_>) -> Tensor<'_> {
    let x = x.abs();
    (I0_NEAR.at(x) / (x + 2.0)).unless(x.gt(8.0), I0_FAR.at(1.0 / x) / x.sqrt())
}

pub(super) fn i0(x: Tensor<'_>) -> Tensor<'_> {
    i0e(x) * x.abs().exp()
}

pub(super) fn i1(x: Tensor<'_>) -> Tensor<'_> {
    x.unary(UnaryOp::BesselI1e) * x.abs().exp()
}

/// `exp(x) K(x)`, from `K` itself near zero.
fn scaled_k<'b>(x: Tensor<'b>, near: Tensor<'b>, far: &Series) -> Tensor<'b> {
    (near * x.exp()).unless(x.gt(2.0), far.at(1.0 / x) / x.sqrt()).unless(x.le(0.0), f64::INFINITY)
}

pub(super) fn k0e(x: Tensor<'_>) -> Tensor<'_> {
    scaled_k(x, K0_NEAR.at(x * x) - (x * 0.5).log() * i0(x), &K0_FAR)
}

pub(super) fn k1e(x: Tensor<'_>) -> Tensor<'_> {
    scaled_k(x, K1_NEAR.at(x * x) / x + (x * 0.5).log() * i1(x), &K1_FAR)
}

/// `K`, from its scaled form.
pub(super) fn k<'b>(x: Tensor<'b>, scaled: fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    scaled(x) * (-x).exp()
}

/// `J` and `Y` of one order for a large positive `x`, in Hankel's form. The phase comes from the sine and
/// cosine of `x` itself, since subtracting an angle from it would round.
fn waves(x: Tensor<'_>, order: usize) -> [Tensor<'_>; 2] {
    let (sum, difference) = (x.sin() + x.cos(), x.sin() - x.cos());
    let (cos, sin, p, q) = match order {
        0 => (sum, difference, &HANKEL_P0, &HANKEL_Q0),
        _ => (difference, -sum, &HANKEL_P1, &HANKEL_Q1),
    };
    let (inverse_square, root) = (1.0 / (x * x), (PI * x).sqrt());
    let (p, q) = (p.at(inverse_square), q.at(inverse_square) / x);
    [(p * cos - q * sin) / root, (p * sin + q * cos) / root]
}

const WAVES_FROM: f64 = 5.0;

pub(super) fn j0(x: Tensor<'_>) -> Tensor<'_> {
    J0_NEAR.at(x * x).unless(x.abs().gt(WAVES_FROM), waves(x.abs(), 0)[0])
}

pub(super) fn j1(x: Tensor<'_>) -> Tensor<'_> {
    (x * J1_NEAR.at(x * x)).unless(x.abs().gt(WAVES_FROM), x.sign() * waves(x.abs(), 1)[0])
}

fn y<'b>(x: Tensor<'b>, order: usize, near: Tensor<'b>) -> Tensor<'b> {
    near.unless(x.gt(WAVES_FROM), waves(x, order)[1]).unless(x.le(0.0), f64::NEG_INFINITY)
}

pub(super) fn y0(x: Tensor<'_>) -> Tensor<'_> {
    y(x, 0, Y0_NEAR.at(x * x) + FRAC_2_PI * x.log() * J0_NEAR.at(x * x))
}

pub(super) fn y1(x: Tensor<'_>) -> Tensor<'_> {
    y(x, 1, x * Y1_NEAR.at(x * x) + FRAC_2_PI * (x.log() * x * J1_NEAR.at(x * x) - 1.0 / x))
}
