//! Comparisons, masks and selects.

use iced_x86::Mnemonic::*;
use wootz_vir::{Binary, Cast, Condition as Relation, Op, Scalar, Ty, Value};

use super::floats::by_type;
use super::{Operand, Selector, by_size, class, size};
use crate::code::Constant;
use crate::instruction::{Class, Condition, Kind, Selected};
use crate::x86::X86;
use crate::x86::opcode::condition::*;
use crate::x86::opcode::{commuting, mirrored, move_if, op, set_if};

impl Selector<'_> {
    fn set_condition(&mut self, instruction: Selected<X86>, inputs: &[Operand]) {
        self.push(instruction.reading(inputs).of_kind(Kind::Test));
    }

    /// Sets the processor's flags from a `Bool`, and gives the condition that then means true.
    pub(super) fn test(&mut self, value: Value) -> Condition {
        if let Some(opposite) = self.inverted(value) {
            return self.test(opposite).opposite();
        }
        // Comparing again is as cheap as testing the result, but may keep one more register busy.
        let has_constant = |x: &[Value]| {
            x.iter().any(|&operand| {
                self.ty(operand).lanes == 1
                    && !self.ty(operand).scalar.is_float()
                    && self.immediate(operand).is_some()
            })
        };
        let definition =
            self.near_definition(value).or(self.definition(value).filter(|(_, x)| has_constant(x)));
        definition.and_then(|(op, x)| self.test_op(op, x)).unwrap_or_else(|| {
            let flag = self.get(value);
            self.set_condition(op(Test), &[flag, flag]);
            NOT_EQUAL
        })
    }

    fn test_op(&mut self, kind: &Op, x: &[Value]) -> Option<Condition> {
        match *kind {
            Op::Compare(relation) if !self.ty(x[0]).scalar.is_float() => {
                Some(self.compare_integers(relation, [x[0], x[1]]))
            }
            Op::Compare(relation @ (Relation::Eq | Relation::Ne)) => {
                let mask = self.compare_lanes(relation, [x[0], x[1]]);
                Some(self.test_lanes(mask, self.ty(x[0])))
            }
            Op::Compare(relation) => {
                // With the operands exchanged, NaN makes the condition fail.
                let (mnemonic, operands) = (
                    by_type(self.ty(x[0]), [Vucomiss, Vucomisd, INVALID, INVALID]),
                    [x[1], x[0]].map(|value| self.get(value)),
                );
                self.set_condition(op(mnemonic), &operands);
                Some(match relation {
                    Relation::Lt => ABOVE,
                    Relation::Le => NOT_BELOW,
                    _ => UNORDERED,
                })
            }
            Op::Any => {
                let mask = if self.x86.has_avx512() { self.predicate(x[0]) } else { self.get(x[0]) };
                Some(self.test_lanes(mask, self.ty(x[0])))
            }
            _ => None,
        }
    }

    /// Whether any of the lanes that `ty` has is set.
    fn test_lanes(&mut self, mask: Operand, ty: Ty) -> Condition {
        let (gather, count) = match (mask.class, ty.scalar.bytes()) {
            (Class::Mask, _) if ty.lanes >= 8 => {
                self.set_condition(
                    op([Kortestb, Kortestw, Kortestd, Kortestq][ty.lanes.ilog2() as usize - 3]),
                    &[mask, mask],
                );
                return NOT_EQUAL;
            }
            (Class::Mask, _) => (Kmovd, ty.lanes),
            (_, bytes @ (4 | 8)) if size(ty) >= 16 => {
                self.set_condition(op(if bytes == 4 { Vtestps } else { Vtestpd }), &[mask, mask]);
                return NOT_EQUAL;
            }
            (_, 8) => (Vmovmskpd, ty.lanes),
            (_, 4) => (Vmovmskps, ty.lanes),
            _ => (Vpmovmskb, size(ty)),
        };
        let bits = self.sized(op(gather), Class::General, 4, &[mask]);
        self.set_condition(op(Test).with(((u32::MAX >> (32 - count)) as i32).into()), &[bits]);
        NOT_EQUAL
    }

    pub(super) fn compare_integers(&mut self, relation: Relation, [x, y]: [Value; 2]) -> Condition {
        let (bytes, is_mirrored) = (size(self.ty(x)), self.immediate(x).is_some());
        let [x, y] = if is_mirrored { [y, x] } else { [x, y] };
        let a = self.get(x).sized(bytes);
        match self.immediate(y) {
            Some(number) => self.set_condition(op(Cmp).with(number), &[a]),
            None => {
                let b = self.get(y).sized(bytes);
                self.set_condition(op(Cmp), &[a, b]);
            }
        }
        let conditions = match relation {
            Relation::Eq => [EQUAL; 2],
            Relation::Ne => [NOT_EQUAL; 2],
            Relation::Lt => [LESS, GREATER],
            Relation::Le => [NOT_GREATER, NOT_LESS],
            Relation::LtUnsigned => [BELOW, ABOVE],
            Relation::LeUnsigned => [NOT_ABOVE, NOT_BELOW],
            Relation::Unordered => unreachable!("a legal module does not ask that of integers"),
        };
        conditions[usize::from(is_mirrored)]
    }

    /// The `Bool` that a comparison or an `Any` gives.
    pub(super) fn flag(&mut self, kind: &Op, x: &[Value]) -> Operand {
        let (zero, condition) =
            (self.constant(Constant::Integer(0)), self.test_op(kind, x).expect("it sets a condition"));
        self.alike(set_if(condition).of_kind(Kind::Conditional), &[zero.sized(1)])
    }

    /// A vector of the compared type's width, or with AVX-512 a mask register. Of scalars, it takes only floats.
    pub(super) fn compare_lanes(&mut self, relation: Relation, x: [Value; 2]) -> Operand {
        let (ty, [a, b]) = (self.ty(x[0]), x.map(|value| self.get(value)));
        let (signed, unsigned) = ([Vpcmpb, Vpcmpw, Vpcmpd, Vpcmpq], [Vpcmpub, Vpcmpuw, Vpcmpud, Vpcmpuq]);
        let instruction = match relation {
            _ if ty.scalar.is_float() => {
                let predicates = match relation {
                    Relation::Eq => [0; 2],
                    Relation::Lt => [1, 14],
                    Relation::Le => [2, 13],
                    Relation::Unordered => [3; 2],
                    _ => [4; 2],
                };
                mirrored(by_type(ty, [Vcmpss, Vcmpsd, Vcmpps, Vcmppd]), predicates)
            }
            Relation::Eq if !self.x86.has_avx512() => {
                commuting(by_size(ty.scalar, [Vpcmpeqb, Vpcmpeqw, Vpcmpeqd, Vpcmpeqq]))
            }
            _ if !self.x86.has_avx512() => {
                return self.simple(by_size(ty.scalar, [Vpcmpgtb, Vpcmpgtw, Vpcmpgtd, Vpcmpgtq]), &[b, a]);
            }
            Relation::Eq => mirrored(by_size(ty.scalar, signed), [0; 2]),
            Relation::Lt => mirrored(by_size(ty.scalar, signed), [1, 6]),
            Relation::Le => mirrored(by_size(ty.scalar, signed), [2, 5]),
            Relation::LtUnsigned => mirrored(by_size(ty.scalar, unsigned), [1, 6]),
            Relation::LeUnsigned => mirrored(by_size(ty.scalar, unsigned), [2, 5]),
            _ => mirrored(by_size(ty.scalar, signed), [4; 2]),
        };
        if self.x86.has_avx512() {
            self.sized(instruction, Class::Mask, 8, &[a, b])
        } else {
            self.alike(instruction, &[a, b])
        }
    }

    /// A `Bool`'s twin in a vector register tells by its size how many bytes of mask it has.
    pub(super) fn mask_twin(&mut self, kind: &Op, x: &[Value], ty: Ty) -> Option<Operand> {
        let twin = |at: usize| self.known(x[at]).twin;
        match *kind {
            Op::Compare(relation) if ty.lanes > 1 || self.ty(x[0]).scalar.is_float() => {
                let mask = self.compare_lanes(relation, [x[0], x[1]]);
                Some(if mask.class == Class::Vector { mask.sized(size(self.ty(x[0]))) } else { mask })
            }
            Op::Cast(Cast::Signed) if ty.lanes > 1 && !self.ty(x[0]).scalar.is_float() => twin(0),
            Op::Binary(binary @ (Binary::And | Binary::Or | Binary::Xor)) => {
                let (a, b) = (twin(0)?, twin(1));
                if a.class == Class::Vector {
                    let b = match self.number(x[1]) {
                        Some(flag) => {
                            self.repeated(Scalar::I64, 16, flag.wrapping_neg() as u64).sized(a.bytes())
                        }
                        None => b?,
                    };
                    let narrower = a.bytes().min(b.bytes());
                    return Some(
                        self.on_lanes(binary, Scalar::I64, [a.sized(16), b.sized(16)], None).sized(narrower),
                    );
                }
                let b = b.or_else(|| self.constant_mask(x[1]))?;
                let mnemonic = [(Binary::And, Kandq), (Binary::Or, Korq)]
                    .into_iter()
                    .find(|pair| pair.0 == binary)
                    .map_or(Kxorq, |pair| pair.1);
                Some(self.simple(mnemonic, &[a, b]))
            }
            // A part of a mask, or two side by side, as a change of width needs.
            Op::Shuffle(ref picks) if ty.lanes > 1 => {
                let (low, count) = (twin(0)?, self.ty(x[0]).lanes);
                let first = picks[0] as usize;
                let is_run = (first..).zip(picks).all(|(lane, &pick)| pick as usize == lane);
                match (
                    is_run && first + ty.lanes <= count,
                    is_run && first == 0 && ty.lanes == 2 * count && count >= 8,
                ) {
                    (true, _) if first == 0 => Some(low),
                    (true, _) => Some(self.alike(op(Kshiftrq).with(first as i64), &[low])),
                    (_, true) => twin(1).map(|high| {
                        self.simple([Kunpckbw, Kunpckwd, Kunpckdq][count.ilog2() as usize - 3], &[high, low])
                    }),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn constant_mask(&mut self, value: Value) -> Option<Operand> {
        let (lanes, ones) = (self.constant_lanes(value)?, u64::MAX >> (64 - self.ty(value).scalar.bits()));
        let bits = lanes
            .iter()
            .rev()
            .try_fold(0, |bits: u64, &lane| (lane == 0 || lane == ones).then_some(bits << 1 | lane & 1))?;
        Some(self.mask_bits(bits))
    }

    /// A mask register as a vector.
    pub(super) fn spread(&mut self, mask: Operand, ty: Ty) -> Operand {
        self.typed(op(by_size(ty.scalar, [Vpmovm2b, Vpmovm2w, Vpmovm2d, Vpmovm2q])), ty, &[mask])
    }

    /// A mask or a `Bool`, in a mask register.
    pub(super) fn predicate(&mut self, value: Value) -> Operand {
        self.known(value).twin.or_else(|| self.constant_mask(value)).unwrap_or_else(|| {
            let (ty, x) = (self.ty(value), self.get(value));
            let mnemonic = if ty.lanes == 1 {
                Kmovd
            } else {
                by_size(ty.scalar, [Vpmovb2m, Vpmovw2m, Vpmovd2m, Vpmovq2m])
            };
            self.shared(op(mnemonic), Class::Mask, 8, &[x])
        })
    }

    /// A `Bool` as a mask for a float of so many bytes.
    fn scalar_mask(&mut self, value: Value, bytes: usize) -> Operand {
        match self.known(value).twin {
            Some(twin) if twin.bytes() >= bytes => twin.sized(16),
            Some(twin) => self.shared(op(Vmovsldup), Class::Vector, 16, &[twin.sized(16)]),
            None => {
                let flag = self.get(value);
                let mask = self.shared(op(Neg).tied(), Class::General, 8, &[flag.sized(8)]);
                self.shared(op(Vmovq), Class::Vector, 16, &[mask])
            }
        }
    }

    /// The second of `x` in the lanes that a mask register has, and the first elsewhere.
    pub(super) fn blend_under(&mut self, mask: Operand, x: [Operand; 2], ty: Ty) -> Operand {
        self.typed(op(by_size(ty.scalar, [Vpblendmb, Vpblendmw, Vblendmps, Vblendmpd])).under(mask), ty, &x)
    }

    /// The mask of which `value` keeps only each lane's lowest bit. To negate that gives the mask again.
    pub(super) fn mask_behind(&self, value: Value) -> Option<Value> {
        let (Op::Binary(Binary::And), &[mask, bits]) = self.definition(value)? else { return None };
        (self.known(mask).is_mask && self.number(bits) == Some(1)).then_some(mask)
    }

    pub(super) fn choose(&mut self, condition: Value, x: [Value; 2], ty: Ty) -> Operand {
        let [on_true, on_false] = x.map(|value| self.get(value));
        if class(ty) == Class::General {
            let holds = self.test(condition);
            return self.alike(move_if(holds).of_kind(Kind::Conditional), &[on_false, on_true]);
        }
        if self.x86.has_avx512() {
            let mask = self.predicate(condition);
            return self.blend_under(mask, [on_false, on_true], ty);
        }
        let mask = if ty.lanes == 1 { self.scalar_mask(condition, size(ty)) } else { self.get(condition) };
        match x.map(|value| self.number(value)) {
            [_, Some(0)] => self.typed(commuting(Vandps), ty, &[mask, on_true]),
            [Some(0), _] => self.typed(op(Vandnps), ty, &[mask, on_false]),
            _ => self.typed(
                op(by_size(ty.scalar, [Vpblendvb, Vpblendvb, Vblendvps, Vblendvpd])),
                ty,
                &[on_false, on_true, mask],
            ),
        }
    }
}
