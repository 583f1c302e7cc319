//! Binary floating-point formats as data, and conversion between any of them and `f64`.

/// Which encodings of a format are not ordinary numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Specials {
    /// The top exponent holds the infinities and NaNs.
    Ieee,
    /// No infinity; overflow gives NaN, whose exponent and mantissa are all ones.
    NanIsAllOnes,
    /// No infinity and one zero; overflow gives NaN, which is the sign bit alone.
    NanIsNegativeZero,
    /// No infinity and no NaN; overflow saturates, and NaN converts to -0.
    Finite,
    /// No sign, mantissa or zero; all ones is NaN, which overflow, zero and negative numbers give.
    PowersOfTwo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

impl FloatFormat {
    /// The sign bit, or for a format without one the bit above the rest.
    pub fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The encoding of the greatest finite value.
    pub fn max_finite(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::NanIsAllOnes | Specials::PowersOfTwo => self.sign_bit() - 2,
            Specials::NanIsNegativeZero | Specials::Finite => self.sign_bit() - 1,
        }
    }

    /// The encoding that a positive NaN converts to.
    pub fn nan(self) -> u64 {
        match self.specials {
            Specials::Ieee => (self.max_finite() + 1) | 1 << (self.mantissa_bits - 1),
            Specials::NanIsAllOnes | Specials::PowersOfTwo => self.sign_bit() - 1,
            Specials::NanIsNegativeZero | Specials::Finite => self.sign_bit(),
        }
    }

    /// The value of an encoding, which is exact.
    pub fn decode(self, bits: u64) -> f64 {
        if self.mantissa_bits == 52 {
            return f64::from_bits(bits);
        }
        let magnitude = bits & (self.sign_bit() - 1);
        let (exponent, mantissa) = (magnitude >> self.mantissa_bits, bits & ((1 << self.mantissa_bits) - 1));
        let value = if magnitude > self.max_finite() {
            if self.specials == Specials::Ieee && mantissa == 0 { f64::INFINITY } else { f64::NAN }
        } else if self.specials == Specials::NanIsNegativeZero && bits == self.sign_bit() {
            f64::NAN
        } else if exponent == 0 && self.specials != Specials::PowersOfTwo {
            mantissa as f64 * power_of_two(1 - self.bias - self.mantissa_bits as i32)
        } else {
            let scale = exponent as i32 - self.bias - self.mantissa_bits as i32;
            (mantissa | 1 << self.mantissa_bits) as f64 * power_of_two(scale)
        };
        if bits & self.sign_bit() == 0 { value } else { -value }
    }

    /// The encoding nearest to `value`, ties to even.
    pub fn encode(self, value: f64) -> u64 {
        if self.mantissa_bits == 52 {
            return value.to_bits();
        }
        if self.specials == Specials::PowersOfTwo {
            return self.encode_power_of_two(value);
        }
        let sign = if value.is_sign_negative() { self.sign_bit() } else { 0 };
        if value.is_nan() {
            return self.nan() | sign;
        }
        let exponent = binary_exponent(value).clamp(1 - self.bias, 512);
        let steps = (value.abs() * power_of_two(self.mantissa_bits as i32 - exponent)).round_ties_even();
        // A mantissa that rounds up to the next power of two carries into the exponent.
        let magnitude =
            (((exponent + self.bias - 1) as u64) << self.mantissa_bits).saturating_add(steps as u64);
        match self.specials {
            Specials::NanIsNegativeZero if magnitude == 0 => 0,
            _ if magnitude <= self.max_finite() => magnitude | sign,
            Specials::Finite => self.max_finite() | sign,
            _ => (self.max_finite() + 1) | sign,
        }
    }

    fn encode_power_of_two(self, value: f64) -> u64 {
        if value <= 0.0 || !value.is_finite() {
            return self.nan();
        }
        let rounds_up = (value.to_bits() >> 51 & 1) as i32;
        (binary_exponent(value) + rounds_up + self.bias).clamp(0, self.nan() as i32) as u64
    }
}

fn binary_exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use crate::ElementType;

    #[test]
    fn every_narrow_encoding_survives_a_round_trip() {
        for ty in ElementType::ALL.iter().filter(|ty| ty.is_float() && ty.bits() <= 16) {
            let format = ty.float_format().unwrap();
            for bits in (0..1 << ty.bits()).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{ty}");
            }
        }
    }

    #[test]
    fn rounds_to_f32_as_the_hardware_does() {
        let format = ElementType::F32.float_format().unwrap();
        for value in [0.1, -1e-45, 7e-46, 7.1e-46, 1.0 + 2f64.powi(-24), 3.4028235677973366e38, 1e300, -0.0] {
            assert_eq!(format.encode(value), u64::from((value as f32).to_bits()), "{value:e}");
        }
    }
}
