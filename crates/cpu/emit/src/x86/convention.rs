//! The registers, and how functions call one another.
//!
//! It is System V's convention, extended to any number of results. Those that have no register are where the
//! arguments that have none were.

use crate::instruction::{Class, Register, Registers};

pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
pub const RSP: Register = Register(4);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
pub const R10: Register = Register(10);
pub const R11: Register = Register(11);
const FIRST_VECTOR: u8 = 16;
const FIRST_MASK: u8 = 48;

pub const GENERAL: Registers = Registers(0xffff & !(1 << RSP.0));
/// rbx, rbp and r12 to r15.
pub const PRESERVED: Registers = Registers(0xf028);
pub const LOW_VECTORS: Registers = Registers(0xffff << FIRST_VECTOR);
pub const ALL_VECTORS: Registers = Registers(0xffff_ffff << FIRST_VECTOR);
/// k0 cannot be a predicate.
pub const MASKS: Registers = Registers(0xfe << FIRST_MASK);

/// The number that a register has within its class.
pub fn number(register: Register, class: Class) -> u32 {
    (register.0 - [0, FIRST_VECTOR, FIRST_MASK][class as usize]).into()
}

#[derive(Clone, Copy)]
pub enum Seat {
    Register(Register),
    /// At this offset from the caller's stack pointer.
    Memory(i32),
}

/// Where values of these classes and sizes are passed, and how much memory that takes.
pub fn arguments(values: impl Iterator<Item = (Class, usize)>) -> (Vec<Seat>, usize) {
    seats(values, &[RDI, RSI, RDX, RCX, Register(8), Register(9)], 8)
}

pub fn results(values: impl Iterator<Item = (Class, usize)>) -> (Vec<Seat>, usize) {
    seats(values, &[RAX, RDX, RCX, RSI, RDI, Register(8), Register(9)], 16)
}

fn seats(
    values: impl Iterator<Item = (Class, usize)>,
    general: &[Register],
    vectors: u8,
) -> (Vec<Seat>, usize) {
    let (mut general, mut vectors) =
        (general.iter().copied(), (FIRST_VECTOR..FIRST_VECTOR + vectors).map(Register));
    let mut used = 0usize;
    let seat = |(class, bytes): (Class, usize)| {
        let register = if class == Class::General { general.next() } else { vectors.next() };
        register.map(Seat::Register).unwrap_or_else(|| {
            used = used.next_multiple_of(bytes) + bytes;
            Seat::Memory((used - bytes) as i32)
        })
    };
    (values.map(seat).collect(), used)
}
