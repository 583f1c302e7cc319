//! The check that only core ops remain, which are all that a back end must know.

use wootz_ir::{BinaryOp, Computation, ElementType, Error, Function, Node, Op, Result, UnaryOp, WindowAxis};

use crate::search::find_node;

/// Whether core ops compute on this type. The others are only moved and selected.
pub fn is_native(element: ElementType) -> bool {
    matches!(element, ElementType::Bool | ElementType::F32 | ElementType::F64)
        || element.is_integer() && element.bits() >= 8
}

pub fn run(function: &Computation) -> Result<Computation> {
    let fault = find_node(function, |function, node| {
        let reason = match &node.op {
            _ if !is_core(function, node) => "is not supported",
            op if op.is_control_flow() || op.computations().iter().all(|nested| is_flat(nested)) => {
                return None;
            }
            _ => "is not supported unless its functions are element-wise ops on scalars",
        };
        let types: Vec<_> = node.operands.iter().map(|&operand| function.ty(operand).to_string()).collect();
        Some(Error::new(format!("{:?} on ({}) {reason}", node.op, types.join(", "))).at(&node.location))
    });
    fault.map_or_else(|| Ok(function.clone()), Err)
}

/// Whether a function is only element-wise ops on scalars, as a kernel needs its combiner or comparator to be.
pub fn is_flat(function: &Function) -> bool {
    let is_plain = |op: &Op| match op {
        Op::Map(_) => false,
        _ => op.is_elementwise() || matches!(op, Op::Constant(_) | Op::Bitcast(_)),
    };
    function.values().all(|value| function.ty(value).rank() == 0)
        && function.nodes().iter().all(|node| is_plain(&node.op))
}

pub fn is_core(function: &Function, node: &Node) -> bool {
    let types = || node.operands.iter().chain(&node.results).map(|&value| function.ty(value));
    let element = |index: usize| function.ty(node.operands[index]).element;
    let is_dense =
        |window: &[WindowAxis]| window.iter().all(|w| w.low == 0 && w.high == 0 && w.base_dilation == 1);
    let is_native_only = types().all(|ty| is_native(ty.element));
    // They take complex numbers as the host does, in pairs.
    let suits_routines = || types().all(|ty| ty.count() > 0 && is_native(ty.element.real()));
    let is_known = match &node.op {
        Op::Constant(_)
        | Op::While { .. }
        | Op::Case { .. }
        | Op::Call(_)
        | Op::Batch(_)
        | Op::Barrier
        | Op::AfterAll
        | Op::Infeed { .. }
        | Op::Outfeed
        | Op::CustomCall(_)
        | Op::Rank
        | Op::Exchange(_)
        | Op::Check { .. } => return true,
        Op::Bitcast(_) => return types().all(|ty| ty.count() > 0),

        Op::Broadcast { .. }
        | Op::Reshape { .. }
        | Op::Transpose { .. }
        | Op::Reverse { .. }
        | Op::Slice(_)
        | Op::Pad(_)
        | Op::Concatenate { .. }
        | Op::DynamicSlice { .. }
        | Op::DynamicUpdateSlice
        | Op::Gather { .. }
        | Op::Scatter { .. }
        | Op::Select
        | Op::Reduce { .. }
        | Op::Scan { .. }
        | Op::Dft { .. }
        | Op::TopK { .. } => true,
        Op::ReduceWindow { window, .. } => is_dense(window),
        Op::Sort { axis, .. } => axis + 1 == function.ty(node.operands[0]).rank(),

        Op::Iota { .. } | Op::Fma | Op::Compare { .. } => is_native_only,
        Op::Convert(to) => {
            use ElementType::{F16, F32, U2, U4, U8};
            is_native_only
                || matches!((element(0), to), (F16, F32) | (F32, F16) | (U2 | U4, U8) | (U8, U2 | U4))
        }
        Op::Unary(op) => {
            use UnaryOp::{BesselI1e, Digamma, ErfInv, Imag, Lgamma, Real, Square};
            is_native_only && !matches!(op, Real | Imag | Square | ErfInv | Lgamma | Digamma | BesselI1e)
        }
        Op::Binary(BinaryOp::Power) => is_native_only && element(0).is_float(),
        Op::Binary(op) => {
            use BinaryOp::{Complex, MultiplyHigh, NextAfter, Polygamma, Zeta};
            is_native_only && !matches!(op, Complex | NextAfter | Zeta | Polygamma | MultiplyHigh)
        }
        Op::Dot { result, .. } => is_native_only && types().all(|ty| ty.element == *result),
        Op::Convolution(convolution) => {
            is_native_only
                && types().all(|ty| ty.element == convolution.result)
                && is_dense(&convolution.window)
        }
        Op::Cholesky { .. } | Op::Lu | Op::Qr | Op::HouseholderProduct => return suits_routines(),
        Op::HouseholderMultiply { left, .. } => return suits_routines() && *left,
        Op::TriangularSolve(options) => return suits_routines() && options.left_side,
        Op::Eigh { lower } => return suits_routines() && *lower,
        Op::Svd { .. } => {
            return suits_routines() && function.ty(node.operands[0]).dims.iter().rev().take(2).is_sorted();
        }

        Op::ReducePrecision { .. }
        | Op::Map(_)
        | Op::SelectAndScatter { .. }
        | Op::Fft { .. }
        | Op::Collective(_)
        | Op::SetLength { .. }
        | Op::Length { .. }
        | Op::Seed
        | Op::Prebuilt { .. }
        | Op::RngBits { .. } => false,
    };
    is_known && types().all(|ty| ty.count() > 0 && !ty.element.is_complex())
}
