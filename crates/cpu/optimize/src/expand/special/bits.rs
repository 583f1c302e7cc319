//! Functions that come down to integer arithmetic.

use wootz_ir::{ElementType, Specials, Tensor};

/// `None` unless the operands are floats.
pub(super) fn next_after<'b>(x: Tensor<'b>, target: Tensor<'b>) -> Option<Tensor<'b>> {
    let format = x.element().float_format()?;
    let sign = format.sign_bit() as i64;
    let bits = x.encode();
    let rises = target.gt(x);
    let mut next = (bits + 1).unless(rises ^ x.gt(0.0), bits - 1);
    if format.specials == Specials::PowersOfTwo {
        next = rises.select(bits + 1, bits - 1);
    } else {
        if format.specials == Specials::NanIsNegativeZero {
            next = next.unless(next.eq(sign), 0);
        }
        next = next.unless(x.eq(0.0), (target.encode() & sign) | 1);
    }
    let stays = x.eq(target) | target.is_nan();
    Some(next.decode(x.element()).unless(stays, target).unless(x.is_nan(), x))
}

/// `None` unless the operand is a float.
pub(super) fn reduce_precision(x: Tensor<'_>, exponent_bits: u32, mantissa_bits: u32) -> Option<Tensor<'_>> {
    let format = x.element().float_format()?;
    let working = if x.element() == ElementType::F64 { ElementType::F64 } else { ElementType::F32 };
    let mut magnitude = x.encode() & (format.sign_bit() - 1) as i64;
    if mantissa_bits < format.mantissa_bits {
        let dropped = i64::from(format.mantissa_bits - mantissa_bits);
        magnitude = magnitude.round_off(dropped) << dropped;
    }
    let mut size = magnitude.decode(x.element()).convert(working);
    if format.specials != Specials::Ieee {
        size = size.unless(magnitude.gt(format.max_finite() as i64), f64::INFINITY);
    }
    if exponent_bits < format.exponent_bits {
        // The reduced format has no subnormals.
        let bias = (1 << exponent_bits) / 2 - 1;
        size = size
            .unless(size.ge(2_f64.powi(1 + bias)), f64::INFINITY)
            .unless(size.lt(2_f64.powi(1 - bias)), 0.0);
    }
    let wide = x.convert(working);
    // With no mantissa there is no NaN.
    let nan = if mantissa_bits == 0 { x.full_like(f64::INFINITY) } else { x };
    Some(size.with_sign_of(wide).convert(x.element()).unless(wide.is_nan(), nan))
}

pub(super) fn multiply_high<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let element = a.element();
    if element.bits() < 64 {
        // The low bits of a product do not depend on how the factors' signs are read.
        let wide = ElementType::unsigned_bytes(2 * element.bits());
        return (a.convert(wide) * b.convert(wide)).shift_right_logical(i64::from(element.bits()));
    }
    let (low, high) = (|x: Tensor<'b>| x & 0xffff_ffff_i64, |x: Tensor<'b>| x.shift_right_logical(32));
    let first = high(a) * low(b) + high(low(a) * low(b));
    let second = low(a) * high(b) + low(first);
    let product = high(a) * high(b) + high(first) + high(second);
    if !element.is_signed() {
        return product;
    }
    // Read as unsigned, a negative factor is 2^64 too great.
    product - (a.shift_right_arithmetic(63) & b) - (b.shift_right_arithmetic(63) & a)
}

/// The power wraps. A negative exponent gives the truncated reciprocal, or 0 for a base of 0.
pub(super) fn integer_power<'b>(base: Tensor<'b>, exponent: Tensor<'b>) -> Tensor<'b> {
    let element = match base.element() {
        small if small.bits() < 8 => ElementType::I8,
        element => element,
    };
    let (base, exponent) = (base.convert(element), exponent.convert(element));
    let one = base.full_like(1.0);
    let squarings = i64::from(element.bits() / 2 - 1);
    let (mut product, mut square) = (one, base);
    for bit in 0..squarings {
        product = product.unless((exponent & (1_i64 << bit)).ne(0), product * square);
        square = square * square;
    }
    // By now an even base has become 0, and an odd one 1 + d with d^2 = 0, so its nth power is 1 + nd.
    let rest = exponent.shift_right_logical(squarings);
    let power = product * (rest * (square - 1) + 1).unless(square.eq(0) & rest.ne(0), 0);
    if element.is_signed() { power.unless(exponent.lt(0) & base.abs().ne(1), 0) } else { power }
}
