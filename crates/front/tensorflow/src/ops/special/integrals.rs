//! Functions of one variable that are defined by an integral, or as the inverse of one.

use std::f64::consts::{PI, SQRT_2, TAU};

use wootz_ir::{Tensor, UnaryOp};

use super::coefficients::*;

/// The inverse of the standard normal distribution. In the tails `2p - 1` would round `p` away.
pub(super) fn normal_quantile(p: Tensor<'_>) -> Tensor<'_> {
    let tail = p.min(1.0 - p);
    let estimate = (-2.0 * tail.log()).sqrt();
    let distance = (estimate * QUANTILE_TAIL.at(estimate.log())).unless(tail.eq(0.0), f64::INFINITY);
    let centre = SQRT_2 * (2.0 * p - 1.0).unary(UnaryOp::ErfInv);
    centre.unless(tail.lt(0.125), distance.unless(p.lt(0.5), -distance))
}

pub(super) fn dawson(x: Tensor<'_>) -> Tensor<'_> {
    let square = x * x;
    (x * DAWSON_NEAR.at(x.abs()) / (square + 1.0)).unless(square.gt(36.0), DAWSON_FAR.at(1.0 / square) / x)
}

/// `Ei(x)`, for `x >= 0`.
pub(super) fn exponential(x: Tensor<'_>) -> Tensor<'_> {
    const EULER: f64 = 0.577_215_664_901_532_9;
    let near = EULER + x.log() + x * EI_NEAR.at(x) * (0.5 * x).exp();
    let far = EI_MIDDLE.at(1.0 / x).unless(x.gt(40.0), EI_FAR.at(1.0 / x));
    near.unless(x.gt(6.0), x.exp() * (far / x))
}

/// The cosine and the sine integral.
pub(super) fn fresnel(x: Tensor<'_>) -> [Tensor<'_>; 2] {
    // Both have long settled at this bound, whose square is finite.
    let size = x.abs().min(1e18);
    let square = size * size;
    let (fourth, turns) = (square * square, square * 0.25);
    let angle = TAU * (turns - turns.floor());
    let (f, g) = (FRESNEL_F.at(1.0 / fourth) / size, FRESNEL_G.at(1.0 / fourth) / size / square);
    let near = [FRESNEL_COS.at(fourth), FRESNEL_SIN.at(fourth) * square];
    let far = [0.5 + f * angle.sin() - g * angle.cos(), 0.5 - f * angle.cos() - g * angle.sin()];
    [0, 1].map(|kind| (x * near[kind]).unless(size.gt(1.75), x.sign() * far[kind]))
}

/// The dilogarithm of `1 - x`, for a finite `x >= 0`.
pub(super) fn spence(x: Tensor<'_>) -> Tensor<'_> {
    let (inverts, log) = (x.gt(2.0), x.log());
    let y = x.unless(inverts, 1.0 / x);
    let reflects = y.lt(0.5);
    let z = (1.0 - y).unless(reflects, y);
    let direct = z * DILOGARITHM.at(z);
    let product = (log.unless(inverts, -log) * (-y).log1p()).unless(x.eq(0.0), 0.0);
    let own = direct.unless(reflects, PI * PI / 6.0 - product - direct);
    own.unless(inverts, -0.5 * log * log - own)
}
