//! Arithmetic on single integers. Narrow ones are computed in 32 bits, of which the upper are arbitrary.

use iced_x86::Mnemonic as M;
use wootz_vir::{Binary, Cast, Condition, Op, Scalar, Ty, Unary, Value};

use super::{Operand, Selector, class, size};
use crate::instruction::{Address, Base, Class, Kind, Registers};
use crate::x86::convention::{RAX, RCX, RDX};
use crate::x86::frame::whole;
use crate::x86::opcode::{commuting, move_if, op};

impl Selector<'_> {
    pub(super) fn scalar_unary(&mut self, unary: Unary, x: Value) -> Operand {
        let instruction = match unary {
            Unary::Negate => op(M::Neg).tied(),
            Unary::Popcount => op(M::Popcnt),
            Unary::CountLeadingZeros => op(M::Lzcnt),
            _ => unreachable!("{unary:?} of an integer is not legal"),
        };
        let x = self.get(x);
        self.alike(instruction, &[x])
    }

    pub(super) fn scalar_binary(&mut self, binary: Binary, [x, y]: [Value; 2], ty: Ty) -> Operand {
        use Binary::*;
        let (a, immediate, bits) = (self.get(x), self.immediate(y), 8 * size(ty) as i64);
        let sum = |address| op(M::Lea).touching(address, 0);
        let (with_immediate, with_register) = match binary {
            Add if let Some(number) = immediate => {
                return self.typed(sum(Address::at(Base::Register(a.register), number as i32)), ty, &[]);
            }
            Add if let Some((base, (index, shift))) = [(x, y), (y, x)]
                .map(|(base, other)| (base, self.scaled(other)))
                .into_iter()
                .find(|(_, (_, shift))| *shift > 0) =>
            {
                let [base, index] = [base, index].map(|value| self.get(value).register);
                return self.typed(
                    sum(Address { base: Base::Register(base), index: Some(index), shift, displacement: 0 }),
                    ty,
                    &[],
                );
            }
            And if bits == 64 && self.number(y) == Some(u32::MAX.into()) => {
                return self.simple(M::Mov, &[a.sized(4)]);
            }
            Or if let Some((rotated, left)) = self.rotation([x, y]).filter(|_| bits >= 32) => {
                let rotated = self.get(rotated);
                return self.alike(op(M::Rorx).with(bits - left), &[rotated]);
            }
            Add => (M::Add, commuting(M::Add).tied()),
            Subtract => (M::Sub, op(M::Sub).tied()),
            And => (M::And, commuting(M::And).tied()),
            Or => (M::Or, commuting(M::Or).tied()),
            Xor => (M::Xor, commuting(M::Xor).tied()),
            Multiply => (M::Imul, commuting(M::Imul).tied()),
            ShiftLeft => (M::Shl, op(M::Shlx)),
            ShiftRight => (M::Sar, op(M::Sarx)),
            ShiftRightUnsigned => (M::Shr, op(M::Shrx)),
            Min | Max | MinUnsigned | MaxUnsigned => {
                let b = self.get(y);
                let is_less = self.compare_integers(
                    if matches!(binary, Min | Max) { Condition::Lt } else { Condition::LtUnsigned },
                    [x, y],
                );
                let takes_second =
                    if matches!(binary, Max | MaxUnsigned) { is_less } else { is_less.opposite() };
                return self.alike(move_if(takes_second).of_kind(Kind::Conditional), &[a, b]);
            }
            _ => return self.double_width(binary, a, y),
        };
        match (immediate, with_immediate) {
            (Some(number), M::Imul) => self.alike(op(M::Imul).with(number), &[a]),
            (Some(number), M::Shl | M::Sar | M::Shr) => {
                self.alike(op(with_immediate).tied().with(number & 63), &[a])
            }
            (Some(number), _) => self.alike(op(with_immediate).tied().with(number), &[a]),
            (None, _) => {
                let b = self.get(y);
                self.alike(with_register, &[a, b])
            }
        }
    }

    /// `x` and `n`, if the two halves are `x << n` and the bits that this shifts out.
    pub(super) fn rotation(&self, halves: [Value; 2]) -> Option<(Value, i64)> {
        let shift = |half: Value, wanted: Binary| match self.near_definition(half)? {
            (&Op::Binary(binary), &[x, by]) if binary == wanted => Some((x, self.number(by)?)),
            _ => None,
        };
        let bits = i64::from(self.ty(halves[0]).scalar.bits());
        [halves, [halves[1], halves[0]]].into_iter().find_map(|[high, low]| {
            let (x, left) = shift(high, Binary::ShiftLeft).filter(|(_, left)| (1..bits).contains(left))?;
            (shift(low, Binary::ShiftRightUnsigned) == Some((x, bits - left))).then_some((x, left))
        })
    }

    /// Divisions and whole products have rdx and rax as one number.
    fn double_width(&mut self, binary: Binary, a: Operand, y: Value) -> Operand {
        use Binary::*;
        let (b, result) = (self.get(y), self.temp(Class::General, [a.bytes(), 8]));
        let [second, high] = [RCX, RDX].map(|register| whole(register).sized(a.bytes()));
        let instructions = match binary {
            MultiplyHigh => vec![op(M::Imul).reading(&[second])],
            MultiplyHighUnsigned => vec![op(M::Mul).reading(&[second])],
            Divide | Remainder => {
                vec![op(if a.bytes == 8 { M::Cqo } else { M::Cdq }), op(M::Idiv).reading(&[second])]
            }
            _ => vec![op(M::Xor).reading(&[high.sized(4); 2]), op(M::Div).reading(&[second])],
        };
        let output = (result.register, if matches!(binary, Divide | DivideUnsigned) { RAX } else { RDX });
        self.fixed(
            instructions,
            [vec![(a.register, RAX), (b.register, RCX)], vec![output]],
            Registers::from(RAX) | RDX,
            false,
        );
        result
    }

    /// Work on the bits of floats stays in their registers, to spare two slow moves.
    pub(super) fn integer_twin(&mut self, op: &Op, x: &[Value], ty: Ty) -> Option<Operand> {
        use Binary::*;
        let has_twin = |value: &Value| self.known(*value).twin.is_some();
        match *op {
            Op::Cast(Cast::Bits) if class(self.ty(x[0])) == Class::Vector => Some(self.get(x[0])),
            Op::Cast(Cast::Signed | Cast::Unsigned) if size(self.ty(x[0])) > size(ty) => {
                self.known(x[0]).twin
            }
            Op::Binary(binary) if ty.scalar.bytes() >= 4 && x.iter().any(has_twin) => {
                let has_lanes = match binary {
                    Add | Subtract | And | Or | Xor => true,
                    ShiftLeft | ShiftRightUnsigned => self.number(x[1]).is_some(),
                    ShiftRight => self.number(x[1]).is_some() && ty.scalar == Scalar::I32,
                    _ => false,
                };
                let is_at_hand = x.iter().all(|value| has_twin(value) || self.number(*value).is_some());
                (has_lanes && is_at_hand).then(|| {
                    let [a, b] = [x[0], x[1]].map(|value| match self.number(value) {
                        Some(number) => self.repeated(ty.scalar, 16, number as u64),
                        None => self.in_vector(value),
                    });
                    self.on_lanes(binary, ty.scalar, [a, b], self.number(x[1]))
                })
            }
            _ => None,
        }
    }

    /// A scalar of any type, in the first lane of a vector register.
    pub(super) fn in_vector(&mut self, value: Value) -> Operand {
        let ty = self.ty(value);
        match (self.known(value).twin, self.number(value)) {
            _ if class(ty) == Class::Vector => self.get(value),
            (Some(twin), _) => twin.sized(16),
            (_, Some(number)) => self.repeated(ty.scalar, 16, number as u64),
            _ => {
                let bits = self.get(value);
                self.moved_to_vector(bits)
            }
        }
    }

    pub(super) fn moved_to_vector(&mut self, bits: Operand) -> Operand {
        let result = self.temp(Class::Vector, [16, 8]);
        self.emit(op(if bits.bytes == 8 { M::Vmovq } else { M::Vmovd }).of_kind(Kind::Move), result, &[bits])
    }

    /// The first so many bytes of a vector register, in a general one.
    pub(super) fn moved_to_general(&mut self, vector: Operand, bytes: usize) -> Operand {
        self.sized(
            op(if bytes == 8 { M::Vmovq } else { M::Vmovd }),
            Class::General,
            bytes.max(4),
            &[vector.sized(16)],
        )
    }
}
