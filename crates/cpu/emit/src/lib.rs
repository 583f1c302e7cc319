//! Compiles the vector IR straight to machine code, with the same results as LLVM's to the bit.
//!
//! ```text
//! vector IR ─► legalize ─► select ─► tidy ─► schedule ─► allocate ─► assemble ─► Image
//!                          └ x86 ┘                                  └─ x86 ──┘
//! ```
//!
//! Each pass takes time in proportion to the function's length. Only the module `x86` knows a processor, and the
//! rest see it as an `instruction::Target`. A function is compiled after its callees, and so knows which registers
//! they leave alone. Functions that do not wait for each other are compiled side by side.

#![forbid(unsafe_code)]

mod allocate;
mod code;
mod instruction;
mod listing;
mod schedule;
mod tidy;
mod x86;

use wootz_link::Image;
use wootz_vir::{FunctionId, Instructions, Machine, Module, StackUse};

pub use crate::listing::{Line, Listing};
use crate::x86::X86;

/// An image, and what it takes of the stack.
pub struct Emitted {
    pub image: Image,
    pub stack: StackUse,
}

/// The back end for one machine.
#[derive(Clone, Copy, Debug)]
pub struct Emitter(X86);

impl Emitter {
    /// There is one for AVX2 and one for AVX-512.
    pub fn new(machine: Machine) -> Option<Self> {
        X86::of(machine).map(Self)
    }

    /// What modules are made legal for.
    pub fn instructions(&self) -> &dyn Instructions {
        &self.0
    }

    /// Whether the module needs instructions with which this back end's code has never run.
    pub fn is_untried_on(self, module: &Module) -> bool {
        module.functions.iter().any(|(_, function)| self.0.is_untried(&function.body))
    }

    /// Compiles `entry` and all that it uses.
    pub fn compile(self, module: &Module, entry: FunctionId) -> Emitted {
        x86::compile(self.0, module, entry, None, None)
    }

    /// Gives `image` another entry. Every item of the module's data stands for the old one.
    pub fn compile_around(self, image: Image, module: &Module, entry: FunctionId) -> Image {
        x86::compile(self.0, module, entry, Some(image), None).image
    }

    pub fn listing(self, module: &Module, entry: FunctionId) -> Listing {
        let mut lines = Vec::new();
        Listing { image: x86::compile(self.0, module, entry, None, Some(&mut lines)).image, lines }
    }
}
