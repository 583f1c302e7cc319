//! Ops that work element by element.

use wootz_ir::{BinaryOp, ElementType, Literal, Tensor, UnaryOp};

use super::shapes::{broadcast, broadcast_dims, broadcast_to};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Abs(x) -> y", |cx| unary(cx, UnaryOp::Abs)),
    one("Neg(x) -> y", |cx| unary(cx, UnaryOp::Negate)),
    one("Sign(x) -> y", |cx| map(cx, |x| x.sign().unless(x.eq(0), 0))),
    one("Square(x) -> y", |cx| map(cx, |x| x * x)),
    one("Reciprocal(x) -> y", |cx| map(cx, |x| 1.0 / x)),
    one("Inv(x) -> y", |cx| map(cx, |x| 1.0 / x)),
    one("Sqrt(x) -> y", |cx| unary(cx, UnaryOp::Sqrt)),
    one("Rsqrt(x) -> y", |cx| unary(cx, UnaryOp::Rsqrt)),
    one("Exp(x) -> y", |cx| unary(cx, UnaryOp::Exp)),
    one("Expm1(x) -> y", |cx| unary(cx, UnaryOp::Expm1)),
    one("Log(x) -> y", |cx| unary(cx, UnaryOp::Log)),
    one("Log1p(x) -> y", |cx| unary(cx, UnaryOp::Log1p)),
    one("Sigmoid(x) -> y", |cx| unary(cx, UnaryOp::Logistic)),
    one("Sin(x) -> y", |cx| unary(cx, UnaryOp::Sin)),
    one("Cos(x) -> y", |cx| unary(cx, UnaryOp::Cos)),
    one("Tan(x) -> y", |cx| unary(cx, UnaryOp::Tan)),
    one("Asin(x) -> y", |cx| unary(cx, UnaryOp::Asin)),
    one("Acos(x) -> y", |cx| unary(cx, UnaryOp::Acos)),
    one("Atan(x) -> y", |cx| unary(cx, UnaryOp::Atan)),
    one("Sinh(x) -> y", |cx| unary(cx, UnaryOp::Sinh)),
    one("Cosh(x) -> y", |cx| unary(cx, UnaryOp::Cosh)),
    one("Tanh(x) -> y", |cx| unary(cx, UnaryOp::Tanh)),
    one("Asinh(x) -> y", |cx| unary(cx, UnaryOp::Asinh)),
    one("Acosh(x) -> y", |cx| unary(cx, UnaryOp::Acosh)),
    one("Atanh(x) -> y", |cx| unary(cx, UnaryOp::Atanh)),
    one("Floor(x) -> y", |cx| unary(cx, UnaryOp::Floor)),
    one("Ceil(x) -> y", |cx| unary(cx, UnaryOp::Ceil)),
    one("Rint(x) -> y", |cx| unary(cx, UnaryOp::RoundEven)),
    one("Round(x) -> y", |cx| {
        map(cx, |x| if x.element().is_integer() { x } else { x.unary(UnaryOp::RoundEven) })
    }),
    one("IsNan(x) -> y", |cx| map(cx, |x| x.is_nan())),
    one("IsInf(x) -> y", |cx| map(cx, |x| x.abs().eq(f64::INFINITY))),
    one("IsFinite(x) -> y", |cx| unary(cx, UnaryOp::IsFinite)),
    // Arithmetic.
    one("Add(x, y) -> z", |cx| binary(cx, BinaryOp::Add)),
    one("AddV2(x, y) -> z", |cx| binary(cx, BinaryOp::Add)),
    one("AddN(inputs*N) -> sum", add_n),
    one("AccumulateNV2(inputs*N) -> sum", add_n),
    one("Sub(x, y) -> z", |cx| binary(cx, BinaryOp::Subtract)),
    one("Mul(x, y) -> z", |cx| binary(cx, BinaryOp::Multiply)),
    one("MulNoNan(x, y) -> z", |cx| zip(cx, |x, y| (x * y).unless(y.eq(0), 0))),
    one("Div(x, y) -> z", |cx| divide(cx, |x, y| x / y)),
    one("RealDiv(x, y) -> z", |cx| divide(cx, |x, y| x / y)),
    one("DivNoNan(x, y) -> z", |cx| zip(cx, div_no_nan)),
    one("FloorDiv(x, y) -> z", |cx| divide(cx, floor_div)),
    one("TruncateDiv(x, y) -> z", |cx| divide(cx, truncate_div)),
    one("Mod(x, y) -> z", |cx| divide(cx, |x, y| x % y)),
    one("TruncateMod(x, y) -> z", |cx| divide(cx, |x, y| x % y)),
    one("FloorMod(x, y) -> z", |cx| divide(cx, floor_mod)),
    one("Pow(x, y) -> z", pow),
    one("Maximum(x, y) -> z", |cx| binary(cx, BinaryOp::Maximum)),
    one("Minimum(x, y) -> z", |cx| binary(cx, BinaryOp::Minimum)),
    one("ClipByValue(t, clip_value_min, clip_value_max) -> output", clip),
    one("SquaredDifference(x, y) -> z", |cx| zip(cx, squared_difference)),
    one("Atan2(y, x) -> z", |cx| binary(cx, BinaryOp::Atan2)),
    one("NextAfter(x1, x2) -> output", |cx| binary(cx, BinaryOp::NextAfter)),
    one("Xdivy(x, y) -> z", |cx| zip(cx, |x, y| (x / y).unless(x.eq(0), 0))),
    one("Xlogy(x, y) -> z", |cx| zip(cx, |x, y| (x * y.log()).unless(x.eq(0), 0))),
    one("Xlog1py(x, y) -> z", |cx| zip(cx, |x, y| (x * y.log1p()).unless(x.eq(0), 0))),
    // Gradients, from a function's result and that result's gradient.
    one("TanhGrad(y, dy) -> z", |cx| zip(cx, |y, dy| dy * (1.0 - y * y))),
    one("SigmoidGrad(y, dy) -> z", |cx| zip(cx, |y, dy| dy * (y * (1.0 - y)))),
    one("SqrtGrad(y, dy) -> z", |cx| pole_gradient(cx, |y, dy| 0.5 / y * dy)),
    one("RsqrtGrad(y, dy) -> z", |cx| pole_gradient(cx, |y, dy| -0.5 * (y * y) * (y * dy))),
    one("ReciprocalGrad(y, dy) -> z", |cx| pole_gradient(cx, |y, dy| -(y * y) * dy)),
    one("InvGrad(y, dy) -> z", |cx| pole_gradient(cx, |y, dy| -(y * y) * dy)),
    // Comparisons and logic.
    one("Equal(x, y; incompatible_shape_error=true) -> z", |cx| equality(cx, true)),
    one("NotEqual(x, y; incompatible_shape_error=true) -> z", |cx| equality(cx, false)),
    one("ApproximateEqual(x, y; tolerance=0.00001) -> z", |cx| {
        let tolerance: f64 = cx.attr("tolerance")?;
        zip(cx, |x, y| (x - y).abs().le(tolerance))
    }),
    one("Less(x, y) -> z", |cx| zip(cx, |x, y| x.lt(y))),
    one("LessEqual(x, y) -> z", |cx| zip(cx, |x, y| x.le(y))),
    one("Greater(x, y) -> z", |cx| zip(cx, |x, y| x.gt(y))),
    one("GreaterEqual(x, y) -> z", |cx| zip(cx, |x, y| x.ge(y))),
    one("LogicalNot(x) -> y", |cx| unary(cx, UnaryOp::Not)),
    one("LogicalAnd(x, y) -> z", |cx| binary(cx, BinaryOp::And)),
    one("LogicalOr(x, y) -> z", |cx| binary(cx, BinaryOp::Or)),
    one("Select(condition, t, e) -> output", select_rows),
    one("SelectV2(condition, t, e) -> output", |cx| {
        let [condition, on_true, on_false] = broadcast(cx.inputs())?;
        Ok(condition.select(on_true, on_false))
    }),
    // Bits.
    one("Invert(x) -> y", |cx| unary(cx, UnaryOp::Not)),
    one("BitwiseAnd(x, y) -> z", |cx| binary(cx, BinaryOp::And)),
    one("BitwiseOr(x, y) -> z", |cx| binary(cx, BinaryOp::Or)),
    one("BitwiseXor(x, y) -> z", |cx| binary(cx, BinaryOp::Xor)),
    one("LeftShift(x, y) -> z", |cx| shift(cx, BinaryOp::ShiftLeft)),
    one("RightShift(x, y) -> z", |cx| {
        let is_signed = cx.input(0).element().is_signed();
        shift(cx, if is_signed { BinaryOp::ShiftRightArithmetic } else { BinaryOp::ShiftRightLogical })
    }),
    one("PopulationCount(x) -> y", |cx| map(cx, |x| x.unary(UnaryOp::Popcount).convert(ElementType::U8))),
];

pub(super) fn map<'b>(cx: Context<'b>, formula: impl FnOnce(Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
    Ok(formula(cx.input(0)))
}

/// Applies a formula to two inputs, broadcast to one shape.
pub(super) fn zip<'b>(
    cx: Context<'b>,
    formula: impl FnOnce(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let [x, y] = broadcast(cx.inputs())?;
    Ok(formula(x, y))
}

pub(super) fn unary(cx: Context<'_>, op: UnaryOp) -> Result<Tensor<'_>> {
    map(cx, |x| x.unary(op))
}

pub(super) fn binary(cx: Context<'_>, op: BinaryOp) -> Result<Tensor<'_>> {
    zip(cx, |x, y| x.binary(op, y))
}

fn add_n(cx: Context<'_>) -> Result<Tensor<'_>> {
    let terms = cx.list("inputs");
    let (&first, rest) = terms.split_first().ok_or_else(|| invalid!("there is nothing to add"))?;
    rest.iter().try_fold(first, |sum, &term| {
        ensure!(term.ty() == first.ty(), "cannot add a {} to a {}", term.ty(), first.ty());
        Ok(sum + term)
    })
}

fn divide<'b>(cx: Context<'b>, formula: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
    let (result, divisor) = (zip(cx, formula)?, cx.input(1));
    if divisor.element().is_integer() && result.ty().count() > 0 {
        cx.check(divisor.ne(0), "integer division by zero")?;
    }
    Ok(result)
}

fn div_no_nan<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let vanishes = if x.element().is_complex() { y.eq(0) | (x * y.conj()).eq(0) } else { y.eq(0) };
    (x / y).unless(vanishes, 0)
}

/// Where truncating division, which left `remainder`, rounded up.
fn rounded_up<'b>(remainder: Tensor<'b>, divisor: Tensor<'b>) -> Tensor<'b> {
    remainder.ne(0) & (remainder.lt(0) ^ divisor.lt(0))
}

fn floor_div<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let quotient = x / y;
    match x.element().is_integer() {
        true => quotient - rounded_up(x - quotient * y, y).convert(x.element()),
        false => quotient.floor(),
    }
}

fn floor_mod<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let remainder = x % y;
    remainder.unless(rounded_up(remainder, y), remainder + y)
}

fn truncate_div<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let quotient = x / y;
    match x.element().is_integer() {
        true => quotient,
        false => quotient.floor().unless(quotient.lt(0), quotient.unary(UnaryOp::Ceil)),
    }
}

fn pow(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (result, exponent) = (binary(cx, BinaryOp::Power)?, cx.input(1));
    if exponent.element().is_signed() && result.ty().count() > 0 {
        cx.check(exponent.ge(0), "an integer is raised to a negative power")?;
    }
    Ok(result)
}

fn clip(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [x, least, greatest] = cx.inputs();
    if x.element().is_complex() {
        return Err(unsupported!("complex numbers cannot be clipped"));
    }
    Ok(x.min(broadcast_to(greatest, &x.dims())?).max(broadcast_to(least, &x.dims())?))
}

fn squared_difference<'b>(x: Tensor<'b>, y: Tensor<'b>) -> Tensor<'b> {
    let difference = x - y;
    difference * difference.conj()
}

/// The gradient of a function whose slope may be infinite. A zero gradient stays zero there.
fn pole_gradient<'b>(
    cx: Context<'b>,
    formula: fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    zip(cx, |y, dy| formula(y.conj(), dy).unless(dy.eq(0), 0))
}

fn equality(cx: Context<'_>, equal: bool) -> Result<Tensor<'_>> {
    let [x, y] = cx.inputs();
    if !cx.attr::<bool>("incompatible_shape_error")? && broadcast_dims(&x.dims(), &y.dims()).is_err() {
        return Ok(cx.builder().constant(Literal::scalar(!equal)));
    }
    zip(cx, |x, y| if equal { x.eq(y) } else { x.ne(y) })
}

/// The older `Select`, whose condition may pick whole rows.
fn select_rows(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [condition, on_true, on_false] = cx.inputs();
    let dims = on_true.dims();
    ensure!(dims == on_false.dims(), "cannot choose between a {} and a {}", on_true.ty(), on_false.ty());
    ensure!(
        dims.starts_with(&condition.dims()) && [0, 1, dims.len()].contains(&condition.rank()),
        "a {} cannot choose the elements or the rows of a {}",
        condition.ty(),
        on_true.ty()
    );
    Ok(condition.extend(&dims).select(on_true, on_false))
}

/// TensorFlow clamps the distance of a shift to less than the width.
fn shift(cx: Context<'_>, op: BinaryOp) -> Result<Tensor<'_>> {
    zip(cx, |x, y| x.binary(op, y.max(0).min(i64::from(x.element().bits()) - 1)))
}
