//! Conversions.

use iced_x86::Mnemonic::*;
use wootz_vir::Scalar::{Bool, F32, F64, I32};
use wootz_vir::{Cast, Op, Ty, Value};

use super::pattern::Pattern;
use super::{Operand, Selector, class, size, widths};
use crate::instruction::Class;
use crate::x86::opcode::op;

impl Selector<'_> {
    pub(super) fn cast(&mut self, cast: Cast, value: Value, to: Ty) -> Operand {
        let from = self.ty(value);
        match (cast, class(from), class(to)) {
            (Cast::Bits, _, Class::Vector) => self.in_vector(value),
            (Cast::Bits, Class::Vector, _) => {
                let x = self.get(value);
                self.moved_to_general(x, size(to))
            }
            (Cast::Bits, ..) => self.get(value),
            (Cast::HalfToFloat, ..) => {
                let x = self.in_vector(value);
                self.typed(op(Vcvtph2ps), to, &[x])
            }
            (Cast::FloatToHalf, ..) => {
                // It rounds as the mode says, which is to nearest.
                let x = self.get(value);
                let halves = self.sized(op(Vcvtps2ph).with(4), Class::Vector, size(to).max(16), &[x]);
                if to.lanes == 1 { self.moved_to_general(halves, 2) } else { halves }
            }
            (Cast::Unsigned, Class::General, Class::General)
                if to.scalar != Bool && self.has_clear_upper_bits(value) =>
            {
                self.get(value)
            }
            _ => {
                let (x, is_signed) = (self.get(value), cast == Cast::Signed);
                match (to.lanes, from.scalar.is_float() || to.scalar.is_float()) {
                    (1, false) => self.resize_scalar(x, from, to, is_signed),
                    (1, true) => self.convert_scalar(x, from, to),
                    (_, false) => self.resize_lanes(x, from, to, is_signed),
                    (_, true) => self.convert_lanes(x, from, to, is_signed),
                }
            }
        }
    }

    /// A narrow load clears them, and so does any instruction that writes 32 bits.
    fn has_clear_upper_bits(&self, value: Value) -> bool {
        match self.definition(value) {
            Some((Op::Load, _)) => true,
            Some((Op::Extract { .. } | Op::Unary(_) | Op::Binary(_) | Op::Select, _)) => {
                self.ty(value).scalar == I32
            }
            _ => false,
        }
    }

    /// A `Bool` is 0 or 1 in all of its register.
    fn resize_scalar(&mut self, x: Operand, from: Ty, to: Ty, is_signed: bool) -> Operand {
        match (from.scalar, is_signed) {
            _ if to.scalar == Bool => self.alike(op(And).tied().with(1), &[x.sized(4)]),
            (Bool, true) => self.alike(op(Neg).tied(), &[x.sized(8)]),
            (Bool, false) => x,
            _ if size(to) < size(from) => x,
            (I32, true) => self.typed(op(Movsxd), to, &[x]),
            (I32, false) => self.simple(Mov, &[x]),
            (_, true) => self.typed(op(Movsx), to, &[x.sized(size(from))]),
            (_, false) => self.sized(op(Movzx), Class::General, 4, &[x.sized(size(from))]),
        }
    }

    fn convert_scalar(&mut self, x: Operand, from: Ty, to: Ty) -> Operand {
        match (from.scalar, to.scalar) {
            (F32, F64) => self.typed(op(Vcvtss2sd), to, &[x, x]),
            (F64, F32) => self.typed(op(Vcvtsd2ss), to, &[x, x]),
            (F32, _) => self.typed(op(Vcvttss2si), to, &[x]),
            (F64, _) => self.typed(op(Vcvttsd2si), to, &[x]),
            _ => {
                // The other lanes come from a register that it need not wait for.
                let zeros = self.repeated(to.scalar, 16, 0);
                self.typed(op(if to.scalar == F32 { Vcvtsi2ss } else { Vcvtsi2sd }), to, &[zeros, x])
            }
        }
    }

    fn resize_lanes(&mut self, x: Operand, from: Ty, to: Ty, is_signed: bool) -> Operand {
        let (before, after) = (from.scalar.bytes(), to.scalar.bytes());
        let [zeros, signs] = match (before, after) {
            (1, 2) => [Vpmovzxbw, Vpmovsxbw],
            (1, 4) => [Vpmovzxbd, Vpmovsxbd],
            (1, 8) => [Vpmovzxbq, Vpmovsxbq],
            (2, 4) => [Vpmovzxwd, Vpmovsxwd],
            (2, 8) => [Vpmovzxwq, Vpmovsxwq],
            (4, 8) => [Vpmovzxdq, Vpmovsxdq],
            _ => {
                let picks = (0..to.lanes).map(|lane| Some(lane * before / after));
                return self.permute(x, &Pattern::new(after, widths(from)[0], picks, false));
            }
        };
        self.typed(op(if is_signed { signs } else { zeros }), to, &[x])
    }

    fn convert_lanes(&mut self, x: Operand, from: Ty, to: Ty, is_signed: bool) -> Operand {
        let [unsigned, signed] = match (from.scalar, to.scalar) {
            (F32, F64) => [Vcvtps2pd; 2],
            (F64, F32) => [Vcvtpd2ps; 2],
            (F32, I32) => [Vcvttps2udq, Vcvttps2dq],
            (F64, I32) => [Vcvttpd2udq, Vcvttpd2dq],
            (F32, _) => [Vcvttps2qq; 2],
            (F64, _) => [Vcvttpd2qq; 2],
            (I32, F32) => [Vcvtudq2ps, Vcvtdq2ps],
            (I32, _) => [Vcvtudq2pd, Vcvtdq2pd],
            (_, F32) => [Vcvtuqq2ps, Vcvtqq2ps],
            _ => [Vcvtuqq2pd, Vcvtqq2pd],
        };
        self.typed(op(if is_signed { signed } else { unsigned }), to, &[x])
    }
}
