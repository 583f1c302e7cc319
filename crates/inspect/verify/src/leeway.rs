//! How far the numerics let each op's results be from the interpreter's.

use wootz_ir::{BinaryOp, Computation, ElementType, Op, TensorType, UnaryOp};

use crate::numbers::{epsilon, is_inexact};

/// Compiled sums and contractions have no longer chain of additions.
const LONGEST_CHAIN: usize = 512;
/// A fold of narrow floats that has more terms than this accumulates in `f32`.
const LONGEST_NARROW_FOLD: usize = 32;

/// Each number is an error as a part of some scale.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Leeway {
    /// It only moves or picks values, or its results are integers.
    None,
    /// IEEE 754 defines it, so it errs only in that other operands may round the other way.
    Rounded,
    /// The scale is the element.
    Relative(f64),
    /// The scale is the element, but at least 1.
    Absolute(f64),
    /// The scale is what the op gives for the magnitudes of its operands.
    Fold(f64),
    /// The scale is the greatest element.
    Transform(f64),
    /// As for a transform, and the results are those of operands that have erred as much.
    Factorisation(f64),
}

impl Leeway {
    pub fn of(op: &Op, operands: &[&TensorType], results: &[TensorType]) -> Self {
        let Some(result) = results.iter().find(|ty| is_inexact(ty.element) && ty.count() > 0) else {
            return Self::None;
        };
        let ulps = |ulps: f64| ulps * epsilon(result.element);
        let is_complex = operands.iter().any(|ty| ty.element.is_complex());
        let fold = |terms| Self::Fold(fold_error(op, result.element, terms));
        let extent = |axes: &[usize]| axes.iter().map(|&axis| operands[0].dims[axis]).product();
        match op {
            Op::Unary(op) => unary(*op, is_complex, ulps),
            Op::Binary(op) => binary(*op, is_complex, ulps),
            Op::Fma | Op::Convert(_) | Op::ReducePrecision { .. } => Self::Rounded,
            Op::Dot { axes, .. } => fold(extent(&axes.lhs_contracted)),
            Op::Convolution(convolution) => {
                fold(operands[1].count() / operands[1].dims[convolution.kernel.batch].max(1))
            }
            _ if op.computations().iter().all(|function| is_exact(function))
                && !op.computations().is_empty() =>
            {
                Self::None
            }
            Op::Reduce { axes, .. } => fold(extent(axes)),
            Op::Scan { axis, .. } => fold(extent(&[*axis])),
            Op::ReduceWindow { window, .. } | Op::SelectAndScatter { window, .. } => {
                fold(window.iter().map(|axis| axis.size).fold(1, usize::saturating_mul))
            }
            // Updates keep their order, so only the combiner errs.
            Op::Scatter { .. } => fold(1),
            Op::Map(_) => Self::Absolute(ulps(8.0)),
            Op::Fft { .. } | Op::Dft { .. } => Self::Transform(ulps(8.0)),
            _ if op.is_linear_algebra() => {
                let side = operands[0].dims.iter().rev().take(2).max().copied().unwrap_or(1);
                Self::Factorisation(ulps(4.0 * (side as f64).sqrt()))
            }
            _ => Self::None,
        }
    }
}

fn unary(op: UnaryOp, is_complex: bool, ulps: impl Fn(f64) -> f64) -> Leeway {
    use UnaryOp::*;
    match op {
        Negate | Real | Imag | Not | Popcount | CountLeadingZeros | IsFinite | Floor | Ceil | RoundAway
        | RoundEven => Leeway::None,
        _ if is_complex => Leeway::Relative(ulps(8.0)),
        Abs | Sign => Leeway::None,
        Sqrt | Square => Leeway::Rounded,
        Rsqrt | Cbrt | Exp | Exp2 | Expm1 | Log | Log2 | Log1p | Logistic | Sin | Cos | Tan | Tanh | Asin
        | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh | Erf | Erfc => Leeway::Relative(ulps(2.0)),
        ErfInv | BesselI1e => Leeway::Relative(ulps(16.0)),
        Lgamma | Digamma => Leeway::Absolute(ulps(16.0)),
    }
}

fn binary(op: BinaryOp, is_complex: bool, ulps: impl Fn(f64) -> f64) -> Leeway {
    use BinaryOp::*;
    match op {
        Add | Subtract => Leeway::Rounded,
        Multiply | Divide if is_complex => Leeway::Relative(ulps(2.0)),
        Multiply | Divide => Leeway::Rounded,
        Power | Atan2 => Leeway::Relative(ulps(if is_complex { 32.0 } else { 2.0 })),
        Zeta | Polygamma => Leeway::Absolute(ulps(32.0)),
        Remainder | Maximum | Minimum | Complex | NextAfter | And | Or | Xor | ShiftLeft
        | ShiftRightArithmetic | ShiftRightLogical | MultiplyHigh => Leeway::None,
    }
}

/// Whether a function of scalars never rounds, as a maximum does not.
fn is_exact(function: &Computation) -> bool {
    function.nodes().iter().all(|node| {
        let operands = Vec::from_iter(node.operands.iter().map(|&operand| function.ty(operand)));
        Leeway::of(&node.op, &operands, &function.types(&node.results)) == Leeway::None
    })
}

/// The one op of a fold's combiner, if that is a plain sum or product.
pub fn plain_combiner(op: &Op) -> Option<BinaryOp> {
    let (Op::Reduce { combiner, .. } | Op::ReduceWindow { combiner, .. } | Op::Scan { combiner, .. }) = op
    else {
        return None;
    };
    let [node] = combiner.nodes() else { return None };
    let Op::Binary(op @ (BinaryOp::Add | BinaryOp::Multiply)) = node.op else { return None };
    (node.operands[0] != node.operands[1] && node.results[..] == *combiner.results()).then_some(op)
}

fn fold_error(op: &Op, element: ElementType, terms: usize) -> f64 {
    let is_contraction = matches!(op, Op::Dot { .. } | Op::Convolution(_));
    let is_sum =
        is_contraction || matches!(op, Op::Reduce { .. }) && plain_combiner(op) == Some(BinaryOp::Add);
    let accumulator = match element.real() {
        ElementType::F64 => ElementType::F64,
        _ if is_contraction || terms > LONGEST_NARROW_FOLD => ElementType::F32,
        short => short,
    };
    // Errors mostly cancel. They may all add up in one long chain, which is how the interpreter sums `f64`.
    let ulps = if is_sum && accumulator != ElementType::F64 {
        (terms.min(LONGEST_CHAIN) as f64).sqrt()
    } else {
        (terms as f64).sqrt().max(terms as f64 / 8.0)
    };
    ulps * epsilon(accumulator)
}
