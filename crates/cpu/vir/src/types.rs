//! Machine types.

/// Integers have no sign; the ops that need one say so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// Lives only in registers. In memory it is an `I8`, by way of a cast. Casts and comparisons take it as an
    /// integer of one bit.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    /// It has 8 bytes of room in memory and as bits, of which a 32-bit instruction set loads and stores the low 4.
    Ptr,
}

impl Scalar {
    pub const fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Ptr => 8,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { 8 * self.bytes() as u32 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type of the same width.
    pub fn as_integer(self) -> Self {
        match self {
            Self::F32 => Self::I32,
            Self::F64 | Self::Ptr => Self::I64,
            integer => integer,
        }
    }

    pub fn lanes(self, lanes: usize) -> Ty {
        Ty { scalar: self, lanes }
    }
}

/// One lane is a plain scalar. Any other count is a vector, whether or not it fits one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub scalar: Scalar,
    pub lanes: usize,
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Self {
        scalar.lanes(1)
    }
}
