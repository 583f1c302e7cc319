//! Finds the shortest encoding that takes an instruction's operands, and that the processor has.

use iced_x86::{Code, OpKind, Register as Named};
use smallvec::SmallVec;

use super::X86;
use super::convention::number;
use super::kinds::operand::*;
use super::opcode::Opcode;
use crate::instruction::{Address, Base, Class, Input, Instruction, Register, Selected, View};

/// One encoding of a mnemonic.
struct Form {
    code: Code,
    /// What each may be. Zeros follow the last.
    operands: [u16; 4],
    memory_bytes: u8,
    /// The size of a lane that it can repeat in place of those, or 0.
    lane_bytes: u8,
    immediate: OpKind,
    needs: u8,
}

// For each mnemonic, its forms.
include!(concat!(env!("OUT_DIR"), "/forms.rs"));

/// The result and the inputs, as they are written. An input that the result overwrites is not.
pub fn operands<R: Copy>(instruction: &Instruction<Opcode, R>) -> impl Iterator<Item = Input<R>> {
    let inputs = instruction.inputs[usize::from(instruction.is_tied)..].iter().map_while(|&input| input);
    instruction.result.map(Input::Register).into_iter().chain(inputs)
}

/// `is_high` tells the vector registers that only AVX-512 can name.
fn form<R: Copy>(
    x86: X86,
    instruction: &Instruction<Opcode, R>,
    is_high: impl Fn(R) -> bool,
) -> Option<&'static Form> {
    let kind = |operand: Input<R>| match operand {
        Input::Memory(_) => MEMORY,
        Input::Register(View { class: Class::Mask, .. }) => MASK,
        Input::Register(View { class: Class::General, bytes, .. }) => {
            [R8, R16, R32, R64][bytes.ilog2() as usize]
        }
        Input::Register(View { class: Class::Vector, register, bytes }) => {
            let is_high = is_high(register) || instruction.predicate.is_some();
            (if is_high { [HIGH_XMM, HIGH_YMM, ZMM] } else { [XMM, YMM, ZMM] })[bytes.ilog2() as usize - 4]
        }
    };
    let holders = |number: i64| {
        let fits =
            [i8::try_from(number).is_ok(), u8::try_from(number).is_ok(), i32::try_from(number).is_ok(), true];
        [I8, U8, I32, I64].into_iter().zip(fits).map(|(kind, fits)| kind * u16::from(fits)).sum()
    };
    let mut kinds = [0; 4];
    kinds
        .iter_mut()
        .zip(operands(instruction).map(kind).chain(instruction.immediate.map(holders)))
        .for_each(|(slot, kind)| *slot = kind);
    let memory_bytes = instruction.address.is_some().then(|| instruction.memory_bytes());
    FORMS[instruction.opcode.mnemonic as usize].iter().find(|form| {
        form.operands.iter().zip(kinds).all(|(&allowed, kind)| allowed & kind != 0 || allowed | kind == 0)
            && memory_bytes.is_none_or(|bytes| bytes == form.memory_bytes.into())
            && instruction.opcode.lane_bytes.is_none_or(|bytes| bytes == form.lane_bytes)
            && form.needs & !x86.features == 0
    })
}

/// Whether it can be encoded whichever registers it gets.
pub fn exists(x86: X86, instruction: &Selected<X86>) -> bool {
    form(x86, instruction, |_| x86.has_avx512()).is_some()
}

/// How much the instruction would read if the input at `position` were in memory, unless it cannot be.
pub fn memory_bytes(x86: X86, instruction: &Selected<X86>, position: usize) -> Option<u8> {
    let operand =
        (position.checked_sub(instruction.is_tied.into())?) + usize::from(instruction.result.is_some());
    let form = form(x86, instruction, |_| x86.has_avx512())?;
    (form.operands[operand] & MEMORY != 0).then_some(form.memory_bytes)
}

fn named(View { register, class, bytes }: View<Register>) -> Named {
    let number = number(register, class);
    match (class, bytes) {
        // The encoder has ah to bh in between.
        (Class::General, 1) if number >= 4 => Named::SPL + (number - 4),
        (Class::General, _) => {
            [Named::AL, Named::AX, Named::EAX, Named::RAX][bytes.ilog2() as usize] + number
        }
        (Class::Vector, _) => [Named::XMM0, Named::YMM0, Named::ZMM0][bytes.ilog2() as usize - 4] + number,
        (Class::Mask, _) => Named::K0 + number,
    }
}

/// The instruction as the encoder takes it. A place in its address stands for the start of the image.
pub fn concrete(x86: X86, instruction: &Instruction<Opcode, Register>) -> iced_x86::Instruction {
    let is_high = |register| number(register, Class::Vector) >= 16;
    let form = form(x86, instruction, is_high).unwrap_or_else(|| panic!("{instruction:?} has no encoding"));
    let whole = |register, class| named(View { register, class, bytes: 8 });
    let mut concrete = iced_x86::Instruction::new();
    concrete.set_code(form.code);
    let operands = SmallVec::<[_; 4]>::from_iter(operands(instruction));
    for (position, &operand) in (0..).zip(&operands) {
        match operand {
            Input::Register(view) => concrete.set_op_register(position, named(view)),
            Input::Memory(_) => concrete.set_op_kind(position, OpKind::Memory),
        }
    }
    if let Some(Address { base, index, shift, displacement }) = instruction.address {
        concrete.set_memory_base(if let Base::Register(base) = base {
            whole(base, Class::General)
        } else {
            Named::RIP
        });
        concrete.set_memory_index(index.map_or(Named::None, |index| whole(index, Class::General)));
        concrete.set_memory_index_scale(1 << shift);
        concrete.set_memory_displacement64(i64::from(displacement) as u64);
        // With 1, the encoder takes as few bytes as hold it. But Bochs, on which AVX-512 code is also tested, misreads
        // the short form in this one instruction.
        let size = if form.code == Code::EVEX_Vpinsrb_xmm_xmm_r32m8_imm8 { 8 } else { 1 };
        concrete.set_memory_displ_size(if displacement == 0 { 0 } else { size });
        concrete.set_is_broadcast(instruction.opcode.lane_bytes.is_some());
    }
    if let Some(immediate) = instruction.immediate {
        concrete.set_op_kind(operands.len() as u32, form.immediate);
        concrete.set_immediate_i64(operands.len() as u32, immediate);
    }
    if let Some(mask) = instruction.predicate {
        concrete.set_op_mask(whole(mask, Class::Mask));
    }
    concrete
}
