//! An x86 instruction is a mnemonic and operands, in Intel's order. Its encoding follows from those.

use iced_x86::Mnemonic::{self, *};

use super::convention::{ALL_VECTORS, GENERAL, LOW_VECTORS, MASKS, PRESERVED};
use super::{X86, encode};
use crate::instruction::{Class, Condition, Input, Instruction, Registers, Selected, Target};

#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    pub mnemonic: Mnemonic,
    exchange: Exchange,
    /// Whether it means something else with an input in memory.
    needs_registers: bool,
    /// If its vector in memory is one lane that it repeats, the size of that.
    pub lane_bytes: Option<u8>,
}

/// What an instruction becomes if its inputs change places.
#[derive(Clone, Copy, Debug)]
enum Exchange {
    Impossible,
    Nothing,
    Mnemonic(Mnemonic),
    Immediate(u8),
    /// Of this row of [`FUSED`]. Each of its three inputs may be the addend.
    Fused(u8),
}

/// The forms of a fused multiply-add whose first, second or third input is the addend. The bits of a row's number
/// say: doubles, vectors, the addend is negated, the product is.
const FUSED: [[Mnemonic; 3]; 16] = [
    [Vfmadd231ss, Vfmadd132ss, Vfmadd213ss],
    [Vfmadd231sd, Vfmadd132sd, Vfmadd213sd],
    [Vfmadd231ps, Vfmadd132ps, Vfmadd213ps],
    [Vfmadd231pd, Vfmadd132pd, Vfmadd213pd],
    [Vfmsub231ss, Vfmsub132ss, Vfmsub213ss],
    [Vfmsub231sd, Vfmsub132sd, Vfmsub213sd],
    [Vfmsub231ps, Vfmsub132ps, Vfmsub213ps],
    [Vfmsub231pd, Vfmsub132pd, Vfmsub213pd],
    [Vfnmadd231ss, Vfnmadd132ss, Vfnmadd213ss],
    [Vfnmadd231sd, Vfnmadd132sd, Vfnmadd213sd],
    [Vfnmadd231ps, Vfnmadd132ps, Vfnmadd213ps],
    [Vfnmadd231pd, Vfnmadd132pd, Vfnmadd213pd],
    [Vfnmsub231ss, Vfnmsub132ss, Vfnmsub213ss],
    [Vfnmsub231sd, Vfnmsub132sd, Vfnmsub213sd],
    [Vfnmsub231ps, Vfnmsub132ps, Vfnmsub213ps],
    [Vfnmsub231pd, Vfnmsub132pd, Vfnmsub213pd],
];

/// A condition is its number in the processor's encoding.
pub mod condition {
    use crate::instruction::Condition;

    pub const BELOW: Condition = Condition(2);
    pub const NOT_BELOW: Condition = Condition(3);
    pub const EQUAL: Condition = Condition(4);
    pub const NOT_EQUAL: Condition = Condition(5);
    pub const NOT_ABOVE: Condition = Condition(6);
    pub const ABOVE: Condition = Condition(7);
    pub const UNORDERED: Condition = Condition(10);
    pub const LESS: Condition = Condition(12);
    pub const NOT_LESS: Condition = Condition(13);
    pub const NOT_GREATER: Condition = Condition(14);
    pub const GREATER: Condition = Condition(15);
}

pub fn op<R: Copy>(mnemonic: Mnemonic) -> Instruction<Opcode, R> {
    exchanging(mnemonic, Exchange::Impossible)
}

fn exchanging<R: Copy>(mnemonic: Mnemonic, exchange: Exchange) -> Instruction<Opcode, R> {
    Instruction::new(Opcode { mnemonic, exchange, needs_registers: false, lane_bytes: None })
}

pub fn commuting(mnemonic: Mnemonic) -> Selected<X86> {
    exchanging(mnemonic, Exchange::Nothing)
}

/// With the first immediate, or with the second if its inputs are exchanged.
pub fn mirrored(mnemonic: Mnemonic, [own, other]: [u8; 2]) -> Selected<X86> {
    exchanging(mnemonic, Exchange::Immediate(other)).with(own.into())
}

pub fn on_registers(mnemonic: Mnemonic) -> Selected<X86> {
    Instruction::new(Opcode {
        mnemonic,
        exchange: Exchange::Impossible,
        needs_registers: true,
        lane_bytes: None,
    })
}

/// Of the addend and the two factors. See [`FUSED`] for the flags.
pub fn fused(flags: [bool; 4]) -> Selected<X86> {
    let row = flags.iter().rev().fold(0, |row, &flag| 2 * row + u8::from(flag));
    exchanging(FUSED[usize::from(row)][0], Exchange::Fused(row)).tied()
}

/// Of the value if the condition fails, and that if it holds.
pub fn move_if(condition: Condition) -> Selected<X86> {
    let all = [
        Cmovo, Cmovno, Cmovb, Cmovae, Cmove, Cmovne, Cmovbe, Cmova, Cmovs, Cmovns, Cmovp, Cmovnp, Cmovl,
        Cmovge, Cmovle, Cmovg,
    ];
    let [own, other] = [condition, condition.opposite()].map(|Condition(number)| all[usize::from(number)]);
    exchanging(own, Exchange::Mnemonic(other)).tied()
}

pub fn set_if(Condition(number): Condition) -> Selected<X86> {
    let all = [
        Seto, Setno, Setb, Setae, Sete, Setne, Setbe, Seta, Sets, Setns, Setp, Setnp, Setl, Setge, Setle,
        Setg,
    ];
    op(all[usize::from(number)]).tied()
}

impl Target for X86 {
    type Opcode = Opcode;

    fn registers(self, class: Class) -> Registers {
        match (class, self.has_avx512()) {
            (Class::General, _) => GENERAL,
            (Class::Vector, false) => LOW_VECTORS,
            (Class::Vector, true) => ALL_VECTORS,
            (Class::Mask, false) => Registers::NONE,
            (Class::Mask, true) => MASKS,
        }
    }

    fn preserved(self) -> Registers {
        PRESERVED
    }

    fn register_bytes(self, class: Class) -> usize {
        match class {
            Class::Vector => 32 << usize::from(self.has_avx512()),
            Class::General | Class::Mask => 8,
        }
    }

    fn exchanged(self, instruction: &Selected<Self>, positions: [usize; 2]) -> Option<Selected<Self>> {
        let mut new = *instruction;
        let Opcode { mnemonic, exchange, .. } = &mut new.opcode;
        match (exchange, positions) {
            (&mut Exchange::Fused(row), _) => {
                let mut forms = FUSED[usize::from(row)];
                let addend = forms.iter().position(|form| form == mnemonic).expect("it is of its row");
                forms.swap(positions[0], positions[1]);
                *mnemonic = forms[addend];
            }
            (Exchange::Nothing, [0, 1]) => {}
            (Exchange::Mnemonic(other), [0, 1]) => std::mem::swap(mnemonic, other),
            (Exchange::Immediate(other), [0, 1]) => *other = new.immediate.replace((*other).into())? as u8,
            _ => return None,
        }
        new.inputs.swap(positions[0], positions[1]);
        Some(new)
    }

    fn reading_memory(self, instruction: &Selected<Self>, position: usize) -> Option<Selected<Self>> {
        let mut new = *instruction;
        let bytes = match (instruction.opcode.mnemonic, position) {
            _ if instruction.opcode.needs_registers => return None,
            // The form with memory is another instruction to the encoder.
            (Vbroadcastss, 0) => 4,
            (Vbroadcastsd, 0) => 8,
            (Vmovlhps, 1) => {
                new.opcode.mnemonic = Vmovhps;
                8
            }
            _ => encode::memory_bytes(self, instruction, position)?,
        };
        new.inputs[position] = Some(Input::Memory(bytes));
        Some(new)
    }

    fn repeating_lane(self, instruction: &Selected<Self>, bytes: usize) -> Option<Selected<Self>> {
        let mut new = *instruction;
        new.opcode.lane_bytes = Some(bytes as u8);
        encode::exists(self, &new).then_some(new)
    }
}
