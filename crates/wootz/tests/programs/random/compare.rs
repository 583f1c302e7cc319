//! Compares results bit for bit, except where the numerics leave room.

use wootz_ir::UnaryOp::{self, *};
use wootz_ir::{BinaryOp, Function, Literal, Node, Op};

/// The functions that are not rounded correctly.
pub const ELEMENTARY: &[UnaryOp] = &[
    Rsqrt, Cbrt, Exp, Exp2, Expm1, Log, Log2, Log1p, Logistic, Sin, Cos, Tan, Tanh, Asin, Acos, Atan, Sinh,
    Cosh, Asinh, Acosh, Atanh, Erf, Erfc, Sqrt,
];

/// Those with no bound in ULP.
pub const SPECIAL: &[UnaryOp] = &[ErfInv, Lgamma, Digamma, BesselI1e];

/// 2 ULP for generated code, as much for the interpreter, and one for the product that may follow.
const ULPS: f64 = 5.0;

/// For what is judged by its greatest element.
const ULPS_OF_GREATEST: f64 = 64.0;

/// How far a float may be off. A value has the most slack of its own and its operands', until it is rounded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Slack {
    None,
    SignOfZero,
    Ulps,
    UlpsOfGreatest,
    /// An eigenvector, whose sign is not specified.
    Any,
}

fn own_slack(function: &Function, node: &Node, result: usize) -> Slack {
    use BinaryOp::{Atan2, Divide, Multiply, Polygamma, Power, Zeta};
    let is_complex = node.operands.first().is_some_and(|&x| function.ty(x).element.is_complex());
    match (&node.op, result) {
        (Op::Eigh { .. }, 0) | (Op::Svd { .. }, 1..) => Slack::Any,
        (op, _) if op.is_linear_algebra() => Slack::UlpsOfGreatest,
        (Op::Fft { .. } | Op::Binary(Zeta | Polygamma), _) => Slack::UlpsOfGreatest,
        (Op::Unary(Negate | Real | Imag), _) => Slack::None,
        (Op::Unary(_) | Op::Binary(Divide | Multiply | Power), _) if is_complex => Slack::UlpsOfGreatest,
        (Op::Unary(op), _) if SPECIAL.contains(op) => Slack::UlpsOfGreatest,
        (Op::Unary(op), _) if ELEMENTARY.contains(op) && *op != Sqrt => Slack::Ulps,
        (Op::Binary(Power | Atan2), _) => Slack::Ulps,
        (Op::Dot { .. } | Op::Convolution(_), _) => Slack::SignOfZero,
        _ => Slack::None,
    }
}

/// The slack of each value.
fn slacks(function: &Function) -> Vec<Slack> {
    let mut slacks = vec![Slack::None; function.value_count()];
    for node in function.nodes() {
        let inherited = match (&node.op, node.operands.iter().map(|x| slacks[x.index()]).max()) {
            (_, None) | (Op::Binary(BinaryOp::Add), Some(Slack::SignOfZero)) => Slack::None,
            (Op::Unary(RoundEven), Some(slack)) if slack > Slack::Ulps => Slack::SignOfZero,
            (Op::Unary(RoundEven), _) => Slack::None,
            (_, Some(slack)) => slack,
        };
        for (position, &result) in node.results.iter().enumerate() {
            let is_float = function.ty(result).element.real().is_float();
            let slack = own_slack(function, node, position).max(inherited);
            slacks[result.index()] = if is_float { slack } else { Slack::None };
        }
    }
    slacks
}

pub fn results(function: &Function, actual: &[Literal], expected: &[Literal]) -> Result<(), String> {
    let slacks = slacks(function);
    with_slack(actual, expected, |index| slacks[function.results()[index].index()])
}

/// Only two NaNs may differ.
pub fn bits(actual: &[Literal], expected: &[Literal]) -> Result<(), String> {
    with_slack(actual, expected, |_| Slack::None)
}

fn with_slack(
    actual: &[Literal],
    expected: &[Literal],
    slack: impl Fn(usize) -> Slack,
) -> Result<(), String> {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual.ty(), expected.ty());
        if actual == expected {
            continue;
        }
        let [actual, expected] = [actual, expected].map(real_parts);
        let count = actual.ty().count();
        let greatest = (0..count).filter_map(|at| expected.float_at(at)).fold(1.0, |a, b| b.abs().max(a));
        let slack = slack(index);
        let mut wrong = (0..count).filter(|&at| !agree(&actual, &expected, at, slack, greatest));
        if let Some(first) = wrong.next() {
            let [got, want] =
                [&actual, &expected].map(|x| Literal::from_bits(x.ty().element, x.bits_at(first)));
            let total = wrong.count() + 1;
            return Err(format!(
                "result {index} has {got:?} for {want:?} at {first} ({total} of {count} differ)"
            ));
        }
    }
    Ok(())
}

fn real_parts(literal: &Literal) -> Literal {
    let mut ty = literal.ty().with_element(literal.ty().element.real());
    ty.dims.extend(literal.ty().element.is_complex().then_some(2));
    Literal::from_bytes(ty, literal.bytes()).unwrap()
}

fn agree(actual: &Literal, expected: &Literal, position: usize, slack: Slack, greatest: f64) -> bool {
    let is_near = |(a, b): (f64, f64)| {
        let epsilon = 0.5f64.powi(actual.ty().element.float_format().unwrap().mantissa_bits as i32);
        let is_within = |ulps: f64| b.is_finite() && (a - b).abs() <= ulps * epsilon;
        let has_slack = match slack {
            Slack::None => false,
            Slack::SignOfZero => a == b,
            Slack::Ulps => is_within(ULPS * b.abs()),
            Slack::UlpsOfGreatest => is_within(ULPS_OF_GREATEST * greatest),
            Slack::Any => true,
        };
        has_slack || a.is_nan() && b.is_nan()
    };
    actual.bits_at(position) == expected.bits_at(position)
        || actual.float_at(position).zip(expected.float_at(position)).is_some_and(is_near)
}
