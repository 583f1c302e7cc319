//! Rough costs, in simple instructions.

use wootz_ir::{BinaryOp, ElementType, UnaryOp};

use crate::ScalarOp;

impl ScalarOp {
    /// The cost of the op on one register, where `element` is the result's type.
    pub fn cost(self, element: ElementType) -> usize {
        use BinaryOp::*;
        use UnaryOp::*;
        match self {
            Self::Bitcast => 0,
            Self::Unary(Abs | Negate | Not | Floor | Ceil | RoundEven) => 1,
            Self::Unary(Sign | IsFinite | RoundAway | Popcount | CountLeadingZeros) => 4,
            Self::Unary(Sqrt | Rsqrt) => 8,
            Self::Unary(_) => 24,
            Self::Binary(Divide) if element.is_float() => 6,
            Self::Binary(Divide | Remainder | Power | Atan2) => 48,
            Self::Binary(Maximum | Minimum) => 2,
            Self::Binary(_)
            | Self::Fma
            | Self::MultiplyAdd
            | Self::Compare { .. }
            | Self::Select
            | Self::Convert => 1,
        }
    }
}
