//! Counts the positions of an `argmax` in 32 bits, where its values have no more.
//!
//! ```text
//! reduce(x, iota(i64))     →     reduce(x, iota(i32)), and then convert its position to i64
//! ```
//!
//! Masks for lanes of two widths must be packed and unpacked at every step, which costs more than the comparisons do.

use wootz_ir::{Builder, Computation, ElementType, Op, Result, Tensor};

use crate::rebuild::{Replacement, rebuild_if};

const WIDE: ElementType = ElementType::I64;
const NARROW: ElementType = ElementType::I32;

pub fn run(function: &Computation) -> Result<Computation> {
    rebuild_if(function, |op| matches!(op, Op::Reduce { combiner, .. } if only_ranks(combiner)), narrowed)
}

/// Whether a combiner has wide integers beside narrower values, and only compares and selects the former.
fn only_ranks(combiner: &Computation) -> bool {
    let elements = || combiner.results().iter().map(|&result| combiner.ty(result).element);
    let keeps_range = |node: &wootz_ir::Node| {
        matches!(node.op, Op::Compare { .. } | Op::Select)
            || node.operands.iter().chain(&node.results).all(|&value| combiner.ty(value).element != WIDE)
    };
    elements().filter(|&element| element == WIDE).count() == 1
        && elements().filter(|element| element.bits() <= NARROW.bits()).count() + 1 == elements().count()
        && elements().count() > 1
        && combiner.nodes().iter().all(keeps_range)
}

fn narrowed<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    let Op::Reduce { axes, combiner } = op else { return Ok(None) };
    let fits = |x: &Tensor| match builder.so_far().producer(x.value()).map(|node| &node.op) {
        Some(Op::Iota { ty, axis }) => i32::try_from(ty.dims[*axis]).is_ok(),
        Some(Op::Constant(literal)) if x.rank() == 0 => {
            literal.integer_at(0).is_some_and(|x| i32::try_from(x).is_ok())
        }
        _ => false,
    };
    if !only_ranks(combiner) || !operands.iter().filter(|x| x.element() == WIDE).all(fits) {
        return Ok(None);
    }
    let narrow = |element| if element == WIDE { NARROW } else { element };
    let types = Vec::from_iter(
        combiner.types(combiner.parameters()).iter().map(|ty| ty.with_element(narrow(ty.element))),
    );
    let combiner = Builder::try_function(combiner.name(), &types, |inner, x| {
        combiner.replay(x.iter().copied(), |node, operands| inner.apply_many(node.op.clone(), operands))
    })?;
    let new = Vec::from_iter(operands.iter().map(|&x| {
        let iota = match builder.so_far().producer(x.value()).map(|node| &node.op) {
            Some(&Op::Iota { axis, .. }) if x.element() == WIDE => Some(axis),
            _ => None,
        };
        iota.map_or_else(|| x.convert(narrow(x.element())), |axis| x.positions(axis, NARROW))
    }));
    let results = builder.apply_many(Op::Reduce { axes: axes.clone(), combiner }, &new)?;
    Ok(Some(
        results.iter().zip(operands).map(|(result, operand)| result.convert(operand.element())).collect(),
    ))
}
