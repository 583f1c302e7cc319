//! Finds that the operands of a product hold only narrow numbers, however wide their type is.

use wootz_ir::analysis::Range;
use wootz_ir::{BinaryOp, ElementType, Function, Op, Value};
use wootz_vir::{Dot, Machine};

/// How far back from an operand the evidence is looked for.
const MOST_STEPS: usize = 8;

/// The machine's quickest instruction that gives the same products.
pub(super) fn dot(function: &Function, operands: [Value; 2], machine: Machine) -> Option<Dot> {
    if function.ty(operands[0]).element == ElementType::F32 {
        let suits = machine.has_dot(Dot::Bf16) && operands.iter().all(|&operand| is_bf16(function, operand));
        return suits.then_some(Dot::Bf16);
    }
    let ranges = [range(function, operands[0], MOST_STEPS)?, range(function, operands[1], MOST_STEPS)?];
    let holds = |dot: &Dot| {
        let count = 1i128 << (32 / dot.terms());
        let of = |is_signed| if is_signed { -count / 2 } else { 0 };
        ranges
            .iter()
            .zip(dot.signs().map(of))
            .all(|(&range, min)| Range { min, max: min + count - 1 }.contains(range))
    };
    [Dot::I8, Dot::U8, Dot::U8ByI8, Dot::I8ByU8, Dot::I16]
        .into_iter()
        .filter(holds)
        .find(|&dot| machine.has_dot(dot))
}

fn range(function: &Function, value: Value, steps: usize) -> Option<Range> {
    let ty = function.ty(value);
    let is_followed =
        |op: &Op| op.is_view() || op.is_elementwise() || matches!(op, Op::Pad(_) | Op::Constant(_));
    let Some(node) = function.producer(value).filter(|node| steps > 0 && is_followed(&node.op)) else {
        return Range::of_type(ty.element);
    };
    let operands = Vec::from_iter(node.operands.iter().map(|&operand| range(function, operand, steps - 1)));
    Range::of_result(&node.op, &operands, ty)
}

/// Whether the low half of each `f32` is zero.
fn is_bf16(function: &Function, mut value: Value) -> bool {
    for _ in 0..MOST_STEPS {
        let Some(node) = function.producer(value) else { break };
        match &node.op {
            Op::Constant(literal) => {
                return (0..literal.ty().count()).all(|at| literal.bits_at(at) as u16 == 0);
            }
            Op::Binary(BinaryOp::ShiftLeft) => {
                return range(function, node.operands[1], MOST_STEPS).and_then(Range::as_point) == Some(16);
            }
            Op::Bitcast(_) if function.ty(node.operands[0]).element.bits() == 32 => {}
            Op::Pad(_) if is_bf16(function, node.operands[1]) => {}
            op if op.is_view() => {}
            _ => break,
        }
        value = node.operands[0];
    }
    false
}
