//! The types of a tensor's elements.

use std::fmt;

use crate::float_format::FloatFormat;
use crate::float_format::Specials::{Finite, Ieee, NanIsAllOnes, NanIsNegativeZero, PowersOfTwo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementKind {
    Bool,
    Signed,
    Unsigned,
    Float,
    Complex,
    Token,
}

macro_rules! element_types {
    ($($variant:ident $name:literal $kind:ident $bits:literal,)*) => {
        /// In memory, a type narrower than a byte fills the low bits of one, and the rest are zero.
        /// A complex number is its real part, then its imaginary part. A token has no bytes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum ElementType { $($variant),* }

        impl ElementType {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name that StableHLO gives the type.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub const fn kind(self) -> ElementKind {
                match self { $(Self::$variant => ElementKind::$kind),* }
            }

            pub const fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }
        }
    };
}

element_types! {
    Bool "i1" Bool 1,
    I2 "i2" Signed 2,
    I4 "i4" Signed 4,
    I8 "i8" Signed 8,
    I16 "i16" Signed 16,
    I32 "i32" Signed 32,
    I64 "i64" Signed 64,
    U2 "ui2" Unsigned 2,
    U4 "ui4" Unsigned 4,
    U8 "ui8" Unsigned 8,
    U16 "ui16" Unsigned 16,
    U32 "ui32" Unsigned 32,
    U64 "ui64" Unsigned 64,
    F4E2M1Fn "f4E2M1FN" Float 4,
    F6E2M3Fn "f6E2M3FN" Float 6,
    F6E3M2Fn "f6E3M2FN" Float 6,
    F8E3M4 "f8E3M4" Float 8,
    F8E4M3 "f8E4M3" Float 8,
    F8E4M3Fn "f8E4M3FN" Float 8,
    F8E4M3Fnuz "f8E4M3FNUZ" Float 8,
    F8E4M3B11Fnuz "f8E4M3B11FNUZ" Float 8,
    F8E5M2 "f8E5M2" Float 8,
    F8E5M2Fnuz "f8E5M2FNUZ" Float 8,
    F8E8M0Fnu "f8E8M0FNU" Float 8,
    Bf16 "bf16" Float 16,
    F16 "f16" Float 16,
    F32 "f32" Float 32,
    F64 "f64" Float 64,
    C64 "complex<f32>" Complex 64,
    C128 "complex<f64>" Complex 128,
    Token "!stablehlo.token" Token 0,
}

impl ElementType {
    pub const fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        self.kind() == ElementKind::Signed
    }

    /// Signed or unsigned, but not `Bool`.
    pub fn is_integer(self) -> bool {
        matches!(self.kind(), ElementKind::Signed | ElementKind::Unsigned)
    }

    pub fn is_float(self) -> bool {
        self.kind() == ElementKind::Float
    }

    pub fn is_complex(self) -> bool {
        self.kind() == ElementKind::Complex
    }

    /// The type of a complex number's parts; any other type is its own.
    pub fn real(self) -> Self {
        match self {
            Self::C64 => Self::F32,
            Self::C128 => Self::F64,
            other => other,
        }
    }

    /// The complex type whose parts have this type.
    pub fn complex(self) -> Option<Self> {
        match self {
            Self::F32 => Some(Self::C64),
            Self::F64 => Some(Self::C128),
            _ => None,
        }
    }

    /// The type of the given kind and width, where that names only one.
    pub fn integer(kind: ElementKind, bits: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|t| t.is_integer() && t.kind() == kind && t.bits() == bits)
    }

    /// The narrowest unsigned type of whole bytes that has at least this many bits.
    pub fn unsigned_bytes(bits: u32) -> Self {
        match bits {
            0..=8 => Self::U8,
            9..=16 => Self::U16,
            17..=32 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least and greatest values of an integer type or `Bool`.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        match self.kind() {
            ElementKind::Bool | ElementKind::Unsigned => Some((0, (1 << self.bits()) - 1)),
            ElementKind::Signed => Some((-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1)),
            ElementKind::Float | ElementKind::Complex | ElementKind::Token => None,
        }
    }

    pub fn float_format(self) -> Option<FloatFormat> {
        let (exponent_bits, mantissa_bits, bias, specials) = match self {
            Self::F4E2M1Fn => (2, 1, 1, Finite),
            Self::F6E2M3Fn => (2, 3, 1, Finite),
            Self::F6E3M2Fn => (3, 2, 3, Finite),
            Self::F8E3M4 => (3, 4, 3, Ieee),
            Self::F8E4M3 => (4, 3, 7, Ieee),
            Self::F8E4M3Fn => (4, 3, 7, NanIsAllOnes),
            Self::F8E4M3Fnuz => (4, 3, 8, NanIsNegativeZero),
            Self::F8E4M3B11Fnuz => (4, 3, 11, NanIsNegativeZero),
            Self::F8E5M2 => (5, 2, 15, Ieee),
            Self::F8E5M2Fnuz => (5, 2, 16, NanIsNegativeZero),
            Self::F8E8M0Fnu => (8, 0, 127, PowersOfTwo),
            Self::Bf16 => (8, 7, 127, Ieee),
            Self::F16 => (5, 10, 15, Ieee),
            Self::F32 => (8, 23, 127, Ieee),
            Self::F64 => (11, 52, 1023, Ieee),
            _ => return None,
        };
        Some(FloatFormat { exponent_bits, mantissa_bits, bias, specials })
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
