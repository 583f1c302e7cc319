//! Rewrites of single legal ops that change no bit, but for the sign and payload of a NaN.

use super::fold::{float, fold};
use super::known::{conversion, is_mask, outcome, range};
use super::lanes::repeated;
use crate::{Binary, Cast, Condition, Op, Scalar, Ty, Unary, V};

const NEGATE: Op = Op::Unary(Unary::Negate);
const BITS: Op = Op::Cast(Cast::Bits);

/// Adds `op`, or something cheaper with the same result.
pub(super) fn simplified<'b>(op: &Op, x: &[V<'b>], ty: Ty) -> V<'b> {
    let rewritten = fold(op, x, ty).or_else(|| fold_both_ways(op, x, ty)).or_else(|| match *op {
        Op::Unary(Unary::Negate) => negated(x[0]),
        Op::Binary(op) if ty.scalar.is_float() => float_binary(op, x[0], x[1]),
        Op::Binary(op) => Some(integer_binary(op, x[0], x[1])),
        Op::Compare(condition) if let Some(holds) = outcome(condition, x[0], x[1]) => {
            Some(x[0].builder().bits(ty, u64::from(holds).wrapping_neg()))
        }
        Op::Compare(condition) => compare(condition, x[0], x[1]),
        Op::Select => select(x[0], x[1], x[2]),
        Op::Cast(cast) => convert(cast, x[0], ty),
        Op::Any => {
            x[0].constant().map(|lanes| x[0].builder().bits(ty, lanes.iter().any(|&lane| lane != 0).into()))
        }
        _ => None,
    });
    rewritten.unwrap_or_else(|| x[0].builder().pure(op.clone(), x, ty))
}

pub(super) fn reinterpreted(x: V<'_>, ty: Ty) -> V<'_> {
    if x.ty() == ty { x } else { simplified(&BITS, &[x], ty) }
}

/// `op(c ? a : b)` → `c ? op(a) : op(b)`, if those are constants. So a conversion of a flag costs nothing.
fn fold_both_ways<'b>(op: &Op, x: &[V<'b>], ty: Ty) -> Option<V<'b>> {
    let [condition, ..] = x.iter().find(|operand| !operand.is_constant())?.made_by::<3>(&Op::Select)?;
    let side = |side: usize| {
        let chosen = |operand: &V<'b>| match operand.made_by::<3>(&Op::Select) {
            Some(choice) => choice[0].is(condition).then_some(choice[side]),
            None => Some(*operand),
        };
        fold(op, &x.iter().map(chosen).collect::<Option<Vec<_>>>()?, ty)
    };
    let fits =
        ty.lanes == condition.lanes() && (ty.lanes == 1 || ty.scalar.bytes() == condition.scalar().bytes());
    fits.then(|| Some(simplified(&Op::Select, &[condition, side(1)?, side(2)?], ty)))?
}

/// `y`, if `x` is `-y`.
fn negated(x: V<'_>) -> Option<V<'_>> {
    x.made_by(&NEGATE).map(|[y]| y)
}

/// `y`, if `x` is `!y`.
pub(super) fn inverted(x: V<'_>) -> Option<V<'_>> {
    x.made_by(&Op::Binary(Binary::Xor)).filter(|[_, ones]| ones.known_integer() == Some(-1)).map(|[y, _]| y)
}

fn float_binary<'b>(op: Binary, x: V<'b>, y: V<'b>) -> Option<V<'b>> {
    use Binary::{Add, Divide, Multiply, Subtract};
    let binary = |op, x, y| simplified(&Op::Binary(op), &[x, y], y.ty());
    let constant = y.known_bits().map(|bits| float(y.scalar(), bits));
    let is = |number: f64| constant.is_some_and(|constant| constant.to_bits() == number.to_bits());
    Some(match (op, negated(x), negated(y)) {
        (Add | Multiply, ..) if x.is_constant() && !y.is_constant() => binary(op, y, x),
        (Add, ..) if is(-0.0) => x,
        (Subtract, ..) if is(0.0) => x,
        (Multiply | Divide, ..) if is(1.0) => x,
        (Multiply, ..) if is(-1.0) => simplified(&NEGATE, &[x], x.ty()),
        (Divide, ..) if let Some(reciprocal) = constant.and_then(exact_reciprocal) => {
            binary(Multiply, x, x.like(reciprocal))
        }
        (Add, _, Some(y)) => binary(Subtract, x, y),
        (Add, Some(x), _) => binary(Subtract, y, x),
        (Subtract, _, Some(y)) => binary(Add, x, y),
        (Multiply | Divide, Some(x), Some(y)) => binary(op, x, y),
        (Multiply | Divide, Some(x), _) if y.is_constant() => {
            binary(op, x, simplified(&NEGATE, &[y], y.ty()))
        }
        (Multiply | Divide, _, Some(y)) if x.is_constant() => {
            binary(op, simplified(&NEGATE, &[x], x.ty()), y)
        }
        _ => return None,
    })
}

/// Of a power of two, if both are normal numbers in every float type.
fn exact_reciprocal(number: f64) -> Option<f64> {
    let is_power_of_two = number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
    (is_power_of_two && (1e-30..1e30).contains(&number.abs())).then(|| number.recip())
}

fn integer_binary<'b>(op: Binary, x: V<'b>, y: V<'b>) -> V<'b> {
    use Binary::{Add, And, Max, Min, MinUnsigned, Multiply, Or, Subtract, Xor};
    match op {
        // A constant goes second, where a back end looks for it.
        Add | Multiply | And | Or | Xor if x.is_constant() && !y.is_constant() => integer_binary(op, y, x),
        Subtract if let Some(number) = y.known_integer() => {
            integer_binary(Add, x, y.like(number.wrapping_neg()))
        }
        Add | Xor
            if let Some([inner, first]) = x.made_by(&Op::Binary(op))
                && first.is_constant()
                && y.is_constant() =>
        {
            integer_binary(op, inner, simplified(&Op::Binary(op), &[first, y], y.ty()))
        }
        And | Or if x.is(y) => x,
        Add if let Some(mask) = flags_of(y) => x - mask,
        Binary::ShiftLeft if let Some(mask) = flags_of(x).filter(|_| y.is_constant()) => {
            mask & simplified(&Op::Binary(op), &[x.like(1), y], x.ty())
        }
        Subtract if let Some(mask) = flags_of(y) => x + mask,
        And | Min | Max | MinUnsigned if let Some(number) = y.known_integer() => {
            let (least, greatest) = range(x).into_inner();
            let changes_nothing = match op {
                And => least >= 0 && greatest <= number && number & number.wrapping_add(1) == 0,
                Max => least >= number,
                _ => greatest <= number && (op == Min || least >= 0),
            };
            if changes_nothing { x } else { x.binary(op, y) }
        }
        Or if y.known_integer() == Some(-1) => y,
        _ => x.binary(op, y),
    }
}

/// The mask, if `x` is 1 in the lanes that it sets and 0 in the rest.
fn flags_of(x: V<'_>) -> Option<V<'_>> {
    x.made_by(&Op::Binary(Binary::And))
        .filter(|&[mask, one]| is_mask(mask) && one.known_bits() == Some(1))
        .map(|[mask, _]| mask)
}

/// `(b as integer) != 0` → `b`
fn compare<'b>(condition: Condition, x: V<'b>, y: V<'b>) -> Option<V<'b>> {
    let [flag] = x.made_by(&Op::Cast(Cast::Unsigned))?;
    (condition == Condition::Ne && flag.scalar() == Scalar::Bool && y.known_bits() == Some(0)).then_some(flag)
}

fn select<'b>(condition: V<'b>, on_true: V<'b>, on_false: V<'b>) -> Option<V<'b>> {
    match condition.known_bits() {
        Some(0) => Some(on_false),
        Some(_) => Some(on_true),
        None if on_true.is(on_false) => Some(on_true),
        None => inverted(condition)
            .map(|opposite| simplified(&Op::Select, &[opposite, on_false, on_true], on_true.ty())),
    }
}

fn convert(cast: Cast, x: V<'_>, ty: Ty) -> Option<V<'_>> {
    if cast == Cast::Bits {
        return x.made_by(&BITS).map(|[inner]| reinterpreted(inner, ty));
    }
    if x.scalar().is_float() || ty.scalar.is_float() {
        return None;
    }
    if let Some(scalar) = repeated(x).filter(|_| x.lanes() > 1) {
        return Some(simplified(&Op::Cast(cast), &[scalar], ty.scalar.into()).splat(ty.lanes));
    }
    // Sign extension and truncation keep an inversion, which a select then absorbs.
    let narrows = ty.scalar.bits() < x.scalar().bits();
    if let Some(opposite) = inverted(x).filter(|_| x.lanes() > 1 && (narrows || cast == Cast::Signed)) {
        return Some(!simplified(&Op::Cast(cast), &[opposite], ty));
    }
    // What was widened and is now cut, or is widened again in the same way, needs one cast at most.
    let (first, inner) = conversion(x)?;
    if cast == Cast::Unsigned && inner.ty() == ty && x.scalar().bits() < ty.scalar.bits() {
        return Some(integer_binary(Binary::And, inner, inner.like((1 << x.scalar().bits()) - 1)));
    }
    let widened = !inner.scalar().is_float() && inner.scalar().bits() < x.scalar().bits();
    (widened && (narrows || first == cast))
        .then(|| if inner.ty() != ty { simplified(&Op::Cast(first), &[inner], ty) } else { inner })
}
