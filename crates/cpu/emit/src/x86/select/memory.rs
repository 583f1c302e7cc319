//! Addresses, loads and stores.

use iced_x86::Mnemonic::{self, *};
use wootz_vir::{Binary, Op, Ty, Value};

use super::{Operand, Selector, by_size, class, size, widths};
use crate::code::Constant;
use crate::instruction::{Address, Base, Class, Kind, Place, Temp};
use crate::x86::opcode::op;

/// Half of what an encoding holds, which leaves room for a place's own offset.
const LARGEST_DISPLACEMENT: u64 = 1 << 30;

/// Only an argument or a result is a vector of two bytes in memory, and it has room for more.
fn moved_bytes(ty: Ty) -> usize {
    size(ty).max(if ty.lanes > 1 { 4 } else { 1 })
}

/// What moves so many bytes between memory and a vector register.
fn vector_move(bytes: usize) -> Mnemonic {
    match bytes {
        4 => Vmovss,
        8 => Vmovsd,
        _ => Vmovups,
    }
}

impl Selector<'_> {
    /// A pointer with such an offset takes no register, and is made afresh wherever it is read.
    pub(super) fn is_small_offset(&self, bytes: Value) -> bool {
        self.number(bytes).is_some_and(|bytes| bytes.unsigned_abs() < LARGEST_DISPLACEMENT)
    }

    fn address(&mut self, mut pointer: Value) -> Address<Temp> {
        let (mut index, mut shift, mut displacement) = (None, 0, 0i64);
        let mut displace = |by: Option<i64>, shift: u8| {
            let sum = by?.checked_mul(1 << shift)?.checked_add(displacement)?;
            (sum.unsigned_abs() < LARGEST_DISPLACEMENT).then(|| displacement = sum)
        };
        while let Some((Op::Offset, &[base, mut bytes])) = self.definition(pointer) {
            if displace(self.number(bytes), 0).is_none() {
                if index.is_some() || self.near_definition(pointer).is_none() && !self.is_small_offset(bytes)
                {
                    break;
                }
                (bytes, shift) = self.scaled(bytes);
                if let Some((Op::Binary(Binary::Add), &[term, constant])) = self.near_definition(bytes)
                    && displace(self.number(constant), shift).is_some()
                {
                    bytes = term;
                }
                index = Some(self.get(bytes).register);
            }
            pointer = base;
        }
        let (base, displacement) = (self.get(pointer).register, displacement as i32);
        let (base, offset) = match self.code.temps[base.index()].constant {
            // What is in the image is found from the instruction's own address, to which no index can be added.
            Some(Constant::Address(place, offset)) if index.is_none() || place == Place::Locals => {
                (Base::Place(place), offset)
            }
            _ => (Base::Register(base), 0),
        };
        Address { base, index, shift, displacement: displacement + offset }
    }

    /// `value` as another, shifted by as much as an address can do.
    pub(super) fn scaled(&self, value: Value) -> (Value, u8) {
        match self.near_definition(value) {
            Some((Op::Binary(Binary::ShiftLeft), &[x, by])) if let Some(shift @ 1..=3) = self.number(by) => {
                (x, shift as u8)
            }
            _ => (value, 0),
        }
    }

    /// The result of an offset, in a register.
    pub(super) fn pointer(&mut self, pointer: Value) -> Operand {
        let address = self.address(pointer);
        self.sized(op(Lea).touching(address, 0), Class::General, 8, &[])
    }

    pub(super) fn local(&mut self, bytes: usize) -> Operand {
        let offset = self.needs.local_bytes.next_multiple_of(64);
        self.needs.local_bytes = offset + bytes.max(1);
        self.constant(Constant::Address(
            Place::Locals,
            i32::try_from(offset).expect("a frame is far smaller"),
        ))
    }

    pub(super) fn load(&mut self, pointer: Value, ty: Ty, is_atomic: bool) -> Operand {
        let address = self.address(pointer);
        self.load_from(address, ty, if is_atomic { Kind::Effect } else { Kind::Move })
    }

    pub(super) fn load_from(&mut self, address: Address<Temp>, ty: Ty, kind: Kind) -> Operand {
        let load = |mnemonic| op(mnemonic).touching(address, moved_bytes(ty)).of_kind(kind);
        match (class(ty), moved_bytes(ty)) {
            (Class::Vector, bytes) => self.typed(load(vector_move(bytes)), ty, &[]),
            (_, bytes) => self.typed(load(if bytes < 4 { Movzx } else { Mov }), ty, &[]),
        }
    }

    pub(super) fn masked_load(&mut self, pointer: Value, mask: Value, ty: Ty) -> Operand {
        let (width, address) = (widths(ty)[0], self.address(pointer));
        // The mask's register may have more lanes than the type.
        let is_short = size(ty) < width;
        if self.x86.has_avx512() {
            let mut mask = self.predicate(mask);
            if is_short {
                let own = self.mask_bits((1 << ty.lanes) - 1);
                mask = self.simple(Kandq, &[mask, own]);
            }
            let (load, zeros) = (
                by_size(ty.scalar, [Vmovdqu8, Vmovdqu16, Vmovups, Vmovupd]),
                self.repeated(ty.scalar, width, 0),
            );
            return self.typed(
                op(load).tied().under(mask).reading(&[zeros]).touching(address, width),
                ty,
                &[],
            );
        }
        let mut mask = self.get(mask);
        if is_short {
            mask = self.simple(Vmovq, &[mask]);
        }
        let load = if ty.scalar.bytes() == 4 { Vmaskmovps } else { Vmaskmovpd };
        self.typed(op(load).reading(&[mask]).touching(address, width), ty, &[])
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) {
        let (ty, address) = (self.ty(value), self.address(pointer));
        let in_place = self
            .immediate(value)
            .map(|bits| (Mov, bits))
            .or_else(|| Some((Add, self.increment(pointer, value)?)));
        match in_place.filter(|_| ty.lanes == 1) {
            Some((mnemonic, number)) => {
                self.push(op(mnemonic).touching(address, size(ty)).with(number).of_kind(Kind::Effect))
            }
            None => {
                let value = self.get(value);
                self.store_at(address, value, ty);
            }
        }
    }

    /// By how much `value` exceeds the integer at `pointer`, if that is all that either is wanted for.
    fn increment(&self, pointer: Value, value: Value) -> Option<i64> {
        let (Op::Binary(Binary::Add), &[old, step]) = self.definition(value)? else { return None };
        let is_current =
            self.definition(old) == Some((&Op::Load, &[pointer])) && self.known(old).effects == self.effects;
        let is_private = self.known(old).reads == 1 && self.known(value).reads == 1;
        self.immediate(step).filter(|_| is_current && is_private && !self.ty(value).scalar.is_float())
    }

    pub(super) fn store_at(&mut self, address: Address<Temp>, value: Operand, ty: Ty) {
        let (store, value) = match (class(ty), moved_bytes(ty)) {
            (Class::Vector, bytes) => (vector_move(bytes), value),
            (_, bytes) => (Mov, value.sized(bytes)),
        };
        self.push(op(store).touching(address, moved_bytes(ty)).reading(&[value]).of_kind(Kind::Effect));
    }

    pub(super) fn prefetch(&mut self, pointer: Value) {
        let address = self.address(pointer);
        self.push(op(Prefetcht0).touching(address, 1).of_kind(Kind::Effect));
    }
}
