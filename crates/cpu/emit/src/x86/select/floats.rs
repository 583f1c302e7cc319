//! Arithmetic on floats, single or in vectors.

use iced_x86::Mnemonic::{self, *};
use wootz_vir::{Binary, Op, Scalar, Ty, Unary, Value};

use super::{Operand, Selector};
use crate::x86::opcode::{commuting, fused, op};

/// Of those for one float, one double, floats and doubles, the one for `ty`.
pub(super) fn by_type(ty: Ty, mnemonics: [Mnemonic; 4]) -> Mnemonic {
    mnemonics[usize::from(ty.scalar == Scalar::F64) + 2 * usize::from(ty.lanes > 1)]
}

impl Selector<'_> {
    pub(super) fn float_unary(&mut self, unary: Unary, x: Value, ty: Ty) -> Operand {
        let (x, sign) = (self.get(x), 1 << (ty.scalar.bits() - 1));
        let rounding = if self.x86.has_avx512() {
            [Vrndscaless, Vrndscalesd, Vrndscaleps, Vrndscalepd]
        } else {
            [Vroundss, Vroundsd, Vroundps, Vroundpd]
        };
        // Bit 3 keeps an inexact result from being flagged.
        let round = |mode: i64| op(by_type(ty, rounding)).with(mode | 8);
        let instruction = match unary {
            Unary::Negate | Unary::Abs => {
                let (mnemonic, bits) = if unary == Unary::Negate { (Vxorps, sign) } else { (Vandps, !sign) };
                let bits = self.repeated(ty.scalar, x.bytes(), bits);
                return self.typed(commuting(mnemonic), ty, &[x, bits]);
            }
            Unary::Sqrt => op(by_type(ty, [Vsqrtss, Vsqrtsd, Vsqrtps, Vsqrtpd])),
            Unary::RoundEven => round(0),
            Unary::Floor => round(1),
            Unary::Ceil => round(2),
            Unary::Trunc => round(3),
            Unary::Popcount | Unary::CountLeadingZeros => unreachable!("floats have no {unary:?}"),
        };
        // A scalar's other lanes come from one more input. Its own operand makes it wait for nothing else.
        self.typed(instruction, ty, &[x, x][usize::from(ty.lanes > 1)..])
    }

    pub(super) fn float_binary(&mut self, binary: Binary, x: [Value; 2], ty: Ty) -> Operand {
        let instruction = match binary {
            Binary::Add => commuting(by_type(ty, [Vaddss, Vaddsd, Vaddps, Vaddpd])),
            Binary::Multiply => commuting(by_type(ty, [Vmulss, Vmulsd, Vmulps, Vmulpd])),
            Binary::Subtract => op(by_type(ty, [Vsubss, Vsubsd, Vsubps, Vsubpd])),
            Binary::Divide => op(by_type(ty, [Vdivss, Vdivsd, Vdivps, Vdivpd])),
            Binary::Min => op(by_type(ty, [Vminss, Vminsd, Vminps, Vminpd])),
            Binary::Max => op(by_type(ty, [Vmaxss, Vmaxsd, Vmaxps, Vmaxpd])),
            _ => unreachable!("floats have no {binary:?}"),
        };
        let x = x.map(|value| self.get(value));
        self.typed(instruction, ty, &x)
    }

    pub(super) fn fused(&mut self, x: [Value; 3], ty: Ty) -> Operand {
        let [(a, is_a_negated), (b, is_b_negated), (c, is_c_negated)] =
            x.map(|value| match self.definition(value) {
                Some((Op::Unary(Unary::Negate), &[inner])) => (self.get(inner), true),
                _ => (self.get(value), false),
            });
        self.typed(
            fused([ty.scalar == Scalar::F64, ty.lanes > 1, is_c_negated, is_a_negated != is_b_negated]),
            ty,
            &[c, a, b],
        )
    }
}
