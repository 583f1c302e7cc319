//! What each element-wise op is in vector IR. Every op is total, and floats follow IEEE 754.

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, Computation, Direction, ElementKind, ElementType, Op, UnaryOp};
use wootz_maths::{Function, Linkage};
use wootz_plan::ScalarOp;
use wootz_vir::{Cast, Scalar, Unary, V};

use crate::memory::register_type;

/// Applies `op` to operands of which the first has type `from`, giving type `to`. Scalars among the
/// operands stand for every lane.
pub fn apply<'b>(
    op: ScalarOp,
    operands: &[V<'b>],
    from: ElementType,
    to: ElementType,
    linkage: Linkage,
) -> V<'b> {
    let lanes = operands.iter().map(|operand| operand.lanes()).max().unwrap_or(1);
    let x: Vec<_> = operands.iter().map(|operand| operand.splat(lanes)).collect();
    if let Some(function) = maths_function(op).filter(|_| to.is_float()) {
        return maths(function, &x, linkage);
    }
    match op {
        ScalarOp::Unary(op) => unary(op, x[0]),
        ScalarOp::Binary(op) if to.is_float() => float_binary(op, x[0], x[1]),
        ScalarOp::Binary(op) if to == ElementType::Bool => boolean_binary(op, x[0], x[1]),
        ScalarOp::Binary(op) => integer_binary(op, x[0], x[1], to.is_signed()),
        ScalarOp::MultiplyAdd if to == ElementType::Bool => x[0] & x[1] | x[2],
        ScalarOp::MultiplyAdd | ScalarOp::Fma => x[0].mul_add(x[1], x[2]),
        ScalarOp::Compare { direction, total_order } => compare(direction, total_order, x[0], x[1], from),
        ScalarOp::Select => x[0].select(x[1], x[2]),
        ScalarOp::Any => x[1..].iter().fold(x[0], |any, &next| any | next),
        ScalarOp::Convert => convert(x[0], from, to),
        ScalarOp::Bitcast => masked(x[0].cast(Cast::Bits, register_type(to)), to),
    }
}

/// Inlines a function of scalars. It takes one argument at least.
pub fn call<'b>(function: &Computation, arguments: &[V<'b>], linkage: Linkage) -> Vec<V<'b>> {
    let mut values: FxHashMap<_, _> =
        function.parameters().iter().copied().zip(arguments.iter().copied()).collect();
    for node in function.nodes() {
        let to = function.ty(node.results[0]).element;
        let result = match (&node.op, ScalarOp::of(&node.op)) {
            (Op::Constant(literal), _) => {
                arguments[0].builder().bits(register_type(to), literal.bits_at(0) as u64)
            }
            (_, Some(op)) => {
                let operands: Vec<_> = node.operands.iter().map(|operand| values[operand]).collect();
                apply(op, &operands, function.ty(node.operands[0]).element, to, linkage)
            }
            (op, None) => unreachable!("{op:?} is not a core op of scalar functions"),
        };
        values.insert(node.results[0], result);
    }
    function.results().iter().map(|result| values[result]).collect()
}

pub fn maths_function(op: ScalarOp) -> Option<Function> {
    macro_rules! same_names {
        ($op:ident: $($name:ident)*) => {
            match $op {
                $(UnaryOp::$name => Some(Function::$name),)*
                _ => None,
            }
        };
    }
    match op {
        ScalarOp::Unary(op) => {
            same_names!(op: Exp Exp2 Expm1 Log Log2 Log1p Logistic Sin Cos Tan Tanh Asin Acos Atan
            Sinh Cosh Asinh Acosh Atanh Erf Erfc Cbrt Rsqrt Floor Ceil RoundEven RoundAway)
        }
        ScalarOp::Binary(BinaryOp::Power) => Some(Function::Pow),
        ScalarOp::Binary(BinaryOp::Atan2) => Some(Function::Atan2),
        ScalarOp::Binary(BinaryOp::Remainder) => Some(Function::Remainder),
        ScalarOp::Fma => Some(Function::Fma),
        _ => None,
    }
}

/// Rounds the lane count up to a power of two, so that few versions of a shared function are needed.
fn maths<'b>(function: Function, arguments: &[V<'b>], linkage: Linkage) -> V<'b> {
    let lanes = arguments[0].lanes();
    let widen = |&x: &V<'b>| x.shuffle(x, (0..lanes.next_power_of_two()).map(|lane| lane % lanes));
    let result = wootz_maths::apply(function, &arguments.iter().map(widen).collect::<Vec<_>>(), linkage);
    result.shuffle(result, 0..lanes)
}

fn unary(op: UnaryOp, x: V<'_>) -> V<'_> {
    match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Not => !x,
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Popcount => x.unary(Unary::Popcount),
        UnaryOp::CountLeadingZeros => x.unary(Unary::CountLeadingZeros),
        UnaryOp::IsFinite => x.abs().lt(f64::INFINITY),
        UnaryOp::Sign if x.scalar().is_float() => {
            x.gt(0.0).select(x.like(1.0), x.lt(0.0).select(x.like(-1.0), x))
        }
        UnaryOp::Sign => x.min(1).max(-1),
        _ => unreachable!("{op:?} is not a core op of this type"),
    }
}

fn float_binary<'b>(op: BinaryOp, x: V<'b>, y: V<'b>) -> V<'b> {
    if matches!(op, BinaryOp::Minimum | BinaryOp::Maximum)
        && x.known_bits().is_some()
        && y.known_bits().is_none()
    {
        return float_binary(op, y, x);
    }
    // The machine's `min` and `max` give their second operand for NaN and for two zeros.
    let constant = y.known_bits().map(|bits| {
        if y.scalar() == Scalar::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    });
    let is_ordinary = constant.is_some_and(|constant: f64| constant.abs() > 0.0);
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x * y,
        BinaryOp::Divide => x / y,
        BinaryOp::Minimum if is_ordinary => y.min(x),
        BinaryOp::Maximum if is_ordinary => y.max(x),
        BinaryOp::Maximum if y.known_bits() == Some(0) => y.max(x) + 0.0,
        BinaryOp::Minimum => (x.min(y).to_bits() | y.min(x).to_bits()).cast(Cast::Bits, x.scalar()),
        BinaryOp::Maximum => {
            let is_nan = x.compare(wootz_vir::Condition::Unordered, y);
            let larger = x.max(y).to_bits() & y.max(x).to_bits();
            // A scalar's mask would go by way of the integer registers.
            if x.lanes() == 1 {
                return is_nan.select(x + y, larger.cast(Cast::Bits, x.scalar()));
            }
            (larger | is_nan.cast(Cast::Signed, larger.scalar())).cast(Cast::Bits, x.scalar())
        }
        _ => unreachable!("{op:?} is not a core op of floats"),
    }
}

fn boolean_binary<'b>(op: BinaryOp, x: V<'b>, y: V<'b>) -> V<'b> {
    match op {
        BinaryOp::Or | BinaryOp::Add | BinaryOp::Maximum => x | y,
        BinaryOp::And | BinaryOp::Multiply | BinaryOp::Minimum => x & y,
        BinaryOp::Xor => x ^ y,
        _ => unreachable!("{op:?} is not a core op of booleans"),
    }
}

fn integer_binary<'b>(op: BinaryOp, x: V<'b>, y: V<'b>, signed: bool) -> V<'b> {
    let bits = i64::from(x.scalar().bits());
    let in_range = || {
        y.known_integer()
            .map_or_else(|| y.lt_unsigned(bits), |shift| y.like(i64::from((0..bits).contains(&shift))).eq(1))
    };
    match op {
        BinaryOp::Add => x + y,
        BinaryOp::Subtract => x - y,
        BinaryOp::Multiply => x * y,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Minimum if signed => x.min(y),
        BinaryOp::Maximum if signed => x.max(y),
        BinaryOp::Minimum => x.min_unsigned(y),
        BinaryOp::Maximum => x.max_unsigned(y),
        BinaryOp::ShiftLeft => in_range().select(x << y, 0),
        BinaryOp::ShiftRightLogical => in_range().select(x.shr_unsigned(y), 0),
        BinaryOp::ShiftRightArithmetic => x >> in_range().select(y, bits - 1),
        BinaryOp::Divide | BinaryOp::Remainder => {
            // Dividing by 0 or -1 could trap. For either, the negative gives the right remainder.
            let is_special = if signed { y.max(-1).min(0).eq(y) } else { y.eq(0) };
            let plain = quotient(x, is_special.select(y.like(1), y), y.known_bits().is_some(), signed);
            let quotient = if signed { is_special.select(-x, plain) } else { plain };
            match op {
                BinaryOp::Divide => y.eq(0).select(x.like(-1), quotient),
                _ => x - quotient * y,
            }
        }
        _ => unreachable!("{op:?} is not a core op of integers"),
    }
}

/// No processor divides vectors of integers. A float with more digits has the same whole quotient.
fn quotient<'b>(x: V<'b>, divisor: V<'b>, is_constant: bool, signed: bool) -> V<'b> {
    let cast = if signed { Cast::Signed } else { Cast::Unsigned };
    match x.scalar().bits() {
        bits @ ..=32 if x.lanes() > 1 && !is_constant => {
            let float = if bits == 32 { Scalar::F64 } else { Scalar::F32 };
            (x.cast(cast, float) / divisor.cast(cast, float)).cast(cast, x.scalar())
        }
        _ if signed => x / divisor,
        _ => x.div_unsigned(divisor),
    }
}

fn compare<'b>(direction: Direction, total_order: bool, x: V<'b>, y: V<'b>, element: ElementType) -> V<'b> {
    let [x, y] = [x, y].map(|side| {
        if !(total_order && element.is_float()) {
            return side;
        }
        // Flipping the magnitude of negative numbers makes the encodings ascend as signed integers.
        let bits = side.to_bits();
        bits ^ (bits >> i64::from(element.bits() - 1)).shr_unsigned(1)
    });
    let (x, y) = if matches!(direction, Direction::Gt | Direction::Ge) { (y, x) } else { (x, y) };
    let unsigned = matches!(element.kind(), ElementKind::Unsigned | ElementKind::Bool);
    match direction {
        Direction::Eq => x.eq(y),
        Direction::Ne => x.ne(y),
        Direction::Lt | Direction::Gt if unsigned => x.lt_unsigned(y),
        Direction::Le | Direction::Ge if unsigned => x.le_unsigned(y),
        Direction::Lt | Direction::Gt => x.lt(y),
        Direction::Le | Direction::Ge => x.le(y),
    }
}

fn convert(x: V<'_>, from: ElementType, to: ElementType) -> V<'_> {
    let cast = |element: ElementType| {
        if element.is_signed() || element.is_float() { Cast::Signed } else { Cast::Unsigned }
    };
    match (from, to) {
        _ if from == to => x,
        (ElementType::F16, _) => wootz_maths::half_to_float(x),
        (_, ElementType::F16) => wootz_maths::float_to_half(x),
        (_, ElementType::Bool) => x.ne(x.builder().bits(x.ty(), 0)),
        _ => match to.integer_range().filter(|_| from.is_float()) {
            Some((min, max)) => {
                // Both bounds are powers of two or zero, so they are exact as floats.
                let truncated = x.cast(cast(to), register_type(to));
                let low = x.is_nan().select(truncated.like(0), min as i64);
                x.ge((max + 1) as f64)
                    .select(truncated.like(max as i64), x.gt(min as f64).select(truncated, low))
            }
            None => masked(x.cast(cast(from), register_type(to)), to),
        },
    }
}

/// Clears the bits that a type narrower than its byte does not use.
fn masked(x: V<'_>, element: ElementType) -> V<'_> {
    if (2..8).contains(&element.bits()) { x & ((1 << element.bits()) - 1) } else { x }
}

/// An integer of type `element` as an `I64` in `min..=max`. The bounds have 0 between them.
pub fn clamp(x: V<'_>, element: ElementType, min: i64, max: i64) -> V<'_> {
    if element.is_signed() {
        x.cast(Cast::Signed, Scalar::I64).max(min).min(max)
    } else {
        x.cast(Cast::Unsigned, Scalar::I64).min_unsigned(max)
    }
}
