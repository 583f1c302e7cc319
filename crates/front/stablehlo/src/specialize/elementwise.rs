//! Rules for ops that work element by element.

use wootz_ir::{BinaryOp, Dims, Direction, Op, Tensor, UnaryOp};

use super::rules::Rule;
use super::site::{Outputs, Site};
use crate::Result;
use crate::attribute::Attributes;

/// The unary or binary op of this name.
pub(super) fn named(name: &str) -> Option<Op> {
    let binary = BinaryOp::ALL.iter().find(|op| op.name() == name).map(|&op| Op::Binary(op));
    binary.or_else(|| UnaryOp::ALL.iter().find(|op| op.name() == name).map(|&op| Op::Unary(op)))
}

pub(super) fn find(name: &str) -> Option<Rule> {
    named(name)?;
    Some(|site| {
        check_accuracy(site)?;
        site.emit(named(site.name).ok_or_else(|| invalid!("there is no such op"))?)
    })
}

/// A request for accuracy is checked but changes nothing: each function has one implementation.
fn check_accuracy(site: &Site) -> Result<()> {
    let Some(accuracy) = site.optional::<&Attributes>("result_accuracy")? else { return Ok(()) };
    let bounds: [f64; 3] =
        [accuracy.or_default("atol")?, accuracy.or_default("rtol")?, accuracy.or_default("ulps")?];
    ensure!(
        bounds.iter().all(|&bound| bound >= 0.0),
        "the tolerances of `result_accuracy` must not be negative"
    );
    let mode = accuracy.case("mode", &["DEFAULT", "HIGHEST", "TOLERANCE"], |name| name)?;
    ensure!(mode == "TOLERANCE" || bounds == [0.0; 3], "the accuracy mode {mode} takes no tolerances");
    Ok(())
}

pub(super) fn comparison(site: &Site) -> Result<Op> {
    const ORDERS: &[&str] = &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"];
    let direction = site.case("comparison_direction", Direction::ALL, Direction::name)?;
    let is_given = site.optional::<&str>("compare_type")?.is_some();
    Ok(Op::Compare {
        direction,
        total_order: is_given && site.case("compare_type", ORDERS, |name| name)? == "TOTALORDER",
    })
}

pub(super) fn compare<'b>(site: &Site<'b>) -> Outputs<'b> {
    site.emit(comparison(site)?)
}

/// `x`, repeated to the shape of `partner` if it is a scalar.
fn spread<'b>(x: Tensor<'b>, partner: Tensor<'b>) -> Tensor<'b> {
    if x.rank() == 0 { x.splat(&partner.dims()) } else { x }
}

pub(super) fn select<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [predicate, on_true, on_false] = site.operands()?;
    site.emit_on(Op::Select, &[spread(predicate, on_true), on_true, on_false])
}

pub(super) fn clamp<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [low, x, high] = site.operands()?;
    let raised = site.emit_on(Op::Binary(BinaryOp::Maximum), &[x, spread(low, x)])?[0];
    site.emit_on(Op::Binary(BinaryOp::Minimum), &[raised, spread(high, x)])
}

/// Whether StableHLO has this bitcast. The IR also has some between complex and real types, and
/// between types that fill the same bytes but differ in width.
pub(crate) fn is_standard_bitcast(from: wootz_ir::ElementType, to: wootz_ir::ElementType) -> bool {
    from.is_complex() == to.is_complex()
        && from.bits().max(to.bits()).is_multiple_of(from.bits().min(to.bits()))
}

pub(super) fn bitcast<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([x], to) = (site.operands()?, site.result_element()?);
    ensure!(is_standard_bitcast(x.element(), to), "cannot bitcast {} to {to}", x.element());
    site.emit(Op::Bitcast(to))
}

pub(super) fn reduce_precision<'b>(site: &Site<'b>) -> Outputs<'b> {
    let bits = |name| u32::try_from(site.get::<usize>(name)?).map_err(|_| invalid!("`{name}` is too large"));
    site.emit(Op::ReducePrecision {
        exponent_bits: bits("exponent_bits")?,
        mantissa_bits: bits("mantissa_bits")?,
    })
}

pub(super) fn map<'b>(site: &Site<'b>) -> Outputs<'b> {
    let results = site.emit(Op::Map(site.scalar_function("mapped function", 0)?))?;
    let axes: Dims = site.get("dimensions")?;
    ensure!(
        axes.iter().copied().eq(0..results[0].rank()),
        "`dimensions` must list every axis in order, but is {axes:?}"
    );
    Ok(results)
}
