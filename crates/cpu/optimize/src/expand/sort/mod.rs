//! Puts `Sort` and `TopK` in the forms that are sorted quickly.
//!
//! The sorted axis becomes the last. A comparator that orders by keys gives way to keys that are computed
//! once, by element-wise ops, and a comparator that is one comparison. Comparators must already be flat.

mod keys;
#[cfg(test)]
mod tests;

use wootz_ir::{Builder, Computation, Dims, Direction, ElementType, Op, Result, Specials, Tensor, inverse};

use self::keys::Key;
use super::scalar_functions::widen;
use crate::core_ops::is_native;
use crate::rebuild::{Replacement, rebuild_if};

pub fn run(function: &Computation) -> Result<Computation> {
    rebuild_if(function, |op| matches!(op, Op::Sort { .. } | Op::TopK { .. }), replace)
}

fn replace<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    match op {
        Op::Sort { axis, comparator } => sort(*axis, comparator, operands).map(Some),
        Op::TopK { .. } => {
            let found = builder.apply_many(op.clone(), &[encode(operands[0])])?;
            Ok(Some(vec![decode(found[0], operands[0].element()), found[1]]))
        }
        _ => Ok(None),
    }
}

fn sort<'b>(axis: usize, comparator: &Computation, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    if operands[0].dims()[axis] <= 1 {
        return Ok(operands.to_vec());
    }
    let last = operands[0].rank() - 1;
    let to_last: Dims = (0..axis).chain(axis + 1..=last).chain([axis]).collect();
    let mut sorted: Vec<_> = operands.iter().map(|operand| operand.transpose(&to_last)).collect();
    match keys::recognise(comparator) {
        // Each sort is stable, so the one that goes last decides first.
        Some(keys) => {
            for key in keys.iter().rev() {
                let both_sides = Vec::from_iter(sorted.iter().flat_map(|&operand| [operand; 2]));
                sorted = sort_by(key, widen(comparator, &[key.value], &both_sides)?[0], sorted)?;
            }
        }
        None => {
            let op = Op::Sort { axis: last, comparator: comparator.clone() };
            sorted = operands[0].builder().apply_many(op, &sorted)?;
        }
    }
    Ok(sorted.iter().map(|result| result.transpose(&inverse(&to_last))).collect())
}

fn sort_by<'b>(key: &Key, values: Tensor<'b>, mut operands: Vec<Tensor<'b>>) -> Result<Vec<Tensor<'b>>> {
    let values =
        encode(if values.element().is_float() && !key.total_order { canonical(values) } else { values });
    let count = operands.len();
    let index = operands.iter().position(|operand| operand.value() == values.value()).unwrap_or_else(|| {
        operands.push(values);
        count
    });
    let direction = if key.descending { Direction::Gt } else { Direction::Lt };
    let compare = Op::Compare { direction, total_order: values.element().is_float() };
    let elements: Vec<_> = operands.iter().flat_map(|operand| [operand.element(); 2]).collect();
    let comparator =
        Builder::scalar_function("less", &elements, |b, x| vec![b.apply(compare, &x[2 * index..][..2])])?;
    let mut sorted =
        values.builder().apply_many(Op::Sort { axis: values.rank() - 1, comparator }, &operands)?;
    sorted.truncate(count);
    Ok(sorted)
}

/// Floats whose total order is the order of `<`. That is no order once there is a NaN, so those may go
/// anywhere, and go with the greatest.
fn canonical(x: Tensor<'_>) -> Tensor<'_> {
    let x = if is_native(x.element()) { x } else { x.convert(ElementType::F32) };
    x.unless(x.eq(0.0), 0.0).unless(x.is_nan(), f64::NAN)
}

/// The signed integer type with the bits of a narrow float that is a plain sign and magnitude.
fn same_width_integer(element: ElementType) -> Option<ElementType> {
    let is_plain = matches!(element.float_format()?.specials, Specials::Ieee | Specials::NanIsAllOnes);
    [ElementType::I8, ElementType::I16]
        .into_iter()
        .find(|integer| is_plain && integer.bits() == element.bits())
}

/// Turns sign and magnitude into two's complement order, and back.
fn flip_negatives(bits: Tensor<'_>) -> Tensor<'_> {
    let top = i64::from(bits.element().bits()) - 1;
    bits ^ (bits.shift_right_arithmetic(top) & !(-1 << top))
}

/// Values of a native type, one for each of `x`'s and in the same total order.
fn encode(x: Tensor<'_>) -> Tensor<'_> {
    match (x.element(), same_width_integer(x.element())) {
        (element, _) if is_native(element) => x,
        (_, Some(integer)) => flip_negatives(x.bitcast(integer)),
        (element, None) => x.convert(if element.is_float() { ElementType::F32 } else { ElementType::I8 }),
    }
}

fn decode(encoded: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    match same_width_integer(element) {
        Some(_) => flip_negatives(encoded).bitcast(element),
        None => encoded.convert(element),
    }
}
