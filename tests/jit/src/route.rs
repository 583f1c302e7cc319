//! The ways from the vector IR to machine code.

use wootz_emit::Emitter;
use wootz_link::Image;
use wootz_vir::{FunctionId, Machine, Module, legalize};

#[derive(Clone, Copy, Debug)]
pub enum Route {
    Llvm,
    /// LLVM, after the module is made legal for this emitter, which tells that pass's faults from the emitter's.
    Legalized(Emitter),
    Direct(Emitter),
}

impl Route {
    pub fn usual(machine: Machine) -> Self {
        Emitter::new(machine).map_or(Self::Llvm, Self::Direct)
    }

    /// Linking shows that no symbol is undefined.
    pub fn compile(self, module: &Module, entry: FunctionId) -> Image {
        match self {
            Self::Llvm => {
                let objects = wootz_llvm::compile(module, entry).unwrap_or_else(|error| panic!("{error}"));
                wootz_link::link(objects).unwrap_or_else(|error| panic!("{error}"))
            }
            Self::Legalized(emitter) => {
                let (module, entry) = legalize(module, entry, emitter.instructions());
                Self::Llvm.compile(&module, entry)
            }
            Self::Direct(emitter) => emitter.compile(module, entry).image,
        }
    }
}
