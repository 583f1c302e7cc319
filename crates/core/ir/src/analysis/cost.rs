//! What element-wise ops cost on one register, in cycles, where a simple op takes one.

use crate::{BinaryOp, ElementType, Op, UnaryOp};

impl UnaryOp {
    pub fn cycles(self) -> f64 {
        use UnaryOp::*;
        match self {
            Abs | Negate | Not | Floor | Ceil | RoundEven => 1.0,
            Sign | IsFinite | RoundAway | Popcount | CountLeadingZeros => 4.0,
            Sqrt | Rsqrt => 8.0,
            _ => 24.0,
        }
    }
}

impl BinaryOp {
    pub fn cycles(self, element: ElementType) -> f64 {
        use BinaryOp::*;
        match self {
            Divide if element.is_float() => 6.0,
            Divide | Remainder | Power | Atan2 => 48.0,
            Maximum | Minimum => 2.0,
            _ => 1.0,
        }
    }
}

impl Op {
    /// `None` unless it is a core element-wise op or a bitcast. `element` is the type of the result.
    pub fn cycles(&self, element: ElementType) -> Option<f64> {
        match *self {
            Op::Unary(op) => Some(op.cycles()),
            Op::Binary(op) => Some(op.cycles(element)),
            Op::Fma | Op::Compare { .. } | Op::Select | Op::Convert(_) => Some(1.0),
            Op::Bitcast(_) => Some(0.0),
            _ => None,
        }
    }
}
