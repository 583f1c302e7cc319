//! Special functions.

mod bessel;
mod coefficients;
mod incomplete;
mod integrals;

use wootz_ir::{BinaryOp, ElementType, Tensor, UnaryOp};

use super::elementwise::{binary, map, unary, zip};
use super::operands::{common_element, widened};
use super::shapes::broadcast;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Erf(x) -> y", |cx| unary(cx, UnaryOp::Erf)),
    one("Erfc(x) -> y", |cx| unary(cx, UnaryOp::Erfc)),
    one("Erfinv(x) -> y", |cx| unary(cx, UnaryOp::ErfInv)),
    one("Ndtri(x) -> y", |cx| real(cx, integrals::normal_quantile)),
    one("Lgamma(x) -> y", |cx| unary(cx, UnaryOp::Lgamma)),
    one("Digamma(x) -> y", |cx| map(cx, |x| x.unary(UnaryOp::Digamma).unless(x.eq(0), f64::NEG_INFINITY))),
    one("Polygamma(a, x) -> z", |cx| {
        zip(cx, |n, x| n.binary(BinaryOp::Polygamma, x).unless(n.eq(0) & x.eq(0), f64::NAN))
    }),
    one("Zeta(x, q) -> z", |cx| binary(cx, BinaryOp::Zeta)),
    one("Igamma(a, x) -> z", |cx| iterated(cx, incomplete::lower_gamma)),
    one("Igammac(a, x) -> z", |cx| iterated(cx, incomplete::upper_gamma)),
    one("IgammaGradA(a, x) -> z", |cx| iterated(cx, incomplete::lower_gamma_slope)),
    one("RandomGammaGrad(alpha, sample) -> output", |cx| iterated(cx, incomplete::gamma_sample_slope)),
    one("Betainc(a, b, x) -> z", |cx| iterated(cx, incomplete::beta)),
    one("BesselI0(x) -> y", |cx| real(cx, bessel::i0)),
    one("BesselI0e(x) -> y", |cx| real(cx, bessel::i0e)),
    one("BesselI1(x) -> y", |cx| real(cx, bessel::i1)),
    one("BesselI1e(x) -> y", |cx| unary(cx, UnaryOp::BesselI1e)),
    one("BesselK0(x) -> y", |cx| real(cx, |x| bessel::k(x, bessel::k0e))),
    one("BesselK0e(x) -> y", |cx| real(cx, bessel::k0e)),
    one("BesselK1(x) -> y", |cx| real(cx, |x| bessel::k(x, bessel::k1e))),
    one("BesselK1e(x) -> y", |cx| real(cx, bessel::k1e)),
    one("BesselJ0(x) -> y", |cx| real(cx, bessel::j0)),
    one("BesselJ1(x) -> y", |cx| real(cx, bessel::j1)),
    one("BesselY0(x) -> y", |cx| real(cx, bessel::y0)),
    one("BesselY1(x) -> y", |cx| real(cx, bessel::y1)),
    one("Dawsn(x) -> y", |cx| real(cx, integrals::dawson)),
    one("Expint(x) -> y", |cx| real(cx, integrals::exponential)),
    one("FresnelCos(x) -> y", |cx| real(cx, |x| integrals::fresnel(x)[0])),
    one("FresnelSin(x) -> y", |cx| real(cx, |x| integrals::fresnel(x)[1])),
    one("Spence(x) -> y", |cx| real(cx, integrals::spence)),
];

/// A function that is written for `f32` and `f64`.
fn real<'b>(cx: Context<'b>, function: fn(Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
    Ok(function(widened(cx.input(0))?).convert(cx.input(0).element()))
}

/// A function that is written for `f64`, as it loses digits to cancellation.
fn iterated<'b, const N: usize>(
    cx: Context<'b>,
    function: fn([Tensor<'b>; N]) -> Result<Tensor<'b>>,
) -> Result<Tensor<'b>> {
    let element = common_element(&cx.inputs::<N>())?;
    ensure!(element.is_float(), "expected floating-point elements, found {element}");
    Ok(function(broadcast(cx.inputs())?.map(|x| x.convert(ElementType::F64)))?.convert(element))
}

/// A function on an interval, as a sum of Chebyshev polynomials.
struct Series {
    low: f64,
    high: f64,
    coefficients: &'static [f64],
}

impl Series {
    /// The sum by Clenshaw's recurrence, without the terms that are too small for `x`'s type.
    fn at<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        let negligible =
            if x.element() == ElementType::F64 { 0.0 } else { 1e-9 * self.coefficients[0].abs() };
        let t = x * (2.0 / (self.high - self.low)) - (self.high + self.low) / (self.high - self.low);
        let (twice, zero) = (t + t, x.full_like(0.0));
        let terms = self.coefficients[1..].iter().rev().skip_while(|term| term.abs() < negligible);
        let (last, before) =
            terms.fold((zero, zero), |(last, before), &term| (twice * last + (term - before), last));
        t * last - before + self.coefficients[0]
    }
}
