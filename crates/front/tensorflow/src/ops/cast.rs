//! Changes of element type, and the parts of complex numbers.

use wootz_ir::{BinaryOp, ElementKind, ElementType, Tensor, UnaryOp};

use super::elementwise::{binary, map, unary};
use crate::Result;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Cast(x; Truncate=false) -> y", |cx| {
        let (x, to, truncate) = (cx.input(0), cx.attr("DstT")?, cx.attr("Truncate")?);
        if truncate && (x.element(), to) == (ElementType::F64, ElementType::C64) {
            return Err(unsupported!("with `Truncate` from f64 to {to}, TensorFlow damages the exponent"));
        }
        Ok(cast(x, to, truncate))
    }),
    one("Bitcast(input) -> output", |cx| bitcast(cx.input(0), cx.attr("type")?)),
    one("Complex(real, imag) -> out", |cx| binary(cx, BinaryOp::Complex)),
    one("ComplexAbs(x) -> y", |cx| unary(cx, UnaryOp::Abs)),
    one("Real(input) -> output", |cx| unary(cx, UnaryOp::Real)),
    one("Imag(input) -> output", |cx| unary(cx, UnaryOp::Imag)),
    one("Angle(input) -> output", |cx| map(cx, |x| x.imag().atan2(x.real()))),
    one("Conj(input) -> output", |cx| map(cx, Tensor::conj)),
];

fn cast(x: Tensor<'_>, to: ElementType, truncate: bool) -> Tensor<'_> {
    let from = x.element();
    if from == to {
        return x;
    }
    // TensorFlow heeds `Truncate` on the way to bf16 only from f32.
    let truncate = truncate && (to != ElementType::Bf16 || from == ElementType::F32);
    if from.is_complex() {
        let part = |part| cast(part, to.real(), truncate);
        return if to.is_complex() { part(x.real()).with_imag(part(x.imag())) } else { part(x.real()) };
    }
    let x = if truncate { truncated(x, to.real()) } else { x };
    match to {
        // C++ leaves these open outside the type's range. They go as in TensorFlow on x86-64.
        ElementType::I32 | ElementType::I64 if from.is_float() => {
            let x = x.promoted();
            let fits = x.lt(2f64.powi(to.bits() as i32 - 1));
            fits.select(x.convert(to), f64::NEG_INFINITY)
        }
        ElementType::U32 | ElementType::U64 if from.is_float() => {
            x.convert(to).unless(x.lt(0), x.convert(ElementType::I64).convert(to))
        }
        // TensorFlow rounds twice on the way to a narrow float.
        _ if to.is_float() && to.bits() < 32 => x.convert(ElementType::F32).convert(to),
        _ => x.convert(to),
    }
}

/// A float without the bits of its mantissa that `to` has no room for.
fn truncated(x: Tensor<'_>, to: ElementType) -> Tensor<'_> {
    let from = x.element();
    match (from.float_format(), to.float_format(), ElementType::integer(ElementKind::Signed, from.bits())) {
        (Some(wide), Some(narrow), Some(bits)) if from.bits() > to.bits() => {
            let dropped = wide.mantissa_bits.saturating_sub(narrow.mantissa_bits);
            (x.bitcast(bits) & (-1i64 << dropped)).bitcast(from).unless(x.is_nan(), x)
        }
        _ => x,
    }
}

fn bitcast(x: Tensor<'_>, to: ElementType) -> Result<Tensor<'_>> {
    let from = x.element();
    if from.bits() < 8 || to.bits() < 8 {
        return Err(unsupported!("cannot reinterpret {from} as {to}, as one is narrower than a byte"));
    }
    if from.real() == to.real() || !(from.is_complex() || to.is_complex()) {
        return Ok(x.bitcast(to));
    }
    // The IR turns a complex number only into its parts, so go by way of bytes.
    let mut dims = x.dims();
    if from.bytes() > to.bytes() {
        dims.push(from.bytes() / to.bytes());
    } else if from.bytes() < to.bytes() {
        let ratio = to.bytes() / from.bytes();
        ensure!(dims.pop() == Some(ratio), "a {} needs a last axis of size {ratio} to become {to}", x.ty());
    }
    dims.extend([to.bytes() / to.real().bytes(), to.real().bytes()].into_iter().filter(|&size| size > 1));
    Ok(x.bitcast(from.real()).bitcast(ElementType::U8).reshape(&dims).bitcast(to.real()).bitcast(to))
}
