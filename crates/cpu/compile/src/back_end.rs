//! From the vector IR to one image.

use wootz_emit::{Emitted, Emitter};
use wootz_ir::Failure;
use wootz_link::Image;
use wootz_llvm::Objects;
pub use wootz_llvm::Tuning;
use wootz_plan::Interface;
use wootz_vir::{FunctionId, Machine, Module};

use crate::{Options, Result};

/// What makes machine code of the vector IR. The choice changes no result.
#[derive(Clone, Copy, Debug)]
pub enum BackEnd {
    /// Our own, which takes a small part of LLVM's time.
    Direct(Emitter),
    /// LLVM, on as many threads as there are, scheduling for this processor.
    Llvm,
    /// LLVM, giving the same bytes on any machine.
    ReproducibleLlvm(Tuning),
}

impl BackEnd {
    /// Our own, if there is one for the machine.
    pub fn direct(machine: Machine) -> Option<Self> {
        Emitter::new(machine).map(Self::Direct)
    }

    /// The one for code that is to run in this process.
    pub fn just_in_time(options: &Options) -> Self {
        Self::direct(options.machine).filter(|_| !options.prefers_llvm).unwrap_or(Self::Llvm)
    }

    /// This one, unless only LLVM can be trusted with the module.
    pub(crate) fn for_module(self, module: &Module) -> Self {
        if matches!(self, Self::Direct(emitter) if emitter.is_untried_on(module)) { Self::Llvm } else { self }
    }

    /// An image that keeps within the stack that a program may take, for which `interface` may get more scratch.
    pub fn image(self, module: &Module, entry: FunctionId, interface: &mut Interface) -> Result<Image> {
        let Emitted { image, stack } = self.emit(module, entry)?;
        let Some((module, entry)) =
            wootz_kernel::entry_in_scratch(module.machine, stack, &mut interface.allocations)
        else {
            return Ok(image);
        };
        if let Self::Direct(emitter) = self {
            return Ok(emitter.compile_around(image, &module, entry));
        }
        let object = wootz_llvm::object_around(&module, entry).map_err(Failure::internal)?;
        wootz_link::link_around(image, wootz_kernel::PROGRAM, object).map_err(Failure::internal)
    }

    fn emit(self, module: &Module, entry: FunctionId) -> Result<Emitted> {
        let objects = match self {
            Self::Direct(emitter) => return Ok(emitter.compile(module, entry)),
            Self::Llvm => wootz_llvm::compile(module, entry),
            Self::ReproducibleLlvm(tuning) => wootz_llvm::compile_reproducibly(module, entry, tuning),
        };
        let Objects { files, stack } = objects.map_err(Failure::internal)?;
        Ok(Emitted { image: wootz_link::link(files).map_err(Failure::internal)?, stack })
    }

    pub(crate) fn assembly(self, module: &Module, entry: FunctionId) -> Result<String> {
        match self {
            Self::Direct(emitter) => Ok(emitter.listing(module, entry).to_string()),
            Self::Llvm | Self::ReproducibleLlvm(_) => {
                wootz_llvm::assembly(module, entry).map_err(Failure::internal)
            }
        }
    }
}

/// All that decides what [`BackEnd::Llvm`] makes of the vector IR, besides our own source.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Toolchain {
    /// That of the library which is loaded. A system's may be upgraded under an unchanged Wootz.
    pub llvm_version: [u32; 3],
    pub processor: String,
}

impl Toolchain {
    pub fn of_process() -> Self {
        Self { llvm_version: wootz_llvm::version(), processor: wootz_llvm::host_processor() }
    }
}
