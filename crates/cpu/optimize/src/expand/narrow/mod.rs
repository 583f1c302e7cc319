//! Removes arithmetic on floats narrower than `f32` and integers narrower than a byte.
//!
//! Values keep their types, and so their size in memory. Each op widens its operands to `f32` or a byte,
//! and rounds or wraps its result.

mod accumulate;
mod bitcast;
mod float;
#[cfg(test)]
mod tests;

use wootz_ir::{
    BinaryOp, Builder, Computation, ElementType, Op, Result, Specials, Tensor, TensorType, UnaryOp,
};

use crate::rebuild::rebuild;
use crate::search::any_node;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = any_node(function, |function, node| {
        let mut elements = node.operands.iter().chain(&node.results).map(|&x| function.ty(x).element);
        if matches!(node.op, Op::Bitcast(_)) {
            !elements.all(bitcast::is_plain)
        } else {
            elements.any(is_narrow)
        }
    });
    if !has_work {
        return Ok(function.clone());
    }
    rebuild(&rebuild(function, accumulate::replace)?, |builder, op, operands| {
        Ok(expand(builder, op, operands).map(|result| vec![result]))
    })
}

fn is_narrow_float(element: ElementType) -> bool {
    element.is_float() && element.bits() < 32
}

/// The type in which arithmetic on `element` is done. It holds every value of `element`.
fn working_type(element: ElementType) -> ElementType {
    match element {
        ElementType::I2 | ElementType::I4 => ElementType::I8,
        ElementType::U2 | ElementType::U4 => ElementType::U8,
        _ if is_narrow_float(element) => ElementType::F32,
        _ => element,
    }
}

fn is_narrow(element: ElementType) -> bool {
    working_type(element) != element
}

fn expand<'b>(builder: &'b Builder, op: &Op, x: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    let has_narrow_operand = x.iter().any(|x| is_narrow(x.element()));
    let contract = |op, result| {
        let operands: Vec<_> = x.iter().map(|&x| widen(convert(x, result))).collect();
        convert(builder.apply(op, &operands), result)
    };
    Some(match op {
        Op::Iota { ty, axis } if is_narrow(ty.element) => iota(builder, ty, *axis),
        Op::Bitcast(element) => bitcast::expand(x[0], *element)?,
        Op::Convert(element) if has_narrow_operand || is_narrow(*element) => convert(x[0], *element),
        Op::Dot { axes, result } if has_narrow_operand || is_narrow(*result) => {
            contract(Op::Dot { axes: axes.clone(), result: working_type(*result) }, *result)
        }
        Op::Convolution(convolution) if has_narrow_operand || is_narrow(convolution.result) => {
            let mut wide = convolution.clone();
            wide.result = working_type(wide.result);
            contract(Op::Convolution(wide), convolution.result)
        }
        Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare { .. } if has_narrow_operand => on_bits(op, x)
            .unwrap_or_else(|| {
                let result = builder.apply(op.clone(), &x.iter().copied().map(widen).collect::<Vec<_>>());
                if result.element() == ElementType::Bool { result } else { convert(result, x[0].element()) }
            }),
        _ => return None,
    })
}

/// The ops that would give another answer in the working type.
fn on_bits<'b>(op: &Op, x: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    let element = x[0].element();
    // In these formats the sign bit means nothing else, so a NaN keeps its payload.
    let sign = (element.float_format())
        .filter(|format| {
            matches!(format.specials, Specials::Ieee | Specials::NanIsAllOnes | Specials::Finite)
        })
        .map(|format| format.sign_bit() as i64);
    let bits = match (op, sign) {
        (Op::Fma, _) => return Some(float::fma(x[0], x[1], x[2])),
        (Op::Compare { total_order: true, .. }, Some(_)) => {
            let left_aligned = |x: Tensor<'b>| {
                (x.encode().convert(ElementType::U32) << i64::from(32 - element.bits()))
                    .bitcast(ElementType::F32)
            };
            return Some(x[0].builder().apply(op.clone(), &[left_aligned(x[0]), left_aligned(x[1])]));
        }
        (Op::Unary(UnaryOp::Negate), Some(sign)) => x[0].encode() ^ sign,
        (Op::Unary(UnaryOp::Abs), Some(sign)) => x[0].encode() & !sign,
        (Op::Unary(UnaryOp::Popcount), _) => x[0].encode().unary(UnaryOp::Popcount),
        (Op::Unary(UnaryOp::CountLeadingZeros), _) => {
            x[0].encode().unary(UnaryOp::CountLeadingZeros) - i64::from(8 - element.bits())
        }
        (Op::Binary(shift @ (BinaryOp::ShiftLeft | BinaryOp::ShiftRightLogical)), _) => {
            x[0].encode().binary(*shift, x[1].encode())
        }
        (Op::Binary(BinaryOp::ShiftRightArithmetic), _) => {
            sign_extend(x[0]).shift_right_arithmetic(x[1].encode().bitcast(ElementType::I8))
        }
        _ => return None,
    };
    Some(bits.decode(element))
}

fn sign_extend(x: Tensor<'_>) -> Tensor<'_> {
    let unused = i64::from(8 - x.element().bits());
    (x.encode().bitcast(ElementType::I8) << unused).shift_right_arithmetic(unused)
}

/// Converts to the working type.
fn widen(x: Tensor<'_>) -> Tensor<'_> {
    match x.element() {
        element if !is_narrow(element) => x,
        element if element.is_signed() => sign_extend(x),
        element => element.float_format().map_or_else(|| x.encode(), |format| float::decode(x, format)),
    }
}

fn convert(x: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    if x.element() == element {
        return x;
    }
    let x = widen(x);
    match (element.float_format(), element.integer_range()) {
        _ if !is_narrow(element) => x.convert(element),
        (Some(format), _) => float::encode(x, element, format),
        (_, Some((least, greatest))) if x.element().is_float() => {
            x.convert(working_type(element)).max(least as i64).min(greatest as i64).decode(element)
        }
        _ => x.decode(element),
    }
}

fn iota<'b>(builder: &'b Builder, ty: &TensorType, axis: usize) -> Tensor<'b> {
    let index = if ty.dims[axis] <= 1 << 16 { ElementType::U16 } else { ElementType::I64 };
    convert(builder.iota(index, &ty.dims, axis), ty.element)
}
