//! Rules for random numbers.

use std::f64::consts::SQRT_2;

use wootz_ir::{ElementType, Op, RngAlgorithm, Tensor, TensorType, UnaryOp};

use super::site::{Outputs, Site};
use crate::Result;

pub(super) fn bits<'b>(site: &Site<'b>, state: &[Tensor<'b>], ty: TensorType) -> Outputs<'b> {
    let algorithm = match site.get("rng_algorithm")? {
        // XLA's choice on a CPU.
        "DEFAULT" => RngAlgorithm::Philox,
        _ => site.case("rng_algorithm", RngAlgorithm::ALL, RngAlgorithm::name)?,
    };
    site.emit_on(Op::RngBits { algorithm, ty }, state)
}

/// Bits that differ each time the op runs.
pub(super) fn fresh_bits<'b>(site: &Site<'b>, ty: TensorType) -> Result<Tensor<'b>> {
    let seed = site.emit_on(Op::Seed, &[])?;
    Ok(site.emit_on(Op::RngBits { algorithm: RngAlgorithm::Philox, ty }, &seed)?[1])
}

pub(super) fn rng<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [a, b, shape] = site.operands()?;
    let element = a.element();
    let is_normal = site.case("rng_distribution", &["UNIFORM", "NORMAL"], |name| name)? == "NORMAL";
    ensure!(
        a.rank() == 0 && a.ty() == b.ty(),
        "expected two scalars of one type, found a {} and a {}",
        a.ty(),
        b.ty()
    );
    ensure!(
        element.is_float() || element.integer_range().is_some() && !is_normal,
        "this distribution has no values of type {element}"
    );

    let bits = fresh_bits(site, TensorType::new(ElementType::U64, &site.result_shape(shape)?))?;
    if !element.is_float() {
        let [low, high] = [a, b].map(|bound| bound.convert(ElementType::U64));
        return Ok(vec![(low + bits % (high - low)).convert(element)]);
    }
    // Odd multiples of 2^-53, which lie strictly between 0 and 1.
    let unit = (bits.shift_right_logical(11) | 1).convert(ElementType::F64) * 0.5f64.powi(53);
    let [first, second] = [a, b].map(|parameter| parameter.convert(ElementType::F64));
    if is_normal {
        return Ok(vec![
            (first + second * ((unit * 2.0 - 1.0).unary(UnaryOp::ErfInv) * SQRT_2)).convert(element),
        ]);
    }
    // Rounding may reach the upper bound, which is excluded.
    let sample = (first + (second - first) * unit).convert(element);
    Ok(vec![sample.lt(b).select(sample, a)])
}
