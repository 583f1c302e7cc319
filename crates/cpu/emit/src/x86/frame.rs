//! A function's part of the stack, and the instructions that make and drop it.
//!
//! ```text
//! rsp ─► arguments │ homes │ locals │ old rsp │ gap for alignment │ preserved registers │ return address
//! ```

use iced_x86::Mnemonic::*;

use super::convention::{PRESERVED, R10, R11, RAX, RSP};
use super::opcode::{Opcode, op};
use super::select::Needs;
use crate::allocate::Allocated;
use crate::instruction::{Address, Base, Class, Instruction, Register, Registers, View};

pub const PAGE_BYTES: usize = 4096;
/// That of the stack at a call.
const CALL_ALIGNMENT: usize = 16;
const LOCAL_ALIGNMENT: usize = 64;

pub type Concrete = Instruction<Opcode, Register>;

pub fn whole(register: Register) -> View<Register> {
    View { register, class: Class::General, bytes: 8 }
}

pub fn on_stack(offset: usize) -> Address<Register> {
    Address::at(Base::Register(RSP), i32::try_from(offset).expect("a frame is far smaller"))
}

pub struct Frame {
    saved: Registers,
    pub homes: usize,
    pub locals: usize,
    pub bytes: usize,
    /// If it is more than a call gives.
    alignment: Option<usize>,
    /// Whether it has arguments or results in memory. The prologue leaves their address in r10.
    reads_caller: bool,
}

impl Frame {
    pub fn new(needs: &Needs, allocated: &Allocated<Opcode>) -> Self {
        let (saved, for_homes) = (allocated.written & PRESERVED, allocated.homes.alignment);
        let for_locals = if needs.local_bytes > 0 { LOCAL_ALIGNMENT } else { 8 };
        let homes = needs.argument_bytes.next_multiple_of(for_homes);
        let locals = (homes + allocated.homes.bytes).next_multiple_of(for_locals);
        let used = (locals + needs.local_bytes).next_multiple_of(8);
        let alignment = Some(for_homes.max(for_locals)).filter(|&alignment| alignment > CALL_ALIGNMENT);
        let pushed = 8 * (saved.len() + 1);
        let bytes = match alignment {
            Some(alignment) => (used + 8).next_multiple_of(alignment),
            None if used == 0 && !needs.has_calls => 0,
            None => (used + pushed).next_multiple_of(CALL_ALIGNMENT) - pushed,
        };
        Self { saved, homes, locals, bytes, alignment, reads_caller: needs.reads_caller }
    }

    /// The most that it takes below its caller's stack pointer.
    pub fn depth(&self) -> usize {
        8 * (self.saved.len() + 1) + self.alignment.unwrap_or(0) + self.bytes
    }

    /// Those that the instructions below change. None of them holds an argument.
    pub fn clobbers(&self) -> Registers {
        Registers::from(RAX) | R11
    }

    /// All of the prologue before the stack pointer moves by the frame's size.
    pub fn opening(&self) -> Vec<Concrete> {
        let find_arguments = self.reads_caller.then(|| op(Lea).writing(whole(R10)).touching(on_stack(8), 0));
        let pushes = self.saved.iter().map(|register| op(Push).reading(&[whole(register)]));
        let mut code = Vec::from_iter(find_arguments.into_iter().chain(pushes));
        if let Some(alignment) = self.alignment {
            code.push(op(Mov).writing(whole(RAX)).reading(&[whole(RSP)]));
            code.push(op(And).writing(whole(RSP)).with(-(alignment as i64)));
        }
        code
    }

    pub fn grow(bytes: usize) -> Concrete {
        op(Sub).writing(whole(RSP)).with(bytes as i64)
    }

    /// The rest of the prologue.
    pub fn opened(&self) -> Option<Concrete> {
        self.alignment.map(|_| op(Mov).touching(on_stack(self.bytes - 8), 8).reading(&[whole(RAX)]))
    }

    pub fn epilogue(&self) -> Vec<Concrete> {
        let drop = match self.alignment {
            Some(_) => Some(op(Mov).writing(whole(RSP)).touching(on_stack(self.bytes - 8), 8)),
            None => (self.bytes > 0).then(|| op(Add).writing(whole(RSP)).with(self.bytes as i64)),
        };
        let pops = Vec::from_iter(self.saved.iter().map(|register| op(Pop).writing(whole(register))));
        drop.into_iter().chain(pops.into_iter().rev()).chain([op(Ret)]).collect()
    }
}
