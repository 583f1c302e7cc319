//! Arithmetic on vectors of integers.

use iced_x86::Mnemonic::{self, *};
use wootz_vir::{Binary, Dot, Op, Scalar, Ty, Unary, Value};

use super::pattern::Pattern;
use super::{Operand, Selector, by_size};
use crate::instruction::Selected;
use crate::x86::X86;
use crate::x86::kinds::feature;
use crate::x86::opcode::{commuting, op};

impl Selector<'_> {
    /// The mnemonics are for integers with AVX2 and with AVX-512, and for floats, which are the bits' likely next use too.
    fn bitwise(
        &mut self,
        new: fn(Mnemonic) -> Selected<X86>,
        [avx2, avx512, floats]: [Mnemonic; 3],
        x: [Operand; 2],
    ) -> Operand {
        if !x.iter().any(|operand| self.are_floats.get(operand.register.index()) == Some(&true)) {
            return self.alike(new(self.by_level([avx2, avx512])), &x);
        }
        let result = self.alike(new(floats), &x);
        self.note_float(result);
        result
    }

    pub(super) fn vector_unary(&mut self, unary: Unary, x: Value, ty: Ty) -> Operand {
        let x = self.get(x);
        match unary {
            Unary::Negate => {
                let zeros = self.repeated(ty.scalar, x.bytes(), 0);
                self.on_lanes(Binary::Subtract, ty.scalar, [zeros, x], None)
            }
            Unary::Abs => self.simple(by_size(ty.scalar, [Vpabsb, Vpabsw, Vpabsd, Vpabsq]), &[x]),
            Unary::CountLeadingZeros => {
                self.simple(if ty.scalar == Scalar::I32 { Vplzcntd } else { Vplzcntq }, &[x])
            }
            _ => unreachable!("{unary:?} of {ty:?} is not legal"),
        }
    }

    /// `x`, if `value` is `!x`.
    pub(super) fn inverted(&self, value: Value) -> Option<Value> {
        let ones = if self.ty(value).scalar == Scalar::Bool { 1 } else { -1 };
        match self.definition(value)? {
            (Op::Binary(Binary::Xor), &[x, mask]) if self.number(mask) == Some(ones) => Some(x),
            _ => None,
        }
    }

    pub(super) fn vector_binary(&mut self, binary: Binary, [x, y]: [Value; 2], ty: Ty) -> Operand {
        let bits = i64::from(ty.scalar.bits());
        let cleared =
            || [(x, y), (y, x)].into_iter().find_map(|(mask, other)| Some([self.inverted(mask)?, other]));
        let masked =
            || [(x, y), (y, x)].into_iter().find_map(|(mask, other)| Some((self.known(mask).twin?, other)));
        match binary {
            Binary::And if let Some(operands) = cleared() => {
                let operands = operands.map(|value| self.get(value));
                self.bitwise(op, [Vpandn, Vpandnq, Vandnps], operands)
            }
            // That saves making a vector of the mask register.
            Binary::And | Binary::Or if let Some((mask, other)) = masked() => {
                let (other, is_or) = (self.get(other), binary == Binary::Or);
                let fill = self.repeated(ty.scalar, other.bytes(), if is_or { u64::MAX } else { 0 });
                self.blend_under(mask, if is_or { [other, fill] } else { [fill, other] }, ty)
            }
            Binary::Or
                if let Some((rotated, left)) =
                    self.rotation([x, y]).filter(|_| self.x86.has_avx512() && bits >= 32) =>
            {
                let rotated = self.get(rotated);
                self.alike(op(if bits == 32 { Vprold } else { Vprolq }).with(left), &[rotated])
            }
            Binary::Or
                if let Some((rotated, left)) = self.rotation([x, y]).filter(|(_, left)| left % 8 == 0) =>
            {
                let (rotated, size, left) = (self.get(rotated), ty.scalar.bytes(), left as usize / 8);
                let picks =
                    (0..rotated.bytes()).map(|byte| Some(byte / size * size + (byte + size - left) % size));
                self.permute(rotated, &Pattern::new(1, rotated.bytes(), picks, false))
            }
            _ => {
                let operands = [x, y].map(|value| self.get(value));
                self.on_lanes(binary, ty.scalar, operands, self.number(y))
            }
        }
    }

    /// `constant` is what every lane of `b` has, if that is known.
    pub(super) fn on_lanes(
        &mut self,
        binary: Binary,
        scalar: Scalar,
        [a, b]: [Operand; 2],
        constant: Option<i64>,
    ) -> Operand {
        use Binary::*;
        let sized = |mnemonics| by_size(scalar, mnemonics);
        let instruction = match binary {
            Add => commuting(sized([Vpaddb, Vpaddw, Vpaddd, Vpaddq])),
            Subtract => op(sized([Vpsubb, Vpsubw, Vpsubd, Vpsubq])),
            Multiply if scalar.bytes() == 8 && !self.x86.has_avx512() => {
                return self.long_products(a, b, constant);
            }
            Multiply => commuting(sized([INVALID, Vpmullw, Vpmulld, Vpmullq])),
            MultiplyHigh | MultiplyHighUnsigned if scalar == Scalar::I32 => {
                return self.high_products(binary, a, b, constant);
            }
            MultiplyHigh => commuting(Vpmulhw),
            MultiplyHighUnsigned => commuting(Vpmulhuw),
            Min => commuting(sized([Vpminsb, Vpminsw, Vpminsd, Vpminsq])),
            Max => commuting(sized([Vpmaxsb, Vpmaxsw, Vpmaxsd, Vpmaxsq])),
            MinUnsigned => commuting(sized([Vpminub, Vpminuw, Vpminud, Vpminuq])),
            MaxUnsigned => commuting(sized([Vpmaxub, Vpmaxuw, Vpmaxud, Vpmaxuq])),
            And => return self.bitwise(commuting, [Vpand, Vpandq, Vandps], [a, b]),
            Or => return self.bitwise(commuting, [Vpor, Vporq, Vorps], [a, b]),
            Xor => return self.bitwise(commuting, [Vpxor, Vpxorq, Vxorps], [a, b]),
            ShiftLeft | ShiftRight | ShiftRightUnsigned if let Some(bits) = constant => {
                return self.shift(binary, scalar, a, bits & 63);
            }
            ShiftLeft => op(sized([INVALID, Vpsllvw, Vpsllvd, Vpsllvq])),
            ShiftRight => op(sized([INVALID, Vpsravw, Vpsravd, Vpsravq])),
            ShiftRightUnsigned => op(sized([INVALID, Vpsrlvw, Vpsrlvd, Vpsrlvq])),
            Divide | DivideUnsigned | Remainder | RemainderUnsigned => {
                unreachable!("no vector of integers is divided")
            }
        };
        self.alike(instruction, &[a, b])
    }

    fn shift(&mut self, binary: Binary, scalar: Scalar, x: Operand, bits: i64) -> Operand {
        let (mnemonics, kept) = match binary {
            Binary::ShiftLeft => ([Vpsllw, Vpsllw, Vpslld, Vpsllq], 0xff << bits),
            Binary::ShiftRightUnsigned => ([Vpsrlw, Vpsrlw, Vpsrld, Vpsrlq], 0xff >> bits),
            _ => ([INVALID, Vpsraw, Vpsrad, Vpsraq], 0),
        };
        let shifted = self.alike(op(by_size(scalar, mnemonics)).with(bits), &[x]);
        if scalar != Scalar::I8 {
            return shifted;
        }
        // Bytes are shifted in pairs, and lose what came from their neighbours.
        let kept = self.repeated(scalar, x.bytes(), kept);
        self.on_lanes(Binary::And, scalar, [shifted, kept], None)
    }

    /// From products of their halves.
    fn long_products(&mut self, a: Operand, b: Operand, constant: Option<i64>) -> Operand {
        let long = Scalar::I64;
        let (low, high_a) =
            (self.alike(commuting(Vpmuludq), &[a, b]), self.shift(Binary::ShiftRightUnsigned, long, a, 32));
        let mut middle = self.alike(commuting(Vpmuludq), &[high_a, b]);
        if constant.is_none_or(|number| number >> 32 != 0) {
            let high_b = match constant {
                Some(number) => self.repeated(long, b.bytes(), number as u64 >> 32),
                None => self.shift(Binary::ShiftRightUnsigned, long, b, 32),
            };
            let other = self.alike(commuting(Vpmuludq), &[a, high_b]);
            middle = self.on_lanes(Binary::Add, long, [middle, other], None);
        }
        let middle = self.shift(Binary::ShiftLeft, long, middle, 32);
        self.on_lanes(Binary::Add, long, [low, middle], None)
    }

    /// The instruction takes every other lane.
    fn high_products(&mut self, binary: Binary, a: Operand, b: Operand, constant: Option<i64>) -> Operand {
        let multiply = commuting(if binary == Binary::MultiplyHigh { Vpmuldq } else { Vpmuludq });
        let odd_a = self.shift(Binary::ShiftRightUnsigned, Scalar::I64, a, 32);
        let odd_b =
            if constant.is_some() { b } else { self.shift(Binary::ShiftRightUnsigned, Scalar::I64, b, 32) };
        let products = [self.alike(multiply, &[a, b]), self.alike(multiply, &[odd_a, odd_b])];
        let lanes = a.bytes() / 4;
        self.merge(
            products,
            &Pattern::new(4, a.bytes(), (0..lanes).map(|lane| Some((lane | 1) + lane % 2 * lanes)), false),
        )
    }

    pub(super) fn dot(&mut self, dot: Dot, x: [Value; 3]) -> Operand {
        let [sum, a, b] = x.map(|value| self.get(value));
        let (mnemonic, factors) = match dot {
            Dot::I16 if self.x86.features & (feature::AVX_VNNI | feature::AVX512_VNNI) == 0 => {
                let products = self.alike(commuting(Vpmaddwd), &[a, b]);
                return self.on_lanes(Binary::Add, Scalar::I32, [sum, products], None);
            }
            Dot::I16 => (Vpdpwssd, [a, b]),
            Dot::Bf16 => (Vdpbf16ps, [a, b]),
            Dot::U8ByI8 => (Vpdpbusd, [a, b]),
            Dot::I8ByU8 => (Vpdpbusd, [b, a]),
            Dot::I8 | Dot::U8 => unreachable!("no x86 has {dot:?}"),
        };
        self.alike(op(mnemonic).tied(), &[sum, factors[0], factors[1]])
    }
}
