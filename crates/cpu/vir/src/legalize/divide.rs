//! Division by a constant, as a multiplication by its reciprocal (Granlund and Montgomery, 1994).

use crate::{Binary, V};

pub(super) fn unsigned_quotient(x: V<'_>, divisor: u64) -> V<'_> {
    if divisor.is_power_of_two() {
        return x.shr_unsigned(i64::from(divisor.ilog2()));
    }
    let (bits, shift, divisor) = (x.scalar().bits(), divisor.ilog2(), u128::from(divisor));
    let times = |multiplier: u128| x.binary(Binary::MultiplyHighUnsigned, multiplier as i64);
    let multiplier = (1 << (bits + shift)) / divisor + 1;
    if multiplier * divisor - (1 << (bits + shift)) <= 1 << shift {
        return times(multiplier).shr_unsigned(i64::from(shift));
    }
    // The multiplier needs one more bit than there is. Its highest is an addition, made so that it cannot overflow.
    let high = times((((2 << shift) - divisor) << bits) / divisor + 1);
    ((x - high).shr_unsigned(1) + high).shr_unsigned(i64::from(shift))
}

pub(super) fn signed_quotient(x: V<'_>, divisor: i64) -> V<'_> {
    let (bits, size) = (i64::from(x.scalar().bits()), divisor.unsigned_abs());
    let (shift, sign) = (i64::from(size.ilog2()), x >> (bits - 1));
    let quotient = match size {
        1 => x,
        _ if size.is_power_of_two() => (x + sign.shr_unsigned(bits - shift)) >> shift,
        _ => {
            // As a signed number the multiplier is 2^bits too small, which adding `x` makes up for.
            let multiplier = (1u128 << (bits + shift)) / u128::from(size) + 1;
            ((x.binary(Binary::MultiplyHigh, multiplier as i64) + x) >> shift) - sign
        }
    };
    if divisor < 0 { -quotient } else { quotient }
}
