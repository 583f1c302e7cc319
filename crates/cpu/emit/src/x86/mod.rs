//! x86-64 with AVX2 or AVX-512.

mod assemble;
mod convention;
mod driver;
mod encode;
mod frame;
mod kinds;
mod listing;
mod opcode;
mod select;

use wootz_vir::{Body, Isa, Machine, Op};

pub use self::driver::compile;
use self::kinds::feature;
use crate::instruction::Registers;

#[derive(Clone, Copy, Debug)]
pub struct X86 {
    features: u8,
}

impl X86 {
    pub fn of(Machine { isa, extensions, .. }: Machine) -> Option<Self> {
        let [base, bytes, bf16] = match isa {
            Isa::Avx2 => [0, feature::AVX_VNNI, 0],
            Isa::Avx512 => [feature::AVX512, feature::AVX512_VNNI, feature::AVX512_BF16],
            _ => return None,
        };
        Some(Self {
            features: base | (bytes * u8::from(extensions.byte_dot)) | (bf16 * u8::from(extensions.bf16_dot)),
        })
    }

    /// Code for AVX-VNNI has been disassembled, but neither a processor nor an emulator has run it.
    pub fn is_untried(self, body: &Body) -> bool {
        body.instructions.iter().any(|instruction| match instruction.op {
            Op::Dot(_) => self.features & feature::AVX_VNNI != 0,
            _ => instruction.op.bodies().any(|body| self.is_untried(body)),
        })
    }

    fn has_avx512(self) -> bool {
        self.features & feature::AVX512 != 0
    }
}

/// What its callers need to know of a function that is compiled.
#[derive(Clone, Copy, Default)]
struct Callee {
    clobbers: Registers,
    /// Whether it leaves the upper halves of vector registers in use, which slows code that knows only the lower.
    is_dirty: bool,
    /// The most stack that it takes, with its direct callees.
    depth: usize,
}
